//! What only a benchmark pack may have.

use relaylab_protocol::{Format, PackType, Threshold, Unit};

use super::{Resolver, span};
use crate::Diagnostic;
use crate::diagnostic::Source;
use crate::schema::TestToml;

const DEFAULT_REPEATS: u32 = 10;
const WRONG_PACK: &str = r#"belongs in a pack with type = "benchmark"; types never mix in a pack"#;

/// Finds the usual way of writing a benchmark. The runtime refuses any other when it runs.
pub(super) fn check_script(source: &Source, is_benchmark: bool) -> Result<(), Diagnostic> {
    if is_benchmark || !source.text.contains("bench(") || source.text.contains("function bench(") {
        return Ok(());
    }
    match source.text.lines().position(|line| line.trim_start_matches([' ', '\t', '\u{feff}']).starts_with("bench(")) {
        Some(line) => Err(source.at_line(line + 1, 1, format!("bench() {WRONG_PACK}"))),
        None => Ok(()),
    }
}

impl Resolver<'_> {
    pub(super) fn is_benchmark(&self) -> bool {
        self.toml.pack_type.as_ref().is_some_and(|written| *written.get_ref() == PackType::Benchmark)
    }

    /// A command that reports only by its exit code is what a benchmark pack times.
    pub(super) fn repeats(&mut self, test: &TestToml, format: Format) -> Option<u32> {
        let gbench = span(&test.format).filter(|_| format == Format::Gbench);
        if let Some(span) = gbench.or(span(&test.repeats)).filter(|_| !self.is_benchmark()) {
            self.complain(span, format!("this {WRONG_PACK}"));
        }
        let is_timed = format == Format::ExitCode;
        if let Some(wrong) =
            test.repeats.as_ref().filter(|repeats| !is_timed || !(1..=10_000).contains(repeats.get_ref()))
        {
            self.complain(wrong.span(), "`repeats` goes from 1 to 10000, and is for a command with no `format`");
        }
        (is_timed && self.is_benchmark())
            .then(|| test.repeats.as_ref().map_or(DEFAULT_REPEATS, |repeats| *repeats.get_ref()))
    }

    /// The file that `thresholds` names, or else the pack's thresholds.toml if it has one.
    pub(super) fn thresholds(&mut self, units: &[Unit]) -> Vec<Threshold> {
        let file = match &self.toml.thresholds {
            Some(written) if !self.is_benchmark() => {
                (self.complain(written.span(), format!("`thresholds` {WRONG_PACK}")), None).1
            }
            Some(written) => self.expand(written).first().map(|&file| self.files[file].source.clone()),
            // `exclude` says what devices are sent, and they have no use for this file.
            None => Some(self.root.join("thresholds.toml")).filter(|file| file.is_file()),
        };
        if let Some(file) = file.as_ref().filter(|_| !self.is_benchmark()) {
            let message = r#"it would judge nothing; give the pack type = "benchmark", or the file another name"#;
            self.diagnostics.push(Diagnostic::about(file, message));
            return Vec::new();
        }
        let read = file.map(|file| crate::read_thresholds(&file, units)).transpose();
        read.map_err(|diagnostics| self.diagnostics.extend(diagnostics.0)).unwrap_or_default().unwrap_or_default()
    }
}
