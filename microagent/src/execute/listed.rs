//! Commands with `list = true`: the cases are known beforehand, so they can be chosen, and a crash loses only its own.

use std::collections::HashSet;

use relaylab_formats::{Ending, NEVER_ENDED, listing};
use relaylab_protocol::{Format, Outcome, Status};

use super::chooser;
use super::command::{Blame, Program};
use crate::platform::{Exit, Stream};

/// Half of what Linux allows in one argument.
const SELECTION_BYTES: usize = 64 << 10;
const LARGEST_LISTING_BYTES: usize = 64 << 20;

/// Answers with what the unit as a whole must answer for.
pub(super) fn run(program: &Program<'_>, format: Format) -> Result<Option<Outcome>, String> {
    let (recorder, task) = (program.run.recorder, program.run.task);
    let mut listed = list(program, format)?;
    let listed_count = listed.len();
    // Every part sees the same empty list, and one of them says so.
    if listed.is_empty() && task.cases.part.is_some_and(|part| part.index == 0) {
        return Err("the program lists no tests".into());
    }
    let is_chosen = chooser(program.run.unit, task);
    listed.retain(|case| is_chosen(&case.name));
    recorder.plan(listed.iter().map(|case| case.name.clone()).collect());
    let mut needs_no_selection = listed.len() == listed_count;
    for case in listed.extract_if(.., |case| case.disabled) {
        recorder.result(Outcome::new(Some(case.name), Status::Skipped).because("disabled"));
    }

    let mut remaining: Vec<_> = listed.into_iter().map(|case| case.name).collect();
    let mut verdict = None;
    // A crash that no case was blamed for. Cases run one at a time until it happens again.
    let mut unexplained = None;
    while !remaining.is_empty() {
        let count = match &unexplained {
            Some(_) => 1,
            None if needs_no_selection => remaining.len(),
            None => selection_length(&remaining),
        };
        let batch = &remaining[..count];
        let selection =
            if std::mem::take(&mut needs_no_selection) { Vec::new() } else { listing::select_arguments(format, batch) };
        let mut reported = HashSet::new();
        let blame =
            if count > 1 && listing::runs_in_parallel(format, program.argv) { Blame::Undecided } else { Blame::Named };
        let mut end = program.read_stream(format, &selection, blame, &mut |case| reported.extend(case.case.clone()))?;
        let is_cut_short = matches!(end.ending, Ending::Incomplete(_));
        let missing = batch.iter().filter(|name| !reported.contains(*name)).count();
        if matches!(end.exit, Exit::TimedOut | Exit::Cancelled) {
            return Ok(program.judge(&end).filter(|_| !end.has_culprit).or(unexplained).or(verdict));
        }
        if is_cut_short && !end.has_culprit && missing == 1 && count == 1 {
            let message = format!("{NEVER_ENDED}: the program {}", program.describe(end.exit));
            recorder.result(Outcome {
                log: recorder.take_log(),
                ..Outcome::new(Some(batch[0].clone()), Status::Failed).because(message)
            });
            end.has_culprit = true;
            reported.insert(batch[0].clone());
        }
        match program.judge(&end) {
            _ if end.has_culprit => unexplained = None,
            outcome if is_cut_short && missing > 0 => unexplained = outcome,
            outcome => {
                verdict = verdict.or(outcome);
                // The program ended in good order and left these out; the relay marks them as not run.
                reported.extend(batch.iter().cloned());
            }
        }
        let before = remaining.len();
        remaining.retain(|name| !reported.contains(name));
        if remaining.len() == before && unexplained.is_none() {
            return Ok(program.judge(&end));
        }
    }
    Ok(unexplained.or(verdict))
}

fn list(program: &Program<'_>, format: Format) -> Result<Vec<listing::ListedCase>, String> {
    let mut output = Vec::new();
    let exit = program.execute(&listing::list_arguments(format), true, &mut |stream, bytes| match stream {
        Stream::Out if output.len() <= LARGEST_LISTING_BYTES => output.extend_from_slice(bytes),
        Stream::Out => {}
        Stream::Err => program.run.recorder.output(bytes),
    })?;
    match exit {
        Exit::Code(0) if output.len() > LARGEST_LISTING_BYTES => Err("the list of tests is larger than 64 MiB".into()),
        Exit::Code(0) => Ok(listing::parse(format, &output)),
        exit => Err(format!("cannot list the tests: the program {}", program.describe(exit))),
    }
}

/// How many of `names` fit on one command line; at least one.
fn selection_length(names: &[String]) -> usize {
    let lengths = names.iter().scan(0, |bytes, name| {
        *bytes += name.len() + 1;
        Some(*bytes)
    });
    lengths.take_while(|bytes| *bytes < SELECTION_BYTES).count().max(1)
}
