//! Statuses, their counts, and the one rule that turns counts into a verdict.

use serde::{Deserialize, Serialize};

use crate::{is_default, words};

words! {
    /// How one test ended on one device.
    Status {
        /// The thing under test is wrong.
        Failed = "failed",
        /// The lab could not judge.
        Error = "error",
        NotRun = "not_run",
        Skipped = "skipped",
        Passed = "passed",
    }
}

impl Status {
    /// Whether this status keeps a run from passing.
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Failed | Self::Error | Self::NotRun)
    }
}

words! {
    /// How a run ended.
    Verdict {
        Passed = "passed",
        Failed = "failed",
        Error = "error",
        /// No test ran, or all were skipped.
        Empty = "empty",
    }
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Error => 3,
            Self::Empty => 4,
        }
    }
}

/// Counts of tests by the status of their final attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Summary {
    pub passed: u64,
    pub failed: u64,
    pub error: u64,
    pub skipped: u64,
    pub not_run: u64,
    /// Those of `passed` that had failed before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: u64,
    /// Those of `failed` that a known-failures file excuses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excused: u64,
    /// Those of `passed` that a known-failures file expected to fail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unexpected_passes: u64,
}

impl Summary {
    /// Counts one more test; `known` says that a known-failures file names it.
    pub fn add(&mut self, status: Status, flaky: bool, known: bool) {
        self.counters(status, flaky, known).for_each(|count| *count += 1);
    }

    /// Takes back a test that a later attempt replaces.
    pub fn remove(&mut self, status: Status, flaky: bool, known: bool) {
        self.counters(status, flaky, known).for_each(|count| *count = count.saturating_sub(1));
    }

    fn counters(&mut self, status: Status, flaky: bool, known: bool) -> impl Iterator<Item = &mut u64> {
        let counters = match status {
            Status::Passed => {
                [Some(&mut self.passed), flaky.then_some(&mut self.flaky), known.then_some(&mut self.unexpected_passes)]
            }
            Status::Failed => [Some(&mut self.failed), known.then_some(&mut self.excused), None],
            Status::Error => [Some(&mut self.error), None, None],
            Status::Skipped => [Some(&mut self.skipped), None, None],
            Status::NotRun => [Some(&mut self.not_run), None, None],
        };
        counters.into_iter().flatten()
    }

    pub fn total(&self) -> u64 {
        self.passed + self.failed + self.error + self.skipped + self.not_run
    }

    pub fn verdict(&self) -> Verdict {
        if self.failed > self.excused {
            Verdict::Failed
        } else if self.error + self.not_run > 0 {
            Verdict::Error
        } else if self.passed + self.excused > 0 {
            Verdict::Passed
        } else {
            Verdict::Empty
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rest = [
            (self.flaky, "of them flaky"),
            (self.unexpected_passes, "of them unexpectedly"),
            (self.failed, "failed"),
            (self.excused, "of them known"),
            (self.error, if self.error == 1 { "error" } else { "errors" }),
            (self.skipped, "skipped"),
            (self.not_run, "not run"),
        ];
        write!(f, "{} passed", self.passed)?;
        rest.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, label)| write!(f, ", {count} {label}"))
    }
}

#[cfg(test)]
mod tests {
    use super::{Status::*, *};

    fn verdict(results: &[(Status, bool)]) -> Verdict {
        let mut summary = Summary::default();
        results.iter().for_each(|&(status, known)| summary.add(status, false, known));
        summary.verdict()
    }

    #[test]
    fn only_proof_of_a_pass_is_green() {
        assert_eq!(verdict(&[]), Verdict::Empty);
        assert_eq!(verdict(&[(Skipped, false)]), Verdict::Empty);
        assert_eq!(verdict(&[(Passed, false), (Skipped, false)]), Verdict::Passed);
        assert_eq!(verdict(&[(Passed, false), (NotRun, false)]), Verdict::Error);
        assert_eq!(verdict(&[(Error, false), (Failed, false)]), Verdict::Failed);
    }

    #[test]
    fn a_known_failure_excuses_only_failed() {
        assert_eq!(verdict(&[(Passed, false), (Failed, true)]), Verdict::Passed);
        assert_eq!(verdict(&[(Passed, false), (Error, true)]), Verdict::Error);
        assert_eq!(verdict(&[(Failed, false), (Passed, true)]), Verdict::Failed);
    }
}
