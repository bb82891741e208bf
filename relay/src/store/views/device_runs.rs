//! The runs in which a device had a part.

use relaylab_protocol::{Run, RunId};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::{IntoParams, ToSchema};

use super::{NOTABLE, TROUBLE, containing};
use crate::store::sql::{args, to_json};
use crate::store::{Result, Store};

const RUNS_PER_PAGE: usize = 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct DeviceRunsQuery {
    /// The `next` of the page before.
    before: Option<RunId>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DeviceRuns {
    runs: Vec<DeviceRun>,
    /// Absent on the last page.
    next: Option<RunId>,
}

#[derive(Serialize, ToSchema)]
struct DeviceRun {
    run: Run,
    /// How many of this device's results keep the run from passing.
    trouble: i64,
}

impl Store {
    pub async fn device_runs(&self, device: &str, query: &DeviceRunsQuery) -> Result<DeviceRuns> {
        let mut sql = self.read().await?;
        let text = r"SELECT id FROM runs WHERE id < $1 AND plan LIKE $2 ESCAPE '\' ORDER BY id DESC LIMIT $3";
        let before = query.before.map_or(i64::MAX, |run| run.0);
        let values = args![before, containing(&to_json(&device)), RUNS_PER_PAGE as i64 + 1];
        let ids: Vec<(i64,)> = sql.all(text, values).await?;
        let next = (ids.len() > RUNS_PER_PAGE).then(|| RunId(ids[RUNS_PER_PAGE - 1].0));

        let mut runs = Vec::new();
        for (id,) in ids.into_iter().take(RUNS_PER_PAGE) {
            let run = sql.run(RunId(id)).await?;
            // The pattern also finds a device that the run left out.
            if run.devices.iter().any(|name| name == device) {
                let text = format!(
                    "SELECT COUNT(*) FROM results WHERE run_id = $1 AND device = $2 AND {NOTABLE} AND {TROUBLE}"
                );
                let (trouble,) = sql.one(AssertSqlSafe(text), args![id, device]).await?;
                runs.push(DeviceRun { run, trouble });
            }
        }
        Ok(DeviceRuns { runs, next })
    }
}
