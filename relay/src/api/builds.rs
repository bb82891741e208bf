//! The agent's builds, their checksums, and the script that installs one. They hold no secret, and need no token: a
//! device that cannot yet verify the relay must not send it one.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use relaylab_protocol::Digest;
use relaylab_protocol::ProblemCode::NotFound;
use tokio_util::io::ReaderStream;

use super::extract::Path;
use super::{App, Result, State};
use crate::memo::Memo;

const TRIPLES: [&str; 3] =
    ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl", "armv7-unknown-linux-musleabihf"];
const PROGRAMS: [&str; 2] = ["microagent", "partner-agent"];
const SCRIPT: &str = include_str!("../../join/join.sh");
const UNIT: &str = include_str!("../../join/relaylab-agent.service");

/// A folder with `TRIPLE/PROGRAM` for any of the builds.
pub(crate) struct Builds {
    folder: PathBuf,
    /// By file, its size and when it was written.
    digests: Memo<(PathBuf, u64, SystemTime), Digest>,
}

impl Builds {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, digests: Memo::default() }
    }

    /// As `sha256sum` prints them.
    async fn checksums(&self) -> Result<String> {
        let mut lines = String::new();
        for name in TRIPLES.iter().flat_map(|triple| PROGRAMS.map(|program| format!("{triple}/{program}"))) {
            match self.digest(self.folder.join(&name)).await {
                Ok(digest) => lines += &format!("{digest}  {name}\n"),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
            }
        }
        let none = "the relay has no builds of the agent; start it with --agents-dir, naming the folder that \
                    `cargo xtask dist` or a release's archive of agents makes";
        if lines.is_empty() { Err(NotFound.because(none).into()) } else { Ok(lines) }
    }

    async fn digest(&self, path: PathBuf) -> io::Result<Digest> {
        let metadata = tokio::fs::metadata(&path).await?;
        let key = (path, metadata.len(), metadata.modified()?);
        if let Some(digest) = self.digests.get(&key) {
            return Ok(*digest);
        }
        let digest = Digest::of(&tokio::fs::read(&key.0).await?);
        Ok(*self.digests.put(key, Arc::new(digest), 0))
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/agents/SHA256SUMS", get(async |app: State| app.builds.checksums().await))
        .route("/agents/join.sh", get(join_script))
        .route("/agents/relaylab-agent.service", get(UNIT))
        .route("/agents/{triple}/{program}", get(download_build))
}

async fn join_script(app: State) -> Result<String> {
    Ok(SCRIPT.replace("@CHECKSUMS@", &app.builds.checksums().await?).replace("@UNIT@\n", UNIT))
}

async fn download_build(app: State, Path((triple, program)): Path<(String, String)>) -> Result<Response> {
    let missing =
        || NotFound.because(format!("the relay has no build {triple}/{program}; /agents/SHA256SUMS lists them"));
    if !TRIPLES.contains(&&*triple) || !PROGRAMS.contains(&&*program) {
        return Err(missing().into());
    }
    let file = match tokio::fs::File::open(app.builds.folder.join(&triple).join(&program)).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(missing().into()),
        file => file?,
    };
    let about =
        [(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_LENGTH, file.metadata().await?.len().to_string())];
    Ok((about, Body::from_stream(ReaderStream::with_capacity(file, 64 << 10))).into_response())
}
