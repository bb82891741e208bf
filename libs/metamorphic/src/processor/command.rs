//! A program as the processor: it gets the models in a JSON file, and prints the outputs as a JSON object.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Answer, Request, Session, Trouble, replay, template};
use crate::model::folder::Input;
use crate::problem::{excerpt, listed};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Command {
    #[serde(rename = "run")]
    pub command: Vec<String>,
    /// Each run changes something, so equal ones are not shared.
    #[serde(default)]
    writes: bool,
}

impl Command {
    pub fn prepare(&self, inputs: Vec<Input>) -> Request {
        let describe = |input: &Input| {
            if input.name == input.source {
                input.name.to_string()
            } else {
                format!("{} ({})", input.source, input.name)
            }
        };
        let shown = format!("{} on {}", self.command.join(" "), listed(inputs.iter().map(describe), usize::MAX));
        Request { key: replay::fingerprints(&inputs), shown, writes: self.writes, index: 0, inputs }
    }
}

pub(super) fn execute(session: &Session<'_>, request: &Request) -> Result<Answer, Trouble> {
    // Secrets reach a command in its environment, and are never written down.
    let mut settings = session.processor.settings.as_object().cloned().unwrap_or_default();
    settings.retain(|name, _| !session.processor.definition.secrets.contains(name));
    let models: Json = request.inputs.iter().map(|input| input.model.to_json()).collect();
    let input = json!({"settings": settings, "models": models});
    let file = tempfile::Builder::new()
        .suffix(".json")
        .tempfile()
        .and_then(|file| std::fs::write(&file, input.to_string()).map(|()| file));
    let file = file.map_err(|error| format!("cannot write the command's input: {error}"))?;
    let printed = session.host.run_command(file.path())?;
    let outputs: serde_json::Map<_, _> = serde_json::from_slice(&printed).map_err(|error| {
        format!(
            "the command must print one JSON object ({error}), and printed {}",
            excerpt(&session.processor.without_keys(&printed))
        )
    })?;
    let said =
        |key: &str| outputs.get(key).filter(|why| !matches!(why, Json::Null | Json::Bool(false))).map(template::plain);
    match (said("$unsupported"), said("$truncated")) {
        (Some(why), _) => Err(Trouble::Inexpressible(format!("the command cannot express this: {why}"))),
        (_, Some(why)) => Err(format!("the result is truncated: {why}").into()),
        _ => Ok(Answer { outputs, ..Answer::default() }),
    }
}
