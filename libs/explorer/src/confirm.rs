//! Confirms each suspected fault by a replay from a fresh launch, with as few keys as will show it.

use relaylab_scenario::{FaultKind, Key, Screenshot, Writer};

use crate::findings::data_url;
use crate::generate::Script;
use crate::oracle::{Sign, Suspect};
use crate::{Explorer, Fault, Model, Result};

const MOST_REPLAYS: u32 = 40;

struct Proof {
    keys: Vec<Key>,
    steps: Writer,
    screenshot: Option<Screenshot>,
}

impl Explorer<'_> {
    pub(crate) fn confirm_suspects(&mut self, model: &mut Model) -> Result<()> {
        for index in 0..self.survey.suspects.len() {
            let suspect = self.survey.suspects[index].clone();
            match self.prove(&suspect)? {
                Some(Proof { keys, steps, screenshot }) => model.faults.push(Fault {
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
        let (keys, message) = (self.keys_seen_with(suspect), suspect.message.clone());
        Fault { kind, keys, message, view, count, scenario: String::new(), screenshot: None }
    }

    fn keys_seen_with(&self, suspect: &Suspect) -> Vec<Key> {
        let mut keys = self.keys_of(suspect.origin);
        keys.extend(suspect.key.filter(|_| suspect.sign == Sign::NoChange));
        keys
    }

    /// The model's shortest way is tried first. A fault that needs its history has that history cut down.
    fn prove(&mut self, suspect: &Suspect) -> Result<Option<Proof>> {
        let way = self.walker.atlas.shortest(self.walker.first(), suspect.from);
        let shortest = way.map(|way| way.into_iter().chain(suspect.key).collect::<Vec<_>>());
        if let Some(proof) = shortest.map(|keys| self.reproduce(suspect, keys)).transpose()?.flatten() {
            return Ok(Some(proof));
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

    fn reproduce(&mut self, suspect: &Suspect, keys: Vec<Key>) -> Result<Option<Proof>> {
        let mut script = Script::default();
        let last = self.walker.replay(&keys, &mut |stride| script.press(stride))?;
        if last.is_none() && !keys.is_empty() {
            return Ok(None);
        }
        let (seen, here) = (self.walker.seen.clone(), self.walker.here);
        let is_same_press = last.as_ref().is_some_and(|stride| stride.from == suspect.from);
        let focus = seen.focus.as_ref().map_or("", |view| &view.id);
        let mut steps = script.without_last_check(self.walker.has_waited_at_launch, &suspect.message);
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
                (stays && self.walker.seen.clues.way_out.is_none(), &[("not-focus", focus)])
            }
            Sign::Offers(selector) => {
                steps.comment("Once a way leads there, its keys go here.");
                let declared = self.walker.driver.declared_views().unwrap_or_default();
                (declared.iter().any(|view| view.id == *selector && view.is_offered), &[("focus", selector)])
            }
        };
        steps.check(check);
        Ok(shows.then(|| Proof { keys, steps, screenshot: self.walker.driver.screenshot().ok() }))
    }
}
