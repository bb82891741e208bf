//! The device-web listener: what TVs and other devices without a trusted certificate reach.
//! It accepts no operator credential, so none of the API is here.

use axum::Router;
use axum::routing::get;

pub(crate) fn router() -> Router {
    Router::new().route("/healthz", get(async || "ok\n"))
}
