//! OTA runs, whose jobs the relay itself executes: who may take part, and when each may start.

use relaylab_protocol::ProblemCode::Invalid;
use relaylab_protocol::*;
use uuid::Uuid;

use super::devices::DeviceRow;
use super::job::OpenJob;
use super::sql::{Sql, args, parse, to_json};
use super::writer::Tx;
use super::{HostJob, Operation, Result, Store, refuse};

const HANDSET: &str = "handset";

/// Checks that an OTA run can start. For one with no selector, answers with a free device that needs no agent.
pub(super) async fn admit(
    tx: &mut Tx,
    manifest: &Manifest,
    options: &RunOptions,
    web_url: Option<&str>,
) -> Result<Option<String>> {
    if web_url.is_none() {
        return refuse(Invalid, "OTA packs are served on the device-web listener; start the relay with --web-listen");
    }
    match (&options.selector, manifest.update_protocol()) {
        (Some(_), _) => return Ok(None),
        (None, Some(protocol)) => {
            return refuse(Invalid, format!("a {protocol} pack can brick a device, so name the devices with --device"));
        }
        (None, None) => {}
    }
    // Two runs that start at once must not choose the same.
    let turn = tx.shared.dialect.locking("SELECT id FROM lab", "lab");
    tx.all::<(String,)>(turn, args![]).await?;
    let query = "SELECT d.kind, (SELECT COUNT(*) FROM candidates c WHERE c.device_id = d.id) \
                 + (SELECT COUNT(*) FROM allocations a WHERE a.device_id = d.id) FROM devices d WHERE d.name = $1";
    let (mut name, mut number) = (HANDSET.to_owned(), 1);
    loop {
        match tx.optional::<(String, i64)>(query, args![&name]).await? {
            Some((kind, 0)) if kind == DeviceKind::Agentless.as_str() => return Ok(Some(name)),
            Some(_) => number += 1,
            None => return add_agentless(tx, &name).await.map(|()| Some(name)),
        }
        name = format!("{HANDSET}-{number}");
    }
}

async fn add_agentless(tx: &mut Tx, name: &str) -> Result<()> {
    let profile = to_json(&Profile { name: name.into(), ..Profile::default() });
    let statement = "INSERT INTO devices (name, kind, profile) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    tx.execute(statement, args![name, DeviceKind::Agentless.as_str(), profile]).await.map(drop)
}

pub(super) fn check_clients(manifest: &Manifest, devices: &[&DeviceRow]) -> Result<()> {
    let Some(protocol) = manifest.update_protocol() else { return Ok(()) };
    match devices.iter().find(|device| device.update_protocol != Some(protocol)).map(|device| device.name()) {
        Some(name) => refuse(
            Invalid,
            format!("{name} has no {protocol} client; have an admin run `harness devices add {name} --ota {protocol}`"),
        ),
        None => Ok(()),
    }
}

impl Sql {
    /// Devices take an update one at a time, until one has come through it well.
    pub(super) async fn awaits_canary(&mut self, run: RunId) -> Result<bool> {
        let query = "SELECT COUNT(*) FILTER (WHERE closed IS NULL), COUNT(*) FILTER (WHERE emulation = 'survived') \
                     FROM jobs WHERE run_id = $1 AND emulation IS NOT NULL";
        let (open, survived): (i64, i64) = self.one(query, args![run.0]).await?;
        Ok(open > 0 && survived == 0)
    }
}

/// A job for the relay to execute.
pub(crate) struct EmulatedJob {
    pub id: Uuid,
    pub run: RunId,
    pub device: Profile,
    /// It was begun by a relay that has since stopped.
    pub was_begun: bool,
    pub bundle: Digest,
    pub manifest: std::sync::Arc<Manifest>,
    pub options: RunOptions,
    pub web_url: String,
    pub agenda: Agenda,
}

impl Store {
    /// The open jobs that no other relay executes, perhaps only those of one owner's runs.
    pub async fn emulated_jobs(&self, owner: Option<&str>) -> Result<Vec<Uuid>> {
        let query = "SELECT j.id FROM jobs j JOIN runs r ON r.id = j.run_id \
                     WHERE j.closed IS NULL AND j.emulation IS NOT NULL AND r.owner = COALESCE($1, r.owner) \
                     AND NOT EXISTS (SELECT 1 FROM relays h WHERE h.id = j.host AND h.id <> $2)";
        self.read()
            .await?
            .all::<(String,)>(query, args![owner, self.shared.relay])
            .await?
            .iter()
            .map(|(id,)| parse(id))
            .collect()
    }

    /// Free devices that have no agent to ask for their work, and some waiting.
    pub async fn waiting_agentless(&self) -> Result<Vec<i64>> {
        let query = "SELECT DISTINCT d.id FROM candidates c JOIN devices d ON d.id = c.device_id WHERE d.kind = 'agentless' \
                     AND NOT EXISTS (SELECT 1 FROM allocations a WHERE a.device_id = d.id) \
                     AND EXISTS (SELECT 1 FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience) ORDER BY d.id";
        Ok(self.read().await?.all::<(i64,)>(query, args![]).await?.into_iter().map(|(id,)| id).collect())
    }

    /// The id, name and kind of the device that has this credential.
    pub async fn update_client(&self, client: &UpdateClient) -> Result<Option<(i64, String, DeviceKind)>> {
        let query = "SELECT id, name, kind FROM devices WHERE update_hash = $1 AND update_protocol = $2";
        let values = args![client.credential_hash.to_string(), client.protocol.as_str()];
        let row = self.read().await?.optional::<(i64, String, String)>(query, values).await?;
        row.map(|(id, name, kind)| Ok((id, name, parse(&kind)?))).transpose()
    }
}

/// Accepts a job, unless it is over or another relay has it.
pub(crate) struct BeginEmulation(pub Uuid);

impl Operation for BeginEmulation {
    type Output = Option<EmulatedJob>;

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        let mut job = OpenJob::load(tx, self.0).await?;
        if job.closed || HostJob(self.0).apply(tx).await?.is_some() {
            return Ok(None);
        }
        let context = job.journal.context.clone();
        let emulated = EmulatedJob {
            id: job.id,
            run: job.journal.id,
            device: job.device.clone(),
            was_begun: std::mem::replace(&mut job.accepted, true),
            bundle: context.bundle,
            manifest: context.manifest.clone(),
            options: context.options.clone(),
            web_url: context.plan.web_url.clone().unwrap_or_default(),
            agenda: job.progress.agenda.clone(),
        };
        job.save(tx).await.map(|()| Some(emulated))
    }
}

/// Records that a job's device took updates and passed every test, which lets the run's other devices start.
pub(crate) struct NoteSurvival(pub Uuid);

impl Operation for NoteSurvival {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        tx.execute("UPDATE jobs SET emulation = 'survived' WHERE id = $1", args![self.0.to_string()]).await.map(drop)
    }
}

pub(crate) struct PostNotice {
    pub job: Uuid,
    pub text: String,
}

impl Operation for PostNotice {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let mut job = OpenJob::load(tx, self.job).await?;
        if job.closed {
            return Ok(());
        }
        job.journal.notice(Some(&job.subject.name), &self.text);
        job.save(tx).await
    }
}

/// Gives a device's update client its credential, in place of any earlier one. An unknown device is added, with no agent.
pub(crate) struct SetUpdateClient {
    pub name: String,
    pub client: UpdateClient,
}

impl Operation for SetUpdateClient {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        check_name("device's name", &self.name).or_else(|message| refuse(Invalid, message))?;
        if !self.client.protocol.is_polled() {
            return refuse(Invalid, "only hawkBit and Mender clients have a credential; other tests need no set-up");
        }
        add_agentless(tx, &self.name).await?;
        let values = args![self.client.protocol.as_str(), self.client.credential_hash.to_string(), &self.name];
        tx.execute("UPDATE devices SET update_protocol = $1, update_hash = $2 WHERE name = $3", values).await.map(drop)
    }
}
