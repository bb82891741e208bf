//! The one writer. It commits all waiting operations in one transaction, and answers each once that is durable.

use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::sql::Sql;
use super::{Result, Shared, Store, StoreError};
use crate::presence::now_ms;
use crate::wakeups::Topic;

const QUEUE_LENGTH: usize = 1024;
/// Once a transaction has been open this long it takes no more operations, so that none waits long for its answer.
const LONGEST_GROUP: Duration = Duration::from_millis(20);

/// A change to the lab. It may be applied more than once: when another operation spoils its transaction.
pub(crate) trait Operation: Send + Sync + 'static {
    type Output: Send + 'static;

    fn apply(&self, tx: &mut Tx) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// An open transaction.
pub(crate) struct Tx {
    sql: Sql,
    pub now: i64,
    to_wake: Vec<Topic>,
}

impl Tx {
    /// Wakes those who wait for `topic`, after the commit.
    pub fn wake(&mut self, topic: Topic) {
        self.to_wake.push(topic);
    }
}

impl Deref for Tx {
    type Target = Sql;

    fn deref(&self) -> &Sql {
        &self.sql
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Sql {
        &mut self.sql
    }
}

impl Store {
    pub async fn write<O: Operation>(&self, operation: O) -> Result<O::Output> {
        let (reply, answer) = oneshot::channel();
        let stopped = || StoreError::NotStored("the relay is stopping".into());
        self.writer.send(Box::new(Pending { operation, outcome: None, reply })).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

/// An operation with its type erased.
pub(super) trait Request: Send {
    /// Answers whether the transaction may still be committed.
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> BoxFuture<'a, bool>;
    fn answer(self: Box<Self>, commit: Result<(), &StoreError>);
}

struct Pending<O: Operation> {
    operation: O,
    outcome: Option<Result<O::Output>>,
    reply: oneshot::Sender<Result<O::Output>>,
}

impl<O: Operation> Request for Pending<O> {
    fn apply<'a>(&'a mut self, tx: &'a mut Tx) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let changes_before = tx.changes;
            let outcome = AssertUnwindSafe(self.operation.apply(tx)).catch_unwind().await;
            match self
                .outcome
                .insert(outcome.unwrap_or_else(|_| Err(StoreError::NotStored("a bug in the relay".into()))))
            {
                Ok(_) => true,
                Err(StoreError::Refused(_)) => tx.changes == changes_before,
                Err(_) => false,
            }
        })
    }

    fn answer(self: Box<Self>, commit: Result<(), &StoreError>) {
        let outcome = match (commit, self.outcome) {
            (Ok(()), Some(outcome)) => outcome,
            (Ok(()), None) => unreachable!("an operation is applied before its commit"),
            (Err(error), _) => Err(StoreError::NotStored(error.to_string())),
        };
        let _caller_may_have_left = self.reply.send(outcome);
    }
}

pub(super) fn spawn(shared: Arc<Shared>) -> mpsc::Sender<Box<dyn Request>> {
    let (sender, inbox) = mpsc::channel(QUEUE_LENGTH);
    tokio::spawn(Writer { shared, inbox, connection: None }.run());
    sender
}

struct Writer {
    shared: Arc<Shared>,
    inbox: mpsc::Receiver<Box<dyn Request>>,
    connection: Option<Sql>,
}

impl Writer {
    async fn run(mut self) {
        while let Some(first) = self.inbox.recv().await {
            let mut group = vec![first];
            loop {
                match self.transact(&mut group).await {
                    // The last one spoiled the transaction. It gets its own error, and the rest go again.
                    Ok(false) => group.pop().into_iter().for_each(|culprit| culprit.answer(Ok(()))),
                    outcome => group.drain(..).for_each(|request| request.answer(outcome.as_ref().map(drop))),
                }
                if group.is_empty() {
                    break;
                }
            }
        }
    }

    /// Applies `group` and whatever arrives meanwhile. `Ok(false)`: rolled back, and the culprit is now last.
    async fn transact(&mut self, group: &mut Vec<Box<dyn Request>>) -> Result<bool> {
        let sql = match self.connection.take() {
            Some(sql) => sql,
            None => Sql::acquire(&self.shared).await?,
        };
        let mut tx = Tx { sql, now: 0, to_wake: Vec::new() };
        let outcome = self.apply_all(&mut tx, group).await;
        match outcome {
            Ok(true) => tx.to_wake.iter().for_each(|topic| self.shared.wakeups.wake(topic)),
            Ok(false) if tx.control("ROLLBACK").await.is_ok() => {}
            _ => {
                tx.sql.discard();
                return outcome;
            }
        }
        self.connection = Some(tx.sql);
        outcome
    }

    async fn apply_all(&mut self, tx: &mut Tx, group: &mut Vec<Box<dyn Request>>) -> Result<bool> {
        tx.control(self.shared.dialect.begin()).await?;
        tx.now = now_ms();
        let began = Instant::now();
        let mut index = 0;
        while index < group.len() {
            if !group[index].apply(tx).await {
                group[index..].rotate_left(1);
                return Ok(false);
            }
            index += 1;
            if index == group.len() && began.elapsed() < LONGEST_GROUP {
                group.extend(self.inbox.try_recv());
            }
        }
        tx.control("COMMIT").await?;
        Ok(true)
    }
}
