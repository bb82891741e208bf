//! Whether a TV's page must be brought up, and what happens when it cannot be.

use relaylab_protocol::{Attendance, DeviceState, Digest, limits};

use super::sql::args;
use super::writer::Tx;
use super::{Operation, Result, Store};
use crate::clock::now_ms;

/// A page that is only reloading is back by then.
const RELOAD_MS: i64 = 2000;

impl Store {
    pub async fn attendance(&self, device: i64) -> Result<Attendance> {
        let mut sql = self.read().await?;
        let device = sql.device(device).await?;
        let is_present = device.sighting.online && device.absence.is_none();
        let is_needed = match device.job {
            _ if is_present || device.quarantine.is_some() => false,
            // A page that has accepted its job may be silent because it computes. Then only its time-out tells.
            Some((job, _)) => {
                let query = "SELECT accepted FROM jobs WHERE id = $1";
                let (accepted,): (i64,) = sql.one(query, args![job.to_string()]).await?;
                (accepted == 0 || device.sighting.hung_up) && now_ms() - device.sighting.at.unwrap_or(0) > RELOAD_MS
            }
            None => {
                let query = "SELECT c.run_id FROM candidates c WHERE c.device_id = $1 \
                             AND EXISTS (SELECT 1 FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience) LIMIT 1";
                sql.optional::<(i64,)>(query, args![device.id]).await?.is_some()
            }
        };
        Ok(Attendance {
            is_present,
            is_busy: device.job.is_some(),
            is_needed,
            is_frozen: device.absence == Some(DeviceState::NeedsRelaunch) && device.quarantine.is_none(),
            session: device.session.as_ref().map(|session| Digest::of(session.as_bytes())),
            profile: device.profile,
            web_url: None,
        })
    }
}

pub(crate) struct GiveUpOn {
    pub device: i64,
    pub reason: String,
}

impl Operation for GiveUpOn {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let device = tx.device(self.device).await?;
        // Somebody may have opened the page meanwhile.
        if device.sighting.online && device.absence.is_none() {
            return Ok(());
        }
        super::devices::withdraw(tx, &device, &limits::clip(self.reason.clone(), limits::MESSAGE_BYTES)).await
    }
}
