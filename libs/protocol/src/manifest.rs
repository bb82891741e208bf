//! A pack after checking: globs expanded, defaults filled in. It is the first file of every bundle.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    AppTarget, DriverKind, Exploration, Millis, OtaProtocol, OtaTest, Profile, ScenarioUnit, Selector, ServerSpec,
    Threshold, is_default, words,
};

pub type Properties = BTreeMap<String, String>;

words! {
    #[derive(Default)]
    PackType {
        #[default]
        Runtime = "runtime",
        Benchmark = "benchmark",
        Ota = "ota",
    }
}

words! {
    /// How a command reports its tests.
    #[derive(Default)]
    Format {
        #[default]
        ExitCode = "exit-code",
        Tap = "tap",
        Junit = "junit",
        Gtest = "gtest",
        Libtest = "libtest",
        Unity = "unity",
        Ztest = "ztest",
        Instrumentation = "instrumentation",
        Gbench = "gbench",
    }
}

impl Format {
    /// Whether programs of this format can list their cases and run chosen ones.
    pub fn can_list(self) -> bool {
        matches!(self, Self::Gtest | Self::Libtest)
    }

    /// Whether its output says that the tests are over, for a serial port, which never ends.
    pub fn marks_its_end(self) -> bool {
        matches!(self, Self::Unity | Self::Ztest | Self::Tap | Self::Gtest)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Manifest {
    /// [`Manifest::FORMAT`] when it was written.
    pub format: u32,
    pub name: String,
    pub version: String,
    #[serde(rename = "type")]
    pub pack_type: PackType,
    #[serde(default)]
    pub properties: Properties,
    /// The names of properties whose values come with each run and are never shown.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// For each architecture, the folder that is laid over the bundle's root.
    #[serde(default)]
    pub arch: BTreeMap<String, String>,
    pub setup: Option<Hook>,
    pub teardown: Option<Hook>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<ServerSpec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub partner: PartnerOperations,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<Threshold>,
    pub units: Vec<Unit>,
}

impl Manifest {
    pub const FORMAT: u32 = 1;
    /// Its path in a bundle.
    pub const PATH: &str = ".relaylab/manifest.json";

    pub fn ota_tests(&self) -> impl Iterator<Item = &OtaTest> {
        self.units.iter().filter_map(|unit| if let Action::Ota(test) = &unit.action { Some(&**test) } else { None })
    }

    /// The protocol by which devices poll for this pack's updates, if they do.
    pub fn update_protocol(&self) -> Option<OtaProtocol> {
        self.ota_tests().map(|test| test.protocol).find(|protocol| protocol.is_polled())
    }

    /// Why `device` must skip the unit, if it must.
    pub fn obstacle(&self, unit: &Unit, device: &Profile) -> Option<String> {
        let lacks = |kind: &str| !device.executes.contains(kind);
        if self.pack_type != PackType::Ota && lacks(unit.kind()) {
            return Some(format!("the agent of {} cannot execute {} units", device.name, unit.kind()));
        }
        if lacks("command") && (self.setup.is_some() || self.teardown.is_some()) {
            return Some(format!("the agent of {} cannot execute the pack's set-up and tear-down", device.name));
        }
        if lacks(Profile::RELAYED) && !(self.servers.is_empty() && unit.roles.is_empty()) {
            return Some("it needs a relay, for test servers or partners".into());
        }
        unit.requires.as_ref().filter(|selector| !selector.matches(device)).map(|unmet| format!("requires {unmet}"))
    }

    /// Checks that a run brings exactly the secrets that the pack names, and none of them as a plain property.
    pub fn check_secrets(&self, secrets: &Properties, properties: &Properties) -> Result<(), String> {
        if let Some(name) =
            self.secrets.iter().find(|name| properties.contains_key(*name) || !secrets.contains_key(*name))
        {
            return Err(format!(
                "the pack needs the secret `{name}`; put it in that environment variable and pass --secret {name}"
            ));
        }
        for (name, value) in secrets {
            if !self.secrets.contains(name) {
                return Err(format!("the pack has no secret `{name}`; list it under `secrets` in pack.toml"));
            }
            if value.trim().len() < crate::limits::SHORTEST_SECRET || value.contains('\0') {
                return Err(format!(
                    "the secret `{name}` must be text of at least 4 characters, so that it can be masked"
                ));
            }
        }
        Ok(())
    }
}

/// What a pack teaches its partners, beyond their built-in operations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PartnerOperations {
    pub scripts: Vec<String>,
    pub commands: BTreeMap<String, Vec<String>>,
}

/// A command that runs once on each device, before or after its units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hook {
    pub command: Vec<String>,
    pub timeout: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Unit {
    pub name: String,
    pub timeout: Millis,
    /// From 1, the most severe, to 5.
    pub severity: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requires: Option<Selector>,
    /// The partners that it needs, by role. A role has the same selector in every unit of a pack.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, Selector>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Script(Script),
    Command(Command),
    Firmware(Firmware),
    Page(Page),
    Scenario(ScenarioUnit),
    Explore(Box<Exploration>),
    Relations(crate::Relations),
    Ota(Box<OtaTest>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Script {
    /// The helper files, then the test file.
    pub files: Vec<String>,
    pub memory_mb: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Command {
    pub argv: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub format: Format,
    /// A glob of the files that hold the results; absent, they are on standard output.
    #[serde(skip_serializing_if = "is_default")]
    pub results: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub list: bool,
    /// Time this many runs, after one to warm up.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub reboot: Option<Reboot>,
}

/// An image for a microcontroller, which prints its results on a serial port.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Firmware {
    pub image: String,
    pub format: Format,
}

/// A page of QUnit, Mocha, Jasmine or testharness.js tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Page {
    pub file: String,
}

/// A command that restarts the device before the unit's own command runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reboot {
    pub argv: Vec<String>,
    pub timeout: Millis,
}

impl Unit {
    pub const DEFAULT_SEVERITY: u8 = 3;
    pub const DEFAULT_TIMEOUT: Millis = Millis::seconds(300);

    /// What an agent must list under [`Profile::executes`] to run this unit.
    pub fn kind(&self) -> &'static str {
        match &self.action {
            Action::Script(_) => "script",
            Action::Command(_) => "command",
            Action::Firmware(_) => "firmware",
            Action::Page(_) => "page",
            Action::Scenario(scenario) => scenario.target.driver.as_str(),
            Action::Explore(exploration) if exploration.target.driver == DriverKind::Android => Exploration::ON_ANDROID,
            Action::Explore(exploration) => exploration.target.driver.as_str(),
            Action::Relations(_) => "relations",
            Action::Ota(_) => "ota",
        }
    }

    pub fn target(&self) -> Option<&AppTarget> {
        match &self.action {
            Action::Scenario(scenario) => Some(&scenario.target),
            Action::Explore(exploration) => Some(&exploration.target),
            _ => None,
        }
    }

    pub fn uses(&self, driver: DriverKind) -> bool {
        self.target().is_some_and(|target| target.driver == driver)
    }

    pub fn is_listed(&self) -> bool {
        matches!(&self.action, Action::Command(command) if command.list)
    }

    /// The full name of one of its tests; a result without a case stands for the whole unit.
    pub fn test_name(&self, case: Option<&str>) -> String {
        match case {
            Some(case) => [&self.name, "/", case].concat(),
            None => self.name.clone(),
        }
    }
}
