//! A job's test servers, as its units and commands see them.

use std::cell::OnceCell;
use std::time::Duration;

use relaylab_pack::variable_name;
use relaylab_protocol::{JobServers, Outcome, Settlement, Status};

use super::{Recorder, Workspace};
use crate::calls::Order;
use crate::ctl::CtlListener;

/// As for a script's orders. A longer outage may be what made the command run out of time.
const SETTLING_PATIENCE: Duration = Duration::from_secs(10);

const SILENCE: &str = "the relay did not answer";

/// The servers for the length of one command unit.
pub(super) struct CommandServers {
    pub servers: JobServers,
    pub variables: Vec<(String, String)>,
    ctl: CtlListener,
    outage: OnceCell<&'static str>,
}

impl Workspace {
    /// `None` if the pack has none. Asked before each unit, as a relay that has restarted must start them again.
    pub fn servers(&self) -> Result<Option<JobServers>, String> {
        let Some(remote) = self.around.remote.as_ref().filter(|_| !self.manifest.servers.is_empty()) else {
            return Ok(None);
        };
        let started = self.wait(remote.start_servers()).ok_or("cancelled")?;
        started.map(Some).map_err(|error| format!("cannot start the test servers: {error}"))
    }

    pub fn command_servers(&self) -> Result<Option<CommandServers>, String> {
        let Some((servers, remote)) = self.servers()?.zip(self.around.remote.clone()) else { return Ok(None) };
        let begun = self.wait(remote.control(&servers, Order::begin())).ok_or("cancelled")?;
        begun.map_err(|error| format!("the test servers: {}", error.message))?;
        let folder = self.lab_folder()?;
        let cannot = |error: std::io::Error| format!("cannot prepare RELAYLAB_CTL in {}: {error}", folder.display());
        let ctl = self
            .wait(CtlListener::start(folder.clone(), remote, servers.clone()))
            .ok_or("cancelled")?
            .map_err(cannot)?;
        let mut variables = ctl.variables.to_vec();
        for (name, address) in &servers.servers {
            let parts =
                [("HOST", address.host.clone()), ("PORT", address.port.to_string()), ("URL", address.url.clone())];
            variables
                .extend(parts.map(|(part, value)| (format!("RELAYLAB_SERVER_{}_{part}", variable_name(name)), value)));
        }
        if let Some(pem) = &servers.authority {
            let file = folder.join("authority.pem");
            std::fs::write(&file, pem).map_err(cannot)?;
            variables.push(("RELAYLAB_TEST_CA".into(), file.display().to_string()));
        }
        Ok(Some(CommandServers { servers, variables, ctl, outage: OnceCell::new() }))
    }
}

impl CommandServers {
    /// Turns failures into errors if the servers have been out of reach, as that may be their cause.
    pub fn excuse(&self, workspace: &Workspace, outcomes: &mut [Outcome]) {
        let has_failure = outcomes.iter().any(|outcome| outcome.status == Status::Failed);
        if has_failure && let Some(outage) = self.outage(workspace) {
            outcomes.iter_mut().for_each(|outcome| outcome.excuse(&format!("the test servers: {outage}")));
        }
    }

    fn outage(&self, workspace: &Workspace) -> Option<&'static str> {
        if let Some(known) = self.outage.get().copied().or(self.ctl.was_slow().then_some(SILENCE)) {
            return Some(known);
        }
        let present = workspace.around.remote.as_ref()?.start_servers();
        let outage = match workspace.wait(async { tokio::time::timeout(SETTLING_PATIENCE, present).await })? {
            Ok(Ok(present)) if present.instance == self.servers.instance => return None,
            Ok(_) => "the relay has restarted or was lost",
            Err(_) => SILENCE,
        };
        Some(self.outage.get_or_init(|| outage))
    }

    /// Adds the servers' log to the unit's, and answers with what they hold against it.
    pub fn settle(&self, workspace: &Workspace, recorder: &Recorder) -> Option<Outcome> {
        let settle = workspace.around.remote.as_ref()?.control(&self.servers, Order::default());
        let settled: Result<Settlement, _> =
            match workspace.wait(async { tokio::time::timeout(SETTLING_PATIENCE, settle).await })? {
                Ok(Ok(settlement)) => serde_json::from_value(settlement).map_err(|error| error.to_string()),
                Ok(Err(error)) => Err(error.message),
                Err(_) => Err(SILENCE.into()),
            };
        let Settlement { mut unmet, mut log } = match settled {
            Ok(settlement) => settlement,
            Err(message) => return Some(Outcome::of_unit(Status::Error, format!("the test servers: {message}"))),
        };
        recorder.mask.text(&mut log);
        recorder.output(log.as_bytes());
        unmet.extend(self.ctl.refusal());
        (!unmet.is_empty()).then(|| Outcome::of_unit(Status::Failed, unmet.join("\n")))
    }
}
