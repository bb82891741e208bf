//! A partner's side of a job: a script context that answers the calls of the device under test.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use relaylab_protocol::{CappedLog, Millis, limits};
use relaylab_script::{Inbound, Observer, Purpose, Report, ScriptUnit};
use serde::Deserialize;
use serde_json::Value;

use super::Workspace;
use crate::calls::{CallError, CallResult, Calls, parse};
use crate::platform::{self, Exit, Leader, Stream, Supervision};

const MEMORY_BYTES: usize = 64 << 20;
/// It serves until the job is over.
const NO_TIME_OUT: Duration = Duration::from_secs(366 * 86_400);

struct PartnerObserver {
    workspace: Rc<Workspace>,
    calls: Calls,
    last_words: Cell<String>,
}

/// Returns when the job is over, or else with why the pack's scripts cannot go on.
pub(super) fn serve(workspace: Workspace, role: &str) -> String {
    let (operations, workspace) = (workspace.manifest.partner.clone(), Rc::new(workspace));
    let servers = workspace.servers().unwrap_or_default();
    let mut host_data = workspace.host_data(servers.as_ref());
    host_data["role"] = role.into();
    host_data["commands"] = Vec::from_iter(operations.commands.into_keys()).into();
    let unit = ScriptUnit {
        root: &workspace.root,
        files: &operations.scripts,
        host_data,
        purpose: Purpose::Partner,
        timeout: NO_TIME_OUT,
        memory_bytes: MEMORY_BYTES,
        cancelled: workspace.around.control.cancelled.clone(),
    };
    let calls = Calls::new(workspace.around.clone(), servers, workspace.mask.clone());
    let observer = Rc::new(PartnerObserver { workspace: workspace.clone(), calls, last_words: Cell::default() });
    relaylab_script::run(&unit, observer.clone());
    workspace.clean_up();
    format!("the pack's partner scripts stopped: {}", observer.last_words.take())
}

impl PartnerObserver {
    /// The command gets the call's arguments as JSON, and each by itself. What it prints is the answer.
    fn command(&self, json: &str) -> CallResult<impl FnOnce() -> CallResult + Send + use<>> {
        #[derive(Deserialize)]
        struct Request {
            operation: String,
            values: BTreeMap<String, Value>,
            timeout: Millis,
        }

        let Request { operation, values, timeout } = parse(json)?;
        let argv = self.workspace.manifest.partner.commands.get(&operation).cloned().unwrap_or_default();
        let mut command = self.workspace.command(&argv);
        command.env("RELAYLAB_ARGUMENTS", serde_json::json!(values).to_string());
        for (name, value) in values {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            command.env(format!("RELAYLAB_ARG_{}", relaylab_pack::variable_name(&name)), text);
        }
        self.workspace.leader();
        let cancelled: Arc<AtomicBool> = self.workspace.around.control.cancelled.clone();
        Ok(move || {
            let (deadline, leader) = (Instant::now() + timeout.as_duration(), &Leader::default());
            let supervision =
                Supervision { deadline, cancelled: &cancelled, leader, separate_stderr: true, spare_children: true };
            let [mut out, mut err] = [limits::MAIL_BYTES / 8, limits::MESSAGE_BYTES / 2].map(CappedLog::new);
            let mut keep = |stream, bytes: &[u8]| if stream == Stream::Out { &mut out } else { &mut err }.push(bytes);
            match platform::supervise(command, &supervision, &mut keep) {
                Ok(Exit::Code(0)) => Ok(out.take().text().trim_end().into()),
                Ok(exit) => Err(CallError { message: format!("it {exit}\n{}", err.take().text()), code: "command" }),
                Err(error) => Err(CallError::lab(format!("cannot run {argv:?}: {error}"))),
            }
        })
    }
}

impl Observer for PartnerObserver {
    fn is_chosen(&self, _: &str) -> bool {
        false
    }

    fn conceal(&self, _: &mut String) {}

    fn report(&self, report: Report) {
        if let Report::Result(outcome) = report {
            self.last_words.set(outcome.message.unwrap_or_default());
        }
    }

    fn ask(&self, _: &str, _: Option<String>, _: Option<String>) -> bool {
        false
    }

    fn can(&self, operation: &str) -> bool {
        operation == "exec" || self.calls.can(operation)
    }

    fn call(&self, id: u32, operation: &str, json: &str) {
        if operation != "exec" {
            return self.calls.start(id, operation, json);
        }
        let command = self.command(json);
        self.calls.spawn(id, async move { tokio::task::spawn_blocking(command?).await.map_err(CallError::lab)? });
    }

    fn wait(&self, longest: Duration) -> Option<Inbound> {
        self.workspace.around.control.inbox.take(longest)
    }
}
