//! Choosing tests by name, tag and severity.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::patterns::{Patterns, parts, paths};
use crate::{Action, Format, Status, Unit};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct TestFilter {
    /// Patterns with `*` and `?`; a test must match one.
    pub names: Vec<String>,
    /// A unit must have one of these tags.
    pub tags: Vec<String>,
    /// A unit must be at least this severe.
    pub severity: Option<u8>,
}

/// How much of a unit a filter keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Whole,
    /// The cases that [`case_matches`] accepts; only the device knows them.
    Cases(Vec<String>),
}

impl TestFilter {
    /// The units to run, by index.
    pub fn select(&self, units: &[Unit]) -> Vec<(u32, Scope)> {
        let admitted = (0..).zip(units).filter(|(_, unit)| self.admits(unit));
        if self.names.is_empty() {
            return admitted.map(|(index, _)| (index, Scope::Whole)).collect();
        }
        let (whole, of_cases, unit_names) = (Patterns::new(&self.names), self.case_names(units), names_of(units));
        let (mut anchored, mut anywhere) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for name in &self.names {
            let above: Vec<_> = units_above(name, &unit_names).collect();
            match of_cases.has(name) {
                true if above.is_empty() => anywhere.push(name),
                true => above.into_iter().for_each(|unit| anchored.entry(unit).or_default().push(name)),
                false => {}
            }
        }
        // A wildcard that matched one unit's name may still match cases of another.
        let wild = Vec::from_iter(self.names.iter().filter(|name| name.starts_with(['*', '?']) && !of_cases.has(name)));

        let scope = |unit: &Unit| {
            if paths(&unit.name).any(|path| whole.matches(path)) {
                return Some(Scope::Whole);
            }
            let own = anchored.get(&*unit.name).map_or(&[][..], Vec::as_slice);
            let mut patterns = own.iter().chain(&anywhere).chain(&wild).map(|name| name.to_string()).peekable();
            match &unit.action {
                Action::Command(command) if command.format == Format::ExitCode => None,
                _ if unit.is_listed() || matches!(unit.action, Action::Script(_) | Action::Relations(_)) => {
                    patterns.peek().is_some().then(|| Scope::Cases(patterns.collect()))
                }
                Action::Command(_) | Action::Page(_) | Action::Firmware(_) => patterns.next().map(|_| Scope::Whole),
                _ => own.first().map(|_| Scope::Whole),
            }
        };
        admitted.filter_map(|(index, unit)| Some((index, scope(unit)?))).collect()
    }

    /// The names that match no unit, nor a group of them.
    fn case_names(&self, units: &[Unit]) -> Patterns {
        let mut names = Patterns::new(&self.names);
        units.iter().flat_map(|unit| paths(&unit.name)).for_each(|path| names.remove_matching(path));
        names
    }

    fn admits(&self, unit: &Unit) -> bool {
        self.severity.is_none_or(|severity| unit.severity <= severity)
            && (self.tags.is_empty() || unit.tags.iter().any(|tag| self.tags.contains(tag)))
    }
}

/// The names in a filter that only cases can match, for as long as none has. A mistyped one must not pass unnoticed.
pub struct UnmatchedNames<'a> {
    units: &'a [Unit],
    asked: &'a [String],
    unmatched: Patterns,
    /// Whether any device has shown a unit's cases. One that none has shown may have any.
    is_shown: BTreeMap<u32, bool>,
}

impl<'a> UnmatchedNames<'a> {
    pub fn new(filter: &'a TestFilter, units: &'a [Unit]) -> Self {
        let unmatched = filter.case_names(units);
        let left_out = (0..).zip(units).filter(|(_, unit)| !filter.admits(unit));
        Self { units, asked: &filter.names, unmatched, is_shown: left_out.map(|(index, _)| (index, false)).collect() }
    }

    pub fn see(&mut self, index: u32, test: &str, status: Status) {
        parts(test).for_each(|part| self.unmatched.remove_matching(part));
        let Some(unit) = self.units.get(index as usize) else { return };
        *self.is_shown.entry(index).or_default() |= status != Status::Skipped || unit.name != test;
    }

    /// Whether further results can change nothing.
    pub fn are_all_matched(&self) -> bool {
        self.unmatched.is_empty()
    }

    pub fn names(&self) -> Vec<&'a str> {
        let unseen = self.is_shown.iter().filter(|(_, is_shown)| !**is_shown);
        let (unseen, all) = (names_of(unseen.map(|(index, _)| &self.units[*index as usize])), names_of(self.units));
        let may_be_unseen = |name: &str| match units_above(name, &all).next() {
            Some(_) => units_above(name, &unseen).next().is_some(),
            None => !unseen.is_empty(),
        };
        self.asked.iter().map(String::as_str).filter(|name| self.unmatched.has(name) && !may_be_unseen(name)).collect()
    }
}

/// Makes the test for whether a case of `unit` matches one of `patterns`, alone or with the unit's name before it.
pub fn case_matches(patterns: &[String], unit: &Unit) -> impl Fn(&str) -> bool + use<> {
    let prefix = unit.test_name(Some(""));
    let patterns = Patterns::new(patterns);
    move |case| paths(case).chain(paths(&[&prefix, case].concat())).any(|path| patterns.matches(path))
}

fn names_of<'a>(units: impl IntoIterator<Item = &'a Unit>) -> HashSet<&'a str> {
    units.into_iter().map(|unit| &*unit.name).collect()
}

/// Those of `units` whose name and a slash start this name.
fn units_above<'a>(name: &'a str, units: &HashSet<&str>) -> impl Iterator<Item = &'a str> {
    paths(name).filter(move |path| *path != name && units.contains(path))
}

/// Makes the test for whether a test's full name matches `pattern` as it would in a filter.
pub fn name_matches(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let pattern = WildMatch::new(pattern);
    move |name| parts(name).any(|part| pattern.matches(part))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Command, Script};

    fn units() -> Vec<Unit> {
        let unit = |name: &str, severity, action| Unit {
            name: name.into(),
            timeout: Unit::DEFAULT_TIMEOUT,
            severity,
            tags: vec![format!("s{severity}")],
            requires: None,
            roles: Default::default(),
            action,
        };
        let script = || Action::Script(Script { files: vec![], memory_mb: 1 });
        vec![
            unit("codecs/h264", 1, script()),
            unit("codecs/av1", 2, script()),
            unit("kernel", 3, Action::Command(Command { format: Format::Tap, ..Command::default() })),
        ]
    }

    fn named(pattern: &str) -> Vec<(u32, Scope)> {
        TestFilter { names: vec![pattern.into()], ..Default::default() }.select(&units())
    }

    #[test]
    fn a_units_name_or_its_group_selects_it_whole() {
        assert_eq!(named("kernel"), [(2, Scope::Whole)]);
        assert_eq!(named("codecs"), [(0, Scope::Whole), (1, Scope::Whole)]);
        assert_eq!(named("kernel/timers"), [(2, Scope::Whole)]);
    }

    #[test]
    fn other_patterns_go_to_every_unit_that_may_have_the_case() {
        let cases = |pattern: &str| Scope::Cases(vec![pattern.into()]);
        assert_eq!(named("codecs/av1/seeks"), [(1, cases("codecs/av1/seeks"))]);
        assert_eq!(named("seeks"), [(0, cases("seeks")), (1, cases("seeks")), (2, Scope::Whole)]);
        assert_eq!(named("*264*"), [(0, Scope::Whole), (1, cases("*264*")), (2, Scope::Whole)]);
        let units = units();
        let matches = case_matches(&["codecs/av1/se*".into()], &units[1]);
        assert!(matches("seeks") && !matches("plays"));
    }

    #[test]
    fn a_name_stays_unmatched_unless_a_case_has_it_or_may_have_it() {
        let names = ["kernel", "seeks", "seks", "codecs/av1/hdr", "codecs/h264/hdr"].map(String::from).into();
        let (units, mut filter) = (units(), TestFilter { names, ..Default::default() });
        let mut unmatched = UnmatchedNames::new(&filter, &units);
        unmatched.see(0, "codecs/h264/seeks", Status::Passed);
        assert_eq!(unmatched.names(), ["seks", "codecs/av1/hdr", "codecs/h264/hdr"]);
        unmatched.see(1, "codecs/av1", Status::Skipped);
        assert_eq!(unmatched.names(), ["codecs/h264/hdr"]);
        unmatched.see(1, "codecs/av1/plays", Status::Passed);
        assert_eq!(unmatched.names(), ["seks", "codecs/av1/hdr", "codecs/h264/hdr"]);
        drop(unmatched);
        filter.severity = Some(1);
        assert_eq!(UnmatchedNames::new(&filter, &units).names(), ["codecs/h264/hdr"]);
    }

    #[test]
    fn tags_and_severity_narrow_together() {
        let filter = TestFilter { names: vec![], tags: vec!["s2".into(), "s3".into()], severity: Some(2) };
        assert_eq!(filter.select(&units()), [(1, Scope::Whole)]);
    }
}
