//! Patterns over the names of functions and calls, such as `Sensor::read_*` or `motor::**`.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::source::{Place, Result};

const ANY_SEGMENTS: &str = "**";
const LONGEST_BYTES: usize = 1024;

/// A name's segments, outermost first.
pub type Name = Vec<String>;

#[derive(Clone)]
pub struct Pattern {
    pub text: String,
    pub place: Place,
    /// `None` stands for any number of segments.
    segments: Vec<Option<WildMatch>>,
}

impl Pattern {
    pub fn parse(text: &str, place: &Place) -> Result<Self> {
        let text = text.trim();
        if text.len() > LONGEST_BYTES {
            return Err(place.fault("this pointcut is longer than 1 KiB; write several as a list"));
        }
        let dotted = text.trim_end_matches("()").replace("::", ".");
        let is_segment = |segment: &str| {
            !segment.is_empty() && segment.chars().all(|letter| letter.is_alphanumeric() || "_*".contains(letter))
        };
        if !dotted.split('.').all(is_segment) {
            return Err(place.fault(format!(
                "`{text}` is not a pointcut; write names without arguments or generics, as in `Sensor::read_*`"
            )));
        }
        let segments = dotted.split('.').map(|segment| (segment != ANY_SEGMENTS).then(|| WildMatch::new(segment)));
        let mut segments: Vec<_> = segments.collect();
        // Each further one in a row would multiply the ways to try.
        segments.dedup_by(|one, other| one.is_none() && other.is_none());
        Ok(Self { text: text.into(), place: place.clone(), segments })
    }

    pub fn has_wildcard(&self) -> bool {
        self.text.contains('*')
    }

    /// Says whether one of the names ends in this pattern.
    pub fn matches(&self, names: &[Name]) -> bool {
        names.iter().any(|name| ends_in(name, &self.segments))
    }

    /// The end of a message that says that this matches none of `names`.
    pub fn suggestion<'a>(&self, names: impl Iterator<Item = &'a Name>) -> String {
        let length = self.segments.len();
        let ends: BTreeSet<_> = names.map(|name| name[name.len().saturating_sub(length)..].join("::")).collect();
        let wanted = self.text.replace('.', "::");
        let nearest = ends.into_iter().map(|end| (strsim::normalized_damerau_levenshtein(&end, &wanted), end));
        match nearest.filter(|(likeness, _)| *likeness > 0.5).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, name)) => format!("; did you mean `{name}`?"),
            None => String::new(),
        }
    }
}

fn ends_in(name: &[String], pattern: &[Option<WildMatch>]) -> bool {
    match (pattern.split_last(), name.split_last()) {
        (None, _) => true,
        (Some((None, rest)), _) => (0..=name.len()).any(|kept| ends_in(&name[..kept], rest)),
        (Some((Some(segment), rest)), Some((last, outer))) => segment.matches(last) && ends_in(outer, rest),
        (Some(_), None) => false,
    }
}

pub fn segments(path: &syn::Path) -> Name {
    path.segments.iter().map(|segment| word(&segment.ident)).collect()
}

pub fn word(ident: &syn::Ident) -> String {
    syn::ext::IdentExt::unraw(ident).to_string()
}
