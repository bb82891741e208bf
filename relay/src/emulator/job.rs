//! One OTA job: its tests one after the other, for as long as the device keeps coming back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relaylab_ota::{DeviceFate, Ending, Session, Setting};
use relaylab_protocol::{Action, Event, Outcome, Profile, Spread, Status, Task};
use uuid::Uuid;

use super::bench::{Line, TestBench};
use crate::StoreError;
use crate::api::{App, BundleOnRelay};
use crate::store::{BeginEmulation, CancelRun, EmulatedJob, Executor, GrantTasks, LoseJob, NoteSurvival, Store};

type Result<T> = std::result::Result<T, StoreError>;

const AFTER_TROUBLE: Duration = Duration::from_secs(1);

pub(super) async fn execute(app: Arc<App>, id: Uuid) {
    if let Err(error) = take_up(&app, id).await {
        tracing::error!(%error, job = %id, "cannot go on with an OTA job");
        tokio::time::sleep(AFTER_TROUBLE).await;
    }
}

async fn take_up(app: &Arc<App>, id: Uuid) -> Result<()> {
    let Some(job) = app.store.write(BeginEmulation(id)).await? else { return Ok(()) };
    let name = &job.device.name;
    if job.was_begun {
        let reason = format!("the relay was interrupted during an OTA test, so check what state {name} is in");
        stop_run(app, &job, reason.clone()).await?;
        return app.store.write(LoseJob { job: id, reason }).await;
    }
    let line = Line::new(app.clone(), id);
    tokio::select! {
        biased;
        walked = walk(app, &job, &line) => walked,
        closed = line.listen() => closed,
    }
}

/// Keeps an update from any device that has not had it.
async fn stop_run(app: &App, job: &EmulatedJob, reason: String) -> Result<()> {
    match job.manifest.update_protocol() {
        Some(_) => {
            Store::insist(|| app.store.write(CancelRun { run: job.run, reason: reason.clone(), abandon: false })).await
        }
        None => Ok(()),
    }
}

async fn walk(app: &Arc<App>, job: &EmulatedJob, line: &Line) -> Result<()> {
    let (name, mut agenda, mut grants) = (&job.device.name, job.agenda.clone(), 0);
    let (mut was_updated, mut has_trouble, mut reason) = (false, false, None);
    while reason.is_none() && !line.is_cancelled() {
        if agenda.is_empty() && (job.options.spread == Spread::Shard || job.options.retries > 0) {
            grants += 1;
            let grant = || app.store.write(GrantTasks { job: job.id, executor: Executor::Emulator, number: grants });
            agenda.extend(Store::insist(grant).await?.tasks);
        }
        let Some(task) = agenda.pop() else { break };
        line.emit(Event::Started { unit: task.unit, attempt: task.attempt }).await?;
        let Ending { outcome, fate } = conduct(app, job, line, &task).await;
        has_trouble |= outcome.status.is_trouble();
        line.emit(Event::Result(outcome)).await?;
        match fate {
            DeviceFate::Untouched => {}
            DeviceFate::Returned => was_updated = true,
            DeviceFate::Absent if !was_updated => reason = Some(format!("{name} did not turn up for the test before")),
            DeviceFate::Absent | DeviceFate::Lost => {
                let lost = format!("stopped, because {name} did not come back from an update");
                stop_run(app, job, lost.clone()).await?;
                reason = Some(lost);
            }
        }
        line.emit(Event::Ended { empty: false }).await?;
    }
    if was_updated && !has_trouble {
        Store::insist(|| app.store.write(NoteSurvival(job.id))).await?;
    }
    line.finish(reason).await
}

async fn conduct(app: &Arc<App>, job: &EmulatedJob, line: &Line, task: &Task) -> Ending {
    let unit = job.manifest.units.get(task.unit as usize);
    let Some((unit, Action::Ota(test))) = unit.map(|unit| (unit, &unit.action)) else {
        return Ending {
            outcome: Outcome::of_unit(Status::Error, "an OTA pack can have only OTA tests"),
            fate: DeviceFate::Untouched,
        };
    };
    let setting = Setting {
        device: job.device.name.clone(),
        has_agent: job.device.executes.contains(Profile::STEPS),
        is_unattended: job.options.unattended,
        origin: job.web_url.trim_end_matches('/').into(),
        bundle: job.bundle,
        files: Arc::new(BundleOnRelay { app: app.clone(), bundle: job.bundle }),
        checksums: app.emulator.checksums.clone(),
        properties: job.manifest.properties.clone().into_iter().chain(job.options.properties.clone()).collect(),
        timeout: unit.timeout.as_duration(),
    };
    let session = Arc::new(Session::new((**test).clone(), setting));
    app.emulator.sessions.lock().insert(job.device.name.clone(), session.clone());
    let _leaves_with_the_test = Presence { app, device: &job.device.name, session: &session };
    let began = Instant::now();
    let mut ending = session.run(&TestBench { line, bundle: job.bundle, unit, test }).await;
    let ran_out_of_time = ending.fate >= DeviceFate::Absent || began.elapsed() >= unit.timeout.as_duration();
    if ran_out_of_time && line.had_outage_since(began) {
        ending
            .outcome
            .excuse("the relay or its database was away during this test, so the device may have called in vain");
    }
    ending
}

/// A device's place among the emulator's sessions.
struct Presence<'a> {
    app: &'a App,
    device: &'a str,
    session: &'a Arc<Session>,
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        let mut sessions = self.app.emulator.sessions.lock();
        if sessions.get(self.device).is_some_and(|current| Arc::ptr_eq(current, self.session)) {
            sessions.remove(self.device);
        }
    }
}
