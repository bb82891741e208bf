//! OTA tests, as a bundle describes them.

use serde::{Deserialize, Serialize};

use crate::{Millis, words};

words! {
    OtaProtocol {
        Midp = "midp",
        Hawkbit = "hawkbit",
        Mender = "mender",
    }
}

/// Commands for the device's micro-agent, which show what state the device is really in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OtaSteps {
    pub before: Option<Vec<String>>,
    pub trigger: Option<Vec<String>>,
    pub verify: Option<Vec<String>>,
    pub restore: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OtaTest {
    pub protocol: OtaProtocol,
    pub steps: OtaSteps,
    pub reboot_timeout: Millis,
}
