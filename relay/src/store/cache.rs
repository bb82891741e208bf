//! Parsed forms of stored values that never change.

use relaylab_protocol::{Digest, Manifest, RunId};

use super::journal::RunContext;
use crate::memo::Memo;

#[derive(Default)]
pub(super) struct Cache {
    pub manifests: Memo<Digest, Manifest>,
    /// By number and key: a transaction that is rolled back may give either to another run.
    pub runs: Memo<(RunId, String), RunContext>,
}
