//! Which files a pack consists of.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use relaylab_protocol::limits;
use walkdir::WalkDir;

use crate::Diagnostic;

/// Never part of a pack: version control's folders, and the one that a bundle's manifest lives in.
const ALWAYS_EXCLUDED: [&str; 4] = [".git", ".hg", ".svn", ".relaylab"];
/// How the names begin of what macOS and Emacs put beside a file, which a glob such as `*.js` would take for a test.
const COMPANIONS: [&str; 2] = ["._", ".#"];

#[derive(Clone, Debug)]
pub struct PackFile {
    /// Its path in the bundle, with `/` between the parts.
    pub name: String,
    pub source: PathBuf,
    pub executable: bool,
}

/// Compiles a glob in which `*` stays within a folder and `**` crosses folders.
pub fn glob(pattern: &str) -> Result<GlobSet, String> {
    if pattern.len() > limits::NAME_BYTES {
        return Err("this glob is longer than 1 KiB".into());
    }
    let glob = GlobBuilder::new(pattern.trim_start_matches("./").trim_end_matches('/')).literal_separator(true).build();
    // A matcher of its own would panic where a set gives an error.
    GlobSet::new([glob.map_err(|error| error.to_string())?]).map_err(|_| "this glob is nested too deeply".into())
}

/// Lists a folder's files as a pack with no `exclude` would have them.
pub fn files_under(folder: &Path) -> Result<Vec<PackFile>, Diagnostic> {
    list(folder, &[])
}

/// Lists the files under `root`, sorted by name. Links are followed while they stay inside the pack.
pub(crate) fn list(root: &Path, excluded: &[GlobSet]) -> Result<Vec<PackFile>, Diagnostic> {
    let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
    let unreadable = |path: &Path, error: &dyn std::fmt::Display| {
        Diagnostic::about(path, format!("cannot read it: {error}; mend it or list it under `exclude`"))
    };
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let is_excluded = |path: &Path| {
        excluded.iter().any(|glob| glob.is_match(relative(path)))
            || ALWAYS_EXCLUDED.iter().any(|name| relative(path).ends_with(name))
            || relative(path).file_name().is_some_and(|name| {
                COMPANIONS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
            })
    };
    let mut files = Vec::new();
    let mut total_bytes = 0;
    for entry in WalkDir::new(root).min_depth(1).follow_links(true).into_iter().filter_entry(|e| !is_excluded(e.path()))
    {
        let entry = match entry {
            Err(error) if error.path().is_some_and(is_excluded) => continue,
            entry => entry.map_err(|error| unreadable(error.path().unwrap_or(root), &error))?,
        };
        let path = entry.path();
        if entry.path_is_symlink() {
            let [target, root] = [path, root].map(|path| path.canonicalize().map_err(|error| unreadable(path, &error)));
            if !target?.starts_with(root?) {
                let message = "this link leads out of the pack; copy its target in, or list it under `exclude`";
                return Err(Diagnostic::about(path, message));
            }
        }
        if !entry.file_type().is_file() {
            continue;
        }
        let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
        total_bytes += metadata.len();
        if files.len() == limits::FILES_PER_BUNDLE || total_bytes > limits::BUNDLE_BYTES {
            let message = "a pack can have at most 500000 files and 16 GiB; list what it does not need under `exclude`";
            return Err(Diagnostic::about(root, message));
        }
        let name =
            relative(path).iter().map(|part| part.to_str()).collect::<Option<Vec<_>>>().map(|parts| parts.join("/"));
        let name = name.ok_or_else(|| Diagnostic::about(path, "its name is not UTF-8; rename it"))?;
        files.push(PackFile { name, source: path.into(), executable: is_executable(&metadata) });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    cfg_select! {
        unix => { std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o111 != 0 }
        _ => { _ = metadata; false }
    }
}
