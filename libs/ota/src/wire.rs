//! Small HTTP helpers that the protocols share.

use futures_util::{StreamExt, stream};
use hyper::StatusCode;
use hyper::header::{AsHeaderName, CONTENT_LENGTH, CONTENT_TYPE, HeaderName};
use relaylab_servers::ByteStream;
use serde_json::Value;

pub(crate) type Request = hyper::Request<Vec<u8>>;
pub(crate) type Response = hyper::Response<ByteStream>;

pub(crate) fn header(request: &Request, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

/// A value that no header can hold is left out.
pub(crate) fn with(mut response: Response, name: HeaderName, value: impl ToString) -> Response {
    response.headers_mut().extend(value.to_string().parse().ok().map(|value| (name, value)));
    response
}

pub(crate) fn streamed(status: u16, body: ByteStream) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
}

pub(crate) fn empty(status: u16) -> Response {
    let response = streamed(status, stream::empty().boxed());
    if status == 204 { response } else { with(response, CONTENT_LENGTH, 0) }
}

pub(crate) fn text(status: u16, kind: &str, body: String) -> Response {
    let length = body.len();
    let response = streamed(status, stream::iter([Ok(body.into())]).boxed());
    with(with(response, CONTENT_LENGTH, length), CONTENT_TYPE, kind)
}

pub(crate) fn json(body: Value) -> Response {
    text(200, "application/json", body.to_string())
}

/// `null` if it is not JSON, so that every field of it is missing.
pub(crate) fn json_body(request: &Request) -> Value {
    serde_json::from_slice(request.body()).unwrap_or_default()
}
