//! The tests that a program and a processor make, and running them side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::evaluate::Fault;
use crate::judge::{Judge, Status, Test, Verdict, Weight};
use crate::language::tree::Node;
use crate::pairs::Pair;
use crate::processor::{Host, Processor};
use crate::program::{Program, Relation};

const THREAD_STACK_BYTES: usize = 8 << 20;
pub(crate) const IDENTICAL: &str = "its models make the same requests, so the relation could not fail";

pub struct Plan<'a> {
    program: &'a Program,
    processor: &'a Processor,
    /// Verdicts that need no run.
    settled: Vec<Verdict>,
    tests: Vec<Test<'a>>,
    /// The relations of which some pairs were not chosen. The others say nothing of whether they are vacuous.
    partial: BTreeSet<&'a str>,
}

impl<'a> Plan<'a> {
    pub fn new(program: &'a Program, processor: &'a Processor) -> Result<Self, String> {
        let only = &processor.options.only;
        program.has_relations(only)?;
        processor.definition.check_against(program).map_err(|problem| problem.to_string())?;
        let mut plan = Self { program, processor, settled: Vec::new(), tests: Vec::new(), partial: BTreeSet::new() };
        for relation in
            program.relations.iter().filter(|relation| only.is_empty() || only.contains(&relation.name.text))
        {
            match program.pairs(relation, &processor.options) {
                Ok(pairs) => plan.add(relation, pairs),
                Err(why) => plan.settled.push(vacuous(relation, &why)),
            }
        }
        Ok(plan)
    }

    fn add(&mut self, relation: &'a Relation, pairs: Vec<Pair>) {
        let (tests_before, mut untested) = (self.tests.len(), Vec::new());
        // What the processor cannot do is no fault of the relation's; any other reason for having no test is.
        let mut inexpressible = None;
        for pair in pairs {
            let why = match (pair.objection(), self.requests(relation, &pair)) {
                (Some(why), _) => why,
                (_, Err(why)) => inexpressible.insert(why).clone(),
                (_, Ok(requests))
                    if requests.len() > 1 && requests.iter().all(|its| !its.writes && its.key == requests[0].key) =>
                {
                    IDENTICAL.into()
                }
                (_, Ok(requests)) => {
                    self.tests.push(Test { relation, pair, requests });
                    continue;
                }
            };
            let status = if matches!(pair.fault, Some(Fault::Invalid(_))) { Status::Error } else { Status::Skipped };
            untested.push(Verdict::new(&pair.name, status, why));
        }
        if self.tests.len() > tests_before || untested.iter().any(|verdict| verdict.status == Status::Error) {
            return self.settled.append(&mut untested);
        }
        self.settled.push(match inexpressible {
            Some(why) => Verdict::new(&relation.name.text, Status::Skipped, why),
            None if untested.iter().any(|its| its.message == IDENTICAL) => {
                vacuous(relation, "only identical pairs qualify")
            }
            None => vacuous(relation, "no supplied follow-up meets its precondition"),
        });
    }

    /// The error says why the processor cannot run the pair.
    fn requests(&self, relation: &Relation, pair: &Pair) -> Result<Vec<crate::processor::Request>, String> {
        let request = |(index, variables): (usize, &Vec<usize>)| {
            let wanted = relation.postcondition.walk().filter_map(|part| match part.node {
                Node::Output { feature, execution } if execution == index => {
                    Some(self.program.outputs[feature].name.as_str())
                }
                _ => None,
            });
            let inputs: Vec<_> = variables.iter().map(|variable| &pair.inputs[*variable]).collect();
            self.processor.prepare(&inputs, &wanted.collect::<Vec<_>>())
        };
        relation.executions.iter().enumerate().map(request).collect()
    }

    /// The names of its tests.
    pub fn names(&self) -> Vec<String> {
        self.settled
            .iter()
            .map(|verdict| &verdict.name)
            .chain(self.tests.iter().map(|test| &test.pair.name))
            .cloned()
            .collect()
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.settled.retain(|verdict| is_wanted(&verdict.name));
        let unwanted = self.tests.extract_if(.., |test| !is_wanted(&test.pair.name));
        self.partial.extend(unwanted.map(|test| test.relation.name.text.as_str()));
    }

    /// Reports each verdict as it comes, and none for tests that the host's stop cut short.
    /// Answers with a recording of the answers as CSV, which a replay can read.
    pub fn run(self, host: &dyn Host, report: &mut dyn FnMut(Verdict)) -> String {
        self.settled.into_iter().for_each(&mut *report);
        let judge = Judge::new(self.program, self.processor, host);
        // Writes go last and one pair at a time, so that they disturb neither the searches nor each other.
        let (writes, reads): (Vec<_>, Vec<_>) = self.tests.iter().partition(|test| test.writes());
        let mut weights = BTreeMap::<_, (&Relation, Weight)>::new();
        for (tests, workers) in [(reads, self.processor.options.concurrency), (writes, 1)] {
            let (next, (sender, verdicts)) = (AtomicUsize::new(0), mpsc::sync_channel(256));
            std::thread::scope(|scope| {
                for sender in vec![sender; workers.min(tests.len())] {
                    let (next, tests, judge) = (&next, &tests, &judge);
                    let work = move || {
                        while let Some(test) =
                            tests.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !host.is_stopped())
                        {
                            _ = judge.judge(test).map(|judged| sender.send((test.relation, judged)));
                        }
                    };
                    std::thread::Builder::new()
                        .stack_size(THREAD_STACK_BYTES)
                        .spawn_scoped(scope, work)
                        .expect("a thread starts");
                }
                for (relation, (verdict, weight)) in verdicts {
                    let (_, heaviest) = weights.entry(relation.span.start).or_insert((relation, weight));
                    *heaviest = weight.max(*heaviest);
                    report(verdict);
                }
            });
        }
        let is_whole =
            |(relation, _): &(&Relation, Weight)| !self.partial.contains(&*relation.name.text) && !host.is_stopped();
        for (relation, weight) in weights.into_values().filter(is_whole) {
            match weight {
                Weight::Identical => report(vacuous(relation, "the models of every pair made the same requests")),
                Weight::Empty => report(vacuous(relation, "every answer was empty")),
                Weight::Idle => {
                    report(vacuous(relation, "each pair held only by a false guard or an empty collection"))
                }
                Weight::Inexpressible | Weight::Real => {}
            }
        }
        judge.recording()
    }
}

fn vacuous(relation: &Relation, why: &str) -> Verdict {
    Verdict::new(&relation.name.text, Status::Error, format!("vacuous: {why}"))
}
