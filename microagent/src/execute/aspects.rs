//! Adds the aspects of woven programs to a unit's tests.

use relaylab_protocol::Status;

use super::UnitRun;
use crate::aspects::FILE_VARIABLE;

impl UnitRun<'_> {
    pub(super) fn aspects_variable(&self) -> Result<(String, String), String> {
        if self.workspace.is_remote() {
            return Ok((FILE_VARIABLE.into(), "-".into()));
        }
        // Beside the job's folder, where no command's globs or cleaning up reach it.
        let file = self.workspace.root.with_extension(format!("aspects-{}-{}", self.task.unit, self.task.attempt));
        let prepared = self.recorder.aspects.borrow_mut().prepare_file(&file);
        prepared.map_err(|error| format!("cannot create {}: {error}", file.display()))?;
        Ok((FILE_VARIABLE.into(), file.display().to_string()))
    }

    pub(super) fn report_aspects(&self) {
        // A unit with no test of its own is an error, which a passing aspect must not hide.
        let has_tests = self.recorder.results() > 0;
        let outcomes = self.recorder.aspects.take().finish();
        for outcome in outcomes.into_iter().filter(|outcome| has_tests || outcome.status == Status::Failed) {
            self.recorder.result(outcome);
        }
    }
}
