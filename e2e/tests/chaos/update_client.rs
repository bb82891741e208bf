//! An update client that no fault of the lab's puts off, and that notes what it installs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use relaylab_e2e::Lab;
use relaylab_e2e::ota::http::try_call;
use relaylab_e2e::ota::scripted::{ARTIFACT, Device};

use crate::workload::{EXECUTIONS, Kind, Unit};

const POLLING: Duration = Duration::from_millis(50);
const INSTALLING: Duration = Duration::from_millis(100);

/// It stops when it is dropped.
pub struct UpdateClient {
    _running: Sender<()>,
}

struct Installer {
    device: Device,
    units: Vec<Unit>,
    executions: File,
    /// By address, which each offer has its own of.
    taken: BTreeSet<String>,
}

impl UpdateClient {
    pub fn start(lab: &Lab, name: &str, protocol: &str, origin: &str, units: &[Unit]) -> Self {
        let mut device = Device::add(lab, name, protocol);
        device.origin = origin.into();
        let executions = File::options().create(true).append(true).open(lab.path(EXECUTIONS)).unwrap();
        let mut installer = Installer { device, units: units.into(), executions, taken: BTreeSet::new() };
        let (running, stopped) = channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(POLLING) == Err(RecvTimeoutError::Timeout) {
                installer.poll();
            }
        });
        Self { _running: running }
    }
}

impl Installer {
    /// Whatever gets lost is made up for in a later poll, as the update stays on offer until it is reported on.
    fn poll(&mut self) -> Option<u16> {
        let update = self.device.try_poll()?;
        let unit = self.units.iter().find(|unit| update.download.rsplit('/').next() == Some(&unit.name)).unwrap();
        if !self.taken.contains(&update.download) {
            try_call("GET", &update.download, None, "").filter(|reply| reply.body == ARTIFACT.as_bytes())?;
            let note = |what| {
                (&self.executions).write_all(format!("{} {} {what}\n", self.device.name, unit.name).as_bytes()).unwrap()
            };
            note("start");
            std::thread::sleep(INSTALLING);
            if unit.passes[0] {
                note("end");
            }
            self.taken.insert(update.download);
        }
        let claims_success = unit.passes[0] || unit.kind == Kind::VerifiedUpdate;
        self.device.try_report(&update.reports, if claims_success { "success" } else { "failure" }, "")
    }
}
