//! The lab under test: harness and agents, then nginx, then the wire, then the relay. A browser and update clients
//! join at the wire.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Instant;

use relaylab_browser::{Browser, Options, Page};
use relaylab_e2e::postgres::Postgres;
use relaylab_e2e::{ENROLL_TOKEN, Lab, Output, Process, Signal, binary, until};
use rustix::process::{Pid, kill_process_group};

use crate::disk::Disk;
use crate::nginx::Nginx;
use crate::rules::Evidence;
use crate::schedule::{AGENTS, BROWSER, Fault, PARTNER, SHORT_LEASE, Schedule, Target};
use crate::update_client::UpdateClient;
use crate::wire::{Weather, Wire};
use crate::workload::{self, EXECUTIONS, Pack};

/// Fields are dropped in this order: processes before their disks, and disks before their folder.
pub struct Rig {
    update_clients: Vec<UpdateClient>,
    browser: Option<(Browser, Page)>,
    agents: BTreeMap<&'static str, Process>,
    nginx: Nginx,
    wire: Wire,
    web_url: String,
    disks: BTreeMap<&'static str, Disk>,
    lab: Lab,
    database: Option<Postgres>,
    logs: String,
}

impl Rig {
    pub fn start(schedule: &Schedule) -> Self {
        let mut lab = Lab::with_tokens();
        let machines = ["relay"].into_iter().chain(schedule.agents());
        let disks = machines.map(|name| (name, Disk::at(&lab.path(name)))).collect();
        let database = schedule.has_postgres.then(Postgres::start);
        lab.env.extend(database.iter().map(|database| ("RELAYLAB_DATABASE_URL".into(), database.url.clone())));
        // A busy machine may take longer than the usual grace to start a browser again.
        lab.relay_options = vec!["--quarantine-after=0".into(), "--offline-grace=90s".into()];
        lab.relay_options.extend(schedule.has_short_lease.then(|| format!("--lease={}s", SHORT_LEASE.as_secs())));
        lab.start_relay();
        let wire = Wire::new(schedule.seed);
        let (nginx, web_url) = (Nginx::before(&lab, &wire.lead_to(&lab.url)), wire.lead_to(&lab.web_url));
        lab.env.insert("RELAYLAB_CA_FILE".into(), lab.path("nginx.pem").display().to_string());
        let (update_clients, agents, logs) = Default::default();
        let mut rig = Self { update_clients, browser: None, agents, nginx, wire, web_url, disks, lab, database, logs };
        for (agent, year) in schedule.agents().zip(schedule.years) {
            rig.set_clock(agent, year);
            rig.start_process(Target::Agent(agent));
        }
        if schedule.has_browser {
            rig.start_process(Target::Browser);
        }
        rig.await_idleness(schedule);
        if let Pack::Ota(protocol) = schedule.pack {
            let start = |name| UpdateClient::start(&rig.lab, name, protocol, &rig.web_url, &schedule.units);
            rig.update_clients.extend(AGENTS.map(start));
        }
        rig
    }

    fn await_idleness(&self, schedule: &Schedule) {
        let devices = schedule.agents().chain(schedule.has_browser.then_some(BROWSER));
        devices.for_each(|device| self.lab.await_state(device, "idle"));
    }

    pub fn play(mut self, schedule: &Schedule) -> Evidence {
        let mut command = self.lab.command(binary("harness"));
        command.args([
            "run",
            &workload::write(&self.lab, schedule.pack, &schedule.units),
            "--quiet",
            "--json",
            "watched.json",
        ]);
        command.args(schedule.devices().flat_map(|device| ["--device", device]));
        command.args(schedule.is_sharded.then_some("--shard")).env("RELAYLAB_URL", self.nginx.url());
        let mut harness = Process::spawn(&mut command, &self.lab.path("harness.log"));
        until("the run to start", || self.lab.json(&["runs"]).get(0).map(drop));

        let changes = schedule.steps.iter().flat_map(|step| [(step.from, step, true), (step.until, step, false)]);
        let (mut changes, start) = (changes.collect::<Vec<_>>(), Instant::now());
        changes.sort_by_key(|(time, ..)| *time);
        for (time, step, strikes) in changes {
            std::thread::sleep(time.saturating_sub(start.elapsed()));
            self.logs += &format!("{:?} {:?} strikes: {strikes}\n", start.elapsed(), step.fault);
            if strikes { self.strike(step.fault) } else { self.mend(step.fault) }
        }

        let exit_code = harness.exit_code();
        self.await_idleness(schedule);
        // Whatever the harness was told must still be so after a power cut.
        self.strike(Fault::PowerCut(Target::Relay));
        if let Some(database) = &mut self.database {
            database.crash();
            database.resume();
        }
        self.mend(Fault::PowerCut(Target::Relay));
        let stored = self.lab.report(&["show", "1"]).report;
        let watched = serde_json::from_str(&self.lab.read("watched.json")).unwrap_or_default();
        let (acknowledged, executions) = (self.wire.acknowledged(), self.lab.read(EXECUTIONS));
        let feed = self.lab.feed("1");
        Evidence::new(exit_code, watched, stored, &feed, &acknowledged, executions, self.all_logs())
    }

    fn strike(&mut self, fault: Fault) {
        match fault {
            Fault::Kill(Target::Database) => self.database().crash(),
            Fault::Kill(target) => self.kill(target),
            Fault::Pause(target) => self.signal(target, Signal::STOP),
            Fault::FullDisk(target) => self.disk(target).fill(),
            Fault::PowerCut(target) => {
                self.signal(target, Signal::STOP);
                self.disk(target).cut_power();
                self.kill(target);
                self.disk(target).restore_power();
                if let Target::Agent(agent) = target {
                    self.lab.write(&format!("{agent}.boot"), fastrand::u64(..).to_string());
                }
            }
            Fault::Traffic(weather) => self.wire.set(weather),
            Fault::Clock(agent, year) => self.set_clock(agent, Some(year)),
        }
    }

    fn mend(&mut self, fault: Fault) {
        match fault {
            Fault::Kill(target) | Fault::PowerCut(target) => self.start_process(target),
            Fault::Pause(target) => self.signal(target, Signal::CONT),
            Fault::FullDisk(target) => self.disk(target).free(),
            Fault::Traffic(_) => self.wire.set(Weather::Fine),
            Fault::Clock(agent, _) => self.set_clock(agent, None),
        }
    }

    fn disk(&self, target: Target) -> &Disk {
        &self.disks[if let Target::Agent(agent) = target { agent } else { "relay" }]
    }

    fn database(&mut self) -> &mut Postgres {
        self.database.as_mut().unwrap()
    }

    fn process(&mut self, target: Target) -> &mut Process {
        match target {
            Target::Agent(agent) => self.agents.get_mut(agent).unwrap(),
            Target::Nginx => &mut self.nginx.process,
            _ => self.lab.relay(),
        }
    }

    fn signal(&mut self, target: Target, signal: Signal) {
        match (target, &self.browser) {
            (Target::Browser, Some((browser, _))) => {
                kill_process_group(Pid::from_raw(browser.id().unwrap() as i32).unwrap(), signal).unwrap();
            }
            (Target::Database, _) => self.database().signal(signal),
            _ => self.process(target).signal(signal),
        }
    }

    fn kill(&mut self, target: Target) {
        if target == Target::Browser {
            return self.browser.take().unwrap().0.kill();
        }
        let process = self.process(target);
        assert!(process.is_running(), "{target:?} ended by itself: {process}");
        process.kill();
        let (log, id) = (process.to_string(), process.id());
        self.logs += &log;
        // libfaketime removes these only at an orderly exit.
        for file in [format!("/dev/shm/faketime_shm_{id}"), format!("/dev/shm/sem.faketime_sem_{id}")] {
            let _only_agents_have_them = std::fs::remove_file(file);
        }
    }

    fn start_process(&mut self, target: Target) {
        match target {
            Target::Relay => self.lab.start_relay(),
            Target::Database => self.database().resume(),
            Target::Nginx => self.nginx.start_again(&self.lab),
            Target::Agent(agent) => {
                let boot = format!("{agent}.boot");
                File::options().create(true).append(true).open(self.lab.path(&boot)).unwrap();
                let mut command =
                    self.lab.command(binary(if agent == PARTNER { "partner-agent" } else { "microagent" }));
                command.args(["--relay", &self.nginx.url(), "--name", agent, "--state-dir", agent]);
                command.args(["--boot-id-file", &boot]);
                let process =
                    Process::spawn(self.with_clock(&mut command, agent), &self.lab.path(&format!("{agent}.log")));
                self.agents.insert(agent, process);
            }
            Target::Browser => {
                let arguments = vec!["--no-proxy-server".into()];
                let options = Options { profile: Some(self.lab.path("profile")), arguments, ..Options::default() };
                let browser = Browser::launch(&options).unwrap();
                let page = browser.open(&format!("{}/?enroll={ENROLL_TOKEN}&name={BROWSER}", self.web_url)).unwrap();
                self.browser = Some((browser, page));
            }
        }
    }

    fn with_clock<'a>(&self, command: &'a mut std::process::Command, agent: &str) -> &'a mut std::process::Command {
        command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
        command.env("FAKETIME_TIMESTAMP_FILE", self.lab.path(&format!("{agent}.clock")));
        command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1"), ("NO_FAKE_STAT", "1")])
    }

    fn set_clock(&self, agent: &str, year: Option<u16>) {
        let setting = self.lab.write("clock", year.map_or("+0".into(), |year| format!("@{year}-01-02 00:00:00")));
        std::fs::rename(setting, self.lab.path(&format!("{agent}.clock"))).unwrap();
        if let Some(year) = year {
            Output::of(self.with_clock(self.lab.command("date").arg("+%Y"), agent)).says(&year.to_string());
        }
    }

    fn all_logs(&self) -> String {
        let files = ["harness", "relay"].iter().chain(self.agents.keys());
        let files = files.map(|name| self.lab.read(&format!("{name}.log")));
        files.fold(self.logs.clone(), |logs, log| format!("{logs}---\n{log}"))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.all_logs());
        }
    }
}
