//! Finds the models on which a relation is tested. A "pair" has as many as the relation names.

use std::collections::BTreeSet;
use std::sync::Arc;

use md5::{Digest, Md5};

use crate::derive::Deriver;
use crate::evaluate::Fault;
use crate::language::tree::Expr;
use crate::model::folder::{Input, Source};
use crate::problem::listed;
use crate::processor::settings::Options;
use crate::program::{Program, Relation};
use crate::value::Value;

const MOST_PAIRS: usize = 100_000;

pub(crate) struct Pair {
    pub name: String,
    /// By variable.
    pub inputs: Vec<Input>,
    pub is_supplied: bool,
    /// Whether every follow-up is its source.
    pub is_identical: bool,
    /// Why it is no test: a supplied follow-up that does not qualify, or a precondition that cannot be evaluated.
    pub fault: Option<Fault>,
}

impl Program {
    /// The error says why there are none.
    pub(crate) fn pairs(&self, relation: &Relation, options: &Options) -> Result<Vec<Pair>, String> {
        if self.domains.iter().any(|domain| domain.sources.is_empty()) {
            return Err("there are no source models; name a folder of them with `models \"FOLDER\"`".into());
        }
        let conjuncts = relation.precondition.conjuncts().into_iter();
        let on_source: Vec<_> =
            conjuncts.filter(|part| part.variables().all(|v| self.variables[v].position == 0)).collect();
        let (mut pairs, mut furthest) = (Vec::new(), 0);
        for sources in product(self.domains.iter().map(|domain| domain.sources.iter().collect()))? {
            let inputs: Vec<_> = self.variables.iter().map(|variable| sources[variable.domain].input.clone()).collect();
            let met = on_source.iter().take_while(|part| self.meets(part, &inputs).is_ok()).count();
            furthest = furthest.max(met);
            match on_source.get(met).map(|unmet| self.meets(unmet, &inputs)) {
                None => pairs.extend(self.follow_ups(relation, &sources, inputs, options)?),
                Some(Err(Fault::Invalid(_))) => pairs.push(self.pair(relation, inputs, false)),
                Some(_) => {}
            }
            if pairs.len() > MOST_PAIRS {
                return Err(too_many());
            }
        }
        match on_source.get(furthest) {
            _ if !pairs.is_empty() => Ok(pairs),
            Some(unmet) => {
                Err(format!("no source model meets `{}`; they hold {}", self.quote(&unmet.span), self.classes_held()))
            }
            None => Err("no follow-up was found that meets its precondition".into()),
        }
    }

    fn meets(&self, condition: &Expr, inputs: &[Input]) -> Result<(), Fault> {
        let value = self.evaluate(condition, |variable| &inputs[variable].model)?;
        if value == Value::Bool(true) { Ok(()) } else { Err(Fault::Undefined) }
    }

    fn classes_held(&self) -> String {
        let models = self.domains.iter().flat_map(|domain| &domain.sources).map(|source| &source.input.model);
        let classes = models.flat_map(|model| (0..model.objects.len()).map(|object| &model.class_of(object).name));
        listed(classes.collect::<BTreeSet<_>>(), 12)
    }

    /// The supplied ones if there are any, and otherwise derived ones.
    fn follow_ups(
        &self,
        relation: &Relation,
        sources: &[&Source],
        inputs: Vec<Input>,
        options: &Options,
    ) -> Result<Vec<Pair>, String> {
        let used: BTreeSet<_> = relation.precondition.variables().chain(relation.executions.concat()).collect();
        let supplied = |index: usize| {
            let (variable, key) = (&self.variables[index], relation.name.text.to_lowercase());
            sources[variable.domain]
                .supplied
                .get(&key)
                .filter(|_| options.supplied && variable.position > 0 && used.contains(&index))
        };
        let varying = (0..inputs.len()).filter_map(supplied).count();
        if varying > 0 {
            let choices = inputs
                .iter()
                .enumerate()
                .map(|(index, source)| supplied(index).cloned().unwrap_or(vec![source.clone()]));
            let all = product(choices)?.into_iter().map(|inputs| self.pair(relation, inputs, true));
            // With several follow-ups to a pair, most combinations are not meant to qualify.
            return Ok(all.filter(|pair| varying == 1 || pair.fault != Some(Fault::Undefined)).collect());
        }
        // Each source has a sequence of its own, so that adding a model changes no other's follow-ups.
        let names = listed(sources.iter().map(|source| &source.input.name), usize::MAX);
        let digest = Md5::digest(format!("{} {} {names}", options.seed, relation.name.text));
        let random = fastrand::Rng::with_seed(digest.iter().fold(0, |seed, byte| seed << 8 | u64::from(*byte)));
        let deriver = Deriver { program: self, precondition: &relation.precondition, sources: &inputs, random };
        let mut derived = deriver.derive(options.follow_ups);
        if derived.is_empty() && self.meets(&relation.precondition, &inputs) != Err(Fault::Undefined) {
            derived.push(inputs);
        }
        Ok(derived.into_iter().map(|inputs| self.pair(relation, inputs, false)).collect())
    }

    fn pair(&self, relation: &Relation, inputs: Vec<Input>, is_supplied: bool) -> Pair {
        let source_of = |index: usize| &inputs[index - self.variables[index].position];
        let sources =
            (0..inputs.len()).filter(|index| self.variables[*index].position == 0).map(|index| &*inputs[index].name);
        let changed: Vec<_> =
            (0..inputs.len()).filter(|index| !Arc::ptr_eq(&inputs[*index].model, &source_of(*index).model)).collect();
        let follow_ups = changed.iter().map(|index| &*inputs[*index].name).collect::<Vec<_>>().join(", ");
        let follow_ups = if changed.is_empty() { "again" } else { &follow_ups };
        Pair {
            name: format!("{}/{}: {follow_ups}", relation.name.text, sources.collect::<Vec<_>>().join("+")),
            is_supplied,
            is_identical: changed.iter().all(|index| {
                is_supplied && inputs[*index].model.fingerprint() == source_of(*index).model.fingerprint()
            }),
            fault: self.meets(&relation.precondition, &inputs).err(),
            inputs,
        }
    }
}

/// Every way to take one of each.
fn product<T: Clone>(mut choices: impl Iterator<Item = Vec<T>>) -> Result<Vec<Vec<T>>, String> {
    choices.try_fold(vec![Vec::new()], |so_far, choice| {
        if so_far.len() * choice.len() > MOST_PAIRS {
            return Err(too_many());
        }
        Ok(so_far
            .iter()
            .flat_map(|start| choice.iter().map(|next| [&start[..], std::slice::from_ref(next)].concat()))
            .collect())
    })
}

fn too_many() -> String {
    "it has more than the limit of 100,000 pairs, so none is run; split the models".into()
}
