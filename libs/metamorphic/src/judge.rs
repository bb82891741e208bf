//! Runs one pair and judges it. A violation counts only if it can be had again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::evaluate::{Evaluator, Fault, World};
use crate::explain::differing_ids;
use crate::language::tree::Node;
use crate::pairs::Pair;
use crate::plan::IDENTICAL;
use crate::processor::once::Once;
use crate::processor::{Answer, Host, Processor, Request, Session, Trouble, replay};
use crate::program::{Program, Relation};
use crate::vacuity::holds_idly;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    Error,
    Skipped,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub name: String,
    pub status: Status,
    /// Empty for a pass.
    pub message: String,
    /// The relation with its values, the requests, and the ids that differ.
    pub details: String,
    pub duration: Duration,
}

impl Verdict {
    pub(crate) fn new(name: &str, status: Status, message: String) -> Self {
        Self { name: name.into(), status, message, details: String::new(), duration: Duration::ZERO }
    }
}

/// How much a pair says about its relation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    Identical,
    Inexpressible,
    Empty,
    /// It held with nothing to check.
    Idle,
    Real,
}

pub(crate) struct Test<'a> {
    pub relation: &'a Relation,
    pub pair: Pair,
    /// One for each of the relation's executions.
    pub requests: Vec<Request>,
}

impl Test<'_> {
    pub fn writes(&self) -> bool {
        self.requests.iter().any(|request| request.writes)
    }
}

type Answered = Result<Arc<Answer>, Trouble>;

/// One run of all of a pair's requests.
struct Round {
    answers: Vec<Arc<Answer>>,
    /// By feature and execution: those that the relation reads.
    outputs: BTreeMap<(usize, usize), Value>,
    holds: bool,
}

pub(crate) struct Judge<'a> {
    program: &'a Program,
    session: Session<'a>,
    /// By round and request.
    answers: Once<(usize, String), Answered>,
    /// The first answers, by their models' fingerprints.
    recorded: Mutex<BTreeMap<String, (String, Answered)>>,
}

impl<'a> Judge<'a> {
    pub fn new(program: &'a Program, processor: &'a Processor, host: &'a dyn Host) -> Self {
        Self {
            program,
            session: Session::new(processor, host, program.folder()),
            answers: Once::default(),
            recorded: Mutex::default(),
        }
    }

    /// `None` if the host stopped it.
    pub fn judge(&self, test: &Test<'_>) -> Option<(Verdict, Weight)> {
        let (began, first) = (Instant::now(), self.round(test, 0));
        let (status, message, weight) =
            match first.as_ref().map_err(Trouble::clone).and_then(|first| self.weigh(test, first)) {
                Ok(judged) => judged,
                Err(Trouble::Stopped) => return None,
                Err(Trouble::Inexpressible(why)) => (Status::Skipped, why, Weight::Inexpressible),
                Err(Trouble::Failed(why)) => (Status::Error, why, Weight::Real),
            };
        let details = self.details(test, first.as_ref().ok());
        Some((Verdict { details, duration: began.elapsed(), ..Verdict::new(&test.pair.name, status, message) }, weight))
    }

    fn weigh(&self, test: &Test<'_>, first: &Round) -> Result<(Status, String, Weight), Trouble> {
        let (answers, name) = (&first.answers, &test.relation.name.text);
        if first.holds {
            let is_same =
                |answer: &Arc<Answer>| !answer.exchanges.is_empty() && answer.exchanges == answers[0].exchanges;
            if answers.len() > 1 && !test.writes() && answers.iter().all(is_same) {
                return Ok((Status::Skipped, IDENTICAL.into(), Weight::Identical));
            }
            let value_of = self.values(test, &first.outputs);
            let weight = if answers.iter().all(|answer| answer.is_empty()) {
                Weight::Empty
            } else if holds_idly(&test.relation.postcondition, &mut Evaluator::new(World::Features(&value_of), None)) {
                Weight::Idle
            } else {
                Weight::Real
            };
            return Ok((Status::Passed, String::new(), weight));
        }
        let repeats = self.session.processor.repeats();
        for number in 1..=repeats {
            let again = self.round(test, number).map_err(|trouble| match trouble {
                Trouble::Failed(why) => Trouble::Failed(format!("{name} was violated, but repeating it failed: {why}")),
                other => other,
            })?;
            // What a write makes has a new id each time, so there only the violation has to come again.
            let drifted = first.outputs.iter().zip(again.outputs.values()).find(|((_, before), after)| before != after);
            if let Some(((&(feature, execution), before), after)) = drifted.filter(|_| again.holds || !test.writes()) {
                let models = self.program.execution_name(&test.relation.executions[execution]);
                let (feature, then) =
                    (&self.program.outputs[feature].name, if again.holds { "held" } else { "was violated again" });
                let change = format!("{feature}({models}) = {after} in place of {before}");
                return Err(
                    format!("the answers drift: {name} was violated, and {then} when repeated, with {change}").into()
                );
            }
        }
        let tries =
            if repeats == 0 { "it was not repeated".into() } else { format!("in {0} of {0} tries", repeats + 1) };
        Ok((Status::Failed, format!("{name} is violated ({tries})"), Weight::Real))
    }

    fn round(&self, test: &Test<'_>, number: usize) -> Result<Round, Trouble> {
        let (mut undo, mut order) = (Vec::new(), (0..test.requests.len()).collect::<Vec<_>>());
        // Follow-ups go first, as many pairs share a source and would all wait for it.
        if !test.writes() {
            order.reverse();
        }
        let mut answer = |index: usize| {
            let request = &test.requests[index];
            let mut execute = || self.session.execute(request, number, &mut undo).map(Arc::new);
            let answered =
                if request.writes { execute() } else { self.answers.get((number, request.key.clone()), execute) };
            if number == 0 && !request.writes {
                let inputs = test.relation.executions[index].iter().map(|variable| &test.pair.inputs[*variable]);
                let key = replay::fingerprints(inputs);
                self.recorded.lock().entry(key).or_insert_with(|| (request.shown.clone(), answered.clone()));
            }
            answered.map(|answer| (index, answer))
        };
        let answers: Result<BTreeMap<_, _>, _> = order.into_iter().map(&mut answer).collect();
        self.session.undo(undo, answers.as_ref().err())?;
        let (answers, mut outputs): (Vec<_>, _) = (answers?.into_values().collect(), BTreeMap::new());
        for part in test.relation.postcondition.walk() {
            if let Node::Output { feature, execution } = part.node {
                let (declared, answer) = (&self.program.outputs[feature], &answers[execution]);
                let lacks = || format!("the answer has no output `{}`{}", declared.name, answer.excuse);
                let given = answer.outputs.get(&declared.name).ok_or_else(lacks)?;
                outputs.insert((feature, execution), declared.accept(given)?);
            }
        }
        let value_of = self.values(test, &outputs);
        let holds = Evaluator::new(World::Features(&value_of), None).holds(&test.relation.postcondition);
        drop(value_of);
        Ok(Round {
            answers,
            outputs,
            holds: holds.map_err(|fault| format!("the relation cannot be evaluated: {fault}"))?,
        })
    }

    fn values(
        &self,
        test: &Test<'_>,
        outputs: &BTreeMap<(usize, usize), Value>,
    ) -> impl Fn(&Node) -> Result<Value, Fault> {
        move |leaf| match *leaf {
            Node::Output { feature, execution } => outputs.get(&(feature, execution)).cloned().ok_or(Fault::Undefined),
            _ => self.program.input_value(leaf, |variable| &test.pair.inputs[variable].model),
        }
    }

    fn details(&self, test: &Test<'_>, round: Option<&Round>) -> String {
        let no_outputs = BTreeMap::new();
        let outputs = round.map_or(&no_outputs, |round| &round.outputs);
        let mut lines = vec![self.program.filled_in(test.relation, &self.values(test, outputs))];
        let names = test.relation.executions.iter().map(|execution| self.program.execution_name(execution));
        lines.extend(names.clone().zip(&test.requests).map(|(name, request)| format!("{name}: {}", request.shown)));
        let ids = round.into_iter().flat_map(|round| &round.answers).enumerate().map(|(index, answer)| {
            let collection =
                outputs.iter().find(|((_, execution), value)| *execution == index && matches!(value, Value::Many(..)));
            answer.ids.as_deref().or(collection.map(|(_, value)| value.items()))
        });
        lines.extend(differing_ids(&names.zip(ids).filter_map(|(name, ids)| Some((name, ids?))).collect::<Vec<_>>()));
        let labels = self
            .program
            .labels
            .iter()
            .filter_map(|label| Some(format!("{label} = {}", self.session.processor.label(label)?)));
        lines.extend(
            Some(labels.collect::<Vec<_>>().join(", "))
                .filter(|all| !all.is_empty())
                .map(|all| format!("processor: {all}")),
        );
        lines.join("\n")
    }

    pub fn recording(self) -> String {
        let outputs: Vec<_> = self.program.outputs.iter().map(|output| output.name.as_str()).collect();
        replay::write(&outputs, self.recorded.into_inner())
    }
}
