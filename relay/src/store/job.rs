//! A job's stored progress, and the ways in which units and jobs end.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use relaylab_protocol::ProblemCode::{Forbidden, NotFound};
use relaylab_protocol::*;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::devices::{check_session, note_health};
use super::journal::{Journal, Subject, was_judged};
use super::sql::{Columns, Sql, args, from_json, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, queue, refuse};
use crate::wakeups::Topic;

/// Time for what has no time-out of its own: fetching the bundle, and sending artifacts.
const TRANSFER_ALLOWANCE: Millis = Millis::seconds(6 * 3600);
/// With more failed cases than this, a retry runs the whole task again.
const MOST_CASES_RETRIED_BY_NAME: usize = 500;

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
                     j.silent_until, j.device, j.progress, j.emulation \
                     FROM jobs j LEFT JOIN devices d ON d.id = j.executor WHERE j.id = $1";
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

    pub fn announce(&mut self, cases: &[String]) {
        let Some(current) = &mut self.progress.current else { return };
        current.announced += cases.len() as u64;
        for case in cases {
            current.balance = current.balance.wrapping_add(Digest::of(case.as_bytes()).short());
        }
        self.announcements.extend_from_slice(cases);
    }

    /// Stores a result of the current unit, or of the job if no unit runs.
    pub async fn record(&mut self, tx: &mut Tx, mut outcome: Outcome) -> Result<()> {
        self.close_prompt(tx).await?;
        if outcome.device_fault {
            self.progress.fault = outcome.message.clone().map(|message| limits::clip(message, 300));
        }
        let Some(current) = &mut self.progress.current else {
            return self.journal.record(tx, &self.subject, None, outcome).await.map(drop);
        };
        let unit = self.journal.context.unit(current.task.unit)?;
        self.subject.thresholds.judge(&mut outcome, |case| unit.test_name(case));
        let roles = &unit.roles;
        let lost = self.progress.lost_roles.iter().find(|(role, _)| roles.contains_key(*role));
        if let Some((_, reason)) = lost.filter(|_| outcome.status == Status::Failed) {
            let message = format!("{reason}\n{}", outcome.message.take().unwrap_or_default());
            (outcome.status, outcome.message) = (Status::Error, Some(message));
        }
        current.results += 1;
        current.judged |= was_judged(outcome.status);
        if let Some(case) = outcome.case.as_ref().filter(|_| current.announced > 0) {
            current.balance = current.balance.wrapping_sub(Digest::of(case.as_bytes()).short());
        }
        let (status, case) = (outcome.status, outcome.status.is_trouble().then(|| outcome.case.clone()).flatten());
        if self.journal.record(tx, &self.subject, Some(&current.task), outcome).await? {
            current.failed |= status == Status::Failed;
            let is_listed = self.journal.context.unit(current.task.unit)?.is_listed();
            match case.filter(|case| is_listed && case.len() <= limits::NAME_BYTES) {
                Some(case) if current.troubled.len() < MOST_CASES_RETRIED_BY_NAME => current.troubled.push(case),
                _ => current.retry_whole = true,
            }
        }
        Ok(())
    }

    /// Gives a status to each announced case that has none.
    async fn account_for_announced(&mut self, tx: &mut Tx) -> Result<()> {
        let mut announced = Vec::new();
        let Some(current) = &self.progress.current else { return Ok(()) };
        if current.has_stored_announcements {
            let statement = "DELETE FROM announcements WHERE job_id = $1 RETURNING event, cases";
            let mut stored: Vec<(i64, String)> = tx.returning(statement, args![self.id.to_string()]).await?;
            stored.sort();
            for (_, cases) in stored.iter().filter(|_| current.balance != 0) {
                announced.extend(from_json::<Vec<String>>(cases)?);
            }
        }
        announced.append(&mut self.announcements);
        if current.balance == 0 {
            return Ok(());
        }
        let context = self.journal.context.clone();
        let unit = context.unit(current.task.unit)?;
        let mut reported: HashMap<String, u64> = HashMap::new();
        for test in self.journal.reported(tx, &self.subject, &current.task).await? {
            *reported.entry(test).or_default() += 1;
        }
        for case in announced {
            let test = unit.test_name(Some(&limits::clip(case.clone(), limits::NAME_BYTES)));
            match reported.get_mut(&test).filter(|count| **count > 0) {
                Some(count) => *count -= 1,
                None => {
                    let outcome = Outcome::new(Some(case), Status::NotRun).because("its unit ended before it ran");
                    self.record(tx, outcome).await?;
                }
            }
        }
        Ok(())
    }

    /// A threshold whose test never turned up must not be taken for one that was met.
    async fn account_for_thresholds(&mut self, tx: &mut Tx) -> Result<()> {
        let is_whole =
            |unit: &&CurrentUnit| unit.judged && unit.task.cases.part.is_none() && unit.task.cases.only.is_empty();
        let Some(current) = self.progress.current.as_ref().filter(is_whole) else { return Ok(()) };
        let context = self.journal.context.clone();
        let (unit, patterns) = (context.unit(current.task.unit)?, &current.task.cases.patterns);
        let (name, matches) = (&unit.name, case_matches(patterns, unit));
        let is_chosen = |test: &&str| patterns.is_empty() || test.get(name.len() + 1..).is_some_and(&matches);
        let is_in = |test: &str, unit: &str| {
            test.strip_prefix(unit).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let is_ours = |test: &&str| {
            is_in(test, name)
                && !context.manifest.units.iter().any(|other| other.name.len() > name.len() && is_in(test, &other.name))
        };
        let mut due: BTreeSet<_> =
            self.subject.thresholds.tests_from(name).filter(is_ours).filter(is_chosen).map(String::from).collect();
        if !due.is_empty() {
            self.journal.reported(tx, &self.subject, &current.task).await?.iter().for_each(|test| _ = due.remove(test));
        }
        for test in due {
            let missing = Outcome::new(test.get(name.len() + 1..).map(String::from), Status::Error);
            self.record(tx, missing.because(format!("a threshold names `{test}`, and the pack reported no such test")))
                .await?;
        }
        Ok(())
    }

    async fn close_unit(&mut self, tx: &mut Tx) -> Result<Option<CurrentUnit>> {
        self.close_prompt(tx).await?;
        self.account_for_announced(tx).await?;
        self.account_for_thresholds(tx).await?;
        let Some(current) = self.progress.current.take() else { return Ok(None) };
        if current.task.attempt > 1 && current.judged {
            self.journal.withdraw_earlier(tx, &self.subject, &current.task).await?;
        }
        self.journal.advance(&current.task);
        self.deadline = tx.now + between_units(&self.journal.context.manifest);
        Ok(Some(current))
    }

    /// The executor says that the current unit is over.
    pub async fn end_unit(&mut self, tx: &mut Tx, empty: bool) -> Result<()> {
        let is_silent =
            |unit: &CurrentUnit| unit.results + unit.announced == 0 && !(empty && unit.task.cases != Cases::default());
        if self.progress.current.as_ref().is_some_and(is_silent) {
            // Beside other units it could hide behind their passes. Alone, it makes the run `empty`.
            let status = if empty && self.journal.context.plan.units == 1 { Status::Skipped } else { Status::Error };
            self.record(tx, Outcome::of_unit(status, "the unit has no tests")).await?;
        }
        let Some(CurrentUnit { mut task, troubled, retry_whole, .. }) = self.close_unit(tx).await? else {
            return Ok(());
        };
        let context = &self.journal.context;
        let retries_used = task.attempt - context.plan.first_attempt - u32::from(task.moved);
        if (retry_whole || !troubled.is_empty()) && retries_used < context.options.retries && !self.journal.cancelled {
            task.attempt += 1;
            if !retry_whole {
                task.cases.only = troubled;
            }
            queue::requeue(tx, &self.journal, &self.subject.name, vec![task]).await?;
        }
        Ok(())
    }

    /// The executor says that the job is over.
    pub async fn finish(&mut self, tx: &mut Tx, reason: Option<&str>) -> Result<()> {
        let gave_up = !self.progress.agenda.is_empty();
        let reason = match reason {
            _ if self.journal.cancelled => "the run was cancelled",
            Some(reason) => reason,
            None => "the executor finished without starting it",
        };
        self.close(tx, reason, gave_up).await
    }

    /// Gives the job up. Whatever its executor says from now on changes no verdict.
    pub async fn lose(mut self, tx: &mut Tx, reason: &str) -> Result<()> {
        if !self.closed {
            self.abandon(tx, Status::Error, reason).await?;
        }
        self.save(tx).await
    }

    /// `status` goes to the unit that the job was in.
    pub async fn abandon(&mut self, tx: &mut Tx, status: Status, reason: &str) -> Result<()> {
        let is_sharded = self.journal.context.options.spread == Spread::Shard;
        // The executor may have started the next unit without being heard.
        if self.progress.current.is_none() && self.accepted && !self.is_browser {
            self.progress.current = self.progress.agenda.pop().map(CurrentUnit::new);
        }
        // Between shards nothing is left unproven, unless a tear-down was due.
        let is_whole = is_sharded && (!self.accepted || self.journal.context.manifest.teardown.is_none());
        let device_fault = status == Status::Error && !self.journal.cancelled && !self.is_blameless;
        self.journal.notice(Some(&self.subject.name), reason);
        if self.progress.current.is_some() || (self.progress.agenda.is_empty() && !is_whole) {
            self.record(tx, Outcome { device_fault, ..Outcome::of_unit(status, reason) }).await?;
        }
        if device_fault {
            self.progress.fault = Some(reason.into());
        }
        // A failure stands: another device's pass would hide it.
        let can_move = |unit: &CurrentUnit| is_sharded && !unit.task.moved && !unit.failed;
        if let Some(unit) = self.close_unit(tx).await?.filter(can_move).filter(|_| !self.journal.cancelled) {
            let task = Task { attempt: unit.task.attempt + 1, moved: true, ..unit.task };
            queue::requeue(tx, &self.journal, &self.subject.name, vec![task]).await?;
        }
        // A browser that comes back takes up the units that it had not started. One that crashes before its first
        // unit would do that for ever; one that was only hidden takes no job until it is shown.
        let goes_on = self.is_browser && (self.received > 0 || status == Status::NotRun) && !self.journal.cancelled;
        if goes_on && !is_sharded && !self.progress.agenda.is_empty() {
            let rest = std::mem::take(&mut self.progress.agenda).into_tasks();
            queue::requeue(tx, &self.journal, &self.subject.name, rest).await?;
        }
        self.close(tx, reason, !goes_on).await
    }

    async fn close(&mut self, tx: &mut Tx, reason: &str, dismiss: bool) -> Result<()> {
        self.closed = true;
        let mut unstarted = std::mem::take(&mut self.progress.agenda);
        if self.journal.context.options.spread == Spread::Shard && !self.journal.cancelled {
            while let Some(task) = unstarted.pop() {
                queue::requeue(tx, &self.journal, &self.subject.name, vec![task]).await?;
            }
        }
        queue::leave_undone(tx, &mut self.journal, &self.subject, unstarted, reason).await?;
        tx.execute("DELETE FROM allocations WHERE job_id = $1", args![self.id.to_string()]).await?;
        if self.is_emulated {
            tx.wake(Topic::Emulator);
        }
        if self.is_emulated || !self.journal.context.plan.casting.is_empty() {
            // Any device that has work waiting may have been waiting for these partners, or for this canary.
            let waiting: Vec<(i64,)> = tx.all("SELECT DISTINCT device_id FROM candidates", args![]).await?;
            waiting.into_iter().for_each(|(device,)| tx.wake(Topic::Device(device)));
        }
        tx.wake(Topic::Job(self.id));
        let Some(device) = self.executor else { return Ok(()) };
        tx.wake(Topic::Device(device));
        if note_health(tx, device, self.progress.fault.as_deref()).await? {
            let name = &self.subject.name;
            self.journal
                .notice(Some(name), format!("quarantined; after mending it, run `harness devices restore {name}`"));
        }
        if dismiss {
            queue::dismiss(tx, &mut self.journal, device, &self.subject, reason).await?;
        }
        Ok(())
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

fn between_units(manifest: &Manifest) -> i64 {
    let hooks = [&manifest.setup, &manifest.teardown].into_iter().flatten();
    hooks.map(|hook| hook.timeout.as_i64()).sum::<i64>() + TRANSFER_ALLOWANCE.as_i64()
}
