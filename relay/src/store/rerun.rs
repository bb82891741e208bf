//! A rerun starts with a copy of an earlier run's results, and makes further attempts at what did not pass.
//! Its verdict is therefore that of the two runs merged.

use std::collections::{BTreeMap, HashSet};

use relaylab_protocol::ProblemCode::{Conflict, Invalid};
use relaylab_protocol::*;

use super::devices::DeviceRow;
use super::journal::Journal;
use super::sql::args;
use super::writer::Tx;
use super::{Result, refuse};

pub(super) struct Leftovers {
    parent: RunId,
    by_device: bool,
    pub attempt: u32,
    /// By device, or all under `None` when the run was spread over its devices.
    tasks: BTreeMap<Option<String>, BTreeMap<u32, Task>>,
}

impl Leftovers {
    pub async fn of(
        tx: &mut Tx,
        parent: RunId,
        request: &NewRun,
        manifest: &Manifest,
        scopes: &[(u32, Scope)],
    ) -> Result<Self> {
        let earlier = tx.run(parent).await?;
        if earlier.end.is_none() {
            return refuse(Conflict, format!("run {parent} is still going; wait for it or cancel it"));
        }
        let shape = |options: &RunOptions| (options.spread, options.filter.clone());
        if earlier.bundle != request.bundle || shape(&earlier.options) != shape(&request.options) {
            return refuse(Invalid, format!("a rerun keeps the bundle, the spread and the filter of run {parent}"));
        }
        let query = "SELECT COALESCE(MAX(stands_for), 0) FROM results WHERE run_id = $1";
        let attempt = tx.one::<(i64,)>(query, args![parent.0]).await?.0 as u32 + 1;
        let by_device = earlier.options.spread == Spread::Every;
        let mut leftovers = Self { parent, by_device, attempt, tasks: BTreeMap::new() };

        // Results of whole units come first, as they decide whether single cases can be chosen.
        let query = "SELECT device, unit, part, test FROM results WHERE run_id = $1 AND is_final = 1 AND unit IS NOT NULL \
                     AND (status IN ('error', 'not_run') OR (status = 'failed' AND known_bug IS NULL)) \
                     ORDER BY COALESCE(part, -1) DESC, number";
        for (device, unit, part, test) in tx.all::<(String, i64, Option<i64>, String)>(query, args![parent.0]).await? {
            let Ok(position) = scopes.binary_search_by_key(&(unit as u32), |(unit, _)| *unit) else { continue };
            let (index, scope) = &scopes[position];
            let unit = &manifest.units[*index as usize];
            let case = test.get(unit.name.len() + 1..).filter(|_| part.is_none() && unit.is_listed());
            let tasks = leftovers.tasks.entry(by_device.then_some(device)).or_default();
            let is_new = !tasks.contains_key(index);
            let task =
                tasks.entry(*index).or_insert_with(|| Task { attempt, ..Task::first_attempt(*index, scope.clone()) });
            if is_new || !task.cases.only.is_empty() {
                task.cases.only.extend(case.map(String::from));
            }
        }
        if leftovers.tasks.is_empty() {
            return refuse(
                Invalid,
                format!("run {parent} has no unit that did not pass, so there is nothing to rerun"),
            );
        }
        Ok(leftovers)
    }

    /// The devices that have something left to do.
    pub fn devices<'a>(&self, known: &[&'a DeviceRow]) -> Result<Vec<&'a DeviceRow>> {
        let find = |name: &String| match known.iter().copied().find(|device| device.name() == name) {
            Some(device) => Ok(device),
            None => {
                refuse(Invalid, format!("run {} needs {name} again, which this lab does not have now", self.parent))
            }
        };
        self.tasks.keys().flatten().map(find).collect()
    }

    pub fn agenda(&self, device: Option<&str>) -> Agenda {
        self.tasks.get(&device.map(String::from)).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    pub async fn inherit(&self, tx: &mut Tx, journal: &mut Journal) -> Result<()> {
        let mut page = ResultsQuery::default();
        let mut retired = HashSet::new();
        loop {
            let rows = tx.results(self.parent, &page).await?;
            let Some(last) = rows.last() else { break };
            page.after = last.result.number;
            for mut row in rows {
                // Set-up and tear-down run again wherever a unit does.
                let lane = self.by_device.then(|| row.result.device.clone());
                row.is_final &= row.result.unit.is_some() || !self.tasks.contains_key(&lane);
                row.result.replaces.inspect(|number| _ = retired.remove(number));
                if !row.is_final {
                    retired.insert(row.result.number);
                }
                journal.append(row);
            }
            journal.store_results(tx).await?;
        }
        retired.into_iter().for_each(|number| journal.push(&Entry::Withdrawn { number }));
        Ok(())
    }
}
