//! Work that waits for a device, and the devices that may take it.

use relaylab_protocol::*;

use super::journal::{Journal, Subject};
use super::sql::{args, from_json, to_json};
use super::writer::Tx;
use super::{Operation, Result};
use crate::wakeups::Topic;

/// Names the set of devices that may take a unit which `device` could have taken.
pub(super) fn audience(spread: Spread, device: &str, unit: &Unit) -> String {
    match spread {
        Spread::Every => device.into(),
        Spread::Any => String::new(),
        Spread::Shard => {
            let needs =
                format!("{} {}", unit.kind(), unit.requires.as_ref().map_or(String::new(), Selector::to_string));
            format!("{:x}", Digest::of(needs.as_bytes()).short())
        }
    }
}

/// Each entry is taken whole by one device of its audience.
pub(super) async fn insert(tx: &mut Tx, run: RunId, entries: &[(String, Vec<Task>)]) -> Result<()> {
    tx.insert_many("queue (run_id, audience, tasks)", entries, |args, (audience, tasks)| {
        args.add(run.0).add(audience).add(to_json(tasks));
    })
    .await
}

/// Queues units that `device` has had, for whichever device the run's spread allows.
pub(super) async fn requeue(tx: &mut Tx, journal: &Journal, device: &str, tasks: Vec<Task>) -> Result<()> {
    let Some(task) = tasks.first() else { return Ok(()) };
    let audience = audience(journal.context.options.spread, device, journal.context.unit(task.unit)?);
    let query = "SELECT device_id FROM candidates WHERE run_id = $1 AND audience = $2";
    for (device,) in tx.all::<(i64,)>(query, args![journal.id.0, &audience]).await? {
        tx.wake(Topic::Device(device));
    }
    insert(tx, journal.id, &[(audience, tasks)]).await
}

/// Takes the oldest entry of a run that `device` may take.
pub(super) async fn take(tx: &mut Tx, run: RunId, device: i64) -> Result<Option<Vec<Task>>> {
    let statement = "DELETE FROM queue WHERE id = (\
                     SELECT MIN((SELECT MIN(q.id) FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience)) \
                     FROM candidates c WHERE c.device_id = $1 AND c.run_id = $2) RETURNING tasks";
    tx.returning::<(String,)>(statement, args![device, run.0])
        .await?
        .pop()
        .map(|(tasks,)| from_json(&tasks))
        .transpose()
}

/// Gives units that will never be executed their status.
pub(super) async fn leave_undone(
    tx: &mut Tx,
    journal: &mut Journal,
    subject: &Subject,
    mut agenda: Agenda,
    reason: &str,
) -> Result<()> {
    // A unit that was to be tried again already has a status.
    let first_attempt = journal.context.plan.first_attempt;
    while let Some(task) = agenda.pop() {
        if task.attempt == first_attempt {
            journal.record(tx, subject, Some(&task), Outcome::of_unit(Status::NotRun, reason)).await?;
            journal.advance(&task);
        }
    }
    Ok(())
}

/// Keeps a device from any more of a run. Work that no other device can take ends `not_run` under its name.
pub(super) async fn dismiss(
    tx: &mut Tx,
    journal: &mut Journal,
    device: i64,
    subject: &Subject,
    reason: &str,
) -> Result<()> {
    let statement = "DELETE FROM candidates WHERE device_id = $1 AND run_id = $2 RETURNING audience";
    for (audience,) in tx.returning::<(String,)>(statement, args![device, journal.id.0]).await? {
        let statement = "DELETE FROM queue WHERE run_id = $1 AND audience = $2 \
                         AND NOT EXISTS (SELECT 1 FROM candidates WHERE run_id = $1 AND audience = $2) RETURNING id, tasks";
        let mut orphans: Vec<(i64, String)> = tx.returning(statement, args![journal.id.0, audience]).await?;
        orphans.sort();
        for (_, tasks) in orphans {
            leave_undone(tx, journal, subject, from_json(&tasks)?, reason).await?;
        }
    }
    Ok(())
}

/// Stops a run waiting for a device.
pub(super) struct Dismiss {
    pub run: RunId,
    pub device: i64,
    pub reason: String,
}

impl Operation for Dismiss {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let device = tx.device(self.device).await?;
        let mut journal = Journal::open(tx, self.run).await?;
        // It may have come back, and taken its job, since the caller looked.
        if journal.finished || (device.job.is_some_and(|(_, run)| run == self.run) && device.partner_job().is_none()) {
            return Ok(());
        }
        let subject = journal.subject(&device.profile);
        journal.notice(Some(device.name()), &self.reason);
        dismiss(tx, &mut journal, device.id, &subject, &self.reason).await?;
        journal.settle(tx).await
    }
}
