//! Finds what a job left running. Its processes carry its id in their environment, which survives `setsid`;
//! one that has cleared its environment is still in the group of the last command.

use std::fs::{self, File};
use std::path::Path;

use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process, kill_process_group};
use uuid::Uuid;

use super::{JOB_VARIABLE, Strays, UNIT_VARIABLE};

const LEADER_FILE: &str = "leader";

pub(super) struct Stat {
    group: i32,
    /// In clock ticks since boot. With the id, it names a process for good.
    pub started: u64,
}

pub(super) fn stat_of(pid: i32) -> Option<Stat> {
    let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let fields: Vec<_> = text.rsplit_once(") ")?.1.split(' ').collect();
    Some(Stat { group: fields.get(2)?.parse().ok()?, started: fields.get(19)?.parse().ok()? })
}

/// Remembers the command that is running, for an agent that is killed meanwhile.
#[derive(Default)]
pub(crate) struct Leader(Option<File>);

impl Leader {
    pub fn new(folder: &Path) -> Self {
        Self(File::create(folder.join(LEADER_FILE)).ok())
    }

    /// For a command that no later start of the agent looks for.
    pub fn none() -> &'static Self {
        &Self(None)
    }

    pub(super) fn record(&self, pid: Pid) {
        let pid = pid.as_raw_pid();
        if let Some((file, stat)) = self.0.as_ref().zip(stat_of(pid)) {
            let _the_environment_finds_most =
                super::write_at(file, format!("{pid:10} {:20}", stat.started).as_bytes(), 0);
        }
    }
}

/// `leader_folder` is where a [`Leader`] of this boot wrote.
pub(crate) fn kill_strays(job: Uuid, which: Strays, leader_folder: Option<&Path>) {
    let recorded =
        leader_folder.and_then(|folder| fs::read_to_string(folder.join(LEADER_FILE)).ok()).unwrap_or_default();
    if let [Ok(pid), Ok(started)] = recorded.split_whitespace().map(str::parse::<u64>).collect::<Vec<_>>()[..]
        && stat_of(pid as i32).is_some_and(|stat| stat.started == started)
    {
        kill_with_group(pid as i32);
    }
    let (job_marker, unit_marker) = (format!("{JOB_VARIABLE}={job}"), format!("{UNIT_VARIABLE}="));
    let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in pids.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()) {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let variables = || environment.split(|byte| *byte == 0);
        if variables().any(|variable| variable == job_marker.as_bytes())
            && (which == Strays::All || variables().any(|variable| variable.starts_with(unit_marker.as_bytes())))
        {
            kill_with_group(pid);
        }
    }
}

fn kill_with_group(pid: i32) {
    let group = stat_of(pid).and_then(|stat| Pid::from_raw(stat.group));
    // A test may have restarted the agent itself, which then carries the job's marks.
    let Some(pid) = Pid::from_raw(pid).filter(|pid| *pid != getpid() && group != Some(getpgrp())) else { return };
    group.filter(|group| !group.is_init()).inspect(|group| _ = kill_process_group(*group, Signal::KILL));
    let _it_may_have_ended = kill_process(pid, Signal::KILL);
}
