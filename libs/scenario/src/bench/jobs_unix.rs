//! Jobs for an app's bench, and both ends of the socket that they come through. A message is a line of JSON.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::SharedDriver;
use crate::{Conclusion, Ending, Engine, Run, Scenario};

/// Overrides [`super::BenchConfig::folder`]. An agent sets it for an app that it starts.
pub const BENCH_FOLDER_VARIABLE: &str = "RELAYLAB_BENCH";
const SOCKET: &str = "bench.sock";
const LARGEST_JOB_BYTES: u64 = 256 << 20;
const LOOK_UP_EVERY: Duration = Duration::from_millis(100);
/// For the bench to report its own time-out, which says more than the agent could.
const GRACE: Duration = Duration::from_secs(3);

/// It carries the files, as the app may not be allowed to read the agent's.
#[derive(Serialize, Deserialize)]
struct Job {
    entry: String,
    files: BTreeMap<String, String>,
    properties: BTreeMap<String, String>,
    within: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Log(String),
    Conclusion(Conclusion),
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&[serde_json::to_vec(message)?, vec![b'\n']].concat())
}

pub(super) fn listen(folder: &Path, driver: SharedDriver, is_active: Arc<AtomicBool>) -> io::Result<()> {
    let path = folder.join(SOCKET);
    std::fs::create_dir_all(folder)?;
    if UnixStream::connect(&path).is_err() {
        let _left_by_an_earlier_start = std::fs::remove_file(&path);
    }
    let listener = UnixListener::bind(&path)?;
    let serve_all = move || {
        for stream in listener.incoming().flatten() {
            let _the_agent_reports_a_broken_connection = serve(&stream, &driver, &is_active);
        }
    };
    std::thread::Builder::new().name("relaylab-bench".into()).spawn(serve_all).map(drop)
}

fn serve(stream: &UnixStream, driver: &SharedDriver, is_active: &AtomicBool) -> io::Result<()> {
    let mut line = String::new();
    stream.set_read_timeout(Some(GRACE))?;
    BufReader::new(stream.take(LARGEST_JOB_BYTES)).read_line(&mut line)?;
    let Job { entry, files, properties, within } = serde_json::from_str(&line)?;
    let read = |name: &str| files.get(name).cloned().ok_or(ErrorKind::NotFound.into());
    let conclusion = match Scenario::load(&entry, &read, &|name| properties.get(name).cloned().map(Some)) {
        Err(error) => Conclusion::error(error),
        Ok(_) if is_active.swap(true, Ordering::SeqCst) => Conclusion::error("the app's bench is running master.xml"),
        Ok(scenario) => {
            // The agent cancels by hanging up.
            let (mut watched, has_hung_up) = (stream.try_clone()?, Arc::new(AtomicBool::new(false)));
            let noticed = has_hung_up.clone();
            stream.set_read_timeout(None)?;
            std::thread::spawn(move || (watched.read(&mut [0]), noticed.store(true, Ordering::SeqCst)));
            let run = Run {
                log: &mut |line| _ = send(stream, &Report::Log(line.into())),
                deadline: within.map(|within| Instant::now() + within),
                is_cancelled: &|| has_hung_up.load(Ordering::SeqCst),
            };
            let conclusion = Engine::run(&scenario, &mut *driver.lock().unwrap_or_else(PoisonError::into_inner), run);
            is_active.store(false, Ordering::SeqCst);
            conclusion
        }
    };
    send(stream, &Report::Conclusion(conclusion))
}

/// Has the bench that listens in `folder` run a scenario. The error is that of reaching it.
pub fn send_job(
    folder: &Path,
    scenario: &Scenario,
    properties: &BTreeMap<String, String>,
    run: &mut Run<'_>,
) -> io::Result<Conclusion> {
    let stream = UnixStream::connect(folder.join(SOCKET))?;
    let files: BTreeMap<_, _> = scenario.files.iter().map(|file| (file.name.clone(), file.text.clone())).collect();
    // The app gets no secret that the scenario does not name.
    let mut properties = properties.clone();
    properties.retain(|name, _| files.values().any(|text| text.contains(&format!("${{{name}"))));
    let within = run.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    stream.set_write_timeout(Some(GRACE))?;
    stream.set_read_timeout(Some(LOOK_UP_EVERY))?;
    send(&stream, &Job { entry: scenario.files[0].name.clone(), files, properties, within })?;
    let (mut reader, mut line, mut last) = (BufReader::new(&stream), Vec::new(), String::new());
    let (ending, what) = loop {
        if (run.is_cancelled)() {
            break (Ending::Cancelled, "cancelled");
        }
        if run.deadline.is_some_and(|deadline| Instant::now() > deadline + GRACE) {
            break (Ending::Failed, "the unit timed out, and the app no longer answers");
        }
        match reader.read_until(b'\n', &mut line) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
            Ok(_) if line.ends_with(b"\n") => match serde_json::from_slice(&std::mem::take(&mut line))? {
                Report::Conclusion(conclusion) => return Ok(conclusion),
                Report::Log(text) => ((run.log)(&text), last = text).1,
            },
            _ => break (Ending::Failed, "the app ended during the scenario"),
        }
    };
    Ok(Conclusion { ending, ..Conclusion::error(format!("{what}; its last line was: {}", last.trim())) })
}
