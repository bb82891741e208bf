//! Hands a request to the relay that hosts its job's test servers or OTA session.
//!
//! Each relay on PostgreSQL has a listener for the others, with a certificate and a secret that last as long as the
//! process and that only the database tells of.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Request};
use axum::http::header::{CONNECTION, TRANSFER_ENCODING};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use relaylab_protocol::Digest;
use relaylab_protocol::ProblemCode::{Unauthenticated, Unavailable};
use serde::{Deserialize, Serialize};
use tower::ServiceExt;
use uuid::Uuid;

use super::auth::Agent;
use super::device_web::DeviceWeb;
use super::{ApiError, App, Result, State};
use crate::listener::Transport;
use crate::memo::Memo;
use crate::store::{HostJob, Peer};
use crate::{outbound, tls};

const HANDOVER: HeaderName = HeaderName::from_static("relaylab-handover");

/// What the first relay knows of a request, and the second cannot see.
#[derive(Serialize, Deserialize)]
struct Handover {
    secret: String,
    transport: Transport,
    is_device_web: bool,
}

/// Marks a request that came from another relay, and so goes no further.
#[derive(Clone, Copy)]
pub(super) struct HandedOver;

/// A client for each other relay, by its certificate.
#[derive(Default)]
pub(crate) struct Peers(Memo<String, reqwest::Client>);

/// What the listener for other relays serves.
pub(crate) fn router(app: Arc<App>, secret: &str) -> Router {
    let expected = Digest::of(secret.as_bytes());
    let (main, web) = (super::router(app.clone()), super::device_web::router(app));
    Router::new().fallback(async move |mut request: Request| {
        let handover = request.headers_mut().remove(HANDOVER);
        let handover = handover.and_then(|value| serde_json::from_slice::<Handover>(value.as_bytes()).ok());
        let Some(handover) = handover.filter(|handover| Digest::of(handover.secret.as_bytes()) == expected) else {
            return ApiError::from(Unauthenticated.because("this listener is for the lab's other relays"))
                .into_response();
        };
        request.extensions_mut().insert(handover.transport);
        request.extensions_mut().insert(HandedOver);
        if handover.is_device_web { web } else { main }.oneshot(request).await.into_response()
    })
}

/// A layer for the routes of a job's test servers and apps. The first relay that is asked becomes their host.
pub(super) async fn to_host(app: State, request: Request, next: Next) -> Result<Response> {
    let Some(job) = hosted_job(request.uri().path()) else { return Ok(next.run(request).await) };
    let (mut parts, body) = request.into_parts();
    let agent = Agent::from_request_parts(&mut parts, &app).await?;
    app.store.bundle_held(job, agent.device, agent.session).await?;
    let request = Request::from_parts(parts, body);
    match app.store.write(HostJob(job)).await? {
        None => Ok(next.run(request).await),
        Some(Some(host)) if request.extensions().get::<HandedOver>().is_none() => forward(&app, host, request).await,
        Some(_) => Err(Unavailable.because("the job's test servers are on another relay").into()),
    }
}

fn hosted_job(path: &str) -> Option<Uuid> {
    let (job, rest) = path.strip_prefix("/api/v1/jobs/")?.split_once('/')?;
    job.parse().ok().filter(|_| rest == "servers" || rest.starts_with("apps/"))
}

pub(super) async fn forward(app: &App, host: Peer, request: Request) -> Result<Response> {
    let Peer { url, certificate, secret } = host;
    let lost = |cause: String| {
        tracing::warn!(relay = url, cause, "cannot reach another relay");
        ApiError::from(Unavailable.because(format!("the relay that hosts this job cannot be reached: {cause}")))
    };
    let client = match app.peers.0.get(&certificate) {
        Some(client) => client,
        None => {
            let client =
                outbound::client().no_proxy().tls_backend_preconfigured(tls::trusting(&certificate).map_err(lost)?);
            let client = client.build().map_err(|error| lost(outbound::cause(&error)))?;
            app.peers.0.put(certificate, Arc::new(client), 0)
        }
    };
    let (mut parts, body) = request.into_parts();
    let transport = *parts.extensions.get().expect("every listener adds it");
    let handover = Handover { secret, transport, is_device_web: parts.extensions.get::<DeviceWeb>().is_some() };
    let handover = HeaderValue::try_from(serde_json::json!(handover).to_string()).expect("it is ASCII");
    parts.headers.insert(HANDOVER, handover);
    [CONNECTION, TRANSFER_ENCODING].into_iter().for_each(|name| _ = parts.headers.remove(name));
    let body =
        super::extract::LimitedBody::new(body, relaylab_protocol::limits::REQUEST_BYTES as u64)?.collect().await?;
    let path = parts.uri.path_and_query().map_or("/", |path| path.as_str());
    app.store.shared.metrics.forwarded.inc();
    let answer = client.request(parts.method, format!("{url}{path}")).headers(parts.headers).body(body).send().await;
    let mut answer: hyper::Response<reqwest::Body> = answer.map_err(|error| lost(outbound::cause(&error)))?.into();
    answer.headers_mut().remove(TRANSFER_ENCODING);
    Ok(answer.map(Body::new))
}
