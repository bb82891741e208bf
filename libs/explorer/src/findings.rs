//! Turns what the search has gathered into the model.

use std::collections::VecDeque;

use base64::prelude::*;
use relaylab_scenario::{Key, Screenshot};

use crate::atlas::Nature;
use crate::rows::Rows;
use crate::search::ENDLESS_ROW;
use crate::*;

pub(crate) fn data_url(shot: &Screenshot) -> String {
    let kind = if shot.extension == "jpg" { "jpeg" } else { &shot.extension };
    format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(&shot.bytes))
}

impl Fault {
    fn picture(&self) -> Option<Screenshot> {
        let (kind, data) = self.screenshot.as_ref()?.strip_prefix("data:image/")?.split_once(";base64,")?;
        Some(Screenshot { extension: kind.replace("jpeg", "jpg"), bytes: BASE64_STANDARD.decode(data).ok()? })
    }
}

impl Model {
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it has no map with other keys than text") + "\n"
    }

    /// Each fault's scenario and screenshot, with names for their files.
    pub fn fault_files(&self) -> Vec<(String, Vec<u8>)> {
        let files = self.faults.iter().zip(1..).flat_map(|(fault, number)| {
            let contents = [
                Some(("xml".into(), fault.scenario.clone().into())),
                fault.picture().map(|shot| (shot.extension, shot.bytes)),
            ];
            contents
                .into_iter()
                .flatten()
                .map(move |(extension, bytes): (String, _)| (format!("{number}-{}.{extension}", fault.kind), bytes))
        });
        files.collect()
    }
}

impl Explorer<'_> {
    /// All but the faults.
    pub(crate) fn findings(&mut self, stopped: Stop) -> Model {
        let nodes = self.walker.atlas.nodes.len();
        self.survey.arrivals.resize(nodes, search::Arrival { depth: u32::MAX, ..Default::default() });
        let abandoned = self.survey.arrivals.iter().filter(|arrival| arrival.is_abandoned).count();
        let has_left_out_ok = self.survey.left_out.get(&Key::Ok).is_some_and(|count| *count > 0);
        self.judge_model(stopped == Stop::Complete && abandoned == 0 && !has_left_out_ok);

        let (survey, atlas, rows) = (&self.survey, &self.walker.atlas, Rows::of(&self.walker.atlas));
        let distances = self.distances(&rows);
        let mut model = Model { format: Model::FORMAT, stopped, ..Model::default() };
        let counts = |id: usize| survey.arrivals[id].depth != u32::MAX || atlas.nodes[id].is_dead_end();
        for (id, node) in atlas.nodes.iter().enumerate().filter(|(id, _)| counts(*id)) {
            let (screen, iteration) = (node.screen.clone(), distances[id]);
            let what = match &node.nature {
                Nature::Focused(view) => {
                    let (selector, label, is_recycled) = (view.id.clone(), view.label.clone(), atlas.is_recycled(id));
                    model.views.push(View {
                        id,
                        screen,
                        selector,
                        label,
                        is_recycled,
                        iteration,
                        row: rows.entrances[id],
                    });
                    continue;
                }
                Nature::Blank => "no focus",
                Nature::Lost => "lost focus",
                Nature::Broken => "broken",
                Nature::Outside => "outside the app",
            };
            model.states.push(State { id, screen, what: what.into() });
        }
        let edges = atlas.edges().filter(|(from, _, to, _)| counts(*from) && counts(*to));
        model.edges = edges
            .map(|(from, key, to, outcome)| Edge { from, key, to, ms: (outcome.ms * 10.0).round() / 10.0 })
            .collect();
        for (view, seen_from) in survey.declared.values().filter(|(view, _)| !survey.reached.contains(&view.id)) {
            let screen = atlas.nodes[*seen_from].screen.clone();
            model.unreachable.push(Unreached { screen, selector: view.id.clone(), label: view.label.clone() });
        }
        let screen =
            |(name, shot): &(String, Option<_>)| Screen { name: name.clone(), screenshot: shot.as_ref().map(data_url) };
        model.screens = survey.screens.iter().map(screen).collect();
        (model.keys, model.start) = (self.options.keys.clone(), survey.start);
        model.not_checked = survey.not_checked.iter().copied().collect();
        model.memory = survey.memory[0].zip(survey.memory[1]).map(Into::into);
        model.notes = self.notes(stopped, abandoned);
        model
    }

    fn notes(&self, stopped: Stop, abandoned: usize) -> Vec<String> {
        let left_out = self.survey.left_out.iter().filter(|(_, count)| **count > 0);
        let mut notes: Vec<_> = left_out
            .map(|(key, count)| {
                format!("{key} was left out on {count} views: on those like them it fails or leaves the app")
            })
            .collect();
        notes.extend(
            (abandoned > 0).then(|| format!("{abandoned} views were seen, and no way led back to try their keys")),
        );
        notes.extend(
            (stopped == Stop::EndlessRows)
                .then(|| format!("rows that keep growing were followed for {ENDLESS_ROW} views")),
        );
        notes.extend(self.survey.load_exception.iter().map(|thrown| format!("as it loaded, the app threw: {thrown}")));
        let pace = self.walker.pace;
        notes.extend(
            (!pace.is_zero()).then(|| format!("the app ignores quick keys, so each came after a pause of {pace:?}")),
        );
        let unmatched =
            self.walker.avoid.iter().filter(|(_, has_matched)| !has_matched && self.options.keys.contains(&Key::Ok));
        notes.extend(unmatched.map(|(entry, _)| format!("`{entry}`, which was to be avoided, matched no view")));
        notes
    }

    /// A search in order of distance knows them. Otherwise they come from the edges, as they are after a fresh launch:
    /// a remembered position is no short cut.
    fn distances(&self, rows: &Rows) -> Vec<u32> {
        let (mut distances, atlas) =
            (Vec::from_iter(self.survey.arrivals.iter().map(|arrival| arrival.depth)), &self.walker.atlas);
        let (mut queue, mut is_done) = (VecDeque::from([self.survey.start]), vec![false; distances.len()]);
        while let Some(node) = queue.pop_front().filter(|_| self.options.iterations.is_none()) {
            for target in atlas.nodes[node].outcomes.values().filter_map(|outcome| rows.fresh_target(node, outcome)) {
                if !std::mem::replace(&mut is_done[target], true) && distances[target] != u32::MAX {
                    distances[target] = distances[target].min(distances[node] + 1);
                    queue.push_back(target);
                }
            }
        }
        distances
    }
}
