//! During a command or firmware unit, each aspect of a woven program is a test.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use jiff::Timestamp;
use relaylab_protocol::{ASPECTS_PER_DEVICE, AspectLine, AspectNews, Outcome, Status, Violations};

use super::lines::Lines;

/// Names the file to which programs append their reports; `-` is standard error.
pub(crate) const FILE_VARIABLE: &str = "RELAYLAB_ASPECTS_FILE";

/// Reads a unit's output, in which firmware and other machines' programs report.
#[derive(Default)]
pub(crate) struct AspectTests {
    lines: Lines,
    aspects: BTreeMap<String, Evidence>,
    /// The first reason to think that a violation may have been missed.
    doubt: Option<String>,
}

#[derive(Default)]
struct Evidence {
    has_fired: bool,
    was_unwatched: bool,
    violations: Option<Violations>,
}

impl AspectTests {
    pub fn feed(&mut self, bytes: &[u8]) {
        let Self { lines, aspects, doubt } = self;
        lines.feed(bytes, |text| match AspectLine::parse(text, Timestamp::UNIX_EPOCH) {
            Some(line) if aspects.len() < ASPECTS_PER_DEVICE || aspects.contains_key(&line.aspect) => {
                aspects.entry(line.aspect.clone()).or_default().add(line)
            }
            Some(_) => _ = doubt.get_or_insert_with(|| format!("a unit can have at most {ASPECTS_PER_DEVICE} aspects")),
            None => _ = doubt.get_or_insert_with(|| format!("an aspect's report is garbled: {text:?}")),
        });
    }

    /// Takes in the unit's file too, and answers with the tests' results.
    pub fn finish(mut self, file: &Path) -> Vec<Outcome> {
        self.feed(b"\n");
        let mut written = Self::default();
        match written.read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                return vec![Outcome::of_unit(Status::Error, format!("cannot read {FILE_VARIABLE}: {error}"))];
            }
            Ok(()) => _ = std::fs::remove_file(file),
        }
        // A program with a sink may say everything twice, so the two are not added up.
        for (name, evidence) in written.aspects {
            let printed = self.aspects.remove(&name).filter(|printed| printed.weight() > evidence.weight());
            self.aspects.insert(name, printed.unwrap_or(evidence));
        }
        // Other programs may print the mark by chance.
        let doubt = written.doubt.or(self.doubt.filter(|_| !self.aspects.is_empty()));
        let tests = self.aspects.into_iter().map(|(name, evidence)| evidence.judge(name));
        tests.chain(doubt.map(|doubt| Outcome::new(Some("aspects".into()), Status::Error).because(doubt))).collect()
    }

    fn read(&mut self, file: &Path) -> io::Result<()> {
        let (mut file, mut buffer) = (File::open(file)?, vec![0; 64 << 10]);
        while let read @ 1.. = file.read(&mut buffer)? {
            self.feed(&buffer[..read]);
        }
        self.feed(b"\n");
        Ok(())
    }
}

impl Evidence {
    fn add(&mut self, line: AspectLine) {
        self.has_fired |= line.news != AspectNews::Declared;
        self.was_unwatched |= line.news == AspectNews::Unwatched;
        match (&mut self.violations, line.violations(Timestamp::UNIX_EPOCH)) {
            (Some(sum), Some(later)) => sum.merge(later),
            (sum @ None, first) => *sum = first,
            (Some(_), None) => {}
        }
    }

    fn weight(&self) -> (Option<u64>, bool, bool) {
        (self.violations.as_ref().map(|violations| violations.count), self.was_unwatched, self.has_fired)
    }

    fn judge(self, name: String) -> Outcome {
        let outcome = |status| Outcome::new(Some(name), status);
        match self.violations {
            Some(Violations { count, samples, .. }) => {
                let times = if count <= 1 { "once".into() } else { format!("{count} times") };
                let samples: Vec<_> = samples.iter().map(ToString::to_string).collect();
                outcome(Status::Failed).because(format!("violated {times}: {}", samples.join("\n")))
            }
            None if self.was_unwatched => outcome(Status::Error)
                .because("more calls ran at once than the watchdog follows; raise `watches` in the `[runtime]` table"),
            None if self.has_fired => outcome(Status::Passed),
            None => outcome(Status::NotRun).because(
                "the aspect never fired: the program did not get to its check, or its `done_by` did not return",
            ),
        }
    }
}
