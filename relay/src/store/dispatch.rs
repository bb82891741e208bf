//! Hands queued work to devices.

use std::collections::{BTreeMap, VecDeque};

use relaylab_protocol::ProblemCode::{Conflict, Forbidden};
use relaylab_protocol::*;
use uuid::Uuid;

use super::devices::DeviceRow;
use super::dialect::Dialect;
use super::job::{Executor, LoseJob, OpenJob};
use super::journal::{Journal, RunContext};
use super::sql::{Sql, args};
use super::writer::Tx;
use super::{Operation, Result, Store, Turn, queue, refuse};
use crate::wakeups::Topic;

/// A run whose partners are busy lets later ones go first, as far back as this.
const MOST_RUNS_CONSIDERED: i64 = 16;

impl Sql {
    /// The runs that have work for a free device, most urgent first.
    async fn waiting_runs(&mut self, device: &DeviceRow) -> Result<Vec<RunId>> {
        if device.quarantine.is_some() || device.absence.is_some() {
            return Ok(Vec::new());
        }
        let query = "SELECT DISTINCT r.id, r.priority FROM candidates c JOIN runs r ON r.id = c.run_id \
                     WHERE c.device_id = $1 AND r.owner = COALESCE($2, r.owner) \
                     AND EXISTS (SELECT 1 FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience) \
                     ORDER BY r.priority DESC, r.id LIMIT $3";
        let reserved_by = device.reservation.as_ref().map(|(owner, _)| owner);
        let runs: Vec<(i64, i64)> = self.all(query, args![device.id, reserved_by, MOST_RUNS_CONSIDERED]).await?;
        Ok(runs.into_iter().map(|(id, _)| RunId(id)).collect())
    }

    /// The device, provided that `job` holds it, and that job's run.
    async fn holder(&mut self, job: Uuid, device: i64, session: Uuid) -> Result<(DeviceRow, RunId)> {
        let device = self.device_in_session(device, session).await?;
        match device.job {
            Some((held, run)) if held == job => Ok((device, run)),
            _ => refuse(Forbidden, format!("{} does not hold job {job}", device.name())),
        }
    }
}

impl Store {
    /// Whether a [`Claim`] could give anything. Idle polls ask this, so that they never trouble the writer.
    pub async fn may_have_work(&self, device: i64, session: Uuid) -> Result<bool> {
        let mut sql = self.glance().await?;
        let device = sql.device_in_session(device, session).await?;
        Ok(device.job.is_some() || !sql.waiting_runs(&device).await?.is_empty())
    }

    /// The bundle of a job that holds this device, in any role.
    pub async fn bundle_held(&self, job: Uuid, device: i64, session: Uuid) -> Result<Digest> {
        let mut sql = self.read().await?;
        let (_, run) = sql.holder(job, device, session).await?;
        Ok(sql.context_of(run).await?.bundle)
    }

    /// A unit's app with the run's properties filled in, and the bundle, for the agent that holds the job.
    pub async fn app_of_unit(&self, job: Uuid, device: i64, session: Uuid, unit: u32) -> Result<(String, Digest)> {
        let mut sql = self.read().await?;
        let (_, run) = sql.holder(job, device, session).await?;
        let context = sql.context_of(run).await?;
        let target = context.manifest.units.get(unit as usize).and_then(Unit::target);
        let is_served = |target: &&AppTarget| matches!(target.driver, DriverKind::InPage | DriverKind::DevTools);
        let Some(app) = target.filter(is_served).and_then(|target| target.app.as_ref()) else {
            return refuse(ProblemCode::Invalid, format!("unit {unit} names no app for the relay to serve"));
        };
        let properties = context.manifest.properties.clone().into_iter().chain(context.options.properties.clone());
        let app = relaylab_scenario::expand_with(app, &properties.collect());
        app.map(|app| (app, context.bundle))
            .or_else(|message| refuse(ProblemCode::Invalid, format!("{message}, not as a secret")))
    }

    /// A run's secrets, still encrypted, for the agent that holds a job of it.
    pub async fn sealed_secrets(&self, job: Uuid, device: i64, session: Uuid) -> Result<Option<Vec<u8>>> {
        let mut sql = self.read().await?;
        let (device, run) = sql.holder(job, device, session).await?;
        let name = device.name();
        if !device.trusted {
            return refuse(
                Forbidden,
                format!("{name} is not trusted with secrets; run `harness devices trust {name}`"),
            );
        }
        if !device.confidential {
            return refuse(
                Forbidden,
                format!("{name} reaches the relay over plain HTTP; give its agent an https:// address"),
            );
        }
        Ok(sql.one::<(Option<Vec<u8>>,)>("SELECT secrets FROM runs WHERE id = $1", args![run.0]).await?.0)
    }
}

pub(crate) struct Claim {
    pub device: i64,
    /// `None` when the relay asks for a device that has no agent.
    pub session: Option<Uuid>,
}

impl Operation for Claim {
    type Output = Option<Job>;
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<Option<Job>> {
        let device = match self.session {
            Some(session) => tx.device_in_session(self.device, session).await?,
            None => tx.device(self.device).await?,
        };
        let runs_steps = |context: &RunContext| {
            device.profile.executes.contains(Profile::STEPS)
                && context.manifest.ota_tests().any(|test| !test.steps.is_empty())
        };
        let lease = tx.shared.policy.lease;
        let offer = |id, run, context: &RunContext, role: &str, roles, agenda: Agenda| Job {
            id,
            run,
            bundle: context.bundle,
            role: role.into(),
            roles,
            properties: context.options.properties.clone(),
            has_secrets: role == DEVICE_ROLE && !context.manifest.secrets.is_empty(),
            unattended: context.options.unattended,
            tasks: agenda.into_tasks(),
            open_ended: context.options.spread == Spread::Shard || context.options.retries > 0,
            lease,
        };
        if let Some((id, run)) = device.job {
            let (job, roles) = (OpenJob::load(tx, id).await?, tx.roles(id).await?);
            if job.is_restored && job.accepted && device.role.as_deref() == Some(DEVICE_ROLE) {
                let reason = "the lab was restored from a backup that was taken before this job ended".into();
                return LoseJob { job: id, reason }.apply(tx).await.map(|()| None);
            }
            return Ok(match device.role.as_deref().unwrap_or(DEVICE_ROLE) {
                // Nothing of a job runs before it is accepted, so until then an offer that got lost can be made again.
                DEVICE_ROLE if job.accepted => None,
                DEVICE_ROLE => Some(offer(id, run, &job.journal.context, DEVICE_ROLE, roles, job.progress.agenda)),
                UPDATED_ROLE if !runs_steps(&job.journal.context) => None,
                role => {
                    tx.execute("UPDATE allocations SET offered = 1 WHERE device_id = $1", args![device.id]).await?;
                    Some(offer(id, run, &job.journal.context, role, roles, Agenda::default()))
                }
            });
        }
        let mut runs: VecDeque<_> = tx.waiting_runs(&device).await?.into_iter().map(|run| (run, true)).collect();
        while let Some((run, may_pass)) = runs.pop_front() {
            if may_pass && !runs.is_empty() && is_being_taken(tx, run).await? {
                runs.push_back((run, false));
                continue;
            }
            let mut journal = Journal::open(tx, run).await?;
            if journal.context.manifest.update_protocol().is_some() && tx.awaits_canary(run).await? {
                continue;
            }
            // All of a job's devices are taken in this one transaction or none is, so no two jobs wait for each other.
            let Ok(partners) = tx.find_partners(&journal.context.plan, device.id).await? else { continue };
            let agenda = take_work(tx, &mut journal, device.id, &device.profile).await?;
            if agenda.is_empty() {
                journal.settle(tx).await?;
                tx.wake(Topic::Device(device.id));
                continue;
            }
            let (id, mut roles) = (Uuid::now_v7(), BTreeMap::new());
            OpenJob::create(tx, id, &mut journal, Some(device.id), &device.profile, agenda.clone()).await?;
            let is_emulated = journal.context.plan.web_url.is_some();
            let own_role = if is_emulated { UPDATED_ROLE } else { DEVICE_ROLE };
            for (role, member, name) in partners.into_iter().chain([(own_role.into(), device.id, device.name().into())])
            {
                let statement = "INSERT INTO allocations (device_id, job_id, role) VALUES ($1, $2, $3)";
                tx.execute(statement, args![member, id.to_string(), &role]).await?;
                tx.wake(Topic::Device(member));
                roles.insert(role, name);
            }
            let job = if is_emulated {
                tx.wake(Topic::Emulator);
                runs_steps(&journal.context)
                    .then(|| offer(id, run, &journal.context, own_role, roles, Agenda::default()))
            } else {
                Some(offer(id, run, &journal.context, own_role, roles, agenda))
            };
            journal.save(tx).await?;
            return Ok(job);
        }
        Ok(None)
    }
}

/// Whether another transaction holds a run that needs only one device. The devices of a pool then go on to later
/// runs, and do not all queue for the oldest.
async fn is_being_taken(tx: &mut Tx, run: RunId) -> Result<bool> {
    if tx.shared.dialect == Dialect::Sqlite || tx.context_of(run).await?.options.spread != Spread::Any {
        return Ok(false);
    }
    Ok(tx.optional::<(i64,)>("SELECT id FROM runs WHERE id = $1 FOR UPDATE SKIP LOCKED", args![run.0]).await?.is_none())
}

/// Takes the next queue entry that has something for the device to execute, and skips the units that it cannot.
async fn take_work(tx: &mut Tx, journal: &mut Journal, id: i64, device: &Profile) -> Result<Agenda> {
    while let Some(tasks) = queue::take(tx, journal.id, id).await? {
        let agenda = skip_impossible(tx, journal, device, tasks).await?;
        if !agenda.is_empty() {
            return Ok(agenda);
        }
    }
    Ok(Agenda::default())
}

pub(super) async fn skip_impossible(
    tx: &mut Tx,
    journal: &mut Journal,
    device: &Profile,
    tasks: Vec<Task>,
) -> Result<Agenda> {
    let subject = journal.subject(device);
    let (mut offered, mut possible) = (Agenda::from_iter(tasks), Agenda::default());
    while let Some(task) = offered.pop() {
        match journal.context.manifest.obstacle(journal.context.unit(task.unit)?, device) {
            Some(reason) => {
                journal.record(tx, &subject, Some(&task), Outcome::of_unit(Status::Skipped, reason)).await?;
                journal.advance(&task);
            }
            None => possible.push(task),
        }
    }
    Ok(possible)
}

/// Extends a job with its run's next shard or retry.
pub(crate) struct GrantTasks {
    pub job: Uuid,
    pub executor: Executor,
    pub number: u32,
}

impl Operation for GrantTasks {
    type Output = Grant;
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<Grant> {
        let mut job = OpenJob::load_for(tx, self.job, self.executor).await?;
        let Some(device) = job.executor.filter(|_| !job.closed) else { return Ok(Grant::default()) };
        if self.number == job.progress.grants + 1 {
            let tasks = take_work(tx, &mut job.journal, device, &job.device).await?.into_tasks();
            job.progress.agenda.extend(tasks.iter().cloned());
            job.progress.last_grant = tasks;
            job.progress.grants += 1;
        } else if self.number != job.progress.grants {
            return refuse(
                Conflict,
                format!("job {} has had {} grants, not {}", self.job, job.progress.grants, self.number),
            );
        }
        let tasks = job.progress.last_grant.clone();
        job.save(tx).await?;
        Ok(Grant { tasks })
    }
}
