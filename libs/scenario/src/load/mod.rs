//! Reads a scenario and the files that it includes, and finds every mistake that can be found before a run.

mod attributes;
mod properties;
mod steps;

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;

use crate::xml::{Cursor, Flaw, Tag};
use crate::{File, Scenario, Sensing, Settings};
use attributes::Attributes;
pub use properties::{Properties, expand, expand_with};

const LARGEST_FILE_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 1000;
const DEEPEST_INCLUDE: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {message}", place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default())]
pub struct LoadError {
    pub file: String,
    /// The line and the column, from 1.
    pub place: Option<(usize, usize)>,
    pub message: String,
}

enum Trouble {
    Here(Flaw),
    InInclude(LoadError),
}

impl From<Flaw> for Trouble {
    fn from(flaw: Flaw) -> Self {
        Self::Here(flaw)
    }
}

pub fn read_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(LARGEST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE_BYTES {
        return Err(io::Error::other("it is larger than the limit of 16 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it with the UTF-8 encoding"))
}

impl Scenario {
    /// `read` gives the text of a file, by its path from where `name` starts.
    pub fn load(
        name: &str,
        read: &dyn Fn(&str) -> io::Result<String>,
        properties: Properties<'_>,
    ) -> Result<Self, LoadError> {
        let unreadable =
            |error| LoadError { file: name.into(), place: None, message: format!("cannot read it: {error}") };
        let text = read(name).map_err(unreadable)?;
        let mut loader =
            Loader { scenario: Self::default(), read, properties, known: HashMap::new(), open: Vec::new() };
        loader.add(name.into(), &text)?;
        Ok(loader.scenario)
    }

    /// The path that `written` means in the first file.
    pub fn path_of(&self, written: &str) -> String {
        beside(&self.files[0].name, written)
    }
}

struct Loader<'a> {
    scenario: Scenario,
    read: &'a dyn Fn(&str) -> io::Result<String>,
    properties: Properties<'a>,
    known: HashMap<String, usize>,
    /// The files that are being read, outermost first.
    open: Vec<usize>,
}

impl Loader<'_> {
    fn add(&mut self, name: String, text: &str) -> Result<usize, LoadError> {
        let (index, text) = (self.scenario.files.len(), text.trim_start_matches('\u{feff}'));
        self.known.insert(name.clone(), index);
        self.scenario.files.push(File { name: name.clone(), text: text.into(), ..File::default() });
        self.open.push(index);
        let read = self.root(index, &mut Cursor::new(text));
        self.open.pop();
        read.map(|()| index).map_err(|trouble| match trouble {
            Trouble::InInclude(error) => error,
            Trouble::Here(Flaw { at, message }) => {
                let before = &text[..text.floor_char_boundary(at)];
                let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
                LoadError { file: name, place: Some((before.matches('\n').count() + 1, column)), message }
            }
        })
    }

    fn root(&mut self, file: usize, cursor: &mut Cursor<'_>) -> Result<(), Trouble> {
        let mut root = cursor.child(None)?.ok_or(Flaw { at: 0, message: "it has no <scenario>".into() })?;
        if root.name != "scenario" {
            return Err(root.flaw(format!("the root element must be <scenario>, not <{}>", root.name)).into());
        }
        root.attributes.retain(|(name, _)| !name.starts_with("xmlns") && !name.starts_with("xsi:"));
        let mut attributes = Attributes::new(&mut root, self.properties);
        let (delay, timeout) = (attributes.duration("delay")?, attributes.duration("timeout")?);
        let settings = Settings {
            name: attributes.text("name")?,
            app: attributes.as_written("app")?,
            root: attributes.text("root")?,
            log: attributes.read("log", log_name)?,
            detail: attributes.word("detail")?.unwrap_or_default(),
            sensing: Sensing {
                focus: attributes.text("focus")?,
                markers: attributes.text("markers")?,
                focus_hook: attributes.text("focus-hook")?,
                screen_hook: attributes.text("screen-hook")?,
                remote: attributes.word("remote")?.unwrap_or_default(),
            },
        };
        attributes.finish()?;
        let steps = self.steps(cursor, &root)?;
        if let Some(extra) = cursor.child(None)? {
            return Err(extra.flaw("this comes after </scenario>").into());
        }
        let loaded = &mut self.scenario.files[file];
        (loaded.steps, loaded.delay, loaded.timeout) = (steps, delay, timeout);
        if file == 0 {
            self.scenario.settings = settings;
        }
        Ok(())
    }

    fn current(&self) -> usize {
        self.open.last().copied().unwrap_or_default()
    }

    fn include(&mut self, tag: &Tag, written: &str) -> Result<usize, Trouble> {
        let name = beside(&self.scenario.files[self.current()].name, written);
        let known = self.known.get(&name).copied();
        if let Some(start) = self.open.iter().position(|file| Some(*file) == known) {
            let chain: Vec<_> = self.open[start..].iter().map(|file| &*self.scenario.files[*file].name).collect();
            let what = if tag.name == "on" { "the handler would run itself for ever" } else { "an include cycle" };
            return Err(tag.flaw(format!("{what}: {} -> {name}", chain.join(" -> "))).into());
        }
        if let Some(index) = known {
            return Ok(index);
        }
        if self.open.len() > DEEPEST_INCLUDE || self.scenario.files.len() == MOST_FILES {
            let limits = format!("a scenario can include at most {MOST_FILES} files, {DEEPEST_INCLUDE} deep");
            return Err(tag.flaw(limits).into());
        }
        let text = (self.read)(&name).map_err(|error| tag.flaw(format!("cannot read {name}: {error}")))?;
        self.add(name, &text).map_err(Trouble::InInclude)
    }
}

fn log_name(written: &str) -> Result<String, String> {
    let is_plain = !written.contains(['/', '\\', ':']) && !written.starts_with('.') && !written.ends_with(".xml");
    is_plain.then(|| written.into()).ok_or_else(|| "the log's name is a plain file name, such as play.log".into())
}

/// The path of `written`, taken from the folder of `file`.
fn beside(file: &str, written: &str) -> String {
    let mut parts: Vec<_> = file.split(['/', '\\']).collect();
    parts.pop();
    if written.starts_with('/') {
        parts = vec![""];
    }
    for part in written.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| !matches!(*last, "" | "." | "..")) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
