//! PostgreSQL servers, and empty databases on them.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, kill_process};
use tempfile::TempDir;

use crate::{Output, Process, Signal, own_address};

/// The URL of the server that `.ci/with-postgres` has started.
pub fn shared_server() -> String {
    std::env::var("RELAYLAB_TEST_POSTGRES_URL").expect("run this under .ci/with-postgres")
}

/// Answers with the URL of a new schema, which is much quicker to make than a database.
pub fn new_database(server: &str) -> String {
    let schema = format!("lab_{}", fastrand::u64(..));
    Output::of(Command::new("psql").args([server, "-c", &format!("CREATE SCHEMA {schema}")])).exits(0);
    format!("{server}?options[search_path]={schema}")
}

/// A server that belongs to one test.
pub struct Postgres {
    pub url: String,
    address: String,
    process: Option<Process>,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), own_address());
        // PostgreSQL refuses to run as root.
        if rustix::process::geteuid().is_root() {
            Output::of(Command::new("chown").arg("postgres:").arg(folder.path())).exits(0);
        }
        let mut server =
            Self { url: format!("postgres://lab@{address}:15432/postgres"), address, process: None, folder };
        Output::of(server.command("initdb").args(["--username=lab", "--auth=trust", "--encoding=UTF8", "--no-sync"]))
            .exits(0);
        std::fs::write(server.folder.path().join("data/pg_hba.conf"), "host all all 127.0.0.0/8 trust\n").unwrap();
        server.resume();
        server
    }

    fn command(&self, program: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").expect("install Debian's postgresql");
        let programs: PathBuf = versions.map(|version| version.unwrap().path().join("bin")).max().unwrap();
        let (mut command, owner) = (Command::new(programs.join(program)), self.folder.path().metadata().unwrap());
        command.uid(owner.uid()).gid(owner.gid()).current_dir(&self.folder).args(["-D", "data"]);
        command
    }

    /// With no checkpoint, so that it has to recover from its log.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal(Signal::QUIT);
            process.exit_code();
        }
    }

    /// Signals the server and then its children, each of which leads a process group of its own.
    pub fn signal(&mut self, signal: Signal) {
        let Some(process) = &mut self.process else { return };
        process.signal(signal);
        let children = Output::of(Command::new("pgrep").args(["--parent", &process.id().to_string()])).stdout;
        for child in children.lines().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
            let _it_may_have_ended = kill_process(child, signal);
        }
    }

    pub fn resume(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-h", &self.address, "-p", "15432", "-k", ""]).env("LC_ALL", "C");
        self.process
            .insert(Process::spawn(&mut command, &self.folder.path().join("log")))
            .await_output("ready to accept");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.signal(Signal::CONT);
        self.crash();
    }
}
