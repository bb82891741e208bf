//! For a host that looks after a TV's web agent. It has the TV's token, but its requests are no sign of the TV's life.

use std::time::Duration;

use axum::Json;
use axum::http::HeaderMap;
use relaylab_protocol::{Attendance, NoShow, Wait};
use tokio::time::Instant;

use super::auth::Keeper;
use super::extract::{JsonBody, Query};
use super::{Result, State, wait_deadline};
use crate::presence::Visitor;
use crate::store::GiveUpOn;
use crate::wakeups::Topic;

/// A page that goes away wakes nobody.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Waits until the device's page must be brought up. Meanwhile, runs wait for the device beyond the offline grace.
#[utoipa::path(get, path = "/api/v1/agent/attendance", params(Wait), responses((status = 200, body = Attendance)))]
pub(super) async fn show_attendance(
    Keeper(caller): Keeper,
    app: State,
    Query(wait): Query<Wait>,
    headers: HeaderMap,
) -> Result<Json<Attendance>> {
    let (device, deadline) = (caller.device.unwrap_or_default(), wait_deadline(wait.wait_ms));
    let _visit = app.store.shared.presence.visit(Visitor::Keeper(device));
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Device(device));
    loop {
        let attendance = app.store.attendance(device).await?;
        if attendance.is_needed || attendance.is_frozen || Instant::now() >= deadline || app.stopping.is_cancelled() {
            return Ok(Json(Attendance { web_url: app.addresses.web_url(&headers), ..attendance }));
        }
        app.woken_before(deadline.min(Instant::now() + LOOK_AGAIN), &mut subscription).await;
    }
}

/// Says that the device's page could not be brought up, so that no run waits for it.
#[utoipa::path(post, path = "/api/v1/agent/no-show", request_body = NoShow, responses((status = 200)))]
pub(super) async fn report_no_show(
    Keeper(caller): Keeper,
    app: State,
    JsonBody(NoShow { reason }): JsonBody<NoShow>,
) -> Result<Json<()>> {
    Ok(Json(app.store.write(GiveUpOn { device: caller.device.unwrap_or_default(), reason }).await?))
}
