//! A PostgreSQL server and an S3-compatible server that belong to one test.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use relaylab_e2e::{Lab, Output, Process, Signal, own_address, until};
use tempfile::TempDir;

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
        self.crash();
    }
}

/// SeaweedFS, which checks signatures. It has the bucket `lab`.
pub struct S3 {
    process: Process,
    _folder: TempDir,
}

impl S3 {
    /// Puts what reaches it into the lab's environment.
    pub fn start(lab: &mut Lab) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), own_address());
        let (key, secret, endpoint) = ("relaylab", "a-secret-for-tests", format!("http://{address}:8333"));
        let identity = serde_json::json!({"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]});
        std::fs::write(folder.path().join("s3.json"), serde_json::json!({"identities": [identity]}).to_string())
            .unwrap();
        let mut weed = lab.command("/opt/seaweedfs/bin/weed");
        weed.args(["server", "-dir=.", &format!("-ip={address}"), "-master.telemetry=false", "-master.raftHashicorp"]);
        weed.args([
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
        ]);
        weed.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]);
        let process = Process::spawn(weed.current_dir(&folder).env("TMPDIR", folder.path()), &lab.path("s3.log"));
        until("the bucket", || {
            let mut curl = lab.command("curl");
            curl.args(["--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{key}:{secret}")]);
            curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", "PUT", &format!("{endpoint}/lab")]);
            let is_made = Output::of(&mut curl).code == Some(0);
            std::thread::sleep(std::time::Duration::from_millis(200));
            is_made.then_some(())
        });
        let settings = [
            ("ACCESS_KEY_ID", key),
            ("SECRET_ACCESS_KEY", secret),
            ("ENDPOINT_URL", &endpoint),
            ("ALLOW_HTTP", "true"),
        ];
        lab.env.extend(settings.map(|(name, value)| (format!("AWS_{name}"), value.into())));
        Self { process, _folder: folder }
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.process.kill();
    }
}
