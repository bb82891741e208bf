//! What users bring: files as people save them, damaged files and requests, the manual's examples, and labs of earlier versions.

mod damaged;
mod examples;
mod limits;
mod manual;
mod messy;
mod requests;
mod stored;

use std::path::{Path, PathBuf};

use relaylab_e2e::repository;

/// Copies one of the project's packs, and answers with the copy's files that are text.
fn copy_pack(name: &str, folder: &Path) -> Vec<(PathBuf, String)> {
    let copy = |file: relaylab_pack::PackFile| {
        let path = folder.join(file.name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::copy(file.source, &path).unwrap();
        let is_data = ["txt", "y4m"].iter().any(|extension| path.extension().is_some_and(|own| own == *extension));
        std::fs::read_to_string(&path).ok().filter(|_| !is_data).map(|text| (path, text))
    };
    relaylab_pack::files_under(&repository().join("test-packs").join(name))
        .unwrap()
        .into_iter()
        .filter_map(copy)
        .collect()
}
