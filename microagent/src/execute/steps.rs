//! The device's side of an OTA job: the commands that show, or change, what state it is really in.

use std::path::{Component, Path};
use std::time::{Duration, Instant};

use relaylab_protocol::{CappedLog, DEVICE_ROLE, STEP_TOPIC, StepNews, StepOrder, limits};
use relaylab_script::Inbound;
use uuid::Uuid;

use super::{Workspace, command};
use crate::platform::{self, Exit, Supervision};
use crate::uplink::LONGEST_PAUSE;

const LOOK_FOR_CANCEL: Duration = Duration::from_millis(50);

/// Returns when the job is over. What steps have started is left running, as it may be the update client.
pub(super) fn serve(workspace: &Workspace) {
    let (control, shift) = (&workspace.around.control, Uuid::new_v4());
    tell(workspace, StepNews::Ready { shift });
    while !control.is_cancelled() {
        let Some(Inbound::Mail(mail)) = control.inbox.take(LOOK_FOR_CANCEL) else { continue };
        let order = serde_json::from_value::<StepOrder>(mail.body).ok().filter(|_| mail.from == "relay");
        let Some(order) = order.filter(|order| order.shift == shift) else { continue };
        tell(workspace, StepNews::Began { key: order.key });
        let mut output = CappedLog::new(limits::MESSAGE_BYTES / 2);
        let news = match run(workspace, &order, &mut output) {
            Ok(failure) => StepNews::Ended { key: order.key, failure, output: output.take().text().into() },
            Err(cause) => StepNews::NotStarted { key: order.key, cause },
        };
        if !control.is_cancelled() {
            tell(workspace, news);
        }
    }
}

fn tell(workspace: &Workspace, news: StepNews) {
    let Some(remote) = &workspace.around.remote else { return };
    let send = remote.send_mail(DEVICE_ROLE, STEP_TOPIC, serde_json::json!(news), LONGEST_PAUSE);
    if let Some(Err(error)) = workspace.wait(send) {
        tracing::warn!("cannot report on a step: {error}");
    }
}

/// Answers with how the command failed, if it did.
fn run(workspace: &Workspace, order: &StepOrder, output: &mut CappedLog) -> Result<Option<String>, String> {
    let unwritable = |error| format!("cannot write to {}: {error}", workspace.root.display());
    std::fs::create_dir_all(&workspace.root).map_err(unwritable)?;
    let stays_inside = |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    for (name, bytes) in order.files.iter().filter(|(name, _)| stays_inside(name)) {
        let path = workspace.root.join(name);
        // An earlier step may still be running it.
        if !path.exists() {
            path.parent().map(std::fs::create_dir_all).transpose().map_err(unwritable)?;
            platform::write_executable(&path, &bytes.0).map_err(unwritable)?;
        }
    }
    let supervision = Supervision {
        deadline: Instant::now() + order.timeout.as_duration(),
        cancelled: &workspace.around.control.cancelled,
        leader: workspace.leader(),
        separate_stderr: false,
        spare_children: true,
    };
    let variables: Vec<_> = order.variables.clone().into_iter().collect();
    match command::supervise(workspace, &order.argv, &variables, &supervision, &mut |_, bytes| output.push(bytes))? {
        Exit::Code(0) => Ok(None),
        Exit::TimedOut => Ok(Some(format!("timed out after {}", order.timeout))),
        exit => Ok(Some(exit.to_string())),
    }
}
