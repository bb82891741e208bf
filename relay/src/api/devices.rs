//! Devices, as operators manage them.

use axum::Json;
use relaylab_protocol::{Device, DeviceChange, Reservation};

use super::auth::{Admin, Tester, Viewer};
use super::extract::{JsonBody, Path};
use super::{Result, State};
use crate::store::{ChangeDevice, RemoveDevice, Reserve};

/// Lists the lab's devices.
#[utoipa::path(get, path = "/api/v1/devices", responses((status = 200, body = Vec<Device>)))]
pub(super) async fn list_devices(_: Viewer, app: State) -> Result<Json<Vec<Device>>> {
    Ok(Json(app.store.devices().await?))
}

/// Changes a device's tags, trust or quarantine.
#[utoipa::path(patch, path = "/api/v1/devices/{name}", params(("name" = String, Path)), request_body = DeviceChange,
    responses((status = 200)))]
pub(super) async fn change_device(
    Admin(caller): Admin,
    app: State,
    Path(name): Path<String>,
    JsonBody(change): JsonBody<DeviceChange>,
) -> Result<Json<()>> {
    Ok(Json(app.store.write(ChangeDevice { name, change, by: caller.name }).await?))
}

/// Removes a device and revokes its token. Its results stay. A tester can remove only their own temporary browser.
#[utoipa::path(delete, path = "/api/v1/devices/{name}", params(("name" = String, Path)), responses((status = 200)))]
pub(super) async fn remove_device(Tester(caller): Tester, app: State, Path(name): Path<String>) -> Result<Json<()>> {
    app.store.write(RemoveDevice { name, by: Some(caller) }).await?;
    app.forget_callers();
    Ok(Json(()))
}

/// Keeps a device for the caller's runs, for a time.
#[utoipa::path(put, path = "/api/v1/devices/{name}/reservation", params(("name" = String, Path)),
    request_body = Reservation, responses((status = 200)))]
pub(super) async fn reserve_device(
    Tester(by): Tester,
    app: State,
    Path(name): Path<String>,
    JsonBody(reservation): JsonBody<Reservation>,
) -> Result<Json<()>> {
    Ok(Json(app.store.write(Reserve { name, duration: Some(reservation.duration), by }).await?))
}

/// Ends a reservation early.
#[utoipa::path(delete, path = "/api/v1/devices/{name}/reservation", params(("name" = String, Path)),
    responses((status = 200)))]
pub(super) async fn release_device(Tester(by): Tester, app: State, Path(name): Path<String>) -> Result<Json<()>> {
    Ok(Json(app.store.write(Reserve { name, duration: None, by }).await?))
}
