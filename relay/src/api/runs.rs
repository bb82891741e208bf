//! Starting, following and looking up runs.

use axum::Json;
use axum::response::Response;
use relaylab_protocol::*;

use super::auth::{Tester, Viewer};
use super::extract::{JsonBody, Path, Query};
use super::{Result, State, raw_json, wait_deadline};
use crate::presence::Visitor;
use crate::store::{CancelRun, StartImport, StartRun};
use crate::wakeups::Topic;

/// Stores a run's plan and queues its work.
#[utoipa::path(post, path = "/api/v1/runs", request_body = NewRun, responses((status = 200, body = Run)))]
pub(super) async fn start_run(
    Tester(caller): Tester,
    app: State,
    headers: axum::http::HeaderMap,
    JsonBody(request): JsonBody<NewRun>,
) -> Result<Json<Run>> {
    let sealed_secrets = (!request.secrets.is_empty()).then(|| app.vault.seal(&request.secrets)).transpose()?;
    Ok(Json(
        app.store
            .write(StartRun { request, owner: caller.name, sealed_secrets, web_url: app.addresses.web_url(&headers) })
            .await?,
    ))
}

/// Opens a run for an offline device's results, which then go to the job's events.
#[utoipa::path(post, path = "/api/v1/imports", request_body = Import, responses((status = 200, body = Run)))]
pub(super) async fn start_import(
    Tester(caller): Tester,
    app: State,
    JsonBody(import): JsonBody<Import>,
) -> Result<Json<Run>> {
    Ok(Json(app.store.write(StartImport { import, owner: caller.name }).await?))
}

/// Lists runs, newest first.
#[utoipa::path(get, path = "/api/v1/runs", params(RunsQuery), responses((status = 200, body = Vec<Run>)))]
pub(super) async fn list_runs(_: Viewer, app: State, Query(query): Query<RunsQuery>) -> Result<Json<Vec<Run>>> {
    Ok(Json(app.store.runs(&query).await?))
}

/// Shows one run.
#[utoipa::path(get, path = "/api/v1/runs/{run}", params(("run" = String, Path)), responses((status = 200, body = Run)))]
pub(super) async fn show_run(_: Viewer, app: State, Path(run): Path<RunId>) -> Result<Json<Run>> {
    Ok(Json(app.store.run(run).await?))
}

/// Says which devices a run is waiting for, and why.
#[utoipa::path(get, path = "/api/v1/runs/{run}/waiting", params(("run" = String, Path)),
    responses((status = 200, body = Vec<Waiting>)))]
pub(super) async fn list_waits(_: Viewer, app: State, Path(run): Path<RunId>) -> Result<Json<Vec<Waiting>>> {
    Ok(Json(app.store.waiting(run).await?))
}

/// Cancels a run. What it has reported is kept.
#[utoipa::path(post, path = "/api/v1/runs/{run}/cancel", params(("run" = String, Path)), responses((status = 200)))]
pub(super) async fn cancel_run(Tester(caller): Tester, app: State, Path(run): Path<RunId>) -> Result<Json<()>> {
    Ok(Json(app.store.write(CancelRun { run, reason: format!("cancelled by {}", caller.name), abandon: false }).await?))
}

/// Reads a run's feed from a cursor, waiting if there is nothing new.
#[utoipa::path(get, path = "/api/v1/runs/{run}/feed", params(("run" = String, Path), FeedQuery),
    responses((status = 200, body = FeedPage)))]
pub(super) async fn read_feed(
    _: Viewer,
    app: State,
    Path(run): Path<RunId>,
    Query(query): Query<FeedQuery>,
) -> Result<Response> {
    let deadline = wait_deadline(query.wait_ms);
    let _visit = app.store.shared.presence.visit(Visitor::Watcher(run));
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Run(run));
    loop {
        let page = app.store.feed(run, &query).await?;
        if page.has_news || !app.woken_before(deadline, &mut subscription).await {
            return Ok(raw_json(page.json));
        }
    }
}

/// Lists a run's results, every attempt, with their logs.
#[utoipa::path(get, path = "/api/v1/runs/{run}/results", params(("run" = String, Path), ResultsQuery),
    responses((status = 200, body = Vec<TestResult>)))]
pub(super) async fn list_results(
    _: Viewer,
    app: State,
    Path(run): Path<RunId>,
    Query(query): Query<ResultsQuery>,
) -> Result<Json<Vec<TestResult>>> {
    Ok(Json(app.store.results(run, &query).await?))
}

/// Lists a test's final results over runs, newest first.
#[utoipa::path(get, path = "/api/v1/history", params(HistoryQuery), responses((status = 200, body = Vec<HistoryEntry>)))]
pub(super) async fn show_history(
    _: Viewer,
    app: State,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<Vec<HistoryEntry>>> {
    Ok(Json(app.store.history(&query).await?))
}
