//! One model of a run, made from its feed, and the reports and comparisons made from that.

pub mod benchmark;
mod compare;
mod html;
mod json;
mod junit;
mod ledger;
mod markdown;
pub mod plot;
mod text;

pub use compare::{Change, ChangeKind, Comparison, compare};
pub use html::{Extras, write_html};
pub use json::write_json;
pub use junit::write_junit;
pub use ledger::{Ledger, Notice, Report, ReportError};
pub use markdown::write_markdown;
pub use text::{duration, printable};
