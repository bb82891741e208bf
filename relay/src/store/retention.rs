//! Deletes old runs. A run vanishes at once, and its rows a few at a time, so that other writes never wait long.

use std::time::{Duration, Instant};

use relaylab_protocol::Millis;
use sqlx::AssertSqlSafe;

use super::sql::args;
use super::writer::Tx;
use super::{Operation, Result};

const STEP: Duration = Duration::from_millis(10);
const RUNS_PER_STEP: i64 = 64;
/// The tables that may have very many rows of one run: the column that tells them apart, and how many go at once.
const LARGE_TABLES: [(&str, &str, u32); 3] =
    [("results", "number", 2000), ("feed", "position", 16), ("jobs", "id", 16)];

/// One step. Answers whether there may be more to do.
pub(crate) struct DeleteOldRuns {
    pub keep: Millis,
}

impl Operation for DeleteOldRuns {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let mut runs: Vec<(i64,)> = tx.all("SELECT id FROM deleted_runs", args![]).await?;
        if runs.is_empty() {
            let statement = "DELETE FROM runs WHERE id IN (SELECT id FROM runs r WHERE finished < $1 \
                             AND NOT EXISTS (SELECT 1 FROM deliveries WHERE run_id = r.id) ORDER BY finished LIMIT $2) RETURNING id";
            let values = args![tx.now - self.keep.as_i64(), RUNS_PER_STEP];
            runs = tx.returning(statement, values).await?;
            tx.insert_many("deleted_runs (id)", &runs, |args, (id,)| _ = args.add(*id)).await?;
        }
        let began = Instant::now();
        for (run,) in &runs {
            while delete_some(tx, *run).await? {
                if began.elapsed() > STEP {
                    return Ok(true);
                }
            }
        }
        if runs.is_empty() {
            // An import's manifest has no blob to take it along.
            let statement =
                "DELETE FROM bundles WHERE size IS NULL AND NOT EXISTS (SELECT 1 FROM runs WHERE bundle = digest)";
            tx.execute(statement, args![]).await?;
        }
        Ok(!runs.is_empty())
    }
}

/// Answers whether the run may have more rows.
async fn delete_some(tx: &mut Tx, run: i64) -> Result<bool> {
    for (table, key, most) in LARGE_TABLES {
        let some = format!("SELECT {key} FROM {table} WHERE run_id = $1 ORDER BY {key} LIMIT {most}");
        for of_jobs in ["batches", "announcements", "mail", "artifacts"].iter().filter(|_| table == "jobs") {
            tx.execute(AssertSqlSafe(format!("DELETE FROM {of_jobs} WHERE job_id IN ({some})")), args![run]).await?;
        }
        let statement = format!("DELETE FROM {table} WHERE run_id = $1 AND {key} IN ({some})");
        if tx.execute(AssertSqlSafe(statement), args![run]).await? > 0 {
            return Ok(true);
        }
    }
    tx.execute("DELETE FROM run_labels WHERE run_id = $1", args![run]).await?;
    tx.execute("DELETE FROM prompts WHERE run_id = $1", args![run]).await?;
    tx.execute("DELETE FROM deleted_runs WHERE id = $1", args![run]).await.map(|_| false)
}
