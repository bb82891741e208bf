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

fn is_bundle_file(path: &Path) -> bool {
    path.is_file() && path.extension().is_none_or(|extension| extension != "toml")
}

#[derive(clap::Args)]
pub struct Check {
    /// A pack's folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Print the pack's manifest as JSON: its units, with globs expanded and defaults filled in
    #[arg(long)]
    manifest: bool,
}

impl Check {
    pub fn run(self) -> Result<(), Failure> {
        let manifest =
            if is_bundle_file(&self.path) { bundle_of(&self.path)?.manifest } else { Pack::load(&self.path)?.manifest };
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
