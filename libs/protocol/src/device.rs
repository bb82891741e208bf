//! Devices: how they join, what they say about themselves, and how operators see them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Digest, Millis, words};

/// Strings, numbers and booleans, by name.
pub type Facts = BTreeMap<String, serde_json::Value>;

words! {
    DeviceKind {
        /// Runs an agent and takes part in ordinary runs.
        Agent = "agent",
        /// Runs the web agent. It keeps no spool, so it reports each unit's start before running it.
        Browser = "browser",
        /// Runs an agent that only fills partner roles.
        Partner = "partner",
        /// Has no agent that polls this relay.
        Agentless = "agentless",
    }
}

words! {
    DeviceState {
        Idle = "idle",
        Busy = "busy",
        Offline = "offline",
        Reserved = "reserved",
        Quarantined = "quarantined",
        /// A browser whose page is hidden.
        Asleep = "asleep",
        /// A browser that a unit has frozen.
        NeedsRelaunch = "needs_relaunch",
    }
}

/// What selectors and scheduling know about a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Profile {
    pub name: String,
    #[serde(default)]
    pub tags: BTreeSet<String>,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub facts: Facts,
    /// The kinds of unit that its agent can execute.
    #[serde(default)]
    pub executes: BTreeSet<String>,
}

impl Profile {
    /// Under `executes`: it can use test servers and partners, and be a partner.
    pub const RELAYED: &str = "relayed";
    /// Under `executes`: it runs the steps of OTA tests.
    pub const STEPS: &str = "steps";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Device {
    #[serde(flatten)]
    pub profile: Profile,
    pub kind: DeviceKind,
    pub state: DeviceState,
    /// Why the device is not idle.
    pub reason: Option<String>,
    /// Whether it may receive secret properties.
    pub trusted: bool,
    /// Something an operator should look at, such as a cloned identity.
    pub warning: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub last_seen: Option<Timestamp>,
}

/// The agent makes its own token and sends the hash, so a repeated request is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Enrolment {
    pub name: String,
    pub kind: DeviceKind,
    pub token_hash: Digest,
}

/// Opens an agent's session and fences the one before.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hello {
    /// Random, and new at each start.
    pub session: Uuid,
    pub profile: Profile,
    /// Whether the agent reaches the relay over TLS or loopback.
    pub confidential: bool,
    /// The job that it found in its spool. Any other job that it had accepted is lost.
    pub job: Option<Uuid>,
}

/// Goes with a [`Hello`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Takeover {
    /// The device's session so far.
    pub replaces: Option<Uuid>,
}

/// What a host that looks after a TV's web agent is told about that TV.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Attendance {
    /// Its page is polling or working.
    pub is_present: bool,
    pub is_busy: bool,
    /// A run waits for its page, which is gone, hidden or frozen.
    pub is_needed: bool,
    pub is_frozen: bool,
    /// Differs once the page has been opened anew.
    pub session: Option<Digest>,
    pub profile: Profile,
    /// The device-web listener.
    pub web_url: Option<String>,
}

/// A host says that it could not bring a TV's web agent up.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NoShow {
    pub reason: String,
}

/// The header that carries [`Hello::session`] on an agent's later requests.
pub const SESSION_HEADER: &str = "relaylab-session";
/// The `User-Agent` of the harness and of native agents.
pub const NATIVE_CLIENT: &str = "relaylab";

/// An admin's changes to a device; absent fields stay as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct DeviceChange {
    pub add_tags: Vec<String>,
    pub remove_tags: Vec<String>,
    pub trusted: Option<bool>,
    /// `false` also clears the device's warning.
    pub quarantined: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reservation {
    pub duration: Millis,
}

/// Checks a name of a device, tag, token or pack. These are safe in URLs, paths and selectors as they are.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let well_formed = name.starts_with(char::is_alphanumeric) && name.chars().all(is_name_character);
    if well_formed && name.len() <= 100 {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot be a {what}: use up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit"
    ))
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '-' | '_' | '.')
}
