//! The operator's commands, such as those that flash a board or wake a TV. They run on the host.

use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use relaylab_protocol::CappedLog;

use super::StandIn;
use crate::platform::{self, Exit, Leader, Supervision};

/// Of a failed command's output, for its message.
const QUOTED_BYTES: usize = 1024;

#[derive(Debug)]
pub(crate) struct Tool {
    /// Its key in the file.
    pub key: &'static str,
    pub argv: Vec<String>,
}

impl StandIn {
    /// Without the agent's own settings, its tokens among them.
    pub(super) fn host_command(&self, program: &str) -> Command {
        let mut command = Command::new(if program.contains('/') { self.folder.join(program) } else { program.into() });
        crate::lab_variables().iter().for_each(|name| _ = command.env_remove(name));
        command.current_dir(&self.folder).env("PWD", &self.folder).env("RELAYLAB_DEVICE", &self.name);
        command
    }

    /// What a tool leaves running is spared: it may be a server, such as adb's, that other devices share.
    pub(super) fn supervision<'a>(&self, cancelled: &'a AtomicBool) -> Supervision<'a> {
        let deadline = Instant::now() + self.timeout.as_duration();
        Supervision { deadline, cancelled, leader: Leader::none(), separate_stderr: true, spare_children: true }
    }

    /// `values` fill the tool's placeholders. The error has the end of its output.
    pub(crate) fn run(&self, tool: &Tool, values: &[(&str, &str)], cancelled: &AtomicBool) -> Result<(), String> {
        self.run_under(tool, values, &self.supervision(cancelled))
    }

    pub(super) fn run_under(
        &self,
        tool: &Tool,
        values: &[(&str, &str)],
        supervision: &Supervision<'_>,
    ) -> Result<(), String> {
        let (name, key) = (&self.name, tool.key);
        let fill = |word: &String| {
            let values = values.iter().copied().chain([("name", name.as_str())]);
            values.fold(word.clone(), |word, (placeholder, value)| word.replace(&format!("{{{placeholder}}}"), value))
        };
        let argv: Vec<_> = tool.argv.iter().map(fill).collect();
        let mut command = self.host_command(&argv[0]);
        command.args(&argv[1..]);
        let mut output = CappedLog::new(QUOTED_BYTES);
        let exit = platform::supervise(command, supervision, &mut |_, bytes| output.push(bytes));
        let (how, remedy) = match exit {
            Ok(Exit::Code(0)) => return Ok(()),
            Ok(Exit::TimedOut) => (format!("timed out after {}", self.timeout), "check the device, or raise `timeout`"),
            Ok(exit) => (exit.to_string(), "check the device's power and cables, and that command"),
            Err(error) => (format!("cannot start {}: {error}", argv[0]), "install it on the host, or correct the file"),
        };
        let mut said = output.take().text().trim_end().to_owned();
        // It holds the TV's token.
        if let Some((_, url)) = values.iter().find(|(placeholder, _)| *placeholder == "url") {
            said = super::tv::without_token(&said, url);
        }
        Err(format!("the `{key}` command of {name} {how}; {remedy}\n{said}").trim_end().into())
    }
}
