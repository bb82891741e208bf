//! How a result is shown: its status, refined by what retries and known failures add.

use relaylab_protocol::{Status, TestResult};

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Failed,
    Error,
    NotRun,
    UnexpectedPass,
    Flaky,
    KnownFailure,
    Skipped,
    Passed,
}

impl Mark {
    pub fn of(result: &TestResult) -> Self {
        match result.status {
            _ if result.is_excused() => Self::KnownFailure,
            _ if result.is_unexpected_pass() => Self::UnexpectedPass,
            _ if result.flaky => Self::Flaky,
            Status::Failed => Self::Failed,
            Status::Error => Self::Error,
            Status::NotRun => Self::NotRun,
            Status::Skipped => Self::Skipped,
            Status::Passed => Self::Passed,
        }
    }

    /// Its class in theme.css, its sign, and its name for one and for several.
    fn words(self) -> [&'static str; 4] {
        match self {
            Self::Failed => ["failed", "✕", "failed", "failed"],
            Self::Error => ["error", "!", "error", "errors"],
            Self::NotRun => ["not_run", "○", "not run", "not run"],
            Self::UnexpectedPass => ["unexpected", "↑", "unexpected pass", "unexpected passes"],
            Self::Flaky => ["flaky", "~", "flaky", "flaky"],
            Self::KnownFailure => ["known", "K", "known failure", "known failures"],
            Self::Skipped => ["skipped", "–", "skipped", "skipped"],
            Self::Passed => ["passed", "✓", "passed", "passed"],
        }
    }

    pub fn class(self) -> &'static str {
        self.words()[0]
    }

    pub fn sign(self) -> &'static str {
        self.words()[1]
    }

    pub fn label(self) -> &'static str {
        self.counted(1)
    }

    pub fn counted(self, count: usize) -> &'static str {
        self.words()[if count == 1 { 2 } else { 3 }]
    }

    /// The heading under which such results are described.
    pub fn section(self) -> &'static str {
        match self {
            Self::Failed | Self::Error | Self::NotRun => "What did not pass",
            Self::UnexpectedPass => "Passed, though listed as known failures",
            Self::Flaky => "Flaky",
            Self::KnownFailure => "Known failures",
            Self::Skipped => "Reasons for skips",
            Self::Passed => "Logs and measurements of passed tests",
        }
    }
}
