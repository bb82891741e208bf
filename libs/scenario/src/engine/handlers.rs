//! Handlers: steps that interrupt the flow when a screen shows or an event comes.

use std::time::Instant;

use super::{Aftermath, Engine, Stop};
use crate::{Detail, Ending, Observation, Step, Trigger, Wait};

/// One after another, with no moment between in which the flow could go on.
const MOST_IN_A_ROW: u32 = 20;

struct Handler<'a> {
    origin: &'a Step,
    trigger: &'a Trigger,
    steps: &'a [Step],
    is_running: bool,
    /// Its event has come.
    is_called: bool,
}

#[derive(Default)]
pub(super) struct Handlers<'a> {
    all: Vec<Handler<'a>>,
    in_a_row: u32,
}

impl<'a> Handlers<'a> {
    /// It holds until the scenario ends, or another is registered for the same trigger.
    pub fn register(&mut self, origin: &'a Step, trigger: &'a Trigger, steps: &'a [Step]) {
        match self.all.iter_mut().find(|handler| handler.trigger == trigger) {
            Some(handler) => (handler.origin, handler.steps) = (origin, steps),
            None => self.all.push(Handler { origin, trigger, steps, is_running: false, is_called: false }),
        }
    }

    pub fn announce(&mut self, event: &str) {
        for handler in &mut self.all {
            handler.is_called |= matches!(handler.trigger, Trigger::Event(id) if id == event);
        }
    }

    pub fn guards(&self) -> Vec<String> {
        let waiting = self.all.iter().filter(|handler| !handler.is_running);
        waiting
            .filter_map(|handler| if let Trigger::Screen(id) = handler.trigger { Some(id.clone()) } else { None })
            .collect()
    }

    pub fn due(&self, seen: &Observation) -> Option<&Trigger> {
        self.first_due(seen).map(|index| self.all[index].trigger)
    }

    fn first_due(&self, seen: &Observation) -> Option<usize> {
        let shows = |trigger: &Trigger| matches!(trigger, Trigger::Screen(id) if *id == seen.screen);
        self.all.iter().position(|handler| !handler.is_running && (handler.is_called || shows(handler.trigger)))
    }
}

impl Engine<'_> {
    pub(super) fn run_due_handlers(&mut self) -> Result<(), Stop> {
        while self.run_one_handler()? {}
        Ok(())
    }

    /// Answers whether one was due.
    pub(super) fn run_one_handler(&mut self) -> Result<bool, Stop> {
        let Some(index) = self.handlers.first_due(&self.seen) else {
            if self.handlers.all.iter().all(|handler| !handler.is_running) {
                self.handlers.in_a_row = 0;
            }
            return Ok(false);
        };
        let handler = &mut self.handlers.all[index];
        (handler.is_running, handler.is_called) = (true, false);
        let (trigger, steps) = (handler.trigger, handler.steps);
        self.stack.push(handler.origin);
        self.handlers.in_a_row += 1;
        if self.handlers.in_a_row > MOST_IN_A_ROW {
            let problem = format!("the handler triggers itself for ever: {trigger} is back after {MOST_IN_A_ROW} runs");
            return Err(Stop(Ending::Error, format!("{problem}; end it with steps that leave that state")));
        }
        self.log(Detail::Steps, |_| format!("interrupted by {trigger}"));
        let (start, time_off, delay) = (Instant::now(), self.time_off, self.delay);
        let (flow, profiles) = (std::mem::take(&mut self.aftermath), std::mem::take(&mut self.open_profiles));
        self.block(steps)?;
        self.handlers.all[index].is_running = false;
        self.look(Wait::Settled, Vec::new())?;
        // What the flow waits for may well come while the handler runs.
        let events = std::mem::take(&mut self.aftermath.events).into_iter().chain(flow.events).collect();
        self.aftermath = Aftermath { events, has_changed: flow.has_changed, is_over: true };
        (self.open_profiles, self.delay, self.time_off) = (profiles, delay, time_off + start.elapsed());
        self.stack.pop();
        Ok(true)
    }
}
