//! Shell scripts as Windows saves them. A shell takes the extra bytes for part of a word, so that it may pass over
//! a `set -e` and report success.

use std::fs::File;
use std::io::Read;

use crate::{Diagnostic, Pack};

const EXTENSIONS: [&str; 3] = [".sh", ".bash", ".bats"];
pub(crate) const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ash", "zsh"];
const HEAD_BYTES: u64 = 4096;

impl Pack {
    /// A shell script is a file that is named like one, or the first file that a command gives to a shell.
    pub fn check_shell_scripts(&self) -> Result<(), Diagnostic> {
        let hooks = self.manifest.setup.iter().chain(&self.manifest.teardown).map(|hook| &hook.command);
        let commands = self.manifest.units.iter().filter_map(|unit| match &unit.action {
            relaylab_protocol::Action::Command(command) => Some(&command.argv),
            _ => None,
        });
        let given: std::collections::HashSet<_> = hooks.chain(commands).filter_map(|argv| script_of(argv)).collect();
        let is_script = |name: &str| given.contains(name) || EXTENSIONS.iter().any(|end| name.ends_with(end));
        for file in self.files.iter().filter(|file| is_script(&file.name)) {
            let mut head = Vec::new();
            let read = File::open(&file.source).and_then(|opened| opened.take(HEAD_BYTES).read_to_end(&mut head));
            let problem = match read {
                Err(error) => format!("cannot read it: {error}"),
                _ if head.starts_with("\u{feff}".as_bytes()) => {
                    "a shell misreads a script that starts with a byte-order mark; save it without".into()
                }
                _ if head.split(|byte| *byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r")) => {
                    "a shell misreads a script with Windows line endings (CRLF); save it with LF".into()
                }
                _ => continue,
            };
            return Err(Diagnostic::about(&file.source, problem));
        }
        Ok(())
    }
}

fn script_of(argv: &[String]) -> Option<&str> {
    let (program, arguments) = argv.split_first()?;
    let script = arguments.iter().find(|word| !word.starts_with(['-', '+']))?;
    SHELLS.contains(&program.rsplit('/').next()?).then(|| script.trim_start_matches("./"))
}
