//! The ends of runs that the webhook has yet to hear of. Each is stored in the transaction that ends its run.

use std::sync::atomic::Ordering;

use relaylab_protocol::{Run, RunId};

use super::sql::args;
use super::writer::Tx;
use super::{Operation, Result, Store, Turn};
use crate::clock::now_ms;
use crate::wakeups::Topic;

/// How long a relay has for a delivery before another may try it.
const LEASE_MS: i64 = 30_000;
const AT_ONCE: i64 = 32;

pub(super) async fn owe(tx: &mut Tx, run: RunId) -> Result<()> {
    if tx.shared.has_webhook.load(Ordering::Relaxed) {
        tx.execute("INSERT INTO deliveries (run_id, due) VALUES ($1, 0)", args![run.0]).await?;
        tx.wake(Topic::Deliveries);
    }
    Ok(())
}

impl Store {
    pub async fn has_due_deliveries(&self) -> Result<bool> {
        let query = "SELECT run_id FROM deliveries WHERE due <= $1 LIMIT 1";
        Ok(self.read().await?.optional::<(i64,)>(query, args![now_ms()]).await?.is_some())
    }
}

/// Answers with runs to deliver, each with its key and the number of this attempt.
pub(crate) struct TakeDeliveries;

impl Operation for TakeDeliveries {
    type Output = Vec<(Run, String, i64)>;
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        // The outer condition is checked again once a row is locked, so two relays never take the same.
        let statement = "UPDATE deliveries SET due = $1, attempts = attempts + 1 WHERE due <= $2 AND run_id IN \
                         (SELECT run_id FROM deliveries WHERE due <= $2 ORDER BY due, run_id LIMIT $3) \
                         RETURNING run_id, attempts";
        let (values, mut taken) = (args![tx.now + LEASE_MS, tx.now, AT_ONCE], Vec::new());
        for (run, attempt) in tx.returning::<(i64, i64)>(statement, values).await? {
            let (key,) = tx.one("SELECT key FROM runs WHERE id = $1", args![run]).await?;
            taken.push((tx.run(RunId(run)).await?, key, attempt));
        }
        Ok(taken)
    }
}

pub(crate) struct EndDelivery {
    pub run: RunId,
    /// When to try again, if ever.
    pub again_in_ms: Option<i64>,
}

impl Operation for EndDelivery {
    type Output = ();
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let (statement, values) = match self.again_in_ms {
            Some(pause) => ("UPDATE deliveries SET due = $2 WHERE run_id = $1", args![self.run.0, tx.now + pause]),
            None => ("DELETE FROM deliveries WHERE run_id = $1", args![self.run.0]),
        };
        tx.execute(statement, values).await.map(drop)
    }
}
