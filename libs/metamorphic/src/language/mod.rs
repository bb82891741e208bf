//! mrDSL: its words, its grammar and its types. Relations and OCL bodies share one kind of expression.

pub(crate) mod check;
mod expression;
pub(crate) mod file;
mod operations;
mod tokens;
pub(crate) mod tree;
