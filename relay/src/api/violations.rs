//! Violations of aspects in the field.

use axum::Json;
use relaylab_protocol::ProblemCode::Invalid;
use relaylab_protocol::{DeviceViolations, ViolationReport, ViolationsQuery};

use super::auth::{Keeper, Tester, Viewer};
use super::extract::{JsonBody, Query};
use super::{Result, State};
use crate::store::{AddViolations, ClearViolations};

/// Adds to the calling device's violations. It needs no session, and is no sign that the device takes jobs.
#[utoipa::path(post, path = "/api/v1/agent/violations", request_body = ViolationReport, responses((status = 200)))]
pub(super) async fn report_violations(
    Keeper(caller): Keeper,
    app: State,
    JsonBody(report): JsonBody<ViolationReport>,
) -> Result<Json<()>> {
    let device = caller.device.unwrap_or_default();
    Ok(Json(app.store.write(AddViolations { device, report }).await?))
}

/// Lists violations by device and aspect, the latest first.
#[utoipa::path(get, path = "/api/v1/violations", params(ViolationsQuery),
    responses((status = 200, body = Vec<DeviceViolations>)))]
pub(super) async fn list_violations(
    _: Viewer,
    app: State,
    Query(query): Query<ViolationsQuery>,
) -> Result<Json<Vec<DeviceViolations>>> {
    Ok(Json(app.store.violations(&query).await?))
}

/// Forgets the violations of a device, of an aspect or of both, and answers with the number of sums.
#[utoipa::path(delete, path = "/api/v1/violations", params(ViolationsQuery), responses((status = 200, body = u64)))]
pub(super) async fn clear_violations(_: Tester, app: State, Query(query): Query<ViolationsQuery>) -> Result<Json<u64>> {
    if query.device.is_none() && query.aspect.as_deref().is_none_or(str::is_empty) {
        return Err(Invalid.because("name the device or the aspect whose violations are to be forgotten").into());
    }
    Ok(Json(app.store.write(ClearViolations(query)).await?))
}
