//! Derives follow-ups: the fewest changes to a source that meet a precondition, among the attributes that it reads.

mod candidates;
mod knobs;

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;

use crate::language::tree::Expr;
use crate::model::folder::Input;
use crate::program::Program;
use crate::value::Value;
use knobs::Knob;

const MOST_CHANGES: usize = 4;
/// Past this many, the combinations of values for one choice of attributes are sampled.
const TRIALS_PER_CHOICE: usize = 20_000;
/// For one source and relation, counting each trial once for every object that it may visit.
const MOST_WORK: usize = 2_000_000;

/// Indexes of knobs, each with its new value.
type Changes = Vec<(usize, Value)>;

pub(crate) struct Deriver<'a> {
    pub program: &'a Program,
    pub precondition: &'a Expr,
    /// For each variable, its source.
    pub sources: &'a [Input],
    pub random: Rng,
}

impl Deriver<'_> {
    /// Up to `count` bindings of all variables, those with boundary values first.
    pub fn derive(mut self, count: usize) -> Vec<Vec<Input>> {
        let (mut knobs, numbers) = (self.knobs(), self.numbers());
        knobs.iter_mut().for_each(|knob| knob.candidates = self.candidates(knob, &numbers));
        knobs.retain(|knob| !knob.candidates.is_empty());
        let mut work = 0;
        for size in 1..=knobs.len().min(MOST_CHANGES) {
            let choices = (0_u32..1 << knobs.len()).filter(|bits| bits.count_ones() as usize == size);
            let choices = choices.map(|bits| (0..knobs.len()).filter(|knob| bits >> knob & 1 == 1).collect::<Vec<_>>());
            let found: Vec<_> =
                choices.map(|choice| self.solve(&knobs, &choice, &mut work)).filter(|all| !all.is_empty()).collect();
            if !found.is_empty() {
                return self.pick(&knobs, found, count).iter().map(|changes| self.apply(&knobs, changes)).collect();
            }
        }
        Vec::new()
    }

    /// Every way that was found to meet the precondition by changing just these knobs.
    fn solve(&mut self, knobs: &[Knob], choice: &[usize], work: &mut usize) -> BTreeSet<Changes> {
        let mut models: Vec<_> = self.sources.iter().map(|source| source.model.clone()).collect();
        let combinations =
            choice.iter().fold(1_usize, |count, knob| count.saturating_mul(knobs[*knob].candidates.len()));
        let (cost, mut found) = (models[knobs[choice[0]].variable].objects.len(), BTreeSet::new());
        for trial in 0..combinations.min(TRIALS_PER_CHOICE) {
            // Single changes are always tried, however large the model is.
            if choice.len() > 1 && *work > MOST_WORK {
                break;
            }
            *work += cost;
            let mut rest =
                if combinations > TRIALS_PER_CHOICE { self.random.u64(..combinations as u64) as usize } else { trial };
            let mut change = |index: &usize| {
                let Knob { variable, object, slots, candidates, .. } = &knobs[*index];
                let value = &candidates[rest % candidates.len()];
                rest /= candidates.len();
                Arc::make_mut(&mut models[*variable]).set(*object, slots, value.clone());
                (*index, value.clone())
            };
            let changes = choice.iter().map(&mut change).collect();
            if self.program.evaluate(self.precondition, |variable| &models[variable]) == Ok(Value::Bool(true)) {
                found.insert(changes);
            }
        }
        found
    }

    /// For each choice of knobs, the two ends of what qualifies, the end nearer to the source first; then any others.
    fn pick(&mut self, knobs: &[Knob], found: Vec<BTreeSet<Changes>>, count: usize) -> Vec<Changes> {
        let (mut nearer, mut farther, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for mut solutions in found {
            let mut ends: Vec<_> = [solutions.pop_first(), solutions.pop_last()].into_iter().flatten().collect();
            let distance = |changes: &Changes| {
                changes[0].1.number().zip(knobs[changes[0].0].current.number()).map_or(0.0, |(a, b)| (a - b).abs())
            };
            ends.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
            nearer.extend(ends.pop());
            farther.append(&mut ends);
            rest.extend(solutions);
        }
        self.random.shuffle(&mut rest);
        nearer.into_iter().chain(farther).chain(rest).take(count).collect()
    }

    fn apply(&self, knobs: &[Knob], changes: &Changes) -> Vec<Input> {
        let mut inputs = self.sources.to_vec();
        for (variable, input) in inputs.iter_mut().enumerate() {
            let mut described = Vec::new();
            for (knob, value) in
                changes.iter().map(|(knob, value)| (&knobs[*knob], value)).filter(|(knob, _)| knob.variable == variable)
            {
                Arc::make_mut(&mut input.model).set(knob.object, &knob.slots, value.clone());
                described.push(format!("{}={value}", knob.path));
            }
            if !described.is_empty() {
                input.name = described.join(" ").into();
            }
        }
        inputs
    }
}
