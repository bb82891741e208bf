//! A lab of real processes on loopback, for tests. Everything that it starts is killed when it is dropped.

mod browser;
mod http;
pub mod manual;
pub mod ota;
mod output;
pub mod postgres;
mod process;
mod units;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use relaylab_client::Client;
use relaylab_protocol::Token;
use serde_json::Value;
use tempfile::TempDir;

pub use http::call;
pub use output::Output;
pub use process::{Process, Signal, is_alive};
pub use units::{gate, unit};

pub const ADMIN_TOKEN: &str = "admin-token-for-tests";
pub const ENROLL_TOKEN: &str = "enroll-token-for-tests";
/// Generous, as it is reached only by a test that fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// The checkout's root.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// One of the project's programs, built on first use unless `RELAYLAB_BIN` names a folder of them.
pub fn binary(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("RELAYLAB_BIN").map(PathBuf::from).unwrap_or_else(|| {
            let mut build = Command::new(env!("CARGO"));
            // What Cargo tells a test about its own package would make some build scripts run again.
            let is_ours =
                |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|start| name.starts_with(start));
            std::env::vars().filter(|(name, _)| is_ours(name)).for_each(|(name, _)| _ = build.env_remove(name));
            // With an example among the targets, features resolve as for the tests, and no library is compiled twice.
            build.args(["build", "--quiet", "--workspace", "--bins", "--example", "bench"]);
            let built = build.current_dir(repository()).status();
            assert!(built.unwrap().success(), "the programs do not build");
            let mut describe = Command::new(env!("CARGO"));
            describe.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(repository());
            let workspace: Value = serde_json::from_str(&Output::of(&mut describe).stdout).unwrap();
            Path::new(workspace["target_directory"].as_str().unwrap()).join("debug")
        })
    });
    FOLDER.join(name)
}

/// Waits for a condition to give a value.
#[track_caller]
pub fn until<T>(what: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A loopback address for one server, so that nothing else takes its ports while it is down.
pub fn own_address() -> String {
    format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

/// A scratch folder and an environment. Until a relay is started, the harness uses its embedded lab.
pub struct Lab {
    pub env: BTreeMap<String, String>,
    /// The main listener and the device-web listener, once a relay has started.
    pub url: String,
    pub web_url: String,
    pub relay_options: Vec<String>,
    relay: Option<Process>,
    agents: BTreeMap<String, Process>,
    folder: TempDir,
}

impl Default for Lab {
    fn default() -> Self {
        let folder = tempfile::Builder::new().prefix("relaylab-").tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        let programs = format!("{}:{}", path("bin"), std::env::var("PATH").unwrap());
        let env = [("RELAYLAB_DATA_DIR", path("embedded")), ("XDG_CONFIG_HOME", path("config")), ("PATH", programs)];
        let env = env.map(|(name, value)| (name.into(), value)).into();
        let (url, web_url) = Default::default();
        Self { env, url, web_url, relay: None, relay_options: Vec::new(), agents: BTreeMap::new(), folder }
    }
}

impl Lab {
    /// Signed in, with no relay yet.
    pub fn with_tokens() -> Self {
        let mut lab = Self::default();
        for (name, value) in [("ADMIN_TOKEN", ADMIN_TOKEN), ("ENROLL_TOKEN", ENROLL_TOKEN), ("TOKEN", ADMIN_TOKEN)] {
            lab.env.insert(format!("RELAYLAB_{name}"), value.into());
        }
        lab
    }

    /// A relay with extra `options`, and these agents, idle. With `RELAYLAB_TEST_DATABASE=postgres`, it is on that.
    pub fn start(options: &[&str], agents: &[&str]) -> Self {
        let mut lab = Self::with_tokens();
        lab.relay_options.extend(options.iter().map(|option| option.to_string()));
        if std::env::var("RELAYLAB_TEST_DATABASE").is_ok_and(|database| database == "postgres") {
            lab.env.insert("RELAYLAB_DATABASE_URL".into(), postgres::new_database(&postgres::shared_server()));
        }
        lab.start_relay();
        agents.iter().for_each(|name| lab.start_agent(name, &[]));
        agents.iter().for_each(|name| lab.await_state(name, "idle"));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    pub fn write_program(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::set_permissions(self.write(name, contents), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// A file in the lab's folder, or nothing if it is missing.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into()
    }

    /// Writes a pack, and answers with its folder. `$LAB` in its commands is the lab's folder.
    pub fn pack(&self, name: &str, manifest: &str, files: &[(&str, &str)]) -> String {
        self.write(&format!("{name}/pack.toml"), format!("name = \"{name}\"\nversion = \"1.0.0\"\n{manifest}"));
        files.iter().for_each(|(file, contents)| _ = self.write(&format!("{name}/{file}"), contents));
        self.path(name).display().to_string()
    }

    /// Any program, with the lab's environment in place of the user's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let is_foreign = |name: &str| name.starts_with("RELAYLAB_") || name.to_lowercase().ends_with("_proxy");
        std::env::vars().filter(|(name, _)| is_foreign(name)).for_each(|(name, _)| _ = command.env_remove(name));
        command.envs(&self.env).env("LAB", self.folder.path()).current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    /// Starts one of the project's programs, with its output in the file `log`.
    pub fn spawn(&self, program: &str, arguments: &[&str], log: &str) -> Process {
        Process::spawn(self.command(binary(program)).args(arguments), &self.path(log))
    }

    /// Starts the relay, on the same addresses if it has run before.
    pub fn start_relay(&mut self) {
        let own = || format!("{}:0", own_address());
        let [listen, web] =
            [&self.url, &self.web_url].map(|url| url.split("://").nth(1).map_or_else(own, String::from));
        let mut arguments = vec!["--listen", &listen, "--web-listen", &web, "--data-dir", "relay"];
        arguments.extend(self.relay_options.iter().map(String::as_str));
        let mut relay = self.spawn("relay", &arguments, "relay.log");
        let log = relay.await_output("Join a device");
        let after = |label: &str| log.split(label).nth(1).unwrap().split_whitespace().next().unwrap().to_owned();
        (self.url, self.web_url) = (after("serving on"), after("Device-web:"));
        self.env.insert("RELAYLAB_URL".into(), self.url.clone());
        self.relay = Some(relay);
    }

    pub fn relay(&mut self) -> &mut Process {
        self.relay.as_mut().unwrap()
    }

    /// Starts an agent, with the state that it had if it has run before.
    pub fn start_agent(&mut self, name: &str, options: &[&str]) {
        self.start_device("microagent", name, options);
    }

    /// Starts a partner, and waits until it is idle.
    pub fn start_partner(&mut self, name: &str, options: &[&str]) {
        self.start_device("partner-agent", name, options);
        self.await_state(name, "idle");
    }

    fn start_device(&mut self, program: &str, name: &str, options: &[&str]) {
        let state = format!("agent-{name}");
        let arguments = [&["--relay", &self.url, "--name", name, "--state-dir", &state], options].concat();
        self.agents.insert(name.into(), self.spawn(program, &arguments, &format!("{state}.log")));
    }

    pub fn relay_id(&self) -> u32 {
        self.relay.as_ref().unwrap().id()
    }

    pub fn agent(&mut self, name: &str) -> &mut Process {
        self.agents.get_mut(name).unwrap()
    }

    pub fn harness(&self, arguments: &[&str]) -> Output {
        Output::of(self.command(binary("harness")).args(arguments))
    }

    /// Runs a command of the harness that takes `--json FILE`, and reads the report.
    pub fn report(&self, arguments: &[&str]) -> Output {
        let (command, rest) = arguments.split_first().unwrap();
        let file = format!("report-{}.json", fastrand::u64(..));
        self.harness(&[&[command, "--json", &file], rest].concat()).with_report(&self.read(&file))
    }

    /// Runs a command of the harness that prints JSON.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let output = self.harness(&[arguments, &["--json"]].concat());
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON in {output}"))
    }

    /// Starts a run without following it, and answers with its number.
    #[track_caller]
    pub fn detach(&self, arguments: &[&str]) -> String {
        self.harness(&[&["run", "--detach"], arguments].concat()).exits(0).stdout.trim().into()
    }

    pub fn device(&self, name: &str) -> Value {
        self.json(&["devices"])
            .as_array()
            .unwrap()
            .iter()
            .find(|device| device["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn await_state(&self, device: &str, state: &str) {
        until(&format!("{device} to be {state}"), || (self.device(device)["state"] == state).then_some(()));
    }

    /// How many tests of the latest run have passed so far.
    pub fn passes(&self) -> u64 {
        self.json(&["runs"])[0]["summary"]["passed"].as_u64().unwrap_or(0)
    }

    #[track_caller]
    pub fn await_passes(&self, count: u64) {
        until("results to be stored", || (self.passes() >= count).then_some(()));
    }

    /// Waits for a test to make a file in the lab's folder.
    #[track_caller]
    pub fn await_file(&self, name: &str) {
        until(name, || self.path(name).exists().then_some(()));
    }

    pub fn client(&self, token: &str) -> Client {
        Client::new(&self.url, Token::from(token)).unwrap()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for process in self.relay.iter().chain(self.agents.values()) {
                eprintln!("{process}");
            }
        }
        self.agents.clear();
    }
}
