//! Weaves aspects into a Rust program, from its build script:
//!
//! ```no_run
//! relaylab_aspects_weaver::weave("src/program.rs", &["aspects"]);
//! ```
//!
//! The crate's root then takes the woven program with `include!(env!("WOVEN_PROGRAM"));`.
//!
//! syn only finds the places. The checks are spliced into the text, on the lines that are there, so that compile
//! errors and panics keep their line numbers.

mod advice;
mod arguments;
mod aspects;
mod closures;
mod code;
mod copies;
#[cfg(test)]
mod damaged;
mod edits;
mod functions;
mod matching;
mod modules;
mod nesting;
mod order;
mod package;
mod pattern;
mod region;
mod schema;
mod source;
mod tables;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use crate::advice::{Advice, Weaving};
use crate::aspects::Aspects;
use crate::code::Snippets;
use crate::edits::Edits;
use crate::matching::{Matcher, Matches};
use crate::modules::Module;
use crate::package::{FEATURE, Manifest};
use crate::source::{Diagnostic, Source};

const LIST_VARIABLE: &str = "RELAYLAB_WEAVE_LIST";

/// Weaves the aspect files at `aspects`, and those in the folders there, into the modules that start at `program`.
///
/// Paths are relative to the package. If the package has a feature `aspects` and it is off, nothing is woven. A fault
/// ends the build script, and with it the build.
pub fn weave(program: impl AsRef<Path>, aspects: &[impl AsRef<Path>]) {
    let aspects = aspects.iter().map(|path| path.as_ref().to_owned()).collect();
    if let Err(Faults(faults)) =
        Build::new(program.as_ref(), aspects).and_then(|build| nesting::with_room(|| build.run()))
    {
        for Diagnostic(fault) in faults {
            println!("cargo::error={}", fault.lines().collect::<Vec<_>>().join(" "));
        }
        // Cargo fails the build on these lines. After any other status it would print the whole output too.
        process::exit(0);
    }
}

struct Faults(Vec<Diagnostic>);

impl From<Diagnostic> for Faults {
    fn from(fault: Diagnostic) -> Self {
        Self(vec![fault])
    }
}

struct Build {
    name: String,
    package: PathBuf,
    program: PathBuf,
    aspects: Vec<PathBuf>,
    /// The environment variable that leads the crate's root to the woven program.
    variable: String,
    out: PathBuf,
}

impl Build {
    fn new(program: &Path, aspects: Vec<PathBuf>) -> Result<Self, Faults> {
        let from_cargo =
            |name| env::var(name).map_err(|_| Diagnostic(format!("{name} is not set; weave from build.rs")));
        let stem = program.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        Ok(Self {
            name: from_cargo("CARGO_PKG_NAME")?,
            package: from_cargo("CARGO_MANIFEST_DIR")?.into(),
            program: program.to_owned(),
            aspects,
            variable: format!("WOVEN_{}", stem.to_uppercase()),
            out: Path::new(&from_cargo("OUT_DIR")?).join(format!("woven-{stem}")),
        })
    }

    fn run(&self) -> Result<(), Faults> {
        println!("cargo::rerun-if-env-changed={LIST_VARIABLE}");
        let manifest_file = Source::read(&self.package, "Cargo.toml".as_ref())?;
        let manifest: Manifest = manifest_file.settings()?;
        let modules = modules::read(&self.package, &self.program)?;
        let root = manifest.root(&self.package, &self.variable, &modules[0])?;
        let declared = modules.iter().flat_map(|module| &module.declarations).map(|declaration| &declaration.path);
        for path in [&manifest_file.path, &root, &self.program].into_iter().chain(&self.aspects).chain(declared) {
            println!("cargo::rerun-if-changed={}", path.display());
        }

        let _ = fs::remove_dir_all(&self.out);
        let mut edits: Vec<_> = modules.iter().map(|_| Edits::default()).collect();
        let is_on = !manifest.features.contains_key(FEATURE) || env::var_os("CARGO_FEATURE_ASPECTS").is_some();
        let tables = if is_on { self.weave(&modules, &mut edits)? } else { tables::empty() };
        let woven = copies::write(&modules, edits, &tables, &self.out)?;
        println!("cargo::rustc-env={}={}", self.variable, woven.display());
        Ok(())
    }

    /// Adds the checks to `edits`, and returns the module that they need.
    fn weave(&self, modules: &[Module], edits: &mut [Edits]) -> Result<String, Faults> {
        let aspects = Aspects::read(&self.package, &self.aspects)?;
        let functions = functions::find(modules);
        let mut matcher = Matcher { aspects: &aspects, functions: &functions, matches: Matches::default() };
        let faults: Vec<_> = (0..aspects.all.len()).filter_map(|aspect| matcher.add(aspect).err()).collect();
        if !faults.is_empty() {
            return Err(Faults(faults));
        }
        let Matches { mut join_points, passed_over } = matcher.matches;
        join_points.sort_by_key(|join_point| join_point.function);

        let mut snippets = Snippets { folder: self.out.join("aspect-code"), written: 0 };
        let advice = aspects.all.iter().map(|aspect| Advice::new(aspect, &mut snippets));
        let (advice, mut sites) = (advice.collect::<Result<Vec<_>, _>>()?, Vec::new());
        for join_points in join_points.chunk_by(|one, other| one.function == other.function) {
            let function = &functions[join_points[0].function];
            Weaving { function, advice: &advice, sites: &mut sites }.weave(join_points, &mut edits[function.module]);
        }

        let name = |aspect: usize| &aspects.all[aspect].name;
        let woven = sites
            .iter()
            .map(|site| format!("{} {} {} at {}", name(site.aspect), site.check, site.function, site.place));
        let passed_over = passed_over.iter().map(|&(aspect, function, reason)| {
            let function = &functions[function];
            format!("{} passes over {} at {}: {reason}", name(aspect), function.short_name(), function.place)
        });
        self.list(woven.chain(passed_over).collect())?;
        Ok(tables::module(&self.name, &aspects, &sites, &mut snippets)?)
    }

    fn list(&self, lines: Vec<String>) -> Result<(), Diagnostic> {
        if env::var_os(LIST_VARIABLE).is_some_and(|value| !value.is_empty()) {
            lines.iter().for_each(|line| println!("cargo::warning={line}"));
        }
        source::write(&self.out.join("woven.txt"), &(lines.join("\n") + "\n"))
    }
}
