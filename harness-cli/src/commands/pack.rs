//! `harness check` and `harness bundle`.

use std::fs::File;
use std::path::{Path, PathBuf};

use relaylab_pack::{Bundle, Pack};

use crate::failure::Failure;
use crate::terminal::{self, GOOD, counted, one_line};

/// The bundle of a pack's folder or `pack.toml`, or the bundle in a file.
pub fn bundle_of(path: &Path) -> Result<Bundle, Failure> {
    bundle_with(path, &[])
}

/// With the files that these properties bring to an OTA pack.
pub fn bundle_with(path: &Path, properties: &[(String, String)]) -> Result<Bundle, Failure> {
    if is_bundle_file(path) {
        return Bundle::open(path).map_err(Failure::usage);
    }
    Pack::load(path)?
        .with_inputs(properties)
        .map_err(relaylab_pack::Diagnostics::from)?
        .bundle()
        .map_err(Failure::usage)
}

pub fn is_scenario(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

fn is_bundle_file(path: &Path) -> bool {
    path.is_file() && path.extension().is_none_or(|extension| extension != "toml")
}

#[derive(clap::Args)]
pub struct Check {
    /// A pack's folder, a scenario's .xml file, or a .gotten file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Print the pack's manifest as JSON: its units, with globs expanded and defaults filled in
    #[arg(long)]
    manifest: bool,
}

/// Prints a relations file's warnings, and answers with a line on each of its relations.
fn review_relations(file: &Path, pack: Option<&Path>) -> Result<Vec<String>, Failure> {
    let (relations, warnings) = relaylab_pack::review_relations(file, pack)?;
    warnings.iter().for_each(|warning| terminal::note(&format!("warning: {warning}")));
    Ok(relations)
}

impl Check {
    pub fn run(self) -> Result<(), Failure> {
        if is_scenario(&self.path) {
            // Which properties there are is known only in a pack or a run.
            let scenario = relaylab_pack::read_scenario(&self.path, &|_| Some(None)).map_err(Failure::usage)?;
            let steps = counted(scenario.files.iter().map(|file| file.steps.len()).sum::<usize>(), "step");
            terminal::say(&format!("{GOOD}ok{GOOD:#}  {steps} in {}", counted(scenario.files.len(), "file")));
            return Ok(());
        }
        if self.path.extension().is_some_and(|extension| extension == "gotten") {
            let relations = review_relations(&self.path, None)?;
            relations.iter().for_each(|line| terminal::say(&one_line(line)));
            terminal::say("No precondition needs to say that all else is equal: derived follow-ups keep it so.");
            terminal::say(&format!("{GOOD}ok{GOOD:#}  {}", counted(relations.len(), "relation")));
            return Ok(());
        }
        let manifest =
            if is_bundle_file(&self.path) { bundle_of(&self.path)?.manifest } else { Pack::load(&self.path)?.manifest };
        let files = manifest.units.iter().filter(|_| self.path.is_dir()).filter_map(|unit| match &unit.action {
            relaylab_protocol::Action::Relations(relations) => Some(&relations.file),
            _ => None,
        });
        for file in files.collect::<std::collections::BTreeSet<_>>() {
            review_relations(&self.path.join(file), Some(&self.path))?;
        }
        if self.manifest {
            terminal::print_json(&manifest);
        } else {
            let units = counted(manifest.units.len(), "unit");
            terminal::say(&format!("{GOOD}ok{GOOD:#}  {} {}: {units}", manifest.name, one_line(&manifest.version)));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct WriteBundle {
    /// A pack's folder
    #[arg(default_value = ".")]
    pack: PathBuf,
    /// The file to write [default: NAME.bundle]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl WriteBundle {
    pub fn run(self) -> Result<(), Failure> {
        let mut pack = Pack::load(&self.pack)?;
        let path = self.output.unwrap_or_else(|| format!("{}.bundle", pack.manifest.name).into());
        // Written into the pack's own folder, each bundle would swallow the one before.
        if let Ok(earlier) = path.canonicalize() {
            pack.files.retain(|file| {
                file.source.file_name() != path.file_name()
                    || file.source.canonicalize().ok().as_ref() != Some(&earlier)
            });
        }
        let bundle = pack.bundle().map_err(Failure::usage)?;
        let write = || std::io::copy(&mut bundle.reader()?, &mut File::create(&path)?);
        write().map_err(Failure::file("write", &path))?;
        terminal::say(&format!("Wrote {0}. On the device, run: microagent run {0}", path.display()));
        Ok(())
    }
}
