mod subjects;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use crate::subjects::*;

const CALLS: u32 = 100_000;
const ROUNDS: usize = 101;

type Subject = (&'static str, fn(u32) -> u32);

const SUBJECTS: [Subject; 11] = [
    ("no check", unchecked),
    ("pre-condition, by hand", hand_pre),
    ("pre-condition, woven", woven_pre),
    ("pre-condition, contracts", contracts_pre),
    ("post-condition, by hand", hand_post),
    ("post-condition, woven", woven_post),
    ("post-condition, contracts", contracts_post),
    ("two clock reads", two_clock_reads),
    ("time limit, by hand with Instant", hand_time),
    ("time limit, woven", woven_time),
    ("time limit, tracing with a layer", instrumented),
];

/// A woven subject, what it is held against, and by how many nanoseconds it may be slower.
const TARGETS: [(usize, usize, f64); 3] = [(2, 1, 2.0), (5, 4, 2.0), (9, 7, 5.0)];

/// The least that makes `#[instrument]` check a time limit.
struct TimeLimit;

impl Layer<Registry> for TimeLimit {
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        context.span(id).expect("the span is new").extensions_mut().insert(Instant::now());
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        let span = context.span(&id).expect("the span is still open");
        assert!(span.extensions().get::<Instant>().is_some_and(|started| started.elapsed().as_secs() < 10));
    }
}

fn nanoseconds(subject: fn(u32) -> u32) -> f64 {
    let (subject, started) = (black_box(subject), Instant::now());
    for call in 0..CALLS {
        black_box(subject(80 + call % 32));
    }
    started.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn main() -> ExitCode {
    let _subscriber = tracing::subscriber::set_default(Registry::default().with(TimeLimit));
    // The subjects take turns, so that a slow moment of the machine falls on them all.
    let rounds: Vec<_> = (0..ROUNDS).map(|_| SUBJECTS.map(|(_, subject)| nanoseconds(subject))).collect();
    let median = |subject: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[subject]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    };
    for (index, (name, _)) in SUBJECTS.iter().enumerate() {
        println!("{name:34} {:7.2} ns", median(index));
    }
    let mut all_met = true;
    for (woven, reference, allowed) in TARGETS {
        let extra = median(woven) - median(reference);
        println!("{} against {}: {extra:+.2} ns, of {allowed} allowed", SUBJECTS[woven].0, SUBJECTS[reference].0);
        all_met &= extra <= allowed;
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
