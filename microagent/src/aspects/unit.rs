//! During a command or firmware unit, each aspect of a woven program is a test.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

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
    /// A garbled line was no other program's chance output.
    is_doubt_sure: bool,
    file: Option<PathBuf>,
}

#[derive(Default)]
struct Evidence {
    has_fired: bool,
    was_unwatched: bool,
    violations: Option<Violations>,
}

impl AspectTests {
    pub fn feed(&mut self, bytes: &[u8]) {
        let Self { lines, aspects, doubt, is_doubt_sure, .. } = self;
        lines.feed(bytes, |text| match AspectLine::parse(text, Timestamp::UNIX_EPOCH) {
            Some(line) if aspects.len() < ASPECTS_PER_DEVICE || aspects.contains_key(&line.aspect) => {
                aspects.entry(line.aspect.clone()).or_default().add(line)
            }
            Some(_) => _ = doubt.get_or_insert_with(|| format!("a unit can have at most {ASPECTS_PER_DEVICE} aspects")),
            None => {
                *is_doubt_sure |= AspectLine::is_bad_news(text);
                doubt.get_or_insert_with(|| format!("an aspect's report is garbled: {:?}", text.trim_start()));
            }
        });
    }

    /// Makes the unit's file, once. Its first byte is a zero, which needs no room on the disk and is gone if a program
    /// overwrites what others have reported.
    pub fn prepare_file(&mut self, file: &Path) -> io::Result<()> {
        if self.file.is_none() {
            File::create(file)?.set_len(1)?;
            self.file = Some(file.into());
        }
        Ok(())
    }

    /// Takes in the unit's file too, and answers with the tests' results.
    pub fn finish(mut self) -> Vec<Outcome> {
        self.feed(b"\n");
        let mut written = Self::default();
        if let Some(file) = &self.file {
            if let Err(error) = written.read(file) {
                written.doubt = Some(format!("cannot read {FILE_VARIABLE}: {error}"));
            }
            let _it_may_be_gone = std::fs::remove_file(file);
        }
        // A program with a sink may say everything twice, so the two are not added up.
        for (name, evidence) in written.aspects {
            let printed = self.aspects.remove(&name).filter(|printed| printed.weight() > evidence.weight());
            self.aspects.insert(name, printed.unwrap_or(evidence));
        }
        // Other programs may print the mark by chance.
        let doubt = written.doubt.or(self.doubt.filter(|_| self.is_doubt_sure || !self.aspects.is_empty()));
        let tests = self.aspects.into_iter().map(|(name, evidence)| evidence.judge(name));
        tests.chain(doubt.map(|doubt| Outcome::new(Some("aspects".into()), Status::Error).because(doubt))).collect()
    }

    fn read(&mut self, file: &Path) -> io::Result<()> {
        let (mut file, mut buffer, mut first) = (File::open(file)?, [0; 16 << 10], None);
        while let read @ 1.. = file.read(&mut buffer)? {
            first.get_or_insert(buffer[0]);
            self.feed(&buffer[..read]);
        }
        self.feed(b"\n");
        if first != Some(0) {
            self.doubt =
                Some(format!("{FILE_VARIABLE} was overwritten, so reports may be lost; append to it, as with >>"));
        }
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

#[test]
fn damaged_reports_are_judged_alike_however_they_are_cut() {
    let valid = "boot\n@aspect declared p/a\n[1.5] @aspect fired p/a\r\n@aspect unwatched p/b\n@aspect dropped p/c 7\n\
                 @aspect violated p/c pre record f@x.rs:1 n=0 m=\"a b\"\n@aspect returned p/c time alarm f took=5ms\n";
    relaylab_damage::fuzz("aspects' reports", valid, |bytes| {
        let [whole, cut] = [usize::MAX, 61].map(|size| {
            let mut tests = AspectTests::default();
            bytes.chunks(size).for_each(|chunk| tests.feed(chunk));
            tests.finish()
        });
        assert_eq!(whole, cut);
        whole.iter().map(|outcome| outcome.status).eq([Status::Passed, Status::Error, Status::Failed])
    });
}
