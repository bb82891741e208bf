//! Presses keys, and keeps track of where that leads.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use relaylab_scenario::*;

use crate::atlas::{Atlas, Moment, Nature};
use crate::{ExploreError, Result};

/// After this many waits in vain for a key's late effects, its like are not waited for.
const MOST_VAIN_WAITS: u32 = 2;
/// An arrow that does nothing, though a view lies its way, is pressed again after each of these.
const RETRY_PAUSES_MS: [u64; 3] = [100, 200, 300];
const MOST_VAIN_RETRIES: u32 = 3;
const MOST_DETOURS: u32 = 8;

/// One press.
pub(crate) struct Stride {
    pub from: usize,
    pub key: Key,
    pub to: usize,
    pub ms: f64,
    /// The app halted or crashed.
    pub breakdown: Option<Symptom>,
    /// Content came late, so the key may do more now.
    pub was_early: bool,
    /// The walker waited for work that the app had put off.
    pub has_waited: bool,
    pub seen: Observation,
}

pub(crate) struct Walker<'a> {
    pub driver: &'a mut dyn Driver,
    pub atlas: Atlas,
    pub here: usize,
    pub seen: Observation,
    pub is_interrupted: &'a dyn Fn() -> bool,
    /// The keys pressed since each load.
    pub journeys: Vec<Vec<Key>>,
    pub presses: u64,
    pub loads: u64,
    pub has_waited_at_launch: bool,
    pub was_misread: bool,
    /// Each entry, and whether it has matched a view.
    pub avoid: Vec<(String, bool)>,
    /// Those of `avoid` come first; then perhaps that of the start view.
    pub probes: Vec<Probe>,
    /// The pause before each key, for an app that ignores quick ones.
    pub pace: Duration,
    vain_retries: u32,
    first: Option<usize>,
    now: Moment,
    vain_waits: HashMap<((String, String), Key), u32>,
}

impl<'a> Walker<'a> {
    pub fn new(driver: &'a mut dyn Driver, avoid: Vec<String>, is_interrupted: &'a dyn Fn() -> bool) -> Self {
        Self {
            driver,
            atlas: Atlas::default(),
            here: 0,
            seen: Observation::default(),
            is_interrupted,
            journeys: Vec::new(),
            presses: 0,
            loads: 0,
            has_waited_at_launch: false,
            was_misread: false,
            probes: avoid.iter().cloned().map(Probe::Around).collect(),
            avoid: avoid.into_iter().map(|entry| (entry, false)).collect(),
            pace: Duration::ZERO,
            vain_retries: 0,
            first: None,
            now: Moment::default(),
            vain_waits: HashMap::new(),
        }
    }

    fn query(&self, wait: Wait) -> Query {
        Query { wait, guards: Vec::new(), probes: self.probes.clone(), with_clues: true }
    }

    pub fn forget_all(&mut self) {
        (self.atlas, self.first, self.was_misread) = Default::default();
    }

    pub fn launch(&mut self) -> Result<()> {
        self.go_on()?;
        self.driver.launch()?;
        self.loads += 1;
        self.journeys.push(Vec::new());
        self.now = Moment { load: self.loads, epoch: self.now.epoch + 1, is_vertical: false };
        self.seen = self.driver.observe(&self.query(Wait::Settled))?;
        self.has_waited_at_launch = self.seen.clues.is_busy;
        if self.has_waited_at_launch {
            self.seen = self.driver.observe(&self.query(Wait::Patient))?;
        }
        self.here = self.atlas.identify(&self.seen, self.now, self.first);
        self.first.get_or_insert(self.here);
        Ok(())
    }

    /// Finds its place again, after something else has acted on the app.
    pub fn look(&mut self) -> Result<()> {
        self.now.epoch += 1;
        self.seen = self.driver.observe(&self.query(Wait::Settled))?;
        self.here = self.atlas.identify(&self.seen, self.now, None);
        Ok(())
    }

    /// The node at the first launch.
    pub fn first(&self) -> usize {
        self.first.unwrap_or_default()
    }

    pub fn journey(&self) -> &[Key] {
        self.journeys.last().map_or(&[], |keys| keys)
    }

    fn go_on(&self) -> Result<()> {
        if (self.is_interrupted)() { Err(ExploreError::Interrupted) } else { Ok(()) }
    }

    /// Asked before every OK, of what has the focus now, so that a route that goes astray presses nothing by mistake.
    pub fn forbids(&mut self, key: Key) -> bool {
        let Some(view) = self.seen.focus.as_ref().filter(|_| key == Key::Ok) else { return false };
        let mut is_forbidden = false;
        for (index, (entry, has_matched)) in self.avoid.iter_mut().enumerate() {
            let by_selector = self.seen.answers.get(index) == Some(&true);
            if by_selector || view.id == *entry || view.label.to_lowercase().contains(&entry.to_lowercase()) {
                (*has_matched, is_forbidden) = (true, true);
            }
        }
        is_forbidden
    }

    pub fn is_stuck(&self) -> bool {
        matches!(self.atlas.nodes[self.here].nature, Nature::Broken | Nature::Outside) || self.seen.is_gone
    }

    /// `None` if the key must not or cannot be pressed here.
    pub fn press(&mut self, key: Key) -> Result<Option<Stride>> {
        self.go_on()?;
        if self.is_stuck() || self.forbids(key) {
            return Ok(None);
        }
        self.presses += 1;
        self.journeys.last_mut().into_iter().for_each(|keys| keys.push(key));
        self.now.epoch += u64::from(!key.is_arrow());
        self.now.is_vertical = matches!(key, Key::Up | Key::Down);
        let (from, seen) = (self.here, Observation::default());
        let mut stride =
            Stride { from, key, to: from, ms: 0.0, breakdown: None, was_early: false, has_waited: false, seen };
        match self.follow(&mut stride) {
            Err(error) if error.is_the_apps_fault() => {
                stride.breakdown = Some(breakdown(&error));
                stride.to = self.break_down();
            }
            followed => followed?,
        }
        (self.here, self.seen) = (stride.to, stride.seen.clone());
        Ok(Some(stride))
    }

    /// The app needs a new launch.
    pub fn break_down(&mut self) -> usize {
        self.here = self.atlas.state("", "", Nature::Broken);
        self.here
    }

    /// Learns the pace of an app that ignores a key when it comes too soon after another.
    fn press_again(&mut self, key: Key, ignored: Observation) -> Result<Observation, DriverError> {
        let mut waited = Duration::ZERO;
        for pause in RETRY_PAUSES_MS.map(Duration::from_millis) {
            std::thread::sleep(pause);
            (waited, self.presses) = (waited + pause, self.presses + 1);
            let seen = self.driver.act(Input::Key(key), &self.query(Wait::Settled))?;
            if seen.focus != ignored.focus && seen.has_changed == Some(true) {
                (self.pace, self.was_misread) = (self.pace + waited, true);
                return Ok(seen);
            }
        }
        self.vain_retries += 1;
        Ok(ignored)
    }

    fn follow(&mut self, stride: &mut Stride) -> Result<(), DriverError> {
        std::thread::sleep(self.pace);
        let (start, key) = (Instant::now(), stride.key);
        let mut seen = self.driver.act(Input::Key(key), &self.query(Wait::Settled))?;
        stride.ms = start.elapsed().as_secs_f64() * 1000.0;
        let is_ignored = seen.clues.neighbour.is_some() && seen.has_changed == Some(false) && !seen.clues.is_busy;
        if is_ignored && self.vain_retries < MOST_VAIN_RETRIES {
            seen = self.press_again(key, seen)?;
        }
        self.was_misread |= seen.clues.was_misread;
        let place = |seen: &Observation| {
            (seen.screen.clone(), seen.focus.as_ref().map(|view| (view.id.clone(), view.content.clone())))
        };
        let has_stayed = place(&seen) == place(&self.seen);
        let like = (self.atlas.nodes[stride.from].family(), key);
        let is_worth_waiting = self.vain_waits.get(&like).is_none_or(|count| *count < MOST_VAIN_WAITS);
        if seen.clues.is_busy && (seen.focus.is_none() || has_stayed || !key.is_arrow()) && is_worth_waiting {
            let late = self.driver.observe(&self.query(Wait::Patient))?;
            let has_moved = place(&late) != place(&seen);
            stride.was_early = key.is_arrow() && has_stayed && !has_moved && late.has_changed == Some(true);
            let count = self.vain_waits.entry(like).or_default();
            *count = if has_moved { 0 } else { *count + 1 };
            self.was_misread |= late.clues.was_misread;
            let clues = Clues { way_out: seen.clues.way_out.or(late.clues.way_out.clone()), ..late.clues.clone() };
            (seen, stride.has_waited) = (Observation { clues, ..late }, true);
        } else if key.is_arrow() && !has_stayed {
            // A row that goes on has made the last wait worth its while.
            self.vain_waits.remove(&like);
        }
        let has_lost_focus = seen.focus.is_none()
            && self.seen.focus.is_some()
            && seen.screen == self.seen.screen
            && (key.is_arrow() || seen.clues.left_in_sight);
        let stays_lost = seen.focus.is_none() && self.atlas.nodes[stride.from].nature == Nature::Lost;
        stride.to = if seen.is_gone {
            self.atlas.state("", "", Nature::Outside)
        } else if has_lost_focus || stays_lost {
            self.atlas.state(&seen.screen, "", Nature::Lost)
        } else {
            self.atlas.identify(&seen, self.now, self.atlas.target(stride.from, key))
        };
        stride.seen = seen;
        Ok(())
    }

    /// Notes where a key has led.
    pub fn record(&mut self, stride: &Stride) {
        let to =
            if stride.seen.clues.way_out.is_some() { self.atlas.state("", "", Nature::Outside) } else { stride.to };
        let outcome = self.atlas.nodes[stride.from].outcomes.entry(stride.key).or_default();
        if outcome.targets.is_empty() {
            (outcome.first, outcome.ms) = (to, stride.ms);
        }
        // The fastest, as the machine's load only ever adds to it.
        outcome.ms = outcome.ms.min(stride.ms);
        outcome.has_changed |= stride.seen.has_changed != Some(false);
        outcome.targets.retain(|target| *target != to);
        outcome.targets.insert(0, to);
    }

    /// Walks to the nearest goal by known ways, and answers whether it got there.
    pub fn walk_to(&mut self, is_goal: &dyn Fn(usize) -> bool, on_stride: &mut dyn FnMut(&Stride)) -> Result<bool> {
        for _ in 0..MOST_DETOURS {
            let Some(route) = self.atlas.route(self.here, is_goal) else { break };
            for (key, expected) in route {
                let Some(stride) = self.press(key)? else { return Ok(false) };
                self.record(&stride);
                on_stride(&stride);
                if stride.to != expected {
                    break;
                }
            }
            if is_goal(self.here) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Launches the app and presses the keys. Answers with the last press, unless one could not be made.
    pub fn replay(&mut self, keys: &[Key], on_stride: &mut dyn FnMut(&Stride)) -> Result<Option<Stride>> {
        self.launch()?;
        let mut last = None;
        for key in keys {
            let Some(stride) = self.press(*key)? else { return Ok(None) };
            on_stride(&stride);
            last = Some(stride);
        }
        Ok(last)
    }
}

pub(crate) fn breakdown(error: &DriverError) -> Symptom {
    let kind = if matches!(error, DriverError::Halted(_)) { FaultKind::Halt } else { FaultKind::Exception };
    Symptom { kind, detail: error.to_string() }
}
