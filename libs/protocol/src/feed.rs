//! A run's feed: the one stream that live views and reports are made from.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Bytes, Digest, Event, Load, Measurement, Prompt, RunEnd, RunId, Status, is_default};

/// One attempt at one test on one device, as the relay judged it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TestResult {
    /// Counts from 1 within the run.
    pub number: u64,
    pub test: String,
    pub device: String,
    /// The unit's index in the manifest; absent for a step such as set-up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: Option<u32>,
    pub attempt: u32,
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
    /// In a benchmark pack: whether a threshold applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judged: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: bool,
    /// The bug under which a known-failures file lists this test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub known_bug: Option<String>,
    /// The number of the earlier attempt that this one takes the place of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaces: Option<u64>,
}

impl TestResult {
    /// A failure that a known-failures file lists.
    pub fn is_excused(&self) -> bool {
        self.status == Status::Failed && self.known_bug.is_some()
    }

    /// A pass of a test that a known-failures file lists.
    pub fn is_unexpected_pass(&self) -> bool {
        self.status == Status::Passed && self.known_bug.is_some()
    }

    /// Whether it keeps its run from passing.
    pub fn is_trouble(&self) -> bool {
        self.status.is_trouble() && !self.is_excused()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Artifact {
    pub device: String,
    pub unit: String,
    pub attempt: u32,
    pub name: String,
    pub sha256: Digest,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// A device has taken a job of this run.
    Claimed {
        device: String,
        job: Uuid,
    },
    /// The log of a test that passed or was skipped is left out; the results endpoint has it.
    Result(TestResult),
    /// A later attempt of the unit has made this result of the whole unit obsolete.
    Withdrawn {
        number: u64,
    },
    /// This many more units of the plan are over.
    Advanced {
        units: u64,
    },
    Artifact(Artifact),
    Prompt(Prompt),
    /// The prompt has been answered, or its test has ended.
    PromptClosed {
        prompt: u64,
    },
    Notice {
        device: Option<String>,
        text: String,
    },
    /// Only when asked for.
    Output {
        device: String,
        unit: Option<String>,
        data: Bytes,
    },
    /// Events that came too late to count. Only when output is asked for.
    Evidence {
        device: String,
        events: Vec<Event>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FeedPage {
    pub entries: Vec<Entry>,
    /// Pass this as `after` to read on.
    pub cursor: u64,
    /// Present once the run is over and nothing is left to read.
    pub end: Option<RunEnd>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct FeedQuery {
    pub after: u64,
    pub wait_ms: u64,
    /// Include units' live output and late evidence.
    pub output: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct ResultsQuery {
    /// A test's full name.
    pub test: Option<String>,
    pub device: Option<String>,
    /// The number of the last result that the reader has. An empty answer is the end.
    pub after: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct HistoryQuery {
    /// A test's full name.
    pub test: String,
    pub pack: Option<String>,
    pub device: Option<String>,
    /// 50 by default, 1000 at most.
    pub limit: Option<u32>,
}

/// A test's final result in one run, without its log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HistoryEntry {
    pub run: RunId,
    pub pack: String,
    pub version: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub created: Timestamp,
    pub result: TestResult,
}
