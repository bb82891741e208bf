//! Copies every table of one lab, as of one moment, into another that is empty. Either may be on either database.

use std::collections::BTreeMap;

use relaylab_protocol::{Digest, ProblemCode};
use sqlx::AssertSqlSafe;
use tokio::sync::mpsc;

use super::dialect::Dialect;
use super::sql::{Columns, Sql, args};
use super::value::{Kind, Value};
use super::{Result, Store, StoreError, refuse};
use crate::blobs::Shelf;

/// They describe running processes, or the database itself.
const NOT_COPIED: [&str; 3] = ["relays", "visits", "_sqlx_migrations"];
/// Other tables refer to these.
const COPIED_FIRST: [&str; 2] = ["devices", "bundles"];
/// An id that these once handed out is never used again.
const COUNTED: [&str; 4] = ["devices", "runs", "prompts", "queue"];
const SQLITE_COLUMNS: &str = "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c \
                              WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'";
const ROWS_PER_INSERT: usize = 256;
const BYTES_PER_INSERT: usize = 8 << 20;

/// A copy that does not count until it is committed.
pub(crate) struct TableCopy {
    target: Sql,
    /// How many rows each table has.
    pub rows: BTreeMap<String, u64>,
    /// What the rows refer to.
    pub blobs: Vec<(Shelf, Digest)>,
}

impl TableCopy {
    pub async fn make(from: &Store, to: &Store) -> Result<Self> {
        let (mut source, mut target) = (from.read().await?, to.read().await?);
        target.begin(true).await?;
        target.control(to.shared.dialect.allow_pauses()).await?;
        source.control(from.shared.dialect.begin_snapshot()).await?;
        source.control(from.shared.dialect.allow_pauses()).await?;
        // A PostgreSQL schema may hold other tables and views too. One side is always the lab's own SQLite file.
        let tables = tables(if from.shared.dialect == Dialect::Sqlite { &mut source } else { &mut target }).await?;
        for (table, _) in &tables {
            if target
                .optional::<(i64,)>(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")), args![])
                .await?
                .is_some()
            {
                let remedy = "use a new database, on which no relay has been started";
                return refuse(ProblemCode::Conflict, format!("the database to fill already holds a lab; {remedy}"));
            }
        }
        let mut rows = BTreeMap::new();
        for (table, columns) in tables {
            let copied = copy_table(&mut source, &mut target, &table, &columns).await?;
            let (arrived,): (i64,) =
                target.one(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")), args![]).await?;
            if arrived as u64 != copied {
                return Err(StoreError::NotStored(format!("{arrived} of {copied} rows of {table} arrived")));
            }
            rows.insert(table, copied);
        }
        for table in COUNTED {
            let (counter,): (Option<i64>,) = source.one(from.shared.dialect.read_counter(), args![table]).await?;
            let (highest,): (Option<i64>,) =
                source.one(AssertSqlSafe(format!("SELECT MAX(id) FROM {table}")), args![]).await?;
            let Some(last) = counter.max(highest) else { continue };
            for statement in to.shared.dialect.write_counter() {
                target.execute(*statement, args![table, last]).await?;
            }
        }
        let blobs = source.blobs_in_use().await?;
        source.control("ROLLBACK").await?;
        Ok(Self { target, rows, blobs })
    }

    /// For a copy that will be used after the lab has moved on.
    pub async fn mark_as_backup(&mut self) -> Result<()> {
        self.target.execute("UPDATE jobs SET restored = 1 WHERE closed IS NULL", args![]).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.target.control("COMMIT").await?;
        self.target.control(self.target.shared.dialect.after_filling()).await
    }
}

/// Each table with its columns, in the order in which they can be filled.
async fn tables(sql: &mut Sql) -> Result<Vec<(String, Vec<(String, Kind)>)>> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for (table, column, declared) in sql.all::<(String, String, String)>(SQLITE_COLUMNS, args![]).await? {
        let kind = match declared.to_lowercase().as_str() {
            "integer" | "bigint" => Kind::Integer,
            "double precision" => Kind::Real,
            "blob" => Kind::Bytes,
            _ => Kind::Text,
        };
        tables.entry(table).or_default().push((column, kind));
    }
    let mut tables: Vec<_> = tables.into_iter().filter(|(table, _)| !NOT_COPIED.contains(&table.as_str())).collect();
    tables.sort_by_key(|(table, _)| !COPIED_FIRST.contains(&table.as_str()));
    Ok(tables)
}

async fn copy_table(source: &mut Sql, target: &mut Sql, table: &str, columns: &[(String, Kind)]) -> Result<u64> {
    let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let (sender, mut rows) = mpsc::channel::<Columns>(64);
    let columns_of_table = format!("{table} ({names})");
    let write = async move {
        let mut copied = 0;
        loop {
            let (mut some, mut bytes) = (Vec::new(), 0);
            while some.len() < ROWS_PER_INSERT
                && bytes < BYTES_PER_INSERT
                && let Some(row) = rows.recv().await
            {
                bytes += row.0.iter().map(Value::size).sum::<usize>();
                some.push(row);
            }
            if some.is_empty() {
                return Ok(copied);
            }
            copied += some.len() as u64;
            let insert = target.insert_many(&columns_of_table, &some, |args, row| {
                args.0.extend(row.0.iter().zip(columns).map(|(value, (_, kind))| match value {
                    Value::Null(_) => Value::Null(*kind),
                    value => value.clone(),
                }));
            });
            insert.await?;
        }
    };
    Ok(tokio::try_join!(source.stream(AssertSqlSafe(format!("SELECT {names} FROM {table}")), sender), write)?.1)
}
