//! The rules that always hold, as checks of a report against what was seen from outside.

use std::collections::{BTreeMap, BTreeSet};

use relaylab_protocol::Event;
use serde_json::Value;

use crate::schedule::{BROWSER, Fault, PARTNER, Schedule, Target};
use crate::wire::Events;
use crate::workload::{Kind, Pack, Unit};

#[derive(Debug)]
pub struct Reported {
    device: String,
    test: String,
    pub status: String,
    message: String,
    /// The device and the status of each attempt, this one included.
    attempts: Vec<(String, String)>,
}

/// A result that the relay said was durable.
#[derive(Debug)]
pub struct Acknowledged {
    device: String,
    unit: usize,
    case: Option<String>,
    status: String,
}

pub struct Evidence {
    exit_code: Option<i32>,
    /// The report of the harness that followed the run, and that of one which asked after a last power cut.
    watched: Value,
    stored: Value,
    pub results: Vec<Reported>,
    pub acknowledged: Vec<Acknowledged>,
    executions: String,
    pub logs: String,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Evidence {
    pub fn new(
        exit_code: Option<i32>,
        watched: Value,
        stored: Value,
        feed: &[Value],
        events: &Events,
        executions: String,
        logs: String,
    ) -> Self {
        let reported = |result: &Value| {
            let attempts = result["earlier_attempts"].as_array().into_iter().flatten().chain([result]);
            let attempts = attempts.map(|attempt| (text(&attempt["device"]), text(&attempt["status"]))).collect();
            let [device, test, status, message] = ["device", "test", "status", "message"].map(|key| text(&result[key]));
            Reported { device, test, status, message, attempts }
        };
        let results = stored["results"].as_array().unwrap().iter().map(reported).collect();
        let claim = |entry: &Value| (text(&entry["claimed"]["job"]), text(&entry["claimed"]["device"]));
        let (devices, mut acknowledged, mut unit) = (feed.iter().map(claim).collect::<BTreeMap<_, _>>(), Vec::new(), 0);
        for ((job, _), event) in events {
            match event {
                Event::Started { unit: started, .. } => unit = *started as usize,
                Event::Result(outcome) if !outcome.device_fault => acknowledged.push(Acknowledged {
                    device: devices.get(job).cloned().unwrap_or_default(),
                    unit,
                    case: outcome.case.clone(),
                    status: text(&serde_json::to_value(outcome.status).unwrap()),
                }),
                _ => {}
            }
        }
        Self { exit_code, watched, stored, results, acknowledged, executions, logs }
    }

    fn executed(&self, device: &str, unit: &Unit, what: &str) -> usize {
        self.executions.lines().filter(|line| *line == format!("{device} {} {what}", unit.name)).count()
    }

    /// The calls that the partner has served, each as its test's name and a number of its own.
    fn partner_calls(&self) -> impl Iterator<Item = &str> {
        self.executions.lines().filter_map(|line| line.strip_prefix(PARTNER)?.strip_prefix(' '))
    }

    fn of<'a>(&'a self, unit: &'a Unit, device: Option<&'a str>) -> impl Iterator<Item = &'a Reported> {
        self.results.iter().filter(move |result| {
            result.test.split('/').next() == Some(&unit.name) && device.is_none_or(|device| result.device == device)
        })
    }
}

impl Reported {
    fn is_unjudged(&self) -> bool {
        ["error", "not_run"].contains(&&*self.status)
    }
}

/// Says, a line each, how rules were broken.
pub fn broken(schedule: &Schedule, evidence: &Evidence) -> Vec<String> {
    let rules = [
        the_verdict_follows,
        every_test_is_accounted_for,
        nothing_counts_twice,
        nothing_is_lost,
        outages_are_free,
        one_device_is_updated_first,
    ];
    rules.iter().flat_map(|rule| rule(schedule, evidence)).collect()
}

fn the_verdict_follows(_: &Schedule, evidence: &Evidence) -> Vec<String> {
    let (verdict, code) = if evidence.results.iter().any(|result| result.status == "failed") {
        ("failed", 1)
    } else if evidence.results.iter().any(Reported::is_unjudged) {
        ("error", 3)
    } else {
        ("passed", 0)
    };
    let mut broken = Vec::new();
    if evidence.stored["verdict"] != verdict || evidence.exit_code != Some(code) {
        broken.push(format!("{verdict} came out as {} and {:?}", evidence.stored["verdict"], evidence.exit_code));
    }
    if ["verdict", "summary", "results"].iter().any(|key| evidence.watched[key] != evidence.stored[key]) {
        broken.push("the report changed after the run had ended".into());
    }
    broken
}

/// No false green, and no false red either: a test has its true status, or the lab admits that it could not judge.
fn every_test_is_accounted_for(schedule: &Schedule, evidence: &Evidence) -> Vec<String> {
    let places: Vec<_> = if schedule.is_sharded { vec![None] } else { schedule.devices().map(Some).collect() };
    let mut broken = Vec::new();
    for (unit, device) in schedule.units.iter().flat_map(|unit| places.iter().map(move |device| (unit, *device))) {
        let (truth, results): (BTreeMap<_, _>, Vec<_>) = (unit.truth().collect(), evidence.of(unit, device).collect());
        let judged: Vec<_> = results.iter().filter(|result| !result.is_unjudged()).collect();
        if device == Some(BROWSER) && unit.kind.is_command() {
            if results.len() != 1 || judged.iter().any(|result| result.status != "skipped") {
                broken.push(format!("a browser has {results:?} for the command {}", unit.name));
            }
            continue;
        }
        for result in &judged {
            let has_run = match unit.kind {
                Kind::ExitCode | Kind::ServedCommand => evidence.executed(&result.device, unit, "end") > 0,
                Kind::Tap | Kind::Update | Kind::VerifiedUpdate => evidence.executed(&result.device, unit, "start") > 0,
                Kind::Partnered => {
                    let calls = evidence.partner_calls().filter(|call| call.split(' ').next() == Some(&result.test));
                    calls.count()
                        >= evidence
                            .results
                            .iter()
                            .filter(|other| other.test == result.test && !other.is_unjudged())
                            .count()
                }
                Kind::Script | Kind::ServedScript => true,
            };
            if !has_run || truth.get(&result.test) != Some(&&*result.status) {
                broken.push(format!("untrue: {result:?}"));
            }
        }
        if judged.len() == results.len() && judged.len() < truth.len() {
            broken.push(format!("tests of {} are missing on {device:?}, and nothing says so", unit.name));
        }
    }
    let silent = evidence.results.iter().filter(|result| result.is_unjudged() && result.message.is_empty());
    broken.into_iter().chain(silent.map(|result| format!("no reason is given for {result:?}"))).collect()
}

fn nothing_counts_twice(schedule: &Schedule, evidence: &Evidence) -> Vec<String> {
    let (mut seen, mut broken) = (BTreeSet::new(), Vec::new());
    for result in evidence.results.iter().filter(|result| !result.is_unjudged()) {
        if !seen.insert((&result.test, (!schedule.is_sharded).then_some(&result.device))) {
            broken.push(format!("reported twice: {result:?}"));
        }
    }
    for (unit, device) in schedule.units.iter().flat_map(|unit| schedule.devices().map(move |device| (unit, device))) {
        // A shard whose device was lost is given out once more.
        let most = 1 + usize::from(schedule.is_sharded && schedule.has_short_lease);
        if evidence.executed(device, unit, "start") > most {
            broken.push(format!("{device} executed {} again", unit.name));
        }
    }
    let mut calls = BTreeSet::new();
    let repeated = evidence.partner_calls().filter(|call| !calls.insert(*call));
    broken.extend(repeated.map(|call| format!("the partner served {call} again")));
    broken
}

fn nothing_is_lost(schedule: &Schedule, evidence: &Evidence) -> Vec<String> {
    let is_kept = |sent: &&Acknowledged| {
        let unit = &schedule.units[sent.unit];
        let test = sent.case.as_ref().map_or(unit.name.clone(), |case| format!("{}/{case}", unit.name));
        let attempt = (sent.device.clone(), sent.status.clone());
        evidence.results.iter().any(|result| result.test == test && result.attempts.contains(&attempt))
    };
    let lost = evidence.acknowledged.iter().filter(|sent| !is_kept(sent));
    lost.map(|sent| format!("acknowledged, and lost: {sent:?}")).collect()
}

/// Within the lease, only a crash costs anything. A device's own costs the unit that it was in, and so does the
/// relay's if that unit had test servers. The partner's costs the units that need it, and the relay's ends an OTA run.
fn outages_are_free(schedule: &Schedule, evidence: &Evidence) -> Vec<String> {
    let (relay_crashes, partner_crashes) = (schedule.crashes(Target::Relay), schedule.crashes(Target::Agent(PARTNER)));
    let says = |device: &str, text: &str| {
        evidence.results.iter().any(|result| result.device == device && result.message.contains(text))
    };
    let was_stopped = relay_crashes > 0 && schedule.devices().any(|device| says(device, "interrupted during an OTA"));
    let cost = |device| {
        let had_no_room = schedule.count(Fault::FullDisk(Target::Agent(PARTNER))) > 0 && says(device, "No space left");
        let has_lost_partner = (partner_crashes > 0 || had_no_room) && says(device, "the partner `peer` was lost");
        let is_lost = |unit: &&Unit| {
            evidence.of(unit, Some(device)).any(Reported::is_unjudged)
                && !(has_lost_partner && unit.kind == Kind::Partnered)
        };
        let lost: Vec<_> = schedule.units.iter().filter(is_lost).map(|unit| &unit.name).collect();
        let target = Target::device(device);
        let most = match schedule.pack {
            Pack::Plain => schedule.crashes(target),
            Pack::Distributed => schedule.crashes(target) + relay_crashes,
            // A step that the agent's crash broke off is run again.
            Pack::Ota(_) => 0,
        };
        // A device with no room for the pack says so.
        let has_no_room = schedule.count(Fault::FullDisk(target)) > 0 && says(device, "No space left");
        let is_excused = schedule.has_short_lease || has_no_room || was_stopped;
        let reasons = || {
            let unjudged = evidence.results.iter().filter(|result| result.device == device && result.is_unjudged());
            unjudged.map(|result| &result.message).collect::<BTreeSet<_>>()
        };
        (lost.len() > most && !is_excused).then(|| format!("{device} lost {lost:?}: {:?}", reasons()))
    };
    schedule.devices().filter_map(cost).collect()
}

/// The second device gets no update until the first has had its last.
fn one_device_is_updated_first(schedule: &Schedule, evidence: &Evidence) -> Vec<String> {
    let mut turns: Vec<_> = evidence.executions.lines().filter_map(|line| line.split(' ').next()).collect();
    turns.dedup();
    let is_broken = matches!(schedule.pack, Pack::Ota(_)) && turns.len() > 2;
    Vec::from_iter(is_broken.then(|| format!("devices were updated side by side: {turns:?}")))
}
