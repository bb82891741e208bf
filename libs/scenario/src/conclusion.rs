//! How a scenario ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Screenshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed,
    /// The app is wrong.
    Failed,
    /// The scenario or the lab is.
    Error,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub ending: Ending,
    /// Unless it passed: the file and line, what was expected and seen, and the last steps.
    pub message: Option<String>,
    pub steps: u64,
    /// The milliseconds that each `profile` took, each time.
    pub profiles: BTreeMap<String, Vec<f64>>,
    pub screenshot: Option<Screenshot>,
}

impl Conclusion {
    pub fn error(message: impl ToString) -> Self {
        let message = Some(message.to_string());
        Self { ending: Ending::Error, message, steps: 0, profiles: BTreeMap::new(), screenshot: None }
    }
}
