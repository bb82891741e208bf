//! A web app as a scenario's [`Driver`]. The probe in its page does the looking; a [`Link`] carries the requests.

mod devtools;
mod folder;
mod health;
mod in_page;
mod remote;

use std::collections::{BTreeMap, BTreeSet};

use relaylab_scenario::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Key as Stroke;
pub use devtools::{DevTools, Site};
pub use in_page::{InPage, Letter, Mailbox};
use remote::KeyMap;

type Result<T> = std::result::Result<T, DriverError>;

const MOST_SYMPTOMS: usize = 100;
const MARKER_SEPARATOR: &str = " | ";
/// As the probe grades a marker that it has seen move.
const PROVEN: u8 = 2;
const LOW_BATTERY: f64 = 0.05;

/// The way to the probe.
pub trait Link {
    /// Loads the app afresh, and answers `request` there.
    fn launch(&mut self, options: &AppOptions, request: &Value) -> Result<Value>;
    /// Presses the keys, and asks until the probe has an answer.
    fn exchange(&mut self, strokes: &[Stroke], request: &Value) -> Result<Value>;
    fn simulate(&mut self, event: PlatformEvent) -> Result<()>;
    fn screenshot(&mut self) -> Result<Screenshot>;
    fn memory(&mut self) -> Result<u64>;
    /// Where the app was kept from going by other means than the probe's.
    fn take_way_out(&mut self) -> Option<String>;
}

#[derive(Clone, Debug, Default)]
pub struct AppOptions {
    pub sensing: Sensing,
    /// The DOM events to report.
    pub events: Vec<String>,
    /// Keep the app on its origin.
    pub is_fenced: bool,
    /// Runs before the app, in each of its pages.
    pub init_script: Option<String>,
}

impl AppOptions {
    pub fn for_scenario(scenario: &Scenario) -> Self {
        let events = scenario.events.iter().cloned().collect();
        Self { sensing: scenario.settings.sensing.clone(), events, ..Self::default() }
    }
}

/// The probe's answer to `observe`.
#[derive(Default, Deserialize)]
struct Sighting {
    observation: Observation,
    /// Random, and new with each load.
    document: String,
    address: String,
    /// Of the page's HTTP response, or 0.
    status: u16,
    was_reloaded: bool,
    is_on_link: bool,
    symptoms: Vec<Symptom>,
    markers: BTreeMap<String, u8>,
}

pub struct WebApp<L> {
    link: L,
    options: AppOptions,
    keys: KeyMap,
    last: Sighting,
    /// The guards that the page has.
    guards: Vec<String>,
    /// From looks of this driver's own, for the next observation.
    unreported: (Vec<String>, bool),
    symptoms: Vec<Symptom>,
    /// Of the present state.
    screenshot: Option<Screenshot>,
    screens_pictured: BTreeSet<String>,
    has_misread: bool,
}

impl<L: Link> WebApp<L> {
    pub fn new(link: L, options: AppOptions) -> Self {
        let (keys, guards, unreported, symptoms, screenshot, screens_pictured) = Default::default();
        let given = options.sensing.markers.iter().flat_map(|markers| markers.split(MARKER_SEPARATOR));
        let last =
            Sighting { markers: given.map(|marker| (marker.trim().into(), PROVEN)).collect(), ..Sighting::default() };
        Self {
            link,
            options,
            keys,
            last,
            guards,
            unreported,
            symptoms,
            screenshot,
            screens_pictured,
            has_misread: false,
        }
    }

    fn request(&self, operation: &str, query: &Query) -> Value {
        let AppOptions { sensing, events, is_fenced, .. } = &self.options;
        let setup = json!({"events": events, "sensing": sensing, "is_fenced": is_fenced, "markers": self.last.markers});
        json!({"operation": operation, "setup": setup, "query": query})
    }

    fn ask<T: DeserializeOwned>(&mut self, operation: &str) -> Result<T> {
        let request = self.request(operation, &Query::default());
        read(self.link.exchange(&[], &request)?)
    }

    /// What it learns of events and misreadings waits in `unreported`.
    fn sight(&mut self, strokes: &[Stroke], may_navigate: bool, query: &Query) -> Result<&Observation> {
        if !strokes.is_empty() && self.guards != query.guards {
            self.link.exchange(&[], &self.request("guard", query))?;
        }
        let mut new: Sighting = read(self.link.exchange(strokes, &self.request("observe", query))?)?;
        let is_same_again = new.address == self.last.address && !may_navigate && !self.last.is_on_link;
        if new.document != self.last.document && !self.last.document.is_empty() && (new.was_reloaded || is_same_again) {
            self.symptoms.push(Symptom { kind: FaultKind::Reboot, detail: "the app started itself again".into() });
        }
        if new.document != self.last.document && new.status >= 400 && !may_navigate {
            let detail = format!(
                "the app ends at {}, which answers {}",
                new.address.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("a page"),
                new.status
            );
            self.symptoms.push(Symptom { kind: FaultKind::Exception, detail });
        }
        self.symptoms.append(&mut new.symptoms);
        self.symptoms.truncate(MOST_SYMPTOMS);
        let seen = &mut new.observation;
        seen.has_changed = seen.has_changed.map(|has_changed| has_changed || new.document != self.last.document);
        seen.clues.way_out = seen.clues.way_out.take().or(self.link.take_way_out());
        seen.clues.is_suspect |= !self.symptoms.is_empty() || !self.screens_pictured.contains(&seen.screen);
        self.unreported.0.append(&mut seen.events);
        self.unreported.1 |= seen.clues.was_misread;
        self.has_misread |= seen.clues.was_misread;
        (self.last, self.guards, self.screenshot) = (new, query.guards.clone(), None);
        Ok(&self.last.observation)
    }

    fn report(&mut self) -> Observation {
        let mut seen = self.last.observation.clone();
        (seen.events, seen.clues.was_misread) = std::mem::take(&mut self.unreported);
        seen
    }

    fn press(&mut self, key: Key, query: &Query) -> Result<()> {
        let strokes = self.keys.strokes(key);
        let settled = Query { wait: Wait::Settled, ..query.clone() };
        let query = if strokes.len() > 1 && query.wait == Wait::No { &settled } else { query };
        let place = |seen: &Observation| (seen.screen.clone(), seen.focus.as_ref().map(|view| view.id.clone()));
        let before = place(&self.last.observation);
        for stroke in strokes {
            let seen = self.sight(std::slice::from_ref(&stroke), key == Key::Back, query)?;
            let has_left = seen.is_gone || seen.clues.way_out.is_some();
            if seen.refused > 0 || seen.has_changed == Some(true) || has_left {
                if key == Key::Back && seen.refused == 0 && (has_left || place(seen) != before) {
                    self.keys.keep_back(stroke);
                }
                break;
            }
        }
        Ok(())
    }

    fn cause(&mut self, event: PlatformEvent) -> Result<()> {
        self.ask::<bool>("begin")?;
        let mut request = self.request("battery", &Query::default());
        request["level"] = match event {
            PlatformEvent::BatteryLow => LOW_BATTERY.into(),
            PlatformEvent::BatteryOk => 1.into(),
            _ => return self.link.simulate(event),
        };
        let unheard =
            format!("cause the event {event}: the app does not call navigator.getBattery(), so it cannot hear");
        read::<bool>(self.link.exchange(&[], &request)?)?.then_some(()).ok_or(DriverError::Unsupported(unheard))
    }
}

fn read<T: DeserializeOwned>(mut reply: Value) -> Result<T> {
    if let Some(error) = reply["error"].as_str() {
        return Err(DriverError::Lab(format!("cannot look at the app's page: {error}")));
    }
    let garbled = |error| DriverError::Lab(format!("the app's page gave a garbled answer: {error}"));
    serde_json::from_value(reply.get_mut("value").map(Value::take).unwrap_or_default()).map_err(garbled)
}

impl<L: Link> Driver for WebApp<L> {
    fn launch(&mut self) -> Result<()> {
        let request = self.request("describe", &Query::default());
        let platform = read(self.link.launch(&self.options, &request)?)?;
        self.keys.adopt(self.options.sensing.remote, platform);
        self.last.document.clear();
        (self.unreported, self.symptoms) = Default::default();
        if !self.sight(&[], true, &Query::default())?.is_gone {
            return Ok(());
        }
        let remedy = match self.last.status {
            413 => "through the relay, a page can have 16 MiB",
            _ => "check the app's address",
        };
        Err(DriverError::Lab(format!("{} gave an error page; {remedy}", self.last.address)))
    }

    fn key(&mut self, key: Key) -> Result<()> {
        self.press(key, &Query::default())
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.sight(&remote::typing(text), false, &Query::default()).map(drop)
    }

    fn simulate(&mut self, event: PlatformEvent) -> Result<()> {
        self.cause(event)
    }

    fn observe(&mut self, query: &Query) -> Result<Observation> {
        self.sight(&[], false, query)?;
        Ok(self.report())
    }

    fn act(&mut self, input: Input<'_>, query: &Query) -> Result<Observation> {
        match input {
            Input::Key(key) => self.press(key, query)?,
            Input::Text(text) => _ = self.sight(&remote::typing(text), false, query)?,
            Input::Simulate(event) => return self.cause(event).and_then(|()| self.observe(query)),
        }
        Ok(self.report())
    }

    fn screenshot(&mut self) -> Result<Screenshot> {
        let shot = self.screenshot.take().map_or_else(|| self.link.screenshot(), Ok)?;
        Ok(self.screenshot.insert(shot).clone())
    }

    fn examine(&mut self) -> Result<Examination> {
        self.examine_health()
    }

    fn declared_views(&mut self) -> Result<Vec<Declared>> {
        self.ask("declare")
    }

    fn learnt_markers(&self) -> Option<String> {
        let proven = self.last.markers.iter().filter(|(_, grade)| **grade == PROVEN).map(|(marker, _)| marker.as_str());
        self.has_misread.then(|| proven.collect::<Vec<_>>().join(MARKER_SEPARATOR))
    }

    fn memory(&mut self) -> Result<u64> {
        self.link.memory()
    }
}
