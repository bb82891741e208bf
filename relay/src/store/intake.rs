//! Takes in a job's events: exactly once, in order, and only if they tell a possible story.

use relaylab_protocol::ProblemCode::{Conflict, Invalid};
use relaylab_protocol::*;
use serde::Deserialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::job::{CurrentUnit, Executor, OpenJob};
use super::sql::args;
use super::writer::Tx;
use super::{Operation, Result, Turn};

const DIGEST_BYTES: usize = 8;
/// Time that a unit may take beyond its time-out, to be killed and have its artifacts set aside.
const WINDING_DOWN: Millis = Millis::seconds(120);
/// A web agent that has not reported a time-out this long after it is frozen.
const FREEZE_MARGIN: Millis = Millis::seconds(5);

/// A [`Batch`], with a digest of each event as it was written.
pub(crate) struct NumberedEvents {
    first: u64,
    events: Vec<Event>,
    digests: Vec<u8>,
}

impl NumberedEvents {
    pub fn parse(json: &[u8]) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct RawBatch<'a> {
            first: u64,
            #[serde(borrow)]
            events: Vec<&'a RawValue>,
        }

        let invalid = |error: serde_json::Error| Invalid.because(format!("this is not a batch of events: {error}"));
        let RawBatch { first, events } = serde_json::from_slice(json).map_err(invalid)?;
        Ok(Self {
            first,
            digests: events.iter().flat_map(|raw| Digest::of(raw.get().as_bytes()).short().to_le_bytes()).collect(),
            events: events
                .iter()
                .map(|raw| serde_json::from_str(raw.get()))
                .collect::<Result<_, _>>()
                .map_err(invalid)?,
        })
    }
}

pub(crate) struct Intake {
    pub job: Uuid,
    pub executor: Executor,
    pub batch: NumberedEvents,
}

impl Operation for Intake {
    /// A refusal here is itself committed, as the job's error.
    type Output = Result<Ack, Problem>;
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        let NumberedEvents { first, events, digests } = &self.batch;
        let mut job = OpenJob::load_for(tx, self.job, self.executor).await?;
        job.accepted = true;
        if let Some(fault) = self.numbering_fault(tx, job.received).await? {
            let reason = format!("the results of {} cannot be trusted: {fault}", job.subject.name);
            job.lose(tx, &reason).await?;
            return Ok(Err(Conflict.because(reason)));
        }
        let repeated = events.len().min((job.received - first) as usize);
        let mut fresh = &events[repeated..];
        if !fresh.is_empty() {
            let values =
                args![self.job.to_string(), (first + events.len() as u64) as i64, &digests[repeated * DIGEST_BYTES..]];
            tx.execute("INSERT INTO batches (job_id, last, digests) VALUES ($1, $2, $3)", values).await?;
        }
        while let Some((event, rest)) = fresh.split_first().filter(|_| !job.closed) {
            job.received += 1;
            fresh = rest;
            if let Err(fault) = apply_event(tx, &mut job, event).await? {
                let reason = format!("the results of {} cannot be trusted: {fault}", job.subject.name);
                job.abandon(tx, Status::Error, &reason).await?;
            }
        }
        if !fresh.is_empty() {
            job.received += fresh.len() as u64;
            job.journal.push(&Entry::Evidence { device: job.subject.name.clone(), events: fresh.to_vec() });
        }
        let closed = job.closed;
        job.save(tx).await?;
        Ok(Ok(Ack { closed }))
    }
}

impl Intake {
    async fn numbering_fault(&self, tx: &mut Tx, received: u64) -> Result<Option<String>> {
        let NumberedEvents { first, events, digests } = &self.batch;
        if *first > received {
            return Ok(Some(format!("its events {received} to {} never arrived", first - 1)));
        }
        let overlap_end = received.min(first + events.len() as u64);
        if overlap_end == *first {
            return Ok(None);
        }
        let query = "SELECT last, digests FROM batches WHERE job_id = $1 AND last > $2 \
                     AND last <= (SELECT MIN(last) FROM batches WHERE job_id = $1 AND last >= $3)";
        let values = args![self.job.to_string(), *first as i64, overlap_end as i64];
        for (last, stored) in tx.all::<(i64, Vec<u8>)>(query, values).await? {
            let numbers = last as u64 - (stored.len() / DIGEST_BYTES) as u64..;
            for (number, stored) in numbers.zip(stored.chunks(DIGEST_BYTES)).filter(|(number, _)| number >= first) {
                if digests.chunks(DIGEST_BYTES).nth((number - first) as usize).is_some_and(|sent| sent != stored) {
                    return Ok(Some(format!("its event {number} came twice, with different content")));
                }
            }
        }
        Ok(None)
    }
}

/// The inner error says how the event breaks the protocol.
async fn apply_event(tx: &mut Tx, job: &mut OpenJob, event: &Event) -> Result<Result<(), String>> {
    job.silent_until = 0;
    match (event, &job.progress.current) {
        (Event::Started { unit, attempt }, None)
            if job.progress.agenda.peek().is_some_and(|next| (next.unit, next.attempt) == (*unit, *attempt)) =>
        {
            let times_out = tx.now + job.journal.context.unit(*unit)?.timeout.as_i64();
            job.progress.current = job.progress.agenda.pop().map(CurrentUnit::new);
            job.progress.current.iter_mut().for_each(|current| current.times_out = times_out);
            job.deadline = times_out + if job.is_browser { FREEZE_MARGIN } else { WINDING_DOWN }.as_i64();
        }
        (event, Some(current)) if current.tests_with(event) > limits::TESTS_PER_UNIT => {
            return Ok(Err(format!("a unit can have at most {} tests", limits::TESTS_PER_UNIT)));
        }
        (Event::Plan { cases }, Some(_)) => job.announce(cases),
        (Event::Log(data), current) => {
            let unit = current.as_ref().map(|current| job.journal.context.unit(current.task.unit)).transpose()?;
            let unit = unit.map(|unit| unit.name.clone());
            job.journal.push(&Entry::Output { device: job.subject.name.clone(), unit, data: data.clone() });
        }
        (Event::Result(outcome), current) if current.is_some() || outcome.status.is_trouble() => {
            job.record(tx, outcome.clone()).await?;
        }
        (Event::Prompt(question), Some(_)) => job.ask(tx, question).await?,
        (Event::Suspended { within }, Some(current)) => {
            job.silent_until = tx.now + within.as_i64();
            job.deadline += within.as_i64();
            let action = &job.journal.context.unit(current.task.unit)?.action;
            if matches!(action, Action::Command(Command { reboot: Some(_), .. })) {
                job.journal.notice(Some(&job.subject.name), format!("rebooting, which may take up to {within}"));
            }
        }
        (Event::Ended { empty }, Some(_)) => job.end_unit(tx, *empty).await?,
        (Event::Finished { count, .. }, None) if *count != job.received => {
            return Ok(Err(format!("it counted {count} events, and {} arrived", job.received)));
        }
        (Event::Finished { reason, .. }, None) => job.finish(tx, reason.as_deref()).await?,
        _ => return Ok(Err(format!("its event {} is out of place", job.received - 1))),
    }
    Ok(Ok(()))
}
