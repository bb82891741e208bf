//! Commands on a board or a phone that this agent stands in for. The job's folder is there; its copy here receives
//! the files that commands leave.

use std::cell::{Cell, RefCell};
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::{Component, Path};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use relaylab_protocol::{Command, Millis, Outcome, Reboot, Status, limits};

use super::command::{self, Program};
use super::{UnitRun, Workspace, files};
use crate::elf;
use crate::platform::{Exit, Stream, Supervision};
use crate::spool::Spool;
use crate::stand_in::{DONE, Shell, StandIn, quote};

/// In the environment of all that a job starts on the device, and of what its units start: it is how they are found.
const JOB_MARK: &str = "RELAYLAB_JOB_IN";
const UNIT_MARK: &str = "RELAYLAB_UNIT_IN";
const FUNCTIONS: &str = include_str!("remote.sh");
const LIST_FILES: &str = r" && { find . \( -type f -o -type l -exec test -f {} \; \) -print0; :; }";
/// A probe, a power cycle, the wait after it, a fresh folder and the push; then listing and fetching files.
const MOST_STEPS: u64 = 8;
/// Tidying up goes on after a cancellation.
static NEVER: AtomicBool = AtomicBool::new(false);

/// What a job knows about its device.
#[derive(Default)]
pub(super) struct Contact {
    /// The device may have restarted, so the job's folder and services may be gone.
    is_doubtful: Cell<bool>,
    /// Why it could not be brought back. The job's other units do not wait for it again.
    given_up: RefCell<Option<String>>,
}

#[derive(Clone, Copy)]
pub(super) struct Remote<'a> {
    workspace: &'a Workspace,
    device: &'a StandIn,
    shell: &'a Shell,
}

impl Workspace {
    pub(super) fn remote(&self) -> Option<Remote<'_>> {
        let device = self.around.stand_in.as_deref()?;
        Some(Remote { workspace: self, device, shell: device.shell()? })
    }
}

/// Answers whether the command says that it has no tests to run.
pub(super) fn run(run: &UnitRun<'_>, command: &Command, spool: &Spool) -> bool {
    let Some(remote) = run.workspace.remote() else { return command::run(run, command) };
    let setup = run.workspace.manifest.setup.as_ref().map_or(0, |setup| setup.timeout.0);
    let reboot = command.reboot.as_ref().map_or(0, |reboot| reboot.timeout.0);
    if run.workspace.contact.is_doubtful.get()
        || reboot > 0
        || command.results.is_some()
        || !command.artifacts.is_empty()
    {
        spool.allow_longer(Millis(remote.device.timeout.0 * MOST_STEPS + setup + reboot));
    }
    let began = Instant::now();
    let trouble = match remote.prepare(run, command) {
        Ok(None) => return command::run(run, command),
        _ if run.workspace.around.control.is_cancelled() => Outcome::of_unit(Status::NotRun, "cancelled"),
        Ok(Some(failure)) => failure,
        Err(message) => run.workspace.error(message),
    };
    run.conclude(Some(trouble), began)
}

impl Remote<'_> {
    pub fn is_doubtful(&self) -> bool {
        self.workspace.contact.is_doubtful.get()
    }

    /// With `keep_files`, an earlier start of the agent has done this, unless the device has restarted since.
    pub fn deliver(&self, keep_files: bool) -> Result<(), String> {
        self.workspace.contact.is_doubtful.set(keep_files);
        if keep_files { Ok(()) } else { self.push() }
    }

    pub fn clean_up(&self) {
        if self.workspace.contact.given_up.borrow().is_none() {
            let script = format!("kill_marked {JOB_MARK}; remove_base");
            let _the_next_job_does_this_too = self.ask("tidy up", &script, &NEVER);
        }
        self.shell.disconnect(self.device);
    }

    /// Runs a unit's command, or with `spare_children` a hook. The error says why it cannot be judged.
    pub fn supervise(
        &self,
        argv: &[String],
        variables: &[(String, String)],
        supervision: &Supervision<'_>,
        on_output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, String> {
        let (name, program) = (&self.device.name, argv.first().map_or("", String::as_str));
        let (own_file, arch) = (self.workspace.root.join(program), self.device.arch().unwrap_or_default());
        let is_own = program.contains('/') && !program.starts_with('/');
        if let Some(why) = is_own.then(|| elf::mismatch(&own_file, name, &arch)).flatten() {
            return Err(format!("cannot run {program}: {why}"));
        }
        let key = uuid::Uuid::new_v4();
        let script = self.script(&self.invocation(argv, variables, supervision, key));
        let outer = Supervision { separate_stderr: true, spare_children: true, ..*supervision };
        let stream_of = |stream| if supervision.separate_stderr { stream } else { Stream::Out };
        let exit = self
            .shell
            .execute(self.device, &script, &outer, &mut |stream, bytes| on_output(stream_of(stream), bytes))?;
        if exit == Exit::Code(DONE) {
            return Ok(Exit::Code(0));
        }
        let contact = &self.workspace.contact;
        let status =
            self.ask("report on a command", &format!("kill_marked {UNIT_MARK}; cat \"$base/status\"; :"), &NEVER);
        contact.is_doubtful.set(status.is_err());
        if matches!(exit, Exit::TimedOut | Exit::Cancelled) {
            return Ok(exit);
        }
        let lost = format!("lost the connection to {name} while the command ran");
        let status = status.map_err(|cause| format!("{lost}; {cause}"))?;
        let not_started = |kind: io::ErrorKind| self.workspace.explain_start_failure(argv, &kind.into());
        let is_script_broken = || std::fs::read(&own_file).is_ok_and(|text| starts_badly(&text));
        match status.trim().strip_prefix(&format!("{key} ")).unwrap_or_default() {
            "missing" => Err(not_started(io::ErrorKind::NotFound)),
            "denied" => {
                Err(format!("cannot run {program} on {name}: it is not executable, or `work_dir` is mounted noexec"))
            }
            "126" | "127" if is_own && (elf::arch_of(&own_file).is_some() || is_script_broken()) => {
                Err(not_started(io::ErrorKind::Unsupported))
            }
            status => match status.parse() {
                // This is how a shell tells of a signal.
                Ok(code @ 129..160) => Ok(Exit::Signal(code - 128)),
                Ok(code) => Ok(Exit::Code(code)),
                Err(_) => {
                    contact.is_doubtful.set(true);
                    Err(format!("{lost}; see whether it restarted, and check its power and its link to the host"))
                }
            },
        }
    }

    /// Old output cannot count, and the device's clock may not tell it from new.
    pub fn remove_matching(&self, pattern: &str) -> Result<(), String> {
        let names = self.matching(pattern)?;
        for name in files::matching(&self.workspace.root, pattern) {
            std::fs::remove_file(self.workspace.root.join(&name))
                .map_err(|error| format!("cannot remove {name}: {error}"))?;
        }
        let removals: String = names.iter().map(|name| format!(" && rm -f ./{}", quote(name))).collect();
        if names.is_empty() { Ok(()) } else { self.ask_in_job("remove old results", &removals).map(drop) }
    }

    /// Brings the device's files that match into the job's folder here.
    pub fn pull(&self, pattern: &str) -> Result<(), String> {
        let names = self.matching(pattern)?;
        if names.len() > limits::ARTIFACTS_PER_UNIT {
            return Err(format!("{} files match {pattern}, and the limit is 1000; archive them into one", names.len()));
        }
        for stale in files::matching(&self.workspace.root, pattern) {
            let _it_is_overwritten_if_the_device_has_it = std::fs::remove_file(self.workspace.root.join(stale));
        }
        for name in names {
            let (path, cannot) = (self.workspace.root.join(&name), |error| format!("cannot store {name}: {error}"));
            path.parent().map(std::fs::create_dir_all).transpose().map_err(cannot)?;
            let (mut file, mut stored, mut size) = (std::fs::File::create(&path).map_err(cannot)?, Ok(()), 0);
            let script = self.script(&format!("cd \"$base/job\" && cat ./{}", quote(&name)));
            self.shell.fetch(self.device, &format!("send {name}"), &script, self.cancelled(), &mut |bytes| {
                size += bytes.len() as u64;
                if stored.is_ok() {
                    let is_too_large = size > limits::ARTIFACT_BYTES;
                    stored = if is_too_large { Err(super::recorder::too_large()) } else { file.write_all(bytes) };
                }
            })?;
            stored.map_err(cannot)?;
        }
        Ok(())
    }

    fn matching(&self, pattern: &str) -> Result<Vec<String>, String> {
        let listing = self.ask_in_job("list its files", LIST_FILES)?;
        let matches = files::matcher(pattern);
        let stays_inside = |name: &&str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let names = listing.split('\0').filter_map(|name| name.strip_prefix("./")).filter(stays_inside);
        Ok(names.filter(|name| matches(name)).map(String::from).collect())
    }

    /// Answers with the unit's result if it has failed already.
    fn prepare(&self, run: &UnitRun<'_>, command: &Command) -> Result<Option<Outcome>, String> {
        let contact = &self.workspace.contact;
        if command.repeats.is_some() {
            let name = &self.device.name;
            return Err(format!(
                "`repeats` needs an agent on {name}; have the program time itself, with format = \"gbench\""
            ));
        }
        if contact.is_doubtful.get() {
            contact.given_up.borrow().clone().map_or(Ok(()), Err)?;
            self.restore(run).inspect_err(|reason| _ = contact.given_up.replace(Some(reason.clone())))?;
            contact.is_doubtful.set(false);
        }
        command.reboot.as_ref().map_or(Ok(None), |reboot| self.reboot(run, reboot))
    }

    /// After an unplanned restart, the bundle is pushed afresh and set-up runs again.
    fn restore(&self, run: &UnitRun<'_>) -> Result<(), String> {
        self.shell.disconnect(self.device);
        self.shell.reach(self.device, self.cancelled())?;
        let script =
            format!("kill_marked {UNIT_MARK}; if [ \"$(cat \"$base/boot\")\" = \"$(stamp)\" ]; then echo same; fi");
        if self.ask("check the job's folder", &script, self.cancelled())?.trim() == "same" {
            return Ok(());
        }
        run.recorder.remark(&format!("{} has restarted, so the pack is set up again", self.device.name));
        self.push()?;
        let Some(setup) = &self.workspace.manifest.setup else { return Ok(()) };
        command::run_hook(self.workspace, setup, self.cancelled(), run.recorder)
            .map_err(|failure| format!("after {} restarted, the pack's set-up failed: {failure}", self.device.name))
    }

    fn reboot(&self, run: &UnitRun<'_>, reboot: &Reboot) -> Result<Option<Outcome>, String> {
        let (contact, stamp) = (&self.workspace.contact, || self.ask("tell its boot", "stamp", self.cancelled()));
        let before = self.ask("sync its disks", "sync; stamp", self.cancelled())?;
        let deadline = Instant::now() + reboot.timeout.as_duration();
        // A shutdown may well cut the command off, or kill it.
        match (Program { run, argv: &reboot.argv, variables: &[], servers: None, deadline }).run_plainly(&[]) {
            Ok(exit @ Exit::Code(1..=127)) => return Err(format!("the reboot command {exit}")),
            Err(message) if !contact.is_doubtful.get() => return Err(message),
            _ => contact.is_doubtful.set(true),
        }
        let has_booted = || match stamp() {
            Ok(now) if now != before => Ok(()),
            Ok(_) => Err("did not reboot"),
            Err(_) => Err("did not come back"),
        };
        if let Err(what) = self.shell.retry(
            self.device,
            deadline.max(Instant::now() + Duration::from_secs(1)),
            self.cancelled(),
            has_booted,
        ) {
            return Ok(Some(Outcome::of_unit(Status::Failed, format!("the device {what} within {}", reboot.timeout))));
        }
        let script = "if [ -d \"$base/job\" ]; then stamp >\"$base/boot\" && echo kept; fi";
        if self.ask("check the job's folder", script, self.cancelled())?.trim() != "kept" {
            run.recorder.remark("`work_dir` did not survive the reboot, so the job's folder is a fresh one");
            self.push()?;
        }
        contact.is_doubtful.set(false);
        Ok(None)
    }

    fn push(&self) -> Result<(), String> {
        // Without -p, a folder that another user has put there is refused.
        let script = format!(
            "kill_marked {JOB_MARK}; remove_base; mkdir -p \"${{base%/*}}/\" && mkdir -m 700 \"$base\" \"$base/job\""
        );
        self.ask("make the job's folder", &script, self.cancelled())?;
        self.shell.push(self.device, &self.workspace.root, &format!("{}/job", self.shell.folder), self.cancelled())?;
        self.ask("write to the job's folder", "stamp >\"$base/boot\"", self.cancelled()).map(drop)
    }

    /// The lines that run a command, and leave how it ended in a file, beside `key`.
    fn invocation(
        &self,
        argv: &[String],
        extra: &[(String, String)],
        how: &Supervision<'_>,
        key: uuid::Uuid,
    ) -> String {
        let (mut exports, mut words) = (format!("export {JOB_MARK}=\"$base/\""), String::new());
        if !how.spare_children {
            _ = write!(exports, " {UNIT_MARK}=\"$base/\"");
        }
        let extra = extra.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in self.workspace.variables().chain(extra) {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            // A shell cannot export other names itself.
            let list = if is_word && !name.starts_with(|first: char| first.is_ascii_digit()) {
                &mut exports
            } else {
                &mut words
            };
            _ = write!(list, " {}", quote(&format!("{name}={value}")));
        }
        if !words.is_empty() {
            words.insert_str(0, " env --");
        }
        argv.iter().for_each(|word| _ = write!(words, " {}", quote(word)));
        let (redirection, after) = match (how.spare_children, how.separate_stderr) {
            // A service that holds the connection's output would keep it open.
            (true, _) => (">\"$base/hook\" 2>&1", "cat \"$base/hook\"; rm \"$base/hook\"".into()),
            (false, separate) => (if separate { "" } else { "2>&1" }, format!("end_marked {UNIT_MARK}")),
        };
        let program = quote(argv.first().map_or("", String::as_str));
        format!(
            "cd \"$base/job\" || exit\n\
             status=$({exports}; obstacle {program})\n\
             if [ -z \"$status\" ]; then ({exports}; exec{words}) {redirection}; status=$?; {after}; fi\n\
             echo \"{key} $status\" >\"$base/status\"\n\
             [ \"$status\" = 0 ]"
        )
    }

    fn script(&self, lines: &str) -> String {
        let (base, boot_id_file) = (quote(&self.shell.folder), quote(&self.shell.boot_id_file));
        format!("base={base} boot_id_file={boot_id_file} job={}\n{FUNCTIONS}{lines}", self.workspace.job)
    }

    fn ask(&self, what: &str, lines: &str, cancelled: &AtomicBool) -> Result<String, String> {
        let answer = self.shell.ask(self.device, what, &self.script(lines), cancelled);
        Ok(answer.inspect_err(|_| self.workspace.contact.is_doubtful.set(true))?)
    }

    fn ask_in_job(&self, what: &str, then: &str) -> Result<String, String> {
        self.ask(what, &format!("cd \"$base/job\"{then}"), self.cancelled())
    }

    fn cancelled(&self) -> &AtomicBool {
        &self.workspace.around.control.cancelled
    }
}

/// Whether a script's first line is spoilt by the way in which it was saved.
fn starts_badly(text: &[u8]) -> bool {
    let first_line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    first_line.starts_with("\u{feff}#!".as_bytes()) || (first_line.starts_with(b"#!") && first_line.ends_with(b"\r"))
}
