//! Evaluates checked expressions.

mod operations;

use std::fmt;

use crate::language::tree::{Expr, Node, Operator};
use crate::model::Model;
use crate::value::{Collection, Value};

/// For one expression. Nested iterators can otherwise take hours on a large model.
const MOST_STEPS: u64 = 50_000_000;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// It reads something that the model does not have. A precondition is then just not met.
    Undefined,
    Invalid(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Invalid(why) = self { why } else { "it reads a value that is undefined" })
    }
}

pub(crate) type Evaluated = Result<Value, Fault>;

fn invalid<T>(why: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Invalid(why.into()))
}

/// A value of the wrong type, which only outputs and undefined attributes can be.
fn unfit<T>(value: &Value, wanted: &str) -> Result<T, Fault> {
    if *value == Value::Undefined { Err(Fault::Undefined) } else { invalid(format!("{value} is not {wanted}")) }
}

pub(crate) enum World<'a> {
    /// For an OCL body.
    Model(&'a Model),
    /// For a relation: gives the values of models and features.
    Features(&'a dyn Fn(&Node) -> Evaluated),
}

pub(crate) struct Evaluator<'a> {
    world: World<'a>,
    locals: Vec<Value>,
    steps: u64,
}

impl<'a> Evaluator<'a> {
    pub fn new(world: World<'a>, this: Option<usize>) -> Self {
        Self { world, locals: this.map(Value::Object).into_iter().collect(), steps: 0 }
    }

    pub fn holds(&mut self, expr: &Expr) -> Result<bool, Fault> {
        truth(&self.value(expr)?)
    }

    pub fn value(&mut self, expr: &Expr) -> Evaluated {
        self.spend(1)?;
        let parts = &expr.parts;
        match &expr.node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Local(local) => Ok(self.locals[*local].clone()),
            Node::Collection(kind) => Ok(Value::many(*kind, self.values(parts)?)),
            Node::Not | Node::Minus | Node::Negation => match self.value(&parts[0])? {
                Value::Bool(flag) => Ok(Value::Bool(!flag)),
                number => operations::binary(Operator::Subtract, &Value::Int(0), &number),
            },
            Node::Binary(Operator::And) => self.logic(parts, false, false),
            Node::Binary(Operator::Or) => self.logic(parts, true, true),
            Node::Binary(Operator::Implies) => self.logic(parts, false, true),
            Node::Binary(operator) => operations::binary(*operator, &self.value(&parts[0])?, &self.value(&parts[1])?),
            Node::If => self.holds(&parts[0]).and_then(|holds| self.value(&parts[if holds { 1 } else { 2 }])),
            Node::Let(_) => self.value(&parts[0]).and_then(|value| self.with(value, &parts[1])),
            Node::Method { name, .. } if name.text == "oclIsUndefined" => {
                Ok(Value::Bool(matches!(self.value(&parts[0]), Ok(Value::Undefined) | Err(_))))
            }
            Node::Method { name, .. } if name.text == "oclIsInvalid" => Ok(Value::Bool(self.value(&parts[0]).is_err())),
            Node::Method { name, is_arrow, .. } => {
                let values = self.values(parts)?;
                self.spend(values[0].items().len() as u64 / 8)?;
                let operate = if *is_arrow { operations::on_collection } else { operations::on_single };
                operate(&name.text, &values[0], &values[1..])
            }
            Node::Iterator(name) => self.value(&parts[0]).and_then(|source| self.iterate(name, &source, &parts[1])),
            Node::Property(_) | Node::Definition(_) | Node::TypeTest { .. } | Node::Cast(_) => {
                self.value(&parts[0]).and_then(|receiver| self.navigate(&expr.node, &receiver))
            }
            leaf => match self.world {
                World::Features(value_of) => value_of(leaf),
                World::Model(_) => unreachable!("the checker allows features only in relations"),
            },
        }
    }

    fn spend(&mut self, steps: u64) -> Result<(), Fault> {
        self.steps += steps;
        if self.steps > MOST_STEPS { invalid("it takes more than 50 million steps") } else { Ok(()) }
    }

    fn values(&mut self, parts: &[Expr]) -> Result<Vec<Value>, Fault> {
        parts.iter().map(|part| self.value(part)).collect()
    }

    fn with(&mut self, local: Value, body: &Expr) -> Evaluated {
        self.locals.push(local);
        let value = self.value(body);
        self.locals.pop();
        value
    }

    /// As in OCL, one operand that settles the matter does so even if the other has no value.
    fn logic(&mut self, parts: &[Expr], left_settles: bool, settled: bool) -> Evaluated {
        let left = self.holds(&parts[0]);
        if left == Ok(left_settles) {
            return Ok(Value::Bool(settled));
        }
        match self.holds(&parts[1]) {
            Ok(right) if right == settled => Ok(Value::Bool(settled)),
            right => left.and(right).map(Value::Bool),
        }
    }

    fn navigate(&mut self, step: &Node, receiver: &Value) -> Evaluated {
        let (model, object) = match (&self.world, receiver) {
            (World::Model(model), Value::Object(object)) => (*model, *object),
            (_, Value::Many(kind, items)) => {
                let each = items.iter().map(|item| self.navigate(step, item)).collect::<Result<Vec<_>, _>>()?;
                self.spend(each.len() as u64)?;
                return Ok(Value::many(collected(*kind), operations::flatten(&each)));
            }
            _ => return unfit(receiver, "an object"),
        };
        let class = model.objects[object].class;
        match step {
            Node::Property(name) => model.get(object, &name.text).cloned().ok_or(Fault::Undefined),
            Node::TypeTest { class: wanted, is_exact: true } => Ok(Value::Bool(class == *wanted)),
            Node::TypeTest { class: wanted, .. } => Ok(Value::Bool(model.meta.is_kind_of(class, *wanted))),
            Node::Cast(wanted) if model.meta.is_kind_of(class, *wanted) => Ok(receiver.clone()),
            Node::Definition(body) => {
                let outer = std::mem::replace(&mut self.locals, vec![receiver.clone()]);
                let value = self.value(body);
                self.locals = outer;
                value
            }
            _ => Err(Fault::Undefined),
        }
    }

    fn iterate(&mut self, name: &str, source: &Value, body: &Expr) -> Evaluated {
        let (kind, items) = (operations::kind(source), source.items());
        let results = items.iter().map(|item| self.with(item.clone(), body)).collect::<Result<Vec<_>, _>>()?;
        let chosen = |wanted: bool| {
            let flags = results.iter().map(truth).collect::<Result<Vec<_>, _>>()?;
            Ok(items
                .iter()
                .zip(flags)
                .filter(|(_, flag)| *flag == wanted)
                .map(|(item, _)| item.clone())
                .collect::<Vec<_>>())
        };
        Ok(match name {
            "collect" => Value::many(collected(kind), operations::flatten(&results)),
            "collectNested" => Value::many(collected(kind), results),
            "isUnique" => Value::Bool(Value::many(Collection::Set, results).items().len() == items.len()),
            "sortedBy" => {
                let mut keyed: Vec<_> = results.iter().zip(items).collect();
                keyed.sort_by_key(|(key, _)| *key);
                Value::many(Collection::Sequence, keyed.into_iter().map(|(_, item)| item.clone()))
            }
            "select" | "reject" => Value::many(kind, chosen(name == "select")?),
            "any" => chosen(true)?.into_iter().next().unwrap_or(Value::Undefined),
            "exists" => Value::Bool(!chosen(true)?.is_empty()),
            "one" => Value::Bool(chosen(true)?.len() == 1),
            _ => Value::Bool(chosen(false)?.is_empty()),
        })
    }
}

fn truth(value: &Value) -> Result<bool, Fault> {
    if let Value::Bool(flag) = value { Ok(*flag) } else { unfit(value, "a Boolean") }
}

/// Collecting keeps repeats.
fn collected(source: Collection) -> Collection {
    if matches!(source, Collection::Set | Collection::Bag) { Collection::Bag } else { Collection::Sequence }
}
