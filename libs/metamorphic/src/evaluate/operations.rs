//! What operators and operations do to values. The checker has seen to the number of arguments.

use std::collections::BTreeSet;

use super::{Evaluated, Fault, invalid, truth, unfit};
use crate::language::tree::Operator;
use crate::value::{Collection, Value};

const LARGEST_PRODUCT: usize = 1_000_000;

pub(super) fn kind(value: &Value) -> Collection {
    if let Value::Many(kind, _) = value { *kind } else { Collection::Set }
}

pub(super) fn flatten(items: &[Value]) -> Vec<Value> {
    items
        .iter()
        .flat_map(|item| if let Value::Many(_, inner) = item { flatten(inner) } else { vec![item.clone()] })
        .collect()
}

/// Order counts only if both have one.
fn equal(left: &Value, right: &Value) -> bool {
    let (Value::Many(first, a), Value::Many(second, b)) = (left, right) else { return left == right };
    let loosest = [Collection::Set, Collection::Bag].into_iter().find(|kind| kind == first || kind == second);
    loosest.map_or(a == b, |kind| Value::many(kind, a.to_vec()) == Value::many(kind, b.to_vec()))
}

/// `7` and `'7'` differ, which is seldom what whoever compares them expects.
fn refuse_lookalikes(left: &Value, right: &Value) -> Result<(), Fault> {
    for (texts, numbers) in [(left, right), (right, left)] {
        let is_text = |item: &&Value| matches!(item, Value::Text(_));
        let texts = texts.items().iter().filter(is_text);
        if texts.clone().next().is_none() {
            continue;
        }
        let numbers: BTreeSet<_> = numbers.items().iter().filter(|item| matches!(item, Value::Int(_))).collect();
        for text in texts.take_while(|_| !numbers.is_empty()) {
            if let Value::Text(digits) = text
                && digits.parse().is_ok_and(|number| numbers.contains(&Value::Int(number)))
            {
                return invalid(format!("it compares the String {text} with the number {digits}; write both alike"));
            }
        }
    }
    Ok(())
}

fn number(value: &Value) -> Result<f64, Fault> {
    value.number().map_or_else(|| unfit(value, "a number"), Ok)
}

pub(super) fn binary(operator: Operator, left: &Value, right: &Value) -> Evaluated {
    use Operator::*;
    if matches!(operator, Equal | Unequal) {
        refuse_lookalikes(left, right)?;
    }
    let order = || match (left, right) {
        (Value::Text(a), Value::Text(b)) => Ok(a.cmp(b)),
        _ => number(left).and(number(right)).map(|_| left.cmp(right)),
    };
    Ok(Value::Bool(match (operator, left, right) {
        (Equal, ..) => equal(left, right),
        (Unequal, ..) => !equal(left, right),
        (Xor, ..) => truth(left)? != truth(right)?,
        (Less, ..) => order()?.is_lt(),
        (AtMost, ..) => order()?.is_le(),
        (Greater, ..) => order()?.is_gt(),
        (AtLeast, ..) => order()?.is_ge(),
        (Add, Value::Text(a), Value::Text(b)) => return Ok(Value::Text(format!("{a}{b}").into())),
        (Subtract, Value::Many(..), _) => return on_collection("removeAll", left, std::slice::from_ref(right)),
        _ => return arithmetic(operator, left, right),
    }))
}

fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Evaluated {
    use Operator::*;
    let (a, b) = (number(left)?, number(right)?);
    let result = match (operator, left.integer().zip(right.integer())) {
        (Divide | Quotient | Remainder, _) if b == 0.0 => return invalid("it divides by zero"),
        (Add, Some((a, b))) => a.checked_add(b).map(Value::Int),
        (Subtract, Some((a, b))) => a.checked_sub(b).map(Value::Int),
        (Multiply, Some((a, b))) => a.checked_mul(b).map(Value::Int),
        (Quotient, Some((a, b))) => a.checked_div(b).map(Value::Int),
        (Remainder, Some((a, b))) => a.checked_rem(b).map(Value::Int),
        _ => Some(match operator {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Quotient => (a / b).trunc(),
            Remainder => a % b,
            _ => a / b,
        })
        .filter(|real| real.is_finite())
        .map(Value::Real),
    };
    result.map_or_else(|| invalid(format!("the arithmetic on {left} and {right} overflows")), Ok)
}

pub(super) fn on_single(name: &str, receiver: &Value, arguments: &[Value]) -> Evaluated {
    let text = |value: &Value| if let Value::Text(text) = value { Ok(text.clone()) } else { unfit(value, "a String") };
    Ok(match name {
        "size" => Value::Int(text(receiver)?.chars().count() as i64),
        "toUpper" | "toUpperCase" => Value::Text(text(receiver)?.to_uppercase().into()),
        "toLower" | "toLowerCase" => Value::Text(text(receiver)?.to_lowercase().into()),
        "trim" => Value::Text(text(receiver)?.trim().into()),
        "concat" => Value::Text([text(receiver)?, text(&arguments[0])?].concat().into()),
        "contains" => Value::Bool(text(receiver)?.contains(&*text(&arguments[0])?)),
        "startsWith" => Value::Bool(text(receiver)?.starts_with(&*text(&arguments[0])?)),
        "endsWith" => Value::Bool(text(receiver)?.ends_with(&*text(&arguments[0])?)),
        "abs" if number(receiver)? < 0.0 => arithmetic(Operator::Subtract, &Value::Int(0), receiver)?,
        "floor" if receiver.integer().is_none() => Value::Int(number(receiver)?.floor() as i64),
        "round" if receiver.integer().is_none() => Value::Int((number(receiver)? + 0.5).floor() as i64),
        "max" if number(&arguments[0])? > number(receiver)? => arguments[0].clone(),
        "min" if number(&arguments[0])? < number(receiver)? => arguments[0].clone(),
        _ => receiver.clone(),
    })
}

pub(super) fn on_collection(name: &str, receiver: &Value, arguments: &[Value]) -> Evaluated {
    let (kind, items) = (kind(receiver), receiver.items());
    let (all, argument) = (items.iter().cloned(), arguments.first().unwrap_or(&Value::Undefined));
    if !["get", "at", "subList", "product"].contains(&name) {
        refuse_lookalikes(receiver, argument)?;
    }
    let others = || argument.items().iter().collect::<BTreeSet<_>>();
    let sequence = |items: Vec<Value>| Value::many(Collection::Sequence, items);
    let index = |value: &Value, first: i64, count: usize| {
        let index = value.integer().and_then(|index| usize::try_from(index.checked_sub(first)?).ok());
        let outside = || Fault::Invalid(format!("`{name}` is given {value}, and there are {} elements", items.len()));
        index.filter(|index| *index < count).ok_or_else(outside)
    };
    let or_undefined = |found: Option<&Value>| found.cloned().ok_or(Fault::Undefined);
    Ok(match name {
        "size" => Value::Int(items.len() as i64),
        "isEmpty" | "notEmpty" => Value::Bool(items.is_empty() == (name == "isEmpty")),
        "first" => or_undefined(items.first())?,
        "last" => or_undefined(items.last())?,
        "max" => or_undefined(items.iter().max())?,
        "min" => or_undefined(items.iter().min())?,
        "sum" => items.iter().try_fold(Value::Int(0), |sum, item| arithmetic(Operator::Add, &sum, item))?,
        "asSet" => Value::many(Collection::Set, all),
        "asBag" => Value::many(Collection::Bag, all),
        "asSequence" => sequence(all.collect()),
        "distinct" if !arguments.is_empty() => Value::Bool(!equal(receiver, argument)),
        "distinct" if matches!(kind, Collection::Set | Collection::Bag) => Value::many(Collection::Set, all),
        "asOrderedSet" | "distinct" => Value::many(Collection::OrderedSet, all),
        "reverse" => sequence(all.rev().collect()),
        "shuffle" => {
            let mut shuffled = items.to_vec();
            fastrand::Rng::with_seed(0).shuffle(&mut shuffled);
            sequence(shuffled)
        }
        "flatten" => Value::many(kind, flatten(items)),
        "count" => Value::Int(all.filter(|item| item == argument).count() as i64),
        "indexOf" => Value::Int(items.iter().position(|item| item == argument).map_or(-1, |index| index as i64)),
        "includes" | "excludes" => Value::Bool(items.contains(argument) == (name == "includes")),
        "includesAll" => Value::Bool(others().is_subset(&items.iter().collect())),
        "excludesAll" => Value::Bool(others().is_disjoint(&items.iter().collect())),
        "equals" => Value::Bool(equal(receiver, argument)),
        "including" | "add" => Value::many(kind, all.chain([argument.clone()])),
        "excluding" | "remove" => Value::many(kind, all.filter(|item| item != argument)),
        "includingAll" | "addAll" | "union" => Value::many(kind, all.chain(argument.items().iter().cloned())),
        "excludingAll" | "removeAll" | "intersection" => {
            let others = others();
            Value::many(kind, all.filter(|item| others.contains(item) == (name == "intersection")))
        }
        "get" => items[index(argument, 0, items.len())?].clone(),
        "at" => items[index(argument, 1, items.len())?].clone(),
        "subList" => {
            let end = index(&arguments[1], 0, items.len() + 1)?;
            sequence(items[index(argument, 0, end + 1)?..end].to_vec())
        }
        "replace" | "replaceAll" => {
            let (mut replaced, most) = (items.to_vec(), if name == "replace" { 1 } else { usize::MAX });
            replaced
                .iter_mut()
                .filter(|item| *item == argument)
                .take(most)
                .for_each(|item| *item = arguments[1].clone());
            Value::many(kind, replaced)
        }
        "product" if items.len() * argument.items().len() > LARGEST_PRODUCT => {
            invalid("the product has over a million pairs")?
        }
        "product" => {
            let pairs = all.flat_map(|a| argument.items().iter().map(move |b| sequence(vec![a.clone(), b.clone()])));
            Value::many(Collection::Set, pairs)
        }
        _ => unreachable!("the checker knows no operation `{name}`"),
    })
}
