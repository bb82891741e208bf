//! The dashboard.

use std::sync::Arc;

use axum::Router;
use utoipa_axum::router::OpenApiRouter;

use super::App;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
}

pub(super) fn described_routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
}
