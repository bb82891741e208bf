//! Values on their way to and from either database.

use std::str::FromStr;

use super::{Result, StoreError};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Integer,
    Real,
    Text,
    Bytes,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// PostgreSQL wants to know a null's type.
    Null(Kind),
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Value {
    /// A null that was read, and whose type is of no interest.
    pub const NULL: Self = Self::Null(Kind::Text);

    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => size_of::<i64>(),
        }
    }
}

pub(crate) trait ToValue {
    const KIND: Kind;

    fn to_value(self) -> Value;
}

pub(crate) trait FromValue: Sized + Send {
    /// `None` if it has another type.
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! conversions {
    ($($kind:ident: $owned:ty $(, $borrowed:ty)*;)+) => {$(
        impl FromValue for $owned {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$kind(inner) = value { Some(inner) } else { None }
            }
        }

        conversions!(@to $kind: $owned $(, $borrowed)*);
    )+};
    (@to $kind:ident: $($given:ty),+) => {$(
        impl ToValue for $given {
            const KIND: Kind = Kind::$kind;

            fn to_value(self) -> Value {
                Value::$kind(self.into())
            }
        }
    )+};
}

conversions! {
    Integer: i64;
    Real: f64;
    Text: String, &str, &String;
    Bytes: Vec<u8>, &[u8];
}

impl<T: ToValue> ToValue for Option<T> {
    const KIND: Kind = T::KIND;

    fn to_value(self) -> Value {
        self.map_or(Value::Null(T::KIND), T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if let Value::Null(_) = value { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// A statement's parameters.
#[derive(Default)]
pub(crate) struct Args(pub(super) Vec<Value>);

impl Args {
    pub fn add(&mut self, value: impl ToValue) -> &mut Self {
        self.0.push(value.to_value());
        self
    }
}

/// A row as it was read; for those with too many columns for a tuple.
pub(crate) struct Columns(pub(super) Vec<Value>);

fn convert<T: FromValue>(value: Option<Value>) -> Result<T> {
    value.and_then(T::from_value).ok_or_else(|| StoreError::Corrupt(format!("not a {}", std::any::type_name::<T>())))
}

impl Columns {
    pub fn get<T: FromValue>(&self, index: usize) -> Result<T> {
        convert(self.0.get(index).cloned())
    }

    pub fn parsed<T: FromStr<Err: ToString>>(&self, index: usize) -> Result<Option<T>> {
        self.get::<Option<String>>(index)?.as_deref().map(super::sql::parse).transpose()
    }
}

pub(crate) trait Row: Sized + Send {
    fn from_columns(columns: Columns) -> Result<Self>;
}

impl Row for Columns {
    fn from_columns(columns: Columns) -> Result<Self> {
        Ok(columns)
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromValue, $($rest: FromValue),*> Row for ($first, $($rest),*) {
            fn from_columns(columns: Columns) -> Result<Self> {
                let mut values = columns.0.into_iter();
                Ok((convert::<$first>(values.next())?, $(convert::<$rest>(values.next())?),*))
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
