//! The command-line options that adjust a pack for one run, for the harness and for an offline agent alike.

use relaylab_protocol::{Manifest, Properties, TestFilter, Unit};

use crate::{check_property_name, nearest};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct PropertyArguments {
    /// Override one of the pack's properties
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_value)]
    pub properties: Vec<(String, String)>,
    /// Give a secret property, from the environment variable NAME or as NAME=VALUE
    #[arg(long = "secret", value_name = "NAME")]
    pub secrets: Vec<String>,
}

#[derive(Default)]
pub struct Settings {
    pub properties: Properties,
    pub secrets: Properties,
}

impl PropertyArguments {
    /// Sorts the values into plain and secret ones, as the pack declares them.
    pub fn settings(&self, manifest: &Manifest) -> Result<Settings, String> {
        let mut settings = Settings::default();
        for (name, value) in &self.properties {
            check_property_name(name)?;
            let declared = manifest.properties.keys().chain(&manifest.secrets).map(String::as_str);
            // A slip of the finger would run the default, and a misspelt secret would be stored in the open.
            if let Some(meant) = nearest(name, declared.clone()).filter(|_| declared.clone().all(|known| known != name))
            {
                return Err(format!("the pack has no property `{name}`; did you mean `{meant}`?"));
            }
            let values = if manifest.secrets.contains(name) { &mut settings.secrets } else { &mut settings.properties };
            values.insert(name.clone(), value.clone());
        }
        for secret in &self.secrets {
            let from_environment = || std::env::var(secret).map(|value| (secret.clone(), value));
            let unset = |_| format!("--secret {secret}: the environment variable {secret} is not set");
            let (name, value) = key_value(secret).or_else(|_| from_environment().map_err(unset))?;
            settings.secrets.insert(name, value);
        }
        manifest.check_secrets(&settings.secrets, &settings.properties).map(|()| settings)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct FilterArguments {
    /// Run only the units or tests with this name; `*` and `?` are wildcards
    #[arg(long = "test", value_name = "NAME")]
    pub names: Vec<String>,
    /// Run only the units with this tag
    #[arg(long = "test-tag", value_name = "TAG")]
    pub test_tags: Vec<String>,
    /// Run only the units that are at least this severe, from 1 (the most) to 5
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5))]
    pub severity: Option<u8>,
}

impl FilterArguments {
    /// Refuses a name that can match nothing, which would go unnoticed beside one that matches.
    pub fn checked(&self, units: &[Unit]) -> Result<TestFilter, String> {
        for name in &self.names {
            if !(TestFilter { names: vec![name.clone()], ..TestFilter::default() }).select(units).is_empty() {
                continue;
            }
            let known = || units.iter().map(|unit| unit.name.as_str());
            let mut starts = name.rmatch_indices('/').map(|(end, _)| &name[..end]);
            let hint = match nearest(name, known()).or_else(|| starts.find_map(|start| nearest(start, known()))) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => {
                    format!("`harness check --manifest` lists its units, such as `{}`", known().next().unwrap_or(""))
                }
            };
            return Err(format!("--test `{name}` matches no test of the pack; {hint}"));
        }
        Ok(TestFilter { names: self.names.clone(), tags: self.test_tags.clone(), severity: self.severity })
    }
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}
