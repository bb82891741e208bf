//! Why a command did not come to a verdict, and the exit code for that.

use std::io;
use std::path::Path;

use relaylab_client::ClientError;
use relaylab_protocol::ProblemCode;

use crate::terminal::{self, BAD};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The command or the pack is wrong, and would be so again.
    #[error("{0}")]
    Usage(String),
    /// The lab could not do it.
    #[error("{0}")]
    Lab(String),
}

impl Failure {
    pub fn usage(error: impl ToString) -> Self {
        Self::Usage(error.to_string())
    }

    pub fn lab(error: impl ToString) -> Self {
        Self::Lab(error.to_string())
    }

    pub fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |error| Self::Usage(format!("cannot {action} {}: {error}", path.display()))
    }

    /// Prints the failure, and answers with the exit code.
    pub fn report(self) -> u8 {
        terminal::note(&format!("{BAD}error:{BAD:#} {}", relaylab_report::printable(&self.to_string())));
        match self {
            Self::Usage(_) => 2,
            Self::Lab(_) => 3,
        }
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        match (&error, error.code()) {
            (_, Some(ProblemCode::Unauthenticated)) => {
                Self::Usage(format!("{error}; check RELAYLAB_TOKEN, or run `harness login` again"))
            }
            (ClientError::Unreachable { .. } | ClientError::Untrusted { .. } | ClientError::NotARelay { .. }, _)
            | (_, Some(ProblemCode::Unavailable)) => Self::lab(error),
            _ => Self::usage(error),
        }
    }
}

impl From<relaylab_pack::Diagnostics> for Failure {
    fn from(diagnostics: relaylab_pack::Diagnostics) -> Self {
        Self::usage(diagnostics)
    }
}
