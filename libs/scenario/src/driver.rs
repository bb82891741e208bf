//! The one interface between an app and whatever drives it: the scenario engine, the explorer or the recorder.

use serde::{Deserialize, Serialize};

use crate::{Declared, Examination, Input, Key, Observation, PlatformEvent, Query};

#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    /// The app no longer answers. This fails a test.
    #[error("the app has halted: {0}")]
    Halted(String),
    /// This fails a test.
    #[error("the app has crashed: {0}")]
    Crashed(String),
    /// Completes "this driver cannot".
    #[error("this driver cannot {0}")]
    Unsupported(String),
    /// Anything else that keeps the lab from judging. It says what to do about it.
    #[error("{0}")]
    Lab(String),
}

impl DriverError {
    pub fn is_the_apps_fault(&self) -> bool {
        matches!(self, Self::Halted(_) | Self::Crashed(_))
    }

    pub fn cannot_cause(event: PlatformEvent) -> Self {
        Self::Unsupported(format!("cause the event {event}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screenshot {
    /// Such as `png` or `jpg`.
    pub extension: String,
    pub bytes: Vec<u8>,
}

/// Three methods are needed. What a driver leaves out is an error in a scenario that asks for it.
pub trait Driver {
    /// Brings the app to its start.
    fn launch(&mut self) -> Result<(), DriverError>;

    fn key(&mut self, key: Key) -> Result<(), DriverError>;

    /// Waits as the query says, and tells the screen and the focus.
    fn observe(&mut self, query: &Query) -> Result<Observation, DriverError>;

    fn text(&mut self, _text: &str) -> Result<(), DriverError> {
        Err(DriverError::Unsupported("type text".into()))
    }

    fn simulate(&mut self, event: PlatformEvent) -> Result<(), DriverError> {
        Err(DriverError::cannot_cause(event))
    }

    fn screenshot(&mut self) -> Result<Screenshot, DriverError> {
        Err(DriverError::Unsupported("take screenshots".into()))
    }

    /// An input and the look at its effect. A driver overrides this to save a round trip, or to keep [`Query::guards`].
    fn act(&mut self, input: Input<'_>, query: &Query) -> Result<Observation, DriverError> {
        match input {
            Input::Key(key) => self.key(key),
            Input::Text(text) => self.text(text),
            Input::Simulate(event) => self.simulate(event),
        }?;
        self.observe(query)
    }

    /// What is wrong now, or has gone wrong since the launch or the last examination.
    fn examine(&mut self) -> Result<Examination, DriverError> {
        Err(DriverError::Unsupported("examine the app's health".into()))
    }

    /// The views that the current screen declares, whether or not a key reaches them.
    fn declared_views(&mut self) -> Result<Vec<Declared>, DriverError> {
        Err(DriverError::Unsupported("list the app's views".into()))
    }

    /// The marks of the focus that it could tell only from a move, for [`crate::Sensing::markers`].
    fn learnt_markers(&self) -> Option<String> {
        None
    }

    /// The bytes that the app holds.
    fn memory(&mut self) -> Result<u64, DriverError> {
        Err(DriverError::Unsupported("measure the app's memory".into()))
    }
}
