//! Devices that make an agent's requests, and execute nothing.

use std::io::Read;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, TryStreamExt};
use relaylab_client::{Client, LONGEST_WAIT_MS};
use relaylab_protocol::*;
use serde_json::json;
use uuid::Uuid;

use crate::server::Server;

const JOINING_AT_ONCE: usize = 64;
const PACK: &str = "name = 'load'\nversion = '1.0.0'\n[[test]]\nname = 'suite'\ncommand = ['true']\nformat = 'tap'\n";
/// Every device has it.
pub const TAG: &str = "tv";
pub const TOKEN_PREFIX: &str = "token-of-";

pub struct Device {
    pub name: String,
    pub client: Client,
    admin: Client,
    bundle: Digest,
}

/// Stores a pack, and enrols `count` devices.
pub async fn enrol(server: &Server, count: usize) -> Result<Vec<Device>> {
    let (admin, folder) = (server.admin()?, tempfile::tempdir()?);
    std::fs::write(folder.path().join("pack.toml"), PACK)?;
    let bundle = relaylab_pack::Pack::load(folder.path()).map_err(|problems| anyhow!("{problems:?}"))?.bundle()?;
    let mut archive = Vec::new();
    bundle.reader()?.read_to_end(&mut archive)?;
    admin.upload_bundle(bundle.digest, archive.into(), bundle.size).await?;
    let devices = (0..count).map(|number| Device::join(server, &admin, format!("tv-{number}"), bundle.digest));
    futures_util::stream::iter(devices).buffered(JOINING_AT_ONCE).try_collect().await
}

impl Device {
    async fn join(server: &Server, admin: &Client, name: String, bundle: Digest) -> Result<Self> {
        let (token, session) = (Token::from(format!("{TOKEN_PREFIX}{name}")), Uuid::new_v4());
        admin.enroll(&Enrolment { name: name.clone(), kind: DeviceKind::Agent, token_hash: token.hash() }).await?;
        let profile = serde_json::from_value(json!({
            "name": name,
            "tags": [TAG, "rack-7"],
            "facts": {"os": "linux", "arch": "aarch64", "kernel": "5.15.0-91", "cpus": 4, "mem_mb": 2048, "agent": "0.1.0"},
            "executes": ["command", "script", "relayed", "steps"],
        }))?;
        let client = admin.with_token(token.clone()).with_session(session);
        client.hello(&Hello { session, profile, confidential: true, job: None }).await?;
        // Connections of its own, as a real device has.
        let client = Client::new(&server.url, Token { pin: admin.token().pin, ..token })?.with_session(session);
        Ok(Self { name, client, admin: admin.clone(), bundle })
    }

    /// As a tester would.
    pub async fn start_run(&self) -> Result<()> {
        self.start_run_on(&self.name).await
    }

    pub async fn start_run_on(&self, selector: &str) -> Result<()> {
        let options = RunOptions { selector: Some(selector.parse()?), ..RunOptions::default() };
        self.admin.start_run(&NewRun::new(self.bundle, options)).await?;
        Ok(())
    }

    pub async fn next_job(&self) -> Result<Job> {
        loop {
            if let Some(job) = self.client.poll(LONGEST_WAIT_MS).await? {
                return Ok(job);
            }
        }
    }

    pub async fn accept(&self, job: &Job) -> Result<()> {
        self.post(job, 0, &[]).await
    }

    pub async fn post(&self, job: &Job, first: usize, events: &[Vec<u8>]) -> Result<()> {
        self.client.post_events(job.id, first as u64, events.iter().map(Vec::as_slice)).await?;
        Ok(())
    }
}

/// The events of a whole job whose tests all pass, as JSON.
pub fn events(tests: usize) -> Vec<Vec<u8>> {
    // Real suites do not run in the order of their names, which an index would find easiest.
    let mut random = fastrand::Rng::with_seed(1);
    let result = |number| {
        let case = format!("group {}/plays clip {number}", random.u8(..100));
        Event::Result(Outcome { duration_ms: Some(random.f64() * 100.0), ..Outcome::new(Some(case), Status::Passed) })
    };
    let end = [Event::Ended { empty: false }, Event::Finished { count: tests as u64 + 3, reason: None }];
    let events = [Event::Started { unit: 0, attempt: 1 }].into_iter().chain((0..tests).map(result)).chain(end);
    events.map(|event| json!(event).to_string().into_bytes()).collect()
}
