//! Mistakes in the files that users write, with their places.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

const LARGEST_FILE_BYTES: u64 = 64 << 20;

pub(crate) type Span = Range<usize>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub file: PathBuf,
    /// The line and the column, from 1.
    pub place: Option<(usize, usize)>,
    pub message: String,
}

impl Problem {
    pub(crate) fn about(file: &Path, message: impl Into<String>) -> Self {
        Self { file: file.into(), place: None, message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        write!(f, "{}{place}: {}", self.file.display(), self.message)
    }
}

/// A mistake in a text whose file the caller knows.
#[derive(Debug)]
pub(crate) struct Mistake(pub usize, pub String);

pub(crate) fn mistake<T>(span: &Span, message: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake(span.start, message.into()))
}

/// A text file, kept for pointing into.
#[derive(Debug)]
pub(crate) struct Text {
    pub path: PathBuf,
    pub text: String,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let refuse = |why: String| Problem::about(path, why);
        if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE_BYTES) {
            return Err(refuse("it is larger than the limit of 64 MiB".into()));
        }
        let bytes = std::fs::read(path).map_err(|error| refuse(format!("cannot read it: {error}")))?;
        let text = String::from_utf8(bytes).map_err(|_| refuse("it is not UTF-8 text; save it as UTF-8".into()))?;
        Ok(Self { path: path.into(), text: text.trim_start_matches('\u{feff}').into() })
    }

    pub fn locate(&self, Mistake(offset, message): Mistake) -> Problem {
        let lines = self.text[..self.text.floor_char_boundary(offset)].split('\n').enumerate();
        let place = lines.last().map(|(index, line)| (index + 1, line.chars().count() + 1));
        Problem { file: self.path.clone(), place, message }
    }

    pub fn xml(&self) -> Result<roxmltree::Document<'_>, Problem> {
        roxmltree::Document::parse(&self.text).map_err(|error| Problem {
            place: Some((error.pos().row as usize, error.pos().col as usize)),
            ..Problem::about(&self.path, format!("this is not well-formed XML: {error}"))
        })
    }
}

/// What to add to a complaint about the name `written`.
pub(crate) fn hint<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    // Comparing takes the product of the two lengths.
    let start = |name: &str| name[..name.floor_char_boundary(100)].to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&start(written), &start(name));
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(meant) if likeness(meant) > 0.85 => format!("; did you mean `{meant}`?"),
        Some(_) => format!("; expected one of {}", listed(known, 20)),
        None => String::new(),
    }
}

/// The first `most` items, and how many are left out.
pub(crate) fn listed(items: impl IntoIterator<Item = impl fmt::Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The start of a text. The mark lets the agent mask a secret that is cut in two.
pub(crate) fn excerpt(text: &str) -> String {
    text.char_indices().nth(300).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
