//! Apps that a job drives on a TV. Each gets an origin of its own on the relay, for as long as the job lasts.

mod origin;
mod proxy;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use parking_lot::Mutex;
use relaylab_protocol::ProblemCode::{Conflict, Invalid};
use relaylab_protocol::*;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::auth::Agent;
use super::extract::{LimitedBody, Path};
use super::{App, Result, State, jobs};
use crate::listener::Listener;
use crate::presence::Visitor;
use crate::store::{SendMail, Sender};
use crate::wakeups::Topic;
use origin::{Origin, Source};

pub(super) const PAGE_ROUTE: &str = "/api/v1/jobs/{job}/page";
const MOST_ORIGINS_PER_JOB: usize = 16;
const RECHECK: Duration = Duration::from_secs(5);
const WAIT_MS: u64 = 25_000;

/// Each one's port and pass, by the origin that is proxied, or by nothing for the pack's own pages.
type JobOrigins = HashMap<String, (u16, Uuid)>;

#[derive(Default)]
pub(crate) struct AppOrigins(Mutex<HashMap<Uuid, JobOrigins>>);

/// Serves a unit's app on an origin of its own, and answers with the address that lets a browser in.
#[utoipa::path(put, path = "/api/v1/jobs/{job}/apps/{unit}", params(("job" = Uuid, Path), ("unit" = u32, Path)),
    responses((status = 200, body = String)))]
pub(super) async fn serve_app(
    agent: Agent,
    app: State,
    Path((job, unit)): Path<(Uuid, u32)>,
    headers: HeaderMap,
) -> Result<Json<String>> {
    let (named, bundle) = app.store.app_of_unit(job, agent.device, agent.session, unit).await?;
    let no_listener = || Conflict.because("the relay has no device-web listener; start it with --web-listen");
    let (web, web_url) = app.addresses.web.zip(app.addresses.web_url(&headers)).ok_or_else(no_listener)?;
    let bad_address = |error: url::ParseError| Invalid.because(format!("the app's address {named}: {error}"));
    let mut entry = Url::parse(&web_url).map_err(bad_address)?;
    let (url, key, source) = match AppTarget::page(&named) {
        Some((path, rest)) => {
            let mut url = entry.clone();
            _ = url.path_segments_mut().map(|mut segments| _ = segments.clear().extend(path.split('/')));
            (url.join(rest).map_err(bad_address)?, String::new(), Source::Bundle(bundle))
        }
        None => {
            let url = Url::parse(&named).map_err(bad_address)?;
            let upstream = proxy::Upstream::reach(&url, web.address.ip().is_loopback())
                .await
                .map_err(|cause| Invalid.because(cause))?;
            (url, upstream.origin.clone(), Source::Proxy(upstream))
        }
    };
    let mut all = app.apps.0.lock();
    let own = all.entry(job).or_default();
    if !own.contains_key(&key) {
        let ports = app.addresses.server_ports.clone().unwrap_or(0..=0);
        let listener = Listener::bind_any(web.address.ip(), ports).filter(|_| own.len() < MOST_ORIGINS_PER_JOB);
        let no_port = "no port is free for the app, or the job has 16 origins already; widen --server-ports";
        let (listener, origin) =
            (listener.ok_or_else(|| Conflict.because(no_port))?, Origin::new(app.0.clone(), source));
        own.insert(key.clone(), (listener.endpoint().address.port(), origin.pass));
        tokio::spawn(serve_during_job(app.0.clone(), job, listener, origin));
    }
    let (port, pass) = own[&key];
    let host = app.addresses.server_host.as_deref().or(entry.host_str()).unwrap_or_default();
    entry = Url::parse(&format!("http://{host}:{port}{}", origin::ENTRY)).map_err(bad_address)?;
    entry
        .query_pairs_mut()
        .append_pair("pass", &pass.to_string())
        .append_pair("to", &url[url::Position::BeforePath..url::Position::AfterQuery]);
    entry.set_fragment(url.fragment());
    Ok(Json(entry.into()))
}

async fn serve_during_job(app: Arc<App>, job: Uuid, listener: Listener, origin: Origin) {
    let (stop, mut subscription) = (app.stopping.child_token(), app.store.shared.wakeups.subscribe(Topic::Job(job)));
    tokio::spawn(listener.serve(origin.router(), stop.clone()));
    while !stop.is_cancelled() && app.store.is_open(job).await.unwrap_or(true) {
        app.woken_before(tokio::time::Instant::now() + RECHECK, &mut subscription).await;
        // Each key is mail, and mail wakes this too.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    app.apps.0.lock().remove(&job);
    stop.cancel();
}

#[derive(Deserialize)]
struct Exchange {
    ticket: Uuid,
    after: u64,
    reply: Option<Reply>,
}

#[derive(Deserialize)]
struct Reply {
    id: Uuid,
    reply: Value,
}

/// The in-page driver answers its last command, and waits for the next.
pub(super) async fn exchange_mail(app: State, Path(job): Path<Uuid>, body: Body) -> Result<Json<Mailbox>> {
    let body = LimitedBody::new(body, 16 * limits::MAIL_BYTES as u64)?.collect().await?;
    let Exchange { ticket, after, reply } =
        serde_json::from_slice(&body).map_err(|error| Invalid.because(error.to_string()))?;
    let Some(device) = app.store.browser_with_ticket(job, ticket).await? else {
        return Ok(Json(Mailbox { mail: Vec::new(), closed: true }));
    };
    // A page that moves on drops this request, which is no sign that the TV has gone.
    let _visit = app.store.shared.presence.visit(Visitor::Device(device));
    if let Some(Reply { id, reply }) = reply {
        let reply =
            if body.len() < limits::MAIL_BYTES { reply } else { json!({"error": "its answer is larger than 256 KiB"}) };
        let mail = NewMail {
            key: id,
            to: DEVICE_ROLE.into(),
            topic: AppTarget::TOPIC.into(),
            body: json!({"id": id, "reply": reply}),
        };
        app.store.write(SendMail { job, from: Sender::Agent { device, session: ticket }, mail }).await?;
    }
    jobs::await_mail(&app, job, device, ticket, &MailQuery { after, wait_ms: WAIT_MS }).await.map(Json)
}
