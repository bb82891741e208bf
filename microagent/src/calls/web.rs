//! HTTP and WebSocket for scripts.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::sockets::Socket;
use super::trust::Trust;
use super::{CallError, CallResult, Data, LARGEST_DATA};

#[derive(Deserialize)]
pub(super) struct Request {
    url: String,
    method: String,
    headers: BTreeMap<String, String>,
    body: Option<Data>,
    binary: bool,
}

#[derive(Deserialize)]
pub(super) struct Target {
    url: String,
}

/// Each request has a connection of its own, and no proxy: the test is of the way to the server.
pub(super) async fn fetch(trust: &Trust, Request { url, method, headers, body, binary }: Request) -> CallResult {
    let url = reqwest::Url::parse(&url).map_err(CallError::usage)?;
    let client = reqwest::Client::builder().no_proxy().tls_backend_preconfigured((*trust.config()).clone()).build();
    let method = method.to_uppercase().parse().map_err(CallError::usage)?;
    let mut request = client.map_err(CallError::lab)?.request(method, url);
    request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    request = body.into_iter().fold(request, |request, body| request.body(body.into_bytes()));
    let mut response = request.send().await.map_err(|error| CallError::network(&error))?;

    let mut headers: BTreeMap<_, String> = BTreeMap::new();
    for (name, value) in response.headers() {
        let all = headers.entry(name.to_string()).or_default();
        all.extend([if all.is_empty() { "" } else { ", " }, &String::from_utf8_lossy(value.as_bytes())]);
    }
    let (mut kept, mut size) = (Vec::new(), 0);
    while let Some(chunk) = response.chunk().await.map_err(|error| CallError::network(&error))? {
        size += chunk.len() as u64;
        if size <= LARGEST_DATA as u64 {
            kept.extend_from_slice(&chunk);
        }
    }
    let body = (size <= LARGEST_DATA as u64).then(|| Data::for_script(&kept, binary));
    Ok(
        json!({"status": response.status().as_u16(), "url": response.url().as_str(), "headers": headers, "size": size, "body": body}),
    )
}

pub(super) async fn open_websocket(trust: &Trust, Target { url }: Target) -> CallResult<Socket> {
    let url = reqwest::Url::parse(&url).map_err(CallError::usage)?;
    let place = url.host_str().zip(url.port_or_known_default()).filter(|_| matches!(url.scheme(), "ws" | "wss"));
    let (host, port) = place.ok_or_else(|| CallError::usage("a WebSocket's address starts with ws:// or wss://"))?;
    let stream = trust.connect(host, port, url.scheme() == "wss").await?;
    let config = WebSocketConfig::default().max_message_size(Some(LARGEST_DATA));
    let opened = tokio_tungstenite::client_async_with_config(url.as_str(), stream, Some(config)).await;
    let (writer, reader) = opened.map_err(|error| CallError::network(&error))?.0.split();
    Ok(Socket::Web { reader: reader.into(), writer: writer.into() })
}
