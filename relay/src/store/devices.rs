//! Devices: joining, sessions, operators' changes, and what state each is in.

use std::collections::BTreeMap;

use relaylab_protocol::ProblemCode::{Conflict, Fenced, Forbidden, Invalid, NotFound, TooLarge, Unauthenticated};
use relaylab_protocol::*;
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::job::OpenJob;
use super::partners::LosePartner;
use super::sql::{Args, Columns, Sql, args, from_json, parse, timestamp, to_json};
use super::writer::Tx;
use super::{Caller, Operation, Result, Store, queue, refuse, tokens, visits, words};
use crate::clock::now_ms;
use crate::presence::Sighting;
use crate::wakeups::Topic;

const LARGEST_PROFILE_BYTES: usize = 64 << 10;

pub(super) struct DeviceRow {
    pub id: i64,
    pub kind: DeviceKind,
    /// With the admin's tag edits applied.
    pub profile: Profile,
    tag_edits: BTreeMap<String, bool>,
    pub trusted: bool,
    pub confidential: bool,
    pub session: Option<String>,
    previous_session: Option<String>,
    pub quarantine: Option<String>,
    warning: Option<String>,
    /// Who holds a reservation that has not run out, and until when.
    pub reservation: Option<(String, i64)>,
    pub sighting: Sighting,
    /// The job that holds it, and that job's run.
    pub job: Option<(Uuid, RunId)>,
    pub role: Option<String>,
    /// Why a browser takes no job until its next session.
    pub absence: Option<DeviceState>,
    pub temporary_for: Option<String>,
    pub update_protocol: Option<OtaProtocol>,
}

impl Sql {
    pub(super) async fn devices_where(&mut self, condition: &str, values: Args) -> Result<Vec<DeviceRow>> {
        let hearsay = self.hearsay_columns();
        let query = format!(
            "SELECT d.id, d.kind, d.profile, d.tag_edits, d.trusted, d.confidential, d.session, d.previous_session, \
             d.quarantine, d.warning, d.reserved_by, d.reserved_until, j.id, j.run_id, d.absence, \
             d.temporary_for, a.role, d.update_protocol, {hearsay} \
             FROM devices d LEFT JOIN allocations a ON a.device_id = d.id LEFT JOIN jobs j ON j.id = a.job_id \
             WHERE {condition} ORDER BY d.name"
        );
        let rows: Vec<Columns> = self.all(AssertSqlSafe(query), values).await?;
        let now = now_ms();
        let device = |row: Columns| {
            let (id, reserved_until) = (row.get(0)?, row.get(11)?);
            let tag_edits: BTreeMap<String, bool> = from_json(&row.get::<String>(3)?)?;
            let mut profile: Profile = from_json(&row.get::<String>(2)?)?;
            profile.tags.retain(|tag| !tag_edits.contains_key(tag));
            profile.tags.extend(tag_edits.iter().filter(|(_, added)| **added).map(|(tag, _)| tag.clone()));
            let update_protocol: Option<OtaProtocol> = row.parsed(17)?;
            profile.facts.extend(update_protocol.map(|protocol| ("ota".into(), protocol.as_str().into())));
            Ok(DeviceRow {
                update_protocol,
                id,
                kind: parse(&row.get::<String>(1)?)?,
                profile,
                tag_edits,
                trusted: row.get::<i64>(4)? != 0,
                confidential: row.get::<i64>(5)? != 0,
                session: row.get(6)?,
                previous_session: row.get(7)?,
                quarantine: row.get(8)?,
                warning: row.get(9)?,
                reservation: row.get::<Option<String>>(10)?.zip(Some(reserved_until).filter(|until| *until > now)),
                sighting: self.shared.presence.device(id, visits::hearsay(&row, 18)?, now),
                job: row.parsed(12)?.zip(row.get::<Option<i64>>(13)?.map(RunId)),
                absence: row.parsed(14)?,
                temporary_for: row.get(15)?,
                role: row.get(16)?,
            })
        };
        rows.into_iter().map(device).collect()
    }

    pub(super) async fn device(&mut self, id: i64) -> Result<DeviceRow> {
        let device = self.devices_where("d.id = $1", args![id]).await?.pop();
        device.map_or_else(|| refuse(Unauthenticated, "this device has been removed from the lab"), Ok)
    }

    async fn device_named(&mut self, name: &str) -> Result<DeviceRow> {
        let device = self.devices_where("d.name = $1", args![name.replace('\0', "")]).await?.pop();
        device.map_or_else(|| refuse(NotFound, format!("no device is named {name}; `harness devices` lists them")), Ok)
    }

    /// The device, provided that `session` is still its agent's.
    pub(super) async fn device_in_session(&mut self, id: i64, session: Uuid) -> Result<DeviceRow> {
        let device = self.device(id).await?;
        check_session(device.session.as_deref(), session)?;
        Ok(device)
    }
}

pub(super) fn check_session(current: Option<&str>, session: Uuid) -> Result<()> {
    match current == Some(&session.to_string()) {
        true => Ok(()),
        false => refuse(Fenced, "another agent has started with this device's identity"),
    }
}

impl DeviceRow {
    pub fn name(&self) -> &str {
        &self.profile.name
    }

    /// The job that holds it as a partner.
    pub fn partner_job(&self) -> Option<Uuid> {
        self.job.filter(|_| !matches!(self.role.as_deref(), Some(DEVICE_ROLE | UPDATED_ROLE))).map(|(job, _)| job)
    }

    /// The job that its own agent executes.
    fn own_job(&self) -> Option<Uuid> {
        self.job.filter(|_| self.role.as_deref() == Some(DEVICE_ROLE)).map(|(job, _)| job)
    }

    /// Whether it can be given work now. One with no agent is found out only by trying.
    pub fn is_reachable(&self) -> bool {
        self.sighting.online || self.kind == DeviceKind::Agentless
    }

    /// Its state, and why it is not idle.
    pub fn state(&self) -> (DeviceState, Option<String>) {
        let (state, reason) = match (&self.job, &self.quarantine, &self.reservation) {
            (Some((_, run)), ..) if self.is_reachable() => (DeviceState::Busy, format!("busy with run {run}")),
            (Some((_, run)), ..) => (DeviceState::Offline, format!("silent in the middle of run {run}")),
            (_, Some(reason), _) => (DeviceState::Quarantined, format!("quarantined: {reason}")),
            _ if self.absence == Some(DeviceState::Asleep) => {
                (DeviceState::Asleep, "asleep: its page is hidden".into())
            }
            _ if self.absence.is_some() => (DeviceState::NeedsRelaunch, "frozen: relaunch its browser".into()),
            _ if !self.is_reachable() => (DeviceState::Offline, "offline".into()),
            (.., Some((owner, until))) => {
                (DeviceState::Reserved, format!("reserved by {owner} until {:.0}", timestamp(*until)))
            }
            _ => return (DeviceState::Idle, None),
        };
        (state, Some(reason))
    }
}

impl Store {
    pub async fn devices(&self) -> Result<Vec<Device>> {
        let view = |row: DeviceRow| {
            let (state, reason) = row.state();
            let last_seen = row.sighting.at.map(timestamp);
            Device {
                profile: row.profile,
                kind: row.kind,
                state,
                reason,
                trusted: row.trusted,
                warning: row.warning,
                last_seen,
            }
        };
        Ok(self.read().await?.devices_where("1 = 1", args![]).await?.into_iter().map(view).collect())
    }
}

pub(crate) struct Enroll(pub Enrolment);

impl Operation for Enroll {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Enrolment { name, kind, token_hash } = &self.0;
        check_name("device's name", name).or_else(|message| refuse(Invalid, message))?;
        let query = "SELECT t.hash FROM devices d LEFT JOIN tokens t ON t.device_id = d.id WHERE d.name = $1";
        match tx.optional::<(Option<String>,)>(query, args![name]).await? {
            Some((hash,)) if hash == Some(token_hash.to_string()) => return Ok(()),
            Some(_) => {
                let remedy = format!("choose another name, or have an admin run `harness devices remove {name}`");
                return refuse(Conflict, format!("a device named {name} is already enrolled; {remedy}"));
            }
            None => {}
        }
        let profile = to_json(&Profile { name: name.clone(), ..Profile::default() });
        let statement = "INSERT INTO devices (name, kind, profile) VALUES ($1, $2, $3) RETURNING id";
        let ids: Vec<(i64,)> = tx.returning(statement, args![name, kind.as_str(), profile]).await?;
        tokens::insert(tx, *token_hash, name, Role::Device, ids.first().map(|(id,)| *id)).await
    }
}

pub(crate) struct Greet {
    pub device: i64,
    pub hello: Hello,
    pub replaces: Option<Uuid>,
}

impl Operation for Greet {
    /// The session that stands in the way, if the hello does not name it.
    type Output = Option<String>;

    async fn apply(&self, tx: &mut Tx) -> Result<Option<String>> {
        let Hello { session, profile, confidential, job } = &self.hello;
        let device = tx.device(self.device).await?;
        if device.session == Some(session.to_string()) {
            return Ok(None);
        }
        if device.previous_session == Some(session.to_string()) {
            return check_session(None, *session).map(|()| None);
        }
        // So a hello that the network held up cannot fence an agent that has started since.
        if device.session.is_some() && device.session != self.replaces.map(|session| session.to_string()) {
            return Ok(device.session);
        }
        profile.tags.iter().try_for_each(|tag| check_name("tag", tag)).or_else(|message| refuse(Invalid, message))?;
        let profile = to_json(&Profile { name: device.name().into(), ..profile.clone() });
        if profile.len() > LARGEST_PROFILE_BYTES {
            return refuse(TooLarge, "a device's tags and facts can take at most 64 KiB");
        }
        let statement = "UPDATE devices SET absence = NULL, previous_session = session, session = $1, profile = $2, confidential = $3, \
                         last_seen = $4, hung_up = 0 WHERE id = $5";
        let values = args![session.to_string(), profile, i64::from(*confidential), tx.now, device.id];
        tx.execute(statement, values).await?;
        words::index(tx, device.id).await?;
        tx.wake(Topic::Device(device.id));
        if let Some(job) = device.partner_job() {
            // A browser opens a session after each job, and may have been taken for the next one by then.
            let query = "SELECT offered FROM allocations WHERE device_id = $1";
            if tx.one::<(i64,)>(query, args![device.id]).await?.0 != 0 {
                let reason = format!("{} restarted", device.name());
                LosePartner { job, device: device.id, reason }.apply(tx).await?;
            }
        } else if let Some(held) = device.own_job().filter(|held| Some(*held) != *job) {
            let job = OpenJob::load(tx, held).await?;
            if job.accepted {
                let reason = match device.kind {
                    DeviceKind::Browser => format!("the browser of {} restarted or reloaded", device.name()),
                    _ => format!("the agent of {} restarted without its record of the job", device.name()),
                };
                job.lose(tx, &reason).await?;
            }
        }
        Ok(None)
    }
}

pub(crate) struct FallAsleep {
    pub device: i64,
    pub session: Uuid,
}

impl Operation for FallAsleep {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let device = tx.device_in_session(self.device, self.session).await?;
        note_absence(tx, device.id, DeviceState::Asleep).await?;
        if let Some(job) = device.partner_job() {
            return LosePartner { job, device: device.id, reason: format!("{} fell asleep", device.name()) }
                .apply(tx)
                .await;
        }
        let Some(job) = device.own_job() else { return Ok(()) };
        let mut job = OpenJob::load(tx, job).await?;
        // Its timers no longer keep time, so the unit that it is in cannot be judged. That is no fault of the device.
        job.abandon(tx, Status::NotRun, &format!("the page on {} was hidden", device.name())).await?;
        job.save(tx).await
    }
}

pub(super) async fn note_absence(tx: &mut Tx, device: i64, state: DeviceState) -> Result<()> {
    tx.execute("UPDATE devices SET absence = $1 WHERE id = $2", args![state.as_str(), device]).await.map(drop)
}

pub(crate) struct ReportClone(pub i64);

impl Operation for ReportClone {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let warning = format!(
            "two agents ran with this identity at {:.0}; if its state folder was copied, empty the copy and give \
             that agent a name of its own",
            timestamp(tx.now)
        );
        tx.execute("UPDATE devices SET warning = $1 WHERE id = $2", args![warning, self.0]).await.map(drop)
    }
}

pub(crate) struct ChangeDevice {
    pub name: String,
    pub change: DeviceChange,
    pub by: String,
}

impl Operation for ChangeDevice {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let DeviceChange { add_tags, remove_tags, trusted, quarantined } = &self.change;
        let mut device = tx.device_named(&self.name).await?;
        for (tag, added) in add_tags.iter().map(|tag| (tag, true)).chain(remove_tags.iter().map(|tag| (tag, false))) {
            check_name("tag", tag).or_else(|message| refuse(Invalid, message))?;
            device.tag_edits.insert(tag.clone(), added);
        }
        let values = args![to_json(&device.tag_edits), i64::from(trusted.unwrap_or(device.trusted)), device.id];
        tx.execute("UPDATE devices SET tag_edits = $1, trusted = $2 WHERE id = $3", values).await?;
        words::index(tx, device.id).await?;
        if let Some(quarantined) = quarantined {
            let reason = quarantined.then(|| format!("by {}", self.by));
            let statement = "UPDATE devices SET quarantine = $1, faults = 0, warning = $2 WHERE id = $3";
            tx.execute(statement, args![reason, device.warning.filter(|_| *quarantined), device.id]).await?;
        }
        tx.wake(Topic::Device(device.id));
        Ok(())
    }
}

pub(crate) struct RemoveDevice {
    pub name: String,
    /// `None` when the relay itself removes it.
    pub by: Option<Caller>,
}

impl Operation for RemoveDevice {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let device = tx.device_named(&self.name).await?;
        if self.by.as_ref().is_some_and(|by| by.role != Role::Admin && device.temporary_for.as_ref() != Some(&by.name))
        {
            return refuse(Forbidden, "only an admin can remove a device");
        }
        withdraw(tx, &device, &format!("{} was removed from the lab", device.name())).await?;
        tx.execute("DELETE FROM devices WHERE id = $1", args![device.id]).await?;
        tx.wake(Topic::Device(device.id));
        Ok(())
    }
}

/// Takes a device out of its job, and out of every run that waits for it.
pub(super) async fn withdraw(tx: &mut Tx, device: &DeviceRow, reason: &str) -> Result<()> {
    if let Some(job) = device.partner_job() {
        LosePartner { job, device: device.id, reason: reason.into() }.apply(tx).await?;
    } else if let Some((job, _)) = device.job {
        OpenJob::load(tx, job).await?.lose(tx, reason).await?;
    }
    let query = "SELECT DISTINCT run_id FROM candidates WHERE device_id = $1";
    for (run,) in tx.all::<(i64,)>(query, args![device.id]).await? {
        queue::Dismiss { run: RunId(run), device: device.id, reason: reason.into() }.apply(tx).await?;
    }
    Ok(())
}

/// Keeps a device for one token's runs. With no duration, releases it.
pub(crate) struct Reserve {
    pub name: String,
    pub duration: Option<Millis>,
    pub by: Caller,
}

impl Operation for Reserve {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let device = tx.device_named(&self.name).await?;
        if let Some((owner, until)) = device.reservation.filter(|(owner, _)| *owner != self.by.name) {
            let held = format!("{} is reserved by {owner} until {:.0}", self.name, timestamp(until));
            match (self.duration, self.by.role) {
                (Some(_), _) => return refuse(Conflict, held),
                (None, Role::Admin) => {}
                (None, _) => return refuse(Forbidden, format!("{held}; only they or an admin can release it")),
            }
        }
        let until = self.duration.map_or(0, |duration| tx.now + duration.as_i64());
        let statement = "UPDATE devices SET reserved_by = $1, reserved_until = $2 WHERE id = $3";
        tx.execute(statement, args![&self.by.name, until, device.id]).await?;
        tx.wake(Topic::Device(device.id));
        Ok(())
    }
}

/// Counts a job that the device spoiled, or forgives earlier ones. Answers whether it is now quarantined.
pub(super) async fn note_health(tx: &mut Tx, device: i64, fault: Option<&str>) -> Result<bool> {
    let Some(fault) = fault else {
        tx.execute("UPDATE devices SET faults = 0 WHERE id = $1 AND faults > 0", args![device]).await?;
        return Ok(false);
    };
    tx.execute("UPDATE devices SET faults = faults + 1 WHERE id = $1", args![device]).await?;
    let limit = i64::from(tx.shared.policy.quarantine_after);
    let statement =
        "UPDATE devices SET quarantine = $1 WHERE id = $2 AND quarantine IS NULL AND faults >= $3 AND $3 > 0";
    let reason = format!("{limit} jobs in a row had lab errors, last: {fault}");
    Ok(tx.execute(statement, args![reason, device, limit]).await? > 0)
}
