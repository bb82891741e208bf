//! The values that are worth trying for an attribute.

use std::collections::BTreeSet;

use super::Deriver;
use super::knobs::Knob;
use crate::language::tree::Node;
use crate::value::{Type, Value};

const MOST_ANCHORS: usize = 8;
/// Of other sources' texts, and of a list's elements.
const MOST_BORROWED: usize = 16;

impl Deriver<'_> {
    /// The literals of the precondition and of its features, and what its parts come to on the sources.
    fn mentioned(&self) -> impl Iterator<Item = Value> {
        let parts = self.precondition.walk().filter(|part| !matches!(part.node, Node::Model(_)));
        let values =
            parts.filter_map(|part| self.program.evaluate(part, |variable| &self.sources[variable].model).ok());
        values.chain(
            self.program.features_in(self.precondition).flat_map(|(feature, _)| feature.body.literals().cloned()),
        )
    }

    /// The mentioned numbers, then others between them. All knobs share these, so that two can be made to meet.
    pub(super) fn numbers(&mut self) -> Vec<f64> {
        let anchors: BTreeSet<_> =
            self.mentioned().filter(|value| matches!(value, Value::Int(_) | Value::Real(_))).collect();
        let mut numbers: Vec<_> = anchors.iter().filter_map(Value::number).collect();
        for pair in numbers.clone().windows(2).take(MOST_ANCHORS) {
            numbers.extend([0.5, self.random.f64()].map(|share| pair[0] + (pair[1] - pair[0]) * share));
        }
        numbers
    }

    pub(super) fn candidates(&mut self, knob: &Knob, numbers: &[f64]) -> Vec<Value> {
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
                let shorter =
                    (0..held.len().min(MOST_BORROWED)).map(|gone| [&held[..gone], &held[gone + 1..]].concat());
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
        let others = domain
            .sources
            .iter()
            .take(MOST_BORROWED)
            .filter_map(|source| source.input.model.stated().remove(&knob.path));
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
}
