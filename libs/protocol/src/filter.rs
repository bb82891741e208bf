//! Choosing tests by name, tag and severity.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{Action, Format, Unit};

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
        let (unit_patterns, case_patterns): (Vec<_>, Vec<_>) = self
            .names
            .iter()
            .map(|text| (text, WildMatch::new(text)))
            .partition(|(_, pattern)| units.iter().any(|unit| matches_path(pattern, &unit.name)));
        let names_a_unit = |text: &str| units.iter().any(|unit| is_under(text, unit));
        let case_patterns: Vec<_> = case_patterns.into_iter().map(|(text, _)| (text, names_a_unit(text))).collect();

        let scope = |unit: &Unit| {
            if self.names.is_empty() || unit_patterns.iter().any(|(_, pattern)| matches_path(pattern, &unit.name)) {
                return Some(Scope::Whole);
            }
            if matches!(&unit.action, Action::Command(command) if command.format == Format::ExitCode) {
                return None;
            }
            if !unit.is_listed() && !matches!(unit.action, Action::Script(_) | Action::Relations(_)) {
                return case_patterns.iter().any(|(text, _)| is_under(text, unit)).then_some(Scope::Whole);
            }
            // A wildcard that matched one unit's name may still match cases of another.
            let wild = unit_patterns.iter().map(|(text, _)| *text).filter(|text| text.starts_with(['*', '?']));
            let ours = case_patterns.iter().filter(|(text, anchored)| !anchored || is_under(text, unit));
            let patterns: Vec<_> = ours.map(|(text, _)| *text).chain(wild).cloned().collect();
            (!patterns.is_empty()).then_some(Scope::Cases(patterns))
        };
        (0..)
            .zip(units)
            .filter(|(_, unit)| self.severity.is_none_or(|severity| unit.severity <= severity))
            .filter(|(_, unit)| self.tags.is_empty() || unit.tags.iter().any(|tag| self.tags.contains(tag)))
            .filter_map(|(index, unit)| Some((index, scope(unit)?)))
            .collect()
    }
}

/// Makes the test for whether a case of `unit` matches one of `patterns`, alone or with the unit's name before it.
pub fn case_matches(patterns: &[String], unit: &Unit) -> impl Fn(&str) -> bool + use<> {
    let prefix = unit.test_name(Some(""));
    let patterns: Vec<_> = patterns.iter().map(|text| WildMatch::new(text)).collect();
    move |case| {
        patterns.iter().any(|pattern| matches_path(pattern, case) || matches_path(pattern, &[&prefix, case].concat()))
    }
}

fn is_under(pattern: &str, unit: &Unit) -> bool {
    pattern.strip_prefix(&unit.name).is_some_and(|rest| rest.starts_with('/'))
}

/// Makes the test for whether a test's full name matches `pattern` as it would in a filter.
pub fn name_matches(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let pattern = WildMatch::new(pattern);
    move |name| {
        let mut starts = std::iter::once(0).chain(name.match_indices('/').map(|(slash, _)| slash + 1));
        starts.any(|start| matches_path(&pattern, &name[start..]))
    }
}

/// Matches the whole name, or a part of it that ends before a `/`.
fn matches_path(pattern: &WildMatch, name: &str) -> bool {
    pattern.matches(name) || name.match_indices('/').any(|(end, _)| pattern.matches(&name[..end]))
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
    fn other_patterns_go_to_the_units_that_can_choose_cases() {
        let cases = |pattern: &str| Scope::Cases(vec![pattern.into()]);
        assert_eq!(named("codecs/av1/seeks"), [(1, cases("codecs/av1/seeks"))]);
        assert_eq!(named("seeks"), [(0, cases("seeks")), (1, cases("seeks"))]);
        assert_eq!(named("*264*"), [(0, Scope::Whole), (1, cases("*264*"))]);
        let units = units();
        let matches = case_matches(&["codecs/av1/se*".into()], &units[1]);
        assert!(matches("seeks") && !matches("plays"));
    }

    #[test]
    fn tags_and_severity_narrow_together() {
        let filter = TestFilter { names: vec![], tags: vec!["s2".into(), "s3".into()], severity: Some(2) };
        assert_eq!(filter.select(&units()), [(1, Scope::Whole)]);
    }
}
