//! The device-web listener: what browsers reach. It serves the web agent, the agents' half of the API, and the files
//! of open jobs. No operator's token works here.

pub(super) mod pages;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header::*;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use relaylab_protocol::{NATIVE_CLIENT, ProblemCode};

use super::{App, Result, agent, files, jobs, pairing, servers, violations};

/// Marks a request as having come to this listener.
#[derive(Clone, Copy)]
pub(super) struct DeviceWeb;

pub(crate) fn router(app: Arc<App>) -> Router {
    let routes = Router::new()
        .route("/api/v1/pair", post(pairing::pair_browser))
        .route("/api/v1/enroll", post(pairing::enroll_browser))
        .route("/api/v1/agent/hello", post(agent::open_session))
        .route("/api/v1/agent/clone", post(agent::report_clone))
        .route("/api/v1/agent/sleep", post(agent::fall_asleep))
        .route("/api/v1/agent/violations", post(violations::report_violations))
        .route("/api/v1/agent/poll", post(agent::poll_for_job))
        .route("/api/v1/bundles/{digest}/manifest", get(files::show_manifest))
        .route("/api/v1/jobs/{job}/events", post(jobs::post_events))
        .route("/api/v1/jobs/{job}/grants/{number}", put(jobs::grant_tasks))
        .route("/api/v1/jobs/{job}/secrets", get(jobs::show_secrets))
        .route("/api/v1/jobs/{job}/mail", get(jobs::read_mail).post(jobs::send_mail))
        .route("/api/v1/jobs/{job}/servers", put(servers::start_servers).post(servers::control_servers))
        .route(super::apps::PAGE_ROUTE, post(super::apps::exchange_mail))
        .merge(pages::routes());
    super::complete(routes, &app)
        .layer(axum::middleware::from_fn_with_state(app.clone(), super::updates::intercept))
        .layer(axum::middleware::from_fn(turn_away_native_clients))
        .layer(axum::middleware::from_fn(open_to_any_origin))
        .with_state(app)
}

/// The two listeners' addresses are easily mixed up.
async fn turn_away_native_clients(request: Request, next: Next) -> Result<Response> {
    if request.headers().get(USER_AGENT).is_some_and(|agent| agent == NATIVE_CLIENT) {
        let message = "this address is the relay's listener for browsers and update clients; use that of its --listen";
        return Err(ProblemCode::Invalid.because(message).into());
    }
    Ok(next.run(request).await)
}

/// Packaged apps run from `file:`, and units in frames with no origin. Tokens travel in a header, never a cookie, so
/// another site gains nothing by this.
async fn open_to_any_origin(mut request: Request, next: Next) -> Response {
    request.extensions_mut().insert(DeviceWeb);
    let mut response = match *request.method() {
        Method::OPTIONS => {
            let allowed = [
                (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT"),
                (ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, range, relaylab-session"),
                (ACCESS_CONTROL_MAX_AGE, "7200"),
            ];
            (StatusCode::NO_CONTENT, allowed).into_response()
        }
        _ => next.run(request).await,
    };
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response
}
