//! The results table, and the queries over it.

use relaylab_protocol::*;
use sqlx::AssertSqlSafe;

use super::sql::{Columns, Sql, args, from_json, parse, timestamp, to_json};
use super::value::Row;
use super::writer::Tx;
use super::{Result, Store};

const COLUMNS: &str = "number, test, device, unit, part, attempt, is_final, replaces, status, flaky, known_bug, \
                       duration_ms, message, measurements, judged, load";
/// With the longest logs, a page of this many results is about 32 MiB.
const PAGE_ROWS: i64 = 500;

pub(super) struct ResultRow {
    pub result: TestResult,
    pub part: Option<i64>,
    pub is_final: bool,
}

/// Reads [`COLUMNS`], then the log.
impl Row for ResultRow {
    fn from_columns(row: Columns) -> Result<Self> {
        let number = |index: usize| row.get::<i64>(index);
        let optional = |index: usize| row.get::<Option<i64>>(index);
        let result = TestResult {
            number: number(0)? as u64,
            test: row.get(1)?,
            device: row.get(2)?,
            unit: optional(3)?.map(|unit| unit as u32),
            attempt: number(5)? as u32,
            replaces: optional(7)?.map(|number| number as u64),
            status: parse(&row.get::<String>(8)?)?,
            flaky: number(9)? != 0,
            known_bug: row.get(10)?,
            duration_ms: row.get(11)?,
            message: row.get(12)?,
            measurements: json_or_default(&row, 13)?,
            judged: optional(14)?.map(|judged| judged != 0),
            load: json_or_default(&row, 15)?,
            log: Bytes(row.get::<Option<Vec<u8>>>(16)?.unwrap_or_default()),
        };
        Ok(Self { result, part: optional(4)?, is_final: number(6)? != 0 })
    }
}

fn json_or_default<T: serde::de::DeserializeOwned + Default>(row: &Columns, index: usize) -> Result<T> {
    Ok(row.get::<Option<String>>(index)?.as_deref().map(from_json).transpose()?.unwrap_or_default())
}

pub(super) async fn insert(tx: &mut Tx, run: RunId, rows: &[ResultRow]) -> Result<()> {
    let target = "results (run_id, number, test, device, unit, part, attempt, stands_for, is_final, replaces, \
                status, flaky, known_bug, duration_ms, message, measurements, judged, load, log)";
    tx.tally.results += rows.len() as u64;
    tx.insert_many(target, rows, |args, ResultRow { result, part, is_final }| {
        args.add(run.0).add(result.number as i64).add(&result.test).add(&result.device);
        args.add(result.unit.map(i64::from)).add(*part).add(i64::from(result.attempt)).add(i64::from(result.attempt));
        args.add(i64::from(*is_final)).add(result.replaces.map(|number| number as i64)).add(result.status.as_str());
        args.add(i64::from(result.flaky)).add(result.known_bug.as_deref()).add(result.duration_ms);
        args.add(result.message.as_deref())
            .add((!result.measurements.is_empty()).then(|| to_json(&result.measurements)));
        args.add(result.judged.map(i64::from)).add((!result.load.is_empty()).then(|| to_json(&result.load)));
        args.add((!result.log.is_empty()).then_some(&result.log.0[..]));
    })
    .await
}

impl Sql {
    /// The next page of a run's results, in order.
    pub(super) async fn results(&mut self, run: RunId, query: &ResultsQuery) -> Result<Vec<ResultRow>> {
        // Two texts, so that each is planned with the index that suits it.
        let (by_test, order) = match query.test {
            Some(_) => ("test = $4 AND number + 0 > $2", "number + 0"),
            None => ("$4 IS NULL AND number > $2", "number"),
        };
        let text = format!(
            "SELECT {COLUMNS}, log FROM results WHERE run_id = $1 AND {by_test} AND device = COALESCE($3, device) \
             ORDER BY {order} LIMIT $5"
        );
        let [device, test] = [&query.device, &query.test].map(|text| text.as_ref().map(|text| text.replace('\0', "")));
        self.all(AssertSqlSafe(text), args![run.0, query.after as i64, device, test, PAGE_ROWS]).await
    }
}

struct HistoryRow(HistoryEntry);

impl Row for HistoryRow {
    fn from_columns(row: Columns) -> Result<Self> {
        Ok(Self(HistoryEntry {
            run: RunId(row.get(17)?),
            pack: row.get(18)?,
            version: row.get(19)?,
            created: timestamp(row.get(20)?),
            result: ResultRow::from_columns(row)?.result,
        }))
    }
}

impl Store {
    pub async fn results(&self, run: RunId, query: &ResultsQuery) -> Result<Vec<TestResult>> {
        let mut sql = self.read().await?;
        let rows = sql.results(run, query).await?;
        if rows.is_empty() {
            sql.run(run).await?;
        }
        Ok(rows.into_iter().map(|row| row.result).collect())
    }

    pub async fn history(&self, query: &HistoryQuery) -> Result<Vec<HistoryEntry>> {
        // CROSS JOIN makes SQLite walk the runs, newest first, and seek the test in each.
        // A rerun's copies of earlier results are left to the run that they came from.
        let text = format!(
            "SELECT {COLUMNS}, NULL, r.id, r.pack, r.version, r.created FROM runs r CROSS JOIN results \
             WHERE run_id = r.id AND test = $1 AND is_final = 1 AND attempt >= r.first_attempt \
             AND r.pack = COALESCE($2, r.pack) AND device = COALESCE($3, device) ORDER BY r.id DESC, device LIMIT $4"
        );
        let [pack, device] = [&query.pack, &query.device].map(|text| text.as_ref().map(|text| text.replace('\0', "")));
        let values = args![query.test.replace('\0', ""), pack, device, i64::from(query.limit.unwrap_or(50).min(1000))];
        let rows: Vec<HistoryRow> = self.read().await?.all(AssertSqlSafe(text), values).await?;
        Ok(rows.into_iter().map(|row| row.0).collect())
    }
}
