//! What a program would test, and the ways in which that may not be what its author meant.

use std::collections::BTreeSet;

use crate::language::tree::{Expr, Node, Operator};
use crate::pairs::Pair;
use crate::problem::{Mistake, Problem, listed};
use crate::processor::settings::Options;
use crate::program::{Program, Relation};
use crate::value::Value;

pub struct Survey {
    /// For each relation, a line on its pairs.
    pub relations: Vec<String>,
    pub pairs: usize,
    pub warnings: Vec<Problem>,
}

impl Program {
    /// Finds the pairs, and runs none.
    pub fn survey(&self, options: &Options) -> Survey {
        let mut warnings: Vec<_> = self.warnings.iter().map(|Mistake(at, why)| Mistake(*at, why.clone())).collect();
        let (mut relations, mut count) = (Vec::new(), 0);
        for relation in &self.relations {
            let (name, found) = (&relation.name.text, self.pairs(relation, options));
            let mut advice: Vec<_> =
                found.as_ref().err().map(|why| format!("{name} is vacuous: {why}")).into_iter().collect();
            let (pairs, unfit): (Vec<_>, Vec<_>) = found.into_iter().flatten().partition(|pair| pair.fault.is_none());
            advice.extend(
                unfit.iter().take(3).filter_map(|pair| pair.objection().map(|why| format!("{}: {why}", pair.name))),
            );
            let asks_for_equal = relation.precondition.walk().any(|part| matches!(part.node, Node::Model(_)));
            if !pairs.is_empty() && pairs.iter().all(|pair| pair.is_identical) && !asks_for_equal {
                advice.push(format!("{name} is vacuous: only a follow-up that is identical to its source qualifies"));
            }
            advice.extend(self.pinned_limit(relation));
            let differing = self.differing(&pairs);
            let reads: BTreeSet<_> =
                self.features_in(&relation.precondition).flat_map(|(feature, _)| &feature.reads).collect();
            let strays: Vec<_> = differing
                .iter()
                .filter(|path| !reads.iter().any(|read| path.rsplit('.').next() == Some(read)))
                .collect();
            if !strays.is_empty() {
                advice.push(format!(
                    "supplied follow-ups also differ in {}, which {name} does not mention",
                    listed(strays, 5)
                ));
            }
            warnings.extend(advice.into_iter().map(|why| Mistake(relation.name.span.start, why)));
            let supplied = pairs.iter().filter(|pair| pair.is_supplied).count();
            let how =
                if differing.is_empty() { String::new() } else { format!(", differing in {}", listed(&differing, 5)) };
            relations.push(format!("{name}: {supplied} supplied and {} derived pairs{how}", pairs.len() - supplied));
            count += pairs.len();
        }
        warnings.extend(self.unused_folders());
        warnings.sort_by_key(|warning| warning.0);
        Survey {
            relations,
            pairs: count,
            warnings: warnings.into_iter().map(|warning| self.file.locate(warning)).collect(),
        }
    }

    /// The attributes in which any follow-up differs from its source.
    fn differing(&self, pairs: &[Pair]) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for Pair { inputs, .. } in pairs {
            for (index, variable) in self.variables.iter().enumerate() {
                let (source, follow_up) = (&inputs[index - variable.position].model, &inputs[index].model);
                if !std::sync::Arc::ptr_eq(source, follow_up) {
                    let (a, b) = (source.stated(), follow_up.stated());
                    paths.extend(a.keys().chain(b.keys()).filter(|path| a.get(*path) != b.get(*path)).cloned());
                }
            }
        }
        paths
    }

    /// One condition fixes an attribute at a negative number that means "no limit", and another orders by it.
    fn pinned_limit(&self, relation: &Relation) -> Option<String> {
        let conjuncts = relation.precondition.conjuncts();
        let input = |expr: &Expr| {
            if let Node::Input { feature, variable } = expr.node {
                Some((&self.inputs[feature], variable))
            } else {
                None
            }
        };
        let attribute =
            |expr: &Expr| if let Node::Property(name) = &expr.node { Some(name.text.clone()) } else { None };
        for (pinning, variable) in conjuncts.iter().filter_map(|part| input(part)) {
            for pin in
                pinning.body.conjuncts().into_iter().filter(|part| matches!(part.node, Node::Binary(Operator::Equal)))
            {
                let (Some(name), Node::Literal(Value::Int(pinned @ ..0))) =
                    (attribute(&pin.parts[0]), &pin.parts[1].node)
                else {
                    continue;
                };
                let is_pinned = |side: &Expr| {
                    input(side).is_some_and(|(its, of)| of == variable && attribute(&its.body).as_ref() == Some(&name))
                };
                let is_capped_by_it = |part: &&&Expr| match part.node {
                    Node::Binary(Operator::Greater | Operator::AtLeast) => is_pinned(&part.parts[0]),
                    Node::Binary(Operator::Less | Operator::AtMost) => is_pinned(&part.parts[1]),
                    _ => false,
                };
                if let Some(comparison) = conjuncts.iter().find(is_capped_by_it) {
                    let (feature, comparison) = (&pinning.declared.name, self.quote(&comparison.span));
                    return Some(format!(
                        "`{feature}` fixes {name} at {pinned}, so no positive value meets `{comparison}`"
                    ));
                }
            }
        }
        None
    }

    fn unused_folders(&self) -> impl Iterator<Item = Mistake> {
        let folders = self.domains.iter().flat_map(|domain| &domain.sources).flat_map(|source| source.supplied.keys());
        let unused = folders
            .filter(|folder| self.relations.iter().all(|relation| relation.name.text.to_lowercase() != **folder));
        let warn = |folder| {
            Mistake(
                0,
                format!("no relation is named `{folder}`, so the follow-ups in folders of that name are not used"),
            )
        };
        unused.collect::<BTreeSet<_>>().into_iter().map(warn)
    }
}

impl Pair {
    pub(crate) fn objection(&self) -> Option<String> {
        self.fault.as_ref().map(|fault| match fault {
            crate::evaluate::Fault::Undefined => "this supplied follow-up does not meet the precondition".into(),
            invalid => format!("the precondition cannot be evaluated: {invalid}"),
        })
    }
}
