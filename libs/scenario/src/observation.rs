//! What a driver is asked about an app, and what it answers.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::words;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Query {
    pub wait: Wait,
    /// Screens that must not get an input, because a handler is due first.
    pub guards: Vec<String>,
    pub probes: Vec<Probe>,
    /// Whether [`Observation::clues`] are wanted.
    pub with_clues: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    No,
    /// Until the app has done what the last input set off.
    #[default]
    Settled,
    /// Also for what it has put off for some seconds.
    Patient,
}

/// A question with a yes or no for an answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    /// Whether the focused view matches this selector.
    Focus(String),
    /// Whether any view that matches this selector shows.
    Visible(String),
    /// Whether this text shows.
    Text(String),
    /// Whether the focused view has this text, or lies in or around a view that this selects.
    Around(String),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub screen: String,
    pub focus: Option<View>,
    /// What the app has announced since the last observation.
    pub events: Vec<String>,
    /// One for each probe. With none, the engine compares focus selectors with the view's id, and can ask no more.
    pub answers: Vec<bool>,
    /// How many of the input's last keys or characters a guard held back.
    pub refused: usize,
    /// Whether anything has changed since the last input, if the driver can tell.
    pub has_changed: Option<bool>,
    /// The app has closed, or given way to something else.
    pub is_gone: bool,
    pub clues: Clues,
}

/// Something that can have the focus.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct View {
    /// A selector that matches this view alone.
    pub id: String,
    pub label: String,
    /// What tells it from others that take its place: its text without clocks, or else its picture. May be empty.
    pub content: String,
    /// Shared by views that are built alike, such as the tiles of some rows.
    pub kind: String,
    /// Stays the same while the app keeps the object behind the view; 0 if unknown.
    pub object: u64,
    /// An arrow key brought it into being, as in an endless row.
    pub is_grown: bool,
}

impl View {
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }
}

/// What the explorer wants to know beyond the screen and the focus.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Clues {
    /// The app has work ahead that [`Wait::Patient`] would wait for.
    pub is_busy: bool,
    /// An examination may find something.
    pub is_suspect: bool,
    /// The driver has learnt that it took the wrong view for the focused one before.
    pub was_misread: bool,
    /// The id of the view of the same kind that lies where the last arrow pointed.
    pub neighbour: Option<String>,
    /// Nothing in the app's structure stands between the view and that neighbour.
    pub is_beside_neighbour: bool,
    /// The focus moved, but not the way that the arrow pointed.
    pub went_astray: bool,
    /// With no focus: the view that had it is still in sight.
    pub left_in_sight: bool,
    /// With no focus: what tells this state from others of the screen.
    pub backdrop: String,
    /// Where the app tried to go, and was kept from going.
    pub way_out: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub id: String,
    pub label: String,
    pub kind: String,
    /// A user would take it for something to move to: it is in sight, or in a row with the focus.
    pub is_offered: bool,
}

words! {
    FaultKind, "fault" {
        Halt = "halt",
        Reboot = "reboot",
        BlackScreen = "black-screen",
        SoundWithoutPicture = "sound-without-picture",
        DelayedPicture = "delayed-picture",
        Exception = "exception",
        BlurryPicture = "blurry-picture",
        DeadKey = "dead-key",
        WrongKey = "wrong-key",
        LostFocus = "lost-focus",
        InvisibleFocus = "invisible-focus",
        FocusTrap = "focus-trap",
        UnreachableView = "unreachable-view",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Symptom {
    pub kind: FaultKind,
    pub detail: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Examination {
    pub symptoms: Vec<Symptom>,
    /// What this driver cannot see.
    pub not_checked: Vec<FaultKind>,
    /// What the app threw before any input. Many working apps do, so it is no symptom.
    pub load_exception: Option<String>,
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_gone {
            return f.write_str("that the app has closed");
        }
        write!(f, "screen {:?}, ", self.screen)?;
        match &self.focus {
            None => f.write_str("no focus"),
            Some(view) if view.label.is_empty() => write!(f, "focus {}", view.id),
            Some(view) => write!(f, "focus {} ({:?})", view.id, view.label),
        }
    }
}
