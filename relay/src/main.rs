//! The `relay` command.

mod logging;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use relaylab_protocol::{Millis, Token};
use relaylab_relay::{Access, BlobStorage, Config, Copied, Database, Encryption, Policy, Relay, Storage, Webhook};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Relaylab's server: hands packs to the agents that poll it, and stores their results.
///
/// RELAYLAB_ADMIN_TOKEN and RELAYLAB_ENROLL_TOKEN set its first tokens; unset, it generates them.
#[derive(Parser)]
#[command(name = "relay", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(mut_arg("data_dir", |option| option.required(false).required_unless_present("print_openapi")))]
struct Options {
    #[command(subcommand)]
    task: Option<Task>,

    /// The main listener: the API and native agents. Off loopback it uses TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7070", value_parser = address)]
    listen: SocketAddr,
    /// The device-web listener: browsers and downloads. Plain HTTP unless given a certificate
    #[arg(long, value_name = "ADDR", value_parser = address)]
    web_listen: Option<SocketAddr>,
    #[command(flatten)]
    storage: StorageOptions,

    /// The main listener's address as devices reach it [default: from each request's Host]
    #[arg(long, value_name = "URL", env = "RELAYLAB_PUBLIC_URL", value_parser = blank_or_web_address)]
    public_url: Option<String>,
    /// The device-web listener's address as devices reach it [default: the same host, its own port]
    #[arg(long, value_name = "URL", env = "RELAYLAB_PUBLIC_WEB_URL", value_parser = blank_or_web_address)]
    public_web_url: Option<String>,
    /// The TCP and UDP ports for test servers, as in 7100-7199 [default: any free port]
    #[arg(long, value_name = "FIRST-LAST", env = "RELAYLAB_SERVER_PORTS", value_parser = port_range)]
    server_ports: Option<std::ops::RangeInclusive<u16>>,
    /// The host at which devices reach test servers [default: the one at which each reaches the relay]
    #[arg(long, value_name = "HOST", env = "RELAYLAB_SERVER_HOST")]
    server_host: Option<String>,
    /// Write the generated enrolment token and certificate here, for agents to read [default: the data folder]
    #[arg(long, value_name = "DIR")]
    join_dir: Option<PathBuf>,
    /// The agent's builds for joining devices, as TRIPLE/microagent [default: the folder that this program is in]
    #[arg(long, value_name = "DIR", env = "RELAYLAB_AGENTS_DIR")]
    agents_dir: Option<PathBuf>,

    /// The main listener's certificate chain, as PEM [default: one that the relay generates]
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "TLS")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "TLS")]
    tls_key: Option<PathBuf>,
    /// The device-web listener's certificate chain
    #[arg(long, value_name = "FILE", requires = "web_tls_key", help_heading = "TLS")]
    web_tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "web_tls_cert", help_heading = "TLS")]
    web_tls_key: Option<PathBuf>,
    /// Serve the main listener without TLS, behind a proxy that provides it
    #[arg(long, conflicts_with = "tls_cert", help_heading = "TLS")]
    plain_http: bool,
    /// Also serve the main listener's content here without TLS, for a port that only this host reaches
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "TLS")]
    plain_listen: Option<SocketAddr>,

    /// How long a working agent may be silent before its job is lost
    #[arg(long, value_name = "TIME", default_value_t = Policy::default().lease, help_heading = "Patience")]
    lease: Millis,
    /// How long a run waits for a device that is offline
    #[arg(long, value_name = "TIME", default_value_t = Policy::default().offline_grace, help_heading = "Patience")]
    offline_grace: Millis,
    /// Quarantine a device after this many jobs in a row with lab errors; 0 for never
    #[arg(long, value_name = "JOBS", default_value_t = Policy::default().quarantine_after, help_heading = "Patience")]
    quarantine_after: u32,

    /// This relay's own host, as other relays and devices reach it [default: its address towards the database]
    #[arg(long, value_name = "HOST", env = "RELAYLAB_ADVERTISE", help_heading = "Several relays")]
    advertise: Option<String>,
    /// The listener for other relays [default: any free port beside the main listener]
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "Several relays")]
    peer_listen: Option<SocketAddr>,
    /// Make this data folder's keys the lab's, if those are lost. Runs that are open lose their secrets
    #[arg(long, help_heading = "Several relays")]
    replace_keys: bool,

    /// Delete runs this long after their end, and the files that only they need [default: never]
    #[arg(long, value_name = "TIME", env = "RELAYLAB_KEEP", value_parser = time_to_keep, help_heading = "Operation")]
    keep: Option<Millis>,
    /// Post each run that ends to this URL, signed with RELAYLAB_WEBHOOK_SECRET if that is set
    #[arg(long, value_name = "URL", env = "RELAYLAB_WEBHOOK", hide_env_values = true, help_heading = "Operation")]
    #[arg(value_parser = web_address)]
    webhook: Option<url::Url>,
    /// How the log is written
    #[arg(
        long,
        value_name = "FORMAT",
        env = "RELAYLAB_LOG_FORMAT",
        default_value = "text",
        help_heading = "Operation"
    )]
    log_format: logging::Format,

    /// Print the API's OpenAPI document and exit
    #[arg(long)]
    print_openapi: bool,
}

#[derive(Args)]
struct StorageOptions {
    /// Where keys are kept, and by default the database, bundles and artifacts
    #[arg(long, value_name = "DIR", required = true)]
    data_dir: Option<PathBuf>,
    /// A sqlite: or postgres: URL [default: SQLite in the data folder]
    #[arg(long, value_name = "URL", env = "RELAYLAB_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Where bundles and artifacts are kept: a folder, or s3://BUCKET/PREFIX [default: in the data folder]
    #[arg(long, value_name = "PLACE", env = "RELAYLAB_BLOBS")]
    blobs: Option<BlobStorage>,
}

#[derive(Subcommand)]
enum Task {
    /// Copy the whole lab into a new folder. Relays may go on serving
    Backup {
        folder: PathBuf,
        #[command(flatten)]
        lab: StorageOptions,
    },
    /// Fill a new lab, on either database, from a backup
    Restore {
        folder: PathBuf,
        #[command(flatten)]
        lab: StorageOptions,
    },
    /// Move the SQLite lab in the data folder to PostgreSQL, and its files to --blobs. Stop its relay first
    Migrate {
        #[command(flatten)]
        lab: StorageOptions,
        /// Where its files are now [default: in the data folder]
        #[arg(long, value_name = "PLACE")]
        blobs_from: Option<BlobStorage>,
    },
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn web_address(text: &str) -> Result<url::Url, &'static str> {
    let url = url::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("write an address that starts with https:// or http://")
}

/// Compose passes a variable that is not set as an empty one.
fn blank_or_web_address(text: &str) -> Result<String, &'static str> {
    given(Some(text.into())).as_deref().map(web_address).transpose().map(|_| text.into())
}

impl StorageOptions {
    fn into_storage(self) -> Storage {
        Storage {
            data_dir: self.data_dir.unwrap_or_default(),
            database: given(self.database_url).map(Database::Url),
            blobs: self
                .blobs
                .filter(|blobs| !matches!(blobs, BlobStorage::Folder(path) if path.as_os_str().is_empty())),
        }
    }
}

impl Task {
    async fn run(self) -> ExitCode {
        let (done, copied) = match self {
            Self::Backup { folder, lab } => ("Backed up", relaylab_relay::back_up(&lab.into_storage(), &folder).await),
            Self::Restore { folder, lab } => ("Restored", relaylab_relay::restore(&folder, &lab.into_storage()).await),
            Self::Migrate { lab, blobs_from } => {
                ("Moved", relaylab_relay::migrate(&lab.into_storage(), blobs_from).await)
            }
        };
        match copied {
            Ok(Copied { devices, runs, results, files }) => {
                println!("{done} the lab. Devices: {devices}, runs: {runs}, results: {results}, files: {files}");
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("relay: {error}");
                ExitCode::FAILURE
            }
        }
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or("write a host and a port, as in 127.0.0.1:7070, or 0.0.0.0:7070 for every interface")
}

/// Whoever means months by `3m` would lose every run within seconds.
fn time_to_keep(text: &str) -> Result<Millis, String> {
    if text.trim().strip_suffix(['m', 'M']).is_some_and(|number| number.trim().parse::<f64>().is_ok()) {
        return Err("`m` could be minutes or months; write days, as in 90d, or minutes as in 30min".into());
    }
    text.parse::<Millis>().map_err(|error| error.to_string())
}

fn port_range(text: &str) -> Result<std::ops::RangeInclusive<u16>, &'static str> {
    let range = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range
        .filter(|range| !range.is_empty() && *range.start() > 0)
        .ok_or("write the first and the last port, as in 7100-7199")
}

impl Options {
    fn into_config(self, most_connections: u32) -> Config {
        let token = |variable: &str| given(std::env::var(variable).ok()).map(Token::from);
        let url = |text: Option<String>| given(text).map(|url| url.trim().trim_end_matches('/').to_owned());
        Config {
            listen: self.listen,
            encryption: match self.tls_cert.zip(self.tls_key) {
                Some((chain, key)) => Encryption::Certificate { chain, key },
                None if self.plain_http => Encryption::None,
                None => Encryption::Automatic,
            },
            plain_listen: self.plain_listen,
            web_listen: self.web_listen,
            web_certificate: self.web_tls_cert.zip(self.web_tls_key),
            public_url: url(self.public_url),
            public_web_url: url(self.public_web_url),
            server_ports: self.server_ports,
            server_host: given(self.server_host),
            peer_listen: self.peer_listen,
            replace_keys: self.replace_keys,
            advertise: given(self.advertise),
            storage: self.storage.into_storage(),
            join_dir: self.join_dir,
            agents_dir: self.agents_dir.or_else(|| Some(std::env::current_exe().ok()?.parent()?.into())),
            keep: self.keep,
            most_connections,
            webhook: self
                .webhook
                .map(|url| Webhook { url, secret: given(std::env::var("RELAYLAB_WEBHOOK_SECRET").ok()) }),
            access: Access::Stored { admin: token("RELAYLAB_ADMIN_TOKEN"), enroll: token("RELAYLAB_ENROLL_TOKEN") },
            policy: Policy {
                lease: self.lease,
                offline_grace: self.offline_grace,
                quarantine_after: self.quarantine_after,
            },
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let mut options = Options::parse();
    if options.print_openapi {
        println!("{}", relaylab_relay::openapi());
        return ExitCode::SUCCESS;
    }
    if let Some(task) = options.task.take() {
        return task.run().await;
    }
    let format = options.log_format;
    logging::start(format);

    let config = options.into_config(most_connections(raise_open_file_limit()));
    let public_url = config.public_url.clone();
    let stop_requested = stop_requested();
    let relay = match Relay::start(config).await {
        Ok(relay) => relay,
        Err(error) if format == logging::Format::Json => {
            tracing::error!(%error, "cannot start");
            return ExitCode::FAILURE;
        }
        Err(error) => {
            eprintln!("relay: {error}");
            return ExitCode::FAILURE;
        }
    };
    match format {
        logging::Format::Text => print_welcome(&relay, public_url),
        logging::Format::Json => {
            tracing::info!(version = env!("CARGO_PKG_VERSION"), url = relay.url, web_url = relay.web_url, "serving");
        }
    }
    stop_requested.await;
    tracing::info!("stopping");
    relay.stop().await;
    ExitCode::SUCCESS
}

/// Tokens stay out of the log; it names the files that hold them.
fn print_welcome(relay: &Relay, public_url: Option<String>) {
    let token = |file: &Option<PathBuf>, variable: &str| match file {
        Some(file) => format!("\"$(cat '{}')\"", file.display()),
        None if given(std::env::var(variable).ok()).is_some() => format!("\"${variable}\""),
        None => "TOKEN".into(),
    };
    let for_devices = public_url.unwrap_or_else(|| match relay.url.strip_prefix("https://127.0.0.1") {
        Some(port) => format!("https://THIS-HOST{port}"),
        None => relay.url.clone(),
    });
    eprintln!("Relaylab {} is serving on {}", env!("CARGO_PKG_VERSION"), relay.url);
    if let Some(url) = &relay.web_url {
        eprintln!("  Device-web:    {url}");
    }
    let (admin, enroll) = (&relay.admin_token_file, &relay.enroll_token_file);
    let login_url = relay.plain_url.as_ref().unwrap_or(&relay.url);
    eprintln!("  Sign in:       echo {} | harness login {login_url}", token(admin, "RELAYLAB_ADMIN_TOKEN"));
    eprintln!(
        "  Join a device: RELAYLAB_ENROLL_TOKEN={} microagent --relay {for_devices} --name NAME --state-dir DIR",
        token(enroll, "RELAYLAB_ENROLL_TOKEN")
    );
    eprintln!("  Or, for a line that also installs the agent: harness join --linux");
}

/// Each device holds a connection or two open, and the usual limit is 1024. Answers with the limit that now holds.
#[cfg(unix)]
fn raise_open_file_limit() -> Option<u64> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    /// macOS reports no limit, and refuses more than this.
    const MOST_ON_MACOS: u64 = 10_240;
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let raise = |current| setrlimit(Resource::Nofile, Rlimit { current, maximum });
    if let Err(error) = raise(maximum).or_else(|_| raise(Some(MOST_ON_MACOS))) {
        tracing::warn!(%error, "cannot raise the open-file limit, which bounds the number of devices");
    }
    getrlimit(Resource::Nofile).current
}

#[cfg(not(unix))]
fn raise_open_file_limit() -> Option<u64> {
    None
}

/// A quarter of the files is kept for the database, bundles and test servers.
fn most_connections(open_files: Option<u64>) -> u32 {
    open_files.map_or(u64::MAX, |files| files / 4 * 3).min(Config::MOST_CONNECTIONS.into()) as u32
}

/// Listens from the moment of the call, so that an early signal is not fatal.
#[cfg(unix)]
fn stop_requested() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let [mut interrupt, mut terminate] =
        [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).expect("signals can be handled"));
    async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(not(unix))]
async fn stop_requested() {
    let _nothing_else_to_wait_for = tokio::signal::ctrl_c().await;
}
