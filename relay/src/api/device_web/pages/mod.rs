//! The web agent's pages and scripts, and the files of open jobs.

pub(in crate::api) mod adapt;
mod job_files;
mod qr;

use std::sync::Arc;

use axum::Router;
use axum::http::header::*;
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use relaylab_web::{ASSET_PATHS, ASSETS, Asset};

use crate::api::App;

/// Even when it is opened by itself, a pack's page must not share the origin that holds the agent's credential.
const SANDBOX: [(HeaderName, &str); 1] = [(CONTENT_SECURITY_POLICY, "sandbox allow-scripts allow-forms")];

pub(super) fn routes() -> Router<Arc<App>> {
    let mut routes = Router::new()
        .route("/jobs/{job}/files/{*path}", get(job_files::send_job_file))
        .route("/pair/{code}/qr.svg", get(qr::draw_approval_link));
    for (index, path) in ASSET_PATHS.iter().enumerate() {
        routes = routes.route(&format!("/{path}"), get(async move |headers| send_asset(&ASSETS[index], &headers)));
    }
    routes
}

pub(in crate::api) fn send_asset(asset: &'static Asset, headers: &HeaderMap) -> Response {
    let mentions =
        |name, word| headers.get(name).and_then(|value| value.to_str().ok()).is_some_and(|v| v.contains(word));
    let is_hbbtv_entry = asset.path.is_empty() && mentions(USER_AGENT, "HbbTV/");
    let content_type =
        if is_hbbtv_entry { "application/vnd.hbbtv.xhtml+xml; charset=utf-8" } else { asset.content_type };
    let about = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-cache, no-store")];
    let sandbox = asset.is_sandboxed.then_some(SANDBOX);
    match mentions(ACCEPT_ENCODING, "gzip") {
        true => (about, sandbox, [(CONTENT_ENCODING, "gzip")], asset.gzipped.as_slice()).into_response(),
        false => (about, sandbox, asset.text.as_str()).into_response(),
    }
}
