//! `pack.toml` as it is written.

use std::collections::BTreeMap;
use std::fmt;

use relaylab_protocol::{CertificateKind, DriverKind, Format, Millis, PackType, Selector, ServerKind};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PackToml<Test> {
    pub name: Spanned<String>,
    pub version: Spanned<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "type")]
    pub pack_type: Option<Spanned<PackType>>,
    pub timeout: Option<Timeout>,
    #[serde(default)]
    pub exclude: Vec<Spanned<String>>,
    #[serde(default)]
    pub helpers: Vec<Spanned<String>>,
    #[serde(default)]
    pub secrets: Vec<Spanned<String>>,
    #[serde(default)]
    pub properties: BTreeMap<String, Spanned<toml::Value>>,
    #[serde(default)]
    pub arch: BTreeMap<String, Spanned<String>>,
    pub thresholds: Option<Spanned<String>>,
    pub setup: Option<HookToml>,
    pub teardown: Option<HookToml>,
    #[serde(default)]
    pub server: Vec<ServerToml>,
    #[serde(default)]
    pub partner: PartnerToml,
    #[serde(default = "Vec::new")]
    pub test: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HookToml {
    pub command: Spanned<Argv>,
    pub timeout: Option<Timeout>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestToml {
    pub name: Spanned<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub timeout: Option<Timeout>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub severity: Option<Spanned<i64>>,
    pub requires: Option<Selector>,
    pub roles: Option<Spanned<BTreeMap<String, Selector>>>,

    pub relations: Option<Spanned<String>>,
    pub processor: Option<Spanned<String>>,
    pub settings: Option<Spanned<BTreeMap<String, Spanned<toml::Value>>>>,

    pub scenario: Option<Spanned<String>>,
    pub app: Option<Spanned<String>>,
    pub driver: Option<Spanned<DriverKind>>,
    pub address: Option<Spanned<String>>,
    pub proxy: Option<Spanned<bool>>,

    pub explore: Option<Spanned<String>>,
    pub keys: Option<Spanned<String>>,
    pub start: Option<Spanned<String>>,
    pub avoid: Option<Spanned<Vec<String>>>,
    pub iterations: Option<Spanned<u32>>,
    pub views: Option<Spanned<u32>>,
    pub init_script: Option<Spanned<String>>,
    pub focus: Option<Spanned<String>>,
    pub focus_hook: Option<Spanned<String>>,
    pub screen_hook: Option<Spanned<String>>,
    pub remote: Option<Spanned<String>>,

    pub page: Option<Spanned<String>>,
    pub firmware: Option<Spanned<String>>,

    pub script: Option<Spanned<String>>,
    pub helpers: Option<Spanned<Vec<Spanned<String>>>>,
    pub memory_mb: Option<Spanned<u32>>,

    pub command: Option<Spanned<Argv>>,
    pub format: Option<Spanned<Format>>,
    pub results: Option<Spanned<String>>,
    pub repeats: Option<Spanned<u32>>,
    pub list: Option<Spanned<bool>>,
    pub artifacts: Option<Spanned<Vec<Spanned<String>>>>,
    pub reboot: Option<Spanned<Argv>>,
    pub reboot_timeout: Option<Spanned<Timeout>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServerToml {
    pub name: Spanned<String>,
    #[serde(rename = "type")]
    pub kind: ServerKind,
    pub files: Option<Spanned<String>>,
    pub script: Option<Spanned<String>>,
    pub certificate: Option<Spanned<CertificateKind>>,
    pub delay: Option<Timeout>,
    pub bandwidth: Option<Spanned<std::num::NonZeroU64>>,
    pub stall_at: Option<Spanned<u64>>,
    pub cut_at: Option<Spanned<u64>>,
    pub loss: Option<Spanned<f64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PartnerToml {
    pub scripts: Vec<Spanned<String>>,
    pub commands: BTreeMap<String, Spanned<Argv>>,
}

#[derive(Clone, Copy)]
pub struct Timeout(pub Millis);

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)
            .map_err(|_| Error::custom(r#"write a duration in quotes and with a unit, as in "30s""#))?;
        text.parse().map(Self).map_err(Error::custom)
    }
}

pub struct Argv(pub Vec<String>);

impl<'de> Deserialize<'de> for Argv {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Words;

        impl<'de> Visitor<'de> for Words {
            type Value = Argv;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"a program and its arguments, as in ["./test", "-v"] or ["sh", "-c", "a | b"]"#)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut words: A) -> Result<Argv, A::Error> {
                let words =
                    std::iter::from_fn(|| words.next_element().transpose()).collect::<Result<Vec<String>, _>>()?;
                if words.first().is_none_or(String::is_empty) || words.iter().any(|word| word.contains('\0')) {
                    return Err(Error::custom("a command needs a program's name, and cannot hold a NUL character"));
                }
                Ok(Argv(words))
            }
        }

        deserializer.deserialize_seq(Words)
    }
}
