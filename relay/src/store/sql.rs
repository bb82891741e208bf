//! A connection, with the few ways in which the store uses one.

use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, Executor, FromRow, SqlSafeStr, Type};

use super::{Result, Shared, StoreError};

/// Statements are cached by their text, so bulk work uses few sizes.
const CHUNK_SIZES: [usize; 4] = [256, 32, 4, 1];

#[derive(Default)]
pub(crate) struct Args(AnyArguments);

impl Args {
    pub fn add<'q>(&mut self, value: impl Encode<'q, Any> + Type<Any>) -> &mut Self {
        self.0.add(value).expect("numbers, text and bytes always encode");
        self
    }
}

macro_rules! args {
    ($($value:expr),* $(,)?) => {{
        #[allow(unused_mut)]
        let mut args = $crate::store::sql::Args::default();
        $(args.add($value);)*
        args
    }};
}
pub(crate) use args;

pub(crate) trait Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin> Row for T {}

/// A row with too many columns for a tuple.
pub(crate) struct Columns(AnyRow);

impl FromRow<'_, AnyRow> for Columns {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self(row.clone()))
    }
}

impl Columns {
    pub fn get<T: for<'r> sqlx::Decode<'r, Any> + Type<Any>>(&self, index: usize) -> Result<T> {
        Ok(sqlx::Row::try_get(&self.0, index)?)
    }

    pub fn parsed<T: FromStr<Err: ToString>>(&self, index: usize) -> Result<Option<T>> {
        self.get::<Option<String>>(index)?.as_deref().map(parse).transpose()
    }
}

pub(crate) struct Sql {
    connection: PoolConnection<Any>,
    pub shared: Arc<Shared>,
    /// Counts statements that may have changed something.
    pub(super) changes: u64,
}

impl Sql {
    pub(super) async fn acquire(shared: &Arc<Shared>) -> Result<Self> {
        Ok(Self { connection: shared.pool.acquire().await?, shared: shared.clone(), changes: 0 })
    }

    /// Gives up a connection whose state is unknown.
    pub(super) fn discard(mut self) {
        self.connection.close_on_drop();
    }

    pub(super) async fn control(&mut self, statement: &'static str) -> Result<()> {
        Ok(self.connection.execute(statement).await.map(drop)?)
    }

    pub async fn all<T: Row>(&mut self, query: impl SqlSafeStr, args: Args) -> Result<Vec<T>> {
        Ok(sqlx::query_as_with(query, args.0).fetch_all(&mut *self.connection).await?)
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
        Ok(sqlx::query_with(statement, args.0).execute(&mut *self.connection).await?.rows_affected())
    }

    /// For statements with `RETURNING`.
    pub async fn returning<T: Row>(&mut self, statement: &'static str, args: Args) -> Result<Vec<T>> {
        self.changes += 1;
        self.all(statement, args).await
    }

    /// Runs `head` followed by one row of placeholders for each of `rows`, a few hundred at a time.
    pub async fn insert_many<T: Sync>(
        &mut self,
        head: &'static str,
        mut rows: &[T],
        bind: impl Fn(&mut Args, &T) + Send,
    ) -> Result<()> {
        for size in CHUNK_SIZES {
            while let Some((chunk, rest)) = rows.split_at_checked(size) {
                let mut args = Args::default();
                chunk.iter().for_each(|row| bind(&mut args, row));
                let values = self.shared.dialect.placeholders(size, args.0.len() / size);
                self.execute(AssertSqlSafe(format!("{head} VALUES {values}")), args).await?;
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
