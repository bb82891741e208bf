//! The map: for each screen its picture, and its views laid out as the arrows lead.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use askama::Template;
use relaylab_scenario::Key;

use crate::{Edge, Model};

const CELL: [i32; 2] = [132, 58];
const PICTURE: [i32; 2] = [416, 234];
const MARGIN: i32 = 20;
const HEADING: i32 = 48;
const LONGEST_NAME: usize = 15;

#[derive(Template, Default)]
#[template(path = "map.svg", escape = "html")]
struct Map<'a> {
    width: i32,
    height: i32,
    panels: Vec<Panel<'a>>,
}

struct Panel<'a> {
    top: i32,
    height: i32,
    name: &'a str,
    screenshot: Option<&'a str>,
    boxes: Vec<Tile>,
    /// The ends of each line, and whether its keys lead both ways.
    lines: Vec<([i32; 4], bool)>,
    exits: String,
}

struct Tile {
    x: i32,
    y: i32,
    class: &'static str,
    name: String,
    title: String,
}

/// Lays out one row after another, each next to one that an arrow leads to it from.
fn lay_out(rows: &BTreeMap<usize, usize>, edges: &HashMap<usize, Vec<&Edge>>) -> BTreeMap<usize, [i32; 2]> {
    let arrows = |node: usize| {
        edges
            .get(&node)
            .into_iter()
            .flatten()
            .filter(|edge| edge.key.is_arrow() && edge.to != edge.from && rows.contains_key(&edge.to))
    };
    let step =
        |key: Key| [[1, 0], [0, 1], [-1, 0], [0, -1]][Key::ARROWS.iter().position(|arrow| *arrow == key).unwrap_or(0)];
    // The views that follow in the same row, until the row ends or comes round.
    let along = |node: usize, keys: [Key; 2]| {
        let (mut seen, mut last) = (HashSet::from([node]), node);
        std::iter::from_fn(move || {
            let edge = arrows(last).find(|edge| keys.contains(&edge.key) && rows[&edge.to] == rows[&node])?;
            last = edge.to;
            seen.insert(last).then_some(edge)
        })
    };
    let (mut cells, mut taken) = (BTreeMap::new(), HashSet::new());
    for root in rows.keys() {
        let below = cells.values().map(|cell: &[i32; 2]| cell[1] + 1).max().unwrap_or(0);
        let mut queue = VecDeque::from([(*root, [0, below], [0, 1])]);
        while let Some((node, mut origin, onward)) = queue.pop_front() {
            if cells.contains_key(&node) {
                continue;
            }
            let head = along(node, [Key::Left, Key::Up]).last().map_or(node, |edge| edge.to);
            let rest = along(head, [Key::Right, Key::Down])
                .zip(1..)
                .map(|(edge, count)| (edge.to, step(edge.key).map(|unit| unit * count)));
            let row: Vec<_> =
                [(head, [0, 0])].into_iter().chain(rest).filter(|(node, _)| !cells.contains_key(node)).collect();
            let at = |origin: [i32; 2], [x, y]: [i32; 2]| [origin[0] + x, origin[1] + y];
            while row.iter().any(|(_, offset)| taken.contains(&at(origin, *offset))) {
                origin = at(origin, onward);
            }
            for (node, offset) in row {
                cells.insert(node, at(origin, offset));
                taken.insert(at(origin, offset));
                let ways = arrows(node).filter(|edge| rows[&edge.to] != rows[&node]);
                queue.extend(ways.map(|edge| (edge.to, at(at(origin, offset), step(edge.key)), step(edge.key))));
            }
        }
    }
    let least = [0, 1].map(|axis| cells.values().map(|cell| cell[axis]).min().unwrap_or(0));
    cells.into_iter().map(|(node, cell)| (node, [cell[0] - least[0], cell[1] - least[1]])).collect()
}

impl Model {
    /// An SVG file that holds its pictures.
    pub fn map(&self) -> String {
        let (mut map, mut edges) = (Map::default(), HashMap::<_, Vec<_>>::new());
        self.edges.iter().for_each(|edge| edges.entry(edge.from).or_default().push(edge));
        let places = self.views.iter().map(|view| (view.id, &*view.screen));
        let screen_of: BTreeMap<_, _> =
            places.chain(self.states.iter().map(|state| (state.id, &*state.screen))).collect();
        let row_of = |id| self.view(id).map_or(id, |view| view.row);
        for screen in &self.screens {
            let members: Vec<_> =
                screen_of.iter().filter(|(_, name)| **name == screen.name).map(|(id, _)| *id).collect();
            let (cells, left) = (
                lay_out(&members.iter().map(|id| (*id, row_of(*id))).collect(), &edges),
                MARGIN * 2 + screen.screenshot.as_ref().map_or(0, |_| PICTURE[0]),
            );
            let middle =
                |node: &usize| cells.get(node).map(|[x, y]| [left + x * CELL[0] + 56, HEADING + y * CELL[1] + 17]);
            let own: Vec<_> = members.iter().flat_map(|node| edges.get(node)).flatten().collect();
            let pairs: BTreeSet<_> =
                own.iter().filter(|edge| edge.key.is_arrow()).map(|edge| (edge.from, edge.to)).collect();
            let line = |(from, to): &(usize, usize)| {
                let ([x1, y1], [x2, y2], is_mutual) = (middle(from)?, middle(to)?, pairs.contains(&(*to, *from)));
                (!is_mutual || from < to).then_some(([x1, y1, x2, y2], is_mutual))
            };
            let exits = own.iter().filter(|edge| !cells.contains_key(&edge.to)).map(|edge| {
                let to = screen_of.get(&edge.to).filter(|name| !name.is_empty());
                format!("{} \u{2192} {}", edge.key, to.map_or_else(|| self.name(edge.to), |name| (*name).into()))
            });
            let boxes: Vec<_> = members.iter().filter_map(|node| Some(self.tile(*node, middle(node)?))).collect();
            let bottom =
                boxes.iter().map(|tile| tile.y + 17).chain(screen.screenshot.as_ref().map(|_| HEADING + PICTURE[1]));
            let height = bottom.max().unwrap_or(HEADING) + MARGIN;
            map.width = boxes.iter().map(|tile| tile.x + 56 + MARGIN).fold(map.width.max(900), i32::max);
            map.panels.push(Panel {
                top: map.height,
                height,
                name: &screen.name,
                screenshot: screen.screenshot.as_deref(),
                boxes,
                lines: pairs.iter().filter_map(line).collect(),
                exits: Vec::from_iter(exits.collect::<BTreeSet<_>>().into_iter().take(8)).join("   \u{b7}   "),
            });
            map.height += height + MARGIN;
        }
        // XML has no way to write control characters.
        map.to_string().replace(|character: char| character.is_control() && character != '\n', " ")
    }

    fn tile(&self, id: usize, [x, y]: [i32; 2]) -> Tile {
        let view = self.view(id);
        let faults: Vec<_> =
            self.faults.iter().filter(|fault| fault.view == id).map(|fault| fault.kind.to_string()).collect();
        let name = match view {
            Some(view) if !view.label.is_empty() => view.label.clone(),
            Some(view) if !view.selector.contains(' ') => view.selector.clone(),
            Some(_) => format!("view {id}"),
            None => self.name(id),
        };
        let name =
            if name.chars().count() > LONGEST_NAME { format!("{name:.0$}\u{2026}", LONGEST_NAME - 1) } else { name };
        let class = match view {
            _ if !faults.is_empty() => "fault",
            _ if id == self.start => "start",
            Some(_) => "view",
            None => "state",
        };
        Tile { x, y, class, name, title: format!("{} {}", self.name(id), faults.join(", ")) }
    }
}
