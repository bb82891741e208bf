//! Plays the update server, and judges the device's own update client.
//!
//! A [`Session`] is one test. It makes its offers one after the other; the three protocols only translate between
//! an offer's state and the wire. The relay provides a [`Bench`], and hands in the requests that a [`Route`] claims.

mod checksums;
mod expectation;
mod hawkbit;
mod jad;
mod mender;
mod midp;
mod offer;
mod payload;
mod route;
mod session;
#[cfg(test)]
mod tests;
mod timeline;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use relaylab_protocol::{Answer, Digest, Properties};
use relaylab_servers::Files;

pub use checksums::ChecksumCache;
pub use route::Route;
pub use session::{DeviceFate, Ending, Session};

/// The lab, as one test on one device sees it.
pub trait Bench: Sync {
    /// Runs a command on the device's agent. May be dropped before it ends.
    fn run_step(&self, argv: &[String], variables: Properties) -> impl Future<Output = StepEnd> + Send;
    /// Waits for a tester's answer. With `only_skip`, Passed and Failed are not offered. May be dropped.
    fn ask(&self, request: Request) -> impl Future<Output = Answer> + Send;
    /// A line that whoever follows the run sees at once.
    fn notice(&self, text: String) -> impl Future<Output = ()> + Send;
    fn cancelled(&self) -> impl Future<Output = ()> + Send;
}

/// What a tester is shown.
pub struct Request {
    pub text: String,
    pub page: Option<String>,
    pub link: Option<String>,
    pub only_skip: bool,
}

#[derive(Clone)]
pub enum StepEnd {
    /// `failure` says how it ended, unless that was with exit code 0.
    Ended { failure: Option<String>, output: String },
    /// The lab could not start the command, for this cause.
    NotStarted(String),
    /// The agent restarted while the command ran, and is back.
    Restarted,
    /// The agent did not come, or come back, in time.
    Absent,
}

/// What a test is run with.
pub struct Setting {
    pub device: String,
    pub has_agent: bool,
    pub is_unattended: bool,
    /// The device-web listener, as testers are told to reach it.
    pub origin: String,
    pub bundle: Digest,
    pub files: Arc<dyn Files>,
    pub checksums: Arc<ChecksumCache>,
    pub properties: Properties,
    pub timeout: Duration,
}
