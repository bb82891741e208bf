//! Finds the browser's program.

use std::path::{Path, PathBuf};

use crate::system::is_program;
use crate::{Error, Result};

const USUAL_NAMES: [&str; 8] = [
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "chrome",
    "microsoft-edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// The program that `RELAYLAB_BROWSER` names, or else the first Chromium or Chrome that is installed.
pub fn find() -> Result<PathBuf> {
    match std::env::var_os("RELAYLAB_BROWSER").filter(|name| !name.is_empty()) {
        Some(name) => locate(name.as_ref()).ok_or_else(|| Error::NotAProgram(name.display().to_string())),
        None => USUAL_NAMES.iter().find_map(|name| locate(name.as_ref())).ok_or(Error::NotInstalled),
    }
}

fn locate(name: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 {
        return is_program(name).then(|| name.into());
    }
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| is_program(path))
}
