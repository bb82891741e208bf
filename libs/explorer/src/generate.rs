//! Writes tests that cover the model. Each is walked on the app as it is written, so remembered positions are right.

use std::collections::{BTreeSet, HashMap};

use relaylab_scenario::{FaultKind, Key, Observation, Writer};

use crate::walker::Stride;
use crate::{Explorer, Result};

/// A failure ends a test, so a long tour is cut into several.
const PRESSES_PER_TEST: usize = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coverage {
    Views,
    #[default]
    Edges,
    EdgePairs,
}

impl std::str::FromStr for Coverage {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "views" | "view" => Ok(Self::Views),
            "edges" | "edge" => Ok(Self::Edges),
            "edge-pairs" | "edge-pair" => Ok(Self::EdgePairs),
            _ => Err(format!("`{word}` is not one of views, edges, edge-pairs")),
        }
    }
}

#[derive(Debug, Default)]
pub struct Suite {
    /// Each test's name and text.
    pub tests: Vec<(String, String)>,
    pub presses: usize,
    pub covered: usize,
    pub goals: usize,
}

/// The attributes of a check for what is seen.
pub fn expectation(seen: &Observation) -> Vec<(&'static str, String)> {
    // A page's path depends on the folder that it is served from.
    let is_a_path = seen.screen.ends_with(".html") || seen.screen.ends_with('/');
    let mut attributes = vec![("screen", if is_a_path { String::new() } else { seen.screen.clone() })];
    attributes.extend(match &seen.focus {
        // A label that differs from the content holds a clock.
        Some(view) if view.label == view.content => vec![("focus", view.id.clone()), ("label", view.label.clone())],
        Some(view) => vec![("focus", view.id.clone())],
        None => vec![("not-focus", "*".into())],
    });
    attributes
}

pub(crate) fn write_check(steps: &mut Writer, attributes: &[(&'static str, String)]) {
    steps.check(&Vec::from_iter(attributes.iter().map(|(name, value)| (*name, value.as_str()))));
}

/// Presses, each with the check of its effect.
#[derive(Default)]
pub(crate) struct Script(Vec<(Key, Vec<(&'static str, String)>)>);

impl Script {
    pub fn press(&mut self, stride: &Stride) {
        let mut check = expectation(&stride.seen);
        let has_toggled = stride.from == stride.to && !stride.key.is_arrow() && stride.seen.has_changed == Some(true);
        check.extend(has_toggled.then(|| ("changed", "true".into())));
        check.extend(stride.has_waited.then(|| ("idle", "true".into())));
        self.0.push((stride.key, check));
    }

    /// For a fault, whose last key has an effect that is not to be expected.
    pub fn without_last_check(mut self, waits_at_launch: bool, comment: &str) -> Writer {
        self.0.last_mut().into_iter().for_each(|(_, check)| check.retain(|(name, _)| *name == "idle"));
        let mut steps = Writer::default();
        steps.comment(comment);
        steps.check(&[("idle", if waits_at_launch { "true" } else { "" })]);
        self.write(&mut steps, &[]);
        steps
    }

    fn write(&self, steps: &mut Writer, more: &[(&'static str, String)]) {
        for (key, check) in &self.0 {
            steps.key(*key);
            write_check(steps, &[check, more].concat());
        }
    }
}

/// A key on a view.
type Move = (usize, Key);

/// What is still to be covered.
#[derive(Default)]
struct Goals {
    views: BTreeSet<usize>,
    /// Each move, with the keys that must yet follow it; for edge coverage, none.
    moves: HashMap<usize, Vec<(Key, Vec<Key>)>>,
    last: Option<Move>,
    covered: usize,
}

impl Goals {
    fn count(&self) -> usize {
        self.views.len() + self.moves.values().flatten().map(|(_, next)| next.len().max(1)).sum::<usize>()
    }

    fn next_key(&self, here: usize) -> Option<Key> {
        let follower = self.last.and_then(|(from, key)| self.moves.get(&from)?.iter().find(|(first, _)| *first == key));
        let first = || Some(self.moves.get(&here)?.iter().max_by_key(|(_, next)| next.len())?.0);
        follower.and_then(|(_, next)| next.first().copied()).or_else(first)
    }

    fn cover(&mut self, Stride { from, key, to, .. }: &Stride) {
        self.covered += usize::from(self.views.remove(to));
        for (node, first, second) in
            [(*from, *key, None)].into_iter().chain(self.last.map(|(node, first)| (node, first, Some(*key))))
        {
            let Some(moves) = self.moves.get_mut(&node) else { continue };
            moves.retain_mut(|(open, next)| {
                if *open != first || second.map_or(!next.is_empty(), |second| !next.contains(&second)) {
                    return true;
                }
                self.covered += 1;
                next.retain(|key| Some(*key) != second);
                !next.is_empty()
            });
            if moves.is_empty() {
                self.moves.remove(&node);
            }
        }
        self.last = Some((*from, *key));
    }
}

impl Explorer<'_> {
    /// Edges that show a fault are left out, so the tests pass on the app as it is.
    fn goals(&self, coverage: Coverage) -> Goals {
        let (atlas, mut goals) = (&self.walker.atlas, Goals::default());
        let is_sound = |node: usize| {
            !atlas.nodes[node].is_dead_end() && !self.survey.sick_screens.contains(&atlas.nodes[node].screen)
        };
        // That an arrow does nothing at the end of a row is worth a check too.
        let stops = atlas
            .transitions()
            .filter(|(from, key, to, _)| from == to && key.is_arrow() && coverage == Coverage::Edges);
        let edges = atlas
            .edges()
            .chain(stops)
            .filter(|(from, _, to, outcome)| is_sound(*from) && is_sound(*to) && !outcome.is_faulty);
        let mut keys_at: HashMap<usize, Vec<Key>> = HashMap::new();
        for (from, key, ..) in edges.filter(|(_, _, to, outcome)| outcome.targets[0] == *to) {
            keys_at.entry(from).or_default().push(key);
        }
        if coverage == Coverage::Views {
            goals.views =
                (0..atlas.nodes.len()).filter(|node| atlas.nodes[*node].view().is_some() && is_sound(*node)).collect();
            return goals;
        }
        for (from, keys) in &keys_at {
            // Where a key's result varies, so does what can follow it.
            let next = |key: Key| match atlas.nodes[*from].outcomes[&key].targets[..] {
                [to] if coverage == Coverage::EdgePairs => keys_at.get(&to).cloned().unwrap_or_default(),
                _ => Vec::new(),
            };
            goals.moves.insert(*from, keys.iter().map(|key| (*key, next(*key))).collect());
        }
        goals
    }

    /// Call it after [`Self::explore`]. `header` takes the place of [`crate::Options::header`].
    pub fn generate(&mut self, coverage: Coverage, header: Vec<(String, String)>) -> Result<Suite> {
        self.options.header = header;
        let mut goals = self.goals(coverage);
        let mut suite = Suite { goals: goals.count(), ..Suite::default() };
        let can_examine = !self.survey.not_checked.contains(&FaultKind::Exception);
        let health = Vec::from_iter(can_examine.then(|| ("healthy", "true".to_owned())));
        while suite.tests.is_empty() || goals.count() > 0 {
            self.walker.launch()?;
            let (mut steps, mut first) = (Writer::default(), expectation(&self.walker.seen));
            first.extend(self.walker.has_waited_at_launch.then(|| ("idle", "true".into())));
            write_check(&mut steps, &[&first[..], &health].concat());
            let script = self.tour(&mut goals)?;
            if script.0.is_empty() && !suite.tests.is_empty() {
                break;
            }
            script.write(&mut steps, &health);
            let name = format!("tour-{}", suite.tests.len() + 1);
            suite.tests.push((name.clone(), self.document(&name, &steps)));
            suite.presses += script.0.len();
        }
        Ok(Suite { covered: goals.covered, ..suite })
    }

    /// Goes to the nearest goal each time, and ends with the last press that covered one.
    fn tour(&mut self, goals: &mut Goals) -> Result<Script> {
        goals.last = None;
        goals.covered += usize::from(goals.views.remove(&self.walker.here));
        let (mut script, mut useful) = (Script::default(), 0);
        while useful < PRESSES_PER_TEST && script.0.len() < useful + self.walker.atlas.nodes.len() + PRESSES_PER_TEST {
            let (here, atlas) = (self.walker.here, &self.walker.atlas);
            let is_goal =
                |node: usize| goals.views.contains(&node) || (node != here && goals.moves.contains_key(&node));
            let Some(key) = goals.next_key(here).or_else(|| Some(atlas.route(here, &is_goal)?.first()?.0)) else {
                break;
            };
            let is_faulty = atlas.nodes[here].outcomes.get(&key).is_some_and(|outcome| outcome.is_faulty);
            let stride = if is_faulty { None } else { self.walker.press(key)? };
            let Some(stride) = stride.filter(|stride| !self.walker.atlas.nodes[stride.to].is_dead_end()) else { break };
            self.walker.record(&stride);
            script.press(&stride);
            let before = goals.covered;
            goals.cover(&stride);
            useful = if goals.covered > before { script.0.len() } else { useful };
        }
        script.0.truncate(useful);
        Ok(script)
    }
}
