//! The attributes of one element, with properties expanded.

use std::str::FromStr;
use std::time::Duration;

use super::{Properties, expand};
use crate::xml::{Flaw, Tag};

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

pub(super) struct Attributes<'a> {
    pub tag: &'a mut Tag,
    properties: Properties<'a>,
    asked: Vec<&'static str>,
    /// Those that are there, whether or not their value is known yet.
    present: Vec<&'static str>,
}

impl<'a> Attributes<'a> {
    pub fn new(tag: &'a mut Tag, properties: Properties<'a>) -> Self {
        Self { tag, properties, asked: Vec::new(), present: Vec::new() }
    }

    pub fn as_written(&mut self, name: &'static str) -> Result<Option<String>, Flaw> {
        self.asked.push(name);
        let Some(written) = self.tag.take(name) else { return Ok(None) };
        self.present.push(name);
        expand(&written, self.properties).map(|_| Some(written)).map_err(|message| self.tag.flaw(message))
    }

    /// `None` if it is absent, or only a run will tell its value.
    pub fn read<T>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Flaw> {
        let value = self.as_written(name)?.and_then(|written| expand(&written, self.properties).ok()?);
        // An empty text or selector would make a check that cannot fail.
        let parsed = value.map(|value| if value.trim().is_empty() { Err("it is empty".into()) } else { parse(&value) });
        parsed.transpose().map_err(|message| self.tag.flaw(format!("`{name}`: {message}")))
    }

    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, Flaw> {
        self.read(name, |text| Ok(text.into()))
    }

    pub fn word<T: FromStr<Err = String>>(&mut self, name: &'static str) -> Result<Option<T>, Flaw> {
        self.read(name, str::parse)
    }

    pub fn times(&mut self) -> Result<u64, Flaw> {
        let count = |text: &str| text.trim().parse().ok().filter(|count| *count > 0);
        let times =
            self.read("times", |text| count(text).ok_or(format!("`{text}` is not a whole number from 1 up")))?;
        Ok(times.unwrap_or(1))
    }

    pub fn duration(&mut self, name: &'static str) -> Result<Option<Duration>, Flaw> {
        self.read(name, |text| {
            let parsed = text.trim().parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok());
            let parsed = parsed.filter(|time| *time <= LONGEST);
            parsed.ok_or(format!("`{text}` is not a duration; write it with a unit, as in 0ms, 800ms, 5s or 2m"))
        })
    }

    pub fn flag(&mut self, name: &'static str) -> Result<bool, Flaw> {
        let only_true =
            |text: &str| if text == "true" { Ok(()) } else { Err(r#"write "true", or leave it out"#.into()) };
        Ok(self.read(name, only_true)?.is_some())
    }

    pub fn has(&self, name: &str) -> bool {
        self.present.contains(&name)
    }

    /// Refuses attributes that nobody asked for.
    pub fn finish(&self) -> Result<(), Flaw> {
        let Some((unknown, _)) = self.tag.attributes.first() else { return Ok(()) };
        let known = if self.asked.is_empty() { "none".into() } else { self.asked.join(", ") };
        Err(self.tag.flaw(format!("<{}> has no attribute `{unknown}`; it takes {known}", self.tag.name)))
    }

    /// As [`Self::finish`], and one of these must have been there.
    pub fn finish_with(&self, needed: &[&str]) -> Result<(), Flaw> {
        self.finish()?;
        if needed.iter().any(|name| self.has(name)) {
            return Ok(());
        }
        let which = if needed.len() > 1 { "one of the attributes" } else { "the attribute" };
        Err(self.tag.flaw(format!("<{}> needs {which} {}", self.tag.name, needed.join(", "))))
    }
}
