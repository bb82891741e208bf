//! What an executor does while it holds a job.

use axum::body::{Body, HttpBody};
use axum::{Extension, Json};
use relaylab_protocol::*;
use uuid::Uuid;

use super::auth::{Agent, Participant};
use super::extract::{JsonBody, LimitedBody, Path, Query};
use super::{App, Result, State, wait_deadline};
use crate::listener::Transport;
use crate::store::{Executor, GrantTasks, Intake, NumberedEvents, SendMail, Sender};
use crate::wakeups::Topic;

/// Stores a batch of events, and answers once it is durable.
#[utoipa::path(post, path = "/api/v1/jobs/{job}/events", params(("job" = Uuid, Path)), request_body = Batch,
    responses((status = 200, body = Ack)))]
pub(super) async fn post_events(from: Participant, app: State, Path(job): Path<Uuid>, body: Body) -> Result<Json<Ack>> {
    let limit = limits::REQUEST_BYTES as u64;
    let size = body.size_hint().upper().unwrap_or(limit).min(limit);
    let body = LimitedBody::new(body, limit)?;
    let _share_of_memory = app.intake_budget.acquire_many(size as u32).await;
    let batch = NumberedEvents::parse(&body.collect().await?)?;
    Ok(Json(app.store.write(Intake { job, executor: from.executor(), batch }).await??))
}

/// Asks for an open-ended job's next tasks. Asking for the same number again gives the same answer.
#[utoipa::path(put, path = "/api/v1/jobs/{job}/grants/{number}", params(("job" = Uuid, Path), ("number" = u32, Path)),
    responses((status = 200, body = Grant)))]
pub(super) async fn grant_tasks(
    agent: Agent,
    app: State,
    Path((job, number)): Path<(Uuid, u32)>,
) -> Result<Json<Grant>> {
    let executor = Executor::Agent { device: agent.device, session: agent.session };
    Ok(Json(app.store.write(GrantTasks { job, executor, number }).await?))
}

/// Gives a trusted device the run's secret properties.
#[utoipa::path(get, path = "/api/v1/jobs/{job}/secrets", params(("job" = Uuid, Path)),
    responses((status = 200, body = std::collections::BTreeMap<String, String>)))]
pub(super) async fn show_secrets(
    agent: Agent,
    app: State,
    Path(job): Path<Uuid>,
    Extension(transport): Extension<Transport>,
) -> Result<Json<Properties>> {
    let sealed = app.store.sealed_secrets(job, agent.device, agent.session).await?;
    if !transport.confidential {
        return Err(ProblemCode::Forbidden
            .because("secrets do not travel over plain HTTP; use the relay's TLS port")
            .into());
    }
    let secrets = sealed.map(|sealed| app.vault.open(sealed)).transpose();
    Ok(Json(secrets.map_err(|error| ProblemCode::Conflict.because(error.to_string()))?.unwrap_or_default()))
}

/// Waits for mail to the caller's role. An open request also keeps the job's lease.
#[utoipa::path(get, path = "/api/v1/jobs/{job}/mail", params(("job" = Uuid, Path), MailQuery),
    responses((status = 200, body = Mailbox)))]
pub(super) async fn read_mail(
    mut agent: Agent,
    app: State,
    Path(job): Path<Uuid>,
    Query(query): Query<MailQuery>,
) -> Result<Json<Mailbox>> {
    agent.visit.is_waiting = true;
    let mailbox = await_mail(&app, job, agent.device, agent.session, &query).await;
    agent.visit.is_waiting = false;
    mailbox.map(Json)
}

pub(super) async fn await_mail(app: &App, job: Uuid, device: i64, session: Uuid, query: &MailQuery) -> Result<Mailbox> {
    // A device that died without closing its connection must not seem alive for much of its lease.
    let deadline = wait_deadline(query.wait_ms.min(app.store.shared.policy.lease.0 / 4));
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Job(job));
    loop {
        let mailbox = app.store.mail(job, device, session, query.after).await?;
        if mailbox.closed || !mailbox.mail.is_empty() || !app.woken_before(deadline, &mut subscription).await {
            return Ok(mailbox);
        }
    }
}

/// Sends a message to one of the job's roles.
#[utoipa::path(post, path = "/api/v1/jobs/{job}/mail", params(("job" = Uuid, Path)), request_body = NewMail,
    responses((status = 200)))]
pub(super) async fn send_mail(
    from: Participant,
    app: State,
    Path(job): Path<Uuid>,
    JsonBody(mail): JsonBody<NewMail>,
) -> Result<Json<()>> {
    let from = match &from {
        Participant::Agent(agent) => Sender::Agent { device: agent.device, session: agent.session },
        Participant::Tester(caller) => Sender::Token(caller.name.clone()),
    };
    Ok(Json(app.store.write(SendMail { job, from, mail }).await?))
}
