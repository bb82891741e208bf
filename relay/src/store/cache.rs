//! Parsed forms of stored values that never change.

use relaylab_protocol::{Digest, Manifest};

use super::journal::RunContext;
use crate::memo::Memo;

#[derive(Default)]
pub(super) struct Cache {
    pub manifests: Memo<Digest, Manifest>,
    /// By the run's key: a transaction that is rolled back gives its run's number to another.
    pub runs: Memo<String, RunContext>,
}
