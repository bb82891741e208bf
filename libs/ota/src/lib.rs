//! Plays the update server, and judges the device's own update client. The relay provides a [`Bench`] for each test.

use std::sync::Arc;
use std::time::Duration;

use hyper::{Request, Response};
use relaylab_protocol::{Answer, Digest, OtaProtocol, OtaTest, Outcome, Properties};
use relaylab_servers::{ByteStream, Files};

/// The lab, as one test on one device sees it.
pub trait Bench: Send + Sync {
    /// Whether the device has a micro-agent that can run steps.
    fn has_agent(&self) -> bool;
    /// Runs a command in the unpacked bundle on the device, once its agent is there. May be dropped before it ends.
    fn run_step(&self, argv: &[String], variables: &Properties, timeout: Duration) -> impl Future<Output = StepEnd> + Send;
    /// Shows the tester a text, a page of the bundle, and a link as a QR code, and waits for the answer. With
    /// `only_skip`, Passed and Failed are not offered. `None` at once if the run is unattended. May be dropped.
    fn ask(&self, text: String, page: Option<String>, link: Option<String>, only_skip: bool) -> impl Future<Output = Option<Answer>> + Send;
    /// A line that whoever follows the run sees at once.
    fn notice(&self, text: String) -> impl Future<Output = ()> + Send;
}

pub enum StepEnd {
    /// `failure` says how it ended, unless that was with exit code 0.
    Ended { failure: Option<String>, output: String },
    /// The agent restarted while the command ran, and is back.
    Restarted,
    /// The agent did not come, or come back, in time.
    Absent,
}

/// What a test is run with.
pub struct Setting {
    pub device: String,
    /// Where the device reaches this session, with no trailing slash. For hawkBit and Mender it is the device's stable
    /// address, `.../ota/NAME` or `.../ota/NAME/SECRET`; for MIDP it is made for this one test.
    pub base_url: String,
    pub files: Arc<dyn Files>,
    pub properties: Properties,
    pub timeout: Duration,
}

/// One test, from the offer to the verdict.
pub struct Session;

/// How a test ended.
pub struct Ending {
    /// With the timeline as its log.
    pub outcome: Outcome,
    /// The device did not come back, so nothing more may be offered to it or to others.
    pub is_device_lost: bool,
}

impl Session {
    /// The error is a message for the test's result.
    pub async fn prepare(_test: &OtaTest, _setting: Setting) -> Result<Self, String> {
        Err("not built yet".into())
    }

    /// Runs the steps, makes the offer and judges. When `cancelled` ends, it withdraws the offer and still restores.
    pub async fn run(&self, _bench: &impl Bench, _cancelled: impl Future<Output = ()> + Send) -> Ending {
        std::future::pending().await
    }
}

/// A device that is configured for hawkBit or Mender, or a MIDP test's own address.
pub struct Client<'a> {
    pub protocol: OtaProtocol,
    pub name: &'a str,
    /// The SHA-256 of its credential; MIDP has none but its address.
    pub credential: Option<Digest>,
    /// The test that it is in, if any.
    pub session: Option<&'a Session>,
}

/// What the relay learns from a request, besides the answer.
pub struct Served {
    pub response: Response<ByteStream>,
    /// The request carried the device's credential, and so is a sign of life.
    pub is_authentic: bool,
    /// What the device said about itself.
    pub facts: Option<relaylab_protocol::Facts>,
}

/// Answers any request under `/ota/NAME`. `path` is the rest of the path, and `origin` the address up to `/ota/NAME`.
pub async fn serve(_client: Client<'_>, _origin: &str, _path: &str, _request: Request<Vec<u8>>) -> Served {
    std::future::pending().await
}

/// How to configure a device, once, for `harness devices add` to print. `origin` ends in `/ota/NAME`.
pub fn configuration(_protocol: OtaProtocol, _origin: &str, _name: &str, _credential: &str) -> String {
    String::new()
}
