//! The process under load.

use std::fs::File;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relaylab_client::Client;
use relaylab_protocol::{Digest, RunsQuery, Token};
use tempfile::TempDir;

/// Linux counts processor time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

pub struct Server {
    pub is_relay: bool,
    pub url: String,
    token: Token,
    command: Command,
    child: Child,
    folder: TempDir,
}

impl Server {
    pub fn relay(tls: bool, options: &[String]) -> Result<Self> {
        let (folder, mut token) = (tempfile::tempdir()?, Token::generate(None));
        let mut command = Command::new(std::env::current_exe()?.with_file_name("relay"));
        // An address of its own, so that no connection takes its port during a restart.
        let address = format!("127.{}.{}.1:7070", fastrand::u8(1..), fastrand::u8(..));
        command.args(["--listen", &address, "--data-dir", "data"]).args(options);
        command.env_clear().env("RELAYLAB_ADMIN_TOKEN", &token.secret).env("RELAYLAB_LOG", "warn");
        if tls {
            let pair = rcgen::generate_simple_self_signed(["localhost".into()])?;
            std::fs::write(folder.path().join("tls.pem"), pair.cert.pem() + &pair.signing_key.serialize_pem())?;
            command.args(["--tls-cert", "tls.pem", "--tls-key", "tls.pem"]);
            token.pin = Some(Digest::of(pair.cert.der()));
        }
        Self::start(true, command, token, folder)
    }

    pub fn bare() -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["bare", "."]);
        Self::start(false, command, Token::generate(None), tempfile::tempdir()?)
    }

    fn start(is_relay: bool, mut command: Command, token: Token, folder: TempDir) -> Result<Self> {
        let child = command.current_dir(&folder).stderr(File::create(folder.path().join("log"))?).spawn();
        let child = child.context("cannot start the server; build `relay` beside this program")?;
        let mut server = Self { is_relay, url: String::new(), token, command, child, folder };
        server.url = server.await_address()?;
        Ok(server)
    }

    fn await_address(&mut self) -> Result<String> {
        loop {
            let log = std::fs::read_to_string(self.folder.path().join("log"))?;
            if let Some((url, _)) = log.split_once("serving on ").and_then(|(_, rest)| rest.split_once('\n')) {
                return Ok(url.into());
            }
            ensure!(self.child.try_wait()?.is_none(), "the server did not start: {log}");
            std::thread::sleep(TICK);
        }
    }

    /// As `kill -9` and a supervisor would.
    pub fn crash_and_restart(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        self.child = self.command.stderr(File::create(self.folder.path().join("log"))?).spawn()?;
        self.await_address().map(drop)
    }

    pub fn admin(&self) -> Result<Client> {
        Ok(Client::new(&self.url, self.token.clone())?)
    }

    /// Kills the relay, and checks that it then has exactly the results and the ended runs that it acknowledged.
    pub async fn check_stored(&mut self, results: u64, ended_runs: u64) -> Result<()> {
        if !self.is_relay {
            return Ok(());
        }
        self.crash_and_restart()?;
        let (admin, mut page, mut stored) =
            (self.admin()?, RunsQuery { limit: Some(1000), ..RunsQuery::default() }, (0, 0));
        loop {
            let runs = admin.runs(&page).await?;
            let Some(last) = runs.last() else { break };
            page.before = Some(last.id);
            stored.0 += runs.iter().map(|run| run.summary.passed).sum::<u64>();
            stored.1 +=
                runs.iter().filter(|run| run.end.is_some_and(|end| end.verdict.exit_code() == 0)).count() as u64;
        }
        ensure!(
            stored == (results, ended_runs),
            "{results} results and {ended_runs} runs passed, but it has {stored:?}"
        );
        Ok(())
    }

    pub fn peak_mib(&self) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        Ok(kib.context("no VmHWM")?.parse::<u64>()? / 1024)
    }

    pub fn processor_time(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let user_and_system = stat.split_whitespace().skip(13).take(2).map(str::parse::<u32>);
        Ok(TICK * user_and_system.sum::<Result<u32, _>>()?)
    }

    pub fn open_sockets(&self) -> Result<usize> {
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.flatten();
        let targets = files.filter_map(|file| std::fs::read_link(file.path()).ok());
        Ok(targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count())
    }

    pub fn database_bytes(&self) -> Option<u64> {
        Some(self.folder.path().join("data/relaylab.db").metadata().ok()?.len())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
