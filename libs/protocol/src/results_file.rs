//! The file that carries an offline device's results to a lab.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Digest, Import, NewArtifact};

/// One line of the file: the header first, then artifacts and their chunks. Every other line is an [`crate::Event`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultsLine {
    RelaylabResultsV1(Box<Import>),
    Artifact {
        artifact: NewArtifact,
        size: u64,
    },
    /// The next piece of the artifact before it.
    Chunk(Bytes),
    /// The last line: the digest of all the others, each with its line feed.
    RelaylabSha256(Digest),
}

impl ResultsLine {
    pub fn is_last(line: &[u8]) -> bool {
        line.starts_with(br#"{"relaylab_sha256":"#)
    }

    /// Whether `line` is an event, which must reach the relay exactly as it is written.
    pub fn is_event(line: &[u8]) -> bool {
        ![&br#"{"relaylab_"#[..], br#"{"artifact":"#, br#"{"chunk":"#].iter().any(|start| line.starts_with(start))
    }
}
