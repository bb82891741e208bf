//! The tests of an OTA pack.

use relaylab_protocol::Unit;

use super::Resolver;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OtaTestToml {}

impl Resolver<'_> {
    pub(super) fn ota_units(&mut self, _tests: &[OtaTestToml]) -> Vec<Unit> {
        Vec::new()
    }
}
