//! The ripper: mends a test that the app has outgrown. It edits the text, so comments and layout stay.

use std::ops::Range;

use relaylab_scenario::*;

use crate::atlas::Nature;
use crate::generate::{expectation, write_check};
use crate::{Explorer, Result};

const MOST_PASSES: u32 = 4;
const MOST_REPEATS: u64 = 10_000;

#[derive(Debug)]
pub struct Repair {
    /// `None` if the test is as it was.
    pub text: Option<String>,
    pub changes: Vec<String>,
    /// Why it still does not pass. It is then left as it was.
    pub failure: Option<String>,
}

/// What a checkpoint asks for, in today's model.
enum Wanted {
    Node(usize),
    /// The model knows no such view.
    Gone,
    /// Only the app can tell.
    Unknown,
}

#[derive(Default)]
struct Edits {
    replacements: Vec<(Range<usize>, Vec<String>)>,
    changes: Vec<String>,
}

impl Edits {
    /// The first of the steps gives way to the lines, and the others go.
    fn replace(&mut self, steps: &[Step], lines: &[String]) {
        let lines = |index| if index == 0 { lines.to_vec() } else { Vec::new() };
        self.replacements.extend(steps.iter().enumerate().map(|(index, step)| (step.span.clone(), lines(index))));
    }

    fn apply(&self, text: &str) -> String {
        let (mut edited, mut done) = (String::new(), 0);
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        for (span, lines) in &self.replacements {
            let before = &text[done..span.start];
            let indent = &before[before.trim_end_matches([' ', '\t']).len()..];
            edited += if lines.is_empty() { before.trim_end() } else { before };
            edited += &lines.join(&format!("{newline}{indent}"));
            done = span.end;
        }
        edited + &text[done..]
    }
}

fn keys_of(presses: &[Step]) -> Vec<Key> {
    let repeated = |step: &Step| match step.instruction {
        Instruction::Key { key, times } => vec![key; times.min(MOST_REPEATS) as usize],
        _ => Vec::new(),
    };
    presses.iter().flat_map(repeated).collect()
}

fn spelt(keys: &[Key]) -> String {
    if keys.is_empty() { "no key".into() } else { keys.iter().map(Key::to_string).collect::<Vec<_>>().join(" ") }
}

impl Explorer<'_> {
    /// Call it after [`Self::explore`]. `load` reads the test with another text in place of its first file's.
    pub fn repair(&mut self, test: &Scenario, load: &dyn Fn(&str) -> Result<Scenario, LoadError>) -> Result<Repair> {
        let (mut test, mut repair) = (test.clone(), Repair { text: None, changes: Vec::new(), failure: None });
        for pass in 0.. {
            let run = Run { log: &mut |_| {}, deadline: None, is_cancelled: self.walker.is_interrupted };
            let Some(failure) = Engine::run(&test, self.walker.driver, run).message else { break };
            let edits = if pass < MOST_PASSES { self.rework(&test)? } else { Edits::default() };
            let text = edits.apply(&test.files[0].text);
            match load(&text) {
                Ok(mended) if !edits.changes.is_empty() => test = mended,
                _ => return Ok(Repair { text: None, changes: Vec::new(), failure: Some(failure) }),
            }
            repair.changes.extend(edits.changes);
            repair.text = Some(text);
        }
        Ok(repair)
    }

    /// Walks the test once, stretch by stretch: some keys, then the checkpoint that says where they are to lead.
    fn rework(&mut self, test: &Scenario) -> Result<Edits> {
        self.walker.launch()?;
        // From a dropped step until arrows have led on from its screen, the test is not where its keys expect it.
        let (mut edits, mut is_displaced, mut displaced_on) = (Edits::default(), false, String::new());
        for stretch in test.files[0].steps.split_inclusive(|step| !matches!(step.instruction, Instruction::Key { .. }))
        {
            let (last, presses) = stretch.split_last().expect("no stretch is empty");
            let condition = match &last.instruction {
                Instruction::Await { any, .. } if any.len() == 1 => &any[0],
                _ => &Condition::default(),
            };
            let keys = keys_of(presses);
            // What OK or Back does on a view that the test has just checked is behaviour, not layout.
            let is_layout = |keys: &[Key]| is_displaced || keys.iter().all(|key| key.is_arrow());
            let goes_on = match self.resolve(condition) {
                Wanted::Node(node) => {
                    let is_ok = is_layout(&keys[..keys.len().min(1)]);
                    let pressed = self.reroute(presses, last, condition, (node, is_ok), &mut edits)?;
                    is_displaced &= pressed.as_ref().is_some_and(|pressed| {
                        !pressed.iter().all(|key| key.is_arrow())
                            || keys.is_empty()
                            || self.walker.seen.screen != displaced_on
                    });
                    pressed.is_some()
                }
                Wanted::Gone if !is_layout(&keys) => false,
                Wanted::Gone => {
                    if !std::mem::replace(&mut is_displaced, true) {
                        displaced_on = self.walker.seen.screen.clone();
                    }
                    edits.replace(stretch, &[]);
                    edits.changes.push(format!("line {}: dropped the steps to {condition}, which is gone", last.line));
                    true
                }
                Wanted::Unknown => {
                    let run = Run { log: &mut |_| {}, deadline: None, is_cancelled: self.walker.is_interrupted };
                    let has_passed = Engine::run_steps(test, stretch, self.walker.driver, run).ending == Ending::Passed;
                    has_passed && self.walker.look().is_ok()
                }
            };
            if !goes_on {
                break;
            }
        }
        Ok(edits)
    }

    fn resolve(&self, condition: &Condition) -> Wanted {
        let (mut screen, mut selector, mut label, mut is_blank) = (None, None, None, false);
        for part in &condition.0 {
            match part {
                Expectation::Screen(id) => screen = Some(id),
                Expectation::Label(text) => label = Some(text),
                Expectation::Answer(Probe::Focus(id), true) => selector = Some(id),
                Expectation::Answer(Probe::Focus(any), false) => is_blank = any == "*",
                _ => {}
            }
        }
        let nodes =
            self.walker.atlas.nodes.iter().enumerate().filter(|(_, node)| screen.is_none_or(|id| node.screen == *id));
        let only = |fits: &dyn Fn(&View) -> bool| {
            let mut found = nodes.clone().filter(|(_, node)| node.view().is_some_and(fits));
            found.next().filter(|_| found.next().is_none()).map(|(id, _)| id)
        };
        let Some(selector) = selector else {
            let blank = nodes.clone().find(|(_, node)| is_blank && node.nature == Nature::Blank);
            return blank.map_or(Wanted::Unknown, |(id, _)| Wanted::Node(id));
        };
        let has_label = |view: &View| label.is_none_or(|label| view.label == *label);
        let is_by_place = selector.contains(":nth-of-type") || selector.starts_with('/');
        let found = only(&|view| view.id == *selector && has_label(view))
            .or_else(|| only(&|view| !is_by_place && view.id == *selector))
            .or_else(|| only(&|view| label.is_some() && has_label(view)));
        // A view that is there and out of reach is a fault, and so is no reason to change a test.
        let is_in_doubt = self.survey.declared.contains_key(selector) && !self.survey.reached.contains(selector);
        let is_ours = is_by_place || (selector.starts_with(['#', '[']) && !selector.contains([' ', '.', ',', ':']));
        let is_whole =
            !self.survey.not_checked.contains(&FaultKind::UnreachableView) && self.survey.suspects.is_empty();
        let is_ambiguous =
            nodes.clone().any(|(_, node)| node.view().is_some_and(|view| view.id == *selector && has_label(view)));
        match found {
            Some(node) => Wanted::Node(node),
            None if is_ours && is_whole && !is_in_doubt && !is_ambiguous => Wanted::Gone,
            None => Wanted::Unknown,
        }
    }

    /// Answers with the keys that have brought the app to `goal`. It never goes round a fault.
    fn reroute(
        &mut self,
        presses: &[Step],
        check: &Step,
        wanted: &Condition,
        (goal, may_differ): (usize, bool),
        edits: &mut Edits,
    ) -> Result<Option<Vec<Key>>> {
        let (old, atlas) = (keys_of(presses), &self.walker.atlas);
        let (mut ends, mut new) = (vec![self.walker.here], Vec::new());
        for key in &old {
            let outcomes: Vec<_> = ends.iter().filter_map(|node| atlas.nodes[*node].outcomes.get(key)).collect();
            if outcomes.iter().any(|outcome| outcome.is_faulty) {
                return Ok(None);
            }
            ends = outcomes.iter().flat_map(|outcome| &outcome.targets).copied().collect();
            ends.sort_unstable();
            ends.dedup();
        }
        let is_unexplored = old.iter().any(|key| !self.options.keys.contains(key));
        for key in old.iter().filter(|_| ends.contains(&goal) || is_unexplored || !may_differ) {
            new.extend(self.walker.press(*key)?.map(|stride| stride.key));
        }
        // Back may come out at another view of the same screen, where the way in has changed.
        let (here, there) = (&self.walker.atlas.nodes[self.walker.here], &self.walker.atlas.nodes[goal]);
        let is_near =
            old == [Key::Back] && here.family() == there.family() && self.walker.seen.has_changed == Some(true);
        if self.walker.here != goal && !may_differ && !is_near {
            return Ok(None);
        }
        if self.walker.here != goal && !self.walker.walk_to(&|node| node == goal, &mut |stride| new.push(stride.key))? {
            return Ok(None);
        }
        let (name, mut steps) = (self.walker.atlas.nodes[goal].name(), Writer::default());
        if new != old {
            new.iter().for_each(|key| steps.key(*key));
            edits.changes.push(format!(
                "line {}: {name} is now reached by {}, not {}",
                check.line,
                spelt(&new),
                spelt(&old)
            ));
        }
        let view = self.walker.seen.focus.clone().unwrap_or_default();
        let is_stale = |part: &Expectation| match part {
            Expectation::Answer(Probe::Focus(selector), true) => *selector != view.id,
            _ => false,
        };
        let is_plain = |part: &Expectation| !matches!(part, Expectation::Answer(Probe::Text(_) | Probe::Visible(_), _));
        if wanted.0.iter().any(is_stale) && wanted.0.iter().all(is_plain) {
            let flags =
                [(Expectation::Changed, "changed"), (Expectation::Idle, "idle"), (Expectation::Healthy, "healthy")];
            let kept =
                flags.into_iter().filter(|(flag, _)| wanted.0.contains(flag)).map(|(_, name)| (name, "true".into()));
            if new == old {
                old.iter().for_each(|key| steps.key(*key));
            }
            write_check(&mut steps, &Vec::from_iter(expectation(&self.walker.seen).into_iter().chain(kept)));
            edits.changes.push(format!("line {}: {wanted} is now {}", check.line, self.walker.seen));
            edits.replace(&[presses, std::slice::from_ref(check)].concat(), steps.lines());
        } else if new != old && presses.is_empty() {
            edits.replacements.push((check.span.start..check.span.start, [steps.lines(), &[String::new()]].concat()));
        } else if new != old {
            edits.replace(presses, steps.lines());
        }
        Ok(Some(new))
    }
}
