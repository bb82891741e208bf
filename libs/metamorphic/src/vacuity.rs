//! Conditions that hold whatever the processor does: as they are written, or on the values of one pair.

use crate::evaluate::Evaluator;
use crate::language::tree::{Expr, Node, Operator};
use crate::problem::{Mistake, hint, mistake};
use crate::program::Program;
use crate::value::{Type, Value};

impl Program {
    /// The operands of a comparison, or of a search in a collection.
    fn compared<'a>(&self, expr: &'a Expr) -> Option<[&'a Expr; 2]> {
        use Operator::*;
        let compares = match &expr.node {
            Node::Binary(operator) => matches!(operator, Equal | Unequal | Less | AtMost | Greater | AtLeast),
            Node::Method { name, .. } => {
                ["equals", "distinct", "includes", "includesAll", "excludes", "excludesAll"].contains(&&*name.text)
            }
            _ => false,
        };
        if let (true, [left, right]) = (compares, &expr.parts[..]) { Some([left, right]) } else { None }
    }

    pub(crate) fn refuse_self_comparison(&self, postcondition: &Expr) -> Result<(), Mistake> {
        let written = |side: &Expr| self.quote(&side.span).replace(' ', "");
        let has_output = |side: &Expr| side.walk().any(|part| matches!(part.node, Node::Output { .. }));
        let mut comparisons = postcondition.walk().filter_map(|part| self.compared(part));
        match comparisons.find(|[left, right]| has_output(left) && written(left) == written(right)) {
            Some([_, right]) => mistake(&right.span, "this compares an output with itself; name the other model"),
            None => Ok(()),
        }
    }

    /// A `String` feature that reads an enumeration is never a text that names no literal.
    pub(crate) fn refuse_unknown_literals(&self, condition: &Expr) -> Result<(), Mistake> {
        let comparisons = condition.walk().filter_map(|part| self.compared(part));
        for [side, other] in comparisons.flat_map(|[left, right]| [[left, right], [right, left]]) {
            let Node::Input { feature, .. } = side.node else { continue };
            let input = &self.inputs[feature];
            let Type::Enum(index) = input.found else { continue };
            let enumeration = &self.domains[input.domain].meta.enums[index];
            let names: Vec<_> = enumeration.literals.iter().map(|(literal, _)| literal.to_string()).collect();
            let is_collection = matches!(other.node, Node::Collection(_));
            for written in if is_collection { &other.parts[..] } else { std::slice::from_ref(other) } {
                if let Node::Literal(Value::Text(text)) = &written.node
                    && !names.iter().any(|name| **name == **text)
                {
                    let hint = hint(text, names.iter().map(String::as_str));
                    return mistake(&written.span, format!("{} has no literal `{text}`{hint}", enumeration.name));
                }
            }
        }
        Ok(())
    }
}

/// For a condition that holds: whether it does so only by a guard that is false, or for want of elements.
pub(crate) fn holds_idly(condition: &Expr, evaluator: &mut Evaluator<'_>) -> bool {
    let parts = &condition.parts;
    let mut is_empty = |index: usize| evaluator.value(&parts[index]).is_ok_and(|value| value.is_blank());
    match &condition.node {
        Node::Literal(_) => true,
        Node::Method { name, .. } => match &*name.text {
            "excludesAll" => is_empty(0) || is_empty(1),
            "includesAll" => is_empty(1),
            "excludes" => is_empty(0),
            "isEmpty" if matches!(&parts[0].node, Node::Method { name, .. } if name.text == "intersection") => {
                parts[0].parts.iter().any(|side| evaluator.value(side).is_ok_and(|value| value.is_blank()))
            }
            _ => false,
        },
        Node::Iterator(name) => name == "forAll" && is_empty(0),
        Node::Binary(Operator::And) => parts.iter().all(|part| holds_idly(part, evaluator)),
        Node::Binary(Operator::Implies) => evaluator.holds(&parts[0]) != Ok(true) || holds_idly(&parts[1], evaluator),
        Node::If => {
            let branch = if evaluator.holds(&parts[0]) == Ok(true) { 1 } else { 2 };
            holds_idly(&parts[branch], evaluator)
        }
        _ => false,
    }
}
