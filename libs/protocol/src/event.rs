//! Events: all that the relay ever learns about what an executor did.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Digest, Load, Measurement, Millis, Question, Status, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The job's next unit begins.
    Started { unit: u32, attempt: u32 },
    /// Announces cases of the current unit. Each will end in a status, whatever happens.
    Plan { cases: Vec<String> },
    /// Live output.
    Log(Bytes),
    /// A result of the current unit; between units, the failure of a step such as set-up.
    Result(Outcome),
    /// Asks a tester. The answer comes as mail.
    Prompt(Question),
    /// The device may now be silent for this long. Any later event ends the suspension.
    Suspended { within: Millis },
    /// The current unit is over.
    Ended {
        /// The unit ended in good order and says that it has no tests, or none among the task's choice of cases.
        #[serde(default, skip_serializing_if = "is_default")]
        empty: bool,
    },
    /// The last event. Units that have not started will not run here.
    Finished {
        /// The number of events in the job, this one included.
        count: u64,
        /// Why units were left.
        #[serde(default, skip_serializing_if = "is_default")]
        reason: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Outcome {
    /// Absent when the result stands for the whole unit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub case: Option<String>,
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "Bytes::is_empty")]
    pub log: Bytes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measurements: Vec<Measurement>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: Load,
    /// The test's own framework retried it before it passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: bool,
    /// The device, not the pack, is to blame for this error. Counts towards quarantine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device_fault: bool,
}

impl Outcome {
    pub fn new(case: Option<String>, status: Status) -> Self {
        Self {
            case,
            status,
            message: None,
            duration_ms: None,
            log: Bytes::default(),
            measurements: Vec::new(),
            load: Load::new(),
            flaky: false,
            device_fault: false,
        }
    }

    /// A result for a whole unit.
    pub fn of_unit(status: Status, message: impl Into<String>) -> Self {
        Self::new(None, status).because(message)
    }

    pub fn because(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Makes a failure an error, as the lab's own trouble, `cause`, may be behind it.
    pub fn excuse(&mut self, cause: &str) {
        if self.status == Status::Failed {
            let message = self.message.take().map_or_else(|| cause.into(), |own| format!("{cause}\n{own}"));
            (self.status, self.message) = (Status::Error, Some(message));
        }
    }
}

/// An executor accepts a job with its first batch, which may be empty, and runs nothing before that is answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Batch {
    /// The number of the first event; a job's events count from 0.
    pub first: u64,
    pub events: Vec<Event>,
}

/// The batch is durable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Ack {
    /// The job is over, because it finished or was given up.
    pub closed: bool,
}

/// A file that a unit left, and that cannot be uploaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LostArtifact {
    pub name: String,
    pub reason: String,
}

/// Describes the file in an artifact upload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct NewArtifact {
    pub unit: u32,
    pub attempt: u32,
    /// Its path in the work folder.
    pub name: String,
    pub sha256: Digest,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wire_format_is_as_documented() {
        let events = [
            Event::Started { unit: 0, attempt: 1 },
            Event::Plan { cases: vec!["adds".into()] },
            Event::Log("hello\n".into()),
            Event::Result(Outcome::new(Some("adds".into()), Status::Passed)),
            Event::Ended { empty: false },
            Event::Finished { count: 6, reason: None },
        ];
        let expected = concat!(
            r#"[{"started":{"unit":0,"attempt":1}},{"plan":{"cases":["adds"]}},{"log":"hello\n"},"#,
            r#"{"result":{"case":"adds","status":"passed"}},{"ended":{}},{"finished":{"count":6}}]"#
        );
        assert_eq!(serde_json::to_string(&events).unwrap(), expected);
    }
}
