//! Takes in a unit's results, and accounts for those that were due and never came.

use std::collections::{BTreeSet, HashMap};

use relaylab_protocol::*;

use super::{CurrentUnit, OpenJob};
use crate::store::Result;
use crate::store::journal::was_judged;
use crate::store::sql::{args, from_json};
use crate::store::writer::Tx;

/// With more failed cases than this, a retry runs the whole task again.
const MOST_CASES_RETRIED_BY_NAME: usize = 500;

impl OpenJob {
    pub fn announce(&mut self, cases: &[String]) {
        let Some(current) = &mut self.progress.current else { return };
        current.announced += cases.len() as u64;
        for case in cases {
            current.balance = current.balance.wrapping_add(Digest::of(case.as_bytes()).short());
        }
        self.announcements.extend_from_slice(cases);
    }

    /// Stores a result of the current unit, or of the job if no unit runs.
    pub async fn record(&mut self, tx: &mut Tx, mut outcome: Outcome) -> Result<()> {
        self.close_prompt(tx).await?;
        if outcome.device_fault {
            self.progress.fault = outcome.message.clone().map(|message| limits::clip(message, 300));
        }
        let Some(current) = &mut self.progress.current else {
            return self.journal.record(tx, &self.subject, None, outcome).await.map(drop);
        };
        let unit = self.journal.context.unit(current.task.unit)?;
        self.subject.thresholds.judge(&mut outcome, |case| unit.test_name(case));
        let roles = &unit.roles;
        if let Some((_, reason)) = self.progress.lost_roles.iter().find(|(role, _)| roles.contains_key(*role)) {
            outcome.excuse(reason);
        }
        current.results += 1;
        current.judged |= was_judged(outcome.status);
        if let Some(case) = outcome.case.as_ref().filter(|_| current.announced > 0) {
            current.balance = current.balance.wrapping_sub(Digest::of(case.as_bytes()).short());
        }
        let (status, case) = (outcome.status, outcome.status.is_trouble().then(|| outcome.case.clone()).flatten());
        if self.journal.record(tx, &self.subject, Some(&current.task), outcome).await? {
            current.failed |= status == Status::Failed;
            let is_listed = self.journal.context.unit(current.task.unit)?.is_listed();
            match case.filter(|case| is_listed && case.len() <= limits::NAME_BYTES) {
                Some(case) if current.troubled.len() < MOST_CASES_RETRIED_BY_NAME => current.troubled.push(case),
                _ => current.retry_whole = true,
            }
        }
        Ok(())
    }

    /// Gives a status to each announced case that has none.
    pub(super) async fn account_for_announced(&mut self, tx: &mut Tx) -> Result<()> {
        let mut announced = Vec::new();
        let Some(current) = &self.progress.current else { return Ok(()) };
        if current.has_stored_announcements {
            let statement = "DELETE FROM announcements WHERE job_id = $1 RETURNING event, cases";
            let mut stored: Vec<(i64, String)> = tx.returning(statement, args![self.id.to_string()]).await?;
            stored.sort();
            for (_, cases) in stored.iter().filter(|_| current.balance != 0) {
                announced.extend(from_json::<Vec<String>>(cases)?);
            }
        }
        announced.append(&mut self.announcements);
        if current.balance == 0 {
            return Ok(());
        }
        let context = self.journal.context.clone();
        let unit = context.unit(current.task.unit)?;
        let mut reported: HashMap<String, u64> = HashMap::new();
        for test in self.journal.reported(tx, &self.subject, &current.task).await? {
            *reported.entry(test).or_default() += 1;
        }
        for case in announced {
            let test = unit.test_name(Some(&limits::clip(case.clone(), limits::NAME_BYTES)));
            match reported.get_mut(&test).filter(|count| **count > 0) {
                Some(count) => *count -= 1,
                None => {
                    let outcome = Outcome::new(Some(case), Status::NotRun).because("its unit ended before it ran");
                    self.record(tx, outcome).await?;
                }
            }
        }
        Ok(())
    }

    /// A threshold whose test never turned up must not be taken for one that was met.
    pub(super) async fn account_for_thresholds(&mut self, tx: &mut Tx) -> Result<()> {
        let is_whole =
            |unit: &&CurrentUnit| unit.judged && unit.task.cases.part.is_none() && unit.task.cases.only.is_empty();
        let Some(current) = self.progress.current.as_ref().filter(is_whole) else { return Ok(()) };
        let context = self.journal.context.clone();
        let (unit, patterns) = (context.unit(current.task.unit)?, &current.task.cases.patterns);
        let (name, matches) = (&unit.name, case_matches(patterns, unit));
        let is_chosen = |test: &&str| patterns.is_empty() || test.get(name.len() + 1..).is_some_and(&matches);
        let is_in = |test: &str, unit: &str| {
            test.strip_prefix(unit).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let is_ours = |test: &&str| {
            is_in(test, name)
                && !context.manifest.units.iter().any(|other| other.name.len() > name.len() && is_in(test, &other.name))
        };
        let mut due: BTreeSet<_> =
            self.subject.thresholds.tests_from(name).filter(is_ours).filter(is_chosen).map(String::from).collect();
        if !due.is_empty() {
            self.journal.reported(tx, &self.subject, &current.task).await?.iter().for_each(|test| _ = due.remove(test));
        }
        for test in due {
            let missing = Outcome::new(test.get(name.len() + 1..).map(String::from), Status::Error);
            self.record(tx, missing.because(format!("a threshold names `{test}`, and the pack reported no such test")))
                .await?;
        }
        Ok(())
    }
}
