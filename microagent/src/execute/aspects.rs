//! Adds the aspects of woven programs to a unit's tests.

use std::path::PathBuf;

use relaylab_protocol::Status;

use super::UnitRun;
use crate::aspects::FILE_VARIABLE;

impl UnitRun<'_> {
    /// Beside the job's folder, where no command's globs or cleaning up reach it. Programs create it.
    fn aspects_file(&self) -> PathBuf {
        self.workspace.root.with_extension(format!("aspects-{}-{}", self.task.unit, self.task.attempt))
    }

    pub(super) fn aspects_variable(&self) -> (String, String) {
        let file = if self.workspace.is_remote() { "-".into() } else { self.aspects_file().display().to_string() };
        (FILE_VARIABLE.into(), file)
    }

    pub(super) fn report_aspects(&self) {
        // A unit with no test of its own is an error, which a passing aspect must not hide.
        let has_tests = self.recorder.results() > 0;
        let outcomes = self.recorder.aspects.take().finish(&self.aspects_file());
        for outcome in outcomes.into_iter().filter(|outcome| has_tests || outcome.status == Status::Failed) {
            self.recorder.result(outcome);
        }
    }
}
