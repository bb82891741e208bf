//! A lab that lives as long as one command: a relay and an agent in this process.
//!
//! Commands that run at once share the database. Each locks a slot, whose name is that of its device and of its
//! runs' owner, so a free slot's open runs are known to be abandoned.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use relaylab_client::Client;
use relaylab_microagent::{Agent, AgentConfig, AgentError, DeviceConfig};
use relaylab_protocol::{DeviceChange, DeviceKind, ProblemCode, Token};
use relaylab_relay::{Access, Config, Policy, Relay};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::terminal::{self, FAINT};

const MOST_SLOTS: u32 = 256;

pub struct EmbeddedLab {
    pub client: Client,
    pub device: String,
    pub token: Token,
    data_dir: PathBuf,
    relay: Relay,
    /// The relay's own threads, so that a slow terminal never holds it up.
    runtime: Background,
    pub partners: Vec<String>,
    agents: Vec<JoinHandle<()>>,
    stopping: CancellationToken,
    _slot: File,
}

/// A runtime that may be dropped inside another.
struct Background(Option<Runtime>);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Background {
    async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        self.0.as_ref().expect("present until dropped").spawn(work).await.expect("the embedded relay does not panic")
    }
}

impl EmbeddedLab {
    pub async fn start() -> Result<Self, Failure> {
        let chosen = std::env::var_os("RELAYLAB_DATA_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let data_dir = chosen.or_else(|| Some(dirs::data_dir()?.join("relaylab")));
        let data_dir = data_dir.ok_or_else(|| Failure::usage("this user has no data folder; set RELAYLAB_DATA_DIR"))?;
        terminal::note(&format!("{FAINT}Using the embedded lab on this machine, in {}{FAINT:#}", data_dir.display()));
        let (device, slot) = take_slot(&data_dir)?;

        let token = Token::generate(None);
        let mut config =
            Config::on_loopback(data_dir.clone(), Access::InMemory { name: device.clone(), token: token.clone() });
        config.web_listen = Some(config.listen);
        // Killed commands would otherwise add up to a quarantine of the user's own machine.
        config.policy = Policy { quarantine_after: 0, ..Policy::default() };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = Background(Some(runtime.map_err(Failure::lab)?));
        let relay = runtime.run(Relay::start(config)).await.map_err(Failure::lab)?;
        let client = Client::new(&relay.url, token.clone())?;
        let lab = Self {
            client,
            device,
            token,
            data_dir,
            relay,
            runtime,
            partners: Vec::new(),
            agents: Vec::new(),
            stopping: CancellationToken::new(),
            _slot: slot,
        };
        lab.end_abandoned_runs().await?;
        Ok(lab)
    }

    /// Ends the open runs of this slot, and of slots that no command holds.
    async fn end_abandoned_runs(&self) -> Result<(), Failure> {
        for run in self.relay.open_runs().await.map_err(Failure::lab)? {
            let free_slot = lock_slot(&self.data_dir, &run.owner).ok().flatten();
            if run.owner == self.device || free_slot.is_some() {
                self.relay
                    .abandon(run.id, "the command that ran the embedded lab ended")
                    .await
                    .map_err(Failure::lab)?;
            }
        }
        Ok(())
    }

    pub async fn start_agent(&mut self) -> Result<(), Failure> {
        self.start_device(self.device.clone(), DeviceKind::Agent).await
    }

    pub async fn start_partners(&mut self, count: usize) -> Result<(), Failure> {
        for name in (1..=count).map(|number| format!("{}.partner-{number}", self.device)).collect::<Vec<_>>() {
            self.partners.push(name.clone());
            self.start_device(name, DeviceKind::Partner).await?;
        }
        Ok(())
    }

    async fn start_device(&mut self, name: String, kind: DeviceKind) -> Result<(), Failure> {
        let device = DeviceConfig::new(name.clone(), self.data_dir.join("agents").join(name));
        let config =
            AgentConfig { kind, relay: self.relay.url.clone(), enroll_token: Some(self.token.clone()), device };
        let (stopping, client) = (self.stopping.clone(), self.client.clone());
        let (ready, is_ready) = tokio::sync::oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::lab)?;
        let serve = async move {
            match join(config, &client).await {
                Ok(agent) => {
                    _ = ready.send(Ok(()));
                    if let Err(error) = agent.serve(stopping).await {
                        Failure::lab(error).report();
                    }
                }
                Err(error) => _ = ready.send(Err(error)),
            }
        };
        self.agents.push(std::thread::spawn(move || runtime.block_on(serve)));
        is_ready.await.map_err(Failure::lab)?.map_err(Failure::lab)
    }

    pub async fn stop(mut self) {
        self.stopping.cancel();
        self.agents.drain(..).for_each(|thread| _ = thread.join());
        _ = self.end_abandoned_runs().await;
        self.runtime.run(self.relay.stop()).await;
    }
}

async fn join(config: AgentConfig, admin: &Client) -> Result<Agent, AgentError> {
    let name = config.device.name.clone();
    let mut agent = match Agent::start(config.clone()).await {
        // Its state folder was deleted, and the database was not.
        Err(AgentError::Enroll(error)) if error.code() == Some(ProblemCode::Conflict) => {
            admin.remove_device(&name).await?;
            Agent::start(config).await?
        }
        started => started?,
    };
    agent.forget_job();
    agent.greet().await?;
    admin.change_device(&name, &DeviceChange { trusted: Some(true), ..DeviceChange::default() }).await?;
    Ok(agent)
}

fn take_slot(data_dir: &Path) -> Result<(String, File), Failure> {
    let folder = data_dir.join("agents");
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).map_err(Failure::file("create", &folder))?;
    for number in 1..=MOST_SLOTS {
        let name = if number == 1 { "local".into() } else { format!("local-{number}") };
        if let Some(lock) = lock_slot(data_dir, &name).map_err(Failure::file("lock a file in", &folder))? {
            return Ok((name, lock));
        }
    }
    Err(Failure::lab("256 commands are using the embedded lab already; start a relay for this many"))
}

/// `None` if another command holds the slot, or the name is not a slot's.
fn lock_slot(data_dir: &Path, name: &str) -> std::io::Result<Option<File>> {
    if name != "local" && !name.starts_with("local-") {
        return Ok(None);
    }
    let file = File::create(data_dir.join("agents").join(format!("{name}.lock")))?;
    Ok(file.try_lock().ok().map(|()| file))
}
