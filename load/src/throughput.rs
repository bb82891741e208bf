//! Devices that take one run after another, as fast as the server lets them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

use crate::fleet::{self, Device};
use crate::server::Server;

const TESTS_PER_SUITE: usize = 10_000;
const EVENTS_PER_BATCH: usize = 100;

/// When each batch of results was acknowledged, and how many it had.
type Receipts = Vec<(Instant, u64)>;

struct Round {
    runs: u64,
    results: u64,
    /// The results that were acknowledged in each whole second before the time was up.
    by_second: Vec<u64>,
}

/// Each device starts runs of `tests` tests until `is_over` says so, given how many it has done and for how long.
async fn round(
    devices: &[Arc<Device>],
    tests: usize,
    is_over: impl Fn(u64, Duration) -> bool + Copy + Send + 'static,
) -> Result<Round> {
    let (events, began, mut tasks) = (Arc::new(fleet::events(tests)), Instant::now(), JoinSet::new());
    for device in devices {
        let (device, events) = (device.clone(), events.clone());
        tasks.spawn(async move {
            let (mut runs, mut receipts) = (0, Receipts::new());
            while !is_over(runs, began.elapsed()) {
                let (job, ()) = tokio::try_join!(device.next_job(), device.start_run())?;
                device.accept(&job).await?;
                for (first, batch) in (0..).step_by(EVENTS_PER_BATCH).zip(events.chunks(EVENTS_PER_BATCH)) {
                    device.post(&job, first, batch).await?;
                    let results = batch.iter().filter(|event| event.starts_with(br#"{"result""#)).count();
                    receipts.push((Instant::now(), results as u64));
                }
                runs += 1;
            }
            anyhow::Ok((runs, receipts))
        });
    }
    let outcomes = tasks.join_all().await;
    let mut round = Round { runs: 0, results: 0, by_second: vec![0; began.elapsed().as_secs() as usize + 1] };
    for outcome in outcomes {
        let (runs, receipts) = outcome?;
        round.runs += runs;
        for (at, results) in receipts {
            round.results += results;
            round.by_second[(at - began).as_secs() as usize] += results;
        }
    }
    Ok(round)
}

/// Answers with the figures, in `unit`s of one result each.
async fn measure(
    server: &mut Server,
    count: usize,
    tests: usize,
    stored: u64,
    seconds: u64,
    unit: &str,
) -> Result<String> {
    let devices: Vec<_> = fleet::enrol(server, count).await?.into_iter().map(Arc::new).collect();
    let runs_before = stored.div_ceil((count * tests) as u64);
    let before = round(&devices, tests, move |runs, _| runs >= runs_before).await?;
    let time_before = server.processor_time()?;
    let timed = round(&devices, tests, move |_, time| time.as_secs() >= seconds).await?;
    let (time, mib) = (server.processor_time()? - time_before, server.peak_mib()?);
    let (results, by_second) = (before.results + timed.results, &timed.by_second[..seconds as usize]);
    server.check_stored(results, before.runs + timed.runs).await?;
    Ok(format!(
        "{} {unit}s a second for {seconds} s ({} in the slowest), after {}; {:.1} us of processor{} each; {mib} MiB at most",
        by_second.iter().sum::<u64>() / seconds,
        by_second.iter().min().unwrap_or(&0),
        before.results,
        time.as_secs_f64() * 1e6 / timed.results as f64,
        server.database_bytes().map_or(String::new(), |bytes| format!(" and {} bytes", bytes / results)),
    ))
}

pub async fn runs(server: &mut Server, devices: usize, seconds: u64) -> Result<String> {
    measure(server, devices, 1, devices as u64, seconds, "run").await
}

pub async fn results(server: &mut Server, devices: usize, seconds: u64, stored: u64) -> Result<String> {
    measure(server, devices, TESTS_PER_SUITE, stored, seconds, "result").await
}
