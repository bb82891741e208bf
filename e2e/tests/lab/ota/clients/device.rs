//! A device with one of Debian's update clients, and a micro-agent for the steps.

use std::path::PathBuf;
use std::process::Command;

use relaylab_e2e::{Lab, Output, Process, repository};

/// Where `.ci/install` unpacks them.
const CLIENTS: &str = "/opt/update-clients";
const INPUTS: [&str; 5] = ["artifact", "badly_signed", "unsigned", "wrong_hardware", "wrong_payload"];

/// A relay, an agent for each device, and the updates for this protocol in the folder `artifacts`.
pub fn lab(protocol: &str, devices: &[&str]) -> Lab {
    assert!(PathBuf::from(CLIENTS).is_dir(), "{CLIENTS} is missing; run .ci/install");
    let lab = Lab::start(&[], devices);
    Output::of(with_clients(&lab, "bash", "artifacts").arg(script("artifacts.sh")).arg(protocol)).exits(0);
    lab
}

fn script(name: &str) -> PathBuf {
    repository().join("e2e/tests/lab/ota/clients").join(name)
}

fn with_clients(lab: &Lab, program: &str, folder: &str) -> Command {
    let libraries = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    std::fs::create_dir(lab.path(folder)).unwrap();
    let mut command = lab.command(program);
    command.current_dir(lab.path(folder));
    command.env("PATH", format!("{CLIENTS}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin"));
    command.env("LD_LIBRARY_PATH", format!("{CLIENTS}/usr/{libraries}:{CLIENTS}/{libraries}"));
    command
}

pub struct Device<'a> {
    lab: &'a Lab,
    name: &'a str,
    protocol: &'a str,
    init: Process,
}

impl<'a> Device<'a> {
    pub fn boot(lab: &'a Lab, protocol: &'a str, name: &'a str) -> Self {
        let added = lab.json(&["devices", "add", name, "--ota", protocol]);
        assert_eq!(added["url"], lab.web_url);
        // The death of this thread ends `unshare`, that ends the init, and that ends all else in the namespace.
        let mut command = with_clients(lab, "setpriv", name);
        command.args("--pdeathsig KILL unshare --mount --pid --mount-proc --kill-child bash".split(' '));
        command.arg(script("device.sh")).args([protocol, name, &lab.web_url, added["credential"].as_str().unwrap()]);
        let mut init = Process::spawn(command.arg(lab.path("artifacts")), &lab.path(&format!("{name}.log")));
        init.await_output("the device is ready");
        Self { lab, name, protocol, init }
    }

    /// Runs the conformance pack.
    pub fn conform(&self, options: &[&str]) -> Output {
        self.run(repository().join(format!("test-packs/ota-{}", self.protocol)).to_str().unwrap(), options)
    }

    /// Runs a pack with the conformance pack's properties. `options` may set them again.
    pub fn run(&self, pack: &str, options: &[&str]) -> Output {
        let extension = if self.protocol == "hawkbit" { "swu" } else { "mender" };
        let [installed, control] = ["installed.bin", "control"].map(|file| format!("\"$LAB/{}/{file}\"", self.name));
        let steps = [
            format!("is_old=test ! -e {installed}"),
            format!("is_new=cmp {installed} \"$LAB/artifacts/payload.bin\""),
            format!("trigger=echo start > {control}"),
            format!(
                "go_back=[ ! -e {installed} ] || echo go-back > {control}; while [ -e {installed} ]; do sleep 0.05; done"
            ),
        ];
        let inputs = INPUTS.map(|input| format!("{input}=artifacts/{input}.{extension}"));
        let mut arguments = vec!["run", pack, "--device", self.name];
        arguments.extend(inputs.iter().chain(&steps).flat_map(|property| ["--set", property]));
        self.lab.report(&[&arguments, options].concat())
    }
}

impl Drop for Device<'_> {
    fn drop(&mut self) {
        self.init.kill();
    }
}
