//! Units of metamorphic tests. Without the feature `relations`, their files are checked only when they run.

use relaylab_protocol::{Action, Relations};
use toml::Spanned;

use super::{Resolver, span, tidy};
use crate::schema::TestToml;

#[cfg(feature = "relations")]
pub use checks::review_relations;

impl Resolver<'_> {
    /// One for each file that `files` names.
    pub(super) fn relations_actions(
        &mut self,
        test: &TestToml,
        files: &Spanned<String>,
    ) -> Vec<(Option<String>, Action)> {
        let Some(processor) = &test.processor else {
            self.complain(
                files.span(),
                r#"a test with `relations` needs a `processor`, such as "youtube" or "api.toml""#,
            );
            return Vec::new();
        };
        let mut relations =
            Relations { file: String::new(), processor: tidy(processor.get_ref()), settings: Default::default() };
        for (name, value) in test.settings.iter().flat_map(|settings| settings.get_ref()) {
            let text = match value.get_ref() {
                toml::Value::String(text) => text.clone(),
                toml::Value::Array(_) | toml::Value::Table(_) => {
                    self.complain(value.span(), format!("the setting `{name}` must be text, a number or a boolean"));
                    continue;
                }
                toml::Value::Integer(number) => number.to_string(),
                _ => self.source.text[value.span()].into(),
            };
            relations.settings.insert(name.clone(), text);
        }
        let mut actions = Vec::new();
        for file in self.expand(files) {
            relations.file = self.files[file].name.clone();
            self.check_relations(&relations, processor.span(), span(&test.settings).unwrap_or(processor.span()));
            let suffix = self.suffix(files, file).map(|name| name.trim_end_matches(".gotten").into());
            actions.push((suffix, Action::Relations(relations.clone())));
        }
        // The files of a glob share a processor and its settings.
        self.diagnostics.dedup();
        actions
    }

    #[cfg(not(feature = "relations"))]
    fn check_relations(&self, _: &Relations, _: std::ops::Range<usize>, _: std::ops::Range<usize>) {}
}

#[cfg(feature = "relations")]
mod checks {
    use std::ops::Range;
    use std::path::{Path, PathBuf};

    use relaylab_metamorphic::{Definition, Options, Problem, Program, Settings, fill};
    use relaylab_protocol::Relations;

    use super::Resolver;
    use crate::diagnostic::Source;
    use crate::{Diagnostic, Diagnostics};

    /// Stands for what only a run knows. Nothing is sent to it.
    const SOME_ADDRESS: &str = "http://server.invalid";

    fn diagnostic(Problem { file, place, message }: Problem) -> Diagnostic {
        match place.and_then(|place| Some((place, Source::read(&file).ok()?))) {
            Some(((line, column), source)) => source.at_line(line, column, message),
            None => Diagnostic::about(&file, message),
        }
    }

    /// Checks a `.gotten` file, alone or in the pack at `root`. Answers with a line on each relation, and warnings.
    pub fn review_relations(file: &Path, root: Option<&Path>) -> Result<(Vec<String>, Vec<Diagnostic>), Diagnostics> {
        let program =
            Program::load(file, root).map_err(|all| Diagnostics(all.into_iter().map(diagnostic).collect()))?;
        let survey = program.survey(&Options::default());
        Ok((survey.relations, survey.warnings.into_iter().map(diagnostic).collect()))
    }

    impl Resolver<'_> {
        pub(super) fn check_relations(
            &mut self,
            relations: &Relations,
            processor: Range<usize>,
            settings: Range<usize>,
        ) {
            let program = Program::load(&self.root.join(&relations.file), Some(self.root));
            let program = program.map_err(|problems| self.note_problems(problems)).ok();
            let definition = match Definition::load(&relations.processor, self.root) {
                Ok(definition) => definition,
                Err(problem) if problem.file.exists() => return self.note_problems(vec![problem]),
                Err(problem) => return self.complain(processor, problem.to_string()),
            };
            self.note_problems(program.iter().filter_map(|program| definition.check_against(program).err()).collect());
            self.require_bundled(
                program.iter().flat_map(|program| &program.files).chain(&definition.files),
                &processor,
            );
            for (name, written) in relations.settings.iter().filter(|(name, _)| definition.secrets.contains(name)) {
                if !self.toml.secrets.iter().any(|secret| *written == format!("{{{}}}", secret.get_ref())) {
                    let why =
                        format!(r#"`{name}` is a key: list a name under `secrets`, and write {name} = "{{NAME}}""#);
                    self.complain(settings.clone(), why);
                }
            }
            match self.default_settings(relations).and_then(|filled| definition.with(filled)) {
                Ok(made) => {
                    let only = program.map_or(Ok(()), |program| program.has_relations(&made.options.only));
                    self.require(settings, only);
                    // Gives the program its run bit.
                    let argv =
                        made.command().map(|argv| toml::Spanned::new(processor, crate::schema::Argv(argv.to_vec())));
                    argv.iter().for_each(|argv| _ = self.argv(argv, true));
                }
                Err(why) => self.complain(settings, why),
            }
        }

        /// Units often share a file, whose mistakes are told once.
        fn note_problems(&mut self, problems: Vec<Problem>) {
            for found in problems.into_iter().map(diagnostic) {
                if !self.diagnostics.contains(&found) {
                    self.diagnostics.push(found);
                }
            }
        }

        fn require_bundled<'a>(&mut self, files: impl Iterator<Item = &'a PathBuf>, span: &Range<usize>) {
            let real = |path: &Path| Path::new(".").join(path).canonicalize().unwrap_or_default();
            let root = real(self.root);
            for file in files {
                let name = real(file).strip_prefix(&root).map(|inner| super::tidy(&inner.to_string_lossy())).ok();
                if name.is_none_or(|name| self.find(&name).is_none()) {
                    self.complain(
                        span.clone(),
                        format!("this test needs {}, which is not in the bundle", file.display()),
                    );
                }
            }
        }

        /// The settings of a run that sets no property.
        fn default_settings(&self, relations: &Relations) -> Result<Settings, String> {
            let toml = self.toml;
            let properties = toml.properties.iter().map(|(name, value)| {
                (name.clone(), value.get_ref().as_str().unwrap_or(&self.source.text[value.span()]).to_owned())
            });
            let servers = toml.server.iter().map(|server| Relations::server_key(server.name.get_ref()));
            let later = servers.chain(toml.secrets.iter().map(|name| name.get_ref().clone()));
            let values = properties.chain(later.map(|name| (name, SOME_ADDRESS.into()))).collect();
            let setting = |(name, written): (&String, &String)| {
                let filled = fill(written, &values)?;
                let is_left_to_the_run = name == "url" && filled.is_empty() && !written.is_empty();
                Ok((name.clone(), if is_left_to_the_run { SOME_ADDRESS.into() } else { filled }))
            };
            relations.settings.iter().map(setting).collect()
        }
    }
}
