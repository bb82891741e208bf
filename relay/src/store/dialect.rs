//! All that differs between SQLite and PostgreSQL: connecting, the tables' definitions, locking and bulk inserts.

use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, ConnectOptions, Executor, SqlSafeStr};

use super::Result;

const SQLITE_MIGRATIONS: &[(&str, &str)] = &[
    ("lab", include_str!("../../migrations/sqlite/0001_lab.sql")),
    ("views", include_str!("../../migrations/sqlite/0002_views.sql")),
    ("violations", include_str!("../../migrations/sqlite/0003_violations.sql")),
];
const POSTGRES_MIGRATIONS: &[(&str, &str)] = &[
    ("lab", include_str!("../../migrations/postgres/0001_lab.sql")),
    ("views", include_str!("../../migrations/postgres/0002_views.sql")),
    ("violations", include_str!("../../migrations/postgres/0003_violations.sql")),
];

const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
     PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 4000";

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

impl Database {
    pub(super) async fn open(&self) -> Result<(AnyPool, Dialect)> {
        sqlx::any::install_default_drivers();
        let sqlite = match self {
            Self::SqliteFile(path) => Some(SqliteConnectOptions::new().filename(path)),
            Self::Url(url) if url.starts_with("sqlite:") => Some(url.parse()?),
            Self::Url(_) => None,
        };
        let pool = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(10));
        match (sqlite, self) {
            (Some(options), _) => {
                // sqlx takes no lock to migrate SQLite, and several processes may open a new lab at once.
                let lock = File::create(options.get_filename().with_extension("lock")).map_err(sqlx::Error::Io)?;
                lock.lock().map_err(sqlx::Error::Io)?;
                let options = AnyConnectOptions::from_url(&options.create_if_missing(true).to_url_lossy())?;
                let pool = pool.test_before_acquire(false).idle_timeout(None).max_lifetime(None);
                let pool = pool.after_connect(|connection, _| {
                    Box::pin(async move { connection.execute(SQLITE_SETTINGS).await.map(drop) })
                });
                Ok((migrated(pool, options, SQLITE_MIGRATIONS).await?, Dialect::Sqlite))
            }
            (None, Self::Url(url)) => Ok((migrated(pool, url.parse()?, POSTGRES_MIGRATIONS).await?, Dialect::Postgres)),
            (None, Self::SqliteFile(_)) => unreachable!("a file is always SQLite"),
        }
    }
}

async fn migrated(
    pool: AnyPoolOptions,
    options: AnyConnectOptions,
    migrations: &[(&'static str, &'static str)],
) -> Result<AnyPool> {
    let pool = pool.connect_with(options.disable_statement_logging()).await?;
    let migrations = (1..).zip(migrations).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect()).run(&pool).await?;
    Ok(pool)
}

impl Dialect {
    /// Starts a transaction that excludes every other writer, in this process or another.
    pub fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => "BEGIN; SELECT pg_advisory_xact_lock(hashtext(current_schema()))::text",
        }
    }

    /// `(?, ?), (?, ?)` for `rows` rows of `columns` values. SQLite finds numbered parameters in quadratic time.
    pub fn placeholders(self, rows: usize, columns: usize) -> String {
        let mut text = String::new();
        for index in 0..rows * columns {
            text.push_str(match (index, index % columns) {
                (0, _) => "(",
                (_, 0) => "),(",
                _ => ",",
            });
            match self {
                Self::Sqlite => text.push('?'),
                Self::Postgres => write!(text, "${}", index + 1).expect("strings grow"),
            }
        }
        text + ")"
    }
}
