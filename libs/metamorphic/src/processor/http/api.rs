//! The `[http]` table of a definition, and how its templates become requests.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;

use crate::problem::hint;
use crate::processor::settings::Settings;
use crate::processor::template::{self, Filler, ModelPath, Words};
use crate::processor::{Body, HttpRequest};

type Table = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::processor) struct Api {
    /// For every request to the origin of the setting `url`, and for no other.
    #[serde(default)]
    headers: Table,
    /// Paths in a model that mean nothing to the API.
    #[serde(default)]
    pub(super) ignore: Vec<String>,
    /// An error with one of these in its body means that the quota is used up.
    #[serde(default)]
    pub(super) quota_errors: Vec<String>,
    /// An error with one of these in its body is taken as a 429.
    #[serde(default)]
    pub(super) busy_errors: Vec<String>,
    #[serde(default)]
    pub(super) words: Words,
    #[serde(rename = "operation")]
    pub(super) operations: Vec<Operation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Operation {
    /// What a model has at these paths if the operation is for it.
    #[serde(default)]
    pub when: BTreeMap<String, Json>,
    #[serde(default)]
    pub writes: bool,
    /// The file that is uploaded.
    pub file: Option<String>,
    /// With paging, the last is made for each page.
    #[serde(rename = "request")]
    pub steps: Vec<Step>,
    pub paging: Option<Paging>,
    pub undo: Option<Step>,
    pub outputs: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    method: Option<String>,
    url: String,
    #[serde(default)]
    query: BTreeMap<String, Json>,
    #[serde(default)]
    headers: Table,
    json: Option<Json>,
    #[serde(default)]
    send_file: bool,
    /// Statuses, other than those of success, after which the operation goes on with nothing kept.
    #[serde(default)]
    pub tolerate: Vec<u16>,
    /// Names for parts of the response: a path, or `header:NAME`.
    #[serde(default)]
    pub keep: Table,
    /// What kept values must be.
    #[serde(default)]
    pub expect: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    pub items: String,
    pub id: String,
    /// The largest page that the API gives.
    pub size: std::num::NonZeroUsize,
    pub wanted_size: Option<String>,
    pub limit: Option<String>,
    /// The path of the next page's token or link.
    pub next: Option<String>,
    /// The path of the exact number of matches.
    pub total: Option<String>,
    pub cap: Option<String>,
}

impl Step {
    fn templates(&self) -> impl Iterator<Item = &str> {
        let texts = self.headers.values().chain(self.expect.values()).chain([&self.url]).map(String::as_str);
        texts.chain(self.query.values().chain(&self.json).flat_map(template::strings))
    }

    pub fn has_file(&self) -> bool {
        self.send_file
    }

    pub fn is_read(&self) -> bool {
        self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case("GET"))
    }
}

impl Operation {
    fn templates(&self) -> impl Iterator<Item = &str> {
        let paging = self.paging.iter().flat_map(|paging| [&paging.wanted_size, &paging.limit, &paging.cap]).flatten();
        let own = paging.chain(&self.file).chain(self.outputs.values()).map(String::as_str);
        self.steps.iter().chain(&self.undo).flat_map(Step::templates).chain(own)
    }

    /// Every path that its templates read.
    pub fn paths(&self, words: &Words) -> Vec<&str> {
        self.templates().flat_map(|text| template::paths(text, words).unwrap_or_default()).collect()
    }
}

impl Api {
    /// The error has the text that is wrong, and why.
    pub fn check(&self, settings: &Settings) -> Result<(), (String, String)> {
        for operation in &self.operations {
            let flaws = [
                (operation.steps.is_empty(), "an operation needs a [[http.operation.request]]"),
                (operation.undo.is_some() && !operation.writes, "an operation with `undo` needs writes = true"),
                (operation.file.is_some() && !operation.writes, "an operation with `file` needs writes = true"),
                (
                    operation.steps.iter().any(Step::has_file) && operation.file.is_none(),
                    "`send_file` needs the operation's `file`",
                ),
            ];
            if let Some((_, why)) = flaws.into_iter().find(|(is_so, _)| *is_so) {
                return Err(("[[http.operation]]".into(), why.into()));
            }
            let kept = operation.steps.iter().flat_map(|step| step.keep.keys()).map(|name| format!("kept.{name}"));
            let mut known: Vec<_> =
                settings.keys().map(|name| format!("settings.{name}")).chain(kept).chain(["model".into()]).collect();
            let paged = ["page.size", "page.number", "page.offset", "page.token", "found.count", "found.ids"];
            known.extend(
                paged
                    .into_iter()
                    .filter(|_| operation.paging.is_some())
                    .chain(operation.file.as_ref().map(|_| "file.size"))
                    .map(String::from),
            );
            let expected = operation
                .steps
                .iter()
                .flat_map(|step| step.expect.keys())
                .map(|name| format!("{{kept.{name}}}"))
                .collect::<Vec<_>>();
            for text in operation.templates().chain(self.headers.values().chain(&expected).map(String::as_str)) {
                let paths = template::paths(text, &self.words).map_err(|why| (text.into(), why))?;
                if let Some(path) = paths.into_iter().find(|path| !known.iter().any(|start| is_within(path, start))) {
                    return Err((
                        text.into(),
                        format!("there is no `{path}` here{}", hint(path, known.iter().map(String::as_str))),
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn model_paths(&self) -> Vec<ModelPath<'_>> {
        let templates = self.operations.iter().flat_map(Operation::templates);
        let templates = templates.chain(self.headers.values().map(String::as_str));
        let conditions = self.operations.iter().flat_map(|operation| &operation.when);
        let conditions = conditions.map(|(path, value)| ModelPath { written: path, path, value: value.as_str() });
        conditions.chain(templates.flat_map(|text| template::model_paths(text, &self.words))).collect()
    }

    /// `None` if no response has said what to take back. Without that parameter, it could reach other things.
    pub(super) fn undoing(&self, step: &Step, scope: &Json) -> Result<Option<HttpRequest>, String> {
        let filler = Filler { scope, words: &self.words };
        for text in step.query.values().flat_map(template::strings) {
            let is_kept = template::paths(text, &self.words)?.iter().any(|path| is_within(path, "kept"));
            if is_kept && filler.text(text)?.is_none() {
                return Ok(None);
            }
        }
        self.request(step, scope, true)
    }

    /// `None` if its address needs a value that is not there.
    pub(super) fn request(&self, step: &Step, scope: &Json, must_finish: bool) -> Result<Option<HttpRequest>, String> {
        let filler = Filler { scope, words: &self.words };
        let Some(address) = filler.url(&step.url)? else { return Ok(None) };
        let mut url = Url::parse(&address).map_err(|error| format!("{address:?} is not an address: {error}"))?;
        for (name, text) in &step.query {
            match filler.json(text)? {
                Some(Json::Array(items)) => {
                    items.iter().for_each(|item| _ = url.query_pairs_mut().append_pair(name, &template::plain(item)))
                }
                Some(value) => _ = url.query_pairs_mut().append_pair(name, &template::plain(&value)),
                None => {}
            }
        }
        let is_home = scope["settings"]["url"]
            .as_str()
            .and_then(|home| Url::parse(home).ok())
            .is_some_and(|home| home.origin() == url.origin());
        let body = match &step.json {
            Some(json) => Body::Json(filler.json(json)?.unwrap_or(json!({})).to_string()),
            None if step.send_file => Body::File(Path::new(scope["file"]["path"].as_str().unwrap_or_default()).into()),
            None => Body::Empty,
        };
        let mut headers =
            Table::from_iter(step.json.as_ref().map(|_| ("content-type".into(), "application/json".into())));
        for (name, text) in self.headers.iter().filter(|_| is_home).chain(&step.headers) {
            headers.extend(filler.text(text)?.map(|value| (name.to_lowercase(), value)));
        }
        let method = step.method.as_deref().unwrap_or("GET").to_uppercase();
        Ok(Some(HttpRequest { method, url: url.into(), headers, body, must_finish }))
    }
}

/// Whether `path` is `start`, or leads into it.
pub(super) fn is_within(path: &str, start: &str) -> bool {
    path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl std::fmt::Display for HttpRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.url)?;
        if let Body::Json(json) = &self.body { write!(f, " {json}") } else { Ok(()) }
    }
}
