//! A connection, with the few ways in which the store uses one.

use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, SqlSafeStr};
use tokio::sync::mpsc;

use super::dialect::{Answer, Connection, Pool, postgres};
use super::value::Row;
pub(crate) use super::value::{Args, Columns};
use super::{Result, Shared, StoreError};
use crate::clock;

/// Statements are cached by their text, so bulk work uses few sizes.
const CHUNK_SIZES: [usize; 4] = [256, 32, 4, 1];

macro_rules! args {
    ($($value:expr),* $(,)?) => {{
        #[allow(unused_mut)]
        let mut args = $crate::store::sql::Args::default();
        $(args.add($value);)*
        args
    }};
}
pub(crate) use args;

pub(crate) struct Sql {
    connection: Connection,
    pub shared: Arc<Shared>,
    /// Counts statements that may have changed something.
    pub(super) changes: u64,
}

/// How long a connection's statements take, and so whether SQLite may execute them on the caller's thread.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    /// They look up a few rows by key, or the caller has a thread of its own.
    Brief,
    Slow,
}

impl Sql {
    pub(super) async fn acquire(shared: &Arc<Shared>, pace: Pace) -> Result<Self> {
        let connection = match (&shared.pool, pace) {
            (Pool::Sqlite(pool), Pace::Brief) => Connection::Sqlite(pool.on_this_thread()?),
            (Pool::Sqlite(pool), Pace::Slow) => Connection::Sqlite(pool.on_another_thread().await?),
            (Pool::Postgres(pool), _) => Connection::Postgres(postgres::Connection(Box::pin(pool.acquire()).await?)),
        };
        Ok(Self { connection, shared: shared.clone(), changes: 0 })
    }

    /// Gives up a connection whose state is unknown.
    pub(super) fn discard(mut self) {
        if let Connection::Postgres(connection) = &mut self.connection {
            connection.0.close_on_drop();
        }
    }

    /// Starts a transaction that writes, and answers with the database's time.
    pub(super) async fn begin(&mut self, is_alone: bool) -> Result<i64> {
        match &mut self.connection {
            Connection::Sqlite(connection) => connection.control("BEGIN IMMEDIATE").await.map(|()| clock::now_ms()),
            Connection::Postgres(connection) => connection.begin(is_alone).await.inspect(|now| clock::follow(*now)),
        }
    }

    pub(super) async fn control(&mut self, statement: &'static str) -> Result<()> {
        match &mut self.connection {
            Connection::Sqlite(connection) => connection.control(statement).await,
            Connection::Postgres(connection) => connection.control(statement).await,
        }
    }

    async fn answer(&mut self, text: sqlx::SqlStr, args: Args) -> Result<Answer> {
        match &mut self.connection {
            Connection::Sqlite(connection) => connection.run(text, args).await,
            // Boxed, since it is large and every waiting poll would have room for it.
            Connection::Postgres(connection) => Box::pin(connection.run(text, args)).await,
        }
    }

    /// Sends a query's rows as they are read, however many they are. Needs [`Pace::Slow`].
    pub(super) async fn stream(&mut self, query: impl SqlSafeStr, rows: mpsc::Sender<Columns>) -> Result<()> {
        match &mut self.connection {
            Connection::Sqlite(connection) => connection.stream(query.into_sql_str(), rows).await,
            Connection::Postgres(connection) => connection.stream(query.into_sql_str(), rows).await,
        }
    }

    pub async fn all<T: Row>(&mut self, query: impl SqlSafeStr, args: Args) -> Result<Vec<T>> {
        self.answer(query.into_sql_str(), args).await?.0.into_iter().map(T::from_columns).collect()
    }

    /// For queries that give at most one row.
    pub async fn optional<T: Row>(&mut self, query: impl SqlSafeStr, args: Args) -> Result<Option<T>> {
        Ok(self.all(query, args).await?.pop())
    }

    pub async fn one<T: Row>(&mut self, query: impl SqlSafeStr, args: Args) -> Result<T> {
        Ok(self.optional(query, args).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Answers with the number of rows changed.
    pub async fn execute(&mut self, statement: impl SqlSafeStr, args: Args) -> Result<u64> {
        self.changes += 1;
        Ok(self.answer(statement.into_sql_str(), args).await?.1)
    }

    /// For statements with `RETURNING`.
    pub async fn returning<T: Row>(&mut self, statement: &'static str, args: Args) -> Result<Vec<T>> {
        self.changes += 1;
        self.all(statement, args).await
    }

    /// Inserts `rows` into `target`, a table with its columns, a few hundred at a time.
    pub async fn insert_many<T: Sync>(
        &mut self,
        target: &str,
        mut rows: &[T],
        bind: impl Fn(&mut Args, &T) + Send,
    ) -> Result<()> {
        let insert = self.shared.dialect.insert_many();
        for size in CHUNK_SIZES {
            while let Some((chunk, rest)) = rows.split_at_checked(size) {
                let mut args = Args::default();
                chunk.iter().for_each(|row| bind(&mut args, row));
                let values = self.shared.dialect.placeholders(size, args.0.len() / size);
                self.execute(AssertSqlSafe(format!("{insert} INTO {target} VALUES {values}")), args).await?;
                rows = rest;
            }
        }
        Ok(())
    }

    /// Runs `head` followed by `IN (...)` over `ids`. `head` takes its own arguments from `$1` on.
    pub async fn execute_for_ids(&mut self, head: &'static str, own: &[i64], mut ids: &[i64]) -> Result<()> {
        for size in CHUNK_SIZES {
            while let Some((chunk, rest)) = ids.split_at_checked(size) {
                let mut args = Args::default();
                own.iter().chain(chunk).for_each(|value| _ = args.add(*value));
                let list: Vec<_> = (1..=size).map(|index| format!("${}", own.len() + index)).collect();
                self.execute(AssertSqlSafe(format!("{head} IN ({})", list.join(","))), args).await?;
                ids = rest;
            }
        }
        Ok(())
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| StoreError::Corrupt(error.to_string()))
}

pub(super) fn parse<T: FromStr<Err: ToString>>(text: &str) -> Result<T> {
    text.parse().map_err(|error: T::Err| StoreError::Corrupt(error.to_string()))
}

pub(super) fn timestamp(millis: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}
