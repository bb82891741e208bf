//! Walks a job from wherever its spool says that it stands: set-up, each unit, tear-down.

mod apps;
mod aspects;
mod command;
mod files;
mod firmware;
mod listed;
mod partner;
mod reboot;
mod recorder;
#[cfg(feature = "relations")]
mod relations;
mod remote;
mod repeats;
mod script;
mod servers;
mod steps;
mod wake;
mod workspace;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use relaylab_protocol::{Action, DEVICE_ROLE, Event, Manifest, Outcome, Properties, Status, Task, UPDATED_ROLE, Unit};

use crate::DeviceConfig;
use crate::calls::{Remote, Surroundings};
use crate::control::Control;
use crate::folders::Folders;
use crate::platform::{self, Strays};
use crate::spool::{Hook, Note, Spool};
pub(crate) use apps::drivers;
use recorder::Recorder;
pub(crate) use wake::Wake;
use workspace::Workspace;

/// What an executor needs from outside. Each call returns early if the job is cancelled.
pub(crate) trait Link: Send + 'static {
    fn remote(&self) -> Option<Remote>;
    /// Waits until the relay knows that the job is taken, and so would not offer it again.
    fn await_acceptance(&self);
    /// Unpacks the job's bundle into `folder`, with nothing left of what was there.
    fn unpack(&self, folder: &Path) -> Result<Manifest, String>;
    fn secrets(&self) -> Result<Properties, String>;
    fn grant(&self, number: u32) -> Vec<Task>;
    /// Waits until the relay has every event so far.
    fn await_delivery(&self, patience: Duration);
    /// For a partner that cannot go on, whose silence the device would otherwise wait out in each test.
    fn resign(&self, _reason: String) {}
}

/// Starts the executor on a thread of its own. The future ends when it does.
pub(crate) fn spawn<L: Link>(
    spool: Arc<Spool>,
    control: Control,
    folders: &Folders,
    device: &DeviceConfig,
    link: L,
) -> io::Result<impl Future<Output = ()> + use<L>> {
    let (folder, boot_id_file) = (folders.job(spool.job.id), device.boot_id_file.clone());
    let around = Surroundings::new(device, link.remote(), control.clone());
    let (done, is_done) = tokio::sync::oneshot::channel::<()>();
    let work = move || {
        let executor =
            Executor { boot: platform::boot_id(boot_id_file.as_deref()), spool, control, around, folder, link: &link };
        if catch_unwind(AssertUnwindSafe(|| executor.run())).is_err() {
            executor.give_up("the agent has a bug; its log has the details".into(), true);
        }
        drop(done);
    };
    std::thread::Builder::new().name("executor".into()).stack_size(relaylab_script::THREAD_STACK_BYTES).spawn(work)?;
    Ok(async move { _ = is_done.await })
}

struct Executor<'a> {
    spool: Arc<Spool>,
    control: Control,
    around: Surroundings,
    folder: PathBuf,
    boot: String,
    link: &'a dyn Link,
}

impl Executor<'_> {
    fn run(&self) {
        let role = &self.spool.job.role;
        if role == UPDATED_ROLE {
            // The bundle holds the update, which may be far larger than the device's work folder.
            let (folder, around) = (self.folder.clone(), self.around.clone());
            return steps::serve(&Workspace::new(folder, Manifest::default(), Properties::new(), &self.spool, around));
        }
        if role != DEVICE_ROLE {
            let reason = match self.open_workspace(false) {
                Ok(workspace) => partner::serve(workspace, role),
                Err((reason, _)) => reason,
            };
            if !self.control.is_cancelled() {
                tracing::error!("cannot be the partner `{role}`: {reason}");
                self.link.resign(reason);
            }
            return;
        }
        let at_start = self.spool.position(Clone::clone);
        let same_boot = at_start.ready_in_boot.as_ref() == Some(&self.boot);
        if at_start.hook.is_some() || at_start.ready_in_boot.is_some() {
            let which = if at_start.hook.is_some() || at_start.finished { Strays::All } else { Strays::OfUnits };
            platform::kill_strays(self.spool.mark(), which, same_boot.then(|| self.spool.folder()));
        }
        if at_start.finished {
            return;
        }
        if let Some(hook) = at_start.hook {
            return self
                .give_up(format!("the agent or the device restarted during the pack's {}", hook_name(hook)), true);
        }
        if at_start.current.is_some() && !at_start.suspended {
            let what = if same_boot { "the agent" } else { "the device" };
            let outcome = Outcome::of_unit(Status::Error, format!("{what} restarted while this unit ran"));
            self.spool.event(Event::Result(Outcome { device_fault: true, ..outcome }));
            self.spool.event(Event::Ended { empty: false });
        }
        // After a power cut the folder's files cannot be trusted; before a planned reboot they were synced.
        let carries_on = same_boot || at_start.suspended;
        let workspace = match self.open_workspace(carries_on && self.folder.is_dir()) {
            Ok(workspace) => workspace,
            Err((reason, device_fault)) => return self.give_up(reason, device_fault),
        };
        self.link.await_acceptance();
        if self.control.is_cancelled() && !carries_on {
            return self.give_up("cancelled".into(), false);
        }
        let is_set_up = carries_on || self.run_hook(&workspace, Hook::Setup);
        if is_set_up {
            match at_start.current.filter(|_| at_start.suspended) {
                Some(task) => self.run_unit(&workspace, &task, Some(!same_boot)),
                None => self.spool.note(&Note::Ready { boot: self.boot.clone() }),
            }
            while let Some(task) = self.start_next_unit() {
                self.run_unit(&workspace, &task, None);
            }
        }
        if !self.control.is_halted() {
            self.run_hook(&workspace, Hook::Teardown);
        }
        self.spool.finish((!is_set_up).then(|| "the pack's set-up failed".into()));
        // A halted job goes on at the next start, and needs its services then.
        if self.spool.position(|position| position.finished) {
            workspace.clean_up();
        }
    }

    /// The error says why, and whether the device is to blame.
    fn open_workspace(&self, keep_files: bool) -> Result<Workspace, (String, bool)> {
        let job = &self.spool.job;
        let secrets =
            if job.has_secrets { self.link.secrets().map_err(|reason| (reason, false))? } else { Properties::new() };
        if let Some(device) = self.around.stand_in.as_deref()
            && let Some(shell) = device.shell()
        {
            shell.reach(device, &self.control.cancelled).map_err(|reason| (reason, !self.control.is_cancelled()))?;
        }
        // The manifest comes with the bundle, which is verified by unpacking it.
        let target = if keep_files { self.folder.with_extension("again") } else { self.folder.clone() };
        let manifest = self.link.unpack(&target).map_err(|reason| (reason, false))?;
        let workspace = Workspace::new(self.folder.clone(), manifest, secrets, &self.spool, self.around.clone());
        workspace.deliver(keep_files).map_err(|reason| (reason, true))?;
        Ok(workspace)
    }

    fn give_up(&self, reason: String, device_fault: bool) {
        let is_in_unit = self.spool.position(|position| position.current.is_some());
        if !self.control.is_cancelled() || is_in_unit || device_fault {
            self.spool.event(Event::Result(Outcome { device_fault, ..Outcome::of_unit(Status::Error, &reason) }));
        }
        if is_in_unit {
            self.spool.event(Event::Ended { empty: false });
        }
        self.spool.finish(Some(reason));
    }

    /// Answers whether the hook succeeded, or the pack has none.
    fn run_hook(&self, workspace: &Workspace, which: Hook) -> bool {
        let manifest = &workspace.manifest;
        let Some(hook) = (if which == Hook::Setup { &manifest.setup } else { &manifest.teardown }) else { return true };
        self.spool.note(&Note::Hook(which));
        if !self.spool.sync() {
            return false;
        }
        let recorder = Recorder::new(self.spool.clone(), workspace.mask.clone(), None);
        // Tear-down runs even when the job is cancelled.
        let stop = if which == Hook::Setup { &self.control.cancelled } else { &self.control.halted };
        let failure = command::run_hook(workspace, hook, stop, &recorder).err();
        recorder.close_output();
        if let Some(message) = &failure {
            let outcome = Outcome::new(Some(format!("({})", hook_name(which))), Status::Error).because(message);
            recorder.result(Outcome { log: recorder.take_log(), ..outcome });
        }
        failure.is_none()
    }

    /// The start is durable before this returns, so a unit that takes the device down is not run again.
    fn start_next_unit(&self) -> Option<Task> {
        let (is_idle, grants) =
            self.spool.position(|position| (position.agenda.is_empty() && !position.drained, position.grants));
        if is_idle && self.spool.job.open_ended && !self.control.is_cancelled() {
            self.spool.note(&Note::Granted(self.link.grant(grants + 1)));
        }
        let next = self.spool.position(|position| position.agenda.peek().map(|task| (task.unit, task.attempt)));
        let (unit, attempt) = next.filter(|_| !self.control.is_cancelled())?;
        self.spool.event(Event::Started { unit, attempt });
        self.spool.sync().then(|| self.spool.position(|position| position.current.clone()))?
    }

    /// `rebooted` is given when the unit was suspended, and says whether the device has booted since.
    fn run_unit(&self, workspace: &Workspace, task: &Task, rebooted: Option<bool>) {
        let recorder = Rc::new(Recorder::new(self.spool.clone(), workspace.mask.clone(), Some(task.clone())));
        if workspace.is_benchmark() && !workspace.is_remote() {
            recorder.record_load();
        }
        let empty = match workspace.manifest.units.get(task.unit as usize) {
            Some(unit) => self.run_action(&UnitRun { workspace, unit, task, recorder: &recorder }, rebooted),
            None => {
                recorder.result(Outcome::of_unit(Status::Error, "the bundle has no such unit"));
                false
            }
        };
        recorder.close_output();
        self.spool.event(Event::Ended { empty });
    }

    /// Answers whether the unit says that it has no tests to run.
    fn run_action(&self, run: &UnitRun<'_>, rebooted: Option<bool>) -> bool {
        if rebooted.is_some() {
            self.spool.note(&Note::Resumed { boot: self.boot.clone() });
        }
        let command = match &run.unit.action {
            Action::Script(script) if rebooted.is_some() => {
                script::resume(run, script, &self.spool, self.spool.position(|position| position.wakes.clone()));
                return false;
            }
            Action::Script(script) => return script::run(run, script, &self.spool),
            Action::Firmware(firmware) => return firmware::run(run, firmware, &self.spool),
            Action::Command(command) if run.workspace.is_remote() => return remote::run(run, command, &self.spool),
            #[cfg(feature = "relations")]
            Action::Relations(relations) => return relations::run(run, relations),
            #[cfg(not(feature = "relations"))]
            Action::Relations(_) => {
                run.recorder.result(Outcome::of_unit(Status::Error, "this agent was built without `relations`"));
                return false;
            }
            Action::Scenario(scenario) => return apps::run_scenario(run, scenario),
            Action::Explore(exploration) => return apps::explore(run, exploration),
            Action::Command(command) => command,
            Action::Page(_) | Action::Ota(_) => {
                run.recorder.result(Outcome::of_unit(
                    Status::Error,
                    "only a browser executes pages, and only a relay OTA tests",
                ));
                return false;
            }
        };
        let trouble = match (&command.reboot, rebooted) {
            (Some(reboot), None) => reboot::restart_device(run, reboot, &self.spool, self.link),
            (_, Some(false)) => Outcome::of_unit(Status::Failed, "the agent restarted, but the device did not reboot"),
            (_, Some(true)) if !self.spool.sync() => return false,
            _ => return command::run(run, command),
        };
        run.recorder.result(Outcome { log: run.recorder.take_log(), ..trouble });
        false
    }
}

/// One attempt at one unit.
struct UnitRun<'a> {
    workspace: &'a Workspace,
    unit: &'a Unit,
    task: &'a Task,
    recorder: &'a Rc<Recorder>,
}

/// Makes the test for whether `task` runs a case of `unit`.
fn chooser(unit: &Unit, task: &Task) -> impl Fn(&str) -> bool + use<> {
    let cases = task.cases.clone();
    let only: std::collections::HashSet<_> = cases.only.iter().cloned().collect();
    let matches = relaylab_protocol::case_matches(&cases.patterns, unit);
    move |case| {
        (cases.patterns.is_empty() || matches(case))
            && (only.is_empty() || only.contains(case))
            && cases.part.is_none_or(|part| part.holds(case))
    }
}

fn hook_name(hook: Hook) -> &'static str {
    match hook {
        Hook::Setup => "set-up",
        Hook::Teardown => "tear-down",
    }
}
