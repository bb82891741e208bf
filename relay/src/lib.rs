//! The relay: the server that agents poll and the harness talks to.

mod api;
mod backup;
mod blobs;
mod bundle_files;
mod clock;
mod cluster;
mod config;
mod emulator;
mod first_tokens;
mod instructions;
mod listener;
mod memo;
mod metrics;
mod outbound;
mod presence;
mod private_file;
mod rate_limit;
mod retention;
mod store;
mod tls;
mod vault;
mod wakeups;
mod webhook;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use relaylab_protocol::{Run, RunId};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use api::openapi;
pub use backup::{Copied, CopyError, back_up, migrate, restore};
pub use blobs::BlobStorage;
pub use config::{Access, Config, Encryption, Storage};
pub use store::{Database, Policy, StoreError};
pub use webhook::Webhook;

use listener::Listener;
use rate_limit::RateLimit;
use store::{CancelRun, Leave, Store, Sweeper};

/// How long requests in flight get to finish when the relay stops.
const DRAIN: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {source}; stop what is using it, or choose another address with {option}")]
    Listen { address: SocketAddr, option: &'static str, source: std::io::Error },
    #[error("cannot use {path}: {source}; check that this user may write there")]
    File { path: PathBuf, source: std::io::Error },
    #[error("cannot use the certificate {path}: {cause}")]
    Certificate { path: PathBuf, cause: String },
    #[error("cannot open the database: {0}")]
    Store(#[from] StoreError),
    #[error("cannot open blob storage: {0}")]
    Blobs(#[from] object_store::Error),
    #[error("this blob storage is not the lab's, as it lacks the file {0}; give every relay the same --blobs")]
    ForeignBlobs(String),
    #[error(
        "this lab is on PostgreSQL; give its --database-url, or delete {0} to serve what SQLite has in that folder"
    )]
    Moved(PathBuf),
    #[error(
        "this database is empty, and the data folder's lab is in another; check --database-url, or delete {0} to begin anew"
    )]
    InAnotherDatabase(PathBuf),
    #[error("this database is empty, and {0} has a lab; move it with `relay migrate`, or use another --data-dir")]
    NotMoved(PathBuf),
    #[error("cannot advertise {0}: {1}; give --advertise a host name or an IP address, with no port")]
    Advertise(String, String),
    #[error("cannot prepare the webhook: {0}")]
    Webhook(String),
    #[error("{0}")]
    Token(String),
}

impl StartError {
    fn file(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        let path = path.to_owned();
        move |source| Self::File { path, source }
    }
}

/// A relay that is serving.
pub struct Relay {
    /// The main listener, as this machine reaches it.
    pub url: String,
    pub web_url: Option<String>,
    pub plain_url: Option<String>,
    /// Files that hold tokens which the relay generated, now or earlier.
    pub admin_token_file: Option<PathBuf>,
    pub enroll_token_file: Option<PathBuf>,
    store: Store,
    stopping: CancellationToken,
    listeners: JoinSet<()>,
    /// What goes on with no request.
    chores: JoinSet<()>,
}

impl Relay {
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let data_dir = &config.storage.data_dir;
        private_file::create_folder(data_dir).map_err(StartError::file(data_dir))?;
        let certificate = tls::main_certificate(&config)?;
        let pin = certificate.as_ref().and_then(|certificate| certificate.pin);
        let main = Listener::bind(config.listen, "--listen", certificate.map(|certificate| certificate.acceptor))?;
        let web_tls = config.web_certificate.as_ref().map(|(chain, key)| tls::load(chain, key)).transpose()?;
        let web = config.web_listen.map(|address| Listener::bind(address, "--web-listen", web_tls)).transpose()?;
        let plain = config.plain_listen.map(|address| Listener::bind(address, "--plain-listen", None)).transpose()?;

        let is_web_hidden =
            config.web_listen.is_some_and(|web| web.ip().is_loopback()) && config.public_web_url.is_none();
        if config.public_url.is_some() && is_web_hidden {
            tracing::warn!("only this machine reaches --web-listen; if a proxy serves it, give --public-web-url");
        }

        backup::check_not_moved(&config.storage)?;
        let store = Store::open(&config.storage.database(), config.policy).await?;
        backup::check_not_left_behind(&config.storage, &store).await?;
        let blobs = blobs::Blobs::open(&config.storage.blobs())?;
        if store.is_clustered() || config.storage.blobs.is_some() || store.lab_name().await?.is_some() {
            blobs.match_with(&store).await?;
        }
        let vault = vault::Vault::new(data_dir.join(vault::KEY_FILE));
        let membership = cluster::join(&store, &config, main.endpoint().address, &vault, pin).await?;
        if store.is_clustered() {
            backup::mark_as_on_postgres(&config.storage)?;
        }
        let courier =
            config.webhook.clone().map(|webhook| webhook::Courier::new(store.clone(), webhook)).transpose()?;
        // Wherever devices reach the relay, they must reach its test servers.
        let server_ip = config.web_listen.filter(|web| !web.ip().is_loopback()).unwrap_or(config.listen).ip();
        // Among several relays, the host in a request is the load balancer's.
        let own_host = membership.as_ref().and_then(|member| match server_ip {
            ip if ip.is_unspecified() || config.advertise.is_some() => member.host.clone(),
            IpAddr::V4(ip) => Some(ip.to_string()),
            IpAddr::V6(ip) => Some(format!("[{ip}]")),
        });
        let tokens = first_tokens::install(&store, &config, pin).await?;
        let stopping = CancellationToken::new();
        let sole_owner = if let Access::InMemory { name, .. } = &config.access { Some(name.clone()) } else { None };
        let app = Arc::new(api::App {
            store: store.clone(),
            blobs,
            builds: api::Builds::new(config.agents_dir.unwrap_or_else(|| data_dir.join("agents"))),
            vault,
            bundle_files: bundle_files::BundleFiles::default(),
            join_attempts: RateLimit::per_minute(60),
            code_guesses: RateLimit::per_minute(10),
            shares_database: tokens.in_memory.is_some(),
            servers: Default::default(),
            apps: Default::default(),
            peers: Default::default(),
            emulator: Default::default(),
            callers: api::Callers::new(tokens.in_memory),
            intake_budget: api::intake_budget(),
            stopping: stopping.clone(),
            addresses: api::Addresses {
                pin,
                main: main.endpoint(),
                web: web.as_ref().map(Listener::endpoint),
                public_url: config.public_url,
                public_web_url: config.public_web_url,
                server_ip,
                server_ports: config.server_ports,
                server_host: config.server_host.or(own_host),
            },
        });

        let [url, web_url, plain_url] =
            [Some(&main), web.as_ref(), plain.as_ref()].map(|listener| listener.map(Listener::url));
        let mut listeners = JoinSet::new();
        let api = api::router(app.clone());
        let mut serve = |listener: Listener, router| {
            listeners.spawn(
                listener
                    .counting_in(&store.shared.metrics.connections, config.most_connections)
                    .serve(router, stopping.clone()),
            );
        };
        [Some(main), plain].into_iter().flatten().for_each(|listener| serve(listener, api.clone()));
        if let Some(web) = web {
            serve(web, api::device_web::router(app.clone()));
        }
        let mut chores = JoinSet::new();
        if let Some(member) = membership {
            serve(member.listener, api::peers::router(app.clone(), &member.secret));
            chores.spawn(store.clone().share_wakeups());
            chores.spawn(app.clone().follow_revocations());
        }
        if let Some(keep) = config.keep {
            chores.spawn(retention::run(app.clone(), keep));
        }
        if let Some(courier) = courier {
            chores.spawn(courier.run());
        }
        chores.spawn(Sweeper::new(store.clone()).run());
        chores.spawn(emulator::run(app, sole_owner));
        Ok(Self {
            url: url.unwrap_or_default(),
            web_url,
            plain_url,
            admin_token_file: tokens.admin_file,
            enroll_token_file: tokens.enroll_file,
            chores,
            store,
            stopping,
            listeners,
        })
    }

    pub async fn open_runs(&self) -> Result<Vec<Run>, StoreError> {
        self.store.open_runs().await
    }

    /// Ends a run whose executors are known to be gone, without waiting for their leases.
    pub async fn abandon(&self, run: RunId, reason: &str) -> Result<(), StoreError> {
        self.store.write(CancelRun { run, reason: reason.into(), abandon: true }).await
    }

    /// Answers waiting polls, lets requests in flight finish, and stops. Open runs go on at the next start.
    pub async fn stop(mut self) {
        self.chores.shutdown().await;
        self.stopping.cancel();
        let drain = async {
            self.listeners.join_all().await;
            if let Err(error) = self.store.write(Leave).await {
                tracing::warn!(%error, "cannot tell other relays that this one stops");
            }
        };
        if tokio::time::timeout(DRAIN, drain).await.is_err() {
            tracing::warn!("cutting off requests that are still in flight");
        }
    }
}
