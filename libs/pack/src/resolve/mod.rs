//! Checks `pack.toml` against the pack's files, and makes the manifest.

mod apps;
mod benchmark;
mod firmware;
mod network;
mod ota;
mod relations;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use globset::{Glob, GlobSet};
use relaylab_protocol::*;
use relaylab_script::SyntaxChecker;
use toml::Spanned;

use crate::diagnostic::{Source, nearest};
use crate::schema::{Argv, HookToml, PackToml, TestToml};
use crate::shell_scripts::SHELLS;
use crate::{Diagnostic, Diagnostics, Pack, PackFile, files};
pub use network::variable_name;
#[cfg(feature = "relations")]
pub use relations::review_relations;

const DEFAULT_MEMORY_MB: u32 = 64;
/// As with shells, their first argument, unless it is an option, is a file that the pack must have.
const INTERPRETERS: [&str; 6] = ["python", "python3", "perl", "ruby", "lua", "node"];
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
    let excluded = GlobSet::new(excluded).map_err(|error| source.at(0..0, format!("`exclude`: {error}")))?;
    resolver.files = files::list(root, &excluded)?;
    let pack_type = toml.pack_type.as_ref().map(|written| *written.get_ref()).unwrap_or_default();
    let units = match (pack_type, toml.test.iter().find_map(|test| span(&test.ota))) {
        (PackType::Ota, _) => resolver.ota_units(&source.toml::<PackToml<_>>()?.test),
        (_, Some(span)) => {
            return Err(source.at(span, r#"this belongs in a pack of its own, with type = "ota""#).into());
        }
        _ => {
            let (tests, helpers) = (source.toml::<PackToml<TestToml>>()?.test, resolver.scripts(&toml.helpers));
            tests.iter().flat_map(|test| resolver.units(test, &helpers)).collect()
        }
    };
    let manifest = resolver.manifest(pack_type, units);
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

/// These options change how a program lists or chooses its cases, which is the agent's to decide.
pub fn check_listed_command(argv: &[String]) -> Result<(), String> {
    let clashes = |word: &&String| matches!(&***word, "-q" | "--exact" | "--gtest_also_run_disabled_tests");
    argv.iter()
        .find(clashes)
        .map_or(Ok(()), |word| Err(format!("leave `{word}` out of a command whose cases are listed")))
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
            true if let Some(page) = page => {
                let pages = self.expand(page).into_iter();
                let action = |file: usize| Action::Page(Page { file: self.files[file].name.clone() });
                pages.map(|file| (self.suffix(page, file), action(file))).collect()
            }
            _ => {
                let kinds = "`script`, `command`, `page`, `firmware`, `scenario`, `explore` and `relations`";
                self.complain(test.name.span(), format!("a test needs exactly one of {kinds}"));
                Vec::new()
            }
        }
    }

    fn refuse_foreign_keys(&mut self, test: &TestToml) {
        let has_format = test.format.as_ref().is_some_and(|format| *format.get_ref() != Format::ExitCode);
        let (script, command) = (("script", test.script.is_some()), ("command", test.command.is_some()));
        let (scenario, explore) = (("scenario", test.scenario.is_some()), ("explore", test.explore.is_some()));
        let app = ("scenario` or `explore", scenario.1 || explore.1);
        let keys = [
            ("app", span(&test.app), scenario),
            ("driver", span(&test.driver), app),
            ("address", span(&test.address), app),
            ("proxy", span(&test.proxy), app),
            ("keys", span(&test.keys), explore),
            ("start", span(&test.start), explore),
            ("avoid", span(&test.avoid), explore),
            ("iterations", span(&test.iterations), explore),
            ("views", span(&test.views), explore),
            ("init_script", span(&test.init_script), explore),
            ("focus", span(&test.focus), explore),
            ("focus_hook", span(&test.focus_hook), explore),
            ("screen_hook", span(&test.screen_hook), explore),
            ("remote", span(&test.remote), explore),
            ("processor", span(&test.processor), ("relations", test.relations.is_some())),
            ("settings", span(&test.settings), ("relations", test.relations.is_some())),
            ("helpers", span(&test.helpers), script),
            ("roles", span(&test.roles).filter(|_| !app.1), script),
            ("memory_mb", span(&test.memory_mb), script),
            ("format", span(&test.format).filter(|_| test.firmware.is_none()), command),
            ("repeats", span(&test.repeats), command),
            ("list", span(&test.list), command),
            ("artifacts", span(&test.artifacts), command),
            ("reboot", span(&test.reboot), command),
            ("results", span(&test.results), ("format", has_format)),
            ("results", span(&test.results).filter(|_| has_format), command),
            ("reboot_timeout", span(&test.reboot_timeout), ("reboot", test.reboot.is_some())),
        ];
        for (key, span, (needs, has_it)) in keys {
            if let Some(span) = span.filter(|_| !has_it) {
                self.complain(span, format!("`{key}` applies only to a test with `{needs}`"));
            }
        }
    }

    /// What a file that a glob matched adds to its unit's name: its path from the glob's folder, with no extension.
    fn suffix(&self, written: &Spanned<String>, file: usize) -> Option<String> {
        let (pattern, name) = (tidy(written.get_ref()), &self.files[file].name);
        let folder_len = pattern[..pattern.find(GLOB_CHARACTERS)?].rfind('/').map_or(0, |slash| slash + 1);
        let inner = &name[folder_len..];
        let stem = [".js", ".html", ".htm", ".xml"].into_iter().find_map(|extension| inner.strip_suffix(extension));
        (*name != pattern).then(|| stem.unwrap_or(inner).into())
    }

    /// One action for each file; those of a glob come with the file's part of the unit's name.
    fn script_actions(
        &mut self,
        test: &TestToml,
        script: &Spanned<String>,
        shared_helpers: &[usize],
    ) -> Vec<(Option<String>, Action)> {
        let memory_mb = test.memory_mb.as_ref().map_or(DEFAULT_MEMORY_MB, |memory| *memory.get_ref());
        if !(1..=2048).contains(&memory_mb) {
            self.complain(span(&test.memory_mb).unwrap_or_default(), "memory_mb goes from 1 to 2048");
        }
        let own_helpers = test.helpers.as_ref().map(|own| self.scripts(own.get_ref())).unwrap_or_default();
        let own_helpers = own_helpers.into_iter().filter(|helper| !shared_helpers.contains(helper));
        let helpers: Vec<_> = shared_helpers.iter().copied().chain(own_helpers).collect();

        let mut matched = self.scripts(std::slice::from_ref(script));
        if !matched.is_empty() {
            matched.retain(|file| !helpers.contains(file));
            if matched.is_empty() {
                self.complain(script.span(), "this names only helper files");
            }
        }
        let action = |file: usize| {
            let files = helpers.iter().chain([&file]).map(|&index| self.files[index].name.clone()).collect();
            (self.suffix(script, file), Action::Script(Script { files, memory_mb }))
        };
        matched.into_iter().map(action).collect()
    }

    /// The files that `patterns` name, with their syntax checked.
    fn scripts(&mut self, patterns: &[Spanned<String>]) -> Vec<usize> {
        let (mut seen, is_benchmark) = (HashSet::new(), self.is_benchmark());
        let matched: Vec<_> =
            patterns.iter().flat_map(|pattern| self.expand(pattern)).filter(|i| seen.insert(*i)).collect();
        for &index in matched.iter().filter(|index| self.checked_scripts.insert(**index)) {
            let checked = Source::read(&self.files[index].source).and_then(|source| {
                benchmark::check_script(&source, is_benchmark)?;
                let checked = self.syntax.check(&source.text);
                checked.map_err(|error| source.at_line(error.line, error.column, format!("syntax error: {error}")))
            });
            self.diagnostics.extend(checked.err());
        }
        matched
    }

    fn expand(&mut self, written: &Spanned<String>) -> Vec<usize> {
        let pattern = tidy(written.get_ref());
        if let Some(index) = self.find(&pattern) {
            return vec![index];
        }
        if !pattern.contains(GLOB_CHARACTERS) {
            self.missing_file(written.span(), &pattern, "");
            return Vec::new();
        }
        let Some(matcher) = self.glob(written).map(|glob| glob.compile_matcher()) else { return Vec::new() };
        let matched: Vec<_> =
            (0..self.files.len()).filter(|&index| matcher.is_match(&self.files[index].name)).collect();
        if matched.is_empty() {
            self.complain(written.span(), format!("no file of the pack matches `{pattern}`"));
        }
        matched
    }

    fn command(&mut self, test: &TestToml, argv: &Spanned<Argv>) -> Command {
        let format = test.format.as_ref().map(|format| *format.get_ref()).unwrap_or_default();
        let list = test.list.as_ref().filter(|list| *list.get_ref());
        if let Some(list) = list.filter(|_| !format.can_list() || test.results.is_some()) {
            self.complain(list.span(), r#"`list` needs format = "gtest" or "libtest", read from standard output"#);
        }
        if list.is_some() {
            self.require(argv.span(), check_listed_command(&argv.get_ref().0));
        }
        let artifacts = test.artifacts.iter().flat_map(|globs| globs.get_ref());
        Command {
            argv: self.argv(argv, true),
            format,
            results: test.results.as_ref().map(|pattern| self.output_glob(pattern)),
            list: list.is_some(),
            repeats: self.repeats(test, format),
            artifacts: artifacts.map(|pattern| self.output_glob(pattern)).collect(),
            reboot: test.reboot.as_ref().map(|argv| Reboot {
                argv: self.argv(argv, true),
                timeout: test.reboot_timeout.as_ref().map_or(Unit::DEFAULT_TIMEOUT, |timeout| timeout.get_ref().0),
            }),
        }
    }

    /// Checks that the pack has the file that a command runs, and lets a program run though its run bit was lost.
    fn argv(&mut self, argv: &Spanned<Argv>, after_setup: bool) -> Vec<String> {
        let words = &argv.get_ref().0;
        let interprets = |program: &str| SHELLS.contains(&program) || INTERPRETERS.contains(&program);
        let (written, is_program) = match &words[..] {
            [program, ..] if program.contains('/') => (program, true),
            [program, file, ..] if interprets(program) && !file.starts_with(['-', '+']) => (file, false),
            _ => return words.clone(),
        };
        let name = tidy(written);
        let overlays = self.toml.arch.values().map(|folder| format!("{}/{name}", tidy(folder.get_ref())));
        let found: Vec<_> = overlays.chain([name.clone()]).filter_map(|name| self.find(&name)).collect();
        let setup_may_make_it = after_setup && self.toml.setup.is_some();
        if found.is_empty() && !written.starts_with('/') && !setup_may_make_it {
            self.missing_file(argv.span(), &name, " (a file made on the device needs a [setup] command)");
        }
        found.into_iter().for_each(|index| self.files[index].executable |= is_program);
        words.clone()
    }

    fn output_glob(&mut self, pattern: &Spanned<String>) -> String {
        let text = pattern.get_ref();
        if self.glob(pattern).is_some() && (text.starts_with('/') || text.split('/').any(|part| part == "..")) {
            self.complain(
                pattern.span(),
                "this must be relative to the folder that the command runs in, and stay in it",
            );
        }
        tidy(text)
    }

    fn glob(&mut self, pattern: &Spanned<String>) -> Option<Glob> {
        files::glob(&tidy(pattern.get_ref())).map_err(|error| self.complain(pattern.span(), error)).ok()
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.name.as_str().cmp(name)).ok()
    }

    fn missing_file(&mut self, span: Range<usize>, name: &str, otherwise: &str) {
        if self.diagnostics.len() < MOST_DIAGNOSTICS {
            let hint = match nearest(name, self.files.iter().map(|file| file.name.as_str())) {
                Some(meant) => format!("; did you mean `{meant}`?"),
                None => otherwise.into(),
            };
            self.complain(span, format!("the pack has no file `{name}`{hint}"));
        }
    }
}

const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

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
