//! A test of an OTA pack as it is written. `[[test.offer]]` has the same keys, less those of the whole test.

use std::collections::BTreeMap;

use relaylab_protocol::{OtaFaults, OtaProtocol, Selector};
use serde::Deserialize;
use toml::Spanned;

use crate::schema::{Argv, Timeout};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OtaToml {
    pub name: Option<Spanned<String>>,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub timeout: Option<Timeout>,
    pub tags: Option<Vec<String>>,
    pub severity: Option<Spanned<i64>>,
    pub requires: Option<Selector>,
    pub ota: Option<Spanned<OtaProtocol>>,
    pub before: Option<Spanned<StepToml>>,
    pub trigger: Option<Spanned<StepToml>>,
    pub verify: Option<Spanned<StepToml>>,
    pub restore: Option<Spanned<StepToml>>,
    pub reboot_timeout: Option<Timeout>,
    #[serde(default)]
    pub offer: Vec<Spanned<OtaToml>>,

    #[serde(alias = "jar", alias = "artifact")]
    pub file: Option<Spanned<String>>,
    pub expect: Option<Spanned<Vec<toml::Value>>>,
    pub sequence: Option<Spanned<Vec<toml::Value>>>,
    pub instructions: Option<String>,
    pub page: Option<Spanned<String>>,
    pub basic_auth: Option<Spanned<String>>,
    pub attributes: Option<Spanned<BTreeMap<String, String>>>,
    pub bare: Option<Spanned<bool>>,
    pub signature: Option<Spanned<String>>,
    pub certificates: Option<Spanned<Vec<Spanned<String>>>>,
    pub faults: Option<Spanned<OtaFaults>>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = r#"write a command, as in ["sh", "steps/check.sh"], or "$NAME" for a property that holds one"#
)]
pub(crate) enum StepToml {
    Command(Argv),
    Property(String),
}

impl OtaToml {
    pub fn has_keys_of_a_test(&self) -> bool {
        let steps = [&self.before, &self.trigger, &self.verify, &self.restore];
        let others = [
            self.name.is_some(),
            self.ota.is_some(),
            self.tags.is_some(),
            self.severity.is_some(),
            self.requires.is_some(),
        ];
        steps.iter().any(|step| step.is_some())
            || others.contains(&true)
            || self.timeout.or(self.reboot_timeout).is_some()
            || !self.offer.is_empty()
    }

    pub fn has_keys_of_an_offer(&self) -> bool {
        let texts = [&self.file, &self.page, &self.basic_auth, &self.signature];
        let others = [
            self.instructions.is_some(),
            self.attributes.is_some(),
            self.bare.is_some(),
            self.certificates.is_some(),
            self.faults.is_some(),
        ];
        texts.iter().any(|text| text.is_some())
            || others.contains(&true)
            || self.expect.is_some()
            || self.sequence.is_some()
    }
}
