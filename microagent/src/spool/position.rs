//! How far a job has come, as its spool's notes and events tell.

use relaylab_protocol::{Agenda, Event, Job, NewArtifact, Task};
use serde::{Deserialize, Serialize};

use crate::execute::Wake;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Job(Job),
    Granted(Vec<Task>),
    /// A set-up or tear-down command starts.
    Hook(Hook),
    /// The work folder is ready and set up, in this boot.
    Ready {
        boot: String,
    },
    /// The current unit is back from its reboot.
    Resumed {
        boot: String,
    },
    /// The tests of the current unit that wait to be woken.
    Asleep(Vec<Wake>),
    /// One of their handlers starts.
    Woken,
    Artifact {
        artifact: NewArtifact,
        size: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Hook {
    Setup,
    Teardown,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Position {
    pub agenda: Agenda,
    pub grants: u32,
    /// A grant has come back empty.
    pub drained: bool,
    pub current: Option<Task>,
    pub suspended: bool,
    pub wakes: Vec<Wake>,
    pub hook: Option<Hook>,
    pub ready_in_boot: Option<String>,
    pub events: u64,
    pub finished: bool,
}

impl Position {
    pub(super) fn apply_note(&mut self, note: &Note) {
        match note {
            Note::Job(job) => self.agenda.extend(job.tasks.iter().cloned()),
            Note::Granted(tasks) => {
                self.grants += 1;
                self.drained = tasks.is_empty();
                self.agenda.extend(tasks.iter().cloned());
            }
            Note::Hook(hook) => self.hook = Some(*hook),
            Note::Ready { boot } | Note::Resumed { boot } => {
                (self.hook, self.suspended, self.ready_in_boot) = (None, false, Some(boot.clone()));
            }
            Note::Asleep(wakes) => self.wakes = wakes.clone(),
            Note::Woken => self.suspended = false,
            Note::Artifact { .. } => {}
        }
    }

    pub(super) fn apply_event(&mut self, event: &Event) {
        self.events += 1;
        match event {
            Event::Started { .. } => self.current = self.agenda.pop(),
            Event::Suspended { .. } => self.suspended = true,
            Event::Ended { .. } => (self.current, self.suspended) = (None, false),
            Event::Finished { .. } => self.finished = true,
            _ => {}
        }
    }
}
