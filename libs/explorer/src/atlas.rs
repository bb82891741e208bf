//! What is known of the app so far: its states, what each key does in each, and the ways between them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use relaylab_scenario::{Key, Observation, View};

use crate::rows::Rows;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Nature {
    Focused(View),
    /// Nothing has the focus, as before the first key or in a player.
    Blank,
    /// The dead ends: no key is tried in them, and no route leads through them.
    Lost,
    Broken,
    Outside,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub screen: String,
    pub nature: Nature,
    pub outcomes: BTreeMap<Key, Outcome>,
    /// Every content that it has been seen with.
    contents: Vec<String>,
    /// When it was last seen: the object behind it, the load, and the epoch.
    last: (u64, u64, u64),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// The latest comes first. Empty for a key that was left out.
    pub targets: Vec<usize>,
    /// The one that it led to first.
    pub first: usize,
    pub ms: f64,
    pub has_changed: bool,
    pub is_faulty: bool,
}

impl Node {
    pub fn view(&self) -> Option<&View> {
        if let Nature::Focused(view) = &self.nature { Some(view) } else { None }
    }

    pub fn is_dead_end(&self) -> bool {
        !matches!(self.nature, Nature::Focused(_) | Nature::Blank)
    }

    /// The screen and the kind of view: what is true of one of these is likely true of the others.
    pub fn family(&self) -> (String, String) {
        (self.screen.clone(), self.view().map(|view| view.kind.clone()).unwrap_or_default())
    }

    pub fn name(&self) -> String {
        self.view()
            .map_or_else(|| format!("the screen {:?}", self.screen), |view| crate::name_of(&view.id, &view.label))
    }
}

/// A stretch in which only arrows were pressed is an epoch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    pub load: u64,
    pub epoch: u64,
    /// The last key was Up or Down.
    pub is_vertical: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Atlas {
    pub nodes: Vec<Node>,
    /// By screen, and by selector or backdrop.
    by_place: HashMap<(String, String), Vec<usize>>,
    /// By group and content.
    by_content: HashMap<((String, String), String), usize>,
    /// The groups whose elements show one thing after another.
    recycling: HashSet<(String, String)>,
}

/// What a view has in common with others: in a list whose rows are reused, and in a row whose elements are.
fn groups_of(screen: &str, view: &View) -> [(String, String); 2] {
    let outer = view.id.rsplit_once(['>', '/']).map_or("", |(outer, _)| outer);
    [view.kind.clone(), format!("{outer}>{}", view.kind)].map(|group| (screen.into(), group))
}

type Expected<'a> = &'a dyn Fn((usize, Key), &Outcome) -> Option<usize>;

impl Atlas {
    pub fn is_recycled(&self, node: usize) -> bool {
        let node = &self.nodes[node];
        node.view().is_some_and(|view| groups_of(&node.screen, view).iter().any(|group| self.recycling.contains(group)))
    }

    fn add(&mut self, place: (String, String), nature: Nature) -> usize {
        let screen = place.0.clone();
        self.nodes.push(Node { screen, nature, outcomes: BTreeMap::new(), contents: Vec::new(), last: (0, 0, 0) });
        self.by_place.entry(place).or_default().push(self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    /// The state of a screen that has no focused view. `name` tells it from others there.
    pub fn state(&mut self, screen: &str, name: &str, nature: Nature) -> usize {
        let place = (screen.to_owned(), format!("({nature:?}) {name}"));
        self.by_place.get(&place).map(|nodes| nodes[0]).unwrap_or_else(|| self.add(place, nature))
    }

    /// The node for what is seen, new if need be. `expected` is where the same key led before.
    ///
    /// A view is its place in the page. Text is a poor identity, so it counts only where arrows alone have put other
    /// content in the same place, or where another element with other content has taken the place.
    pub fn identify(&mut self, seen: &Observation, now: Moment, expected: Option<usize>) -> usize {
        let Some(view) = &seen.focus else { return self.state(&seen.screen, &seen.clues.backdrop, Nature::Blank) };
        let (place, groups) = ((seen.screen.clone(), view.id.clone()), groups_of(&seen.screen, view));
        let here = self.by_place.get(&place).cloned().unwrap_or_default();
        let find = |fits: &dyn Fn(usize, &Node) -> bool| here.iter().copied().rfind(|id| fits(*id, &self.nodes[*id]));
        let same_content = find(&|_, node| view.content.is_empty() || node.contents.contains(&view.content));
        let was_swapped = |node: &Node| node.last.2 == now.epoch && node.contents.iter().any(|old| !old.is_empty());
        let same_object = |node: &Node| (node.last.0, node.last.1) == (view.object, now.load);
        let known = if same_content.is_none() && find(&|_, node| was_swapped(node)).is_some() {
            self.recycling.insert(groups[usize::from(!now.is_vertical)].clone());
            None
        } else {
            same_content.or_else(|| find(&|id, node| same_object(node) || Some(id) == expected))
        };
        let told_by_content = groups.iter().find(|group| self.recycling.contains(group) && !view.content.is_empty());
        let content_in = |group: &(String, String)| (group.clone(), view.content.clone());
        let known = told_by_content.map_or(known, |group| self.by_content.get(&content_in(group)).copied());
        let id = known.unwrap_or_else(|| self.add(place, Nature::Focused(view.clone())));
        groups.iter().for_each(|group| _ = self.by_content.entry(content_in(group)).or_insert(id));
        let node = &mut self.nodes[id];
        node.last = (view.object, now.load, now.epoch);
        if !node.contents.contains(&view.content) {
            node.contents.push(view.content.clone());
        }
        id
    }

    pub fn target(&self, from: usize, key: Key) -> Option<usize> {
        self.nodes[from].outcomes.get(&key)?.targets.first().copied()
    }

    /// The keys to the nearest goal, each with where it should lead. Keys that always do the same are preferred.
    pub fn route(&self, from: usize, is_goal: &dyn Fn(usize) -> bool) -> Option<Vec<(Key, usize)>> {
        let latest = |_, outcome: &Outcome| outcome.targets.first().copied();
        let sure = |press, outcome: &Outcome| {
            latest(press, outcome).filter(|_| outcome.targets.len() == 1 && !outcome.is_faulty)
        };
        self.search(from, is_goal, &sure).or_else(|| self.search(from, is_goal, &latest))
    }

    /// The fewest keys that are likely to lead there after a fresh launch. `replayed` has where keys led in earlier tries.
    pub fn shortest(&self, from: usize, to: usize, replayed: &HashMap<(usize, Key), usize>) -> Option<Vec<Key>> {
        let rows = Rows::of(self);
        let likeliest =
            |press, outcome: &Outcome| replayed.get(&press).copied().or(rows.fresh_target(press.0, outcome));
        let steps = self.search(from, &|node| node == to, &likeliest)?;
        Some(steps.into_iter().map(|(key, _)| key).collect())
    }

    /// `target` says where a key on a node may be counted on to lead.
    fn search(&self, from: usize, is_goal: &dyn Fn(usize) -> bool, target: Expected<'_>) -> Option<Vec<(Key, usize)>> {
        let (mut queue, mut came) = (VecDeque::from([from]), HashMap::from([(from, (from, Key::Ok))]));
        while let Some(node) = queue.pop_front() {
            if is_goal(node) {
                let back =
                    std::iter::successors(Some(node), |node| Some(came[node].0)).take_while(|node| *node != from);
                let mut route: Vec<_> = back.map(|node| (came[&node].1, node)).collect();
                route.reverse();
                return Some(route);
            }
            for (key, outcome) in &self.nodes[node].outcomes {
                let Some(next) = target((node, *key), outcome) else { continue };
                if !self.nodes[next].is_dead_end() && !came.contains_key(&next) {
                    came.insert(next, (node, *key));
                    queue.push_back(next);
                }
            }
        }
        None
    }

    /// Every (from, key, to) seen, those that stay in place too.
    pub fn transitions(&self) -> impl Iterator<Item = (usize, Key, usize, &Outcome)> {
        let outcomes =
            self.nodes.iter().enumerate().flat_map(|(id, node)| node.outcomes.iter().map(move |pair| (id, pair)));
        outcomes.flat_map(|(id, (key, outcome))| outcome.targets.iter().map(move |to| (id, *key, *to, outcome)))
    }

    /// Those that moved the focus or, for a key other than an arrow, changed something.
    pub fn edges(&self) -> impl Iterator<Item = (usize, Key, usize, &Outcome)> {
        self.transitions().filter(|(from, key, to, outcome)| from != to || (outcome.has_changed && !key.is_arrow()))
    }
}
