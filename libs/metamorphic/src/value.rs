//! The values of attributes, features and expressions, and their types.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::problem::listed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// Not known before the run, as with the elements of an output.
    Any,
    Bool,
    Int,
    Real,
    Text,
    Enum(usize),
    Class(usize),
    /// A whole model of this meta-model.
    Model(usize),
    Many(Box<Type>),
}

impl Type {
    pub fn many(self) -> Self {
        Self::Many(Box::new(self))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Real | Self::Enum(_) | Self::Any)
    }

    /// Whether values of the two types can be equal.
    pub fn meets(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) | (Self::Class(_), Self::Class(_)) => true,
            (Self::Enum(a), Self::Enum(b)) => a == b,
            (Self::Many(a), Self::Many(b)) => a.meets(b),
            _ => self == other || (self.is_number() && other.is_number()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "a value",
            Self::Bool => "a Boolean",
            Self::Int => "a whole number",
            Self::Real => "a real number",
            Self::Text => "a String",
            Self::Enum(_) => "an enumeration",
            Self::Class(_) => "an object",
            Self::Model(_) => "a model",
            Self::Many(_) => "a collection",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Set,
    Bag,
    Sequence,
    OrderedSet,
}

#[derive(Clone, Debug)]
pub enum Value {
    Undefined,
    Bool(bool),
    Int(i64),
    Real(f64),
    Text(Arc<str>),
    /// An enumeration's literal. It compares as its number.
    Literal(Arc<str>, i64),
    /// An index into its model's objects.
    Object(usize),
    /// Sets and bags are kept sorted, so that equal ones have equal elements.
    Many(Collection, Arc<[Value]>),
}

impl Value {
    pub(crate) fn many(kind: Collection, items: impl IntoIterator<Item = Self>) -> Self {
        let mut items: Vec<_> = items.into_iter().collect();
        if matches!(kind, Collection::Set | Collection::OrderedSet) {
            let mut seen = std::collections::BTreeSet::new();
            items.retain(|item| seen.insert(item.clone()));
        }
        if matches!(kind, Collection::Set | Collection::Bag) {
            items.sort();
        }
        Self::Many(kind, items.into())
    }

    /// A single value counts as a collection of one, and an undefined one as empty.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::Many(_, items) => items,
            Self::Undefined => &[],
            single => std::slice::from_ref(single),
        }
    }

    /// Whether it names nothing, as a list of ids does that were read from the wrong field.
    pub(crate) fn is_blank(&self) -> bool {
        match self {
            Self::Undefined => true,
            // An output's objects are text, and so are a recording's lists.
            Self::Text(text) => ["", "{}", "[]"].contains(&text.trim()),
            Self::Many(_, items) => items.iter().all(Self::is_blank),
            _ => false,
        }
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        if let Self::Int(number) | Self::Literal(_, number) = self { Some(*number) } else { None }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Self::Real(number) = self { Some(*number) } else { self.integer().map(|number| number as f64) }
    }

    pub(crate) fn parse_number(text: &str) -> Option<Self> {
        let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(Self::Real);
        text.parse().ok().map(Self::Int).or_else(real)
    }

    pub(crate) fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Undefined,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) if let Some(whole) = number.as_i64() => Self::Int(whole),
            Json::Number(number) if number.is_f64() => number.as_f64().map_or(Self::Undefined, Self::Real),
            Json::String(text) => Self::Text(text.as_str().into()),
            Json::Array(items) => Self::many(Collection::Sequence, items.iter().map(Self::from_json)),
            other => Self::Text(other.to_string().into()),
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Undefined => 0,
            Self::Bool(_) => 1,
            Self::Int(_) | Self::Real(_) | Self::Literal(..) => 2,
            Self::Text(_) => 3,
            Self::Object(_) => 4,
            Self::Many(..) => 5,
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Object(a), Self::Object(b)) => a.cmp(b),
            (Self::Many(_, a), Self::Many(_, b)) => a.cmp(b),
            _ if let Some((a, b)) = self.integer().zip(other.integer()) => a.cmp(&b),
            // Adding zero makes -0.0 and 0.0 one number.
            _ if let Some((a, b)) = self.number().zip(other.number()) => (a + 0.0).total_cmp(&(b + 0.0)),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undefined => f.write_str("undefined"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Literal(name, _) => name.fmt(f),
            Self::Object(_) => f.write_str("an object"),
            Self::Many(_, items) => write!(f, "{{{}}}", listed(items.iter(), 3)),
        }
    }
}

/// From 2^53 on, different whole numbers become one float.
pub(crate) fn is_rounded(real: f64) -> bool {
    real.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// Refuses what holds a number whose last digits may have been lost in reading it.
pub(crate) fn require_exact(json: &Json) -> Result<(), String> {
    match json {
        Json::Number(number) if number.is_f64() && number.as_f64().is_some_and(is_rounded) => Err(too_large(number)),
        Json::Array(items) => items.iter().try_for_each(require_exact),
        Json::Object(entries) => entries.values().try_for_each(require_exact),
        _ => Ok(()),
    }
}

pub(crate) fn too_large(number: impl fmt::Display) -> String {
    format!("the number {number} is too large to compare exactly; it has to come as a string")
}
