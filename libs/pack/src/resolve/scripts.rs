//! Script tests and their helpers.

use std::collections::HashSet;

use relaylab_protocol::{Action, Script};
use toml::Spanned;

use super::{Resolver, benchmark, span};
use crate::diagnostic::Source;
use crate::schema::TestToml;

const DEFAULT_MEMORY_MB: u32 = 64;

impl Resolver<'_> {
    /// One action for each file; those of a glob come with the file's part of the unit's name.
    pub(super) fn script_actions(
        &mut self,
        test: &TestToml,
        script: &Spanned<String>,
        shared_helpers: &[usize],
    ) -> Vec<(Option<String>, Action)> {
        let memory_mb = test.memory_mb.as_ref().map_or(DEFAULT_MEMORY_MB, |memory| *memory.get_ref());
        if !(1..=2048).contains(&memory_mb) {
            self.complain(span(&test.memory_mb).unwrap_or_default(), "memory_mb goes from 1 to 2048");
        }
        let own_helpers = test.helpers.as_ref().map(|own| self.scripts(own.get_ref())).unwrap_or_default();
        let own_helpers = own_helpers.into_iter().filter(|helper| !shared_helpers.contains(helper));
        let helpers: Vec<_> = shared_helpers.iter().copied().chain(own_helpers).collect();

        let mut matched = self.scripts(std::slice::from_ref(script));
        if !matched.is_empty() {
            matched.retain(|file| !helpers.contains(file));
            if matched.is_empty() {
                self.complain(script.span(), "this names only helper files");
            }
        }
        let action = |file: usize| {
            let files = helpers.iter().chain([&file]).map(|&index| self.files[index].name.clone()).collect();
            (self.suffix(script, file), Action::Script(Script { files, memory_mb }))
        };
        matched.into_iter().map(action).collect()
    }

    /// The files that `patterns` name, with their syntax checked.
    pub(super) fn scripts(&mut self, patterns: &[Spanned<String>]) -> Vec<usize> {
        let (mut seen, is_benchmark) = (HashSet::new(), self.is_benchmark());
        let matched: Vec<_> =
            patterns.iter().flat_map(|pattern| self.expand(pattern)).filter(|i| seen.insert(*i)).collect();
        for &index in matched.iter().filter(|index| self.checked_scripts.insert(**index)) {
            let checked = Source::read(&self.files[index].source).and_then(|source| {
                benchmark::check_script(&source, is_benchmark)?;
                let checked = self.syntax.check(&source.text);
                checked.map_err(|error| source.at_line(error.line, error.column, format!("syntax error: {error}")))
            });
            self.diagnostics.extend(checked.err());
        }
        matched
    }
}
