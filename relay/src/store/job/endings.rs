//! The ways in which units and jobs end.

use relaylab_protocol::*;

use super::{CurrentUnit, OpenJob, between_units};
use crate::store::devices::note_health;
use crate::store::sql::args;
use crate::store::writer::Tx;
use crate::store::{Result, queue};
use crate::wakeups::Topic;

impl OpenJob {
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
        if let Some(message) = self.progress.lost_artifact.take() {
            self.record(tx, Outcome::new(Some("(artifacts)".into()), Status::Error).because(message)).await?;
        }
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
}
