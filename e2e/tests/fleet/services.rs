//! A PostgreSQL server and an S3-compatible server that belong to one test.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use relaylab_e2e::postgres::Postgres;
use relaylab_e2e::{Lab, Output, Process, own_address, until};
use tempfile::TempDir;

/// Two SeaweedFS servers on the same ports break each other, even at different addresses.
static S3_TURN: Mutex<()> = Mutex::new(());

/// SeaweedFS, which checks signatures. It has the bucket `lab`.
pub struct S3 {
    process: Process,
    _folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl S3 {
    /// Puts what reaches it into the lab's environment.
    pub fn start(lab: &mut Lab) -> Self {
        let _turn = S3_TURN.lock().unwrap_or_else(PoisonError::into_inner);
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
        Self { process, _folder: folder, _turn }
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.process.kill();
    }
}
