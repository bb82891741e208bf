//! OTA tests as a bundle describes them, and the steps that the relay has an agent run for them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Bytes, Digest, Millis, Properties, words};

/// The role of a device whose job the relay executes. Its agent, if it has one, only runs steps.
pub const UPDATED_ROLE: &str = "ota:device";
/// The topic of [`StepOrder`] and [`StepNews`].
pub const STEP_TOPIC: &str = "step";

words! {
    OtaProtocol {
        Midp = "midp",
        Hawkbit = "hawkbit",
        Mender = "mender",
        /// A plain download, for a tester to judge.
        File = "file",
    }
}

impl OtaProtocol {
    /// Whether the device polls for updates by itself, which may then replace its firmware.
    pub fn is_polled(self) -> bool {
        matches!(self, Self::Hawkbit | Self::Mender)
    }

    /// The reports that say how an offer ended.
    pub fn final_reports(self) -> &'static [&'static str] {
        match self {
            Self::Midp => &["900", "901", "902", "903", "904", "905", "906", "907", "908", "909", "910", "911", "912"],
            Self::Hawkbit => &["success", "failure", "canceled"],
            Self::Mender => &["success", "failure", "already-installed"],
            Self::File => &[],
        }
    }

    /// The reports that may come before one of those.
    pub fn progress_reports(self) -> &'static [&'static str] {
        match self {
            Self::Hawkbit => {
                &["proceeding", "scheduled", "rejected", "resumed", "download", "downloaded", "cancel-rejected"]
            }
            Self::Mender => &[
                "downloading",
                "installing",
                "rebooting",
                "pause_before_installing",
                "pause_before_rebooting",
                "pause_before_committing",
            ],
            Self::Midp | Self::File => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OtaTest {
    pub protocol: OtaProtocol,
    /// Made one after the other.
    pub offers: Vec<OtaOffer>,
    pub steps: BTreeMap<StepName, Step>,
    /// The files that steps may use.
    pub step_files: Vec<String>,
    pub reboot_timeout: Millis,
}

words! {
    StepName {
        Before = "before",
        Trigger = "trigger",
        Verify = "verify",
        Restore = "restore",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Command(Vec<String>),
    /// The property of this name holds a shell command, or is empty for none.
    Property(String),
}

/// A file of the bundle, or one that a run brings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OtaFile {
    Bundled(String),
    /// The property that would name it has not been set.
    Input(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OtaOffer {
    pub file: OtaFile,
    /// Any one of these final reports passes.
    pub expect: Vec<String>,
    /// These must come in this order. With neither, a tester judges.
    pub sequence: Vec<String>,
    pub instructions: Option<String>,
    pub page: Option<String>,
    /// `user:password`.
    pub basic_auth: Option<String>,
    /// Laid over what the relay would say of the file: a JAD's attributes, or a deployment's fields.
    pub attributes: Properties,
    /// Offer a JAR with no JAD.
    pub bare: bool,
    pub signature: Option<OtaFile>,
    /// The signer's first.
    pub certificates: Vec<OtaFile>,
    pub faults: OtaFaults,
}

impl OtaOffer {
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut OtaFile> {
        std::iter::once(&mut self.file).chain(&mut self.signature).chain(&mut self.certificates)
    }

    pub fn is_interactive(&self) -> bool {
        self.expect.is_empty() && self.sequence.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct OtaFaults {
    pub corrupt_at: Option<Position>,
    pub truncate_at: Option<Position>,
    pub cut_at: Option<Position>,
    /// How many downloads are cut; by default, one.
    pub cut_times: Option<u32>,
    pub stall_at: Option<Position>,
    /// Bytes a second.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<u64>))]
    pub bandwidth: Option<NonZeroU64>,
    pub ignore_range: bool,
    pub no_length: bool,
    pub redirect: bool,
    pub wrong_size: bool,
    pub wrong_hash: bool,
    pub wrong_type: bool,
    pub wrong_signature: bool,
    pub error: Option<ErrorAnswer>,
    pub cancel: Option<CancelPhase>,
}

/// A place in a file whose size the pack need not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged, expecting = r#"write a number of bytes, or a share such as "50%""#)]
pub enum Position {
    Byte(u64),
    Share(String),
}

impl Position {
    /// `None` unless it lies inside the file.
    pub fn within(&self, size: u64) -> Option<u64> {
        let byte = match self {
            Self::Byte(byte) => *byte,
            Self::Share(text) => {
                let percent: f64 = text.strip_suffix('%')?.trim().parse().ok()?;
                (0.0..100.0).contains(&percent).then_some((size as f64 * percent / 100.0) as u64)?
            }
        };
        (byte < size).then_some(byte)
    }
}

/// Takes the place of the real answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ErrorAnswer {
    pub at: Exchange,
    pub status: u16,
    #[serde(default)]
    pub body: String,
    /// By default, every time.
    pub times: Option<u32>,
}

words! {
    Exchange {
        /// The poll, or the request for a JAD.
        Offer = "offer",
        Download = "download",
        /// A download from past the first byte.
        Resume = "resume",
        /// The final report.
        Report = "report",
    }
}

words! {
    /// When the server takes an offer back.
    CancelPhase {
        Offer = "offer",
        /// Once the download has begun.
        Download = "download",
        /// Once it is complete.
        Install = "install",
    }
}

/// Lets a device's update client poll the relay.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UpdateClient {
    pub protocol: OtaProtocol,
    pub credential_hash: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepOrder {
    pub key: Uuid,
    /// From [`StepNews::Ready`]. An agent that has restarted reads its old orders again, and must not obey them.
    pub shift: Uuid,
    pub argv: Vec<String>,
    pub variables: Properties,
    pub files: BTreeMap<String, Bytes>,
    pub timeout: Millis,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepNews {
    Ready {
        shift: Uuid,
    },
    Began {
        key: Uuid,
    },
    /// `failure` says how, unless it was with exit code 0.
    Ended {
        key: Uuid,
        failure: Option<String>,
        output: String,
    },
    /// The agent could not start the command, which says nothing of the update.
    NotStarted {
        key: Uuid,
        cause: String,
    },
}
