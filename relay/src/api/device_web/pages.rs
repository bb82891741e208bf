//! The web agent's pages and scripts, and the files of open jobs.

use std::sync::Arc;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use relaylab_protocol::ProblemCode::NotFound;
use uuid::Uuid;

use crate::api::extract::Path;
use crate::api::{App, Result, State, files};
use crate::blobs::Shelf;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/jobs/{job}/files/{*path}", get(send_job_file))
}

/// A frame cannot send a token, so the job's id stands for one while the job is open.
async fn send_job_file(app: State, Path((job, path)): Path<(Uuid, String)>, headers: HeaderMap) -> Result<Response> {
    let bundle = app.store.bundle_of_browser_job(job).await?;
    let span = app.bundle_files.locate(&app.blobs, bundle, &path).await?;
    let span = span.ok_or_else(|| NotFound.because(format!("the pack has no file {path}")))?;
    let content_type = mime_guess::from_path(&path).first_or_octet_stream().to_string();
    // Even when it is opened by itself, a pack's page must not share the origin that holds the agent's credential.
    let about = [(CONTENT_TYPE, content_type), (CONTENT_SECURITY_POLICY, "sandbox allow-scripts".into())];
    Ok((about, files::send(&app, Shelf::Bundles, bundle, Some(span), &headers).await?).into_response())
}
