//! All that differs between SQLite and PostgreSQL: connecting, the tables' definitions, locking and bulk inserts.

pub(super) mod postgres;
pub(super) mod sqlite;

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use super::value::Columns;
use super::{Result, StoreError};

/// Each migration's name, and its text for SQLite and for PostgreSQL.
macro_rules! migrations {
    ($($number:literal $name:literal),+) => {
        &[$((
            $name,
            include_str!(concat!("../../../migrations/sqlite/", $number, "_", $name, ".sql")),
            include_str!(concat!("../../../migrations/postgres/", $number, "_", $name, ".sql")),
        )),+]
    };
}

const MIGRATIONS: &[(&str, &str, &str)] =
    migrations!("0001" "lab", "0002" "views", "0003" "violations", "0004" "fleet", "0005" "dooms", "0006" "keys");

#[derive(Clone, Debug)]
pub enum Database {
    SqliteFile(PathBuf),
    /// `sqlite:` or `postgres:`.
    Url(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

pub(super) enum Pool {
    Sqlite(Arc<sqlite::Pool>),
    Postgres(sqlx::PgPool),
}

pub(super) enum Connection {
    Sqlite(sqlite::Connection),
    Postgres(postgres::Connection),
}

/// What a statement gave: its rows, and how many rows it changed.
pub(super) type Answer = (Vec<Columns>, u64);

impl Database {
    /// `None` for PostgreSQL.
    pub(crate) fn sqlite_file(&self) -> Result<Option<PathBuf>> {
        match self {
            Self::SqliteFile(path) => Ok(Some(path.clone())),
            Self::Url(url) if url.starts_with("sqlite:") => {
                Ok(Some(url.parse::<sqlx::sqlite::SqliteConnectOptions>()?.get_filename().into()))
            }
            Self::Url(url) if url.starts_with("postgres:") || url.starts_with("postgresql:") => Ok(None),
            Self::Url(_) => Err(StoreError::UnknownDatabase),
        }
    }

    pub(super) async fn open(&self) -> Result<(Pool, Dialect)> {
        match (self.sqlite_file()?, self) {
            (Some(file), _) => Ok((Pool::Sqlite(sqlite::Pool::open(file).await?), Dialect::Sqlite)),
            (None, Self::Url(url)) => Ok((Pool::Postgres(postgres::open(url).await?), Dialect::Postgres)),
            (None, Self::SqliteFile(_)) => unreachable!("a file is always SQLite"),
        }
    }
}

impl Dialect {
    fn migrator(self) -> Migrator {
        let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, sqlite, postgres))| {
            let text = if self == Self::Sqlite { sqlite } else { postgres };
            Migration::new(version, name.into(), MigrationType::Simple, text.into_sql_str(), false)
        });
        Migrator::with_migrations(migrations.collect())
    }

    /// Starts a transaction in which every read sees the same moment.
    pub fn begin_snapshot(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN",
            Self::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        }
    }

    /// Lets the open transaction take as long as it likes, in and between statements.
    pub fn allow_pauses(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => {
                "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0; \
                 SET LOCAL tcp_user_timeout = 0"
            }
        }
    }

    /// Leaves a database that has just been filled ready for use: all in one file, or with statistics.
    pub fn after_filling(self) -> &'static str {
        match self {
            Self::Sqlite => "PRAGMA wal_checkpoint(TRUNCATE)",
            Self::Postgres => "ANALYZE devices, runs, jobs, results, feed",
        }
    }

    /// Ends a query whose rows of `table` stay locked until the commit. SQLite's one writer needs no locks.
    pub fn locking(self, query: &'static str, table: &'static str) -> sqlx::SqlStr {
        match self {
            Self::Sqlite => query.into_sql_str(),
            Self::Postgres => sqlx::AssertSqlSafe(format!("{query} FOR UPDATE OF {table}")).into_sql_str(),
        }
    }

    /// `(?, ?), (?, ?)` for `rows` rows of `columns` values. SQLite finds numbered parameters in quadratic time.
    pub fn placeholders(self, rows: usize, columns: usize) -> String {
        if self == Self::Sqlite {
            return vec![format!("(?{})", ",?".repeat(columns - 1)); rows].join(",");
        }
        let mut text = String::new();
        for index in 0..rows * columns {
            let before = match (index, index % columns) {
                (0, _) => "(",
                (_, 0) => "),(",
                _ => ",",
            };
            write!(text, "{before}${}", index + 1).expect("strings grow");
        }
        text + ")"
    }

    /// An error undoes the whole transaction anyway. Told so, SQLite keeps no journal for the statement, which would
    /// double its writes.
    pub fn insert_many(self) -> &'static str {
        match self {
            Self::Sqlite => "INSERT OR FAIL",
            Self::Postgres => "INSERT",
        }
    }

    /// Gives the last `id` that the table `$1` handed out, if it has handed out any.
    pub fn read_counter(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT MAX(seq) FROM sqlite_sequence WHERE name = $1",
            Self::Postgres => "SELECT pg_sequence_last_value(pg_get_serial_sequence($1, 'id')::regclass)",
        }
    }

    /// Together, these make the table `$1` hand out ids above `$2`.
    pub fn write_counter(self) -> &'static [&'static str] {
        match self {
            Self::Sqlite => {
                &["DELETE FROM sqlite_sequence WHERE name = $1", "INSERT INTO sqlite_sequence VALUES ($1, $2)"]
            }
            Self::Postgres => &["SELECT setval(pg_get_serial_sequence($1, 'id'), $2)"],
        }
    }
}
