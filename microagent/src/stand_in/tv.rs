//! Keeps a TV's web agent up. The TV runs its jobs itself; the host only brings it up when the relay calls for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use relaylab_client::{Backoff, Client, ClientError, LONGEST_WAIT_MS};
use relaylab_protocol::{Attendance, NoShow, ProblemCode};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{Reach, StandIn, Tool};
use crate::folders::Folders;
use crate::platform::{self, Leader, Strays, Supervision};
use crate::uplink::LONGEST_PAUSE;
use crate::{AgentConfig, AgentError, agent};

/// How often the relay is asked whether the TV has come, which also tells it that the host is at work.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A TV that has been woken needs a while before it takes commands.
const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// After a TV that would not come up, unless a run needs it sooner.
const REST: Duration = Duration::from_secs(300);
const TOKEN_PARAMETER: &str = "?token=";

#[derive(Debug)]
pub(crate) struct Tv {
    pub wake: Option<Tool>,
    pub close: Option<Tool>,
    pub install: Option<Tool>,
    pub launch: Tool,
}

/// A launch command, which may run for as long as the browser does.
struct Launch {
    stop: Arc<AtomicBool>,
    ending: Option<JoinHandle<Result<(), String>>>,
}

struct Keeper<'a> {
    device: &'a Arc<StandIn>,
    tv: &'a Tv,
    client: Client,
    folders: Folders,
    stopping: Arc<AtomicBool>,
    launch: Option<Launch>,
    is_installed: bool,
}

/// Works until `stop`.
pub(crate) async fn keep_tv(
    config: &AgentConfig,
    device: &Arc<StandIn>,
    stop: &CancellationToken,
) -> Result<(), AgentError> {
    let Reach::Tv(tv) = &device.reach else { return Ok(()) };
    let folders = Folders::open(&config.device)?;
    let Some(client) = stop.run_until_cancelled(sign_in(config, &folders)).await.transpose()? else { return Ok(()) };
    let mut keeper =
        Keeper { device, tv, client, folders, stopping: Arc::default(), launch: None, is_installed: false };
    let kept = stop.run_until_cancelled(keeper.keep()).await;
    keeper.stopping.store(true, Ordering::Relaxed);
    keeper.end_launch().await;
    kept.unwrap_or(Ok(())).map_err(|error| match error.code() {
        Some(ProblemCode::Unauthenticated) => AgentError::Removed,
        _ => error.into(),
    })
}

/// A TV that was removed from the lab rejoins if the agent starts with an enrolment token.
async fn sign_in(config: &AgentConfig, folders: &Folders) -> Result<Client, AgentError> {
    let client = agent::sign_in(config, folders).await?;
    match attendance(&client, 0).await {
        Err(error) if error.code() == Some(ProblemCode::Unauthenticated) && config.enroll_token.is_some() => {
            agent::enroll(config, folders, None).await
        }
        _ => Ok(client),
    }
}

async fn attendance(client: &Client, wait_ms: u64) -> Result<Attendance, ClientError> {
    let mut backoff = Backoff::up_to(LONGEST_PAUSE);
    loop {
        match client.attendance(wait_ms).await {
            Err(error) if error.is_transient() || error.code().is_none() => backoff.pause().await,
            answer => return answer,
        }
    }
}

impl Keeper<'_> {
    async fn keep(&mut self) -> Result<(), ClientError> {
        let (mut rests_until, mut wait_ms, wanted) = (Instant::now(), 0, self.device.profile());
        let mut is_first_look = true;
        loop {
            let now = attendance(&self.client, std::mem::replace(&mut wait_ms, LONGEST_WAIT_MS)).await?;
            // Selectors know a TV only by what its page has said, so a new or changed one is brought up at once.
            let is_known = wanted.facts.iter().all(|(name, value)| now.profile.facts.get(name) == Some(value))
                && wanted.tags.is_subset(&now.profile.tags);
            let is_new = std::mem::take(&mut is_first_look) && !is_known && !now.is_busy;
            if now.is_needed || is_new || (now.is_frozen && Instant::now() >= rests_until) {
                let client = self.client.clone();
                // The relay waits for the TV only while it hears from the host.
                let show_life = async {
                    loop {
                        tokio::time::sleep(Duration::from_secs(1)).await;
                        _ = client.attendance(0).await;
                    }
                };
                let brought_up =
                    tokio::select! { outcome = self.bring_up(&now) => outcome, never = show_life => never };
                if let Err(reason) = brought_up {
                    tracing::error!("{reason}");
                    rests_until = Instant::now() + REST;
                    let _or_else_it_is_called_for_again = self.client.report_no_show(&NoShow { reason }).await;
                    tokio::time::sleep(LOOK_EVERY).await;
                }
            } else if now.is_frozen {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn bring_up(&mut self, before: &Attendance) -> Result<(), String> {
        tracing::info!("bringing the web agent up");
        let web_url = before.web_url.as_ref().ok_or("the relay has no listener for TVs; start it with --web-listen")?;
        let profile = self.device.profile();
        let about = serde_json::json!({"tags": profile.tags, "facts": profile.facts}).to_string();
        let (token, about) = (&self.client.token().secret, utf8_percent_encode(&about, NON_ALPHANUMERIC));
        let url = format!("{web_url}/{TOKEN_PARAMETER}{token}.{about}");
        match (self.start_page(&url, before).await, &self.device.power_cycle) {
            (Err(first), Some(_)) => {
                tracing::warn!("{first}; cycling its power");
                self.run(|device| device.power_cycle.as_ref(), &url)
                    .await
                    .map_err(|then| format!("{first}\nThen {then}"))?;
                self.start_page(&url, before).await.map_err(|error| format!("after a power cycle, {error}"))
            }
            (started, _) => started,
        }
    }

    /// Repeats the commands until they all succeed, and waits for the page, within the device's time-out.
    async fn start_page(&mut self, url: &str, before: &Attendance) -> Result<(), String> {
        let deadline = Instant::now() + self.device.timeout.as_duration();
        loop {
            let Err(failure) = self.try_page(url, before, deadline).await else { return Ok(()) };
            self.is_installed = false;
            if Instant::now() + RETRY_PAUSE >= deadline {
                return Err(failure);
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn try_page(&mut self, url: &str, before: &Attendance, deadline: Instant) -> Result<(), String> {
        self.end_launch().await;
        self.run(|device| tv_of(device)?.wake.as_ref(), url).await?;
        let _it_may_not_be_running = self.run(|device| tv_of(device)?.close.as_ref(), url).await;
        let installing = Instant::now();
        if !self.is_installed && self.tv.install.is_some() {
            self.run(|device| tv_of(device)?.install.as_ref(), url).await?;
            self.is_installed = true;
        }
        let deadline = deadline + installing.elapsed();
        let launch = self.begin_launch(url);
        let launch = self.launch.insert(launch);
        while Instant::now() < deadline {
            let now = attendance(&self.client, 0).await.map_err(|error| error.to_string())?;
            if now.is_present && now.session != before.session {
                return Ok(());
            }
            if let Some(ended) = launch.ending.take_if(|ending| ending.is_finished()) {
                ended.await.map_err(|error| error.to_string())??;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let (name, timeout, web_url) = (&self.device.name, self.device.timeout, url.split('?').next().unwrap_or(url));
        Err(format!(
            "the web agent on {name} did not report within {timeout}; check that `launch` opens {{url}}, and that the \
             TV reaches {web_url}"
        ))
    }

    async fn run(&self, choose: fn(&StandIn) -> Option<&Tool>, url: &str) -> Result<(), String> {
        let (device, stopping, url) = (self.device.clone(), self.stopping.clone(), url.to_owned());
        let run = move || choose(&device).map_or(Ok(()), |tool| device.run(tool, &[("url", &url)], &stopping));
        spawn_blocking(run).await.map_err(|error| error.to_string())?
    }

    fn begin_launch(&self, url: &str) -> Launch {
        // An agent that was killed has left its last one running.
        platform::kill_strays(uuid::Uuid::new_v4(), Strays::All, Some(&self.folders.state));
        let (stop, leader) = (Arc::<AtomicBool>::default(), Leader::new(&self.folders.state));
        let (device, cancelled, url) = (self.device.clone(), stop.clone(), url.to_owned());
        let ending = spawn_blocking(move || {
            let deadline = Instant::now() + Duration::from_secs(10 * 366 * 86_400);
            let supervision = Supervision { deadline, leader: &leader, ..device.supervision(&cancelled) };
            tv_of(&device).map_or(Ok(()), |tv| device.run_under(&tv.launch, &[("url", &url)], &supervision))
        });
        Launch { stop, ending: Some(ending) }
    }

    async fn end_launch(&mut self) {
        if let Some(Launch { stop, ending: Some(ending) }) = self.launch.take() {
            stop.store(true, Ordering::Relaxed);
            let _it_was_told_to_end = ending.await;
        }
    }
}

fn tv_of(device: &StandIn) -> Option<&Tv> {
    if let Reach::Tv(tv) = &device.reach { Some(tv) } else { None }
}

/// Hides, in a tool's output, the token that `url` holds.
pub(super) fn without_token(output: &str, url: &str) -> String {
    match url.split_once(TOKEN_PARAMETER).and_then(|(_, rest)| rest.split('.').next()) {
        Some(token) => output.replace(token, "TOKEN"),
        None => output.into(),
    }
}
