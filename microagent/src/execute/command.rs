//! Command units: running the program, reading its results, and judging how it ended.

use std::fs::File;
use std::io::Read;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use relaylab_formats::{Ending, NEVER_ENDED, Reader};
use relaylab_protocol::{Command, Format, Hook, Outcome, Status};

use super::servers::CommandServers;
use super::{Recorder, UnitRun, Workspace, files, listed, repeats};
use crate::platform::{self, Exit, Strays, Stream, Supervision, UNIT_VARIABLE};

/// Answers whether the command says that it has no tests to run.
pub(super) fn run(run: &UnitRun<'_>, command: &Command) -> bool {
    let servers = match run.workspace.command_servers() {
        Ok(servers) => servers,
        Err(message) => {
            run.recorder.result(Outcome::of_unit(Status::Error, message));
            return false;
        }
    };
    let (began, variables) = (Instant::now(), servers.as_ref().map_or(&[][..], |servers| &servers.variables));
    let deadline = began + run.unit.timeout.as_duration();
    let program = Program { run, argv: &command.argv, variables, servers: servers.as_ref(), deadline };
    let outcome = match (&command.results, command.list) {
        _ if let Some(repeats) = command.repeats => repeats::run(&program, repeats).map(Some),
        _ if command.format == Format::ExitCode => program.run_plainly(&[]).map(|exit| Some(program.by_exit(exit))),
        (Some(pattern), _) => program.read_files(command.format, pattern),
        (None, true) => listed::run(&program, command.format),
        (None, false) => {
            program.read_stream(command.format, &[], Blame::Named, &mut |_| {}).map(|stream| program.judge(&stream))
        }
    };
    let mut own = outcome.unwrap_or_else(|message| Some(run.workspace.error(message)));
    servers.iter().for_each(|servers| servers.excuse(run.workspace, own.as_mut_slice()));
    let outcome = match (own, servers.and_then(|servers| servers.settle(run.workspace, run.recorder))) {
        // Lost servers explain any failure. An unmet expectation adds nothing to one.
        (Some(own), Some(theirs)) if own.status.is_trouble() && theirs.status == Status::Failed => Some(own),
        (own, theirs) => theirs.or(own),
    };
    let empty = run.conclude(outcome, began);
    files::attach_artifacts(run, &command.artifacts);
    empty
}

impl UnitRun<'_> {
    /// Reports the result of the unit as a whole, if it has one. Answers whether the unit has reported nothing.
    pub(super) fn conclude(&self, outcome: Option<Outcome>, began: Instant) -> bool {
        if let Some(outcome) = outcome {
            let duration_ms = Some(began.elapsed().as_secs_f64() * 1000.0);
            self.recorder.result(Outcome { duration_ms, log: self.recorder.take_log(), ..outcome });
        }
        self.report_aspects();
        self.recorder.results() == 0
    }
}

/// The error says why the hook failed.
pub(super) fn run_hook(
    workspace: &Workspace,
    hook: &Hook,
    stop: &AtomicBool,
    recorder: &Recorder,
) -> Result<(), String> {
    let supervision = Supervision {
        deadline: Instant::now() + hook.timeout.as_duration(),
        cancelled: stop,
        leader: workspace.leader(),
        separate_stderr: false,
        spare_children: true,
    };
    match supervise(workspace, &hook.command, &[], &supervision, &mut |_, bytes| recorder.output(bytes))? {
        Exit::Code(0) => Ok(()),
        Exit::TimedOut => Err(format!("timed out after {}", hook.timeout)),
        exit => Err(exit.to_string()),
    }
}

/// Runs a command on the device under test, with its output masked. The error says why it cannot be judged.
pub(super) fn supervise(
    workspace: &Workspace,
    argv: &[String],
    variables: &[(String, String)],
    supervision: &Supervision<'_>,
    on_output: &mut dyn FnMut(Stream, &[u8]),
) -> Result<Exit, String> {
    let (mut out, mut err) = (workspace.mask.stream(), workspace.mask.stream());
    let mut mask = |stream, bytes: &[u8]| {
        on_output(stream, &if stream == Stream::Out { &mut out } else { &mut err }.push(bytes));
    };
    let exit = match workspace.remote() {
        Some(remote) => remote.supervise(argv, variables, supervision, &mut mask),
        None => {
            let mut command = workspace.command(argv);
            command.envs(variables.iter().cloned());
            platform::supervise(command, supervision, &mut mask)
                .map_err(|error| workspace.explain_start_failure(argv, &error))
        }
    };
    on_output(Stream::Err, &err.finish());
    on_output(Stream::Out, &out.finish());
    exit
}

/// A unit's command, which may be run several times before its one deadline.
pub(super) struct Program<'a> {
    pub run: &'a UnitRun<'a>,
    pub argv: &'a [String],
    pub variables: &'a [(String, String)],
    pub servers: Option<&'a CommandServers>,
    pub deadline: Instant,
}

/// Who answers for a crash.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blame {
    /// The case that the output named last and gave no result.
    Named,
    /// No case yet, and such a case is left unreported.
    Undecided,
}

/// What came of reading one stream of results.
pub(super) struct StreamEnd {
    pub exit: Exit,
    pub ending: Ending,
    pub cases: u64,
    pub has_trouble: bool,
    /// A case was running when the stream ended, and has been blamed for that.
    pub has_culprit: bool,
}

impl StreamEnd {
    fn new() -> Self {
        Self { exit: Exit::Code(0), ending: Ending::Complete, cases: 0, has_trouble: false, has_culprit: false }
    }
}

impl Program<'_> {
    pub fn execute(
        &self,
        extra: &[String],
        separate_stderr: bool,
        on_output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, String> {
        let UnitRun { workspace, unit, task, .. } = self.run;
        let own = [(UNIT_VARIABLE.into(), unit.name.clone()), ("RELAYLAB_ATTEMPT".into(), task.attempt.to_string())];
        let (argv, variables) =
            ([self.argv, extra].concat(), [self.variables, &own, &[self.run.aspects_variable()?]].concat());
        let (deadline, cancelled, leader) = (self.deadline, &*workspace.around.control.cancelled, workspace.leader());
        let supervision = Supervision { deadline, cancelled, leader, separate_stderr, spare_children: false };
        let exit = supervise(workspace, &argv, &variables, &supervision, on_output)?;
        if matches!(exit, Exit::TimedOut | Exit::Cancelled) && !workspace.is_remote() {
            platform::kill_strays(workspace.job, Strays::OfUnits, None);
        }
        Ok(exit)
    }

    pub fn run_plainly(&self, extra: &[String]) -> Result<Exit, String> {
        self.execute(extra, false, &mut |_, bytes| self.run.recorder.output(bytes))
    }

    pub fn describe(&self, exit: Exit) -> String {
        match exit {
            Exit::TimedOut => format!("timed out after {}", self.run.unit.timeout),
            exit => exit.to_string(),
        }
    }

    pub fn by_exit(&self, exit: Exit) -> Outcome {
        match exit {
            Exit::Code(0) => Outcome::new(None, Status::Passed),
            Exit::Cancelled => Outcome::of_unit(Status::NotRun, "cancelled"),
            exit => Outcome::of_unit(Status::Failed, self.describe(exit)),
        }
    }

    /// Reports the cases on the command's standard output as they end. `seen` hears of each.
    pub fn read_stream(
        &self,
        format: Format,
        extra: &[String],
        blame: Blame,
        seen: &mut dyn FnMut(&Outcome),
    ) -> Result<StreamEnd, String> {
        self.read_from(format, blame, seen, |on_output| {
            self.execute(extra, true, &mut |stream, bytes| _ = on_output(stream, bytes))
        })
    }

    /// As [`Self::read_stream`], for any source. Each time that it gives output, it is told whether that is whole.
    pub fn read_from(
        &self,
        format: Format,
        blame: Blame,
        seen: &mut dyn FnMut(&Outcome),
        source: impl FnOnce(&mut dyn FnMut(Stream, &[u8]) -> bool) -> Result<Exit, String>,
    ) -> Result<StreamEnd, String> {
        let mut reader = reader(format)?;
        let (mut end, mut cases, mut last_case) = (StreamEnd::new(), Vec::new(), Instant::now());
        let exit = source(&mut |stream, bytes| {
            self.run.recorder.output(bytes);
            match stream {
                Stream::Out => reader.feed(bytes, &mut cases),
                Stream::Err => reader.aside(bytes),
            }
            // Where the format gives no duration, the time since the case before is the best that is known.
            if let Some(first) = cases.first_mut() {
                let waited = std::mem::replace(&mut last_case, Instant::now()).elapsed().as_secs_f64() * 1000.0;
                first.duration_ms.get_or_insert(waited);
                cases.iter_mut().for_each(|case| _ = case.duration_ms.get_or_insert(0.0));
            }
            self.report(&mut cases, &mut end, seen);
            reader.is_over()
        });
        let culprit = reader.running().map(String::from);
        (end.exit, end.ending) = (exit.clone().unwrap_or(Exit::Cancelled), reader.finish(&mut cases));
        if blame == Blame::Undecided && !matches!(end.exit, Exit::TimedOut | Exit::Cancelled) {
            cases.retain(|case| case.message.as_deref() != Some(NEVER_ENDED));
        }
        let is_culprit = |case: &&mut Outcome| case.case == culprit && case.status == Status::Failed;
        if let Some(case) = cases.iter_mut().rfind(is_culprit).filter(|_| end.ending != Ending::Complete) {
            end.has_culprit = true;
            case.duration_ms.get_or_insert(last_case.elapsed().as_secs_f64() * 1000.0);
            let said = case.message.take().unwrap_or_else(|| NEVER_ENDED.into());
            let (status, cause) = match &exit {
                Ok(Exit::Cancelled) => (Status::NotRun, "the program was cancelled".into()),
                Ok(exit) => (Status::Failed, format!("the program {}", self.describe(*exit))),
                Err(cause) => (Status::Error, cause.clone()),
            };
            (case.status, case.message) = (status, Some(format!("{said}: {cause}")));
        }
        self.report(&mut cases, &mut end, seen);
        exit.map(|_| end)
    }

    fn report(&self, cases: &mut Vec<Outcome>, end: &mut StreamEnd, seen: &mut dyn FnMut(&Outcome)) {
        self.servers.iter().for_each(|servers| servers.excuse(self.run.workspace, cases));
        for case in cases.drain(..) {
            end.cases += 1;
            end.has_trouble |= case.status.is_trouble();
            seen(&case);
            self.run.recorder.result(case);
        }
    }

    fn read_files(&self, format: Format, pattern: &str) -> Result<Option<Outcome>, String> {
        let root = &self.run.workspace.root;
        let remote = self.run.workspace.remote();
        remote.map(|remote| remote.remove_matching(pattern)).transpose()?;
        let before = files::Before::note(root, pattern);
        let mut end = StreamEnd { exit: self.run_plainly(&[])?, ..StreamEnd::new() };
        let is_reachable = |remote: &super::remote::Remote<'_>| !remote.is_doubtful() && end.exit != Exit::Cancelled;
        remote.filter(is_reachable).map(|remote| remote.pull(pattern)).transpose()?;
        let written = before.written_since(root, pattern);
        if written.is_empty() {
            end.ending = Ending::Incomplete(format!("it wrote no file that matches {pattern}"));
        }
        for name in written {
            let ending = self.read_file(format, &name, &mut end).unwrap_or_else(Ending::Incomplete);
            end.ending = match (end.ending, ending) {
                (Ending::Incomplete(first), _) => Ending::Incomplete(first),
                (_, Ending::Incomplete(cause)) => Ending::Incomplete(format!("{name}: {cause}")),
                (_, ending) => ending,
            };
        }
        Ok(self.judge(&end))
    }

    fn read_file(&self, format: Format, name: &str, end: &mut StreamEnd) -> Result<Ending, String> {
        let mut file = File::open(self.run.workspace.root.join(name)).map_err(|error| error.to_string())?;
        let (mut reader, mut masked) = (reader(format)?, self.run.recorder.mask.stream());
        let (mut buffer, mut cases) = (vec![0; 64 << 10], Vec::new());
        while let read @ 1.. = file.read(&mut buffer).map_err(|error| error.to_string())? {
            reader.feed(&masked.push(&buffer[..read]), &mut cases);
            self.report(&mut cases, end, &mut |_| {});
        }
        reader.feed(&masked.finish(), &mut cases);
        let ending = reader.finish(&mut cases);
        self.report(&mut cases, end, &mut |_| {});
        Ok(ending)
    }

    /// What the unit as a whole must answer for, beyond its cases.
    pub fn judge(&self, end: &StreamEnd) -> Option<Outcome> {
        let how = self.describe(end.exit);
        Some(match (&end.ending, end.exit) {
            (_, Exit::Cancelled) => self.by_exit(end.exit),
            (_, Exit::TimedOut) if !end.has_culprit => self.by_exit(end.exit),
            (Ending::Incomplete(cause), Exit::Code(0)) => Outcome::of_unit(Status::Error, cause),
            (Ending::Incomplete(cause), _) => Outcome::of_unit(Status::Error, format!("{cause} (the program {how})")),
            (Ending::Skipped(reason), Exit::Code(0)) if end.cases == 0 => Outcome::of_unit(Status::Skipped, reason),
            (_, Exit::Code(0)) => return None,
            // Failed tests explain an exit code, but not a crash: the failures may be known ones.
            (_, Exit::Code(_)) if end.has_trouble => return None,
            _ if end.has_trouble => self.by_exit(end.exit),
            _ => Outcome::of_unit(Status::Failed, format!("no test failed, but the program {how}")),
        })
    }
}

fn reader(format: Format) -> Result<Box<dyn Reader>, String> {
    relaylab_formats::reader(format).ok_or_else(|| format!("this agent cannot read the format {format}"))
}
