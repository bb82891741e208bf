//! The HTTP server. A request is answered by the first that will: the test's `respond`, the script, a file, a built-in path.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::LazyLock;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::*;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::json;
use tokio::io::DuplexStream;

use crate::control::Data;
use crate::shaping::Shaper;
use crate::state::{RequestHead, Server, Sighting};
use crate::{ByteRange, ByteStream};

/// For `/echo` and for scripts. A longer body is counted, which is all that an upload test needs.
const LARGEST_KEPT_BODY: usize = 1 << 20;
/// `/bytes/N` repeats the alphabet, so that a test can tell where a part came from.
static ALPHABETS: LazyLock<Bytes> = LazyLock::new(|| (b'a'..=b'z').cycle().take(26 * 2521).collect());

/// A response that a test or a script has written.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Answer {
    /// By default, any.
    path: Option<String>,
    /// By default, until the test ends.
    times: Option<u64>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Data>,
}

impl Answer {
    pub fn checked(mut self) -> Result<Self, String> {
        self.path = self.path.as_deref().map(path_to_match).transpose()?;
        self.clone().into_response().map(|_| self).map_err(|error| error.to_string())
    }

    fn into_response(self) -> hyper::http::Result<Response<ByteStream>> {
        let status = self.status.filter(|status| *status >= 200).or(self.status.and(Some(0))).unwrap_or(200);
        let response = self
            .headers
            .iter()
            .fold(Response::builder().status(status), |response, (name, value)| response.header(name, value));
        whole(response, self.body.map(Vec::from).unwrap_or_default())
    }
}

/// A path that a test wrote, in the form that requests' paths are kept in. Refuses one that no request can have.
pub(crate) fn path_to_match(written: &str) -> Result<String, String> {
    if !written.starts_with('/') || written.contains(['?', '#']) {
        return Err(format!("the path `{written}` must start with `/` and have no query; `seen` gives each query"));
    }
    if written.contains('*') {
        return Err(format!("the path `{written}` can have no wildcard; `seen` gives each path, and %2A is a `*`"));
    }
    Ok(percent_encoding::percent_decode_str(written).decode_utf8_lossy().into())
}

fn whole(response: hyper::http::response::Builder, body: Vec<u8>) -> hyper::http::Result<Response<ByteStream>> {
    let has_length = response.headers_ref().is_some_and(|headers| headers.contains_key(CONTENT_LENGTH));
    let response = if has_length { response } else { response.header(CONTENT_LENGTH, body.len()) };
    response.body(stream::iter([Ok(body.into())]).boxed())
}

pub(crate) async fn serve(server: &Server, stream: DuplexStream, from: SocketAddr, shaper: &Shaper) -> io::Result<()> {
    let service = hyper::service::service_fn(async |request: Request<Incoming>| {
        let mut response = respond(server, request, from).await?;
        // Units in a browser run in frames with no origin.
        for (name, value) in
            [(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (ACCESS_CONTROL_EXPOSE_HEADERS, "*"), (CACHE_CONTROL, "no-store")]
        {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        shaper.begin_response();
        Ok::<_, io::Error>(response.map(|body| StreamBody::new(body.map_ok(Frame::data))))
    });
    let served = hyper::server::conn::http1::Builder::new()
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await;
    served.map_err(io::Error::other)
}

async fn respond(server: &Server, request: Request<Incoming>, from: SocketAddr) -> io::Result<Response<ByteStream>> {
    let (parts, mut incoming) = request.into_parts();
    if let Some(method) = parts.headers.get(ACCESS_CONTROL_REQUEST_METHOD).filter(|_| parts.method == Method::OPTIONS) {
        let headers =
            parts.headers.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned().unwrap_or(HeaderValue::from_static("*"));
        let allowed = Response::builder()
            .header(ACCESS_CONTROL_ALLOW_METHODS, method)
            .header(ACCESS_CONTROL_ALLOW_HEADERS, headers);
        return whole(allowed, Vec::new()).map_err(io::Error::other);
    }
    let (mut body, mut size) = (Vec::new(), 0);
    while let Some(frame) = incoming.frame().await {
        let data = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        size += data.len() as u64;
        body.extend_from_slice(&data[..data.len().min(LARGEST_KEPT_BODY - body.len())]);
    }
    let headers =
        parts.headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let head = RequestHead {
        method: parts.method.to_string(),
        path: percent_encoding::percent_decode_str(parts.uri.path()).decode_utf8_lossy().into(),
        query: parts.uri.query().unwrap_or_default().into(),
        headers: headers.collect(),
    };
    server.record(Sighting { size, ..Sighting::new(from, Some(head.clone()), &body) }, None);
    let response = match written_answer(server, &head, &body, from).await {
        Some(answer) => answer.into_response().map_err(io::Error::other),
        None => stock_answer(server, &head, body, size).await,
    }?;
    // The address is logged whole: the agent could not mask half of a secret.
    server.log(&format!("{} {} from {from}: {}", head.method, parts.uri, response.status().as_u16()));
    server.delay().await;
    Ok(response)
}

async fn written_answer(server: &Server, head: &RequestHead, body: &[u8], from: SocketAddr) -> Option<Answer> {
    let is_due =
        |answer: &&mut Answer| answer.times != Some(0) && answer.path.as_ref().is_none_or(|path| *path == head.path);
    if let Some(answer) = server.state.lock().answers.iter_mut().find(is_due) {
        answer.times = answer.times.map(|times| times - 1);
        return Some(answer.clone());
    }
    let mut request = json!(head);
    (request["data"], request["from"]) = (String::from_utf8_lossy(body).into(), json!(from));
    let broken = Answer { path: None, times: None, status: Some(500), headers: BTreeMap::new(), body: None };
    let Some(written) = server.logic.as_ref()?.handle(server, "request", request).await else { return Some(broken) };
    let answer = serde_json::from_value::<Option<Answer>>(written).map_err(|error| error.to_string());
    answer.and_then(|answer| answer.map(Answer::checked).transpose()).unwrap_or_else(|error| {
        server.complain(&format!("onRequest returned a bad status, headers or body: {error}"));
        Some(broken)
    })
}

async fn stock_answer(
    server: &Server,
    head: &RequestHead,
    body: Vec<u8>,
    size: u64,
) -> io::Result<Response<ByteStream>> {
    if let Some(folder) = &server.spec.files {
        let path = [folder.as_str(), &head.path, if head.path.ends_with('/') { "index.html" } else { "" }].concat();
        if let Some(size) = server.files.size(&path).await? {
            let kind = mime_guess::from_path(&path).first_or_octet_stream();
            return ranged(head, size, kind.as_ref(), async |range| server.files.read(&path, range).await).await;
        }
    }
    let (name, number) =
        head.path.rsplit_once('/').map_or(("", None), |(name, number)| (name, number.parse::<u64>().ok()));
    let with = |status: StatusCode| Response::builder().status(status);
    let response = match (name, number) {
        _ if head.path == "/echo" && size > body.len() as u64 => whole(with(StatusCode::PAYLOAD_TOO_LARGE), Vec::new()),
        _ if head.path == "/echo" => whole(with(StatusCode::OK).header(CONTENT_TYPE, "application/octet-stream"), body),
        ("/status", Some(status @ 200..600)) => whole(Response::builder().status(status as u16), Vec::new()),
        ("/redirect", Some(0)) => whole(with(StatusCode::OK), "arrived".into()),
        ("/redirect", Some(left)) => {
            whole(with(StatusCode::FOUND).header(LOCATION, format!("/redirect/{}", left - 1)), Vec::new())
        }
        ("/bytes", Some(size)) => return ranged(head, size, "text/plain", async |range| Ok(alphabets(range))).await,
        _ => whole(with(StatusCode::NOT_FOUND), Vec::new()),
    };
    response.map_err(io::Error::other)
}

fn alphabets(range: Range<u64>) -> ByteStream {
    let piece = ALPHABETS.len() - 26;
    let pieces = range.clone().step_by(piece).map(move |start| {
        let offset = (start % 26) as usize;
        Ok(ALPHABETS.slice(offset..offset + (range.end - start).min(piece as u64) as usize))
    });
    stream::iter(pieces).boxed()
}

async fn ranged<F: Future<Output = io::Result<ByteStream>>>(
    head: &RequestHead,
    size: u64,
    kind: &str,
    read: impl FnOnce(Range<u64>) -> F,
) -> io::Result<Response<ByteStream>> {
    let response = Response::builder().header(CONTENT_TYPE, kind).header(ACCEPT_RANGES, "bytes");
    let (response, range) = match ByteRange::of(head.headers.get("range").map(String::as_str), size) {
        ByteRange::Whole => (response, 0..size),
        ByteRange::Part { range, content_range } => (response.status(206).header(CONTENT_RANGE, content_range), range),
        ByteRange::Unsatisfiable { content_range } => (response.status(416).header(CONTENT_RANGE, content_range), 0..0),
    };
    response.header(CONTENT_LENGTH, range.end - range.start).body(read(range).await?).map_err(io::Error::other)
}
