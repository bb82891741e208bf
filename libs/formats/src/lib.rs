//! Streaming readers of other test tools' results.

mod case;
mod gbench;
mod gtest;
mod instrumentation;
mod junit;
mod libtest;
mod lines;
pub mod listing;
mod tap;
mod unity;
mod ztest;

use relaylab_protocol::{Format, Outcome};

use crate::lines::Lines;

/// The message of a case that started and got no result.
pub const NEVER_ENDED: &str = "it never ended";

/// How a stream of results ended, apart from its cases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The stream ended as its format requires, and agrees with its own plan and totals.
    Complete,
    /// The stream says that everything was skipped, and why.
    Skipped(String),
    /// The stream is cut short, garbled or at odds with itself. Says how.
    Incomplete(String),
}

/// Turns a byte stream, split anywhere, into cases.
pub trait Reader: Send {
    /// Takes the next piece of the stream, and appends the cases that it completes.
    fn feed(&mut self, bytes: &[u8], cases: &mut Vec<Outcome>);
    /// Takes output from outside the stream (standard error), for the log of the case that is running.
    fn aside(&mut self, bytes: &[u8]);
    /// The name of the case that has started and not ended, if the format tells.
    fn running(&self) -> Option<&str>;
    /// Whether the output so far says that the tests are over. Only formats that mark their end tell.
    fn is_over(&self) -> bool {
        false
    }
    /// Ends the stream. A case that started and never ended is appended as failed.
    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending;
}

/// The reader of a format; `exit-code` has none.
pub fn reader(format: Format) -> Option<Box<dyn Reader>> {
    Some(match format {
        Format::ExitCode => return None,
        Format::Tap => Lines::boxed(tap::Tap::default()),
        Format::Junit => Box::new(junit::Junit::default()),
        Format::Gbench => Box::new(gbench::Gbench::default()),
        Format::Gtest => Lines::boxed(gtest::Gtest::default()),
        Format::Libtest => Lines::boxed(libtest::Libtest::default()),
        Format::Unity => Lines::boxed(unity::Unity::default()),
        Format::Ztest => Lines::boxed(ztest::Ztest::default()),
        Format::Instrumentation => Lines::boxed(instrumentation::Instrumentation::default()),
    })
}
