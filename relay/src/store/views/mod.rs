//! Reads that are shaped for the dashboard: each gives one page, however large the run or the lab.

mod comparison;
mod device_runs;
mod matrix;
mod outline;
mod plots;

pub(crate) use comparison::{ComparisonPage, ComparisonQuery, Comparisons};
pub(crate) use device_runs::{DeviceRuns, DeviceRunsQuery};
pub(crate) use matrix::{Matrix, MatrixQuery};
pub(crate) use outline::{Outline, OutlineQuery};
pub(crate) use plots::{Plots, PlotsQuery};

/// The condition of the index `notable_results`, word for word, as SQLite uses the index only then.
const NOTABLE: &str =
    "is_final = 1 AND ((status <> 'passed' AND status <> 'skipped') OR flaky = 1 OR known_bug IS NOT NULL)";
/// [`relaylab_protocol::TestResult::is_trouble`].
const TROUBLE: &str = "(status IN ('error', 'not_run') OR (status = 'failed' AND known_bug IS NULL))";

/// PostgreSQL refuses text with a NUL in it, and so none is stored.
fn without_nul(text: &str) -> String {
    text.replace('\0', "")
}

/// A pattern for `LIKE ... ESCAPE '\'` that finds `text` anywhere.
fn containing(text: &str) -> String {
    format!("%{}%", without_nul(text).replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("comparing and plotting do not panic")
}
