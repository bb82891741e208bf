//! The database, which is the truth about the lab.
//!
//! Reads are methods of [`Store`]. Each change is an [`Operation`] that [`Store::write`] makes durable.

mod artifacts;
mod attendance;
mod blob_index;
mod bundles;
mod cache;
mod catalog;
mod copy;
mod deliveries;
mod devices;
mod dialect;
mod dispatch;
mod emulation;
mod intake;
mod job;
mod journal;
mod mail;
mod notify;
mod occupancy;
mod pairing;
mod partners;
mod planning;
mod prompts;
mod queue;
mod relays;
mod rerun;
mod results;
mod retention;
mod runs;
mod sql;
mod sweep;
#[cfg(test)]
mod tests;
mod tokens;
mod unmatched;
mod value;
pub(crate) mod views;
mod violations;
mod visits;
mod words;
mod writer;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use relaylab_protocol::{Millis, Problem, ProblemCode};
use tokio::sync::{Semaphore, mpsc};

pub(crate) use artifacts::{AddArtifact, LoseArtifact};
pub(crate) use attendance::GiveUpOn;
pub(crate) use blob_index::{DoomBlobs, ExpectBlob, ForgetBlob, NameLab, WithBlob};
pub(crate) use bundles::AddBundle;
pub(crate) use catalog::{InstallPack, RemovePack};
pub(crate) use copy::TableCopy;
pub(crate) use deliveries::{EndDelivery, TakeDeliveries};
pub(crate) use devices::{ChangeDevice, Enroll, FallAsleep, Greet, RemoveDevice, ReportClone, Reserve};
pub use dialect::Database;
pub(crate) use dispatch::{Claim, GrantTasks};
pub(crate) use emulation::{BeginEmulation, EmulatedJob, NoteSurvival, PostNotice, SetUpdateClient};
pub(crate) use intake::{Intake, NumberedEvents};
pub(crate) use job::{Executor, LoseJob};
pub(crate) use mail::{SendMail, Sender};
pub(crate) use pairing::{ApprovePairing, EnrollBrowser, Invite, StartPairing};
pub(crate) use planning::{StartImport, StartRun};
pub(crate) use prompts::AnswerPrompt;
pub(crate) use relays::{AdoptKey, HostJob, Identity, Join, Leave, Peer};
pub(crate) use retention::DeleteOldRuns;
pub(crate) use runs::CancelRun;
pub(crate) use sweep::Sweeper;
pub(crate) use tokens::{Caller, CreateToken, FirstToken, FirstTokenOutcome, RevokeToken};
pub(crate) use violations::{AddViolations, ClearViolations};
pub(crate) use writer::{Operation, Turn};

use crate::metrics::Metrics;
use crate::presence::Presence;
use crate::wakeups::Wakeups;

/// How patient the lab is.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// How long an executor may be silent before its job is lost.
    pub lease: Millis,
    /// How long a run waits for a device that is offline.
    pub offline_grace: Millis,
    /// How many jobs in a row a device may spoil before it is quarantined; 0 for any number.
    pub quarantine_after: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self { lease: Millis::seconds(60), offline_grace: Millis::seconds(20), quarantine_after: 3 }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Refused(#[from] Problem),
    // sqlx would add the line in PostgreSQL's own source.
    #[error("{}", .0.as_database_error().map_or_else(|| .0.to_string(), |error| error.message().to_owned()))]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("its URL starts with neither sqlite: nor postgres:")]
    UnknownDatabase,
    #[error("its URL is wrong: {0}")]
    BadUrl(String),
    #[error("its encoding is {0}, which cannot hold all that tests print; create it with ENCODING 'UTF8'")]
    Encoding(String),
    #[error("{0}; a newer relay may have written this database")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("the database holds a value that cannot be read: {0}")]
    Corrupt(String),
    #[error("the change was not stored: {0}")]
    NotStored(String),
}

impl StoreError {
    /// Whether the database may well take the same request later.
    fn is_outage(&self) -> bool {
        // The classes of SQLSTATE for bad data and for a bad or forbidden statement.
        let is_lasting = |code: &str| code.starts_with("22") || code.starts_with("42");
        match self {
            Self::Database(sqlx::Error::Database(error)) => !error.code().is_some_and(|code| is_lasting(&code)),
            Self::Database(_) | Self::NotStored(_) => true,
            _ => false,
        }
    }
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

pub(crate) fn refuse<T>(code: ProblemCode, message: impl Into<String>) -> Result<T> {
    Err(code.because(message).into())
}

/// What readers and the writer have in common.
pub(crate) struct Shared {
    pool: dialect::Pool,
    dialect: dialect::Dialect,
    cache: cache::Cache,
    alongside: Arc<Semaphore>,
    /// This relay among those that use the database; new at each start.
    pub relay: i64,
    pub identity: OnceLock<Identity>,
    /// Whether the end of a run is owed to a webhook.
    pub has_webhook: AtomicBool,
    pub policy: Policy,
    pub wakeups: Wakeups,
    pub presence: Presence,
    pub metrics: Metrics,
}

#[derive(Clone)]
pub(crate) struct Store {
    pub shared: Arc<Shared>,
    writer: mpsc::Sender<Box<dyn writer::Request>>,
}

impl Store {
    pub async fn open(database: &Database, policy: Policy) -> Result<Self> {
        let (pool, dialect) = database.open().await?;
        let shared = Arc::new(Shared {
            pool,
            dialect,
            policy,
            cache: cache::Cache::default(),
            alongside: Arc::new(Semaphore::new(writer::MOST_ALONGSIDE)),
            relay: (uuid::Uuid::new_v4().as_u64_pair().1 >> 1) as i64,
            identity: OnceLock::new(),
            has_webhook: false.into(),
            wakeups: Wakeups::new(dialect == dialect::Dialect::Postgres),
            presence: Presence::default(),
            metrics: Metrics::default(),
        });
        Ok(Self { writer: writer::spawn(shared.clone()).map_err(sqlx::Error::Io)?, shared })
    }

    /// Whether relays on other machines may use this database too.
    pub fn is_clustered(&self) -> bool {
        self.shared.dialect == dialect::Dialect::Postgres
    }

    async fn read(&self) -> Result<sql::Sql> {
        sql::Sql::acquire(&self.shared, sql::Pace::Slow).await
    }

    /// For looking up a few small rows by key.
    async fn glance(&self) -> Result<sql::Sql> {
        sql::Sql::acquire(&self.shared, sql::Pace::Brief).await
    }
}
