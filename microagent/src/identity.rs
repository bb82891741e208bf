//! The device's name and token, kept in its state folder.

use std::io::{self, ErrorKind};
use std::path::Path;

use relaylab_protocol::Token;
use serde::{Deserialize, Serialize};

use crate::{AgentError, folders};

const FILE: &str = "identity.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    /// Stored before enrolment is tried, so that a lost answer does not lose the name.
    pub token: Token,
    pub enrolled: bool,
}

impl Identity {
    pub fn load(state: &Path, name: &str) -> Result<Option<Self>, AgentError> {
        let path = state.join(FILE);
        let read = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Self>(&json)?));
        match read {
            Ok(identity) if identity.name == name => Ok(Some(identity)),
            Ok(identity) if identity.enrolled => {
                Err(AgentError::WrongName { path: state.into(), owner: identity.name })
            }
            Ok(_) => Ok(None),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(source) => Err(AgentError::File { path, source }),
        }
    }

    pub fn save(&self, state: &Path) -> Result<(), AgentError> {
        let save = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(state)?;
            io::Write::write_all(&mut file, &serde_json::to_vec(self)?)?;
            file.as_file().sync_all()?;
            file.persist(state.join(FILE))?;
            folders::sync_folder(state)
        };
        save().map_err(AgentError::file(state))
    }
}
