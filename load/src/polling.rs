//! A fleet that waits for work, while runs go to one device after another.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relaylab_client::{Backoff, LONGEST_WAIT_MS};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::fleet::{self, Device};
use crate::server::Server;

const BETWEEN_RUNS: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(60);
/// As in the agent.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub async fn measure(server: &mut Server, count: usize, seconds: u64) -> Result<String> {
    let devices: Vec<_> = fleet::enrol(server, count).await?.into_iter().map(Arc::new).collect();
    let ((sender, mut arrivals), mut tasks) = (mpsc::unbounded_channel(), JoinSet::new());
    let (events, connected) = (Arc::new(fleet::events(1)), Arc::new(AtomicUsize::new(0)));
    for (number, device) in devices.iter().enumerate() {
        tasks.spawn(serve(number, device.clone(), events.clone(), connected.clone(), sender.clone()));
        if number % 50 == 0 {
            sleep(BETWEEN_RUNS).await;
        }
    }
    await_count(&connected, count).await?;
    sleep(Duration::from_secs(2)).await;

    // Runs start by the clock, and are timed from when they were due, so that a stall counts in full.
    let (began, time_before) = (Instant::now(), server.processor_time()?);
    let mut order: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let runs = (Duration::from_secs(seconds).as_millis() / BETWEEN_RUNS.as_millis()) as usize;
    let (mut due, mut starts) = (vec![std::collections::VecDeque::new(); count], JoinSet::new());
    for (run, number) in (0..runs as u32).zip(order.into_iter().cycle()) {
        sleep_until(began + BETWEEN_RUNS * run).await;
        due[number].push_back(began + BETWEEN_RUNS * run);
        let device = devices[number].clone();
        starts.spawn(async move { device.start_run().await });
    }
    starts.join_all().await.into_iter().collect::<Result<()>>()?;
    let mut delays = Vec::new();
    while delays.len() < runs {
        let (number, at) = timeout(PATIENCE, arrivals.recv()).await.ok().flatten().context("a run never ended")?;
        delays.push(at - due[number].pop_front().context("a job came twice")?);
    }
    delays.sort();
    let [median, p99, most] = [runs / 2, runs * 99 / 100, runs - 1].map(|rank| delays[rank].as_secs_f64() * 1e3);
    let (mib, share) = (server.peak_mib()?, (server.processor_time()? - time_before).div_duration_f64(began.elapsed()));
    let sockets = server.open_sockets()?;
    let mut figures = format!(
        "{count} devices on {sockets} sockets in {mib} MiB at most, on {:.0}% of a core; {runs} runs dispatched in {median:.1} ms \
         (median), {p99:.1} ms (p99), {most:.1} ms (longest)",
        share * 100.0
    );
    if server.is_relay {
        let began = Instant::now();
        devices[0].start_run_on(fleet::TAG).await?;
        for _ in 0..count {
            timeout(PATIENCE, arrivals.recv()).await.context("the run on all devices never ended")?;
        }
        let whole_fleet = began.elapsed().as_secs_f64();
        // Only a device that is in a poll notices the crash, and counts itself again. None ends this soon.
        sleep(Duration::from_secs(2)).await;
        let began = Instant::now();
        connected.store(0, Ordering::Relaxed);
        server.check_stored((runs + count) as u64, runs as u64 + 1).await?;
        await_count(&connected, count).await?;
        let back = began.elapsed().as_secs_f64();
        figures += &format!("; a run on all took {whole_fleet:.1} s; all were back {back:.1} s after a crash");
    }
    Ok(figures)
}

async fn await_count(connected: &AtomicUsize, count: usize) -> Result<()> {
    let began = Instant::now();
    while connected.load(Ordering::Relaxed) < count {
        ensure!(began.elapsed() < PATIENCE, "only {connected:?} devices are connected");
        sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

/// Once a job is done, says when it came.
async fn serve(
    number: usize,
    device: Arc<Device>,
    events: Arc<Vec<Vec<u8>>>,
    connected: Arc<AtomicUsize>,
    arrivals: mpsc::UnboundedSender<(usize, Instant)>,
) -> Result<()> {
    let (mut backoff, mut is_connected) = (Backoff::up_to(LONGEST_PAUSE), false);
    loop {
        // Only an answer shows that a connection works, so the first poll does not wait.
        let answer = device.client.poll(if is_connected { LONGEST_WAIT_MS } else { 0 }).await;
        connected.fetch_add(usize::from(answer.is_ok() && !is_connected), Ordering::Relaxed);
        is_connected = answer.is_ok();
        match answer {
            Ok(None) => {}
            Ok(Some(job)) => {
                let at = Instant::now();
                device.accept(&job).await?;
                device.post(&job, 0, &events).await?;
                arrivals.send((number, at))?;
            }
            Err(_) => backoff.pause().await,
        }
    }
}
