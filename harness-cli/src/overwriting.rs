//! Keeps a report from taking the place of an input, or of another report.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::failure::Failure;

/// How each format's report begins, and something more that is in its first lines.
const OPENINGS: [(&str, &str); 7] = [
    ("{\n  \"format\": ", "\"verdict\": "),
    ("<?xml ", "<testsuites name="),
    ("## ", "\n\nRun "),
    ("<!doctype html>", "default-src 'none'; img-src data:"),
    ("{\n  \"format\": ", "\"stopped\": "),
    ("digraph app {", ""),
    ("\u{feff}\"run\",\"pack\",", "\"measurement\""),
];

const EXTENSIONS: [&str; 9] = ["json", "xml", "junit", "html", "htm", "md", "csv", "dot", "txt"];

/// An input that is a folder stands for its files, except the reports of earlier runs.
pub fn refuse_clashes<'a>(reports: impl Iterator<Item = &'a Path>, inputs: &[&Path]) -> Result<(), Failure> {
    let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let mut taken = Vec::new();
    // Nothing is lost in a device or a pipe.
    for path in reports.filter(|path| path.is_file() || !path.exists()) {
        let place = resolved(path);
        let is_in_folder = path.is_file() && inputs.iter().any(|input| place.starts_with(input));
        let clash = match () {
            () if inputs.contains(&place) || (is_in_folder && !is_report(path)) => "an input of this command",
            // As after `exec --junit ./test`, where the option was taken for a flag.
            () if path.is_file() && !has_report_name(path) && !is_report(path) => "there already, and is no report",
            () if taken.contains(&place) => "named for two reports",
            () => {
                taken.push(place);
                continue;
            }
        };
        return Err(Failure::Usage(format!("{} is {clash}; give the report another name", path.display())));
    }
    Ok(())
}

/// Follows links as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let found =
        path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    found.unwrap_or(path).components().collect()
}

fn has_report_name(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

fn is_report(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(2048).read_to_end(&mut head)).is_ok();
    let head = String::from_utf8_lossy(&head);
    is_read && (head.is_empty() || OPENINGS.iter().any(|(start, more)| head.starts_with(start) && head.contains(more)))
}
