//! What a seed decides: the lab's shape, the pack, and which faults strike when.

use std::time::Duration;

use crate::wire::Weather;
use crate::workload::{self, Pack, Unit};

pub const AGENTS: [&str; 2] = ["box-1", "box-2"];
pub const PARTNER: &str = "helper";
pub const BROWSER: &str = "tv";
pub const SHORT_LEASE: Duration = Duration::from_secs(2);
const FAULTS: usize = 5;
const ON_A_MACHINE: [fn(Target) -> Fault; 4] = [Fault::Kill, Fault::Pause, Fault::FullDisk, Fault::PowerCut];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Relay,
    Nginx,
    Database,
    Agent(&'static str),
    Browser,
}

impl Target {
    pub fn device(name: &'static str) -> Self {
        if name == BROWSER { Self::Browser } else { Self::Agent(name) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill(Target),
    Pause(Target),
    FullDisk(Target),
    PowerCut(Target),
    Traffic(Weather),
    Clock(&'static str, u16),
}

impl Fault {
    pub fn kind(self) -> String {
        AGENTS.iter().fold(format!("{self:?}"), |name, agent| name.replace(&format!("{agent:?}"), "_"))
    }
}

#[derive(Debug)]
pub struct Step {
    pub fault: Fault,
    pub from: Duration,
    pub until: Duration,
}

#[derive(Debug)]
pub struct Schedule {
    pub seed: u64,
    pub pack: Pack,
    pub has_postgres: bool,
    pub is_sharded: bool,
    pub has_browser: bool,
    /// Some faults then outlast the lease, and devices are lost.
    pub has_short_lease: bool,
    /// The year on each agent's clock when it first starts, if not this one.
    pub years: [Option<u16>; 3],
    pub steps: Vec<Step>,
    pub units: Vec<Unit>,
}

impl Schedule {
    pub fn generate(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        // The periods share no factor, so that every shape meets every other.
        let pack = match seed % 7 {
            2 | 5 => Pack::Distributed,
            1 => Pack::Ota("hawkbit"),
            6 => Pack::Ota("mender"),
            _ => Pack::Plain,
        };
        let (is_sharded, has_short_lease) = (seed % 3 == 1, seed % 4 == 3);
        let has_browser = seed % 5 == 2 && !matches!(pack, Pack::Ota(_));
        let has_postgres = [1, 3, 5].contains(&(seed % 11));
        let years = [(); 3].map(|()| random.choice([None, Some(1970), Some(2099)]).unwrap());
        let (mut steps, longest_ms) = (Vec::<Step>::new(), if has_short_lease { 3500 } else { 1200 });
        while steps.len() < FAULTS {
            let fault = match steps.len() {
                0 if has_postgres => random.choice([Fault::Kill, Fault::Pause]).unwrap()(Target::Database),
                1 if pack == Pack::Distributed => random.choice(ON_A_MACHINE).unwrap()(Target::Agent(PARTNER)),
                _ => choose_fault(&mut random, has_browser),
            };
            let from = Duration::from_millis(random.u64(..2500));
            let step = Step { fault, from, until: from + Duration::from_millis(random.u64(..longest_ms)) };
            let clashes = |other: &Step| {
                let overlap = other.from <= step.until && step.from <= other.until;
                overlap && (excludes(fault, other.fault) || excludes(other.fault, fault))
            };
            if !steps.iter().any(clashes) {
                steps.push(step);
            }
        }
        let units = workload::generate(&mut random, pack);
        Self { seed, pack, has_postgres, is_sharded, has_browser, has_short_lease, years, steps, units }
    }

    /// The native ones, with the partner.
    pub fn agents(&self) -> impl Iterator<Item = &'static str> {
        AGENTS.into_iter().chain((self.pack == Pack::Distributed).then_some(PARTNER))
    }

    /// Those under test.
    pub fn devices(&self) -> impl Iterator<Item = &'static str> {
        AGENTS.into_iter().chain(self.has_browser.then_some(BROWSER))
    }

    /// How often it dies with what it was doing.
    pub fn crashes(&self, target: Target) -> usize {
        self.count(Fault::Kill(target)) + self.count(Fault::PowerCut(target))
    }

    pub fn count(&self, fault: Fault) -> usize {
        self.steps.iter().filter(|step| step.fault == fault).count()
    }
}

/// Faults overlap, except on one target. And a browser that starts needs the relay, to load the agent's page,
/// as both it and a relay that starts need the database.
fn excludes(fault: Fault, other: Fault) -> bool {
    let starts_a_browser = fault == Fault::Kill(Target::Browser);
    let starts_a_relay = matches!(fault, Fault::Kill(Target::Relay) | Fault::PowerCut(Target::Relay));
    struck(fault) == struck(other)
        || starts_a_browser && matches!(struck(other), None | Some(Target::Relay | Target::Database))
        || starts_a_relay && struck(other) == Some(Target::Database)
}

/// `None` for the wire.
fn struck(fault: Fault) -> Option<Target> {
    match fault {
        Fault::Kill(target) | Fault::Pause(target) | Fault::FullDisk(target) | Fault::PowerCut(target) => Some(target),
        Fault::Clock(agent, _) => Some(Target::Agent(agent)),
        Fault::Traffic(_) => None,
    }
}

fn choose_fault(random: &mut fastrand::Rng, has_browser: bool) -> Fault {
    use Weather::*;
    let agent = random.choice(AGENTS).unwrap();
    let mut faults = vec![Fault::Kill(Target::Nginx), Fault::Clock(agent, random.choice([1970, 2099]).unwrap())];
    faults.extend([LosesRequests, LosesAnswers, CutsAnswersShort, Delays, Duplicates].map(Fault::Traffic));
    for target in [Target::Relay, Target::Agent(agent)] {
        faults.extend(ON_A_MACHINE.map(|fault| fault(target)));
    }
    if has_browser {
        faults.extend([Fault::Kill(Target::Browser), Fault::Pause(Target::Browser)].repeat(3));
    }
    random.choice(faults).unwrap()
}
