//! Jobs: the part of a run that one executor holds, and its mailbox.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Digest, Millis, Properties, RunId, Scope, is_default};

/// The role of the device that a job tests.
pub const DEVICE_ROLE: &str = "device";

/// Asks for work. An agent polls only when it holds no job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Wait {
    /// How long the relay may hold the request when it has nothing to say.
    #[serde(default)]
    pub wait_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Job {
    pub id: Uuid,
    pub run: RunId,
    pub bundle: Digest,
    /// The role of the agent that gets this. A partner executes no task: it answers mail until the job is over.
    pub role: String,
    /// The devices that the job holds, by role.
    pub roles: BTreeMap<String, String>,
    /// The run's overrides of the pack's properties. Secrets are fetched separately.
    pub properties: Properties,
    pub has_secrets: bool,
    /// Nobody will answer questions, so tests that ask are skipped.
    pub unattended: bool,
    pub tasks: Vec<Task>,
    /// Whether to ask for a [`Grant`] when the tasks are done.
    pub open_ended: bool,
    /// How long the executor may stay silent.
    pub lease: Millis,
}

/// Consecutive units of the manifest, to be executed in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Task {
    pub unit: u32,
    pub count: u32,
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cases: Cases,
    /// Whether a lost device has already passed this task on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved: bool,
}

/// Which cases of a unit to run; by default, all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Cases {
    #[serde(skip_serializing_if = "is_default")]
    pub patterns: Vec<String>,
    /// Exact names.
    #[serde(skip_serializing_if = "is_default")]
    pub only: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub part: Option<Part>,
}

/// One share of a listed unit's cases. Names are hashed, so devices agree without comparing their lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Part {
    pub index: u32,
    pub of: u32,
}

impl Part {
    pub fn holds(self, case: &str) -> bool {
        Digest::of(case.as_bytes()).short().checked_rem(self.of.into()) == Some(self.index.into())
    }
}

impl Task {
    pub fn first_attempt(unit: u32, scope: Scope) -> Self {
        let patterns = match scope {
            Scope::Whole => Vec::new(),
            Scope::Cases(patterns) => patterns,
        };
        Self { unit, count: 1, attempt: 1, cases: Cases { patterns, ..Cases::default() }, moved: false }
    }
}

/// Tasks in the order of execution. The relay and the agent each walk one, in step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agenda(VecDeque<Task>);

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, task: Task) {
        match self.0.back_mut() {
            Some(last)
                if last.unit + last.count == task.unit
                    && (last.attempt, &last.cases, last.moved) == (task.attempt, &task.cases, task.moved) =>
            {
                last.count += task.count;
            }
            _ => self.0.push_back(task),
        }
    }

    pub fn peek(&self) -> Option<&Task> {
        self.0.front()
    }

    /// Takes the next unit, as a task of one.
    pub fn pop(&mut self) -> Option<Task> {
        let front = self.0.front_mut()?;
        if front.count <= 1 {
            return self.0.pop_front();
        }
        let first = Task { count: 1, ..front.clone() };
        front.unit += 1;
        front.count -= 1;
        Some(first)
    }

    pub fn into_tasks(self) -> Vec<Task> {
        self.0.into()
    }
}

impl Extend<Task> for Agenda {
    fn extend<I: IntoIterator<Item = Task>>(&mut self, tasks: I) {
        tasks.into_iter().for_each(|task| self.push(task));
    }
}

impl FromIterator<Task> for Agenda {
    fn from_iter<I: IntoIterator<Item = Task>>(tasks: I) -> Self {
        let mut agenda = Self::default();
        agenda.extend(tasks);
        agenda
    }
}

/// More tasks for an open-ended job. None means that the job should finish.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Grant {
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewMail {
    /// Random; the same key is delivered once.
    pub key: Uuid,
    /// A role of the job.
    pub to: String,
    pub topic: String,
    #[serde(default)]
    pub body: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Mail {
    pub number: u64,
    /// A role, or `token:NAME` for an operator, or `relay`.
    pub from: String,
    pub topic: String,
    pub body: serde_json::Value,
}

impl Mail {
    /// The topic that tells an executor to stop.
    pub const CANCEL: &str = "cancel";
    /// The topic that carries an [`crate::Answer`].
    pub const ANSWER: &str = "answer";
    /// The topic that tells of a partner that has gone; the body has its `role` and the `reason`.
    /// A partner that cannot go on sends it too, with the reason as its body.
    pub const LOST: &str = "lost";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Mailbox {
    pub mail: Vec<Mail>,
    /// The job is over; whatever it still reports is kept as evidence only.
    pub closed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default)]
pub struct MailQuery {
    /// The number of the last message that the reader has.
    pub after: u64,
    pub wait_ms: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agenda_stores_ranges_and_hands_out_single_units() {
        let units = [0, 1, 2, 5];
        let mut agenda: Agenda = units.into_iter().map(|unit| Task::first_attempt(unit, Scope::Whole)).collect();
        assert_eq!(agenda.clone().into_tasks().len(), 2);
        let popped: Vec<_> = std::iter::from_fn(|| agenda.pop()).map(|task| (task.unit, task.count)).collect();
        assert_eq!(popped, units.map(|unit| (unit, 1)));
    }

    #[test]
    fn each_case_falls_in_exactly_one_part() {
        for case in ["a", "suite.b", ""] {
            assert_eq!((0..7).filter(|&index| Part { index, of: 7 }.holds(case)).count(), 1);
        }
    }
}
