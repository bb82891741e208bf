//! A job's stored progress, and who may speak for it.

mod endings;
mod results;

use std::collections::{BTreeMap, HashSet};

use relaylab_protocol::ProblemCode::{Forbidden, NotFound};
use relaylab_protocol::*;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::devices::check_session;
use super::journal::{Journal, Subject};
use super::sql::{Columns, Sql, args, from_json, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, refuse};

/// Time for what has no time-out of its own: fetching the bundle, and sending artifacts.
const TRANSFER_ALLOWANCE: Millis = Millis::seconds(6 * 3600);

/// Who speaks for a job.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Executor {
    Agent {
        device: i64,
        session: Uuid,
    },
    /// A tester who hands in an offline device's results.
    Importer,
    /// The relay itself, in an OTA job.
    Emulator,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The units that have not started.
    pub agenda: Agenda,
    pub current: Option<CurrentUnit>,
    pub grants: u32,
    pub last_grant: Vec<Task>,
    /// The last error that the device was to blame for.
    pub fault: Option<String>,
    /// The partners that have gone, and how.
    pub lost_roles: BTreeMap<String, String>,
    /// About the first artifact that cannot come. It waits for the job's end, as its unit is over and another may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_artifact: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CurrentUnit {
    pub task: Task,
    /// When its time-out ends, by the relay's clock.
    pub times_out: i64,
    pub prompt: Option<u64>,
    pub results: u64,
    pub announced: u64,
    /// Announced names' hashes, less those of results. Zero proves that every announced case has its result.
    balance: u64,
    has_stored_announcements: bool,
    judged: bool,
    failed: bool,
    /// The cases to try again.
    troubled: Vec<String>,
    retry_whole: bool,
}

impl CurrentUnit {
    /// How many tests are announced, or have results, once this event counts.
    pub fn tests_with(&self, event: &Event) -> u64 {
        match event {
            Event::Plan { cases } => self.announced + cases.len() as u64,
            Event::Result(_) => self.results + 1,
            _ => 0,
        }
    }

    pub fn new(task: Task) -> Self {
        Self {
            task,
            times_out: 0,
            prompt: None,
            results: 0,
            announced: 0,
            balance: 0,
            has_stored_announcements: false,
            judged: false,
            failed: false,
            troubled: Vec::new(),
            retry_whole: false,
        }
    }
}

/// A job inside a transaction, with the journal of its run.
pub(super) struct OpenJob {
    pub id: Uuid,
    pub journal: Journal,
    pub subject: Subject,
    pub device: Profile,
    pub executor: Option<i64>,
    executor_session: Option<String>,
    is_emulated: bool,
    /// Its executor keeps no spool, and runs no unit before the relay knows of its start.
    pub is_browser: bool,
    /// Its loss does not count towards a quarantine.
    is_blameless: bool,
    /// It came from a backup, and may have ended since that was taken.
    pub is_restored: bool,
    pub accepted: bool,
    pub closed: bool,
    pub received: u64,
    pub deadline: i64,
    pub silent_until: i64,
    pub progress: Progress,
    /// Announcements of the current unit that are not stored yet. Most units end in the batch that announced them.
    announcements: Vec<String>,
}

fn no_such_job<T>(id: Uuid) -> Result<T> {
    refuse(NotFound, format!("there is no job {id}"))
}

fn authorize(id: Uuid, executor: Option<i64>, session: Option<&str>, claimed: Executor) -> Result<()> {
    match (claimed, executor) {
        (Executor::Agent { device, session: claimed }, Some(executor)) if device == executor => {
            check_session(session, claimed)
        }
        (Executor::Importer, None) => Ok(()),
        _ => refuse(Forbidden, format!("job {id} belongs to another device")),
    }
}

impl Sql {
    /// Checks that a job is this executor's, and answers with its run.
    pub(super) async fn authorize(&mut self, id: Uuid, claimed: Executor) -> Result<RunId> {
        let query = "SELECT j.run_id, j.executor, d.session FROM jobs j LEFT JOIN devices d ON d.id = j.executor \
                     WHERE j.id = $1";
        let row: Option<(i64, Option<i64>, Option<String>)> = self.optional(query, args![id.to_string()]).await?;
        let Some((run, executor, session)) = row else { return no_such_job(id) };
        authorize(id, executor, session.as_deref(), claimed).map(|()| RunId(run))
    }
}

/// Keeps other transactions from a job until this one ends.
pub(super) async fn lock(tx: &mut Tx, id: Uuid) -> Result<()> {
    let query = tx.shared.dialect.locking("SELECT run_id FROM jobs WHERE id = $1", "jobs");
    tx.all::<(i64,)>(query, args![id.to_string()]).await.map(drop)
}

/// Ends a job for a reason that is not its device's fault.
pub(crate) struct LoseJob {
    pub job: Uuid,
    pub reason: String,
}

impl Operation for LoseJob {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let mut job = OpenJob::load(tx, self.job).await?;
        job.is_blameless = true;
        job.lose(tx, &self.reason).await
    }
}

impl Store {
    pub async fn is_open(&self, job: Uuid) -> Result<bool> {
        let query = "SELECT run_id FROM jobs WHERE id = $1 AND closed IS NULL";
        Ok(self.read().await?.optional::<(i64,)>(query, args![job.to_string()]).await?.is_some())
    }

    pub async fn authorize(&self, job: Uuid, executor: Executor) -> Result<RunId> {
        self.read().await?.authorize(job, executor).await
    }
}

impl OpenJob {
    pub async fn create(
        tx: &mut Tx,
        id: Uuid,
        journal: &mut Journal,
        executor: Option<i64>,
        device: &Profile,
        agenda: Agenda,
    ) -> Result<()> {
        let deadline = tx.now + between_units(&journal.context.manifest);
        let progress = to_json(&Progress { agenda, ..Progress::default() });
        let emulation = journal.context.plan.web_url.is_some().then_some("begun");
        let statement = "INSERT INTO jobs (id, run_id, executor, deadline, device, progress, emulation) \
                         VALUES ($1, $2, $3, $4, $5, $6, $7)";
        tx.execute(
            statement,
            args![id.to_string(), journal.id.0, executor, deadline, to_json(device), progress, emulation],
        )
        .await?;
        journal.push(&Entry::Claimed { device: device.name.clone(), job: id });
        Ok(())
    }

    pub async fn load(tx: &mut Tx, id: Uuid) -> Result<Self> {
        let query = "SELECT j.run_id, j.executor, d.session, d.kind, j.accepted, j.closed, j.received, j.deadline, \
                     j.silent_until, j.device, j.progress, j.emulation, j.restored \
                     FROM jobs j LEFT JOIN devices d ON d.id = j.executor WHERE j.id = $1";
        let query = tx.shared.dialect.locking(query, "j");
        let Some(row) = tx.optional::<Columns>(query, args![id.to_string()]).await? else { return no_such_job(id) };
        let journal = Journal::open(tx, RunId(row.get(0)?)).await?;
        let (device, is_emulated) = (from_json(&row.get::<String>(9)?)?, row.get::<Option<String>>(11)?.is_some());
        Ok(Self {
            id,
            subject: journal.subject(&device),
            journal,
            device,
            executor: row.get(1)?,
            executor_session: row.get(2)?,
            is_emulated,
            is_browser: row.parsed(3)? == Some(DeviceKind::Browser) && !is_emulated,
            is_blameless: false,
            is_restored: row.get::<i64>(12)? != 0,
            accepted: row.get::<i64>(4)? != 0,
            closed: row.get::<Option<i64>>(5)?.is_some(),
            received: row.get::<i64>(6)? as u64,
            deadline: row.get(7)?,
            silent_until: row.get(8)?,
            progress: from_json(&row.get::<String>(10)?)?,
            announcements: Vec::new(),
        })
    }

    pub async fn load_for(tx: &mut Tx, id: Uuid, claimed: Executor) -> Result<Self> {
        let job = Self::load(tx, id).await?;
        match (claimed, job.is_emulated) {
            (Executor::Emulator, true) => Ok(job),
            (_, true) => refuse(Forbidden, format!("only the relay reports on job {id}")),
            _ => authorize(id, job.executor, job.executor_session.as_deref(), claimed).map(|()| job),
        }
    }

    pub async fn save(mut self, tx: &mut Tx) -> Result<()> {
        if let Some(current) = self.progress.current.as_mut().filter(|_| !self.announcements.is_empty()) {
            current.has_stored_announcements = true;
            let values = args![self.id.to_string(), self.received as i64, to_json(&self.announcements)];
            tx.execute("INSERT INTO announcements (job_id, event, cases) VALUES ($1, $2, $3)", values).await?;
        }
        let statement = "UPDATE jobs SET accepted = $1, received = $2, deadline = $3, silent_until = $4, \
                         closed = COALESCE(closed, $5), progress = $6 WHERE id = $7";
        let (accepted, received, closed) =
            (i64::from(self.accepted), self.received as i64, self.closed.then_some(tx.now));
        let (progress, id) = (to_json(&self.progress), self.id.to_string());
        tx.execute(statement, args![accepted, received, self.deadline, self.silent_until, closed, progress, id])
            .await?;
        if self.closed { self.journal.settle(tx).await } else { self.journal.save(tx).await }
    }
}

impl Sql {
    /// The open jobs whose last unit ended some seconds ago.
    pub(super) async fn lingering_jobs(&mut self, run: RunId) -> Result<HashSet<Uuid>> {
        const USUAL_MS: i64 = 5000;
        let due_by = crate::clock::now_ms() - USUAL_MS + between_units(&self.context_of(run).await?.manifest);
        let query = "SELECT id, progress FROM jobs WHERE run_id = $1 AND closed IS NULL AND deadline < $2";
        let mut lingering = HashSet::new();
        for (job, progress) in self.all::<(String, String)>(query, args![run.0, due_by]).await? {
            let Progress { agenda, current, .. } = from_json(&progress)?;
            if agenda.is_empty() && current.is_none() {
                lingering.insert(super::sql::parse(&job)?);
            }
        }
        Ok(lingering)
    }
}

fn between_units(manifest: &Manifest) -> i64 {
    let hooks = [&manifest.setup, &manifest.teardown].into_iter().flatten();
    hooks.map(|hook| hook.timeout.as_i64()).sum::<i64>() + TRANSFER_ALLOWANCE.as_i64()
}
