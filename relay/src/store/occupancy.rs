//! How full the lab is, for metrics.

use super::sql::{Columns, args};
use super::{Result, Store, visits};
use crate::clock::now_ms;
use crate::metrics::Occupancy;

impl Store {
    pub async fn occupancy(&self) -> Result<Occupancy> {
        let relays = self.living_relays().await?.len() as i64;
        let mut sql = self.read().await?;
        let query = "SELECT (SELECT COUNT(*) FROM runs WHERE finished IS NULL), \
                     (SELECT COUNT(*) FROM jobs WHERE closed IS NULL), (SELECT COUNT(*) FROM queue), \
                     (SELECT COUNT(*) FROM deliveries), (SELECT COUNT(*) FROM devices WHERE quarantine IS NOT NULL)";
        let (open_runs, open_jobs, queued, owed_webhooks, quarantined) = sql.one(query, args![]).await?;
        let query = format!("SELECT d.id, {} FROM devices d", sql.hearsay_columns());
        let rows: Vec<Columns> = sql.all(sqlx::AssertSqlSafe(query), args![]).await?;
        let (now, mut online) = (now_ms(), 0);
        for row in &rows {
            online += i64::from(self.shared.presence.device(row.get(0)?, visits::hearsay(row, 1)?, now).online);
        }
        Ok(Occupancy {
            relays,
            devices: rows.len() as i64,
            online,
            quarantined,
            open_runs,
            open_jobs,
            queued,
            owed_webhooks,
        })
    }
}
