//! An agent's life outside jobs: joining, starting, and waiting for work.

use axum::Json;
use relaylab_protocol::{Enrolment, Hello, Job, ProblemCode, Takeover, Wait};

use super::auth::{Agent, Device, Enroller};
use super::extract::{JsonBody, Query};
use super::{Result, State, wait_deadline};
use crate::store::{Claim, Enroll, FallAsleep, Greet, ReportClone};
use crate::wakeups::Topic;

/// Adds a device under a name that is not taken.
#[utoipa::path(post, path = "/api/v1/enroll", request_body = Enrolment, responses((status = 200)))]
pub(super) async fn enroll_device(
    enroller: Enroller,
    app: State,
    JsonBody(enrolment): JsonBody<Enrolment>,
) -> Result<Json<()>> {
    let name = enrolment.name.clone();
    if let Some(only) = enroller.only.filter(|only| *only != name) {
        return Err(ProblemCode::Forbidden.because(format!("this token enrols only the device {only}")).into());
    }
    app.store.write(Enroll(enrolment)).await?;
    tracing::info!(device = name, "enrolled");
    Ok(Json(()))
}

/// Starts a session, and fences the device's earlier one. Unless `replaces` names that, it only answers with its id.
#[utoipa::path(post, path = "/api/v1/agent/hello", params(Takeover), request_body = Hello,
    responses((status = 200, body = Option<String>)))]
pub(super) async fn open_session(
    device: Device,
    app: State,
    Query(Takeover { replaces }): Query<Takeover>,
    JsonBody(hello): JsonBody<Hello>,
) -> Result<Json<Option<String>>> {
    Ok(Json(app.store.write(Greet { device: device.id, hello, replaces }).await?))
}

/// Reports that a live agent was fenced, so its identity has been copied.
#[utoipa::path(post, path = "/api/v1/agent/clone", responses((status = 200)))]
pub(super) async fn report_clone(device: Device, app: State) -> Result<Json<()>> {
    Ok(Json(app.store.write(ReportClone(device.id)).await?))
}

/// Says that a browser's page is hidden. It takes no job until its next session.
#[utoipa::path(post, path = "/api/v1/agent/sleep", responses((status = 200)))]
pub(super) async fn fall_asleep(agent: Agent, app: State) -> Result<Json<()>> {
    Ok(Json(app.store.write(FallAsleep { device: agent.device, session: agent.session }).await?))
}

/// Waits for a job.
#[utoipa::path(post, path = "/api/v1/agent/poll", params(Wait, ("relaylab-session" = String, Header)),
    responses((status = 200, body = Option<Job>)))]
pub(super) async fn poll_for_job(mut agent: Agent, app: State, Query(wait): Query<Wait>) -> Result<Json<Option<Job>>> {
    // Cut short by up to a quarter, so that a fleet that connected all at once does not keep polling all at once.
    let deadline = wait_deadline(wait.wait_ms - fastrand::u64(..=wait.wait_ms / 4));
    let (device, session) = (agent.device, agent.session);
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Device(device));
    // Boxed, so that a poll holds no room for them while it waits.
    let mut worth_claiming = Box::pin(app.store.may_have_work(device, session)).await?;
    loop {
        if worth_claiming && let Some(job) = Box::pin(app.store.write(Claim { device, session: Some(session) })).await?
        {
            return Ok(Json(Some(job)));
        }
        agent.visit.is_waiting = true;
        worth_claiming = app.woken_before(deadline, &mut subscription).await;
        agent.visit.is_waiting = false;
        if !worth_claiming {
            return Ok(Json(None));
        }
    }
}
