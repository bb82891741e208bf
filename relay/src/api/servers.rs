//! The test-server manager: each job's own servers, from its first request for them until it ends, however it ends.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::{Extension, Json};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use relaylab_protocol::ProblemCode::{Conflict, Invalid};
use relaylab_protocol::{Digest, JobServers, ServerControl};
use relaylab_servers::{ByteStream, Files, ServerSet, Site};
use serde_json::Value;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::answers::{Answer, Answers};
use super::auth::Agent;
use super::extract::{JsonBody, Path};
use super::{App, Result, State};
use crate::blobs::Shelf;
use crate::listener::Transport;
use crate::store::LoseJob;
use crate::wakeups::Topic;

/// In case the job's end was another process's doing, and woke nobody here.
const RECHECK: Duration = Duration::from_secs(5);

/// Several of a job's devices may ask at once; the cell starts its servers once.
#[derive(Default)]
pub(crate) struct RunningServers(Mutex<HashMap<Uuid, Arc<OnceCell<Arc<Hosted>>>>>);

struct Hosted {
    servers: ServerSet,
    has_begun: AtomicBool,
    answers: Arc<Answers>,
}

impl Hosted {
    async fn obey(&self, server: Option<String>, operation: &str, values: Value, device: Option<IpAddr>) -> Answer {
        match server {
            Some(server) => {
                self.servers.control(&server, operation, values, device).await.map_err(|error| error.to_string())
            }
            // New servers have nothing to forget, and what their scripts threw while loading is for the first test.
            None if operation == "begin" && !self.has_begun.swap(true, Ordering::Relaxed) => Ok(Value::Null),
            None => Ok(serde_json::json!(self.servers.settle().await)),
        }
    }
}

/// Starts the job's test servers, unless they are running, and says where they are.
#[utoipa::path(put, path = "/api/v1/jobs/{job}/servers", params(("job" = Uuid, Path)), responses((status = 200, body = JobServers)))]
pub(super) async fn start_servers(
    agent: Agent,
    app: State,
    Path(job): Path<Uuid>,
    headers: HeaderMap,
) -> Result<Json<JobServers>> {
    let bundle = app.store.bundle_held(job, agent.device, agent.session).await?;
    let cell = Arc::clone(app.servers.0.lock().entry(job).or_insert_with(|| {
        let cell = Arc::default();
        tokio::spawn(stop_with_job(app.0.clone(), job, Arc::clone(&cell)));
        cell
    }));
    let start = async || {
        let (addresses, manifest) = (&app.addresses, app.store.manifest(bundle).await?);
        let site = Site {
            bind: addresses.server_ip,
            advertised_host: addresses.host_of_servers(&headers),
            ports: addresses.server_ports.clone(),
        };
        let started =
            ServerSet::start(&manifest.servers, &site, Arc::new(BundleOnRelay { app: app.0.clone(), bundle })).await;
        let servers = started.map_err(|error| Conflict.because(error.to_string()))?;
        Ok::<_, super::ApiError>(Arc::new(Hosted { servers, has_begun: false.into(), answers: Arc::default() }))
    };
    let about = cell.get_or_try_init(start).await?.servers.about.clone();
    app.store.shared.wakeups.wake(&Topic::Job(job));
    Ok(Json(about))
}

/// Tells one of the job's servers what to do, or with none named, ends the test and answers with a `Settlement`.
#[utoipa::path(post, path = "/api/v1/jobs/{job}/servers", params(("job" = Uuid, Path)), request_body = ServerControl,
    responses((status = 200, body = Value)))]
pub(super) async fn control_servers(
    agent: Agent,
    app: State,
    Path(job): Path<Uuid>,
    Extension(transport): Extension<Transport>,
    headers: HeaderMap,
    JsonBody(ServerControl { instance, key, server, operation, arguments }): JsonBody<ServerControl>,
) -> Result<Json<Value>> {
    app.store.bundle_held(job, agent.device, agent.session).await?;
    let cell = app.servers.0.lock().get(&job).cloned().unwrap_or_default();
    let hosted = cell.get().filter(|hosted| hosted.servers.about.instance == instance);
    let hosted = hosted
        .ok_or_else(|| Conflict.because("the relay has restarted or was lost, and the test's servers with it"))?;
    let is_direct = !["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| headers.contains_key(*name));
    let (device, obeying) = (is_direct.then_some(transport.peer), hosted.clone());
    let answer =
        hosted.answers.once(key, async move { obeying.obey(server, &operation, arguments, device).await }).await;
    match hosted.servers.is_broken() {
        Some(reason) => Err(Conflict.because(reason).into()),
        None => Ok(Json(answer.map_err(|message| Invalid.because(message))?)),
    }
}

async fn stop_with_job(app: Arc<App>, job: Uuid, cell: Arc<OnceCell<Arc<Hosted>>>) {
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Job(job));
    while !app.stopping.is_cancelled() && app.store.is_open(job).await.unwrap_or(true) {
        let broken = async { Some(cell.get()?.servers.broken().await.to_owned()) };
        tokio::select! {
            Some(reason) = broken => {
                if app.store.write(LoseJob { job, reason }).await.is_err() {
                    tokio::time::sleep(RECHECK).await;
                }
            }
            _ = app.woken_before(tokio::time::Instant::now() + RECHECK, &mut subscription) => {}
        }
    }
    app.servers.0.lock().remove(&job);
}

pub(crate) struct BundleOnRelay {
    pub app: Arc<App>,
    pub bundle: Digest,
}

impl BundleOnRelay {
    async fn locate(&self, path: &str) -> io::Result<Option<Range<u64>>> {
        self.app.bundle_files.locate(&self.app.blobs, self.bundle, path).await
    }
}

impl Files for BundleOnRelay {
    fn size<'a>(&'a self, path: &'a str) -> BoxFuture<'a, io::Result<Option<u64>>> {
        async move { Ok(self.locate(path).await?.map(|span| span.end - span.start)) }.boxed()
    }

    fn read<'a>(&'a self, path: &'a str, range: Range<u64>) -> BoxFuture<'a, io::Result<ByteStream>> {
        let read = async move {
            let start = self.locate(path).await?.ok_or(io::ErrorKind::NotFound)?.start;
            Ok(self.app.blobs.read(Shelf::Bundles, self.bundle, Some(start + range.start..start + range.end)).await?.1)
        };
        read.boxed()
    }
}
