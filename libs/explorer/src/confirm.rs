//! Confirms each suspected fault by a replay from a fresh launch, with as few keys as will show it.

use std::collections::HashSet;

use relaylab_scenario::{FaultKind, Key, Screenshot, Writer};

use crate::findings::data_url;
use crate::generate::Script;
use crate::oracle::{Sign, Suspect};
use crate::{Explorer, Fault, Model, Result};

/// A way that a remembered position leads astray teaches where that key really goes, and another is tried.
const MOST_WAYS: usize = 6;
const MOST_REPLAYS: u32 = 40;

struct Proof {
    /// With the press that showed it this time.
    suspect: Suspect,
    keys: Vec<Key>,
    steps: Writer,
    screenshot: Option<Screenshot>,
}

impl Explorer<'_> {
    pub(crate) fn confirm_suspects(&mut self, model: &mut Model) -> Result<()> {
        for index in 0..self.survey.suspects.len() {
            let suspect = self.survey.suspects[index].clone();
            match self.prove(&suspect)? {
                Some(Proof { keys, steps, screenshot, suspect }) => model.faults.push(Fault {
                    keys,
                    scenario: self.document(&suspect.kind.to_string(), &steps),
                    screenshot: screenshot.as_ref().map(data_url),
                    ..self.fault(&suspect)
                }),
                // Back was not among the keys, and it leads out.
                None if suspect.kind == FaultKind::FocusTrap && !self.options.keys.contains(&Key::Back) => {}
                None => model.unconfirmed.push(self.fault(&suspect)),
            }
            self.survey.suspects[index].is_settled = true;
        }
        Ok(())
    }

    pub(crate) fn fault(&self, suspect: &Suspect) -> Fault {
        let Suspect { kind, from: view, count, .. } = *suspect;
        let (keys, message) = (self.keys_seen_with(suspect), self.message(suspect));
        Fault { kind, keys, message, view, count, scenario: String::new(), screenshot: None }
    }

    fn message(&self, Suspect { from, key, what, .. }: &Suspect) -> String {
        key.map_or(what.clone(), |key| format!("{key} on {}: {what}", self.walker.atlas.nodes[*from].name()))
    }

    fn keys_seen_with(&self, suspect: &Suspect) -> Vec<Key> {
        let mut keys = self.keys_of(suspect.origin);
        keys.extend(suspect.key.filter(|_| suspect.sign == Sign::NoChange));
        keys
    }

    /// The model's shortest way is tried first. A fault that needs its history has that history cut down.
    fn prove(&mut self, suspect: &Suspect) -> Result<Option<Proof>> {
        let mut tried = HashSet::new();
        while let Some(keys) =
            self.likeliest_keys(suspect).filter(|keys| tried.len() < MOST_WAYS && tried.insert(keys.clone()))
        {
            if let Some(proof) = self.reproduce(suspect, keys)? {
                return Ok(Some(proof));
            }
        }
        let Some(mut proof) = self.reproduce(suspect, self.keys_seen_with(suspect))? else { return Ok(None) };
        let (mut size, mut replays) = (proof.keys.len().div_ceil(2), 0);
        while size > 0 {
            let mut start = 0;
            while start + size < proof.keys.len() && replays < MOST_REPLAYS {
                replays += 1;
                match self.reproduce(suspect, [&proof.keys[..start], &proof.keys[start + size..]].concat())? {
                    Some(shorter) => proof = shorter,
                    None => start += size,
                }
            }
            size /= 2;
        }
        Ok(Some(proof))
    }

    fn likeliest_keys(&self, suspect: &Suspect) -> Option<Vec<Key>> {
        let way_to = |node| self.walker.atlas.shortest(self.walker.first(), node, &self.survey.replayed);
        suspect.state.and_then(way_to).or_else(|| Some(way_to(suspect.from)?.into_iter().chain(suspect.key).collect()))
    }

    fn reproduce(&mut self, suspect: &Suspect, keys: Vec<Key>) -> Result<Option<Proof>> {
        let mut script = Script::default();
        let last = self.walker.replay(&keys, &mut |stride| {
            self.survey.replayed.insert((stride.from, stride.key), stride.to);
            script.press(stride);
        })?;
        if last.is_none() && !keys.is_empty() {
            return Ok(None);
        }
        let (seen, here) = (self.walker.seen.clone(), self.walker.here);
        let is_same_press = last.as_ref().is_some_and(|stride| stride.from == suspect.from);
        let focus = seen.focus.as_ref().map_or("", |view| &view.id);
        let (from, key) = last
            .as_ref()
            .filter(|_| suspect.key.is_some())
            .map_or((suspect.from, None), |last| (last.from, Some(last.key)));
        let shown = Suspect { from, key, ..suspect.clone() };
        let mut steps = script.without_last_check(self.walker.has_waited_at_launch, &self.message(&shown));
        let (shows, check): (bool, &[_]) = match &suspect.sign {
            Sign::Symptom => {
                let symptoms = match last.and_then(|stride| stride.breakdown) {
                    Some(breakdown) => vec![breakdown],
                    None => self.symptoms()?,
                };
                (symptoms.iter().any(|symptom| symptom.kind == suspect.kind), &[("healthy", "true")])
            }
            Sign::NoFocus => (seen.focus.is_none() && !self.walker.is_stuck(), &[("focus", "*")]),
            Sign::Leaves => (seen.is_gone, &[("focus", "*")]),
            Sign::Misses(neighbour) => {
                let is_as_before =
                    suspect.key.and_then(|key| self.walker.atlas.target(suspect.from, key)) == Some(here);
                (is_same_press && is_as_before && focus != neighbour, &[("focus", neighbour)])
            }
            Sign::NoChange => {
                (is_same_press && here == suspect.from && seen.has_changed == Some(false), &[("changed", "true")])
            }
            Sign::Within(part) => {
                steps.key(Key::Back);
                let stays =
                    part.contains(&here) && self.walker.press(Key::Back)?.is_some_and(|back| part.contains(&back.to));
                (
                    stays && self.walker.seen.clues.way_out.is_none(),
                    &[if focus.is_empty() { ("focus", "*") } else { ("not-focus", focus) }],
                )
            }
            Sign::Offers(selector) => {
                steps.comment("Once a way leads there, its keys go here.");
                let declared = self.walker.driver.declared_views().unwrap_or_default();
                (declared.iter().any(|view| view.id == *selector && view.is_offered), &[("focus", selector)])
            }
        };
        steps.check(check);
        Ok(shows.then(|| Proof { suspect: shown, keys, steps, screenshot: self.walker.driver.screenshot().ok() }))
    }
}
