//! Many patterns of test names at once. A tool may list thousands of plain names, which are found without a search.

use std::collections::{HashMap, HashSet};

use wildmatch::WildMatch;

pub(crate) struct Patterns {
    plain: HashSet<String>,
    wild: HashMap<String, WildMatch>,
}

impl Patterns {
    pub fn new(texts: &[String]) -> Self {
        let (wild, plain): (HashSet<_>, _) = texts.iter().cloned().partition(|text| is_wild(text));
        Self { plain, wild: wild.iter().map(|text| (text.clone(), WildMatch::new(text))).collect() }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.plain.contains(name) || self.wild.values().any(|pattern| pattern.matches(name))
    }

    pub fn remove_matching(&mut self, name: &str) {
        self.plain.remove(name);
        self.wild.retain(|_, pattern| !pattern.matches(name));
    }

    pub fn has(&self, text: &str) -> bool {
        self.plain.contains(text) || self.wild.contains_key(text)
    }

    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.wild.is_empty()
    }
}

pub(crate) fn is_wild(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

/// The whole name, and each start of it that ends before a `/`.
pub(crate) fn paths(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end]).chain([name])
}

/// Each stretch of a name that lies between slashes or its ends.
pub(crate) fn parts(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once(name).chain(name.match_indices('/').map(|(slash, _)| &name[slash + 1..])).flat_map(paths)
}
