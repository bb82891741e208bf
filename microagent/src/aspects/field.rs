//! Collects violations from programs in the field, beside the agent's jobs, and brings them to the relay.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use relaylab_client::{Backoff, Client};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;

use super::AspectSources;
use super::ledger::Ledger;
use crate::AgentError;
use crate::uplink::LONGEST_PAUSE;

/// The most that a power cut loses, and the least between two writes to the device's flash.
const PERIOD: Duration = Duration::from_millis(500);

/// Works until it is dropped.
pub(crate) struct Collector {
    ledger: Arc<Ledger>,
    _tasks: JoinSet<()>,
}

impl Collector {
    /// `None` if there is nothing to collect from.
    pub fn start(sources: &AspectSources, state: &Path, client: &Client) -> Result<Option<Self>, AgentError> {
        if sources.is_empty() {
            return Ok(None);
        }
        let ledger = Arc::new(Ledger::open(state.into()).map_err(AgentError::file(state))?);
        let mut tasks = JoinSet::new();
        sources.listen(&ledger, &mut tasks)?;
        tasks.spawn(keep_saving(ledger.clone()));
        tasks.spawn(keep_sending(ledger.clone(), client.clone()));
        Ok(Some(Self { ledger, _tasks: tasks }))
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if let Err(error) = self.ledger.save() {
            tracing::error!("cannot spool the latest violations: {error}");
        }
    }
}

/// Apart from sending, which a silent relay can hold up for a minute. Sending reports a disk that fails.
async fn keep_saving(ledger: Arc<Ledger>) {
    loop {
        sleep(PERIOD).await;
        let ledger = ledger.clone();
        let _ = spawn_blocking(move || ledger.save()).await;
    }
}

async fn keep_sending(ledger: Arc<Ledger>, client: Client) {
    let mut backoff = None;
    loop {
        match send(&ledger, &client).await {
            Ok(()) => {
                backoff = None;
                sleep(PERIOD).await;
            }
            Err(error) => {
                let first_failure = || {
                    tracing::warn!("cannot report violations, which are kept: {error}");
                    Backoff::up_to(LONGEST_PAUSE)
                };
                backoff.get_or_insert_with(first_failure).pause().await;
            }
        }
    }
}

async fn send(ledger: &Arc<Ledger>, client: &Client) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let sealing = ledger.clone();
    if let Some(report) = spawn_blocking(move || sealing.next_report()).await?? {
        client.report_violations(&report).await?;
        ledger.acknowledge();
    }
    Ok(())
}
