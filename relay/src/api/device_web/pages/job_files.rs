//! The files of a pack, for the frames of the browser that holds its job.

use axum::extract::RawQuery;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use relaylab_protocol::ProblemCode::{NotFound, TooLarge};
use relaylab_protocol::limits::PAGE_BYTES;
use uuid::Uuid;

use super::{SANDBOX, adapt};
use crate::api::extract::Path;
use crate::api::{Result, State, files};
use crate::blobs::Shelf;

/// The query with which the agent asks for a page as a unit.
const AS_UNIT: &str = "relaylab";
/// And for a script, whatever its name.
const AS_SCRIPT: &str = "script";

/// A frame cannot send a token, so the job's id stands for one while the job is open.
pub(super) async fn send_job_file(
    app: State,
    Path((job, path)): Path<(Uuid, String)>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response> {
    let bundle = app.store.bundle_of_browser_job(job).await?;
    let span = app.bundle_files.locate(&app.blobs, bundle, &path).await?;
    let span = span.ok_or_else(|| NotFound.because(format!("the pack has no file {path}")))?;
    let body = if query.as_deref() == Some(AS_UNIT) {
        let page = app.bundle_files.read(&app.blobs, bundle, &path, PAGE_BYTES).await?;
        let page = page.ok_or_else(|| TooLarge.because(format!("{path} is larger than a page may be, 16 MiB")))?;
        let depth = path.matches('/').count();
        let adapted = tokio::task::spawn_blocking(move || adapt::as_unit(&page, depth)).await;
        adapted.map_err(std::io::Error::from)??.into_response()
    } else {
        files::send(&app, Shelf::Bundles, bundle, Some(span), &headers).await?
    };
    let named_like = if query.as_deref() == Some(AS_SCRIPT) { "a.js" } else { &path };
    let content_type = mime_guess::from_path(named_like).first_or_octet_stream().to_string();
    Ok((SANDBOX, [(CONTENT_TYPE, content_type)], body).into_response())
}
