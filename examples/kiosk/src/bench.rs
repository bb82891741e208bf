//! All that the machine needs to be driven by scenarios. Without the feature `bench`, none of it is compiled.

use std::sync::{Arc, Mutex, MutexGuard};

use relaylab_scenario::{Bench, BenchConfig, Driver, DriverError, Key, Observation, PlatformEvent, Query, View};

use crate::machine::{Machine, Screen, TICKETS};

struct MachineDriver {
    machine: Arc<Mutex<Machine>>,
    events: Vec<String>,
}

impl MachineDriver {
    fn machine(&self) -> Result<MutexGuard<'_, Machine>, DriverError> {
        self.machine.lock().map_err(|_| DriverError::Crashed("it panicked".into()))
    }
}

impl Driver for MachineDriver {
    fn launch(&mut self) -> Result<(), DriverError> {
        *self.machine()? = Machine::default();
        Ok(())
    }

    fn key(&mut self, key: Key) -> Result<(), DriverError> {
        self.machine()?.press(&key.to_string());
        Ok(())
    }

    fn simulate(&mut self, event: PlatformEvent) -> Result<(), DriverError> {
        if event != PlatformEvent::BatteryLow {
            return Err(DriverError::cannot_cause(event));
        }
        self.machine()?.warns_of_battery = true;
        self.events.push(event.to_string());
        Ok(())
    }

    fn observe(&mut self, _: &Query) -> Result<Observation, DriverError> {
        let events = std::mem::take(&mut self.events);
        let machine = self.machine()?;
        let (id, label) = TICKETS[machine.choice];
        let screen = match machine.screen {
            _ if machine.warns_of_battery => "low-battery",
            Screen::Menu => "menu",
            Screen::Ticket => "ticket",
        };
        let focus = Some(View { label: label.into(), ..View::new(id) });
        Ok(Observation { screen: screen.into(), focus, events, ..Observation::default() })
    }
}

/// Answers with the function that is to hear the user's keys. The keys `hash star 3 4 hash` run `bench/master.xml`.
pub fn start(machine: Arc<Mutex<Machine>>) -> std::io::Result<impl FnMut(&str)> {
    let trigger = vec![Key::Hash, Key::Star, Key::Digit3, Key::Digit4, Key::Hash];
    let mut bench =
        Bench::start(BenchConfig { folder: "bench".into(), trigger }, MachineDriver { machine, events: Vec::new() })?;
    Ok(move |name: &str| {
        if let Some(Ok(conclusion)) = name.parse().ok().and_then(|key| bench.on_key(key)).map(|running| running.join())
        {
            println!("Test bench: {:?}", conclusion.ending);
        }
    })
}
