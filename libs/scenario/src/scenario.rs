//! A scenario after checking, with every file that it includes.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use crate::{Key, PlatformEvent, Probe, Remote, words};

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub settings: Settings,
    /// The first is the one that runs.
    pub files: Vec<File>,
    /// Every event that it waits for or handles.
    pub events: BTreeSet<String>,
}

/// The attributes of the first file's root.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub name: Option<String>,
    /// As written: properties are not expanded, and a path is relative to the file.
    pub app: Option<String>,
    /// The folder that a local app needs, when the scenario runs alone.
    pub root: Option<String>,
    pub log: Option<String>,
    pub detail: Detail,
    pub sensing: Sensing,
}

/// How a web driver reads an app that it cannot read by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Sensing {
    /// A selector of the focused element.
    pub focus: Option<String>,
    /// The classes and attributes that mark the focus, with ` | ` between. Known at once, they need no first move.
    pub markers: Option<String>,
    /// The dotted names of the app's own functions or values.
    pub focus_hook: Option<String>,
    pub screen_hook: Option<String>,
    pub remote: Remote,
}

words! {
    /// How much is logged.
    #[derive(Default)]
    Detail, "detail" {
        /// `log` steps, profiles and the result.
        Results = "results",
        /// Each step too.
        #[default]
        Steps = "steps",
        /// The screen and the focus after each input too.
        States = "states",
    }
}

#[derive(Clone, Debug, Default)]
pub struct File {
    pub name: String,
    pub text: String,
    pub steps: Vec<Step>,
    /// These two hold while its steps run.
    pub delay: Option<Duration>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// An index into [`Scenario::files`].
    pub file: usize,
    pub line: usize,
    /// The whole element, in the file's text.
    pub span: Range<usize>,
    pub instruction: Instruction,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    Launch,
    Key {
        key: Key,
        times: u64,
    },
    Text(String),
    Simulate(PlatformEvent),
    /// A `check` has one condition, and a `wait` any number.
    Await {
        any: Vec<Condition>,
        timeout: Option<Duration>,
    },
    Repeat {
        times: u64,
        steps: Vec<Step>,
    },
    Include(usize),
    On {
        trigger: Trigger,
        steps: Vec<Step>,
    },
    Profile {
        name: String,
        max: Option<Duration>,
        steps: Vec<Step>,
    },
    Speed(Duration),
    Log(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    Screen(String),
    Event(String),
}

/// Holds when all its parts do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Condition(pub Vec<Expectation>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expectation {
    Screen(String),
    Event(String),
    Label(String),
    /// The probe, and the answer that it must get.
    Answer(Probe, bool),
    /// The last input has had an effect.
    Changed,
    /// The app has also done what it had put off for some seconds.
    Idle,
    Healthy,
}

impl Scenario {
    /// Where a step is, and how it is written. Properties are not expanded, so it shows no secret.
    pub fn describe(&self, step: &Step) -> String {
        let file = &self.files[step.file];
        let written = file.text[step.span.clone()].lines().next().unwrap_or_default();
        format!("{}:{}: {written:.160}", file.name, step.line)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |part: &Expectation| match part {
            Expectation::Screen(id) => format!("screen {id:?}"),
            Expectation::Event(id) => format!("the event {id:?}"),
            Expectation::Label(label) => format!("the label {label:?}"),
            Expectation::Answer(Probe::Focus(any), true) if any == "*" => "some focus".into(),
            Expectation::Answer(Probe::Focus(selector), true) => format!("focus {selector}"),
            Expectation::Answer(Probe::Focus(selector), false) => format!("the focus off {selector}"),
            Expectation::Answer(Probe::Visible(selector), true) => format!("{selector} visible"),
            Expectation::Answer(Probe::Visible(selector), false) => format!("{selector} hidden"),
            Expectation::Answer(Probe::Text(text) | Probe::Around(text), _) => format!("the text {text:?}"),
            Expectation::Changed => "a change".into(),
            Expectation::Idle => "an idle app".into(),
            Expectation::Healthy => "no fault".into(),
        };
        f.write_str(&self.0.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Screen(id) => write!(f, "the screen {id:?}"),
            Self::Event(id) => write!(f, "the event {id:?}"),
        }
    }
}
