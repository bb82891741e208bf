//! Letting browsers join. Operators call the first half of this; browsers call the second, on the device-web listener.

use axum::http::HeaderMap;
use axum::http::header::USER_AGENT;
use axum::{Extension, Json};
use relaylab_protocol::*;

use super::auth::{Admin, Tester, Viewer, bearer};
use super::extract::{JsonBody, LimitedBody, Path, Query};
use super::{Result, State, wait_deadline};
use crate::listener::Transport;
use crate::store::{ApprovePairing, EnrollBrowser, Invite, StartPairing};
use crate::wakeups::Topic;

/// Anyone may send these bodies.
const LARGEST_SECRET_REQUEST: u64 = 4096;
const SHORTEST_SECRET: usize = 32;

/// Lists the browsers that show a pairing code.
#[utoipa::path(get, path = "/api/v1/pairings", responses((status = 200, body = Vec<Pairing>)))]
pub(super) async fn list_pairings(_: Viewer, app: State) -> Result<Json<Vec<Pairing>>> {
    Ok(Json(app.store.pairings().await?))
}

/// Enrols the browser that shows this code. Ten wrong codes in a minute are the limit.
#[utoipa::path(post, path = "/api/v1/pairings/{code}", params(("code" = String, Path)), request_body = Approval,
    responses((status = 200)))]
pub(super) async fn approve_pairing(
    Admin(caller): Admin,
    app: State,
    Path(code): Path<String>,
    JsonBody(approval): JsonBody<Approval>,
) -> Result<Json<()>> {
    app.code_guesses.attempt(&caller.name)?;
    app.store.write(ApprovePairing { code, approval }).await?;
    app.code_guesses.forgive(&caller.name);
    app.store.shared.wakeups.announce(&[Topic::Pairings]);
    Ok(Json(()))
}

/// Adds a token that enrols one device.
#[utoipa::path(post, path = "/api/v1/invitations", request_body = Invitation, responses((status = 200)))]
pub(super) async fn invite_browser(
    Tester(by): Tester,
    app: State,
    JsonBody(invitation): JsonBody<Invitation>,
) -> Result<Json<()>> {
    app.store.write(Invite { invitation, by }).await?;
    app.forget_callers();
    Ok(Json(()))
}

async fn read_secret(body: axum::body::Body) -> Result<(Digest, Option<String>)> {
    let BrowserSecret { secret, name } = LimitedBody::new(body, LARGEST_SECRET_REQUEST)?.json().await?;
    match secret.trim().len() >= SHORTEST_SECRET {
        true => Ok((Token::from(secret).hash(), name)),
        false => Err(ProblemCode::Invalid.because("a secret has at least 32 random characters").into()),
    }
}

/// Gives a browser its code, or waits until that is approved or expires. Needs no token.
pub(super) async fn pair_browser(
    app: State,
    Extension(transport): Extension<Transport>,
    Query(wait): Query<Wait>,
    headers: HeaderMap,
    body: axum::body::Body,
) -> Result<Json<PairingState>> {
    let ((token, _), deadline) = (read_secret(body).await?, wait_deadline(wait.wait_ms));
    let mut subscription = app.store.shared.wakeups.subscribe(Topic::Pairings);
    while let Some(state) = app.store.pairing_state(token).await? {
        let PairingState::Waiting { expires_in, .. } = state else { return Ok(Json(state)) };
        if !app.woken_before(deadline.min(wait_deadline(expires_in.0)), &mut subscription).await {
            return Ok(Json(state));
        }
    }
    let address = transport.peer.to_string();
    app.join_attempts.attempt(&address)?;
    let user_agent = headers.get(USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default().into();
    Ok(Json(app.store.write(StartPairing { token, address, user_agent }).await?))
}

/// Enrols a browser that brings an invitation or the enrolment token.
pub(super) async fn enroll_browser(
    app: State,
    Extension(transport): Extension<Transport>,
    headers: HeaderMap,
    body: axum::body::Body,
) -> Result<Json<PairingState>> {
    let (credential, address) = (bearer(&headers)?, transport.peer.to_string());
    let (token, name) = read_secret(body).await?;
    app.join_attempts.attempt(&address)?;
    let paired = app.store.write(EnrollBrowser { credential, token, name }).await?;
    app.join_attempts.forgive(&address);
    Ok(Json(paired))
}
