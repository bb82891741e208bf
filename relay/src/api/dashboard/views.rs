//! The paged reads that the dashboard's views are made from.

use std::sync::Arc;

use axum::{Extension, Json};
use relaylab_protocol::RunId;

use crate::api::auth::Viewer;
use crate::api::extract::{Path, Query};
use crate::api::{Result, State};
use crate::store::views::*;

/// Shows a page of a run's device-by-test matrix, failures first.
#[utoipa::path(get, path = "/api/v1/runs/{run}/matrix", params(("run" = String, Path), MatrixQuery),
    responses((status = 200, body = Matrix)))]
pub(super) async fn show_matrix(
    _: Viewer,
    app: State,
    Path(run): Path<RunId>,
    Query(query): Query<MatrixQuery>,
) -> Result<Json<Matrix>> {
    Ok(Json(app.store.matrix(run, &query).await?))
}

/// Reads a run's notices, artifacts and progress from a cursor.
#[utoipa::path(get, path = "/api/v1/runs/{run}/outline", params(("run" = String, Path), OutlineQuery),
    responses((status = 200, body = Outline)))]
pub(super) async fn read_outline(
    _: Viewer,
    app: State,
    Path(run): Path<RunId>,
    Query(query): Query<OutlineQuery>,
) -> Result<Json<Outline>> {
    Ok(Json(app.store.outline(run, &query).await?))
}

/// Draws a test's measurements: their distributions in this run, and their trends on one device.
#[utoipa::path(get, path = "/api/v1/runs/{run}/plots", params(("run" = String, Path), PlotsQuery),
    responses((status = 200, body = Plots)))]
pub(super) async fn draw_plots(
    _: Viewer,
    app: State,
    Path(run): Path<RunId>,
    Query(query): Query<PlotsQuery>,
) -> Result<Json<Plots>> {
    Ok(Json(app.store.plots(run, query).await?))
}

/// Lists what changed from an earlier run to this one. Both must have ended.
#[utoipa::path(get, path = "/api/v1/runs/{run}/changes/{earlier}",
    params(("run" = String, Path), ("earlier" = String, Path), ComparisonQuery),
    responses((status = 200, body = ComparisonPage)))]
pub(super) async fn list_changes(
    _: Viewer,
    app: State,
    Extension(comparisons): Extension<Arc<Comparisons>>,
    Path((run, earlier)): Path<(RunId, RunId)>,
    Query(query): Query<ComparisonQuery>,
) -> Result<Json<ComparisonPage>> {
    Ok(Json(comparisons.page(&app.store, (earlier, run), &query).await?))
}

/// Lists the runs in which a device had a part, newest first.
#[utoipa::path(get, path = "/api/v1/devices/{name}/runs", params(("name" = String, Path), DeviceRunsQuery),
    responses((status = 200, body = DeviceRuns)))]
pub(super) async fn list_device_runs(
    _: Viewer,
    app: State,
    Path(name): Path<String>,
    Query(query): Query<DeviceRunsQuery>,
) -> Result<Json<DeviceRuns>> {
    Ok(Json(app.store.device_runs(&name, &query).await?))
}
