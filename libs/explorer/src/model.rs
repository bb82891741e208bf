//! The model of an app, as users get it in JSON.

use relaylab_scenario::{FaultKind, Key};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Model {
    pub format: u32,
    pub app: String,
    pub keys: Vec<Key>,
    pub stopped: Stop,
    /// Why the result cannot be trusted to be whole.
    pub trouble: Option<String>,
    pub presses: u64,
    pub loads: u64,
    pub seconds: f64,
    /// The id of the view or state that the search began from.
    pub start: usize,
    pub views: Vec<View>,
    /// Where nothing has the focus. Their ids and those of views are one series.
    pub states: Vec<State>,
    pub edges: Vec<Edge>,
    pub faults: Vec<Fault>,
    /// Seen once, and not again when replayed.
    pub unconfirmed: Vec<Fault>,
    /// Declared by the app, and never focused.
    pub unreachable: Vec<Unreached>,
    pub not_checked: Vec<FaultKind>,
    /// What the search left out, and why.
    pub notes: Vec<String>,
    /// The app's heap in bytes, at the start and after the search.
    pub memory: Option<[u64; 2]>,
    pub screens: Vec<Screen>,
}

impl Model {
    pub const FORMAT: u32 = 1;

    pub fn view(&self, id: usize) -> Option<&View> {
        self.views.binary_search_by_key(&id, |view| view.id).ok().map(|index| &self.views[index])
    }

    /// How a view or a state is called in messages.
    pub fn name(&self, id: usize) -> String {
        let view = self.view(id).map(View::name);
        let state = || self.states.iter().find(|state| state.id == id).map(|state| format!("({})", state.what));
        view.or_else(state).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Every key was tried on every view.
    #[default]
    Complete,
    Iterations,
    Views,
    Time,
    /// Complete, but for rows that never end.
    EndlessRows,
    Trouble,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub id: usize,
    pub screen: String,
    pub selector: String,
    pub label: String,
    /// Its element stands for other views too, so only the label tells it from them.
    pub is_recycled: bool,
    /// Its key distance from the start: the presses that reach it, and the iteration that adds it.
    pub iteration: u32,
    /// Shared by the views of one row, or of one column of single views.
    pub row: usize,
}

impl View {
    pub fn name(&self) -> String {
        name_of(&self.selector, &self.label)
    }
}

/// A selector of the page's structure says little to a reader, so the label goes first there.
pub(crate) fn name_of(selector: &str, label: &str) -> String {
    match (label.is_empty(), selector.contains(":nth-of-type") || selector.starts_with('/')) {
        (true, _) => selector.replace(":nth-of-type", "").replace(" > ", ">"),
        (false, true) => format!("\"{label:.40}\""),
        (false, false) => format!("{selector} \"{label:.40}\""),
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub id: usize,
    pub screen: String,
    /// `no focus`, `lost focus`, `broken` or `outside the app`.
    pub what: String,
}

/// A key that did something. One whose result depends on history has an edge for each result seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edge {
    pub from: usize,
    pub key: Key,
    pub to: usize,
    /// From the press until the app had settled.
    pub ms: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// From a fresh launch.
    pub keys: Vec<Key>,
    pub message: String,
    /// The view at which the last key was pressed.
    pub view: usize,
    /// In how many places it was seen.
    pub count: u32,
    /// A scenario that fails while the fault is there.
    pub scenario: String,
    /// A `data:` URL.
    pub screenshot: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unreached {
    pub screen: String,
    pub selector: String,
    pub label: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Screen {
    pub name: String,
    /// A `data:` URL.
    pub screenshot: Option<String>,
}
