//! How browsers join: by a code that an operator approves, or by a link that works once.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, Millis};

/// A browser's own secret, which becomes its device token. It cannot send a hash: plain HTTP has no `crypto.subtle`.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BrowserSecret {
    /// At least 32 random characters.
    pub secret: String,
    /// The name to enrol under, unless the invitation has one.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum PairingState {
    Waiting { code: String, expires_in: Millis },
    Paired { name: String },
}

/// A browser that shows a code. The code is left out: typing it proves that the operator sees that screen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Pairing {
    /// The address that it connects from.
    pub address: String,
    pub user_agent: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub expires: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Approval {
    pub name: String,
    #[serde(default)]
    pub tags: Vec<String>,
}

/// A token that enrols one device, within ten minutes. The caller makes the secret and sends its hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Invitation {
    pub hash: Digest,
    pub name: String,
    #[serde(default)]
    pub tags: Vec<String>,
    /// The device serves only the caller's runs, and is removed when it leaves. A tester may invite such a device.
    #[serde(default)]
    pub temporary: bool,
}
