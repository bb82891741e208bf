//! The files that a command leaves: its results and its artifacts.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use relaylab_protocol::{Outcome, Status, limits};
use walkdir::WalkDir;

use super::UnitRun;
use crate::platform;

/// Longer than a tick of the clock that the kernel stamps files with.
const STAMP_RESOLUTION: Duration = Duration::from_millis(11);

/// The files under `root` that match, as paths relative to it, in order.
pub(super) fn matching(root: &Path, pattern: &str) -> Vec<String> {
    let matches = matcher(pattern);
    let is_literal = |part: &&str| !part.contains(['*', '?', '[', '{']) && *part != "..";
    let start = pattern.split('/').take_while(is_literal).fold(root.to_owned(), |path, part| path.join(part));
    let entries = WalkDir::new(start).sort_by_file_name().into_iter().flatten().filter(|entry| entry.path().is_file());
    let names = entries.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned()));
    names.filter(|name| matches(name)).collect()
}

/// A pattern that matches a folder matches all that is in it.
pub(super) fn matcher(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let glob = relaylab_pack::glob(pattern).ok();
    move |name| glob.as_ref().is_some_and(|glob| Path::new(name).ancestors().any(|path| glob.is_match(path)))
}

/// The results files that were there before the command, so that old output cannot count.
pub(super) struct Before(HashMap<String, Option<[i64; 4]>>);

impl Before {
    pub fn note(root: &Path, pattern: &str) -> Self {
        let stamps: HashMap<_, _> =
            matching(root, pattern).into_iter().map(|name| (name.clone(), stamp(root, &name))).collect();
        if !stamps.is_empty() {
            std::thread::sleep(STAMP_RESOLUTION);
        }
        Self(stamps)
    }

    pub fn written_since(&self, root: &Path, pattern: &str) -> Vec<String> {
        matching(root, pattern).into_iter().filter(|name| self.0.get(name) != Some(&stamp(root, name))).collect()
    }
}

fn stamp(root: &Path, name: &str) -> Option<[i64; 4]> {
    root.join(name).metadata().ok().map(|metadata| platform::change_stamp(&metadata))
}

pub(super) fn attach_artifacts(run: &UnitRun<'_>, patterns: &[String]) {
    let root = &run.workspace.root;
    // A unit that was cancelled, or has lost its device, has its result already.
    if let Some(remote) = run.workspace.remote() {
        if remote.is_doubtful() || run.workspace.around.control.is_cancelled() {
            return;
        }
        if let Err(message) = patterns.iter().try_for_each(|pattern| remote.pull(pattern)) {
            return run.recorder.result(run.workspace.error(message));
        }
    }
    let mut names: Vec<_> = patterns.iter().flat_map(|pattern| matching(root, pattern)).collect();
    names.sort();
    names.dedup();
    let complain = |message: String| run.recorder.result(Outcome::of_unit(Status::Error, message));
    if names.len() > limits::ARTIFACTS_PER_UNIT {
        complain(format!("{} files match `artifacts`, and the limit is 1000; archive them into one", names.len()));
    }
    for name in names.iter().take(limits::ARTIFACTS_PER_UNIT) {
        if let Err(error) = run.recorder.attach_file(name, &root.join(name)) {
            complain(format!("cannot keep the artifact {name}: {error}"));
            // Any other trouble, such as a full disk, would come again for each file.
            if error.kind() != std::io::ErrorKind::FileTooLarge {
                return;
            }
        }
    }
}
