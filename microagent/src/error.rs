//! What stops an agent.

use std::io;
use std::path::{Path, PathBuf};

use relaylab_client::ClientError;

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("{0}")]
    Usage(String),
    #[error("cannot use {path}: {source}; check the disk, and that this user may write there")]
    File { path: PathBuf, source: io::Error },
    #[error("{path} is on a read-only file system; point {option} at a writable one")]
    ReadOnly { path: PathBuf, option: &'static str },
    #[error("another agent is using {0}; stop it, or give this one a --state-dir of its own")]
    Locked(PathBuf),
    #[error("{path} belongs to the device {owner}; use --name {owner}, or an empty --state-dir")]
    WrongName { path: PathBuf, owner: String },
    #[error("this device is not enrolled yet; set RELAYLAB_ENROLL_TOKEN to the relay's enrolment token")]
    NoEnrollToken,
    #[error("cannot enrol: {0}")]
    Enroll(ClientError),
    #[error("the relay no longer knows this device; start the agent with RELAYLAB_ENROLL_TOKEN to enrol it again")]
    Removed,
    #[error(
        "another agent has started with this device's identity; if the state folder was copied, empty the copy and \
         give that agent a name of its own"
    )]
    Fenced,
    #[error(transparent)]
    Relay(#[from] ClientError),
}

impl AgentError {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self::File { path, source }
    }
}
