//! Runs a scenario's steps on a driver.

mod checks;
mod handlers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use crate::*;
use handlers::Handlers;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const STEPS_SHOWN: usize = 8;
const MOST_SAMPLES: usize = 10_000;
const DEEPEST: usize = 200;
const LONGEST_NAP: Duration = Duration::from_millis(50);

/// What surrounds one run of a scenario.
pub struct Run<'a> {
    /// Takes the log, a line at a time.
    pub log: &'a mut dyn FnMut(&str),
    pub deadline: Option<Instant>,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

/// Why the steps go no further.
struct Stop(Ending, String);

impl From<DriverError> for Stop {
    fn from(error: DriverError) -> Self {
        Self(if error.is_the_apps_fault() { Ending::Failed } else { Ending::Error }, error.to_string())
    }
}

/// What has followed the flow's last input. A handler has its own.
#[derive(Default)]
struct Aftermath {
    events: BTreeSet<String>,
    has_changed: Option<bool>,
    /// A handler's input or a launch has come since, so further changes are not this input's.
    is_over: bool,
}

pub struct Engine<'a> {
    scenario: &'a Scenario,
    driver: &'a mut dyn Driver,
    run: Run<'a>,
    started: Instant,
    delay: Duration,
    timeout: Duration,
    handlers: Handlers<'a>,
    seen: Observation,
    /// The probes that `seen` answers, while a check may still take it for the present.
    fresh_for: Option<Vec<Probe>>,
    aftermath: Aftermath,
    /// The steps that are under way, outermost first.
    stack: Vec<&'a Step>,
    trail: VecDeque<&'a Step>,
    open_profiles: usize,
    profile_counts: BTreeMap<String, usize>,
    /// What profiles do not count: handlers and the scenario's delay.
    time_off: Duration,
    conclusion: Conclusion,
}

impl<'a> Engine<'a> {
    /// Launches the app, and runs the whole scenario.
    pub fn run(scenario: &'a Scenario, driver: &'a mut dyn Driver, run: Run<'a>) -> Conclusion {
        let mut engine = Self::new(scenario, driver, run);
        let ended = engine.launch().and_then(|()| engine.file(0)).and_then(|()| engine.run_due_handlers());
        engine.conclude(ended)
    }

    /// Runs some of a scenario's steps on an app that is up.
    pub fn run_steps(
        scenario: &'a Scenario,
        steps: &'a [Step],
        driver: &'a mut dyn Driver,
        run: Run<'a>,
    ) -> Conclusion {
        let mut engine = Self::new(scenario, driver, run);
        let ended = engine.look(Wait::Settled, Vec::new()).and_then(|()| engine.block(steps));
        engine.conclude(ended)
    }

    fn new(scenario: &'a Scenario, driver: &'a mut dyn Driver, run: Run<'a>) -> Self {
        Self {
            scenario,
            driver,
            run,
            started: Instant::now(),
            delay: Duration::ZERO,
            timeout: DEFAULT_TIMEOUT,
            handlers: Handlers::default(),
            seen: Observation::default(),
            fresh_for: None,
            aftermath: Aftermath::default(),
            stack: Vec::new(),
            trail: VecDeque::new(),
            open_profiles: 0,
            profile_counts: BTreeMap::new(),
            time_off: Duration::ZERO,
            conclusion: Conclusion {
                ending: Ending::Passed,
                message: None,
                steps: 0,
                profiles: BTreeMap::new(),
                screenshot: None,
            },
        }
    }

    fn conclude(mut self, ended: Result<(), Stop>) -> Conclusion {
        let Err(Stop(ending, reason)) = ended else {
            self.log(Detail::Results, |engine| format!("passed, after {} steps", engine.conclusion.steps));
            return self.conclusion;
        };
        let place = |step: &Step| format!("{}:{}", self.scenario.files[step.file].name, step.line);
        let here = self.stack.last().map_or(self.scenario.files[0].name.clone(), |step| place(step));
        let mut lines = vec![format!("{here}: {reason}")];
        lines.extend(self.stack.iter().rev().skip(1).take(STEPS_SHOWN).map(|step| format!("  from {}", place(step))));
        if !self.trail.is_empty() {
            lines.push("Last steps:".into());
            lines.extend(self.trail.iter().map(|step| format!("  {}", self.scenario.describe(step))));
        }
        self.log(Detail::Results, |_| format!("{ending:?}: ").to_lowercase() + &lines[0]);
        let screenshot = if ending == Ending::Cancelled { None } else { self.driver.screenshot().ok() };
        Conclusion { ending, message: Some(lines.join("\n")), screenshot, ..self.conclusion }
    }

    fn log(&mut self, needs: Detail, line: impl FnOnce(&Self) -> String) {
        if self.scenario.settings.detail >= needs {
            let line = format!("{:9.3} {}", self.started.elapsed().as_secs_f64(), line(self));
            (self.run.log)(&line);
        }
    }

    fn go_on(&self) -> Result<(), Stop> {
        if (self.run.is_cancelled)() {
            return Err(Stop(Ending::Cancelled, "cancelled".into()));
        }
        match self.run.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            true => Err(Stop(Ending::Failed, format!("the unit timed out; last saw {}", self.seen))),
            false => Ok(()),
        }
    }

    fn launch(&mut self) -> Result<(), Stop> {
        self.aftermath = Aftermath { has_changed: Some(false), is_over: true, ..Aftermath::default() };
        self.driver.launch()?;
        self.look(Wait::Settled, Vec::new())
    }

    fn file(&mut self, index: usize) -> Result<(), Stop> {
        let (file, outer) = (&self.scenario.files[index], (self.delay, self.timeout));
        (self.delay, self.timeout) = (file.delay.unwrap_or(outer.0), file.timeout.unwrap_or(outer.1));
        self.block(&file.steps)?;
        (self.delay, self.timeout) = outer;
        Ok(())
    }

    fn block(&mut self, steps: &'a [Step]) -> Result<(), Stop> {
        if self.stack.len() > DEEPEST {
            return Err(Stop(Ending::Error, format!("steps, includes and handlers nest more than {DEEPEST} deep")));
        }
        for (index, step) in steps.iter().enumerate() {
            self.stack.push(step);
            self.step(step, steps.get(index + 1))?;
            self.stack.pop();
        }
        Ok(())
    }

    fn step(&mut self, step: &'a Step, next: Option<&Step>) -> Result<(), Stop> {
        self.go_on()?;
        self.conclusion.steps += 1;
        if self.trail.len() == STEPS_SHOWN {
            self.trail.pop_front();
        }
        self.trail.push_back(step);
        self.log(Detail::Steps, |engine| engine.scenario.describe(step));
        match &step.instruction {
            Instruction::Launch => self.launch()?,
            Instruction::Key { key, times } => {
                (1..=*times).try_for_each(|time| self.give(Input::Key(*key), next.filter(|_| time == *times)))?;
            }
            Instruction::Text(text) => self.give(Input::Text(text), next)?,
            Instruction::Simulate(event) => self.give(Input::Simulate(*event), next)?,
            Instruction::Await { any, timeout } => self.await_any(any, timeout.unwrap_or(self.timeout))?,
            Instruction::Repeat { times, steps } => (0..*times).try_for_each(|_| self.block(steps))?,
            Instruction::Include(file) => self.file(*file)?,
            Instruction::On { trigger, steps } => self.handlers.register(step, trigger, steps),
            Instruction::Profile { name, max, steps } => self.profile(name, *max, steps)?,
            Instruction::Speed(delay) => self.delay = *delay,
            Instruction::Log(text) => self.log(Detail::Results, |_| text.clone()),
        }
        Ok(())
    }

    /// The check that comes `next` has its questions asked along with the input.
    fn give(&mut self, mut input: Input<'_>, next: Option<&Step>) -> Result<(), Stop> {
        self.pause()?;
        let awaited = next.and_then(|next| match &next.instruction {
            Instruction::Await { any, .. } => Some(checks::probes(any)),
            _ => None,
        });
        // A profile ends when its check holds, whatever else the app is still doing.
        let wait = if self.open_profiles > 0 && awaited.is_some() { Wait::No } else { Wait::Settled };
        let probes = awaited.unwrap_or_default();
        loop {
            self.go_on()?;
            self.run_due_handlers()?;
            if self.seen.is_gone && !matches!(input, Input::Simulate(_)) {
                return Err(Stop(Ending::Failed, "the app has closed, so it cannot take this input".into()));
            }
            self.aftermath = Aftermath::default();
            let query = self.query(wait, probes.clone());
            let seen = self.driver.act(input, &query)?;
            self.take_in(seen, query.probes);
            self.log(Detail::States, |engine| format!("  {}", engine.seen));
            match (self.seen.refused, input) {
                (0, Input::Text(text))
                    if !text.is_empty() && wait != Wait::No && self.seen.has_changed == Some(false) =>
                {
                    return Err(Stop(Ending::Failed, format!("nothing took the text; saw {}", self.seen)));
                }
                (0, _) => return Ok(()),
                (refused, Input::Text(text)) => {
                    input = Input::Text(&text[text.char_indices().nth_back(refused - 1).map_or(0, |(at, _)| at)..]);
                }
                _ => {}
            }
        }
    }

    fn pause(&mut self) -> Result<(), Stop> {
        if self.delay.is_zero() {
            return Ok(());
        }
        let start = Instant::now();
        while let Some(left) = self.delay.checked_sub(start.elapsed()) {
            self.go_on()?;
            std::thread::sleep(left.min(LONGEST_NAP));
        }
        self.look(Wait::No, Vec::new())?;
        self.time_off += start.elapsed();
        Ok(())
    }

    fn query(&self, wait: Wait, probes: Vec<Probe>) -> Query {
        Query { wait, guards: self.handlers.guards(), probes, with_clues: false }
    }

    fn look(&mut self, wait: Wait, probes: Vec<Probe>) -> Result<(), Stop> {
        let query = self.query(wait, probes);
        let seen = self.driver.observe(&query)?;
        self.take_in(seen, query.probes);
        Ok(())
    }

    fn take_in(&mut self, mut seen: Observation, probes: Vec<Probe>) {
        for event in seen.events.drain(..).filter(|event| self.scenario.events.contains(event)) {
            self.handlers.announce(&event);
            self.aftermath.events.insert(event);
        }
        if !self.aftermath.is_over {
            self.aftermath.has_changed = seen.has_changed;
        }
        (self.seen, self.fresh_for) = (seen, Some(probes));
    }

    fn profile(&mut self, name: &str, max: Option<Duration>, steps: &'a [Step]) -> Result<(), Stop> {
        let (start, time_off) = (Instant::now(), self.time_off);
        self.open_profiles += 1;
        self.block(steps)?;
        self.open_profiles -= 1;
        let took = start.elapsed().saturating_sub(self.time_off - time_off);
        let samples = self.conclusion.profiles.entry(name.into()).or_default();
        let (count, sample) = (self.profile_counts.entry(name.into()).or_default(), took.as_secs_f64() * 1000.0);
        *count += 1;
        // Each time has the same chance to be kept, so that a late slowdown shows in the median.
        if samples.len() < MOST_SAMPLES {
            samples.push(sample);
        } else if let Some(replaced) = samples.get_mut(fastrand::usize(..*count)) {
            *replaced = sample;
        }
        self.log(Detail::Results, |_| format!("{name} took {took:.1?}"));
        if let Some(max) = max.filter(|max| took > *max) {
            return Err(Stop(Ending::Failed, format!("expected {name} to take at most {max:?}; it took {took:.1?}")));
        }
        if self.open_profiles == 0 { self.look(Wait::Settled, Vec::new()) } else { Ok(()) }
    }
}
