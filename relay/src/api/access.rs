//! Tokens, and who the caller is.

use std::net::IpAddr;

use axum::Json;
use axum::http::HeaderMap;
use axum::http::header::HOST;
use relaylab_protocol::{Identity, NewToken, TokenInfo};
use url::Url;

use super::auth::{Admin, Viewer};
use super::extract::{JsonBody, Path};
use super::{Result, State};
use crate::store::{CreateToken, RevokeToken};

impl super::Addresses {
    /// The relay's own address means nothing outside a container, so the host comes from the operator or the request.
    pub(super) fn host(&self, headers: &HeaderMap) -> String {
        self.public_url.as_deref().map_or_else(|| asked_host(headers), host_in)
    }

    /// The name by which a device has just reached the relay is one that it can reach.
    pub(super) fn host_of_servers(&self, headers: &HeaderMap) -> String {
        // With its listeners on two addresses, the relay's servers are on only one of them.
        let is_split = self.web.is_some_and(|web| web.address.ip() != self.main.address.ip());
        self.server_host.clone().unwrap_or_else(|| match self.server_ip {
            ip if !is_split || ip.is_unspecified() => asked_host(headers),
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        })
    }

    pub(super) fn web_url(&self, headers: &HeaderMap) -> Option<String> {
        self.web
            .map(|web| self.public_web_url.clone().unwrap_or_else(|| web.url_beside(self.main, &self.host(headers))))
    }
}

fn asked_host(headers: &HeaderMap) -> String {
    host_in(&format!("http://{}", headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()))
}

fn host_in(url: &str) -> String {
    Url::parse(url).ok().as_ref().and_then(Url::host_str).unwrap_or("localhost").into()
}

/// Says whose token this is, and at which addresses devices reach the relay.
#[utoipa::path(get, path = "/api/v1/identity", responses((status = 200, body = Identity)))]
pub(super) async fn show_identity(Viewer(caller): Viewer, app: State, headers: HeaderMap) -> Json<Identity> {
    let addresses = &app.addresses;
    Json(Identity {
        name: caller.name,
        role: caller.role,
        relay_version: env!("CARGO_PKG_VERSION").into(),
        pin: addresses.pin,
        public_url: addresses.public_url.clone().unwrap_or_else(|| addresses.main.url(&addresses.host(&headers))),
        web_url: addresses.web_url(&headers),
    })
}

/// Lists the tokens of operators and for enrolment.
#[utoipa::path(get, path = "/api/v1/tokens", responses((status = 200, body = Vec<TokenInfo>)))]
pub(super) async fn list_tokens(_: Admin, app: State) -> Result<Json<Vec<TokenInfo>>> {
    Ok(Json(app.store.tokens().await?))
}

/// Adds a token, given the SHA-256 of its secret.
#[utoipa::path(post, path = "/api/v1/tokens", request_body = NewToken, responses((status = 200)))]
pub(super) async fn create_token(_: Admin, app: State, JsonBody(token): JsonBody<NewToken>) -> Result<Json<()>> {
    Ok(Json(app.store.write(CreateToken(token)).await?))
}

/// Revokes a token at once.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", params(("name" = String, Path)), responses((status = 200)))]
pub(super) async fn revoke_token(_: Admin, app: State, Path(name): Path<String>) -> Result<Json<()>> {
    app.store.write(RevokeToken(name.replace('\0', ""))).await?;
    app.forget_callers();
    Ok(Json(()))
}
