//! A processor's definition: a TOML file, or one of those that are built in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::settings::{Options, Settings};
use super::{Processor, command, http, replay, template};
use crate::problem::{Mistake, Problem, Text, hint, listed};
use crate::program::Program;

const BUILT_IN: [(&str, &str); 4] = [
    ("meilisearch", include_str!("../../definitions/meilisearch.toml")),
    ("peertube", include_str!("../../definitions/peertube.toml")),
    ("vimeo", include_str!("../../definitions/vimeo.toml")),
    ("youtube", include_str!("../../definitions/youtube.toml")),
];

pub struct Definition {
    pub(super) kind: Kind,
    pub(super) labels: BTreeMap<String, String>,
    defaults: Settings,
    /// The settings that hold keys.
    pub secrets: Vec<String>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    file: Text,
}

pub(super) enum Kind {
    Http(http::Api),
    Command(command::Command),
    Replay(replay::Recording),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    labels: BTreeMap<String, String>,
    settings: BTreeMap<String, Json>,
    secrets: Vec<String>,
    http: Option<http::Api>,
    command: Option<command::Command>,
    replay: Option<replay::Recording>,
}

fn parse<T: DeserializeOwned>(file: &Text) -> Result<T, Problem> {
    toml::from_str(&file.text)
        .map_err(|error| file.locate(Mistake(error.span().unwrap_or_default().start, error.message().into())))
}

impl Definition {
    /// `name` is that of a built-in one, or the path from `root` of a definition or of a run's recording.
    pub fn load(name: &str, root: &Path) -> Result<Self, Problem> {
        let (path, mut files) = (root.join(name), Vec::new());
        let (file, mut written) = match BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, text)) => (Text { path: name.into(), text: (*text).into() }, None),
            None if name.ends_with(".csv") => {
                let recording = replay::Recording::of_run(path.file_name().unwrap_or_default().into());
                (Text { path, text: String::new() }, Some(Written { replay: Some(recording), ..Written::default() }))
            }
            None if name.ends_with(".toml") => (Text::read(&path).inspect(|_| files.push(path.clone()))?, None),
            None => {
                let known = listed(BUILT_IN.map(|(known, _)| known), BUILT_IN.len());
                return Err(Problem::about(
                    name.as_ref(),
                    format!("a processor is a .toml file, a .csv recording, or one of {known}"),
                ));
            }
        };
        let Written { labels, settings, secrets, http, command, replay } =
            written.take().map_or_else(|| parse(&file), Ok)?;
        let mut defaults: Settings =
            settings.iter().map(|(name, value)| (name.clone(), template::plain(value))).collect();
        secrets.iter().for_each(|name| _ = defaults.entry(name.clone()).or_default());
        // The place of a template's mistake is where its text first stands.
        let refuse = |(text, why): (String, String)| file.locate(Mistake(file.text.find(&text).unwrap_or(0), why));
        let kind = match (http, command, replay) {
            (Some(api), None, None) => {
                defaults.entry("url".into()).or_default();
                api.check(&defaults).map_err(refuse)?;
                Kind::Http(api)
            }
            (None, Some(command), None) if !command.command.is_empty() => Kind::Command(command),
            (None, None, Some(mut recording)) => {
                recording.check().map_err(refuse)?;
                files.push(recording.read(file.path.parent().unwrap_or(root))?);
                Kind::Replay(recording)
            }
            _ => {
                return Err(Problem::about(
                    &file.path,
                    "a processor has exactly one of [http], [command] with `run`, and [replay]",
                ));
            }
        };
        Ok(Self { kind, labels, defaults, secrets, files, file })
    }

    /// Refuses a path that the program's meta-model lacks, which would leave a parameter out unseen.
    pub fn check_against(&self, program: &Program) -> Result<(), Problem> {
        // Those that are built in serve several meta-models.
        let is_built_in = self.files.is_empty();
        let Some(domain) = program.domains.first().filter(|domain| !is_built_in && !domain.sources.is_empty()) else {
            return Ok(());
        };
        let roots: BTreeSet<_> = domain.sources.iter().map(|source| source.input.model.objects[0].class).collect();
        let paths = match &self.kind {
            Kind::Http(api) => api.model_paths(),
            Kind::Replay(recording) => recording.model_paths(),
            Kind::Command(_) => Vec::new(),
        };
        paths.into_iter().try_for_each(|template::ModelPath { written, path, value }| {
            let place = self.file.text.find(written).unwrap_or(0);
            let checked = domain.meta.check_path(&roots, path, value);
            checked.map_err(|why| self.file.locate(Mistake(place, format!("in `{written}`, {why}"))))
        })
    }

    pub(super) fn name(&self) -> &str {
        self.labels.get("Name").map_or("the processor", String::as_str)
    }

    /// The error names the setting that is wrong.
    pub fn with(self, given: Settings) -> Result<Processor, String> {
        let known: Vec<_> =
            self.defaults.keys().chain(self.labels.keys()).map(String::as_str).chain(Options::NAMES).collect();
        if let Some(unknown) = given.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(format!("{} has no setting `{unknown}`{}", self.name(), hint(unknown, known)));
        }
        let mut settings = self.defaults.clone();
        settings.extend(
            given
                .into_iter()
                .map(|(name, text)| (name, text.trim().into()))
                .filter(|(_, text): &(_, String)| !text.is_empty()),
        );
        if let (Kind::Http(_), Some(url)) = (&self.kind, settings.get_mut("url")) {
            if !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
                return Err(format!(
                    "the setting `url` is {url:?}, and must be the API's address, with http:// or https://"
                ));
            }
            url.truncate(url.trim_end_matches('/').len());
        }
        let options = Options::read(&settings)?;
        let settings = settings.into_iter().filter(|(_, text)| !text.is_empty()).collect();
        Ok(Processor { definition: self, settings, options })
    }
}
