//! The debug port of a TV or another browser that is already running.

use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};
use url::Url;

use crate::connection::Connection;
use crate::{Error, Page, Result};

const REACH: Duration = Duration::from_secs(10);

type Cause = Box<dyn std::error::Error>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    #[serde(rename = "type", default)]
    kind: String,
    web_socket_debugger_url: Option<String>,
}

/// `address` is `HOST:PORT`, whose first page is taken, or a page's `ws://` address.
pub(crate) fn attach(address: &str) -> Result<Page> {
    connect(address).map_err(|cause| {
        let causes = std::iter::successors(Some(&*cause), |cause| cause.source());
        Error::NoDebugPort { address: address.into(), cause: causes.last().unwrap_or(&*cause).to_string() }
    })
}

fn connect(address: &str) -> std::result::Result<Page, Cause> {
    let given = Url::parse(&if address.contains("://") { address.into() } else { format!("http://{address}") })?;
    let host = (given.host_str().ok_or("it names no host")?, given.port().ok_or("it names no port")?);
    // Chromium answers only to an address, never to a name.
    let mut reached =
        format!("{}:{}", host.0, host.1).to_socket_addrs()?.map(|to| TcpStream::connect_timeout(&to, REACH));
    let first = reached.next().ok_or("its name has no address")?;
    let peer = first.or_else(|error| reached.find_map(std::io::Result::ok).ok_or(error))?.peer_addr()?;
    let page = if given.scheme() == "ws" { given } else { Url::parse(&first_page(&format!("http://{peer}/json"))?)? };
    let stream = TcpStream::connect_timeout(&peer, REACH)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(REACH))?;
    stream.set_write_timeout(Some(REACH))?;
    let (mut reader, _) = tungstenite::client(format!("ws://{peer}{}", page.path()), stream.try_clone()?)?;
    stream.set_read_timeout(None)?;
    let mut writer = WebSocket::from_raw_socket(stream, Role::Client, None);
    // An empty message hangs up, which also ends the thread that reads.
    let send = move |message: String| match message.is_empty() {
        true => writer.get_ref().shutdown(std::net::Shutdown::Both).is_ok(),
        false => writer.send(Message::text(message)).is_ok(),
    };
    let messages = std::iter::from_fn(move || reader.read().ok()).map(|message| message.into_data().to_vec());
    Ok(Page { connection: Connection::open(Box::new(send), messages), session: String::new() })
}

fn first_page(list: &str) -> std::result::Result<String, Cause> {
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(rustls::RootCertStore::empty());
    let client = reqwest::Client::builder().no_proxy().tls_backend_preconfigured(tls.with_no_client_auth());
    let client = client.timeout(REACH).build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let pages: Vec<Listed> = runtime.block_on(async { client.get(list).send().await?.json().await })?;
    let page = pages
        .into_iter()
        .filter(|page| matches!(&*page.kind, "page" | ""))
        .find_map(|page| page.web_socket_debugger_url);
    Ok(page.ok_or("it has no page that is free; close any other debugger")?)
}
