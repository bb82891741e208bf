//! Violations of aspects in the field, summed up by device and aspect.

use relaylab_protocol::ProblemCode::{NotFound, TooLarge};
use relaylab_protocol::*;
use uuid::Uuid;

use super::sql::{Sql, args, from_json, timestamp, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, refuse};

/// A sender has one report under way, but a browser's tabs are several senders.
const REMEMBERED_REPORTS: usize = 32;
const DEFAULT_LIMIT: u32 = 1000;
const HIGHEST_LIMIT: u32 = 100_000;

/// The device's id and the aspect's name, with 0 and nothing for any.
async fn chosen(sql: &mut Sql, query: &ViolationsQuery) -> Result<(i64, String)> {
    let aspect = query.aspect.clone().unwrap_or_default();
    let Some(name) = &query.device else { return Ok((0, aspect)) };
    match sql.optional::<(i64,)>("SELECT id FROM devices WHERE name = $1", args![name]).await? {
        Some((device,)) => Ok((device, aspect)),
        None => refuse(NotFound, format!("no device is named {name}; `harness devices` lists them")),
    }
}

impl Store {
    /// The latest first.
    pub async fn violations(&self, query: &ViolationsQuery) -> Result<Vec<DeviceViolations>> {
        let mut sql = self.read().await?;
        let (device, aspect) = chosen(&mut sql, query).await?;
        let limit = i64::from(query.limit.unwrap_or(DEFAULT_LIMIT).min(HIGHEST_LIMIT));
        let select = "SELECT d.name, v.summary FROM violations v JOIN devices d ON d.id = v.device_id \
                      WHERE $1 IN (0, v.device_id) AND $2 IN ('', v.aspect, v.name) \
                      ORDER BY v.latest DESC, v.device_id, v.aspect LIMIT $3";
        let rows: Vec<(String, String)> = sql.all(select, args![device, aspect, limit]).await?;
        rows.into_iter().map(|(device, sum)| Ok(DeviceViolations { device, violations: from_json(&sum)? })).collect()
    }
}

pub(crate) struct AddViolations {
    pub device: i64,
    pub report: ViolationReport,
}

impl Operation for AddViolations {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        if self.report.aspects.len() > ASPECTS_PER_DEVICE + 1 {
            return refuse(TooLarge, format!("a report can have at most {ASPECTS_PER_DEVICE} aspects"));
        }
        if !self.is_new(tx).await? {
            return Ok(());
        }
        let count = "SELECT COUNT(*) FROM violations WHERE device_id = $1 AND aspect <> $2";
        let (mut known,) = tx.one::<(i64,)>(count, args![self.device, OTHER_ASPECTS]).await?;
        for sent in &self.report.aspects {
            let mut added = sent.received(self.report.sent, timestamp(tx.now));
            let mut stored = self.stored(tx, &added.aspect).await?;
            if stored.is_none() && known >= ASPECTS_PER_DEVICE as i64 {
                added.aspect = OTHER_ASPECTS.into();
                stored = self.stored(tx, OTHER_ASPECTS).await?;
            }
            known += i64::from(stored.is_none() && added.aspect != OTHER_ASPECTS);
            if let Some(mut stored) = stored {
                stored.merge(added);
                added = stored;
            }
            let statement = "INSERT INTO violations (device_id, aspect, name, latest, summary) \
                             VALUES ($1, $2, $3, $4, $5) ON CONFLICT (device_id, aspect) \
                             DO UPDATE SET latest = excluded.latest, summary = excluded.summary";
            let name = added.aspect.rsplit('/').next().unwrap_or_default().to_owned();
            let values = args![self.device, &added.aspect, name, added.last.as_millisecond(), to_json(&added)];
            tx.execute(statement, values).await?;
        }
        Ok(())
    }
}

impl AddViolations {
    /// Remembers the report, and says whether it was unknown.
    async fn is_new(&self, tx: &mut Tx) -> Result<bool> {
        let select = "SELECT recent FROM violation_reports WHERE device_id = $1";
        let recent = tx.optional::<(String,)>(select, args![self.device]).await?;
        let mut recent: Vec<Uuid> = recent.map(|(keys,)| from_json(&keys)).transpose()?.unwrap_or_default();
        if recent.contains(&self.report.key) {
            return Ok(false);
        }
        recent.insert(0, self.report.key);
        recent.truncate(REMEMBERED_REPORTS);
        let statement = "INSERT INTO violation_reports (device_id, recent) VALUES ($1, $2) \
                         ON CONFLICT (device_id) DO UPDATE SET recent = excluded.recent";
        tx.execute(statement, args![self.device, to_json(&recent)]).await?;
        Ok(true)
    }

    async fn stored(&self, tx: &mut Tx, aspect: &str) -> Result<Option<Violations>> {
        let select = "SELECT summary FROM violations WHERE device_id = $1 AND aspect = $2";
        let row = tx.optional::<(String,)>(select, args![self.device, aspect.to_owned()]).await?;
        row.map(|(sum,)| from_json(&sum)).transpose()
    }
}

pub(crate) struct ClearViolations(pub ViolationsQuery);

impl Operation for ClearViolations {
    type Output = u64;

    async fn apply(&self, tx: &mut Tx) -> Result<u64> {
        let (device, aspect) = chosen(tx, &self.0).await?;
        let statement = "DELETE FROM violations WHERE $1 IN (0, device_id) AND $2 IN ('', aspect, name)";
        tx.execute(statement, args![device, aspect]).await
    }
}
