//! Packs: reading and checking `pack.toml`, and turning a pack into a bundle and back.

mod arguments;
mod bundle;
mod diagnostic;
mod files;
mod hashing;
mod inputs;
mod known_failures;
mod lone_scenario;
mod resolve;
mod schema;
mod shell_scripts;
mod thresholds;
mod unpack;

use std::path::{Path, PathBuf};

use relaylab_protocol::Manifest;

pub use arguments::{FilterArguments, PropertyArguments, Settings, key_value};
pub use bundle::{Bundle, BundleError};
pub use diagnostic::{Diagnostic, Diagnostics, Source, nearest};
pub use files::{PackFile, files_under, glob, is_executable};
pub use known_failures::read_known_failures;
pub use lone_scenario::read_scenario;
#[cfg(feature = "relations")]
pub use resolve::review_relations;
pub use resolve::{check_listed_command, check_property_name, variable_name};
pub use schema::{Argv, Timeout};
pub use thresholds::{read_thresholds, write_thresholds};
pub use unpack::{UnpackError, index, manifest_end, read_manifest, unpack};

pub const MANIFEST_FILE: &str = "pack.toml";

/// A pack that has passed its checks.
#[derive(Debug)]
pub struct Pack {
    pub manifest: Manifest,
    /// Sorted by name.
    pub files: Vec<PackFile>,
}

impl Pack {
    /// Reads and checks the pack at `path`: its folder, or its `pack.toml`.
    pub fn load(path: &Path) -> Result<Self, Diagnostics> {
        let manifest = if path.is_file() { path.to_owned() } else { path.join(MANIFEST_FILE) };
        if !manifest.exists() {
            let problem = if path.exists() { "this folder has no pack.toml" } else { "no such file or folder" };
            return Err(Diagnostic::about(path, format!("{problem}; `harness init FOLDER` makes a pack")).into());
        }
        let root = manifest.parent().map_or_else(PathBuf::new, Path::to_owned);
        let pack = resolve::resolve(&root, &diagnostic::Source::read(&manifest)?)?;
        pack.check_shell_scripts()?;
        pack.check_for_private_keys()?;
        Ok(pack)
    }
}
