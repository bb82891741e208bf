//! The test bench inside an app. It is idle until a job or a key sequence starts a scenario.

#[cfg(unix)]
mod jobs_unix;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Conclusion, Driver, Engine, Key, Run, Scenario, read_file};
#[cfg(unix)]
pub use jobs_unix::{BENCH_FOLDER_VARIABLE, send_job};

const MASTER: &str = "master.xml";
const DEFAULT_LOG: &str = "master.log";

#[derive(Clone, Debug)]
pub struct BenchConfig {
    /// Holds `master.xml`, and gets its log. Jobs come through a socket in it.
    pub folder: PathBuf,
    /// The keys that start `master.xml`; with none, only jobs start scenarios.
    pub trigger: Vec<Key>,
}

type SharedDriver = Arc<Mutex<dyn Driver + Send>>;

pub struct Bench {
    config: BenchConfig,
    driver: SharedDriver,
    recent_keys: VecDeque<Key>,
    is_active: Arc<AtomicBool>,
}

impl Bench {
    /// Scenarios run on threads of the bench's own, so `driver` hands each call over to the app's.
    pub fn start(mut config: BenchConfig, driver: impl Driver + Send + 'static) -> io::Result<Self> {
        let (driver, is_active): (SharedDriver, _) = (Arc::new(Mutex::new(driver)), Arc::<AtomicBool>::default());
        #[cfg(unix)]
        {
            config.folder = std::env::var_os(BENCH_FOLDER_VARIABLE).map_or(config.folder, PathBuf::from);
            jobs_unix::listen(&config.folder, driver.clone(), is_active.clone())?;
        }
        config.folder = std::path::absolute(&config.folder)?;
        Ok(Self { config, driver, recent_keys: VecDeque::new(), is_active })
    }

    /// Tell the bench each key that the user presses. Once they spell the trigger, this starts the master scenario.
    pub fn on_key(&mut self, key: Key) -> Option<std::thread::JoinHandle<Conclusion>> {
        self.recent_keys.push_back(key);
        if self.recent_keys.len() > self.config.trigger.len() {
            self.recent_keys.pop_front();
        }
        let is_spelt = !self.config.trigger.is_empty() && self.recent_keys == self.config.trigger;
        if !is_spelt || self.is_active.swap(true, Ordering::SeqCst) {
            return None;
        }
        self.recent_keys.clear();
        let (folder, driver, is_active) = (self.config.folder.clone(), self.driver.clone(), self.is_active.clone());
        Some(std::thread::spawn(move || {
            let conclusion = run_master(&folder, &mut *driver.lock().unwrap_or_else(PoisonError::into_inner));
            is_active.store(false, Ordering::SeqCst);
            conclusion.unwrap_or_else(|error| Conclusion::error(format!("cannot log to {}: {error}", folder.display())))
        }))
    }
}

fn run_master(folder: &Path, driver: &mut dyn Driver) -> io::Result<Conclusion> {
    let loaded = Scenario::load(MASTER, &|name| read_file(&folder.join(name)), &|_| None);
    let name = loaded.as_ref().ok().and_then(|scenario| scenario.settings.log.as_deref()).unwrap_or(DEFAULT_LOG);
    let path = folder.join(name);
    let (mut file, mut written) = (std::fs::File::options().create(true).append(true).open(&path)?, Ok(()));
    // Unbuffered, as the lines before a crash are the ones that matter.
    let mut log = |line: &str| _ = file.write_all(format!("{line}\n").as_bytes()).map_err(|error| written = Err(error));
    let conclusion = match loaded {
        Ok(scenario) => Engine::run(&scenario, driver, Run { log: &mut log, deadline: None, is_cancelled: &|| false }),
        Err(error) => Conclusion::error(error),
    };
    conclusion.message.iter().for_each(|message| log(message));
    if let Some(shot) = &conclusion.screenshot {
        std::fs::write(path.with_added_extension(&shot.extension), &shot.bytes)?;
    }
    written.and_then(|()| file.sync_all()).map(|()| conclusion)
}
