//! Command tests, and the command lines of hooks and steps.

use relaylab_protocol::{Command, Reboot, Unit};
use toml::Spanned;

use super::{Resolver, tidy};
use crate::schema::{Argv, TestToml};
use crate::shell_scripts::SHELLS;

/// As with shells, their first argument, unless it is an option, is a file that the pack must have.
const INTERPRETERS: [&str; 6] = ["python", "python3", "perl", "ruby", "lua", "node"];

/// These options change how a program lists or chooses its cases, which is the agent's to decide.
pub fn check_listed_command(argv: &[String]) -> Result<(), String> {
    let clashes = |word: &&String| matches!(&***word, "-q" | "--exact" | "--gtest_also_run_disabled_tests");
    argv.iter()
        .find(clashes)
        .map_or(Ok(()), |word| Err(format!("leave `{word}` out of a command whose cases are listed")))
}

impl Resolver<'_> {
    pub(super) fn command(&mut self, test: &TestToml, argv: &Spanned<Argv>) -> Command {
        let format = test.format.as_ref().map(|format| *format.get_ref()).unwrap_or_default();
        let list = test.list.as_ref().filter(|list| *list.get_ref());
        if let Some(list) = list.filter(|_| !format.can_list() || test.results.is_some()) {
            self.complain(list.span(), r#"`list` needs format = "gtest" or "libtest", read from standard output"#);
        }
        if list.is_some() {
            self.require(argv.span(), check_listed_command(&argv.get_ref().0));
        }
        let artifacts = test.artifacts.iter().flat_map(|globs| globs.get_ref());
        Command {
            argv: self.argv(argv, true),
            format,
            results: test.results.as_ref().map(|pattern| self.output_glob(pattern)),
            list: list.is_some(),
            repeats: self.repeats(test, format),
            artifacts: artifacts.map(|pattern| self.output_glob(pattern)).collect(),
            reboot: test.reboot.as_ref().map(|argv| Reboot {
                argv: self.argv(argv, true),
                timeout: test.reboot_timeout.as_ref().map_or(Unit::DEFAULT_TIMEOUT, |timeout| timeout.get_ref().0),
            }),
        }
    }

    /// Checks that the pack has the file that a command runs, and lets a program run though its run bit was lost.
    pub(super) fn argv(&mut self, argv: &Spanned<Argv>, after_setup: bool) -> Vec<String> {
        let words = &argv.get_ref().0;
        let interprets = |program: &str| SHELLS.contains(&program) || INTERPRETERS.contains(&program);
        let (written, is_program) = match &words[..] {
            [program, ..] if program.contains('/') => (program, true),
            [program, file, ..] if interprets(program) && !file.starts_with(['-', '+']) => (file, false),
            _ => return words.clone(),
        };
        let name = tidy(written);
        let overlays = self.toml.arch.values().map(|folder| format!("{}/{name}", tidy(folder.get_ref())));
        let found: Vec<_> = overlays.chain([name.clone()]).filter_map(|name| self.find(&name)).collect();
        let setup_may_make_it = after_setup && self.toml.setup.is_some();
        if found.is_empty() && !written.starts_with('/') && !setup_may_make_it {
            self.missing_file(argv.span(), &name, " (a file made on the device needs a [setup] command)");
        }
        found.into_iter().for_each(|index| self.files[index].executable |= is_program);
        words.clone()
    }

    fn output_glob(&mut self, pattern: &Spanned<String>) -> String {
        let text = pattern.get_ref();
        if self.glob(pattern).is_some() && (text.starts_with('/') || text.split('/').any(|part| part == "..")) {
            self.complain(
                pattern.span(),
                "this must be relative to the folder that the command runs in, and stay in it",
            );
        }
        tidy(text)
    }
}
