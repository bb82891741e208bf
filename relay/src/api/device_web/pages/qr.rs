//! The QR code on the pairing screen.

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use qrcode::QrCode;
use qrcode::render::svg;
use relaylab_protocol::ProblemCode::Invalid;

use crate::api::extract::Path;
use crate::api::{Result, State};

const LONGEST_CODE: usize = 12;

/// Leads to the dashboard's page that approves `code`. It does not tell whether the code is in use.
pub(super) async fn draw_approval_link(
    app: State,
    Path(code): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    if code.len() > LONGEST_CODE || !code.chars().all(|character| character.is_ascii_alphanumeric()) {
        return Err(Invalid.because("this is not a pairing code").into());
    }
    let dashboard =
        app.addresses.public_url.clone().unwrap_or_else(|| app.addresses.main.url(&app.addresses.host(&headers)));
    let picture = QrCode::new(format!("{}/#/pair/{code}", dashboard.trim_end_matches('/')))
        .map_err(|error| Invalid.because(format!("the dashboard's address fits no QR code: {error}")))?;
    Ok(([(CONTENT_TYPE, "image/svg+xml")], picture.render::<svg::Color>().build()))
}
