//! Installed packs: bundles that the relay keeps under a name and a version.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Digest;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct InstalledPack {
    pub name: String,
    pub version: String,
    pub bundle: Digest,
    pub units: u64,
    /// The name of the token that installed it.
    pub pushed_by: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub pushed: Timestamp,
}

/// Installs an uploaded bundle under the name and version in its manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Installation {
    pub bundle: Digest,
    /// Take the place of other content under the same version.
    #[serde(default)]
    pub replace: bool,
}
