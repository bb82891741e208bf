//! The plots of one test's measurements.

use relaylab_protocol::{HistoryQuery, Load, Measurement, RunId, Status};
use relaylab_report::plot::{MOST_DEVICES, Measured, Node, TREND_RUNS, distributions, trends};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::{IntoParams, ToSchema};

use super::{TROUBLE, off_the_runtime, without_nul};
use crate::store::sql::{args, from_json, parse};
use crate::store::{Result, Store};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct PlotsQuery {
    /// A test's full name.
    test: String,
    /// The device whose trend is wanted. It also comes first among the devices.
    device: String,
}

/// Trees of HTML and SVG elements, each with a `tag` and perhaps `attributes`, `text` and `children`.
#[derive(Serialize, ToSchema)]
pub(crate) struct Plots {
    #[schema(value_type = Vec<Object>)]
    distributions: Vec<Node>,
    /// Empty until the device has two results.
    #[schema(value_type = Vec<Object>)]
    trends: Vec<Node>,
}

struct Stored {
    device: String,
    status: Status,
    measurements: Vec<Measurement>,
    load: Load,
}

impl Stored {
    fn measured(&self) -> Measured<'_> {
        Measured { device: &self.device, status: self.status, measurements: &self.measurements, load: &self.load }
    }
}

impl Store {
    pub async fn plots(&self, run: RunId, PlotsQuery { test, device }: PlotsQuery) -> Result<Plots> {
        let pack = self.run(run).await?.pack;
        let text = format!(
            "SELECT device, status, measurements, COALESCE(load, '{{}}'), COUNT(*) OVER () FROM results \
             WHERE run_id = $1 AND test = $2 AND is_final = 1 AND measurements IS NOT NULL \
             ORDER BY device = $3 DESC, {TROUBLE} DESC, device, number LIMIT $4"
        );
        let values = args![run.0, without_nul(&test), without_nul(&device), MOST_DEVICES as i64];
        let rows: Vec<(String, String, String, String, i64)> =
            self.read().await?.all(AssertSqlSafe(text), values).await?;
        let query = HistoryQuery { test, pack: Some(pack), device: Some(device), limit: Some(TREND_RUNS) };
        let history = self.history(&query).await?;
        off_the_runtime(move || {
            let total = rows.first().map_or(0, |row| row.4 as usize);
            let mut stored = Vec::new();
            for (device, status, measurements, load, _) in rows {
                let (status, measurements, load) = (parse(&status)?, from_json(&measurements)?, from_json(&load)?);
                stored.push(Stored { device, status, measurements, load });
            }
            Ok(Plots {
                distributions: distributions(&stored.iter().map(Stored::measured).collect::<Vec<_>>(), total),
                trends: if history.len() > 1 { trends(&history, run) } else { Vec::new() },
            })
        })
        .await
    }
}
