//! A unit of metamorphic tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Relations {
    /// The `.gotten` file.
    pub file: String,
    /// A built-in processor's name, or a file of the pack.
    pub processor: String,
    /// In each, `{NAME}` stands for a property and `{server.NAME}` for a test server's address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
}

impl Relations {
    /// What stands between braces for the address of this test server.
    pub fn server_key(name: &str) -> String {
        format!("server.{name}")
    }
}
