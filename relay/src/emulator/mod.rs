//! The executor of OTA jobs. It takes their units and emits events, as an agent would.

mod bench;
mod job;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use relaylab_ota::{ChecksumCache, Session};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::StoreError;
use crate::api::App;
use crate::store::Claim;
use crate::wakeups::Topic;

/// Nobody announces that a reservation has run out.
const RECHECK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Emulator {
    /// The test that each device is in, by the device's name.
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    checksums: Arc<ChecksumCache>,
}

impl Emulator {
    pub fn session_of(&self, device: &str) -> Option<Arc<Session>> {
        self.sessions.lock().get(device).cloned()
    }
}

/// Runs until it is dropped. A relay that shares its database executes only the runs of `owner`.
pub(crate) async fn run(app: Arc<App>, owner: Option<String>) {
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Emulator);
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::new());
    loop {
        match due_jobs(&app, owner.as_deref()).await {
            Ok(due) => {
                let begun: HashSet<_> = running.values().copied().collect();
                for id in due.into_iter().filter(|id| !begun.contains(id)) {
                    running.insert(tasks.spawn(job::execute(app.clone(), id)).id(), id);
                }
            }
            Err(error) => tracing::error!(%error, "cannot look for OTA jobs"),
        }
        tokio::select! {
            _ = tokio::time::timeout(RECHECK, subscription.woken()) => {}
            Some(ended) = tasks.join_next_with_id() => {
                // A job that its task left open is taken up again, and then ended as interrupted.
                running.remove(&ended.map_or_else(|error| error.id(), |(task, ())| task));
            }
        }
    }
}

async fn due_jobs(app: &App, owner: Option<&str>) -> Result<Vec<Uuid>, StoreError> {
    for device in app.store.waiting_agentless().await? {
        app.store.write(Claim { device, session: None }).await?;
    }
    app.store.emulated_jobs(owner).await
}
