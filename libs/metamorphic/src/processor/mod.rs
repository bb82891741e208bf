//! Processors: what turns models into outputs. One is an HTTP API, a command or a recording.

mod command;
mod definition;
mod http;
pub(crate) mod once;
pub(crate) mod replay;
pub(crate) mod settings;
mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::model::folder::Input;
use crate::value::Value;
pub use definition::Definition;
use definition::Kind;
use settings::Options;

/// The outside world. The engine itself opens no connection and starts no process.
pub trait Host: Sync {
    /// Follows no redirect, as a key would go with it.
    fn send(&self, request: &HttpRequest) -> Result<HttpResponse, String>;
    /// Runs [`Processor::command`] with `input` as one more argument, and answers with its standard output.
    fn run_command(&self, input: &Path) -> Result<Vec<u8>, String>;
    fn is_stopped(&self) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: Body,
    /// It is part of a write or of its undoing, and must not be given up when the host stops.
    pub must_finish: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    Empty,
    Json(String),
    File(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub struct HttpResponse {
    pub status: u16,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// A definition with its settings.
pub struct Processor {
    pub(crate) definition: Definition,
    /// Those that are not empty.
    settings: Json,
    pub options: Options,
}

/// What a processor is asked for one model of each meta-model.
pub(crate) struct Request {
    /// Equal for requests that have the same answer.
    pub key: String,
    pub shown: String,
    pub writes: bool,
    /// Which of the definition's operations, or of the recording's rows.
    index: usize,
    inputs: Vec<Input>,
}

#[derive(Default)]
pub(crate) struct Answer {
    pub outputs: serde_json::Map<String, Json>,
    /// What to add if an output is missing.
    pub excuse: String,
    /// What a paged operation found.
    pub ids: Option<Vec<Value>>,
    /// A hash of each HTTP request that was needed.
    pub exchanges: Vec<u64>,
}

impl Answer {
    /// Whether it names nothing. Beside an empty output, a zero is taken to count it.
    pub fn is_empty(&self) -> bool {
        let mut outputs = self.outputs.values().filter(|output| **output != 0 && **output != "0").peekable();
        match &self.ids {
            Some(ids) => ids.iter().all(Value::is_blank),
            None => outputs.peek().is_some() && outputs.all(|output| Value::from_json(output).is_blank()),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Trouble {
    Inexpressible(String),
    Failed(String),
    Stopped,
}

impl From<String> for Trouble {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl Processor {
    /// The program and its arguments, if it is a command.
    pub fn command(&self) -> Option<&[String]> {
        if let Kind::Command(command) = &self.definition.kind { Some(&command.command) } else { None }
    }

    /// A setting of the label's name goes before the definition's value.
    pub(crate) fn label(&self, name: &str) -> Option<&str> {
        self.settings[name].as_str().or(self.definition.labels.get(name).map(String::as_str))
    }

    /// For text that is cut before it is shown, as half of a key could not be masked.
    fn without_keys(&self, bytes: &[u8]) -> String {
        let keys = self.definition.secrets.iter().filter_map(|name| self.settings[name].as_str());
        keys.fold(String::from_utf8_lossy(bytes).into(), |text: String, key| text.replace(key, "****"))
    }

    pub(crate) fn repeats(&self) -> usize {
        if matches!(self.definition.kind, Kind::Replay(_)) { 0 } else { self.options.repeats }
    }

    /// The error says why it cannot, or may not, get `outputs` for these models.
    pub(crate) fn prepare(&self, inputs: &[&Input], outputs: &[&str]) -> Result<Request, String> {
        let inputs = inputs.iter().copied().cloned().collect();
        let request = match &self.definition.kind {
            Kind::Http(api) => api.prepare(inputs, outputs, &self.settings),
            Kind::Command(command) => Ok(command.prepare(inputs)),
            Kind::Replay(recording) => recording.prepare(inputs, outputs, &self.settings),
        };
        match request.map_err(|why| format!("{} cannot express this: {why}", self.definition.name()))? {
            Request { writes: true, .. } if !self.options.writes => {
                Err("it writes, which needs the setting writes = true".into())
            }
            request => Ok(request),
        }
    }
}

/// A processor at work, for the length of one plan.
pub(crate) struct Session<'a> {
    pub processor: &'a Processor,
    host: &'a dyn Host,
    /// Where the files that models name are.
    folder: &'a Path,
    wire: http::Wire,
}

impl<'a> Session<'a> {
    pub fn new(processor: &'a Processor, host: &'a dyn Host, folder: &'a Path) -> Self {
        Self { processor, host, folder, wire: http::Wire::default() }
    }

    /// Nothing is shared between rounds. What would take a write back is added to `undo`, even if the write fails.
    pub fn execute(&self, request: &Request, round: usize, undo: &mut Vec<http::Undo<'a>>) -> Result<Answer, Trouble> {
        if self.host.is_stopped() {
            return Err(Trouble::Stopped);
        }
        let answer = match &self.processor.definition.kind {
            Kind::Http(api) => http::execute(self, api, request, round, undo),
            Kind::Command(_) => command::execute(self, request),
            Kind::Replay(recording) => recording.answer(request),
        };
        answer.map_err(|trouble| if self.host.is_stopped() && !request.writes { Trouble::Stopped } else { trouble })
    }
}
