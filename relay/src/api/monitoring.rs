//! What load balancers and Prometheus ask.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::auth::Viewer;
use super::{Result, State};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn show_metrics(_: Viewer, app: State) -> Result<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], app.store.shared.metrics.encode(app.store.occupancy().await?)))
}

/// Unlike `/healthz`, it fails while this relay cannot reach the database.
pub(super) async fn check_readiness(app: State) -> Result<&'static str> {
    app.store.lab_name().await?;
    Ok("ok\n")
}
