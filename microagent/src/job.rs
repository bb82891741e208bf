//! One job, as the relay sees it: the executor runs on a thread of its own, while its events go out and mail comes in.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use relaylab_client::{ClientError, LONGEST_WAIT_MS};
use relaylab_protocol::{DEVICE_ROLE, Mail, MailQuery, Manifest, Properties, Task};
use relaylab_script::Inbound;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::calls::Remote;
use crate::control::Control;
use crate::execute::{self, Link};
use crate::folders::Folders;
use crate::spool::Spool;
use crate::uplink::{LONGEST_PAUSE, Uplink};
use crate::{DeviceConfig, StandIn, bundles, platform, sender};

/// A job that ends sooner never needs its mailbox.
const MAIL_DELAY: Duration = Duration::from_millis(30);

#[derive(Debug, thiserror::Error)]
pub(crate) enum JobError {
    #[error(transparent)]
    Relay(#[from] ClientError),
    #[error(transparent)]
    Spool(#[from] io::Error),
}

#[derive(Clone)]
pub(crate) struct ActiveJob {
    pub spool: Arc<Spool>,
    pub control: Control,
    pub uplink: Arc<Uplink>,
    pub folders: Arc<Folders>,
}

impl ActiveJob {
    /// Returns once the relay has everything, or the agent must stop.
    pub async fn run(&self, device: &DeviceConfig, stop: &CancellationToken) -> Result<(), JobError> {
        // How many events the relay has; `None` until it has heard that the job is accepted.
        let (delivered, delivery) = watch::channel(None);
        let link =
            RelayLink { job: self.clone(), runtime: Handle::current(), delivery, stand_in: device.stand_in.clone() };
        let executor = execute::spawn(self.spool.clone(), self.control.clone(), &self.folders, device, link)?;
        let is_partner = self.spool.job.role != DEVICE_ROLE;
        let outcome = tokio::select! {
            sent = sender::deliver(self, &delivered), if !is_partner => sent,
            // A partner has nothing to report, and is done when the mailbox closes.
            Some(ended) = async { Some(self.watch_mail().await).filter(|ended| is_partner || ended.is_err()) } => Ok(ended?),
            () = stop.cancelled() => Ok(()),
        };
        self.control.halt();
        executor.await;
        if outcome.is_err() || stop.is_cancelled() {
            return outcome;
        }
        bundles::evict(&self.folders.bundles);
        Ok(())
    }

    /// For the executor's thread. `None` if the job is cancelled first.
    pub fn wait<T>(&self, runtime: &Handle, future: impl Future<Output = T>) -> Option<T> {
        runtime.block_on(self.control.on_cancel.run_until_cancelled(future))
    }

    /// Short enough to be heard again within the lease once the relay is back.
    pub fn longest_pause(&self) -> Duration {
        LONGEST_PAUSE.min(self.spool.job.lease.as_duration() / 5)
    }

    /// Returns when the job is closed. Waiting for mail is also what keeps the lease.
    async fn watch_mail(&self) -> Result<(), ClientError> {
        let (job, inbox) = (&self.spool.job, &self.control.inbox);
        if job.roles.len() == 1 {
            tokio::time::sleep(MAIL_DELAY).await;
        }
        let mut query = MailQuery { after: 0, wait_ms: LONGEST_WAIT_MS };
        loop {
            let mailbox = self.uplink.call(self.longest_pause(), |client| client.read_mail(job.id, &query)).await?;
            if mailbox.closed {
                self.control.cancel();
                return Ok(());
            }
            for mail in mailbox.mail {
                if inbox.is_full() {
                    tokio::time::sleep(MAIL_DELAY).await;
                    break;
                }
                query.after = mail.number;
                match mail.topic.as_str() {
                    Mail::CANCEL => self.control.cancel(),
                    Mail::ANSWER => serde_json::from_value(mail.body)
                        .into_iter()
                        .for_each(|answer| inbox.put(Inbound::Answer(answer))),
                    _ => inbox.put(Inbound::Mail(mail)),
                }
            }
        }
    }
}

struct RelayLink {
    job: ActiveJob,
    runtime: Handle,
    delivery: watch::Receiver<Option<u64>>,
    stand_in: Option<Arc<StandIn>>,
}

impl RelayLink {
    async fn delivered(&self, events: u64) {
        _ = self.delivery.clone().wait_for(|delivered| *delivered >= Some(events)).await;
    }

    async fn everything_delivered(&self) {
        self.job.spool.hurry();
        self.delivered(self.job.spool.position(|position| position.events)).await;
    }
}

impl Link for RelayLink {
    fn remote(&self) -> Option<Remote> {
        Some(Remote { uplink: self.job.uplink.clone(), job: self.job.spool.job.id })
    }

    fn resign(&self, reason: String) {
        let Some(remote) = self.remote() else { return };
        let send = remote.send_mail(DEVICE_ROLE, Mail::LOST, reason.into(), self.job.longest_pause());
        let _a_refusal_means_that_it_is_out_already = self.job.wait(&self.runtime, send);
    }

    fn await_acceptance(&self) {
        if self.job.spool.position(|position| position.events) == 0 {
            self.job.wait(&self.runtime, self.delivered(0));
        }
    }

    fn unpack(&self, folder: &Path) -> Result<Manifest, String> {
        let arch = match self.stand_in.as_deref() {
            Some(device) => device.arch().unwrap_or_else(|| "a device with no `arch` fact".into()),
            None => platform::ARCH.into(),
        };
        bundles::unpack(&self.job, &self.runtime, folder, &arch)
    }

    fn secrets(&self) -> Result<Properties, String> {
        let ActiveJob { uplink, spool, .. } = &self.job;
        let secrets =
            self.job.wait(&self.runtime, uplink.call(self.job.longest_pause(), |client| client.secrets(spool.job.id)));
        secrets.ok_or("cancelled")?.map_err(|error| format!("cannot get the run's secrets: {error}"))
    }

    fn grant(&self, number: u32) -> Vec<Task> {
        let ActiveJob { uplink, spool, .. } = &self.job;
        let grant = async {
            // The relay decides on retries when it learns how a unit ended.
            self.everything_delivered().await;
            uplink.call(self.job.longest_pause(), |client| client.grant(spool.job.id, number)).await
        };
        self.job.wait(&self.runtime, grant).and_then(Result::ok).unwrap_or_default().tasks
    }

    fn await_delivery(&self, patience: Duration) {
        self.job.wait(&self.runtime, async { tokio::time::timeout(patience, self.everything_delivered()).await });
    }
}
