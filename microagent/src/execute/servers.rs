//! A job's test servers, as its units and commands see them.

use relaylab_pack::variable_name;
use relaylab_protocol::{JobServers, Outcome, Settlement, Status};

use super::{Recorder, Workspace};
use crate::calls::Order;
use crate::ctl::CtlListener;

/// The servers for the length of one command unit.
pub(super) struct CommandServers {
    pub servers: JobServers,
    pub variables: Vec<(String, String)>,
    _ctl: CtlListener,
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
        Ok(Some(CommandServers { servers, variables, _ctl: ctl }))
    }
}

impl CommandServers {
    /// Adds the servers' log to the unit's, and answers with what they hold against it.
    pub fn settle(&self, workspace: &Workspace, recorder: &Recorder) -> Option<Outcome> {
        let settle = workspace.around.remote.as_ref()?.control(&self.servers, Order::default());
        let settled: Result<Settlement, _> = match workspace.wait(settle)? {
            Ok(settlement) => serde_json::from_value(settlement).map_err(|error| error.to_string()),
            Err(error) => Err(error.message),
        };
        let Settlement { unmet, mut log } = match settled {
            Ok(settlement) => settlement,
            Err(message) => return Some(Outcome::of_unit(Status::Error, format!("the test servers: {message}"))),
        };
        recorder.mask.text(&mut log);
        recorder.output(log.as_bytes());
        (!unmet.is_empty()).then(|| Outcome::of_unit(Status::Failed, unmet.join("\n")))
    }
}
