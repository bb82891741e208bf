//! What changed between two runs, a page at a time.

use std::sync::Arc;

use relaylab_protocol::{Bytes, Entry, FeedPage, FeedQuery, ProblemCode, RunId};
use relaylab_report::benchmark::{MeasurementChange, Shift, quantity};
use relaylab_report::{Change, Comparison, Ledger, Report, compare};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use utoipa::{IntoParams, ToSchema};

use super::off_the_runtime;
use crate::memo::Memo;
use crate::store::sql::from_json;
use crate::store::{Result, Store, StoreError, refuse};

const CHANGES_PER_PAGE: usize = 100;

/// Comparisons that have been made. They stay true, as a run that has ended never changes.
#[derive(Default)]
pub(crate) struct Comparisons {
    made: Memo<(RunId, RunId), Comparison>,
    /// Making one holds two whole runs in memory, so they take turns.
    turn: Mutex<()>,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(crate) struct ComparisonQuery {
    /// How many changes to leave out at the start. Those of measurements follow those of results.
    offset: usize,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ComparisonPage {
    /// The kinds of change that there are, in the order of the list.
    kinds: Vec<ChangeCount>,
    /// As `harness compare --json` lists them.
    #[schema(value_type = Vec<Object>)]
    changes: Vec<Change>,
    unchanged: u64,
    /// The worst first.
    measurements: Vec<MeasurementRow>,
    /// How many measurements got worse, on all pages.
    worse: usize,
    /// How many measurements are no longer made.
    vanished: usize,
    /// The next page's offset; absent on the last.
    next: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct ChangeCount {
    #[schema(value_type = String)]
    kind: relaylab_report::ChangeKind,
    title: &'static str,
    count: usize,
}

/// A measurement's change, in the words of `harness compare`.
#[derive(Serialize, ToSchema)]
struct MeasurementRow {
    #[schema(value_type = String)]
    shift: Shift,
    meaning: &'static str,
    test: String,
    device: String,
    name: String,
    before: String,
    after: String,
    change: String,
}

impl From<&MeasurementChange> for MeasurementRow {
    fn from(change: &MeasurementChange) -> Self {
        let MeasurementChange { shift, test, device, name, unit, before, after, .. } = change.clone();
        let [before, after] = [before, after].map(|value| quantity(value, &unit));
        Self { shift, meaning: shift.meaning(), test, device, name, before, after, change: change.percentages() }
    }
}

impl Comparisons {
    pub async fn page(&self, store: &Store, runs: (RunId, RunId), query: &ComparisonQuery) -> Result<ComparisonPage> {
        let comparison = match self.made.get(&runs) {
            Some(comparison) => comparison,
            None => self.make(store, runs).await?,
        };
        let Comparison { changes, unchanged, measurements, .. } = &*comparison;
        let end = query.offset.saturating_add(CHANGES_PER_PAGE);
        let [first, last] = [query.offset, end].map(|at| at.saturating_sub(changes.len()).min(measurements.len()));
        let count =
            |same: &[Change]| ChangeCount { kind: same[0].kind, title: same[0].kind.title(), count: same.len() };
        Ok(ComparisonPage {
            kinds: changes.chunk_by(|a, b| a.kind == b.kind).map(count).collect(),
            changes: changes.iter().skip(query.offset).take(CHANGES_PER_PAGE).cloned().collect(),
            unchanged: *unchanged,
            measurements: measurements[first..last].iter().map(MeasurementRow::from).collect(),
            worse: measurements.partition_point(|change| change.shift == Shift::Worse),
            vanished: comparison.vanished_measurements.len(),
            next: (end < changes.len() + measurements.len()).then_some(end),
        })
    }

    async fn make(&self, store: &Store, runs: (RunId, RunId)) -> Result<Arc<Comparison>> {
        let _turn = self.turn.lock().await;
        if let Some(comparison) = self.made.get(&runs) {
            return Ok(comparison);
        }
        let (before, after) = tokio::try_join!(store.report(runs.0), store.report(runs.1))?;
        let (comparison, reports) = off_the_runtime(move || (compare(&before, &after), (before, after))).await;
        // Nobody need wait while they are freed.
        tokio::task::spawn_blocking(move || drop(reports));
        let bytes =
            |change: &Change| size_of::<Change>() + change.test.len() + change.message.as_ref().map_or(0, String::len);
        let measured = |change: &MeasurementChange| size_of_val(change) + change.test.len() + change.name.len();
        let bytes = comparison.changes.iter().map(bytes).chain(comparison.measurements.iter().map(measured)).sum();
        Ok(self.made.put(runs, Arc::new(comparison), bytes))
    }
}

impl Store {
    /// A run that has ended, without its logs.
    async fn report(&self, id: RunId) -> Result<Report> {
        let run = self.run(id).await?;
        if run.end.is_none() {
            return refuse(ProblemCode::Conflict, format!("run {id} is still going; compare it once it has ended"));
        }
        let (mut ledger, mut query) = (Ledger::default(), FeedQuery::default());
        loop {
            let json = self.feed(id, &query).await?.json;
            let end;
            (ledger, FeedPage { cursor: query.after, end, .. }) = off_the_runtime(move || fold(ledger, &json)).await?;
            if let Some(end) = end {
                return ledger.into_report(run, end).map_err(|error| StoreError::Corrupt(error.to_string()));
            }
        }
    }
}

fn fold(mut ledger: Ledger, json: &str) -> Result<(Ledger, FeedPage)> {
    let mut page: FeedPage = from_json(json)?;
    for mut entry in page.entries.drain(..) {
        if let Entry::Result(result) = &mut entry {
            result.log = Bytes::default();
        }
        ledger.apply(entry);
    }
    Ok((ledger, page))
}
