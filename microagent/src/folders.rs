//! The agent's state and work folders: locked, checked and laid out.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use relaylab_protocol::check_name;
use uuid::Uuid;

pub(crate) use crate::platform::sync_folder;
use crate::{AgentError, DeviceConfig, platform};

pub(crate) struct Folders {
    pub state: PathBuf,
    /// The spool, and artifacts that wait to be sent.
    pub spool: PathBuf,
    pub bundles: PathBuf,
    jobs: PathBuf,
    _lock: File,
}

impl Folders {
    pub fn open(config: &DeviceConfig) -> Result<Self, AgentError> {
        let names = config.tags.iter().map(|tag| ("tag", tag)).chain([("device's name", &config.name)]);
        names.into_iter().try_for_each(|(what, name)| check_name(what, name)).map_err(AgentError::Usage)?;
        let state = create(&config.state_dir, "--state-dir")?;
        let lock_path = state.join("lock");
        let lock = File::create(&lock_path).map_err(unwritable(&state, "--state-dir"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => AgentError::Locked(state.clone()),
            TryLockError::Error(source) => AgentError::File { path: lock_path, source },
        })?;
        // The agent empties its work folder, so it makes one of its own inside the one that it is given.
        let work =
            config.work_dir.as_ref().map_or(state.join("work"), |dir| dir.join(format!("relaylab-{}", config.name)));
        let jobs = create(&work.join("jobs"), "--work-dir")?;
        let mount = platform::mount_of(&jobs);
        if mount.read_only {
            return Err(AgentError::ReadOnly { path: work, option: "--work-dir" });
        }
        if mount.no_exec {
            tracing::warn!(
                "{} is mounted noexec, so a pack's own programs cannot run; choose another --work-dir",
                work.display()
            );
        }
        if platform::mount_of(&state).volatile {
            tracing::warn!(
                "{} is volatile: a reboot will lose this device's identity and unsent results; choose another --state-dir",
                state.display()
            );
        }
        let (spool, bundles) =
            (create(&state.join("spool"), "--state-dir")?, create(&work.join("bundles"), "--work-dir")?);
        Ok(Self { state, spool, bundles, jobs, _lock: lock })
    }

    pub fn job(&self, id: Uuid) -> PathBuf {
        self.jobs.join(id.to_string())
    }

    /// Forgets every job.
    pub fn clear(&self) {
        for entry in [&self.spool, &self.jobs].into_iter().flat_map(fs::read_dir).flatten().flatten() {
            if let Err(error) = remove(&entry.path()) {
                tracing::warn!("cannot remove {}: {error}", entry.path().display());
            }
        }
    }
}

/// Removes a file or a folder, even if a test has made parts of it read-only.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && path.is_dir() => {
            unlock_tree(path)?;
            fs::remove_dir_all(path)
        }
        removed => removed,
    }
}

fn unlock_tree(folder: &Path) -> io::Result<()> {
    platform::make_private(folder)?;
    let inner = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    inner.into_iter().try_for_each(|entry| unlock_tree(&entry.path()))
}

fn create(path: &Path, option: &'static str) -> Result<PathBuf, AgentError> {
    let create = || {
        if !path.is_dir() {
            fs::create_dir_all(path)?;
            platform::make_private(path)?;
        }
        std::path::absolute(path)
    };
    create().map_err(unwritable(path, option))
}

fn unwritable(path: &Path, option: &'static str) -> impl FnOnce(io::Error) -> AgentError + use<> {
    let path = path.to_owned();
    move |source| match source.kind() {
        ErrorKind::ReadOnlyFilesystem => AgentError::ReadOnly { path, option },
        _ => AgentError::File { path, source },
    }
}
