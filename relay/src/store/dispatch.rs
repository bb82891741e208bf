//! Hands queued work to devices.

use relaylab_protocol::ProblemCode::{Conflict, Forbidden};
use relaylab_protocol::*;
use uuid::Uuid;

use super::devices::DeviceRow;
use super::job::{Executor, OpenJob};
use super::journal::{Journal, RunContext};
use super::sql::{Sql, args};
use super::writer::Tx;
use super::{Operation, Result, Store, queue, refuse};

impl Sql {
    /// The run that a free device should serve next.
    async fn next_run(&mut self, device: &DeviceRow) -> Result<Option<RunId>> {
        if device.quarantine.is_some() || device.absence.is_some() {
            return Ok(None);
        }
        let query = "SELECT r.id FROM candidates c JOIN runs r ON r.id = c.run_id \
                     WHERE c.device_id = $1 AND r.owner = COALESCE($2, r.owner) \
                     AND EXISTS (SELECT 1 FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience) \
                     ORDER BY r.priority DESC, r.id LIMIT 1";
        let reserved_by = device.reservation.as_ref().map(|(owner, _)| owner);
        Ok(self.optional::<(i64,)>(query, args![device.id, reserved_by]).await?.map(|(id,)| RunId(id)))
    }
}

impl Store {
    /// Whether a [`Claim`] could give anything. Idle polls ask this, so that they never trouble the writer.
    pub async fn may_have_work(&self, device: i64, session: Uuid) -> Result<bool> {
        let mut sql = self.read().await?;
        let device = sql.device_in_session(device, session).await?;
        Ok(device.job.is_some() || sql.next_run(&device).await?.is_some())
    }

    /// A run's secrets, still encrypted, for the agent that holds a job of it.
    pub async fn sealed_secrets(&self, job: Uuid, device: i64, session: Uuid) -> Result<Option<Vec<u8>>> {
        let mut sql = self.read().await?;
        let device = sql.device_in_session(device, session).await?;
        let name = device.name();
        let Some((_, run)) = device.job.filter(|(held, _)| *held == job) else {
            return refuse(Forbidden, format!("{name} does not hold job {job}"));
        };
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
    pub session: Uuid,
}

impl Operation for Claim {
    type Output = Option<Job>;

    async fn apply(&self, tx: &mut Tx) -> Result<Option<Job>> {
        let device = tx.device_in_session(self.device, self.session).await?;
        let lease = tx.shared.policy.lease;
        let offer = |id, run, context: &RunContext, agenda: Agenda| Job {
            id,
            run,
            bundle: context.bundle,
            roles: [(DEVICE_ROLE.into(), device.name().into())].into(),
            properties: context.options.properties.clone(),
            has_secrets: !context.manifest.secrets.is_empty(),
            unattended: context.options.unattended,
            tasks: agenda.into_tasks(),
            open_ended: context.options.spread == Spread::Shard || context.options.retries > 0,
            lease,
        };
        if let Some((id, run)) = device.job {
            // Nothing of a job runs before it is accepted, so until then an offer that got lost can be made again.
            let job = OpenJob::load(tx, id).await?;
            return Ok((!job.accepted).then(|| offer(id, run, &job.journal.context, job.progress.agenda)));
        }
        while let Some(run) = tx.next_run(&device).await? {
            let mut journal = Journal::open(tx, run).await?;
            let agenda = take_work(tx, &mut journal, device.id, &device.profile).await?;
            if agenda.is_empty() {
                journal.settle(tx).await?;
                continue;
            }
            let id = Uuid::now_v7();
            OpenJob::create(tx, id, &mut journal, Some(device.id), &device.profile, agenda.clone()).await?;
            let job = offer(id, run, &journal.context, agenda);
            journal.save(tx).await?;
            return Ok(Some(job));
        }
        Ok(None)
    }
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
    pub device: i64,
    pub session: Uuid,
    pub number: u32,
}

impl Operation for GrantTasks {
    type Output = Grant;

    async fn apply(&self, tx: &mut Tx) -> Result<Grant> {
        let executor = Executor::Agent { device: self.device, session: self.session };
        let mut job = OpenJob::load_for(tx, self.job, executor).await?;
        if job.closed {
            return Ok(Grant::default());
        }
        if self.number == job.progress.grants + 1 {
            let tasks = take_work(tx, &mut job.journal, self.device, &job.device).await?.into_tasks();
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
