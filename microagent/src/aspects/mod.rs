//! What woven programs report: as tests during a unit, and as violations in the field.

mod field;
mod ledger;
mod lines;
mod sources;
mod unit;

pub(crate) use field::Collector;
pub use sources::AspectSources;
pub(crate) use unit::{AspectTests, FILE_VARIABLE};
