//! The attributes that a precondition reads of its follow-ups.

use std::collections::BTreeSet;

use super::Deriver;
use crate::model::ecore::Property;
use crate::model::{Model, join};
use crate::value::{Type, Value};

const MOST_KNOBS: usize = 16;

/// An attribute of a follow-up that may be changed.
pub(super) struct Knob {
    pub variable: usize,
    pub object: usize,
    pub slots: Vec<usize>,
    pub path: String,
    pub property: Property,
    pub current: Value,
    pub candidates: Vec<Value>,
}

impl Deriver<'_> {
    pub(super) fn knobs(&mut self) -> Vec<Knob> {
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
