//! The link to a probe that a TV's own browser runs, through a job's mailbox.

use std::time::Duration;

use relaylab_scenario::{DriverError, PlatformEvent, Screenshot};
use serde_json::{Value, json};

use super::{AppOptions, Link, Result, Stroke};

const LAUNCH: Duration = Duration::from_secs(40);
/// Above the longest that the probe waits for an app to settle.
const ANSWER: Duration = Duration::from_secs(15);

pub enum Letter {
    Reply(Value),
    /// Nothing came in time, though the relay was there.
    Silence,
}

/// Carries messages to and from the TV.
pub trait Mailbox {
    /// The TV's name.
    fn device(&self) -> &str;
    fn send(&mut self, body: Value) -> Result<()>;
    fn receive(&mut self, within: Duration) -> Result<Letter>;
}

pub struct InPage<M> {
    mailbox: M,
    address: String,
    is_on_relay: bool,
}

impl<M: Mailbox> InPage<M> {
    /// An app that `is_on_relay` gets the driver's script from there; any other must include it.
    pub fn new(mailbox: M, address: String, is_on_relay: bool) -> Self {
        Self { mailbox, address, is_on_relay }
    }

    /// A late answer to an earlier command, even of an earlier unit, has another id.
    fn command(&mut self, mut command: Value, within: Duration) -> Result<Option<Value>> {
        let id = Value::from(uuid::Uuid::new_v4().to_string());
        command["id"] = id.clone();
        self.mailbox.send(command)?;
        while let Letter::Reply(mut body) = self.mailbox.receive(within)? {
            if body["id"] == id {
                return Ok(Some(body["reply"].take()));
            }
        }
        Ok(None)
    }
}

fn needs_a_debug_port(what: &str) -> DriverError {
    DriverError::Unsupported(format!("{what} from inside the page; that takes a debug port"))
}

impl<M: Mailbox> Link for InPage<M> {
    fn launch(&mut self, _: &AppOptions, request: &Value) -> Result<Value> {
        let launch = json!({"address": self.address, "is_on_relay": self.is_on_relay});
        self.command(json!({"launch": launch, "request": request}), LAUNCH)?.ok_or_else(|| {
            let remedy = match self.is_on_relay {
                true => "check that it reaches the relay's --server-ports, and that the app stays on its origin",
                false => "check that the app's page includes relaylab-driver.js, first",
            };
            DriverError::Lab(format!(
                "{} did not report from the app within {LAUNCH:?}; {remedy}",
                self.mailbox.device()
            ))
        })
    }

    fn exchange(&mut self, strokes: &[Stroke], request: &Value) -> Result<Value> {
        self.command(json!({"strokes": strokes, "request": request}), ANSWER)?.ok_or_else(|| {
            let device = self.mailbox.device();
            DriverError::Halted(format!(
                "its page on {device} answered nothing for {ANSWER:?}, or left the app's origin"
            ))
        })
    }

    fn simulate(&mut self, event: PlatformEvent) -> Result<()> {
        Err(needs_a_debug_port(&format!("cause the event {event}")))
    }

    fn screenshot(&mut self) -> Result<Screenshot> {
        Err(needs_a_debug_port("take screenshots"))
    }

    fn memory(&mut self) -> Result<u64> {
        Err(needs_a_debug_port("measure the app's memory"))
    }

    fn take_way_out(&mut self) -> Option<String> {
        None
    }
}
