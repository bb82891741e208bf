//! Installed packs.

use axum::Json;
use relaylab_protocol::{Installation, InstalledPack};

use super::auth::{Tester, Viewer};
use super::extract::{JsonBody, Path};
use super::{Result, State};
use crate::store::{InstallPack, RemovePack};

/// Lists installed packs by name, the latest of each first.
#[utoipa::path(get, path = "/api/v1/packs", responses((status = 200, body = Vec<InstalledPack>)))]
pub(super) async fn list_packs(_: Viewer, app: State) -> Result<Json<Vec<InstalledPack>>> {
    Ok(Json(app.store.packs().await?))
}

/// Installs an uploaded bundle under its name and version.
#[utoipa::path(post, path = "/api/v1/packs", request_body = Installation, responses((status = 200)))]
pub(super) async fn install_pack(
    Tester(by): Tester,
    app: State,
    JsonBody(installation): JsonBody<Installation>,
) -> Result<Json<()>> {
    Ok(Json(app.store.write(InstallPack { installation, by: by.name }).await?))
}

/// Takes a pack off the list. Its runs stay.
#[utoipa::path(delete, path = "/api/v1/packs/{name}/{version}", params(("name" = String, Path), ("version" = String, Path)),
    responses((status = 200)))]
pub(super) async fn remove_pack(_: Tester, app: State, Path(pack): Path<(String, String)>) -> Result<Json<()>> {
    let [name, version] = <[String; 2]>::from(pack).map(|text| text.replace('\0', ""));
    Ok(Json(app.store.write(RemovePack { name, version }).await?))
}
