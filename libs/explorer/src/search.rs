//! The search: try a key that is untried here; else walk to the nearest view that has one; reload only when stuck.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use relaylab_scenario::*;

use crate::atlas::{Nature, Outcome};
use crate::oracle::Suspect;
use crate::walker::Stride;
use crate::{ExploreError, Explorer, Result, Stop};

/// How far views that keys bring into being are followed in one direction: at once, and at all.
const LONG_ROW: u32 = 40;
pub(crate) const ENDLESS_ROW: u32 = 100;
/// A key that has cost a reload this often on views of one kind, and never worked, is left out on the rest.
const MOST_DEAD_ENDS: u32 = 3;
const MOST_RESTARTS: u32 = 5;
const MOST_SCREENSHOTS: usize = 50;
const MOST_SCANS: usize = 200;

/// A point in the walker's journeys: which one, and how many of its keys.
pub(crate) type Origin = (usize, usize);

/// What the search knows about a node, beside the atlas.
#[derive(Clone, Default)]
pub(crate) struct Arrival {
    pub depth: u32,
    /// How far keys that brought views into being have led to it, across and down.
    pub growth: [i32; 2],
    pub origin: Origin,
    /// Neither a route nor a replay leads back to it.
    pub is_abandoned: bool,
    /// With no focus: whether views are in sight that have had it.
    pub shows_known_views: bool,
}

#[derive(Default)]
pub(crate) struct Survey {
    pub start: usize,
    pub arrivals: Vec<Arrival>,
    /// The nodes with untried keys, by their turn: with a limit of iterations, their depth.
    pending: BTreeMap<u32, BTreeSet<usize>>,
    views: usize,
    pub limit: Option<Stop>,
    pub suspects: Vec<Suspect>,
    /// Of each arrow that pointed at a view.
    pub aims: BTreeMap<(usize, Key), (Clues, Origin)>,
    /// By id: the view, and the node that it was seen from.
    pub declared: BTreeMap<String, (Declared, usize)>,
    pub reached: HashSet<String>,
    scanned: HashSet<(String, String)>,
    pub screens: Vec<(String, Option<Screenshot>)>,
    pub sick_screens: HashSet<String>,
    pub not_checked: BTreeSet<FaultKind>,
    pub load_exception: Option<String>,
    dead_ends: HashMap<((String, String), Key), Option<u32>>,
    pub left_out: BTreeMap<Key, u32>,
    retried: HashSet<(usize, Key)>,
    /// Where keys have led in replays from a fresh launch.
    pub replayed: HashMap<(usize, Key), usize>,
    pub memory: [Option<u64>; 2],
}

impl Explorer<'_> {
    pub(crate) fn search(&mut self) -> Result<Stop> {
        let way_to_start = self.find_start()?;
        for restarts in 0.. {
            self.begin();
            let stop = self.creep(&mut |explorer| explorer.walker.was_misread && restarts < MOST_RESTARTS)?;
            if let Some(stop) = stop {
                self.survey.memory[1] = self.walker.driver.memory().ok().filter(|_| !self.walker.is_stuck());
                return Ok(stop);
            }
            // The driver now knows how the focus is marked, and what was learnt before that is worthless.
            self.walker.forget_all();
            self.go_to_start(&way_to_start)?;
        }
        Ok(Stop::Trouble)
    }

    fn go_to_start(&mut self, way: &[Key]) -> Result<()> {
        self.walker.launch()?;
        for key in way {
            self.walker.press(*key)?.inspect(|stride| self.walker.record(stride));
        }
        Ok(())
    }

    /// Searches until the chosen view has the focus, and answers with the keys that lead there.
    fn find_start(&mut self) -> Result<Vec<Key>> {
        let Some(selector) = self.options.start.clone() else { return Ok(Vec::new()) };
        self.walker.probes.push(Probe::Focus(selector.clone()));
        self.walker.look()?;
        let iterations = self.options.iterations.take();
        let is_there = |explorer: &Self| {
            let seen = &explorer.walker.seen;
            seen.answers.last() == Some(&true) || seen.focus.as_ref().is_some_and(|view| view.id == selector)
        };
        self.begin();
        if self.creep(&mut |explorer| is_there(explorer))?.is_some() {
            return Err(ExploreError::NoStart(selector));
        }
        let (journey, walker) = (self.walker.journey().to_vec(), &self.walker);
        for way in walker.atlas.shortest(walker.first(), walker.here, &HashMap::new()).into_iter().chain([journey]) {
            self.walker.forget_all();
            self.go_to_start(&way)?;
            if is_there(self) {
                self.options.iterations = iterations;
                return Ok(way);
            }
        }
        Err(ExploreError::NoStart(selector))
    }

    fn begin(&mut self) {
        self.survey = Survey { start: self.walker.here, ..Survey::default() };
        self.survey.memory[0] = self.walker.driver.memory().ok();
        // Views on the way to a chosen start count only once the search itself comes to them.
        self.survey.arrivals = vec![Arrival { depth: u32::MAX, ..Arrival::default() }; self.walker.atlas.nodes.len()];
        self.examine_start();
        self.arrive(None);
    }

    /// `None` if `is_over` ended it.
    fn creep(&mut self, is_over: &mut dyn FnMut(&Self) -> bool) -> Result<Option<Stop>> {
        while !is_over(self) {
            let Some(turn) = self.survey.pending.values().next() else {
                return Ok(Some(self.survey.limit.unwrap_or(Stop::Complete)));
            };
            if self.survey.views >= self.options.views {
                return Ok(Some(Stop::Views));
            }
            if self.started.elapsed() >= self.options.time {
                return Ok(Some(Stop::Time));
            }
            if turn.contains(&self.walker.here) && !self.walker.is_stuck() {
                self.try_next_key()?;
            } else {
                self.travel()?;
            }
        }
        Ok(None)
    }

    fn travel(&mut self) -> Result<()> {
        let Some(turn) = self.survey.pending.values().next().cloned() else { return Ok(()) };
        let (known, start) = (self.walker.atlas.nodes.len(), self.walker.journey().len());
        // A key may do something new, and what it finds is a goal too.
        let is_goal = |node: usize| turn.contains(&node) || node >= known;
        let mut last = None;
        let mut has_arrived = self.walker.walk_to(&is_goal, &mut |stride| last = Some((stride.from, stride.key)))?;
        if !has_arrived && self.has_only_openings_left(&turn) {
            self.finish(self.survey.start);
            self.arrive(last);
            return Ok(());
        }
        if !has_arrived && self.walker.journey().len() + start > 0 {
            self.walker.launch()?;
            last = None;
            has_arrived = self.walker.walk_to(&is_goal, &mut |stride| last = Some((stride.from, stride.key)))?;
        }
        if let Some(&node) = turn.first().filter(|_| !has_arrived) {
            let keys = self.keys_of(self.survey.arrivals[node].origin);
            last = self.walker.replay(&keys, &mut |_| {})?.map(|stride| (stride.from, stride.key));
            if self.walker.here != node || self.walker.is_stuck() {
                self.survey.arrivals[node].is_abandoned = true;
                self.finish(node);
            }
        }
        self.arrive(last);
        Ok(())
    }

    /// In an app that starts with no focus, each other first arrow costs a reload. Once every declared view has been
    /// reached, none can find anything.
    fn has_only_openings_left(&self, turn: &BTreeSet<usize>) -> bool {
        let Survey { start, declared, reached, .. } = &self.survey;
        let node = &self.walker.atlas.nodes[*start];
        let is_opened_by_arrows = node.nature == Nature::Blank && node.outcomes.keys().all(|key| key.is_arrow());
        let has_reached_all = !declared.is_empty() && declared.keys().all(|id| reached.contains(id));
        turn.contains(start) && is_opened_by_arrows && has_reached_all && self.options.iterations.is_none()
    }

    pub(crate) fn keys_of(&self, (journey, length): Origin) -> Vec<Key> {
        self.walker.journeys[journey][..length].to_vec()
    }

    pub(crate) fn origin(&self) -> Origin {
        (self.walker.journeys.len() - 1, self.walker.journey().len())
    }

    fn finish(&mut self, node: usize) {
        self.survey.pending.retain(|_, nodes| (nodes.remove(&node), !nodes.is_empty()).1);
    }

    /// Arrows go first. The last one waits until the other keys are done, so that leaving by it finishes the view.
    fn next_key(&self, node: usize) -> Option<Key> {
        let outcomes = &self.walker.atlas.nodes[node].outcomes;
        let untried = self.options.keys.iter().copied().filter(|key| !outcomes.contains_key(key));
        let (arrows, others): (Vec<_>, Vec<_>) = untried.partition(|key| key.is_arrow());
        if arrows.len() > 1 { arrows.first() } else { others.first().or(arrows.first()) }.copied()
    }

    fn try_next_key(&mut self) -> Result<()> {
        let from = self.walker.here;
        if let Some(key) = self.next_key(from) {
            let like = (self.walker.atlas.nodes[from].family(), key);
            let is_hopeless = self.survey.dead_ends.get(&like).is_some_and(|count| *count >= Some(MOST_DEAD_ENDS));
            *self.survey.left_out.entry(key).or_default() += u32::from(is_hopeless);
            match if is_hopeless { None } else { self.walker.press(key)? } {
                None => _ = self.walker.atlas.nodes[from].outcomes.insert(key, Outcome::default()),
                Some(stride) if stride.was_early && self.survey.retried.insert((from, key)) => {}
                Some(stride) => {
                    let is_costly = self.take_in(stride)?;
                    let count = self.survey.dead_ends.entry(like).or_insert(Some(0));
                    *count = count.filter(|_| is_costly && !key.is_arrow()).map(|count| count + 1);
                }
            }
        }
        if self.next_key(from).is_none() {
            self.finish(from);
        }
        Ok(())
    }

    /// Answers whether the key led to a fault or out of the app.
    fn take_in(&mut self, mut stride: Stride) -> Result<bool> {
        let is_faulty = self.judge(&mut stride)?;
        self.walker.record(&stride);
        self.walker.atlas.nodes[stride.from].outcomes.entry(stride.key).or_default().is_faulty = is_faulty;
        self.arrive(Some((stride.from, stride.key)));
        // The opposite key often brings a lost focus back, which saves a reload.
        if self.walker.atlas.nodes[stride.to].nature == Nature::Lost {
            self.walker.press(stride.key.opposite().unwrap_or(Key::Right))?;
            self.arrive(Some((stride.from, stride.key)));
        }
        Ok(is_faulty || stride.seen.is_gone)
    }

    /// Takes note of the node that the walker is at, if it is new.
    fn arrive(&mut self, way: Option<(usize, Key)>) {
        let (here, nodes) = (self.walker.here, self.walker.atlas.nodes.len());
        self.survey.arrivals.resize(nodes, Arrival { depth: u32::MAX, ..Arrival::default() });
        self.survey.reached.extend(self.walker.seen.focus.as_ref().map(|view| view.id.clone()));
        let node = self.walker.atlas.nodes[here].clone();
        if self.survey.arrivals[here].depth != u32::MAX || node.is_dead_end() {
            return;
        }
        let before = way.map(|(from, _)| self.survey.arrivals[from].clone()).unwrap_or_default();
        let mut arrival = Arrival { origin: self.origin(), ..Arrival::default() };
        arrival.depth = way.map_or(0, |_| before.depth.saturating_add(1).min(u32::MAX - 1));
        if let Some(arrow) = way.and_then(|(_, key)| Key::ARROWS.iter().position(|arrow| *arrow == key)) {
            let is_grown = node.view().is_some_and(|view| view.is_grown) || self.walker.atlas.is_recycled(here);
            arrival.growth = before.growth;
            arrival.growth[arrow % 2] += i32::from(is_grown) * if arrow < 2 { 1 } else { -1 };
        }
        let reach = arrival.growth[0].unsigned_abs().max(arrival.growth[1].unsigned_abs());
        match self.options.iterations {
            Some(most) if arrival.depth >= most => self.survey.limit = Some(Stop::Iterations),
            None if reach >= ENDLESS_ROW => self.survey.limit = Some(Stop::EndlessRows),
            limit => {
                let turn = if limit.is_some() { arrival.depth } else { u32::from(reach > LONG_ROW) };
                self.survey.pending.entry(turn).or_default().insert(here);
            }
        }
        self.survey.views += usize::from(node.view().is_some());
        if self.survey.screens.iter().all(|(name, _)| *name != node.screen) {
            let shot = (self.survey.screens.len() < MOST_SCREENSHOTS).then(|| self.walker.driver.screenshot().ok());
            self.survey.screens.push((node.screen.clone(), shot.flatten()));
        }
        if self.survey.scanned.len() < MOST_SCANS
            && (self.survey.scanned.insert(node.family()) || node.view().is_none())
        {
            arrival.shows_known_views = self.scan_declared();
        }
        self.survey.arrivals[here] = arrival;
    }

    /// Seeds the model with the views that the screen declares. Answers whether one on offer has had the focus.
    fn scan_declared(&mut self) -> bool {
        let Ok(declared) = self.walker.driver.declared_views() else {
            self.survey.not_checked.insert(FaultKind::UnreachableView);
            return false;
        };
        let shows_known = declared.iter().any(|view| view.is_offered && self.survey.reached.contains(&view.id));
        for view in declared {
            if self.survey.declared.get(&view.id).is_none_or(|(known, _)| !known.is_offered) {
                self.survey.declared.insert(view.id.clone(), (view, self.walker.here));
            }
        }
        shows_known
    }
}
