//! Keeps a run from passing when a test that it was asked for turns out not to exist.

use relaylab_protocol::{Outcome, Profile, Status, UnmatchedNames};

use super::Result;
use super::journal::Journal;
use super::sql::{args, parse};
use super::writer::Tx;

const RESULTS_PER_PAGE: i64 = 4096;

/// Adds a `not_run` for each name in the run's filter that none of its results has.
pub(super) async fn account_for_names(tx: &mut Tx, journal: &mut Journal) -> Result<()> {
    let context = journal.context.clone();
    let mut unmatched = UnmatchedNames::new(&context.options.filter, &context.manifest.units);
    journal.store_results(tx).await?;
    let mut after = 0;
    while !unmatched.are_all_matched() {
        let query = "SELECT number, unit, test, status FROM results WHERE run_id = $1 AND number > $2 \
                     AND unit IS NOT NULL ORDER BY number LIMIT $3";
        let page: Vec<(i64, i64, String, String)> = tx.all(query, args![journal.id.0, after, RESULTS_PER_PAGE]).await?;
        let Some((last, ..)) = page.last() else { break };
        after = *last;
        for (_, unit, test, status) in &page {
            unmatched.see(*unit as u32, test, parse(status)?);
        }
    }
    let name = context.plan.devices.first().cloned().unwrap_or_default();
    let subject = journal.subject(&Profile { name, ..Profile::default() });
    for name in unmatched.names() {
        let outcome = Outcome::new(Some("(filter)".into()), Status::NotRun);
        journal.record(tx, &subject, None, outcome.because(format!("no test matches `{name}`"))).await?;
    }
    Ok(())
}
