//! Checkpoints: waiting until a condition holds.

use std::time::{Duration, Instant};

use super::{Engine, Stop};
use crate::*;

/// A look is followed by a pause of this share of the time waited so far, so a profile is off by no more than that.
const PAUSE_DIVISOR: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) fn probes(any: &[Condition]) -> Vec<Probe> {
    let parts = any.iter().flat_map(|condition| &condition.0);
    parts.filter_map(|part| if let Expectation::Answer(probe, _) = part { Some(probe.clone()) } else { None }).collect()
}

impl Engine<'_> {
    pub(super) fn await_any(&mut self, any: &[Condition], timeout: Duration) -> Result<(), Stop> {
        let (probes, start, time_off) = (probes(any), Instant::now(), self.time_off);
        let wait = if self.open_profiles > 0 { Wait::No } else { Wait::Settled };
        if any.iter().any(|condition| condition.0.contains(&Expectation::Idle)) {
            self.look(Wait::Patient, probes.clone())?;
        }
        loop {
            if self.fresh_for.as_ref() != Some(&probes) {
                self.look(wait, probes.clone())?;
            }
            self.fresh_for = None;
            let held = self.first_that_holds(any, &probes)?;
            // Behind a dialog much is hidden or unfocused, so only a check that is about the interruption outranks it.
            let names = |trigger: &Trigger| {
                held.iter().flat_map(|condition| &condition.0).any(|part| match (part, trigger) {
                    (Expectation::Screen(id), Trigger::Screen(other)) => id == other,
                    _ => false,
                })
            };
            if !self.handlers.due(&self.seen).is_some_and(names) && self.run_one_handler()? {
                continue;
            }
            if let Some(condition) = held {
                return self.accept(condition);
            }
            let waited = start.elapsed().saturating_sub(self.time_off - time_off);
            if waited >= timeout {
                let expected = any.iter().map(Condition::to_string).collect::<Vec<_>>().join(" or ");
                return Err(Stop(Ending::Failed, format!("expected {expected} within {timeout:?}; saw {}", self.seen)));
            }
            self.go_on()?;
            std::thread::sleep((waited / PAUSE_DIVISOR).min(LONGEST_PAUSE));
        }
    }

    fn first_that_holds<'c>(&self, any: &'c [Condition], probes: &[Probe]) -> Result<Option<&'c Condition>, Stop> {
        for condition in any {
            let holding = condition.0.iter().map(|part| self.holds(part, probes)).collect::<Result<Vec<_>, _>>()?;
            if !holding.contains(&false) {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    fn holds(&self, part: &Expectation, probes: &[Probe]) -> Result<bool, DriverError> {
        let (seen, cannot) = (&self.seen, |what: &str| DriverError::Unsupported(what.into()));
        Ok(match part {
            Expectation::Event(id) => self.aftermath.events.contains(id),
            _ if seen.is_gone => false,
            Expectation::Screen(id) => seen.screen == *id,
            Expectation::Label(label) => seen.focus.as_ref().is_some_and(|view| view.label == label.trim()),
            // The focus is off a view only if it is on another.
            Expectation::Answer(Probe::Focus(selector), false) if selector != "*" && seen.focus.is_none() => false,
            Expectation::Answer(probe, wanted) => {
                let answer = probes.iter().position(|asked| asked == probe).and_then(|index| seen.answers.get(index));
                *wanted
                    == match (answer, probe) {
                        (Some(answer), _) => *answer,
                        (None, Probe::Focus(id)) => seen.focus.as_ref().is_some_and(|view| view.id == *id || id == "*"),
                        (None, _) => return Err(cannot("look for text or views")),
                    }
            }
            Expectation::Changed => self.aftermath.has_changed.ok_or_else(|| cannot("tell whether the app changed"))?,
            Expectation::Idle | Expectation::Healthy => true,
        })
    }

    /// Health is examined once, when all else holds. An event satisfies one wait.
    fn accept(&mut self, condition: &Condition) -> Result<(), Stop> {
        for part in &condition.0 {
            match part {
                Expectation::Event(id) => _ = self.aftermath.events.remove(id),
                Expectation::Healthy => {
                    let Examination { symptoms, not_checked, .. } = self.driver.examine()?;
                    if !symptoms.is_empty() {
                        let found = symptoms.iter().map(Symptom::to_string).collect::<Vec<_>>().join("; ");
                        return Err(Stop(Ending::Failed, format!("expected no fault; saw {found}")));
                    }
                    not_checked.iter().for_each(|kind| self.log(Detail::Steps, |_| format!("  not checked: {kind}")));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
