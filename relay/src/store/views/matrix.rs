//! A run's device-by-test matrix, a page of tests at a time.

use std::collections::{BTreeMap, HashMap};

use relaylab_protocol::{ProblemCode, RunId, Status};
use relaylab_report::printable;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::{IntoParams, ToSchema};

use super::{NOTABLE, TROUBLE, containing, without_nul};
use crate::store::sql::{Sql, args, parse};
use crate::store::{Result, Store, refuse};

/// Keeps a page quick to draw, however many devices there are.
const CELLS_PER_PAGE: usize = 1500;
const FEWEST_TESTS: usize = 15;
const MOST_TESTS: usize = 100;

/// Orders results: failed, error, not run, passed though a known failure, flaky, known failure, the rest.
const RANK: &str = "CASE WHEN status = 'failed' AND known_bug IS NULL THEN 1 WHEN status = 'error' THEN 2 \
                    WHEN status = 'not_run' THEN 3 WHEN status = 'passed' AND known_bug IS NOT NULL THEN 4 \
                    WHEN flaky = 1 THEN 5 WHEN status = 'failed' THEN 6 ELSE 7 END";
/// The rank of a test that has no notable result.
const PLAIN: i64 = 8;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(crate) struct MatrixQuery {
    /// Only tests whose names contain this, whatever the case of its letters A to Z.
    search: String,
    /// Only this device's results.
    device: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Matrix {
    /// Those with trouble first.
    devices: Vec<MatrixDevice>,
    /// The worst first, then by name.
    tests: Vec<MatrixTest>,
    /// Absent on the last page.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct MatrixDevice {
    name: String,
    /// How many of its results, on all pages, keep the run from passing.
    trouble: i64,
}

#[derive(Serialize, ToSchema)]
struct MatrixTest {
    name: String,
    /// The start of the message of one of its worst results.
    message: Option<String>,
    /// Its final results. Tests that share a name may give a device more than one.
    groups: Vec<MatrixGroup>,
}

/// The devices on which a test ended in one way.
#[derive(Serialize, ToSchema)]
struct MatrixGroup {
    status: Status,
    flaky: bool,
    /// A known-failures file lists the test.
    known: bool,
    /// Indices into the matrix's devices.
    devices: Vec<usize>,
}

struct Choice {
    run: RunId,
    pattern: String,
    device: Option<String>,
}

impl Store {
    pub async fn matrix(&self, run: RunId, query: &MatrixQuery) -> Result<Matrix> {
        let after = query.after.as_deref().map_or(Ok((0, String::new())), parse_cursor)?;
        let choice = Choice {
            run,
            pattern: containing(&query.search.to_ascii_lowercase()),
            device: query.device.as_deref().map(without_nul),
        };
        let mut sql = self.read().await?;
        let devices = sql.matrix_devices(&choice).await?;
        let size = (CELLS_PER_PAGE / devices.len().max(1)).clamp(FEWEST_TESTS, MOST_TESTS);

        let mut ranked = sql.ranked_tests(&choice, after, size + 1).await?;
        let next = (ranked.len() > size).then(|| format!("{}:{}", ranked[size - 1].0, ranked[size - 1].1));
        ranked.truncate(size);
        let (mut columns, mut tests) = (Columns::new(devices), Vec::new());
        for (_, name) in ranked {
            tests.push(sql.matrix_test(&choice, name, &mut columns).await?);
        }
        Ok(Matrix { devices: columns.devices, tests, next })
    }
}

fn parse_cursor(cursor: &str) -> Result<(i64, String)> {
    match cursor.split_once(':').and_then(|(rank, test)| Some((rank.parse().ok()?, without_nul(test)))) {
        Some(position) => Ok(position),
        None => refuse(ProblemCode::Invalid, "`after` must be the `next` of an earlier page; leave it out to start"),
    }
}

impl Sql {
    async fn matrix_devices(&mut self, Choice { run, device, .. }: &Choice) -> Result<Vec<MatrixDevice>> {
        let mut trouble: BTreeMap<_, _> = self.run(*run).await?.devices.into_iter().map(|name| (name, 0)).collect();
        let text = format!(
            "SELECT device, COUNT(*) FROM results WHERE run_id = $1 AND {NOTABLE} AND {TROUBLE} GROUP BY device"
        );
        trouble.extend(self.all::<(String, i64)>(AssertSqlSafe(text), args![run.0]).await?);
        trouble.retain(|name, _| device.as_ref().is_none_or(|device| device == name));
        let mut devices: Vec<_> = trouble.into_iter().map(|(name, trouble)| MatrixDevice { name, trouble }).collect();
        devices.sort_by_key(|device| device.trouble == 0);
        Ok(devices)
    }

    /// The next tests' ranks and names. Both queries are answered from indexes, without a visit to each result.
    async fn ranked_tests(&mut self, choice: &Choice, after: (i64, String), most: usize) -> Result<Vec<(i64, String)>> {
        const NAMED: &str = r"run_id = $1 AND ($2 = '%%' OR lower(test) LIKE $2 ESCAPE '\')";
        const ON_DEVICE: &str = "device = COALESCE($3, device)";
        let values =
            |name: &str, most: usize| args![choice.run.0, &choice.pattern, choice.device.as_deref(), name, most as i64];
        let (rank, mut name) = after;
        let mut tests = Vec::new();
        if rank < PLAIN {
            let text = format!(
                "SELECT CAST(MIN({RANK}) AS BIGINT), test FROM results WHERE {NAMED} AND {ON_DEVICE} AND {NOTABLE} \
                 GROUP BY test HAVING (MIN({RANK}), test) > ($6, $4) ORDER BY 1, 2 LIMIT $5"
            );
            let mut values = values(&std::mem::take(&mut name), most);
            values.add(rank);
            tests = self.all(AssertSqlSafe(text), values).await?;
        }
        if tests.len() < most {
            let same_test = format!("SELECT 1 FROM results WHERE run_id = $1 AND test = r.test AND {ON_DEVICE}");
            let text = format!(
                "SELECT CAST({PLAIN} AS BIGINT), test FROM results r WHERE {NAMED} AND test > $4 GROUP BY test \
                 HAVING CASE WHEN COUNT(*) = 0 OR EXISTS ({same_test} AND {NOTABLE}) THEN FALSE \
                 ELSE EXISTS ({same_test} AND is_final = 1) END ORDER BY test LIMIT $5"
            );
            tests.extend(self.all::<(i64, String)>(AssertSqlSafe(text), values(&name, most - tests.len())).await?);
        }
        Ok(tests)
    }

    /// A query for each test. PostgreSQL has no statistics of a new run yet, and would plan a join as a full scan.
    async fn matrix_test(&mut self, choice: &Choice, name: String, columns: &mut Columns) -> Result<MatrixTest> {
        let text = format!(
            "SELECT status, flaky, known, MIN(message), string_agg(device, ' ') FROM ( \
                 SELECT device, status, flaky, CAST(CASE WHEN known_bug IS NULL THEN 0 ELSE 1 END AS BIGINT) AS known, \
                 MIN(substr(message, 1, 300)) AS message, MIN({RANK}) AS badness FROM results \
                 WHERE run_id = $1 AND test = $2 AND is_final = 1 AND device = COALESCE($3, device) \
                 GROUP BY device, status, flaky, known \
             ) AS cells GROUP BY status, flaky, known ORDER BY MIN(badness), status DESC"
        );
        let rows: Vec<(String, i64, i64, Option<String>, String)> =
            self.all(AssertSqlSafe(text), args![choice.run.0, &name, choice.device.as_deref()]).await?;
        let message = rows.first().and_then(|(.., message, _)| message.as_deref()).map(|text| printable(text).into());
        let group = |(status, flaky, known, _, devices): (String, i64, i64, _, String)| {
            // Devices' names have no spaces.
            let devices = devices.split(' ').map(|device| columns.index_of(device)).collect();
            Ok(MatrixGroup { status: parse(&status)?, flaky: flaky != 0, known: known != 0, devices })
        };
        Ok(MatrixTest { name, message, groups: rows.into_iter().map(group).collect::<Result<_>>()? })
    }
}

struct Columns {
    devices: Vec<MatrixDevice>,
    indices: HashMap<String, usize>,
}

impl Columns {
    fn new(devices: Vec<MatrixDevice>) -> Self {
        Self { indices: devices.iter().map(|device| device.name.clone()).zip(0..).collect(), devices }
    }

    /// Adds a device that the plan lacks: a rerun has results of devices that it did not need again.
    fn index_of(&mut self, name: &str) -> usize {
        *self.indices.entry(name.into()).or_insert_with(|| {
            self.devices.push(MatrixDevice { name: name.into(), trouble: 0 });
            self.devices.len() - 1
        })
    }
}
