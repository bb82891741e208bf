//! Files as the weaver reads them, and faults at places in them.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fmt, fs};

const LARGEST_FILE: u64 = 16 << 20;

pub struct Source {
    pub path: PathBuf,
    /// Relative to the package, where it is inside.
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
}

/// A byte in a file.
#[derive(Clone)]
pub struct Place {
    pub source: Rc<Source>,
    pub offset: usize,
}

/// Why a program cannot be woven, as `file:line:column: cause; remedy`.
#[derive(Debug, PartialEq)]
pub struct Diagnostic(pub String);

pub type Result<T> = std::result::Result<T, Diagnostic>;

impl Source {
    pub fn read(package: &Path, path: &Path) -> Result<Rc<Self>> {
        let path = package.join(path);
        let name = path.strip_prefix(package).unwrap_or(&path).display().to_string();
        if fs::metadata(&path).is_ok_and(|file| file.len() > LARGEST_FILE) {
            return Err(Diagnostic(format!("{name}: larger than {} MiB", LARGEST_FILE >> 20)));
        }
        let text = fs::read_to_string(&path).map_err(|error| Diagnostic(format!("{name}: cannot be read: {error}")))?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Ok(Rc::new(Self { path, name, text, line_starts }))
    }

    pub fn at(self: &Rc<Self>, offset: usize) -> Place {
        Place { source: self.clone(), offset }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Reads it as TOML.
    pub fn settings<T: serde::de::DeserializeOwned>(self: &Rc<Self>) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.at(error.span().map_or(0, |span| span.start)).fault(error.message()))
    }

    /// Reads it as Rust.
    pub fn syntax(self: &Rc<Self>) -> Result<syn::File> {
        crate::nesting::tokens(&self.text).and_then(syn::parse2).map_err(|error| {
            self.at(error.span().byte_range().start).fault(format!("not valid Rust, so it cannot be woven: {error}"))
        })
    }
}

impl Place {
    pub fn line(&self) -> usize {
        self.source.line_starts.partition_point(|start| *start <= self.offset)
    }

    pub fn column(&self) -> usize {
        let line = self.source.text.get(self.source.line_starts[self.line() - 1]..self.offset);
        line.map_or(0, |line| line.chars().count()) + 1
    }

    pub fn fault(&self, message: impl fmt::Display) -> Diagnostic {
        Diagnostic(format!("{self}:{}: {message}", self.column()))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.source.name, self.line())
    }
}

pub fn bytes(syntax: &impl syn::spanned::Spanned) -> Range<usize> {
    syntax.span().byte_range()
}

/// A path as a Rust string literal.
pub fn literal(path: &Path) -> String {
    format!("{:?}", path.to_string_lossy())
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text));
    written.map_err(|error| Diagnostic(format!("{}: cannot be written: {error}", path.display())))
}
