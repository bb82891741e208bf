//! The TV explorer: walks an app with the keys of a remote control, models it, finds faults and writes tests.

mod atlas;
mod compare;
mod confirm;
mod findings;
mod generate;
mod model;
mod oracle;
mod render;
mod repair;
mod rows;
mod search;
mod walker;

use std::time::{Duration, Instant};

use relaylab_scenario::{Driver, DriverError, Key, Sensing};

pub use compare::differences;
pub use generate::{Coverage, Suite, expectation};
pub use model::*;
pub use repair::Repair;
use walker::Walker;

#[derive(Clone, Debug)]
pub struct Options {
    pub keys: Vec<Key>,
    /// A selector of the view to start from.
    pub start: Option<String>,
    /// Selectors or labels of views on which OK is never pressed.
    pub avoid: Vec<String>,
    /// The greatest key distance from the start.
    pub iterations: Option<u32>,
    pub views: usize,
    /// For the search. Confirming its faults takes more.
    pub time: Duration,
    /// The attributes that the scenarios written get, such as `app`.
    pub header: Vec<(String, String)>,
    pub sensing: Sensing,
}

impl Default for Options {
    fn default() -> Self {
        let keys = Key::NAVIGATION.into();
        let (start, avoid, iterations, header, sensing) = Default::default();
        Self { keys, start, avoid, iterations, views: 5000, time: Duration::from_secs(600), header, sensing }
    }
}

/// Why the explorer cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum ExploreError {
    #[error(transparent)]
    Driver(#[from] DriverError),
    #[error("it was stopped before it was done")]
    Interrupted,
    #[error("no key reaches the start view {0}; check the selector")]
    NoStart(String),
}

type Result<T, E = ExploreError> = std::result::Result<T, E>;

pub struct Explorer<'a> {
    walker: Walker<'a>,
    options: Options,
    started: Instant,
    survey: search::Survey,
}

impl<'a> Explorer<'a> {
    pub fn new(driver: &'a mut dyn Driver, options: Options, is_interrupted: &'a dyn Fn() -> bool) -> Self {
        let walker = Walker::new(driver, options.avoid.clone(), is_interrupted);
        Self { walker, options, started: Instant::now(), survey: Default::default() }
    }

    /// The error is that of an app that never came up. Later trouble is in [`Model::trouble`].
    pub fn explore(&mut self) -> Result<Model> {
        self.walker.launch()?;
        let searched = self.search();
        self.options.sensing.markers = self.walker.driver.learnt_markers();
        let mut model = self.findings(*searched.as_ref().unwrap_or(&Stop::Trouble));
        let confirmed = searched.and_then(|_| self.confirm_suspects(&mut model));
        model.unconfirmed.extend(
            self.survey.suspects.iter().filter(|suspect| !suspect.is_settled).map(|suspect| self.fault(suspect)),
        );
        model.trouble = confirmed.err().map(|error| error.to_string()).or(self.doubt(&model).map(String::from));
        (model.presses, model.loads) = (self.walker.presses, self.walker.loads);
        model.seconds = (self.started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
        Ok(model)
    }

    /// Why finding no fault would prove nothing.
    fn doubt(&self, model: &Model) -> Option<&'static str> {
        let Options { keys, sensing, .. } = &self.options;
        if model.views.is_empty() {
            return Some(match (model.stopped, sensing) {
                (Stop::Time | Stop::Views | Stop::Iterations, _) => "a limit was reached before any view had the focus",
                _ if !keys.iter().any(|key| key.is_arrow()) => "no view ever had the focus; add the arrow keys",
                (_, Sensing { focus: None, focus_hook: None, .. }) => {
                    "no view ever had the focus; name it with a focus selector or hook"
                }
                _ => "the focus selector or hook never gave a view; check it",
            });
        }
        if sensing.screen_hook.is_some() && model.views.iter().all(|view| view.screen.is_empty()) {
            return Some("the screen hook never gave a screen; check it");
        }
        (self.walker.presses == 0).then_some("it stopped before any key was pressed; raise its limits")
    }

    fn document(&self, name: &str, steps: &relaylab_scenario::Writer) -> String {
        let header = self.options.header.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let delay =
            if self.walker.pace.is_zero() { String::new() } else { format!("{}ms", self.walker.pace.as_millis()) };
        steps.document(
            &Vec::from_iter([("name", name), ("delay", &delay)].into_iter().chain(header)),
            &self.options.sensing,
        )
    }
}
