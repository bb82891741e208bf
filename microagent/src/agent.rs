//! The agent's life: enrol once, then take one job after another.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use relaylab_client::{Backoff, Client, ClientError, LONGEST_WAIT_MS};
use relaylab_protocol::{DEVICE_ROLE, Enrolment, ProblemCode, Token, UPDATED_ROLE};
use tokio_util::sync::CancellationToken;

use crate::aspects::Collector;
use crate::control::Control;
use crate::folders::Folders;
use crate::identity::Identity;
use crate::job::{ActiveJob, JobError};
use crate::spool::Spool;
use crate::uplink::{LONGEST_PAUSE, Uplink};
use crate::{AgentConfig, AgentError, StandIn, platform};

const ROOM_PAUSE: Duration = Duration::from_secs(1);

pub struct Agent {
    config: AgentConfig,
    folders: Arc<Folders>,
    client: Client,
    uplink: Arc<Uplink>,
    /// The job that an earlier start left unfinished.
    recovered: Option<(Spool, Control)>,
}

impl Agent {
    /// Locks the state folder, and enrols the device if it is new.
    pub async fn start(config: AgentConfig) -> Result<Self, AgentError> {
        let folders = Arc::new(Folders::open(&config.device)?);
        let client = sign_in(&config, &folders).await?;
        learn_facts(&config).await;
        let control = Control::default();
        let spool = Spool::recover(&folders.spool, config.device.spool_mb << 20, control.clone());
        let mut spool = spool.map_err(AgentError::file(&folders.spool))?;
        // A partner's sockets and scripts are gone, so its part in the job cannot be taken up again.
        // What an OTA step has started is spared: it may be in the middle of an update.
        if let Some(spool) =
            spool.take_if(|spool| spool.job.role != DEVICE_ROLE).filter(|spool| spool.job.role != UPDATED_ROLE)
        {
            platform::kill_strays(spool.mark(), platform::Strays::All, None);
        }
        let uplink = Arc::new(Uplink::new(&client, config.profile(), spool.as_ref().map(|spool| spool.job.id)));
        Ok(Self { config, folders, client, uplink, recovered: spool.map(|spool| (spool, control)) })
    }

    /// Drops an unfinished job, killing what it left running, in place of carrying it on.
    pub fn forget_job(&mut self) {
        if let Some((spool, _)) = self.recovered.take() {
            platform::kill_strays(spool.mark(), platform::Strays::All, Some(spool.folder()));
            self.new_session();
        }
    }

    /// Waits until the relay knows that this agent is up.
    pub async fn greet(&mut self) -> Result<(), AgentError> {
        while let Err(error) = self.uplink.call(LONGEST_PAUSE, async |_| Ok(())).await {
            self.recover_from(error).await?;
        }
        Ok(())
    }

    /// Works until `stop`. A job in progress is left in the spool for the next start.
    pub async fn serve(mut self, stop: CancellationToken) -> Result<(), AgentError> {
        let _collector = Collector::start(&self.config.device.aspect_sources, &self.folders.state, &self.client)?;
        while !stop.is_cancelled() {
            match self.next_job(&stop).await {
                Ok(()) => {}
                Err(JobError::Relay(error)) => {
                    stop.run_until_cancelled(self.recover_from(error)).await.unwrap_or(Ok(()))?
                }
                // The job has not been accepted, so the relay offers it again.
                Err(JobError::Spool(error)) if error.kind() == ErrorKind::StorageFull => {
                    tracing::error!("cannot take a job: {} is full; waiting for room", self.folders.spool.display());
                    stop.run_until_cancelled(tokio::time::sleep(ROOM_PAUSE)).await;
                }
                Err(JobError::Spool(error)) => return Err(AgentError::file(&self.folders.spool)(error)),
            }
        }
        Ok(())
    }

    async fn next_job(&mut self, stop: &CancellationToken) -> Result<(), JobError> {
        let (spool, control) = match self.recovered.take() {
            Some(recovered) => recovered,
            None => {
                self.folders.clear();
                learn_facts(&self.config).await;
                if self.config.device.stand_in.is_some() && *self.uplink.profile() != self.config.profile() {
                    self.new_session();
                }
                let poll = self.uplink.call(LONGEST_PAUSE, |client| client.poll(LONGEST_WAIT_MS));
                let Some(job) = stop.run_until_cancelled(poll).await.transpose()?.flatten() else { return Ok(()) };
                let control = Control::default();
                (Spool::create(&self.folders.spool, job, self.config.device.spool_mb << 20, control.clone())?, control)
            }
        };
        let (run, job) = (spool.job.run, spool.job.id);
        tracing::info!(%run, %job, "working");
        let (uplink, folders) = (self.uplink.clone(), self.folders.clone());
        ActiveJob { spool: Arc::new(spool), control, uplink, folders }.run(&self.config.device, stop).await?;
        if !stop.is_cancelled() {
            tracing::info!(%run, %job, "done");
        }
        Ok(())
    }

    /// Decides what a refusal means for the agent.
    async fn recover_from(&mut self, error: ClientError) -> Result<(), AgentError> {
        match error.code() {
            Some(ProblemCode::Fenced) => {
                let _the_agent_stops_either_way = self.client.report_clone().await;
                return Err(AgentError::Fenced);
            }
            // A device that is removed while it runs stays out. One that starts with an enrolment token may rejoin.
            Some(ProblemCode::Unauthenticated) if self.uplink.has_greeted() || self.config.enroll_token.is_none() => {
                return Err(AgentError::Removed);
            }
            Some(ProblemCode::Unauthenticated) => self.client = enroll(&self.config, &self.folders, None).await?,
            _ if !self.uplink.has_greeted() => return Err(error.into()),
            _ => {
                tracing::error!("the relay refused a request: {error}; starting afresh");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        self.new_session();
        Ok(())
    }

    /// Tells the relay that the agent holds no job.
    fn new_session(&mut self) {
        self.recovered = None;
        self.uplink = Arc::new(Uplink::new(&self.client, self.config.profile(), None));
    }
}

/// Asks a board or a phone about itself, unless it has answered before.
async fn learn_facts(config: &AgentConfig) {
    let is_unknown =
        |device: &Arc<StandIn>| device.shell().is_some_and(|shell| shell.facts().is_empty() && shell.was_silent());
    if let Some(device) = config.device.stand_in.clone().filter(is_unknown) {
        let probe =
            move || device.shell().map(|shell| (shell.probe(&device, &false.into()), shell.disconnect(&device)).0);
        if let Ok(Some(Err(error))) = tokio::task::spawn_blocking(probe).await {
            tracing::warn!("{error}");
        }
    }
}

/// Answers with a client that has the device's own token, enrolling the device if it is new.
pub(crate) async fn sign_in(config: &AgentConfig, folders: &Folders) -> Result<Client, AgentError> {
    match Identity::load(&folders.state, &config.device.name)? {
        Some(mut identity) if identity.enrolled => {
            // The operator hands over a new fingerprint with a new enrolment token.
            let pin = config.enroll_token.as_ref().and_then(|token| token.pin);
            if pin.is_some() && pin != identity.token.pin {
                identity.token.pin = pin;
                identity.save(&folders.state)?;
            }
            Ok(Client::new(&config.relay, identity.token)?)
        }
        unfinished => enroll(config, folders, unfinished).await,
    }
}

pub(crate) async fn enroll(
    config: &AgentConfig,
    folders: &Folders,
    unfinished: Option<Identity>,
) -> Result<Client, AgentError> {
    let enroll_token = config.enroll_token.clone().ok_or(AgentError::NoEnrollToken)?;
    let (name, pin) = (config.device.name.clone(), enroll_token.pin);
    let client = Client::new(&config.relay, enroll_token)?;
    // An identity that the relay has forgotten is tried again: the address may just be that of another relay.
    let stored = unfinished.or(Identity::load(&folders.state, &name)?);
    let mut identity =
        stored.unwrap_or_else(|| Identity { name: name.clone(), token: Token::generate(pin), enrolled: false });
    identity.token.pin = pin;
    if !identity.enrolled {
        identity.save(&folders.state)?;
    }
    let enrolment = Enrolment { name, kind: config.kind, token_hash: identity.token.hash() };
    let (mut backoff, mut has_warned) = (Backoff::up_to(LONGEST_PAUSE), false);
    while let Err(error) = client.enroll(&enrolment).await {
        if !error.is_transient() {
            return Err(AgentError::Enroll(error));
        }
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!("{error}; trying again");
        }
        backoff.pause().await;
    }
    identity.enrolled = true;
    identity.save(&folders.state)?;
    tracing::info!("enrolled as {}", identity.name);
    Ok(client.with_token(identity.token))
}
