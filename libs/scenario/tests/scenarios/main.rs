//! The loader and the engine, on files in memory and an app that is a few fields.

mod engine;
mod loading;

use relaylab_scenario::{LoadError, Scenario};

/// The first file is the one that runs. The property `who` is `Zoë`.
fn load(files: &[(&str, &str)]) -> Result<Scenario, LoadError> {
    let find = |name: &str| files.iter().find(|(known, _)| *known == name).map(|(_, text)| text.to_string());
    let read = |name: &str| find(name).ok_or(std::io::ErrorKind::NotFound.into());
    Scenario::load(files[0].0, &read, &|name| (name == "who").then(|| Some("Zoë".into())))
}
