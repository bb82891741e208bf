//! SQLite. sqlx migrates it, but statements go to the library directly: sqlx hands each one to another thread and
//! back, which takes several times as long as most of them do.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection as _, SqlStr};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::{Answer, Dialect};
use crate::store::value::{Args, Columns, Value};
use crate::store::{Result, StoreError};

const SETTINGS: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
     PRAGMA foreign_keys = ON; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864; \
     PRAGMA wal_autocheckpoint = 4000; PRAGMA fullfsync = ON";
const MOST_SLOW_READERS: usize = 7;
const CACHED_STATEMENTS: usize = 200;

pub(in crate::store) struct Pool {
    file: PathBuf,
    idle: Mutex<Vec<rusqlite::Connection>>,
    slow_readers: Arc<Semaphore>,
}

pub(in crate::store) struct Connection {
    /// Absent while another thread has it.
    handle: Option<rusqlite::Connection>,
    pool: Arc<Pool>,
    /// With this, statements may be slow, and run on a thread that may block.
    permit: Option<OwnedSemaphorePermit>,
}

impl Pool {
    pub async fn open(file: PathBuf) -> Result<Arc<Self>> {
        // sqlx takes no lock to migrate SQLite, and several processes may open a new lab at once.
        let lock = File::create(file.with_extension("lock")).map_err(sqlx::Error::Io)?;
        lock.lock().map_err(sqlx::Error::Io)?;
        let pool =
            Arc::new(Self { file, idle: Mutex::default(), slow_readers: Semaphore::new(MOST_SLOW_READERS).into() });
        // Held meanwhile, because closing the only connection would sync the whole log.
        let _first = pool.on_this_thread()?;
        let mut connection =
            SqliteConnectOptions::new().filename(&pool.file).disable_statement_logging().connect().await?;
        Dialect::Sqlite.migrator().run_direct(None, &mut connection, false).await?;
        connection.close().await?;
        Ok(pool)
    }

    /// A connection whose statements block their caller.
    pub fn on_this_thread(self: &Arc<Self>) -> Result<Connection> {
        let idle = self.idle.lock().pop();
        let handle = Some(idle.map_or_else(|| self.connect(), Ok)?);
        Ok(Connection { handle, pool: self.clone(), permit: None })
    }

    pub async fn on_another_thread(self: &Arc<Self>) -> Result<Connection> {
        let permit = self.slow_readers.clone().acquire_owned().await.ok();
        let mut connection = self.on_this_thread()?;
        connection.permit = permit;
        Ok(connection)
    }

    fn connect(&self) -> rusqlite::Result<rusqlite::Connection> {
        let handle = rusqlite::Connection::open(&self.file)?;
        handle.execute_batch(SETTINGS)?;
        // Otherwise a statement is compiled anew whenever a value that might change its plan is bound.
        handle.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        handle.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(handle)
    }
}

impl Connection {
    async fn with<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let interrupted = || StoreError::NotStored("a statement was interrupted".into());
        if self.permit.is_none() {
            return Ok(work(self.handle.as_ref().ok_or_else(interrupted)?)?);
        }
        let handle = self.handle.take().ok_or_else(interrupted)?;
        let done = tokio::task::spawn_blocking(move || (work(&handle), handle)).await;
        let (outcome, handle) = done.map_err(|_| interrupted())?;
        self.handle = Some(handle);
        Ok(outcome?)
    }

    pub async fn control(&mut self, statements: &'static str) -> Result<()> {
        self.with(|handle| handle.execute_batch(statements)).await
    }

    pub async fn run(&mut self, text: SqlStr, args: Args) -> Result<Answer> {
        self.with(move |handle| {
            let mut rows = Vec::new();
            each_row(handle, text.as_str(), &args, |row| {
                rows.push(row);
                true
            })?;
            Ok((rows, handle.changes()))
        })
        .await
    }

    /// Only for a connection on another thread.
    pub async fn stream(&mut self, text: SqlStr, rows: mpsc::Sender<Columns>) -> Result<()> {
        self.with(move |handle| {
            each_row(handle, text.as_str(), &Args::default(), |row| rows.blocking_send(row).is_ok())
        })
        .await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.pool.idle.lock().extend(self.handle.take().filter(rusqlite::Connection::is_autocommit));
    }
}

/// Stops early if `take` answers `false`.
fn each_row(
    handle: &rusqlite::Connection,
    text: &str,
    args: &Args,
    mut take: impl FnMut(Columns) -> bool,
) -> rusqlite::Result<()> {
    // To SQLite `$2` is a name, and `?2` is the second parameter.
    let mut statement = handle.prepare_cached(&text.replace('$', "?"))?;
    for (index, value) in (1..=statement.parameter_count()).zip(&args.0) {
        let value = match value {
            Value::Null(_) => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(*number),
            Value::Real(number) => ValueRef::Real(*number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        statement.raw_bind_parameter(index, ToSqlOutput::Borrowed(value))?;
    }
    let (width, mut rows) = (statement.column_count(), statement.raw_query());
    while let Some(row) = rows.next()? {
        let mut values = Vec::with_capacity(width);
        for index in 0..width {
            values.push(match row.get_ref(index)? {
                ValueRef::Null => Value::NULL,
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) => Value::Real(number),
                ValueRef::Text(_) => Value::Text(row.get(index)?),
                ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
            });
        }
        if !take(Columns(values)) {
            break;
        }
    }
    Ok(())
}
