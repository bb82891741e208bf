//! Runs: how they are started and how they stand.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use wildmatch::WildMatch;

use crate::{Digest, Manifest, Millis, Profile, Properties, Selector, Summary, Task, TestFilter, Verdict, words};

/// A run's number in its lab. It is a string in JSON, as clients should not compute with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
#[serde(try_from = "String", into = "String")]
pub struct RunId(pub i64);

impl std::fmt::Display for RunId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl TryFrom<String> for RunId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`{text}` is not a run's number"))
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

words! {
    /// How a run's units are spread over the matching devices.
    #[derive(Default)]
    Spread {
        /// Every device runs every unit.
        #[default]
        Every = "every",
        /// The first free device runs every unit.
        Any = "any",
        /// Units are handed out as devices become free.
        Shard = "shard",
    }
}

/// Everything about a run that may be stored and shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct RunOptions {
    pub selector: Option<Selector>,
    /// In place of the pack's selectors for these roles.
    pub roles: BTreeMap<String, Selector>,
    /// Leave out devices that are offline or quarantined.
    pub online: bool,
    pub spread: Spread,
    pub filter: TestFilter,
    /// Overrides of the pack's properties.
    pub properties: Properties,
    pub labels: BTreeMap<String, String>,
    /// Higher goes first.
    pub priority: i32,
    pub retries: u32,
    pub known_failures: Vec<KnownFailure>,
    /// In place of the pack's own.
    pub thresholds: Option<Vec<crate::Threshold>>,
    /// How long to wait for a busy or reserved device; an hour by default.
    pub wait: Option<Millis>,
    /// Skip the tests that ask a tester.
    pub unattended: bool,
    /// Cancel the run when nobody has read its feed for a while.
    pub cancel_on_disconnect: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    /// A test's full name, with `*` and `?` as wildcards.
    pub test: String,
    /// The devices on which it fails; by default, all.
    pub selector: Option<Selector>,
    pub bug: String,
}

/// The known failures of one device, ready for look-up.
pub struct KnownBugs {
    exact: BTreeMap<String, String>,
    wild: Vec<(WildMatch, String)>,
}

impl KnownBugs {
    pub fn on(device: &Profile, known: &[KnownFailure]) -> Self {
        let here = known.iter().filter(|known| known.selector.as_ref().is_none_or(|selector| selector.matches(device)));
        let (wild, exact): (Vec<_>, Vec<_>) = here.partition(|known| crate::patterns::is_wild(&known.test));
        Self {
            exact: exact.iter().map(|known| (known.test.clone(), known.bug.clone())).collect(),
            wild: wild.iter().map(|known| (WildMatch::new(&known.test), known.bug.clone())).collect(),
        }
    }

    pub fn bug(&self, test: &str) -> Option<&str> {
        let wild = || self.wild.iter().find(|(pattern, _)| pattern.matches(test)).map(|(_, bug)| bug);
        self.exact.get(test).or_else(wild).map(String::as_str)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewRun {
    /// Random; the same key starts one run.
    pub key: Uuid,
    pub bundle: Digest,
    #[serde(default)]
    pub options: RunOptions,
    #[serde(default)]
    pub secrets: Properties,
    /// Keep this run's results, and execute again only what did not pass in it.
    pub rerun_of: Option<RunId>,
    /// Consider only these devices, whatever the selector says.
    pub among: Option<Vec<String>>,
    /// The same for partners.
    pub partners_among: Option<Vec<String>>,
}

impl NewRun {
    pub fn new(bundle: Digest, options: RunOptions) -> Self {
        Self {
            key: Uuid::new_v4(),
            bundle,
            options,
            secrets: Properties::new(),
            rerun_of: None,
            among: None,
            partners_among: None,
        }
    }
}

/// The head of an offline device's results file. It opens a job that takes the file's events.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Import {
    /// The job's id; importing it again changes nothing.
    pub job: Uuid,
    pub device: Profile,
    pub bundle: Digest,
    pub manifest: Manifest,
    pub options: RunOptions,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Run {
    pub id: RunId,
    pub pack: String,
    pub version: String,
    pub bundle: Digest,
    /// The name of the token that started it.
    pub owner: String,
    pub options: RunOptions,
    pub rerun_of: Option<RunId>,
    pub devices: Vec<String>,
    /// Matching devices that `online` left out.
    pub left_out: Vec<String>,
    /// The number of unit executions in the plan, over all devices.
    pub units: u64,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub created: Timestamp,
    pub cancelled: bool,
    /// The counts so far.
    pub summary: Summary,
    /// Absent while the run is open.
    pub end: Option<RunEnd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunEnd {
    pub verdict: Verdict,
    pub summary: Summary,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub at: Timestamp,
}

/// What an open run is waiting for on one device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Waiting {
    pub device: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct RunsQuery {
    pub pack: Option<String>,
    /// A JSON object of labels that a run must all have.
    pub labels: Option<String>,
    /// Only older runs than this one.
    pub before: Option<RunId>,
    /// 20 by default, 1000 at most.
    pub limit: Option<u32>,
}
