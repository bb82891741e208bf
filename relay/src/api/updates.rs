//! The update server's door: which device a request comes from. What it is told is the business of `relaylab_ota`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::HOST;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use relaylab_ota::Route;
use relaylab_protocol::ProblemCode::Unauthenticated;
use relaylab_protocol::{DeviceKind, Digest, UpdateClient};

use super::auth::Admin;
use super::extract::{JsonBody, LimitedBody, Path};
use super::{App, Result, State, peers};
use crate::presence::Visitor;
use crate::store::SetUpdateClient;

/// Mender's deployment logs are the largest.
const LARGEST_BODY: u64 = 4 << 20;

/// Sets the credential of a device's hawkBit or Mender client. An unknown device is added, as one with no agent.
#[utoipa::path(put, path = "/api/v1/devices/{name}/update-client", params(("name" = String, Path)),
    request_body = UpdateClient, responses((status = 200)))]
pub(super) async fn set_update_client(
    _: Admin,
    app: State,
    Path(name): Path<String>,
    JsonBody(client): JsonBody<UpdateClient>,
) -> Result<Json<()>> {
    Ok(Json(app.store.write(SetUpdateClient { name, client }).await?))
}

/// A layer, since hawkBit's paths start with a tenant of the device's choosing.
pub(super) async fn intercept(app: State, request: Request, next: Next) -> Response {
    match Route::of(request.uri().path()) {
        Some(route) => answer(&app, route, request).await.into_response(),
        None => next.run(request).await,
    }
}

async fn answer(app: &Arc<App>, route: Route, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let request = Request::from_parts(parts, LimitedBody::new(body, LARGEST_BODY)?.collect().await?);
    let mut device = route.device().map(String::from);
    if let Some(protocol) = route.protocol() {
        let credential_hash = Digest::of(route.credential(&request).unwrap_or_default().as_bytes());
        let found = app.store.update_client(&UpdateClient { protocol, credential_hash }).await?;
        let refusal =
            format!("this is not the device's credential; `harness devices add NAME --ota {protocol}` makes a new one");
        let found = found.filter(|(_, name, _)| device.as_ref().is_none_or(|named| named == name));
        let (id, name, kind) = found.ok_or_else(|| Unauthenticated.because(refusal))?;
        // Of a device with an agent, being online is said of the agent.
        drop((kind == DeviceKind::Agentless).then(|| app.store.shared.presence.visit(Visitor::Device(id))));
        device = Some(name);
    }
    let session = device.as_ref().and_then(|device| app.emulator.session_of(device));
    if let Some(device) = device.filter(|_| session.is_none() && app.store.is_clustered())
        && request.extensions().get::<peers::HandedOver>().is_none()
        && let Some(host) = app.store.updater_of(&device).await?
    {
        return peers::forward(app, host, request.map(Body::from)).await;
    }
    let addresses = &app.addresses;
    let origin = addresses.public_web_url.clone().unwrap_or_else(|| {
        let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
        format!("{}://{host}", addresses.web.unwrap_or(addresses.main).scheme)
    });
    Ok(route.answer(origin.trim_end_matches('/'), session.as_deref(), &request).await?.map(Body::from_stream))
}
