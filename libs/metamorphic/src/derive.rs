//! Derives follow-ups: the fewest changes to a source that meet a precondition, among the attributes that it reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;

use crate::language::tree::Expr;
use crate::model::ecore::Property;
use crate::model::folder::Input;
use crate::model::{Model, join};
use crate::program::Program;
use crate::value::{Type, Value};

const MOST_KNOBS: usize = 16;
const MOST_CHANGES: usize = 4;
const MOST_ANCHORS: usize = 8;
/// Past this many, the combinations of values for one choice of attributes are sampled.
const TRIALS_PER_CHOICE: usize = 20_000;
/// For one source and relation, counting each trial once for every object that it may visit.
const MOST_WORK: usize = 2_000_000;

/// An attribute of a follow-up that may be changed.
struct Knob {
    variable: usize,
    object: usize,
    slots: Vec<usize>,
    path: String,
    property: Property,
    current: Value,
    candidates: Vec<Value>,
}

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

    fn knobs(&mut self) -> Vec<Knob> {
        let (mut knobs, mut seen) = (Vec::new(), BTreeSet::new());
        for (feature, variable) in self.program.features_in(self.precondition) {
            let model = &*self.sources[variable].model;
            if self.program.variables[variable].position > 0 {
                let mut walk =
                    Walk { model, variable, reads: &feature.reads, knobs: &mut knobs, visited: BTreeSet::new() };
                model.instances(feature.context).for_each(|object| walk.object(object));
            }
        }
        knobs.retain(|knob| seen.insert((knob.variable, knob.path.clone())));
        if knobs.len() > MOST_KNOBS {
            self.random.shuffle(&mut knobs);
            knobs.truncate(MOST_KNOBS);
        }
        knobs
    }

    /// The literals of the precondition and of its features, and what its parts come to on the sources.
    fn mentioned(&self) -> impl Iterator<Item = Value> {
        let parts = self.precondition.walk().filter(|part| !matches!(part.node, crate::language::tree::Node::Model(_)));
        let values =
            parts.filter_map(|part| self.program.evaluate(part, |variable| &self.sources[variable].model).ok());
        values.chain(
            self.program.features_in(self.precondition).flat_map(|(feature, _)| feature.body.literals().cloned()),
        )
    }

    /// The mentioned numbers, then others between them. All knobs share these, so that two can be made to meet.
    fn numbers(&mut self) -> Vec<f64> {
        let anchors: BTreeSet<_> =
            self.mentioned().filter(|value| matches!(value, Value::Int(_) | Value::Real(_))).collect();
        let mut numbers: Vec<_> = anchors.iter().filter_map(Value::number).collect();
        for pair in numbers.clone().windows(2).take(MOST_ANCHORS) {
            numbers.extend([0.5, self.random.f64()].map(|share| pair[0] + (pair[1] - pair[0]) * share));
        }
        numbers
    }

    fn candidates(&mut self, knob: &Knob, numbers: &[f64]) -> Vec<Value> {
        let (meta, property) = (&self.sources[knob.variable].model.meta, &knob.property);
        let singles: Vec<_> = match property.kind {
            Type::Bool => vec![Value::Bool(false), Value::Bool(true)],
            Type::Enum(index) => meta.enums[index].literals.iter().map(|(literal, _)| literal.clone()).collect(),
            Type::Text => self.texts(knob),
            _ => self.numeric(knob, numbers),
        };
        let held = knob.current.items();
        let all: BTreeSet<_> = match property.many {
            None => singles.into_iter().collect(),
            Some(kind) => {
                let longer = singles.into_iter().map(|more| [held, &[more]].concat());
                let shorter = (0..held.len().min(MOST_KNOBS)).map(|gone| [&held[..gone], &held[gone + 1..]].concat());
                let others = [Vec::new(), held.iter().rev().cloned().collect()];
                longer.chain(shorter).chain(others).map(|items| Value::many(kind, items)).collect()
            }
        };
        all.into_iter().filter(|value| *value != knob.current).collect()
    }

    fn numeric(&mut self, knob: &Knob, numbers: &[f64]) -> Vec<Value> {
        let (property, current) = (&knob.property, knob.current.number().unwrap_or(0.0));
        let (least, most) = numbers.iter().fold((current, current), |(least, most), n| (least.min(*n), most.max(*n)));
        // With no declared range, nothing is negative without a precedent, and -1 is taken for "no limit".
        let low = property.min.unwrap_or(if least < -1.0 { 2.0 * least } else { least.min(0.0) });
        let high = property.max.unwrap_or((2.0 * most).max(10.0));
        let near = (2.0 * current.abs()).clamp(low.min(high), high);
        let drawn = [near, near, high].map(|top| low + (top - low) * self.random.f64());
        let mut values = Vec::new();
        for centre in numbers.iter().copied().chain([current, low, high, current / 2.0, current * 2.0]).chain(drawn) {
            // A real number's neighbours differ in its fourth digit.
            let digits =
                if property.kind == Type::Int { 0.0 } else { (3.0 - centre.abs().max(1e-3).log10().floor()).max(0.0) };
            let scale = 10_f64.powf(digits);
            values.extend([-1.0, 0.0, 1.0].map(|step| ((centre * scale).round() + step) / scale));
        }
        let within = |value: &f64| (low..=high).contains(value);
        if property.kind == Type::Int {
            return values.into_iter().filter(within).map(|value| Value::Int(value as i64)).collect();
        }
        let exact: Vec<_> = self.mentioned().filter_map(|value| value.number()).collect();
        values.into_iter().chain(exact).filter(within).map(Value::Real).collect()
    }

    fn texts(&self, knob: &Knob) -> Vec<Value> {
        let domain = &self.program.domains[self.program.variables[knob.variable].domain];
        let others =
            domain.sources.iter().take(MOST_KNOBS).filter_map(|source| source.input.model.stated().remove(&knob.path));
        let known: Vec<_> = self.mentioned().chain(others.cloned()).chain([knob.current.clone()]).collect();
        let current = if let Value::Text(text) = &knob.current { &**text } else { "" };
        let first_word = current.split(' ').next().unwrap_or_default();
        let mut texts = vec![
            String::new(),
            current.to_uppercase(),
            current.to_lowercase(),
            first_word.into(),
            format!("{current} "),
        ];
        for value in known.iter().flat_map(Value::items) {
            if let Value::Text(text) = value {
                texts.extend([text.to_string(), format!("{current} {text}").trim().into()]);
            }
        }
        texts.into_iter().map(|text| Value::Text(text.into())).collect()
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

/// Finds the attributes that a feature may read, those of objects that the model does not have yet included.
struct Walk<'a> {
    model: &'a Model,
    variable: usize,
    reads: &'a BTreeSet<String>,
    knobs: &'a mut Vec<Knob>,
    visited: BTreeSet<usize>,
}

impl Walk<'_> {
    fn object(&mut self, start: usize) {
        let (model, mut pending) = (self.model, vec![start]);
        while let Some(object) = pending.pop() {
            if self.visited.insert(object) {
                let (class, path) = (model.objects[object].class, model.path(object));
                self.properties(object, &[], class, &path, &mut pending);
            }
        }
    }

    /// `way` leads from `object` to a missing object of `class`, and is empty for `object` itself.
    fn properties(&mut self, object: usize, way: &[usize], class: usize, path: &str, pending: &mut Vec<usize>) {
        let (model, reads) = (self.model, self.reads);
        for (slot, property) in
            model.meta.classes[class].properties.iter().enumerate().filter(|(_, its)| reads.contains(&its.name))
        {
            let current = if way.is_empty() { &model.objects[object].slots[slot] } else { &property.default };
            let (slots, path) = ([way, &[slot]].concat(), join(path, &property.name));
            let Type::Class(target) = property.kind else {
                let (variable, property, current) = (self.variable, property.clone(), current.clone());
                self.knobs.push(Knob { variable, object, slots, path, property, current, candidates: Vec::new() });
                continue;
            };
            pending.extend(
                current
                    .items()
                    .iter()
                    .filter_map(|item| if let Value::Object(next) = item { Some(*next) } else { None }),
            );
            // An object is made only if nothing that it must have would be left to chance.
            let wanted = &model.meta.classes[target];
            let can_make = !wanted.is_abstract
                && wanted.properties.iter().all(|its| !its.is_required || reads.contains(&its.name));
            if *current == Value::Undefined && property.is_containment && can_make && way.len() < 3 {
                self.properties(object, &slots, target, &path, pending);
            }
        }
    }
}
