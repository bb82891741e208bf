//! What a run's feed says besides results and output.

use relaylab_protocol::{Artifact, Entry, RunId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::store::sql::{args, from_json};
use crate::store::{Result, Store};

const PAGE_BYTES: i64 = 4 << 20;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(crate) struct OutlineQuery {
    /// The `cursor` of the page before.
    after: u64,
}

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Outline {
    notices: Vec<OutlineNotice>,
    artifacts: Vec<Artifact>,
    /// How many units of the plan ended within this page.
    units_done: u64,
    cursor: u64,
    /// Whether there may be more to read at once.
    more: bool,
}

#[derive(Serialize, ToSchema)]
struct OutlineNotice {
    device: Option<String>,
    text: String,
}

impl Store {
    pub async fn outline(&self, run: RunId, query: &OutlineQuery) -> Result<Outline> {
        let after = query.after.min(i64::MAX as u64 / 2) as i64;
        let mut sql = self.read().await?;
        let text = "SELECT position, entries FROM feed WHERE run_id = $1 AND position >= $2 AND position < $3 \
                    ORDER BY position";
        let rows: Vec<(i64, String)> = sql.all(text, args![run.0, after, after + PAGE_BYTES]).await?;
        if rows.is_empty() {
            sql.run(run).await?;
        }
        let cursor = rows.last().map_or(after, |(position, entries)| position + entries.len() as i64);
        let mut outline = Outline { cursor: cursor as u64, more: cursor >= after + PAGE_BYTES, ..Outline::default() };
        // Nearly all lines are results, which are not worth parsing.
        let is_wanted = |line: &&str| {
            [r#"{"notice":"#, r#"{"artifact":"#, r#"{"advanced":"#].iter().any(|start| line.starts_with(start))
        };
        for line in rows.iter().flat_map(|(_, entries)| entries.lines()).filter(is_wanted) {
            match from_json(line)? {
                Entry::Notice { device, text } => outline.notices.push(OutlineNotice { device, text }),
                Entry::Artifact(artifact) => outline.artifacts.push(artifact),
                Entry::Advanced { units } => outline.units_done += units,
                _ => {}
            }
        }
        Ok(outline)
    }
}
