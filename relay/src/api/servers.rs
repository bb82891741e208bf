//! The test-server manager: each job's own servers, from its first request for them until it ends, however it ends.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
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
pub(crate) struct RunningServers(Mutex<HashMap<Uuid, Arc<OnceCell<ServerSet>>>>);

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
            advertised_host: advertised_host(addresses, &headers),
            ports: addresses.server_ports.clone(),
        };
        let started =
            ServerSet::start(&manifest.servers, &site, Arc::new(BundleOnRelay { app: app.0.clone(), bundle })).await;
        Ok::<_, super::ApiError>(started.map_err(|error| Conflict.because(error.to_string()))?)
    };
    let about = cell.get_or_try_init(start).await?.about.clone();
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
    JsonBody(ServerControl { instance, server, operation, arguments }): JsonBody<ServerControl>,
) -> Result<Json<Value>> {
    app.store.bundle_held(job, agent.device, agent.session).await?;
    let cell = app.servers.0.lock().get(&job).cloned().unwrap_or_default();
    let servers = cell.get().filter(|servers| servers.about.instance == instance);
    let servers = servers
        .ok_or_else(|| Conflict.because("the relay has restarted or was lost, and the test's servers with it"))?;
    let is_direct = !["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| headers.contains_key(*name));
    let answer = match server {
        Some(server) => servers.control(&server, &operation, arguments, is_direct.then_some(transport.peer)).await,
        None => Ok(serde_json::json!(servers.settle().await)),
    };
    match servers.is_broken() {
        Some(reason) => Err(Conflict.because(reason).into()),
        None => Ok(Json(answer.map_err(|error| Invalid.because(error.to_string()))?)),
    }
}

/// The name by which the device has just reached the relay is one that it can reach.
fn advertised_host(addresses: &super::Addresses, headers: &HeaderMap) -> String {
    // With its listeners on two addresses, the relay's servers are on only one of them.
    let is_split = addresses.web.is_some_and(|web| web.address.ip() != addresses.main.address.ip());
    let asked = || {
        match addresses.server_ip {
            ip if !is_split || ip.is_unspecified() => {}
            std::net::IpAddr::V4(ip) => return Some(ip.to_string()),
            std::net::IpAddr::V6(ip) => return Some(format!("[{ip}]")),
        }
        Some(
            headers
                .get(axum::http::header::HOST)?
                .to_str()
                .ok()?
                .parse::<axum::http::uri::Authority>()
                .ok()?
                .host()
                .into(),
        )
    };
    addresses.server_host.clone().or_else(asked).unwrap_or_else(|| "localhost".into())
}

async fn stop_with_job(app: Arc<App>, job: Uuid, cell: Arc<OnceCell<ServerSet>>) {
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Job(job));
    while !app.stopping.is_cancelled() && app.store.is_open(job).await.unwrap_or(true) {
        let broken = async { Some(cell.get()?.broken().await.to_owned()) };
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
