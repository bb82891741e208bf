//! The relay: the server that agents poll and the harness talks to.

mod api;
mod blobs;
mod bundle_files;
mod config;
mod emulator;
mod first_tokens;
mod instructions;
mod listener;
mod memo;
mod presence;
mod private_file;
mod rate_limit;
mod store;
mod tls;
mod vault;
mod wakeups;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use relaylab_protocol::{Run, RunId};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

pub use api::openapi;
pub use config::{Access, Config, Encryption};
pub use store::{Database, Policy, StoreError};

use listener::Listener;
use rate_limit::RateLimit;
use store::{CancelRun, Store, Sweeper};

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
    sweeper: JoinHandle<()>,
    emulator: JoinHandle<()>,
}

impl Relay {
    pub async fn start(config: Config) -> Result<Self, StartError> {
        private_file::create_folder(&config.data_dir).map_err(StartError::file(&config.data_dir))?;
        let certificate = tls::main_certificate(&config)?;
        let pin = certificate.as_ref().and_then(|certificate| certificate.pin);
        let main = Listener::bind(config.listen, "--listen", certificate.map(|certificate| certificate.acceptor))?;
        let web_tls = config.web_certificate.as_ref().map(|(chain, key)| tls::load(chain, key)).transpose()?;
        let web = config.web_listen.map(|address| Listener::bind(address, "--web-listen", web_tls)).transpose()?;
        let plain = config.plain_listen.map(|address| Listener::bind(address, "--plain-listen", None)).transpose()?;

        let database =
            config.database.clone().unwrap_or_else(|| Database::SqliteFile(config.data_dir.join("relaylab.db")));
        let store = Store::open(&database, config.policy).await?;
        let tokens = first_tokens::install(&store, &config, pin).await?;
        let stopping = CancellationToken::new();
        let sole_owner = if let Access::InMemory { name, .. } = &config.access { Some(name.clone()) } else { None };
        let app = Arc::new(api::App {
            store: store.clone(),
            blobs: blobs::Blobs::open(&config.data_dir.join("blobs"))?,
            builds: api::Builds::new(config.agents_dir.unwrap_or_else(|| config.data_dir.join("agents"))),
            vault: vault::Vault::new(config.data_dir.join("secrets.key")),
            bundle_files: bundle_files::BundleFiles::default(),
            join_attempts: RateLimit::per_minute(60),
            code_guesses: RateLimit::per_minute(10),
            shares_database: tokens.in_memory.is_some(),
            servers: Default::default(),
            apps: Default::default(),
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
                // Wherever devices reach the relay, they must reach its test servers.
                server_ip: config.web_listen.filter(|web| !web.ip().is_loopback()).unwrap_or(config.listen).ip(),
                server_ports: config.server_ports,
                server_host: config.server_host,
            },
        });

        let [url, web_url, plain_url] =
            [Some(&main), web.as_ref(), plain.as_ref()].map(|listener| listener.map(Listener::url));
        let mut listeners = JoinSet::new();
        let api = api::router(app.clone());
        for listener in [Some(main), plain].into_iter().flatten() {
            listeners.spawn(listener.serve(api.clone(), stopping.clone()));
        }
        if let Some(web) = web {
            listeners.spawn(web.serve(api::device_web::router(app.clone()), stopping.clone()));
        }
        Ok(Self {
            url: url.unwrap_or_default(),
            web_url,
            plain_url,
            admin_token_file: tokens.admin_file,
            enroll_token_file: tokens.enroll_file,
            sweeper: tokio::spawn(Sweeper::new(store.clone()).run()),
            emulator: tokio::spawn(emulator::run(app, sole_owner)),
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
    pub async fn stop(self) {
        self.sweeper.abort();
        self.emulator.abort();
        self.stopping.cancel();
        if tokio::time::timeout(DRAIN, self.listeners.join_all()).await.is_err() {
            tracing::warn!("cutting off requests that are still in flight");
        }
    }
}
