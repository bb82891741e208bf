//! Bundles and artifacts on their way in and out. Both stream, so their size costs no memory.

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::header::{ACCEPT_RANGES, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, RANGE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use relaylab_protocol::ProblemCode::{Forbidden, Invalid, NotFound};
use relaylab_protocol::{Digest, LostArtifact, Manifest, NewArtifact, limits};
use relaylab_servers::ByteRange;
use uuid::Uuid;

use super::auth::{Participant, Reader, Tester, Viewer};
use super::extract::{JsonBody, LimitedBody, Path, Query};
use super::{ApiError, App, Result, State};
use crate::blobs::{Shelf, Upload};
use crate::store::{AddArtifact, AddBundle, Caller, ExpectBlob, LoseArtifact, WithBlob};

/// Tar headers and padding, on top of the files themselves.
const ARCHIVE_OVERHEAD: u64 = 1 << 30;

/// Stores a bundle under its SHA-256.
#[utoipa::path(put, path = "/api/v1/bundles/{digest}", params(("digest" = String, Path)),
    request_body(content_type = "application/octet-stream"), responses((status = 200)))]
pub(super) async fn upload_bundle(_: Tester, app: State, Path(digest): Path<Digest>, body: Body) -> Result<Json<()>> {
    let mut body = LimitedBody::new(body, limits::BUNDLE_BYTES + ARCHIVE_OVERHEAD)?;
    if app.store.has_bundle(digest).await? {
        while body.chunk().await?.is_some() {}
        return Ok(Json(()));
    }
    let mut head = Vec::new();
    while relaylab_pack::manifest_end(&head).is_none_or(|end| head.len() < end)
        && let Some(chunk) = body.chunk().await?
    {
        head.extend_from_slice(&chunk);
    }
    let manifest = relaylab_pack::read_manifest(&head[..]).map_err(|error| Invalid.because(error.to_string()))?;
    let mut upload = app.begin_upload(Shelf::Bundles, digest).await?;
    upload.write(head.into()).await?;
    let size = Some(receive(body, upload).await?);
    let add = AddBundle { digest, size, manifest: Arc::new(manifest) };
    Ok(Json(app.store.write(WithBlob(Some((Shelf::Bundles, digest)), add)).await?))
}

/// Sends a bundle, or a range of it. A device gets only the bundle of its job.
#[utoipa::path(get, path = "/api/v1/bundles/{digest}", params(("digest" = String, Path)),
    responses((status = 200, content_type = "application/octet-stream"), (status = 206), (status = 416)))]
pub(super) async fn download_bundle(
    Reader(caller): Reader,
    app: State,
    Path(digest): Path<Digest>,
    headers: HeaderMap,
) -> Result<Response> {
    check_access(&app, &caller, digest).await?;
    send_as_download(&app, Shelf::Bundles, digest, &headers).await
}

/// Shows a bundle's units and properties.
#[utoipa::path(get, path = "/api/v1/bundles/{digest}/manifest", params(("digest" = String, Path)),
    responses((status = 200, body = Manifest)))]
pub(super) async fn show_manifest(
    Reader(caller): Reader,
    app: State,
    Path(digest): Path<Digest>,
) -> Result<Json<Arc<Manifest>>> {
    check_access(&app, &caller, digest).await?;
    Ok(Json(app.store.manifest(digest).await?))
}

/// Stores a file that a unit left, and attaches it to the run.
#[utoipa::path(put, path = "/api/v1/jobs/{job}/artifacts", params(("job" = Uuid, Path), NewArtifact),
    request_body(content_type = "application/octet-stream"), responses((status = 200)))]
pub(super) async fn upload_artifact(
    from: Participant,
    app: State,
    Path(job): Path<Uuid>,
    Query(artifact): Query<NewArtifact>,
    body: Body,
) -> Result<Json<()>> {
    let executor = from.executor();
    app.store.authorize(job, executor).await?;
    let body = LimitedBody::new(body, limits::ARTIFACT_BYTES)?;
    let size = receive(body, app.begin_upload(Shelf::Artifacts, artifact.sha256).await?).await?;
    let blob = Some((Shelf::Artifacts, artifact.sha256));
    Ok(Json(app.store.write(WithBlob(blob, AddArtifact { job, executor, artifact, size })).await?))
}

/// Says that a file cannot be uploaded, which is an `error` of the job.
#[utoipa::path(post, path = "/api/v1/jobs/{job}/artifacts", params(("job" = Uuid, Path)), request_body = LostArtifact,
    responses((status = 200)))]
pub(super) async fn report_lost_artifact(
    from: Participant,
    app: State,
    Path(job): Path<Uuid>,
    JsonBody(lost): JsonBody<LostArtifact>,
) -> Result<Json<()>> {
    Ok(Json(app.store.write(LoseArtifact { job, executor: from.executor(), lost }).await?))
}

/// Sends an artifact, or a range of it.
#[utoipa::path(get, path = "/api/v1/artifacts/{digest}", params(("digest" = String, Path)),
    responses((status = 200, content_type = "application/octet-stream"), (status = 206), (status = 416)))]
pub(super) async fn download_artifact(
    _: Viewer,
    app: State,
    Path(digest): Path<Digest>,
    headers: HeaderMap,
) -> Result<Response> {
    send_as_download(&app, Shelf::Artifacts, digest, &headers).await
}

impl App {
    /// What then refers to the blob must be written [`WithBlob`].
    pub(super) async fn begin_upload(&self, shelf: Shelf, digest: Digest) -> Result<Upload> {
        self.store.write(ExpectBlob(shelf, digest)).await?;
        Ok(self.blobs.upload(shelf, digest))
    }
}

/// Answers with the blob's size once it is durable.
async fn receive(mut body: LimitedBody, mut upload: Upload) -> Result<u64> {
    while let Some(chunk) = body.chunk().await? {
        upload.write(chunk).await?;
    }
    let size = upload.size();
    match upload.finish().await? {
        true => Ok(size),
        false => Err(Invalid.because("the content does not match its SHA-256").into()),
    }
}

/// A pack's or a device's content must never be shown as a page of this origin.
async fn send_as_download(app: &App, shelf: Shelf, digest: Digest, headers: &HeaderMap) -> Result<Response> {
    let about = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((about, send(app, shelf, digest, None, headers).await?).into_response())
}

/// Sends a blob, or the file at `span` inside it, honouring the request's Range.
pub(super) async fn send(
    app: &App,
    shelf: Shelf,
    digest: Digest,
    mut span: Option<Range<u64>>,
    headers: &HeaderMap,
) -> Result<Response> {
    let missing = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => ApiError::from(NotFound.because(format!("the relay has no file {digest}"))),
        _ => error.into(),
    };
    let mut content_range = None;
    if let Some(asked) = headers.get(RANGE) {
        let (start, size) = match &span {
            Some(span) => (span.start, span.end - span.start),
            None => (0, app.blobs.size(shelf, digest).await.map_err(missing)?),
        };
        match ByteRange::of(asked.to_str().ok(), size) {
            ByteRange::Whole => {}
            ByteRange::Part { range, content_range: value } => {
                (span, content_range) = (Some(start + range.start..start + range.end), Some([(CONTENT_RANGE, value)]));
            }
            ByteRange::Unsatisfiable { content_range } => {
                return Ok((StatusCode::RANGE_NOT_SATISFIABLE, [(CONTENT_RANGE, content_range)]).into_response());
            }
        }
    }
    let (length, stream) = app.blobs.read(shelf, digest, span).await.map_err(missing)?;
    let status = if content_range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let about = [(ACCEPT_RANGES, "bytes".into()), (CONTENT_LENGTH, length.to_string())];
    Ok((status, about, content_range, Body::from_stream(stream)).into_response())
}

/// A device may read only the bundle of its job.
async fn check_access(app: &App, caller: &Caller, digest: Digest) -> Result<()> {
    match caller.device {
        Some(device) if !app.store.device_needs_bundle(device, digest).await? => {
            Err(Forbidden.because(format!("{} holds no job for this bundle", caller.name)).into())
        }
        _ => Ok(()),
    }
}
