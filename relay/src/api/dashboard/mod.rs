//! The dashboard: its files, and the parts of the API that exist for it.

mod assets;
mod views;

use std::sync::Arc;

use axum::{Extension, Router};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use crate::store::views::Comparisons;

mod api {
    use super::*;

    crate::api::api_routes! {
        "/api/v1/runs/{run}/matrix": get views::show_matrix;
        "/api/v1/runs/{run}/outline": get views::read_outline;
        "/api/v1/runs/{run}/plots": get views::draw_plots;
        "/api/v1/runs/{run}/changes/{earlier}": get views::list_changes;
        "/api/v1/devices/{name}/runs": get views::list_device_runs;
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    api::routes().layer(Extension(Arc::new(Comparisons::default()))).merge(assets::routes())
}

pub(super) fn described_routes() -> OpenApiRouter<Arc<App>> {
    api::described_routes()
}
