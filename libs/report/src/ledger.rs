//! Folds a run's feed into its results.

use relaylab_protocol::{Artifact, Entry, Run, RunEnd, RunId, Summary, TestResult};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Notice {
    pub device: Option<String>,
    pub text: String,
}

/// A run so far.
#[derive(Debug, Default)]
pub struct Ledger {
    /// Every attempt, in the order of their numbers, which count from 1.
    attempts: Vec<(TestResult, Standing)>,
    pub artifacts: Vec<Artifact>,
    pub notices: Vec<Notice>,
    pub summary: Summary,
    pub units_done: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Final,
    Replaced,
    Withdrawn,
}

/// A run that has ended, whose results agree with the relay's verdict.
#[derive(Debug)]
pub struct Report {
    pub run: Run,
    pub end: RunEnd,
    pub ledger: Ledger,
}

#[derive(Debug, thiserror::Error)]
#[error("the results received for run {run} ({received}) are not those that the relay stored ({stored})")]
pub struct ReportError {
    run: RunId,
    received: Box<Summary>,
    stored: Box<Summary>,
}

impl Ledger {
    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Result(result) => {
                result.replaces.inspect(|number| self.retire(*number, Standing::Replaced));
                self.summary.add(result.status, result.flaky, result.known_bug.is_some());
                self.attempts.push((result, Standing::Final));
            }
            Entry::Withdrawn { number } => self.retire(number, Standing::Withdrawn),
            Entry::Advanced { units } => self.units_done += units,
            Entry::Artifact(artifact) => self.artifacts.push(artifact),
            Entry::Notice { device, text } => self.notices.push(Notice { device, text }),
            Entry::Claimed { .. } | Entry::Prompt(_) | Entry::PromptClosed { .. } => {}
            Entry::Output { .. } | Entry::Evidence { .. } => {}
        }
    }

    fn retire(&mut self, number: u64, standing: Standing) {
        if let Some((result, was @ Standing::Final)) = self.attempts.get_mut(index_of(number)) {
            self.summary.remove(result.status, result.flaky, result.known_bug.is_some());
            *was = standing;
        }
    }

    /// Fills in a log that the feed left out.
    pub fn add_log(&mut self, with_log: TestResult) {
        if let Some((result, _)) = self.attempts.get_mut(index_of(with_log.number)) {
            result.log = with_log.log;
        }
    }

    /// The final attempt at each test on each device, in the order in which they ended.
    pub fn results(&self) -> impl Iterator<Item = &TestResult> + Clone {
        self.standing(Standing::Final)
    }

    /// Results of whole units, such as a crash, that a later attempt made obsolete.
    pub fn withdrawn(&self) -> impl Iterator<Item = &TestResult> + Clone {
        self.standing(Standing::Withdrawn)
    }

    fn standing(&self, wanted: Standing) -> impl Iterator<Item = &TestResult> + Clone {
        self.attempts.iter().filter(move |(_, standing)| *standing == wanted).map(|(result, _)| result)
    }

    /// The attempts that `result` took the place of, oldest first.
    pub fn earlier(&self, result: &TestResult) -> Vec<&TestResult> {
        let before = |result: &TestResult| {
            let number = result.replaces.filter(|number| *number < result.number)?;
            self.attempts.get(index_of(number)).map(|(earlier, _)| earlier)
        };
        let mut earlier: Vec<_> = std::iter::successors(before(result), |result| before(result)).collect();
        earlier.reverse();
        earlier
    }

    pub fn into_report(self, run: Run, end: RunEnd) -> Result<Report, ReportError> {
        if self.summary != end.summary {
            return Err(ReportError { run: run.id, received: self.summary.into(), stored: end.summary.into() });
        }
        Ok(Report { run, end, ledger: self })
    }
}

impl Report {
    pub fn duration_ms(&self) -> f64 {
        self.end.at.duration_since(self.run.created).as_millis_f64().max(0.0)
    }
}

fn index_of(number: u64) -> usize {
    (number as usize).wrapping_sub(1)
}
