//! Metamorphic testing: relations in mrDSL, follow-ups derived from them, and processors that run the pairs.
//!
//! A [`Program`] and a [`Processor`] make a [`Plan`], which runs on a [`Host`]. What is known of particular APIs is
//! in `definitions/`, as data.

mod advice;
mod derive;
mod evaluate;
mod explain;
mod feature;
mod judge;
mod language;
mod model;
mod pairs;
mod plan;
mod problem;
mod processor;
mod program;
mod vacuity;
mod value;

pub use advice::Survey;
pub use judge::{Status, Verdict};
pub use plan::Plan;
pub use problem::Problem;
pub use processor::settings::{Options, Settings, fill};
pub use processor::{Body, Definition, Host, HttpRequest, HttpResponse, Processor};
pub use program::Program;

pub const EXTENSION: &str = "gotten";
