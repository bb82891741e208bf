//! Rows of views, and where a key leads after a fresh launch, when no row remembers a position yet.

use std::collections::{HashMap, HashSet};

use petgraph::unionfind::UnionFind;
use relaylab_scenario::Key;

use crate::atlas::{Atlas, Outcome};

#[derive(Default)]
pub(crate) struct Rows {
    /// For each node, the first found of its row; or of its column, if it is alone in its row.
    pub entrances: Vec<usize>,
    remembering: HashSet<usize>,
}

impl Rows {
    pub fn of(atlas: &Atlas) -> Self {
        let (nodes, mut chains) = (&atlas.nodes, UnionFind::new(atlas.nodes.len()));
        let only = |node: usize, key: Key| {
            nodes[node].outcomes.get(&key).filter(|outcome| outcome.targets.len() == 1).map(|outcome| outcome.first)
        };
        let beside = |node: usize, key: Key| {
            only(node, key).filter(|next| {
                *next != node
                    && nodes[*next].family() == nodes[node].family()
                    && key.opposite().and_then(|back| only(*next, back)) == Some(node)
            })
        };
        let is_alone = |node: usize| beside(node, Key::Right).or(beside(node, Key::Left)).is_none();
        for node in 0..nodes.len() {
            let below = || beside(node, Key::Down).filter(|below| is_alone(node) && is_alone(*below));
            beside(node, Key::Right).or_else(below).inspect(|next| _ = chains.union(node, *next));
        }
        let mut firsts = HashMap::new();
        let entrances: Vec<_> = (0..nodes.len()).map(|node| *firsts.entry(chains.find(node)).or_insert(node)).collect();
        let varying = atlas.transitions().filter(|(.., outcome)| outcome.targets.len() > 1);
        let remembering = varying.filter(|(_, key, ..)| key.is_arrow()).map(|(_, _, to, _)| entrances[to]).collect();
        Self { entrances, remembering }
    }

    /// A row is first entered where it begins. What else a key did first is the best guess.
    pub fn fresh_target(&self, from: usize, outcome: &Outcome) -> Option<usize> {
        let entrance = self.entrances.get(outcome.first).filter(|entrance| self.remembering.contains(entrance));
        let entered = entrance.filter(|entrance| self.entrances.get(from) != Some(entrance));
        outcome.targets.first().map(|_| entered.copied().unwrap_or(outcome.first))
    }
}
