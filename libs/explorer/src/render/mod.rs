//! The model for people: a summary, a graph for Graphviz, a map and a page.

mod map;

use askama::Template;

use crate::{Fault, Model, Stop, name_of};

const MOST_LISTED: usize = 5;

impl Fault {
    pub fn spelt_keys(&self) -> String {
        if self.keys.is_empty() {
            "none".into()
        } else {
            self.keys.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
        }
    }
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    model: &'a Model,
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MOST_LISTED);
    let list = items.take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{list} and {more} more") } else { list }
}

impl Model {
    /// Each line's heading and text. Faults are not among them.
    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let (views, edges, screens) = (self.views.len(), self.edges.len(), self.screens.len());
        let stopped = match self.stopped {
            Stop::Complete => "when every key had been tried on every view",
            Stop::Iterations => "at the limit of iterations",
            Stop::Views => "at the limit of views",
            Stop::Time => "at the limit of time",
            Stop::EndlessRows => "at the limit for endless rows",
            Stop::Trouble => "early",
        };
        let mut lines = vec![
            ("Model", format!("views: {views}, edges: {edges}, screens: {screens}")),
            ("Cost", format!("presses: {}, loads: {}, time: {:.1} s", self.presses, self.loads, self.seconds)),
            ("Stopped", stopped.into()),
        ];
        if let Some(farthest) = self.views.iter().max_by_key(|view| view.iteration) {
            let mean = self.views.iter().map(|view| f64::from(view.iteration)).sum::<f64>() / views as f64;
            lines.push((
                "Reach",
                format!("{mean:.1} presses on average; {} to {}", farthest.iteration, farthest.name()),
            ));
        }
        let mut slowest: Vec<_> = self.edges.iter().collect();
        slowest.sort_by(|a, b| b.ms.total_cmp(&a.ms));
        let slowest =
            slowest.iter().take(3).map(|edge| format!("{} on {} ({:.0} ms)", edge.key, self.name(edge.from), edge.ms));
        lines.push(("Slowest", listed(slowest)));
        let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        lines.extend(self.memory.map(|[start, end]| {
            ("Memory", format!("{:.1} MiB at the start, {:.1} MiB after the search", mebibytes(start), mebibytes(end)))
        }));
        lines.push(("Not reached", listed(self.unreachable.iter().map(|view| name_of(&view.selector, &view.label)))));
        lines.push(("Not checked", self.not_checked.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")));
        lines
            .extend(self.unconfirmed.iter().map(|fault| ("Unconfirmed", format!("{}: {}", fault.kind, fault.message))));
        lines.extend(self.notes.iter().map(|note| ("Note", note.clone())));
        lines.retain(|(_, text)| !text.is_empty());
        lines
    }

    pub fn dot(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
        };
        let mut dot = String::from("digraph app {\n  node [shape=box, style=rounded];\n");
        let nodes = self
            .views
            .iter()
            .map(|view| (view.id, &view.screen))
            .chain(self.states.iter().map(|state| (state.id, &state.screen)));
        for (id, screen) in nodes {
            let colour = if self.faults.iter().any(|fault| fault.view == id) { ", color=red" } else { "" };
            let node = format!("{id} [label={}{colour}]", quoted(&self.name(id)));
            dot += &format!(
                "  subgraph {} {{ label={}; {node}; }}\n",
                quoted(&format!("cluster_{screen}")),
                quoted(screen)
            );
        }
        self.edges
            .iter()
            .for_each(|edge| dot += &format!("  {} -> {} [label=\"{}\"];\n", edge.from, edge.to, edge.key));
        dot + "}\n"
    }

    /// One page, with no scripts.
    pub fn html(&self) -> String {
        Page { model: self }.to_string()
    }
}
