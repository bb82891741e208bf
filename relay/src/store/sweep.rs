//! Acts on the passing of time, so that nothing waits for ever. Only time during which this relay served counts.

use std::collections::HashMap;
use std::time::Duration;

use relaylab_protocol::*;
use uuid::Uuid;

use super::devices::{RemoveDevice, note_absence};
use super::job::{OpenJob, Progress};
use super::partners::LosePartner;
use super::queue::Dismiss;
use super::sql::{Columns, args, from_json, parse};
use super::writer::Tx;
use super::{CancelRun, Operation, Result, Store, relays, visits};
use crate::clock::now_ms;
use crate::presence::Visitor;
use crate::wakeups::Topic;

/// How long a run that asked for it outlives its last watcher, at most.
const WATCHER_GRACE_MS: i64 = 10_000;
/// How long a temporary browser stays listed after its command has gone.
const TEMPORARY_GRACE_MS: i64 = 120_000;
/// How long an agent may need to notice that the relay is back.
const RECONNECT_MS: i64 = 6000;
const HUNG_UP_MS: i64 = 2000;
/// A delay beyond this means that the relay was not serving.
const STALL_MS: i64 = 1500;

pub(crate) struct Sweeper {
    store: Store,
    serving_since: i64,
    last_sweep: i64,
    /// When keepers and watchers last visited other relays. Remembered, since they move from one to the next.
    seen_elsewhere: HashMap<Visitor, i64>,
}

impl Sweeper {
    pub fn new(store: Store) -> Self {
        let now = now_ms();
        Self { store, serving_since: now, last_sweep: now, seen_elsewhere: HashMap::new() }
    }

    pub async fn run(mut self) {
        let policy = self.store.shared.policy;
        let interval = (policy.lease.min(policy.offline_grace).as_duration() / 4).min(Duration::from_secs(1));
        loop {
            tokio::time::sleep(interval).await;
            let now = now_ms();
            // The process was paused, or the clock was set: either way, nobody could have been heard.
            if !(0..interval.as_millis() as i64 + STALL_MS).contains(&(now - self.last_sweep)) {
                self.serving_since = now;
            }
            if let Err(error) = self.sweep(now).await {
                tracing::error!(%error, "cannot check leases");
                self.serving_since = now_ms();
            }
            self.last_sweep = now_ms();
        }
    }

    pub async fn sweep(&mut self, now: i64) -> Result<()> {
        self.store.beat().await?;
        self.store.store_movements().await?;
        // While the database made this relay wait, it made the others wait too.
        if now_ms() - now > STALL_MS {
            self.serving_since = now_ms();
        }
        if now - self.serving_since > relays::LONGEST_SILENCE_MS {
            self.store.give_up_relays_silent_since(now - relays::LONGEST_SILENCE_MS).await?;
        }
        for (visitor, at) in self.store.visitors_elsewhere().await? {
            self.seen_elsewhere.entry(visitor).and_modify(|seen| *seen = at.max(*seen)).or_insert(at);
        }
        let longest_grace = self.store.shared.policy.offline_grace.as_i64().max(WATCHER_GRACE_MS);
        self.seen_elsewhere.retain(|_, seen| now - *seen < 2 * longest_grace);
        self.remove_temporary_devices(now).await?;
        self.expire_jobs(now).await?;
        self.lose_partners(now).await?;
        self.end_waits(now).await?;
        self.cancel_unwatched(now).await
    }

    fn last_seen(&self, visitor: Visitor, now: i64) -> Option<i64> {
        self.store.shared.presence.last_seen(visitor, now).max(self.seen_elsewhere.get(&visitor).copied())
    }

    async fn expire_jobs(&self, now: i64) -> Result<()> {
        let mut sql = self.store.read().await?;
        let query = format!(
            "SELECT j.id, j.executor, d.name, j.received, j.deadline, j.silent_until, j.stop_by, \
             CASE WHEN d.kind = 'browser' THEN j.progress END, {} \
             FROM jobs j LEFT JOIN devices d ON d.id = j.executor WHERE j.closed IS NULL AND j.emulation IS NULL",
            sql.hearsay_columns()
        );
        let jobs: Vec<Columns> = sql.all(sqlx::AssertSqlSafe(query), args![]).await?;
        drop(sql);
        let (lease, served) = (self.store.shared.policy.lease, now - self.serving_since);
        for job in jobs {
            let name = job.get::<Option<String>>(2)?.unwrap_or_else(|| "the import".into());
            let (hearsay, deadline, silent_until) = (visits::hearsay(&job, 8)?, job.get::<i64>(4)?, job.get::<i64>(5)?);
            let sighting = job.get::<Option<i64>>(1)?.map(|id| self.store.shared.presence.device(id, hearsay, now));
            let silence = sighting.map_or(0, |sighting| now - sighting.at.unwrap_or(0)).min(served);
            // A script that computes keeps the whole page silent, so within a unit only its time-out tells.
            let progress = job.get::<Option<String>>(7)?.map(|json| from_json::<Progress>(&json)).transpose()?;
            let may_be_computing = progress.is_some_and(|progress| progress.current.is_some())
                && sighting.is_some_and(|sighting| !sighting.hung_up);
            let is_frozen = may_be_computing && now > deadline && served > RECONNECT_MS;
            let (status, reason) = if job.get::<Option<i64>>(6)?.is_some_and(|stop_by| now > stop_by) {
                (Status::Error, format!("the run was cancelled, and {name} did not confirm that it stopped"))
            } else if is_frozen {
                (Status::Failed, format!("timed out, and {name} no longer answers: its page is frozen"))
            } else if silence > lease.as_i64() && silent_until == 0 && !may_be_computing {
                (Status::Error, format!("{name} was lost: nothing was heard from it for {lease}"))
            } else if silence > lease.as_i64() && (1..now).contains(&silent_until) {
                (Status::Failed, format!("{name} did not come back within the time that the unit allows"))
            } else if served.min(now - deadline) > lease.as_i64() && !may_be_computing {
                (Status::Error, format!("{name} is stuck: it is long past the time-out and has not reported"))
            } else {
                continue;
            };
            let (id, received) = (parse(&job.get::<String>(0)?)?, job.get::<i64>(3)? as u64);
            self.store.write(Expire { job: id, received, status, reason, is_frozen }).await?;
        }
        Ok(())
    }

    async fn lose_partners(&self, now: i64) -> Result<()> {
        let condition = "d.id IN (SELECT device_id FROM allocations WHERE role <> 'device')";
        let (partners, lease) =
            (self.store.read().await?.devices_where(condition, args![]).await?, self.store.shared.policy.lease);
        for (partner, job) in partners.iter().filter_map(|partner| Some((partner, partner.partner_job()?))) {
            // In case it missed the news of its job, from another relay.
            self.store.shared.wakeups.wake(&Topic::Device(partner.id));
            // A partner cannot resume, so there is no point in waiting long for one whose process has ended.
            let patience = if partner.sighting.hung_up { HUNG_UP_MS } else { lease.as_i64() };
            if now - partner.sighting.at.unwrap_or(0).max(self.serving_since) > patience {
                let reason = format!("{} stopped answering", partner.name());
                self.store.write(LosePartner { job, device: partner.id, reason }).await?;
            }
        }
        Ok(())
    }

    async fn remove_temporary_devices(&self, now: i64) -> Result<()> {
        let condition = "d.id IN (SELECT id FROM devices WHERE temporary_for IS NOT NULL)";
        let devices = self.store.read().await?.devices_where(condition, args![]).await?;
        for device in devices.iter().filter(|device| device.job.is_none()) {
            if now - device.sighting.at.unwrap_or(0).max(self.serving_since) > TEMPORARY_GRACE_MS {
                self.store.write(RemoveDevice { name: device.name().into(), by: None }).await?;
            }
        }
        Ok(())
    }

    async fn end_waits(&self, now: i64) -> Result<()> {
        let mut sql = self.store.read().await?;
        let query = "SELECT DISTINCT c.device_id, r.id, r.created, r.wait_ms FROM candidates c JOIN runs r ON r.id = c.run_id \
                     WHERE EXISTS (SELECT 1 FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience)";
        let waits: Vec<(i64, i64, i64, i64)> = sql.all(query, args![]).await?;
        if waits.is_empty() {
            return Ok(());
        }
        let devices = sql.devices_where("d.id IN (SELECT device_id FROM candidates)", args![]).await?;
        drop(sql);
        let devices: HashMap<_, _> = devices.iter().map(|device| (device.id, device)).collect();
        let grace = self.store.shared.policy.offline_grace;
        for (id, run, created, wait_ms) in waits {
            let (Some(device), run) = (devices.get(&id), RunId(run)) else { continue };
            let (name, since) = (device.name(), created.max(self.serving_since));
            // A host that is bringing the device's page up says so if it fails.
            let heard = device.sighting.at.max(self.last_seen(Visitor::Keeper(id), now));
            let is_gone = now - since.max(heard.unwrap_or(0)) > grace.as_i64().min(wait_ms);
            let reason = match (device.state(), device.job) {
                (_, Some((_, busy_with))) if busy_with == run => continue,
                ((DeviceState::Quarantined, Some(reason)), _) => format!("{name} is {reason}"),
                ((DeviceState::Asleep | DeviceState::NeedsRelaunch, Some(reason)), _) if is_gone => {
                    format!("{name} is {reason}")
                }
                ((DeviceState::Offline, _), None) if is_gone => {
                    format!("{name} is offline; start its agent, or leave it out with --online")
                }
                ((_, Some(reason)), _) if now - since > wait_ms => {
                    format!("{name} was still {reason} after {}; --wait allows longer", Millis(wait_ms as u64))
                }
                ((DeviceState::Idle, _), _) => {
                    let mut sql = self.store.read().await?;
                    let context = sql.context_of(run).await?;
                    match sql.find_partners(&context.plan, id).await? {
                        Err(short)
                            if now - since > if short.is_offline { grace.as_i64().min(wait_ms) } else { wait_ms } =>
                        {
                            format!("{name} was left {}", short.reason)
                        }
                        Err(_) => continue,
                        // Its reservation has run out, a partner has come, or another relay queued the work.
                        Ok(_) => {
                            self.store.shared.wakeups.wake(&Topic::Device(id));
                            continue;
                        }
                    }
                }
                ((DeviceState::Reserved, _), _) => {
                    self.store.shared.wakeups.wake(&Topic::Device(id));
                    continue;
                }
                _ => continue,
            };
            self.store.write(Dismiss { run, device: id, reason }).await?;
        }
        Ok(())
    }

    async fn cancel_unwatched(&self, now: i64) -> Result<()> {
        let query =
            "SELECT id, created FROM runs WHERE finished IS NULL AND cancel_on_disconnect = 1 AND cancelled = 0";
        let runs: Vec<(i64, i64)> = self.store.read().await?.all(query, args![]).await?;
        let presence = &self.store.shared.presence;
        let grace = WATCHER_GRACE_MS.min(self.store.shared.policy.lease.as_i64());
        for (run, created) in runs {
            let watched = self.last_seen(Visitor::Watcher(RunId(run)), now).unwrap_or(created).max(self.serving_since);
            if now - watched > grace {
                let reason = "cancelled, because the command that started it is gone".into();
                self.store.write(CancelRun { run: RunId(run), reason, abandon: false }).await?;
            }
        }
        presence.forget_watchers_before(now - 2 * WATCHER_GRACE_MS);
        Ok(())
    }
}

struct Expire {
    job: Uuid,
    /// If events have come since, the executor is not lost after all.
    received: u64,
    status: Status,
    reason: String,
    is_frozen: bool,
}

impl Operation for Expire {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let mut job = OpenJob::load(tx, self.job).await?;
        if job.closed || job.received != self.received {
            return Ok(());
        }
        tracing::warn!(job = %self.job, run = %job.journal.id, "{}", self.reason);
        if let Some(device) = job.executor.filter(|_| self.is_frozen) {
            note_absence(tx, device, DeviceState::NeedsRelaunch).await?;
        }
        job.abandon(tx, self.status, &self.reason).await?;
        job.save(tx).await
    }
}
