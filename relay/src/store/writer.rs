//! Applies operations, and answers each once it is durable.
//!
//! One writer commits all that are waiting in one transaction, which has the lab to itself. On PostgreSQL, the
//! frequent operations have a transaction each instead, and run alongside each other under row locks.

use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::dialect::{Dialect, postgres};
use super::sql::{Pace, Sql};
use super::{Result, Shared, Store, StoreError};
use crate::metrics::Tally;
use crate::wakeups::Topic;

/// Half of the pool, so that reads always find a connection.
pub(super) const MOST_ALONGSIDE: usize = 8;
const MOST_RACES_LOST: u32 = 20;
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);
const QUEUE_LENGTH: usize = 1024;
/// Once a transaction has been open this long it takes no more operations, so that none waits long for its answer.
const LONGEST_GROUP: Duration = Duration::from_millis(20);

/// A change to the lab. It may be applied more than once: when another operation spoils its transaction.
pub(crate) trait Operation: Send + Sync + 'static {
    type Output: Send + 'static;

    const TURN: Turn = Turn::Alone;

    fn apply(&self, tx: &mut Tx) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// What else may write meanwhile, on PostgreSQL.
#[derive(PartialEq, Eq)]
pub(crate) enum Turn {
    /// Nothing, on any relay.
    Alone,
    /// Others of this kind. It locks a job before that job's run, each before reading it, and leaves all other
    /// races to unique keys: the loser is applied again.
    Alongside,
    /// The same, ahead of those that wait for a connection.
    Urgent,
}

/// An open transaction.
pub(crate) struct Tx {
    sql: Sql,
    pub now: i64,
    pub tally: Tally,
    to_wake: Vec<Topic>,
}

impl Tx {
    fn on(sql: Sql) -> Self {
        Self { sql, now: 0, tally: Tally::default(), to_wake: Vec::new() }
    }

    async fn commit(&mut self, operations: usize, began: Instant) -> Result<()> {
        self.control("COMMIT").await?;
        self.shared.metrics.count_commit(operations, began.elapsed(), &self.tally);
        self.shared.wakeups.announce(&self.to_wake);
        Ok(())
    }

    async fn apply<O: Operation>(&mut self, operation: &O) -> Result<O::Output> {
        let outcome = AssertUnwindSafe(operation.apply(self)).catch_unwind().await;
        outcome.unwrap_or_else(|_| Err(StoreError::NotStored("a bug in the relay".into())))
    }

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
        let stopped = || StoreError::NotStored("the relay is stopping".into());
        let _counted = self.shared.metrics.waiting_write();
        if self.shared.dialect == Dialect::Postgres && O::TURN != Turn::Alone {
            let permit = match O::TURN {
                Turn::Urgent => None,
                _ => self.shared.alongside.clone().acquire_owned().await.ok(),
            };
            // A task of its own, so that a caller who leaves does not leave a transaction open.
            let task = tokio::spawn(write_alongside(self.shared.clone(), operation).inspect(|_| drop(permit)));
            return task.await.map_err(|_| stopped())?;
        }
        let (reply, answer) = oneshot::channel();
        self.writer.send(Box::new(Pending { operation, outcome: None, reply })).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }

    /// Repeats a request until the database answers it, for work that has no client to do that.
    pub async fn insist<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
        let began = Instant::now();
        loop {
            match request().await {
                Err(error) if error.is_outage() && began.elapsed() < LONGEST_OUTAGE => {
                    tracing::warn!(%error, "waiting for the database")
                }
                answer => return answer,
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

async fn write_alongside<O: Operation>(shared: Arc<Shared>, operation: O) -> Result<O::Output> {
    let mut races_lost = 0;
    loop {
        let (mut tx, began) = (Tx::on(Sql::acquire(&shared, Pace::Brief).await?), Instant::now());
        let outcome = async {
            tx.now = tx.begin(false).await?;
            let output = tx.apply(&operation).await?;
            tx.commit(1, began).await.map(|()| output)
        };
        let outcome = outcome.await;
        if outcome.is_err() && tx.control("ROLLBACK").await.is_err() {
            tx.sql.discard();
        }
        match outcome {
            Err(error) if postgres::lost_a_race(&error) && races_lost < MOST_RACES_LOST => races_lost += 1,
            outcome => return outcome,
        }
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
            match self.outcome.insert(tx.apply(&self.operation).await) {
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

pub(super) fn spawn(shared: Arc<Shared>) -> std::io::Result<mpsc::Sender<Box<dyn Request>>> {
    let (sender, inbox) = mpsc::channel(QUEUE_LENGTH);
    let (dialect, writer) = (shared.dialect, Writer { shared, inbox, connection: None });
    match dialect {
        Dialect::Postgres => drop(tokio::spawn(writer.run())),
        Dialect::Sqlite => {
            let runtime = tokio::runtime::Builder::new_current_thread().build()?;
            std::thread::Builder::new().name("writer".into()).spawn(move || runtime.block_on(writer.run()))?;
        }
    }
    Ok(sender)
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
            None => Sql::acquire(&self.shared, Pace::Brief).await?,
        };
        let mut tx = Tx::on(sql);
        let outcome = self.apply_all(&mut tx, group).await;
        match outcome {
            Ok(true) => {}
            Ok(false) if tx.control("ROLLBACK").await.is_ok() => {}
            _ => {
                tx.sql.discard();
                return outcome;
            }
        }
        // SQLite's has the pages in its cache. PostgreSQL's goes back to the pool, which notices if it breaks.
        self.connection = (self.shared.dialect == Dialect::Sqlite).then_some(tx.sql);
        outcome
    }

    async fn apply_all(&mut self, tx: &mut Tx, group: &mut Vec<Box<dyn Request>>) -> Result<bool> {
        tx.now = tx.begin(true).await?;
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
        tx.commit(group.len(), began).await?;
        Ok(true)
    }
}
