//! A job's folder, and the environment that its commands run in.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use relaylab_protocol::{Facts, JobServers, Manifest, Outcome, Properties, Status};

use super::remote::Contact;
use crate::calls::Surroundings;
use crate::mask::Mask;
use crate::platform::{self, JOB_VARIABLE, Leader};
use crate::spool::Spool;

const DEVICE_VARIABLE: &str = "RELAYLAB_DEVICE";

pub(super) struct Workspace {
    pub root: PathBuf,
    pub manifest: Manifest,
    /// The pack's, the run's and the secret ones.
    pub properties: Properties,
    pub mask: Mask,
    pub around: Surroundings,
    /// What its processes are found by.
    pub job: uuid::Uuid,
    pub contact: Contact,
    job_variables: [(&'static str, String); 3],
    lab_variables: Vec<OsString>,
    spool_folder: PathBuf,
    leader: OnceCell<Leader>,
}

impl Workspace {
    pub fn new(root: PathBuf, manifest: Manifest, secrets: Properties, spool: &Spool, around: Surroundings) -> Self {
        let job = &spool.job;
        let mark = spool.mark();
        let mask = Mask::new(&secrets);
        let properties = manifest.properties.clone().into_iter().chain(job.properties.clone()).chain(secrets).collect();
        Self {
            root,
            manifest,
            properties,
            mask,
            around,
            job: mark,
            job_variables: [
                (JOB_VARIABLE, mark.to_string()),
                ("RELAYLAB_RUN", job.run.to_string()),
                (DEVICE_VARIABLE, job.roles.get(&job.role).cloned().unwrap_or_default()),
            ],
            lab_variables: crate::lab_variables(),
            contact: Contact::default(),
            spool_folder: spool.folder().into(),
            leader: OnceCell::new(),
        }
    }

    /// `None` if the job is cancelled first.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        self.around.runtime.block_on(self.around.control.on_cancel.run_until_cancelled(future))
    }

    /// The data of a script's host interface.
    pub fn host_data(&self, servers: Option<&JobServers>) -> serde_json::Value {
        static FACTS: LazyLock<Facts> = LazyLock::new(platform::facts);
        serde_json::json!({"properties": self.properties, "facts": *FACTS, "isBenchmark": self.is_benchmark(), "servers": servers.map(|all| &all.servers)})
    }

    pub fn is_benchmark(&self) -> bool {
        self.manifest.pack_type == relaylab_protocol::PackType::Benchmark
    }

    /// For the files that the agent gives a job, apart from its bundle's.
    pub fn lab_folder(&self) -> Result<PathBuf, String> {
        let folder = self.root.with_extension("lab");
        std::fs::create_dir_all(&folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        Ok(folder)
    }

    pub fn leader(&self) -> &Leader {
        self.leader.get_or_init(|| Leader::new(&self.spool_folder))
    }

    /// Whether the device under test is another machine than the agent's.
    pub fn is_remote(&self) -> bool {
        self.around.stand_in.is_some()
    }

    /// Brings the unpacked bundle to a device that is reached through a shell.
    pub fn deliver(&self, keep_files: bool) -> Result<(), String> {
        self.remote().map_or(Ok(()), |remote| remote.deliver(keep_files))
    }

    /// Kills what the job has left running.
    pub fn clean_up(&self) {
        match self.remote() {
            Some(remote) => remote.clean_up(),
            None if self.leader.get().is_some() => platform::kill_strays(self.job, platform::Strays::All, None),
            None => {}
        }
    }

    /// The result of a unit that could not be judged. A device that has been lost is to blame for it.
    pub fn error(&self, message: String) -> Outcome {
        let device_fault = self.remote().is_some_and(|remote| remote.is_doubtful());
        Outcome { device_fault, ..Outcome::of_unit(Status::Error, message) }
    }

    /// What each of the job's commands has in its environment.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let properties = self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        properties.chain(self.job_variables.iter().map(|(name, value)| (*name, value.as_str())))
    }

    pub fn command(&self, argv: &[String]) -> Command {
        let mut command = Command::new(self.program(argv));
        command.args(argv.iter().skip(1)).current_dir(&self.root).env("PWD", &self.root);
        self.lab_variables.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(self.variables());
        command
    }

    /// A path is relative to the job's folder; a bare name is looked up in PATH.
    fn program(&self, argv: &[String]) -> PathBuf {
        let program = argv.first().map_or("", String::as_str);
        if program.contains('/') { self.root.join(program) } else { program.into() }
    }

    /// The system's words for a failed start are often about something other than the real cause.
    pub fn explain_start_failure(&self, argv: &[String], error: &io::Error) -> String {
        let (name, path) = (argv.first().map_or("", String::as_str), self.program(argv));
        let mut head = Vec::new();
        let _stays_empty_if_unreadable =
            std::fs::File::open(self.root.join(&path)).map(|file| file.take(256).read_to_end(&mut head));
        let first_line =
            String::from_utf8_lossy(head.split(|byte| *byte == b'\n').next().unwrap_or_default()).into_owned();
        let device = self.variables().find(|(name, _)| *name == DEVICE_VARIABLE).map_or("", |(_, device)| device);
        let arch = self.around.arch();
        let cause = match error.kind() {
            _ if let Some(why) = crate::elf::mismatch(&path, device, &arch).filter(|_| name.contains('/')) => why,
            io::ErrorKind::NotFound if head.is_empty() => "the device has no such program".into(),
            io::ErrorKind::NotFound if path == Path::new(name) && !name.contains('/') => {
                format!("it is not in PATH; write \"./{name}\" to run the pack's file")
            }
            io::ErrorKind::PermissionDenied if platform::mount_of(&self.root).no_exec => {
                "the agent's work folder is mounted noexec; give it another --work-dir".into()
            }
            io::ErrorKind::PermissionDenied => error.to_string(),
            _ if first_line.starts_with("#!") && first_line.ends_with('\r') => {
                "it was saved with Windows line endings (CRLF); save it with LF".into()
            }
            _ if first_line.starts_with("\u{feff}#!") => "it starts with a byte-order mark; save it without".into(),
            io::ErrorKind::NotFound if first_line.starts_with("#!") => {
                format!("the device lacks its interpreter, {}", &first_line[2..])
            }
            _ if head.starts_with(b"\x7fELF") => {
                format!(
                    "{device} cannot load it ({error}); build it for {arch}, statically or for that device's C library"
                )
            }
            _ if !head.is_empty() && !first_line.starts_with("#!") => "it is not a program, and has no #! line".into(),
            _ => error.to_string(),
        };
        format!("cannot run {name}: {cause}")
    }
}
