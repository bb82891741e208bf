//! PostgreSQL, which several relays may share.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{ConnectOptions, Executor, PgPool, Postgres, Row, SqlStr, TypeInfo, ValueRef};
use tokio::sync::mpsc;

use super::{Answer, Dialect};
use crate::store::value::{Args, Columns, Kind, Value};
use crate::store::{Result, StoreError};

const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];
const MOST_CONNECTIONS: u32 = 16;
/// A server that has vanished closes no connection.
const LONGEST_STATEMENT: Duration = Duration::from_secs(60);
/// A relay that froze must not keep its locks, and a server that is set up to lose commits must not lose ours.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s'; SET statement_timeout = '55s'; \
     SET tcp_user_timeout = '30s'; SET jit = off; \
     SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) async fn open(url: &str) -> Result<PgPool> {
    check_url(url).map_err(StoreError::BadUrl)?;
    let options = url.parse::<PgConnectOptions>()?.statement_cache_capacity(300).disable_statement_logging();
    // One of its own, since a pool would only say that it timed out.
    let mut first = options.connect().await?;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut first).await?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        return Err(StoreError::Encoding(encoding));
    }
    first.execute("SET client_min_messages = warning").await?;
    Dialect::Postgres.migrator().run_direct(None, &mut first, false).await?;
    sqlx::Connection::close(first).await?;
    let pool = PgPoolOptions::new().max_connections(MOST_CONNECTIONS).acquire_timeout(Duration::from_secs(10));
    let pool =
        pool.after_connect(|connection, _| Box::pin(async move { connection.execute(SETTINGS).await.map(drop) }));
    Ok(pool.connect_lazy_with(options))
}

/// sqlx passes over a parameter that it does not know, and a mistyped `sslmode` would leave the server unverified.
fn check_url(url: &str) -> Result<(), String> {
    let url = url::Url::parse(url)
        .map_err(|error| format!("{error}; write `/`, `#` and `@` in a password as %2F, %23 and %40"))?;
    for (name, value) in url.query_pairs() {
        if !PARAMETERS.contains(&&*name) && !name.starts_with("options[") {
            return Err(format!("`{name}` is not one of {}", PARAMETERS.join(", ")));
        }
        if ["sslrootcert", "sslcert", "sslkey"].contains(&&*name) {
            std::fs::File::open(&*value).map_err(|error| format!("cannot read the {name} {value}: {error}"))?;
        }
    }
    Ok(())
}

/// Whether a transaction failed only because another went first, so that it is worth another try.
pub(in crate::store) fn lost_a_race(error: &StoreError) -> bool {
    const DEADLOCK: &str = "40P01";
    matches!(error, StoreError::Database(sqlx::Error::Database(error))
        if error.is_unique_violation() || error.code().as_deref() == Some(DEADLOCK))
}

pub(in crate::store) struct Connection(pub PoolConnection<Postgres>);

impl Connection {
    /// Starts a transaction with the lab's lock, alone or shared, and answers with the server's time.
    pub async fn begin(&mut self, is_alone: bool) -> Result<i64> {
        let text = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint \
             FROM pg_advisory_xact_lock{}(hashtext(current_schema()))",
            if is_alone { "" } else { "_shared" }
        );
        let rows = tokio::time::timeout(LONGEST_STATEMENT, self.0.fetch_all(sqlx::AssertSqlSafe(text))).await;
        Ok(self.in_time(rows)?.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?)
    }

    pub async fn control(&mut self, statements: &'static str) -> Result<()> {
        let done = tokio::time::timeout(LONGEST_STATEMENT, self.0.execute(statements)).await;
        self.in_time(done).map(drop)
    }

    pub async fn run(&mut self, text: SqlStr, args: Args) -> Result<Answer> {
        let query = args.0.into_iter().fold(sqlx::query(text), |query, value| match value {
            Value::Integer(number) => query.bind(number),
            Value::Real(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
            Value::Null(Kind::Integer) => query.bind(None::<i64>),
            Value::Null(Kind::Real) => query.bind(None::<f64>),
            Value::Null(Kind::Text) => query.bind(None::<String>),
            Value::Null(Kind::Bytes) => query.bind(None::<Vec<u8>>),
        });
        let answer =
            self.0.fetch_many(query).try_fold(Answer::default(), async |(mut rows, changed), step| match step {
                sqlx::Either::Left(done) => Ok((rows, done.rows_affected())),
                sqlx::Either::Right(row) => {
                    rows.push(columns(&row)?);
                    Ok((rows, changed))
                }
            });
        let answer = tokio::time::timeout(LONGEST_STATEMENT, answer).await;
        self.in_time(answer)
    }

    pub async fn stream(&mut self, text: SqlStr, rows: mpsc::Sender<Columns>) -> Result<()> {
        let mut found = self.0.fetch(sqlx::query(text));
        while let Some(row) = found.try_next().await? {
            if rows.send(columns(&row)?).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    fn in_time<T>(&mut self, outcome: Result<sqlx::Result<T>, tokio::time::error::Elapsed>) -> Result<T> {
        outcome
            .inspect_err(|_| self.0.close_on_drop())
            .map_err(|late| sqlx::Error::Io(late.into()))?
            .map_err(Into::into)
    }
}

fn columns(row: &PgRow) -> sqlx::Result<Columns> {
    let value = |index| {
        let raw = row.try_get_raw(index)?;
        Ok(match raw.type_info().name() {
            _ if raw.is_null() => Value::NULL,
            "INT8" => Value::Integer(row.try_get(index)?),
            "INT4" => Value::Integer(row.try_get::<i32, _>(index)?.into()),
            "FLOAT8" => Value::Real(row.try_get(index)?),
            "BYTEA" => Value::Bytes(row.try_get(index)?),
            _ => Value::Text(row.try_get(index)?),
        })
    };
    (0..row.len()).map(value).collect::<sqlx::Result<_>>().map(Columns)
}
