//! A scenario file by itself, as a pack of one unit.

use std::path::{Path, PathBuf};

use relaylab_protocol::*;
use relaylab_scenario::{LoadError, Scenario, expand, read_file};

use crate::{Diagnostic, Pack, PackFile, Source, files_under};

/// `folder` is where the error's file name starts.
pub(crate) fn diagnose(folder: &Path, LoadError { file, place, message }: LoadError) -> Diagnostic {
    let path = folder.join(file);
    match place.zip(Source::read(&path).ok()) {
        Some(((line, column), source)) => source.at_line(line, column, message),
        None => Diagnostic::about(&path, message),
    }
}

/// The app that a scenario names, with a page's path taken from where the scenario's own starts.
pub(crate) fn app_of(scenario: &Scenario, driver: DriverKind) -> Option<String> {
    let app = scenario.settings.app.as_ref()?;
    let page = AppTarget::page(app).filter(|_| driver.is_for_the_web() && !app.starts_with("${"));
    Some(page.map_or(app.clone(), |(path, rest)| scenario.path_of(path) + rest))
}

/// Reads a scenario that is in no pack. Its files are named from the current folder.
pub fn read_scenario(path: &Path, properties: relaylab_scenario::Properties<'_>) -> Result<Scenario, Diagnostic> {
    let name = path.to_str().ok_or_else(|| Diagnostic::about(path, "its name is not UTF-8; rename it"))?;
    Scenario::load(name, &|name| read_file(name.as_ref()), properties).map_err(|error| diagnose("".as_ref(), error))
}

fn real(path: &Path) -> Result<PathBuf, Diagnostic> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    path.canonicalize().map_err(|error| Diagnostic::about(path, format!("cannot read it: {error}")))
}

impl Pack {
    /// It holds the scenario's files and, for a local app, the app's folder. `app` is in place of the scenario's own.
    pub fn of_scenario(
        path: &Path,
        app: Option<&str>,
        given: &Properties,
        secrets: Vec<String>,
    ) -> Result<Self, Diagnostic> {
        let properties = |name: &str| {
            if secrets.iter().any(|secret| secret == name) { Some(None) } else { given.get(name).cloned().map(Some) }
        };
        let scenario = read_scenario(path, &properties)?;
        let no_app =
            || Diagnostic::about(path, r#"it names no app; write <scenario app="URL or page">, or pass --app"#);
        let app = app.map(String::from).or_else(|| app_of(&scenario, DriverKind::Chromium)).ok_or_else(no_app)?;
        let app = expand(&app, &properties).map_err(|message| Diagnostic::about(path, message))?.unwrap_or(app);
        let mut sources = scenario.files.iter().map(|file| real(file.name.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let page =
            AppTarget::page(&app).map(|(page, rest)| real(page.as_ref()).map(|page| (page, rest))).transpose()?;
        if let Some((page, _)) = &page {
            let root = scenario.settings.root.as_ref().map(|root| real(scenario.path_of(root).as_ref())).transpose()?;
            sources.extend(
                files_under(&root.unwrap_or_else(|| page.with_file_name("")))?.into_iter().map(|file| file.source),
            );
            sources.push(page.clone());
        }
        let first = sources[0].clone();
        let top = first.ancestors().skip(1).find(|folder| sources.iter().all(|source| source.starts_with(folder)));
        let name_of = |source: &Path| {
            let inner = source.strip_prefix(top.unwrap_or(Path::new(""))).unwrap_or(source);
            inner.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
        };
        let mut files: Vec<_> =
            sources.into_iter().map(|source| PackFile { name: name_of(&source), source, executable: false }).collect();
        files.sort_by(|a, b| a.name.cmp(&b.name));
        files.dedup_by(|a, b| a.name == b.name);
        let app = page.as_ref().map_or(app.clone(), |(page, rest)| name_of(page) + rest);
        let target = AppTarget { app: Some(app), ..AppTarget::default() };
        let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into();
        let name = limits::clip(scenario.settings.name.clone().unwrap_or_else(stem), 100);
        let unit = Unit {
            name: name.clone(),
            timeout: Millis::seconds(24 * 3600),
            severity: Unit::DEFAULT_SEVERITY,
            tags: Vec::new(),
            requires: None,
            roles: Default::default(),
            action: Action::Scenario(ScenarioUnit { file: name_of(&first), target }),
        };
        let manifest = Manifest {
            format: Manifest::FORMAT,
            name: "scenario".into(),
            version: name,
            secrets,
            units: vec![unit],
            ..Manifest::default()
        };
        Ok(Self { manifest, files })
    }
}
