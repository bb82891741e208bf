//! A preview of an offline run's counts, which errs towards trouble. The verdict that counts is the relay's, at import.

use relaylab_protocol::{Event, Summary, Task, Unit, UnmatchedNames, Verdict};

pub(super) struct Tally<'a> {
    units: &'a [Unit],
    unmatched: UnmatchedNames<'a>,
    summary: Summary,
    current: UnitTally,
}

#[derive(Default)]
struct UnitTally {
    index: u32,
    announced: u64,
    cases: u64,
    results: u64,
}

impl<'a> Tally<'a> {
    pub fn new(units: &'a [Unit], unmatched: UnmatchedNames<'a>) -> Self {
        Self { units, unmatched, summary: Summary::default(), current: UnitTally::default() }
    }

    pub fn count(&mut self, event: &Event) {
        let Self { summary, current, .. } = self;
        match event {
            Event::Started { unit, .. } => *current = UnitTally { index: *unit, ..UnitTally::default() },
            Event::Plan { cases } => current.announced += cases.len() as u64,
            Event::Result(outcome) => {
                summary.add(outcome.status, outcome.flaky, false);
                current.cases += u64::from(outcome.case.is_some());
                current.results += 1;
                if let Some(unit) = self.units.get(current.index as usize) {
                    self.unmatched.see(current.index, &unit.test_name(outcome.case.as_deref()), outcome.status);
                }
            }
            Event::Ended { .. } if current.announced > current.cases => {
                summary.not_run += current.announced - current.cases;
            }
            Event::Ended { empty } if current.results == 0 => summary.error += u64::from(!empty),
            _ => {}
        }
    }

    pub fn finish(mut self, unstarted: &[Task]) -> Summary {
        self.summary.not_run += unstarted.iter().map(|task| u64::from(task.count)).sum::<u64>();
        if self.summary.verdict() == Verdict::Passed {
            for name in self.unmatched.names() {
                eprintln!("No test matches `{name}`.");
                self.summary.not_run += 1;
            }
        }
        self.summary
    }
}
