//! Checks `pack.toml` against the pack's files, and makes the manifest.

mod apps;
mod benchmark;
mod commands;
mod firmware;
mod keys;
mod network;
mod ota;
mod paths;
mod relations;
mod scripts;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use relaylab_protocol::*;
use relaylab_script::SyntaxChecker;
use toml::Spanned;

use crate::diagnostic::Source;
use crate::schema::{HookToml, PackToml, TestToml};
use crate::{Diagnostic, Diagnostics, Pack, PackFile, files};
pub use commands::check_listed_command;
pub use network::variable_name;
#[cfg(feature = "relations")]
pub use relations::review_relations;

/// Finding a diagnostic's line takes a pass over the file.
const MOST_DIAGNOSTICS: usize = 100;

pub(crate) fn resolve(root: &Path, source: &Source) -> Result<Pack, Diagnostics> {
    // The tests' keys depend on the pack's type, so they are read in a second pass.
    let toml: PackToml<Kind> = source.toml()?;
    let mut resolver = Resolver {
        root,
        source,
        toml: &toml,
        files: Vec::new(),
        diagnostics: Vec::new(),
        syntax: LazyCell::new(SyntaxChecker::default),
        checked_scripts: HashSet::new(),
        roles: BTreeMap::new(),
    };
    let excluded: Vec<_> = toml.exclude.iter().filter_map(|pattern| resolver.glob(pattern)).collect();
    resolver.files = files::list(root, &excluded)?;
    let pack_type = toml.pack_type.as_ref().map(|written| *written.get_ref()).unwrap_or_default();
    let units = match (pack_type, toml.test.iter().find_map(|test| span(&test.ota))) {
        (PackType::Ota, _) => resolver.ota_units(&source.toml::<PackToml<_>>()?.test),
        (_, Some(span)) => {
            return Err(source.at(span, r#"this belongs in a pack of its own, with type = "ota""#).into());
        }
        _ => {
            let (tests, helpers) = (source.toml::<PackToml<TestToml>>()?.test, resolver.scripts(&toml.helpers));
            tests.iter().flat_map(|test| resolver.units(test, &helpers)).take(limits::UNITS_PER_PACK + 1).collect()
        }
    };
    let manifest = resolver.manifest(pack_type, units);
    if serde_json::to_vec(&manifest).is_ok_and(|json| json.len() as u64 > limits::MANIFEST_BYTES) {
        let message =
            "with its globs expanded, this describes more than 32 MiB of tests and properties; split the pack";
        resolver.complain(0..0, message);
    }
    match resolver.diagnostics.is_empty() {
        true => Ok(Pack { manifest, files: resolver.files }),
        false => Err(Diagnostics(resolver.diagnostics)),
    }
}

/// Properties become environment variables, so their names must be able to.
pub fn check_property_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(['=', '\0']) || name.starts_with("RELAYLAB_") {
        return Err(format!("{name:?} cannot name a property: it must not be empty, hold `=` or start with RELAYLAB_"));
    }
    Ok(())
}

/// All that the first pass reads of a test.
#[derive(serde::Deserialize)]
struct Kind {
    ota: Option<Spanned<serde::de::IgnoredAny>>,
}

struct Resolver<'a> {
    root: &'a Path,
    source: &'a Source,
    toml: &'a PackToml<Kind>,
    files: Vec<PackFile>,
    diagnostics: Vec<Diagnostic>,
    syntax: LazyCell<SyntaxChecker>,
    checked_scripts: HashSet<usize>,
    /// Each role's selector, and whether it is the in-page driver's.
    roles: BTreeMap<String, (Selector, bool)>,
}

impl Resolver<'_> {
    fn complain(&mut self, span: Range<usize>, message: impl Into<String>) {
        if self.diagnostics.len() < MOST_DIAGNOSTICS {
            self.diagnostics.push(self.source.at(span, message));
        }
    }

    fn require(&mut self, span: Range<usize>, check: Result<(), String>) {
        if let Err(message) = check {
            self.complain(span, message);
        }
    }

    fn manifest(&mut self, pack_type: PackType, units: Vec<Unit>) -> Manifest {
        let toml = self.toml;
        self.require(toml.name.span(), check_name("pack's name", toml.name.get_ref()));
        if !is_label(toml.version.get_ref()) {
            self.complain(toml.version.span(), r#"a version is a short text such as "1.0.0""#);
        }
        if units.len() > limits::UNITS_PER_PACK {
            self.complain(0..0, format!("a pack can have at most {} units; split it", limits::UNITS_PER_PACK));
        }
        Manifest {
            format: Manifest::FORMAT,
            name: toml.name.get_ref().clone(),
            version: toml.version.get_ref().clone(),
            pack_type,
            properties: self.properties(),
            secrets: self.secrets(),
            arch: toml.arch.iter().map(|(arch, folder)| (arch.clone(), self.folder(folder))).collect(),
            setup: toml.setup.as_ref().map(|hook| self.hook(hook, false)),
            teardown: toml.teardown.as_ref().map(|hook| self.hook(hook, true)),
            servers: self.servers(),
            partner: self.partner_operations(),
            thresholds: self.thresholds(&units),
            units,
        }
    }

    fn properties(&mut self) -> Properties {
        let mut properties = Properties::new();
        for (name, value) in &self.toml.properties {
            self.require(value.span(), check_property_name(name));
            let text = match value.get_ref() {
                toml::Value::String(text) if !text.contains('\0') => text.clone(),
                toml::Value::Integer(number) => number.to_string(),
                // As written, so that a version such as 1.10 keeps its last digit.
                toml::Value::Float(_) | toml::Value::Boolean(_) | toml::Value::Datetime(_) => {
                    self.source.text[value.span()].into()
                }
                _ => {
                    self.complain(value.span(), format!("the property `{name}` must be text, a number or a boolean"));
                    continue;
                }
            };
            properties.insert(name.clone(), text);
        }
        properties
    }

    fn secrets(&mut self) -> Vec<String> {
        for name in &self.toml.secrets {
            self.require(name.span(), check_property_name(name.get_ref()));
            if let Some(value) = self.toml.properties.get(name.get_ref()) {
                self.complain(value.span(), "a secret's value cannot be in the pack; pass it with --secret");
            }
        }
        self.toml.secrets.iter().map(|name| name.get_ref().clone()).collect()
    }

    fn folder(&mut self, written: &Spanned<String>) -> String {
        let folder = tidy(written.get_ref());
        if !self.files.iter().any(|file| file.name.strip_prefix(&folder).is_some_and(|rest| rest.starts_with('/'))) {
            self.complain(written.span(), format!("the pack has no files in a folder `{folder}`"));
        }
        folder
    }

    fn hook(&mut self, hook: &HookToml, after_setup: bool) -> Hook {
        let timeout = hook.timeout.map_or(Unit::DEFAULT_TIMEOUT, |timeout| timeout.0);
        Hook { command: self.argv(&hook.command, after_setup), timeout }
    }

    fn test_name(&mut self, written: &Spanned<String>) -> String {
        if !is_label(written.get_ref()) {
            self.complain(written.span(), "a test's name is one line of up to 200 bytes");
        }
        written.get_ref().clone()
    }

    fn severity(&mut self, written: &Option<Spanned<i64>>) -> u8 {
        written.as_ref().map_or(Unit::DEFAULT_SEVERITY, |written| match *written.get_ref() {
            severity @ 1..=5 => severity as u8,
            _ => {
                self.complain(written.span(), "severity goes from 1, the most severe, to 5");
                Unit::DEFAULT_SEVERITY
            }
        })
    }

    fn units(&mut self, test: &TestToml, helpers: &[usize]) -> Vec<Unit> {
        let (name, severity) = (self.test_name(&test.name), self.severity(&test.severity));
        self.refuse_foreign_keys(test);
        let roles = self.roles(test);
        let actions = self.actions(test, helpers);
        let unit = |(suffix, action): (Option<String>, Action)| Unit {
            name: suffix.map_or_else(|| name.clone(), |file| format!("{name}/{file}")),
            timeout: test.timeout.or(self.toml.timeout).map_or(Unit::DEFAULT_TIMEOUT, |timeout| timeout.0),
            severity,
            tags: test.tags.clone(),
            requires: test.requires.clone(),
            roles: roles.clone(),
            action,
        };
        actions.into_iter().map(unit).collect()
    }

    /// Each comes with what it adds to its unit's name.
    fn actions(&mut self, test: &TestToml, helpers: &[usize]) -> Vec<(Option<String>, Action)> {
        let TestToml { script, command, page, firmware, scenario, explore, relations, .. } = test;
        let kinds = [script, page, firmware, scenario, explore, relations].into_iter().flatten();
        let is_one = kinds.count() + command.iter().count() == 1;
        match is_one {
            true if let Some(script) = script => self.script_actions(test, script, helpers),
            true if let Some(command) = command => vec![(None, Action::Command(self.command(test, command)))],
            true if let Some(images) = firmware => self.firmware_actions(test, images),
            true if let Some(files) = scenario => self.scenario_actions(test, files),
            true if let Some(app) = explore => vec![(None, Action::Explore(self.exploration(test, app).into()))],
            true if let Some(files) = relations => self.relations_actions(test, files),
            true if let Some(page) = page => self.page_actions(page),
            _ => {
                let kinds = "`script`, `command`, `page`, `firmware`, `scenario`, `explore` and `relations`";
                self.complain(test.name.span(), format!("a test needs exactly one of {kinds}"));
                Vec::new()
            }
        }
    }

    fn page_actions(&mut self, pattern: &Spanned<String>) -> Vec<(Option<String>, Action)> {
        let mut actions = Vec::new();
        for file in self.expand(pattern) {
            let PackFile { name, source, .. } = self.files[file].clone();
            if source.metadata().is_ok_and(|file| file.len() > limits::PAGE_BYTES) {
                self.complain(pattern.span(), format!("{name} is larger than a page may be, 16 MiB"));
            }
            actions.push((self.suffix(pattern, file), Action::Page(Page { file: name })));
        }
        actions
    }
}

fn span<T>(value: &Option<Spanned<T>>) -> Option<Range<usize>> {
    value.as_ref().map(Spanned::span)
}

fn is_label(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= 200 && !text.contains(char::is_control)
}

/// A path as the bundle spells it, whichever slashes it was written with.
fn tidy(path: &str) -> String {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}
