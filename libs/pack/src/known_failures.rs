//! The known-failures file.

use std::path::Path;

use relaylab_protocol::KnownFailure;
use serde::Deserialize;

use crate::Diagnostics;
use crate::diagnostic::Source;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownFailuresToml {
    #[serde(default)]
    failure: Vec<KnownFailure>,
}

pub fn read_known_failures(path: &Path) -> Result<Vec<KnownFailure>, Diagnostics> {
    Ok(Source::read(path)?.toml::<KnownFailuresToml>()?.failure)
}
