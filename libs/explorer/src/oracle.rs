//! What counts as a fault. Some show in one press; others only in the whole model.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::graphmap::DiGraphMap;
use relaylab_scenario::FaultKind::*;
use relaylab_scenario::*;

use crate::atlas::Nature;
use crate::search::Origin;
use crate::walker::{Stride, breakdown};
use crate::{Explorer, Result, name_of};

/// Of several symptoms at once, the first of these is the cause of the others.
const GRAVEST_FIRST: [FaultKind; 8] =
    [Halt, Reboot, Exception, SoundWithoutPicture, DelayedPicture, BlackScreen, BlurryPicture, InvisibleFocus];
const NEED_AN_EXAMINATION: [FaultKind; 7] =
    [Reboot, BlackScreen, SoundWithoutPicture, DelayedPicture, Exception, BlurryPicture, InvisibleFocus];

/// How a fault shows when it is replayed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Symptom,
    NoFocus,
    /// The key does not lead to the view with this selector.
    Misses(String),
    NoChange,
    /// The app closes, or tries to leave.
    Leaves,
    /// Even Back stays among these nodes.
    Within(BTreeSet<usize>),
    /// This selector's view is on offer.
    Offers(String),
}

/// A fault that is yet to be confirmed.
#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    pub kind: FaultKind,
    pub sign: Sign,
    pub from: usize,
    /// `None` if it shows at `from` itself.
    pub key: Option<Key>,
    /// A fault of the picture belongs to the state that the key led to, however that is reached.
    pub state: Option<usize>,
    pub what: String,
    /// The keys that it was seen with.
    pub origin: Origin,
    pub count: u32,
    pub is_settled: bool,
    /// Suspects that share it are one fault.
    pub likeness: String,
}

impl Explorer<'_> {
    fn suspect(&mut self, kind: FaultKind, sign: Sign, (from, key): (usize, Option<Key>), what: &str, origin: Origin) {
        let node = &self.walker.atlas.nodes[from];
        let state = matches!(kind, SoundWithoutPicture | BlurryPicture | DelayedPicture).then_some(self.walker.here);
        let likeness = match kind {
            Exception | SoundWithoutPicture | BlurryPicture | InvisibleFocus => what.replace(char::is_numeric, ""),
            DelayedPicture => String::new(),
            FocusTrap | UnreachableView => what.into(),
            _ => format!("{:?} {key:?}", node.family()),
        };
        // No key is to blame for a screen that was black before it.
        let was_black = |known: &Suspect| (known.kind, known.from, known.key) == (BlackScreen, from, None);
        if kind == BlackScreen && self.survey.suspects.iter().any(was_black) {
            return;
        }
        match self.survey.suspects.iter_mut().find(|known| known.kind == kind && known.likeness == likeness) {
            Some(known) => known.count += 1,
            None => {
                let suspect = Suspect {
                    kind,
                    sign,
                    from,
                    key,
                    state,
                    what: what.into(),
                    origin,
                    count: 1,
                    is_settled: false,
                    likeness,
                };
                self.survey.suspects.push(suspect);
            }
        }
    }

    /// The symptoms now, the gravest first.
    pub(crate) fn symptoms(&mut self) -> Result<Vec<Symptom>> {
        let mut found = match self.walker.driver.examine() {
            Ok(found) => found,
            Err(DriverError::Unsupported(_)) => {
                Examination { not_checked: NEED_AN_EXAMINATION.into(), ..Default::default() }
            }
            Err(error) if error.is_the_apps_fault() => {
                Examination { symptoms: vec![breakdown(&error)], ..Default::default() }
            }
            Err(error) => return Err(error.into()),
        };
        self.survey.not_checked.extend(found.not_checked);
        self.survey.load_exception = self.survey.load_exception.take().or(found.load_exception);
        found.symptoms.sort_by_key(|symptom| GRAVEST_FIRST.iter().position(|kind| *kind == symptom.kind));
        Ok(found.symptoms)
    }

    pub(crate) fn examine_start(&mut self) {
        if let Some(symptom) = self.symptoms().unwrap_or_default().first() {
            let what = format!("at the start, {}", symptom.detail);
            self.suspect(symptom.kind, Sign::Symptom, (self.walker.here, None), &what, self.origin());
        }
    }

    /// Answers whether the press showed a fault. After a grave one, the app counts as broken until it is launched again.
    pub(crate) fn judge(&mut self, stride: &mut Stride) -> Result<bool> {
        let (place, origin, clues) = ((stride.from, Some(stride.key)), self.origin(), stride.seen.clues.clone());
        let is_known_sick = self.survey.sick_screens.contains(&stride.seen.screen) && !stride.seen.is_gone;
        let symptom = match stride.breakdown.clone() {
            None if clues.is_suspect && !is_known_sick => self.symptoms()?.into_iter().next(),
            breakdown => breakdown,
        };
        // What a closed app leaves on the screen is not its own.
        if let Some(symptom) = symptom.filter(|symptom| !stride.seen.is_gone || symptom.kind == Exception) {
            self.suspect(symptom.kind, Sign::Symptom, place, &symptom.detail, origin);
            if matches!(symptom.kind, Halt | Reboot | BlackScreen)
                || (symptom.kind == Exception && stride.seen.focus.is_none())
            {
                stride.to = self.walker.break_down();
            } else if matches!(symptom.kind, SoundWithoutPicture | BlurryPicture) {
                self.survey.sick_screens.insert(stride.seen.screen.clone());
            }
            return Ok(true);
        }
        if self.walker.atlas.nodes[stride.to].nature == Nature::Lost {
            self.suspect(LostFocus, Sign::NoFocus, place, "nothing has the focus any more", origin);
            return Ok(true);
        }
        if stride.key.is_arrow() && stride.seen.is_gone {
            self.suspect(WrongKey, Sign::Leaves, place, "the app closes", origin);
            return Ok(true);
        }
        if clues.neighbour.is_some() {
            self.survey.aims.insert((stride.from, stride.key), (clues, origin));
        }
        Ok(false)
    }

    /// `is_whole` says that every key was tried on every view.
    pub(crate) fn judge_model(&mut self, is_whole: bool) {
        self.judge_arrows();
        self.judge_ok();
        self.judge_blanks();
        self.judge_traps();
        if is_whole {
            self.judge_unreached();
        } else {
            self.survey.not_checked.insert(UnreachableView);
        }
    }

    /// An edge has no neighbour, and a remembered position still lies the way that the arrow points.
    fn judge_arrows(&mut self) {
        let nodes = self.walker.atlas.nodes.iter().enumerate();
        let by_place: HashMap<_, _> =
            nodes.filter_map(|(id, node)| Some(((node.screen.clone(), node.view()?.id.clone()), id))).collect();
        for ((from, key), (Clues { neighbour, went_astray, is_beside_neighbour, .. }, origin)) in
            self.survey.aims.clone()
        {
            let neighbour = neighbour.unwrap_or_default();
            let atlas = &self.walker.atlas;
            let Some(&beside) = by_place.get(&(atlas.nodes[from].screen.clone(), neighbour.clone())) else { continue };
            let (outcome, name) = (&atlas.nodes[from].outcomes[&key], atlas.nodes[beside].name());
            let back = key.opposite().and_then(|back| atlas.nodes[beside].outcomes.get(&back));
            let (kind, what) = match outcome.targets[..] {
                [to] if to == from
                    && (is_beside_neighbour || back.is_some_and(|back| back.targets.contains(&from)))
                    && !atlas.is_recycled(from) =>
                {
                    (DeadKey, format!("the focus stays, though {name} lies that way"))
                }
                [to] if to != from && went_astray && atlas.nodes[to].screen == atlas.nodes[from].screen => {
                    (WrongKey, format!("the focus goes to {}, though {name} lies that way", atlas.nodes[to].name()))
                }
                _ => continue,
            };
            self.walker.atlas.nodes[from].outcomes.entry(key).or_default().is_faulty = true;
            self.suspect(kind, Sign::Misses(neighbour), (from, Some(key)), &what, origin);
        }
    }

    /// OK is dead on a view if it does nothing there, and something on nearly all that are built alike.
    fn judge_ok(&mut self) {
        let mut families: BTreeMap<_, (Vec<usize>, usize)> = BTreeMap::new();
        for (from, _, to, outcome) in self.walker.atlas.transitions().filter(|(_, key, ..)| *key == Key::Ok) {
            let (dead, alive) = families.entry(self.walker.atlas.nodes[from].family()).or_default();
            if from == to && !outcome.has_changed { dead.push(from) } else { *alive += 1 }
        }
        for (dead, alive) in families.into_values().filter(|(dead, alive)| *alive >= 4 * dead.len()) {
            for from in dead {
                let what = format!("nothing happens, though it works on {alive} views like it");
                self.walker.atlas.nodes[from].outcomes.entry(Key::Ok).or_default().is_faulty = true;
                self.suspect(DeadKey, Sign::NoChange, (from, Some(Key::Ok)), &what, self.survey.arrivals[from].origin);
            }
        }
    }

    /// As when a dialog closes and gives the focus to nobody.
    fn judge_blanks(&mut self) {
        let atlas = &self.walker.atlas;
        let is_lost = |node: usize| {
            atlas.nodes[node].nature == Nature::Blank
                && self.survey.arrivals[node].shows_known_views
                && Key::ARROWS.iter().all(|key| atlas.target(node, *key) == Some(node))
        };
        let ways_in = atlas.edges().filter(|(from, _, to, _)| from != to && is_lost(*to));
        for (from, key, to) in ways_in.map(|(from, key, to, _)| (from, key, to)).collect::<Vec<_>>() {
            let what = "nothing has the focus, and no arrow brings it back";
            self.walker.atlas.nodes[from].outcomes.entry(key).or_default().is_faulty = true;
            self.suspect(LostFocus, Sign::NoFocus, (from, Some(key)), what, self.survey.arrivals[to].origin);
        }
    }

    /// A trap is a part with no way out that is smaller than the part before it; a sign-in screen leads to a larger one.
    fn judge_traps(&mut self) {
        let atlas = &self.walker.atlas;
        let graph = DiGraphMap::<usize, ()>::from_edges(atlas.transitions().map(|(from, _, to, _)| (from, to)));
        let parts = petgraph::algo::kosaraju_scc(&graph);
        let size_of: HashMap<_, _> =
            parts.iter().flat_map(|part| part.iter().map(|node| (*node, part.len()))).collect();
        let mut traps = Vec::new();
        for part in parts.into_iter().map(BTreeSet::from_iter) {
            let is_closed = |node: &usize| {
                let outcomes = &atlas.nodes[*node].outcomes;
                let stays = |key: &Key| {
                    outcomes.get(key).is_some_and(|outcome| {
                        !outcome.targets.is_empty() && outcome.targets.iter().all(|to| part.contains(to))
                    })
                };
                self.options.keys.iter().all(stays)
            };
            let is_blank = part.iter().all(|node| atlas.nodes[*node].view().is_none());
            if !part.iter().all(is_closed) {
                continue;
            }
            let leads_in = |from: usize, to: usize| {
                !part.contains(&from) && part.contains(&to) && (is_blank || size_of[&from] > part.len())
            };
            let way_in = atlas.edges().find(|(from, _, to, outcome)| leads_in(*from, *to) && !outcome.is_faulty);
            traps.extend(way_in.map(|(from, key, to, _)| (from, key, to, part.clone())));
        }
        for (from, key, to, part) in traps {
            let others = if part.len() > 1 { format!(" and {} more", part.len() - 1) } else { String::new() };
            let what = format!("no key leads out of {}{others}", self.walker.atlas.nodes[to].name());
            self.suspect(FocusTrap, Sign::Within(part), (from, Some(key)), &what, self.survey.arrivals[to].origin);
        }
    }

    fn judge_unreached(&mut self) {
        let atlas = &self.walker.atlas;
        let recycled = (0..atlas.nodes.len()).filter(|node| atlas.is_recycled(*node));
        let recycled: BTreeSet<_> = recycled.map(|node| atlas.nodes[node].family().1).collect();
        let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (view, seen_from) in self.survey.declared.values() {
            if view.is_offered && !self.survey.reached.contains(&view.id) && !recycled.contains(&view.kind) {
                families
                    .entry((&atlas.nodes[*seen_from].screen, &view.kind))
                    .or_default()
                    .push((view.clone(), *seen_from));
            }
        }
        for views in families.into_values().collect::<Vec<_>>() {
            let (view, seen_from) = &views[0];
            let others =
                if views.len() > 1 { format!(", nor {} more like it", views.len() - 1) } else { String::new() };
            let what = format!("no key reaches {}{others}", name_of(&view.id, &view.label));
            let aim = self.survey.aims.iter().find(|(_, (clues, _))| clues.neighbour.as_ref() == Some(&view.id));
            let (sign, place, origin) = match aim {
                Some(((from, key), (.., origin))) => (Sign::Misses(view.id.clone()), (*from, Some(*key)), *origin),
                None => (Sign::Offers(view.id.clone()), (*seen_from, None), self.survey.arrivals[*seen_from].origin),
            };
            self.suspect(UnreachableView, sign, place, &what, origin);
        }
    }
}
