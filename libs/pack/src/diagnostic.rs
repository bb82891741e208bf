//! Mistakes in files that users write, with the place where each one is.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

const LONGEST_EXCERPT: usize = 200;
const MOST_SHOWN: usize = 20;
const LARGEST_SOURCE_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub file: PathBuf,
    pub place: Option<Place>,
    pub message: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Place {
    /// Counts from 1.
    pub line: usize,
    pub column: usize,
    text: String,
}

/// At least one mistake.
#[derive(Debug, thiserror::Error)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostic {
    pub fn about(file: &Path, message: impl Into<String>) -> Self {
        Self { file: file.into(), place: None, message: message.into() }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Place { line, column, text }) = &self.place else {
            return write!(f, "{}: {}", self.file.display(), self.message);
        };
        write!(f, "{}:{line}:{column}: {}", self.file.display(), self.message)?;
        if text.trim().is_empty() || text.len() > LONGEST_EXCERPT {
            return Ok(());
        }
        let caret = (*column).min(text.chars().count() + 1);
        write!(f, "\n    {}\n    {:>caret$}", text.replace('\t', " "), "^")
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.0.iter().take(MOST_SHOWN).map(Diagnostic::to_string).collect();
        f.write_str(&shown.join("\n"))?;
        match self.0.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}

/// A text file, kept for pointing into.
pub struct Source {
    path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > LARGEST_SOURCE_BYTES) {
            return Err(Diagnostic::about(path, "it is larger than the limit of 64 MiB"));
        }
        match std::fs::read_to_string(path) {
            Ok(text) => Ok(Self { path: path.into(), text }),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(Diagnostic::about(path, "it is not UTF-8 text; save it with the UTF-8 encoding"))
            }
            Err(error) => Err(Diagnostic::about(path, format!("cannot read it: {error}"))),
        }
    }

    pub fn at_line(&self, line: usize, column: usize, message: impl Into<String>) -> Diagnostic {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().into();
        Diagnostic { file: self.path.clone(), place: Some(Place { line, column, text }), message: message.into() }
    }

    pub fn at(&self, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
        let before = &self.text[..self.text.floor_char_boundary(span.start)];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        self.at_line(before.matches('\n').count() + 1, column, message)
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        toml::from_str(&self.text).map_err(|error| self.at(error.span().unwrap_or(0..0), reword(error.message())))
    }
}

/// Puts serde's complaints about names into the file's own terms, with a suggestion.
fn reword(message: &str) -> String {
    if let Some((found, "i64" | "u64" | "u32" | "u16" | "u8" | "f64")) = message.rsplit_once(", expected ")
        && found.starts_with("invalid type: string")
    {
        return format!("{found}, expected a number, without quotes");
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = match message {
        _ if message.starts_with("unknown field") => "key",
        _ if message.starts_with("unknown variant") => "value",
        _ => return message.replacen("missing field", "missing key", 1),
    };
    let written = quoted.next().unwrap_or_default();
    let known: Vec<_> = quoted.collect();
    match nearest(written, known.iter().copied()) {
        Some(meant) => format!("unknown {what} `{written}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{written}`; expected one of {}", known.join(", ")),
    }
}

/// The candidate that `written` is most likely a misspelling of.
pub fn nearest<'a>(written: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    candidates
        // The distance takes the product of the lengths to work out. Three letters are at most 12 bytes.
        .filter(|candidate| candidate.len().abs_diff(written.len()) <= 12)
        .map(|candidate| (strsim::damerau_levenshtein(&written, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= candidate.len().max(written.len()).div_ceil(4).min(3))
        .min()
        .map(|(_, candidate)| candidate)
}
