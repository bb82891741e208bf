//! The line that `harness join --linux` prints.

use relaylab_e2e::{Output, binary, is_alive, repository, until};

use super::*;

/// A relay with a certificate of its own making, which serves `build` as this machine's agent.
fn secure_lab(build: &[u8]) -> (Lab, Process) {
    let mut lab = Lab::default();
    lab.write(&format!("agents/{}-unknown-linux-musl/microagent", std::env::consts::ARCH), build);
    let arguments = ["--listen", "0.0.0.0:0", "--data-dir", "relay", "--agents-dir", "agents"];
    let mut relay = lab.spawn("relay", &arguments, "relay.log");
    let log = relay.await_output("Join a device");
    lab.url = log.split("serving on").nth(1).unwrap().split_whitespace().next().unwrap().into();
    assert!(lab.url.starts_with("https://"));
    lab.env
        .extend([("RELAYLAB_URL".into(), lab.url.clone()), ("RELAYLAB_TOKEN".into(), lab.read("relay/admin-token"))]);
    (lab, relay)
}

/// The space in the folder's name also keeps the script from installing a service on the machine that runs the tests.
fn paste(lab: &Lab, line: &str, folder: &str) -> Output {
    let mut shell = lab.command("sh");
    shell.env_clear().env("PATH", "/usr/bin:/bin").env("RELAYLAB_AGENT_DIR", lab.path(&format!("{folder} folder")));
    Output::of(shell.args(["-c", line]))
}

/// The debug build is large, so what is served is a script that runs it.
fn small_build() -> Vec<u8> {
    format!("#!/bin/sh\nexec '{}' \"$@\"\n", binary("microagent").display()).into()
}

struct Detached(String);

impl Drop for Detached {
    fn drop(&mut self) {
        _ = std::process::Command::new("sh").args(["-c", &format!("kill {}", self.0)]).status();
        until("the agent's end", || (!is_alive(&self.0)).then_some(()));
    }
}

#[test]
#[ignore = "needs curl"]
fn the_line_joins_one_device_over_tls_and_leaves_no_token_there() {
    let (lab, _relay) = secure_lab(&small_build());
    let line = lab.shell(&example("devices", "sh", "harness join").replace("pi-1", "pi")).stdout;
    assert_eq!(line.lines().count(), 1);
    let joined = paste(&lab, &line, "it's the").exits(0).says("Joined").stdout;
    let _agent = Detached(joined.split("process ").nth(1).unwrap().split(',').next().unwrap().into());
    lab.await_state("pi", "idle");
    let smoke = repository().join("test-packs/smoke").display().to_string();
    assert_eq!(lab.report(&["run", &smoke, "--device", "rack"]).exits(0).count("passed"), 20);
    assert!(!lab.read("it's the folder/start").contains("rl_"));

    paste(&lab, &line, "it's the").exits(1).says("has joined already");
    paste(&lab, &line, "second").exits(1).says("already enrolled");
    paste(&lab, &line.replace("--name pi", "--name other"), "third").exits(1).says("enrols only the device pi");
}

#[test]
#[ignore = "needs curl"]
fn nothing_runs_that_differs_from_what_the_line_vouches_for() {
    let (lab, _relay) = secure_lab(&small_build());
    let line = lab.harness(&["join", "--linux"]).exits(0).stdout;
    let partner = lab.harness(&["join", "--linux", "--partner"]).exits(0).stdout;
    paste(&lab, &partner, "a").exits(1).says("partner-agent; put that build in the relay's --agents-dir");

    // The relay takes a file of the same size and time for the same, so only the device can notice.
    let build = lab.path(&format!("agents/{}-unknown-linux-musl/microagent", std::env::consts::ARCH));
    let written = build.metadata().unwrap().modified().unwrap();
    std::fs::write(&build, vec![b'#'; small_build().len()]).unwrap();
    std::fs::File::open(&build).unwrap().set_modified(written).unwrap();
    paste(&lab, &line, "a").exits(1).says("does not match its checksum");
    std::fs::write(&build, "#!/bin/sh\n").unwrap();
    paste(&lab, &line, "a").exits(1).says("has changed");
    assert_eq!(std::fs::read_dir(lab.path("a folder")).unwrap().count(), 0);
}

#[test]
fn only_an_admin_gets_a_line_and_only_from_a_relay_with_builds() {
    let lab = Lab::start(&["--agents-dir", "agents"], &[]);
    lab.harness(&["join", "--linux"]).exits(2).says("start it with --agents-dir");
    lab.write("agents/aarch64-unknown-linux-musl/microagent", "");
    let tester = lab.harness(&["token", "create", "t", "--role", "tester"]).exits(0).stdout;
    let asked =
        Output::of(lab.command(binary("harness")).args(["join", "--linux"]).env("RELAYLAB_TOKEN", tester.trim()));
    asked.exits(2).says("only an admin");
}
