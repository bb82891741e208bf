//! The package that is being built: whether it wants aspects, and whether its root takes the woven program.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use quote::ToTokens;
use serde::Deserialize;

use crate::modules::Module;
use crate::source::{Diagnostic, Result, Source, bytes};

pub const FEATURE: &str = "aspects";

#[derive(Deserialize)]
pub struct Manifest {
    #[serde(default)]
    pub features: BTreeMap<String, Vec<String>>,
    lib: Option<Target>,
    #[serde(default)]
    bin: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    path: Option<PathBuf>,
}

impl Manifest {
    /// Finds the crate root that includes the program by `variable`, and checks that it has the program's crate-wide
    /// attributes, which `include!` cannot carry.
    pub fn root(&self, package: &Path, variable: &str, program: &Module) -> Result<PathBuf> {
        let named = self.lib.iter().chain(&self.bin).filter_map(|target| target.path.clone());
        let binaries = fs::read_dir(package.join("src/bin")).into_iter().flatten().flatten();
        let binaries = binaries.flat_map(|entry| [entry.path().join("main.rs"), entry.path()]);
        let root = named
            .chain(["src/main.rs".into(), "src/lib.rs".into()])
            .chain(binaries)
            .filter_map(|path| Source::read(package, &path).ok())
            .find(|root| root.text.contains(&format!("\"{variable}\"")) && root.path != program.source.path)
            .ok_or_else(|| {
                Diagnostic(format!(
                    "{}: no crate root includes it, so nothing would be checked; the root must be another file, \
                     with the line `include!(env!(\"{variable}\"));`",
                    program.source.name
                ))
            })?;
        let text = |attribute: &syn::Attribute| attribute.to_token_stream().to_string();
        let present: Vec<_> = root.syntax()?.attrs.iter().map(text).collect();
        let mut attributes = program.syntax.attrs.iter().filter(|attribute| !attribute.path().is_ident("doc"));
        match attributes.find(|attribute| !present.contains(&text(attribute))) {
            Some(missing) => Err(program
                .source
                .at(bytes(missing).start)
                .fault(format!("this attribute has an effect only in the crate's root; move it to {}", root.name))),
            None => Ok(root.path.clone()),
        }
    }
}
