//! Accepts connections, plain or TLS, and serves a router on them.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::StartError;

/// For the TLS handshake and for each request's head, and so also how long an idle connection is kept.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// A whole fleet reconnects at once after a restart.
const BACKLOG: u32 = 4096;

/// How a request arrived; an extension of every request.
#[derive(Clone, Copy)]
pub(crate) struct Transport {
    /// Over TLS or from this machine.
    pub confidential: bool,
    pub peer: std::net::IpAddr,
}

#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    pub scheme: &'static str,
    pub address: SocketAddr,
}

impl Endpoint {
    pub fn url(self, host: &str) -> String {
        format!("{}://{host}:{}", self.scheme, self.address.port())
    }

    /// Where it is reached by someone who reaches `other` at `host`.
    pub fn url_beside(self, other: Self, host: &str) -> String {
        let is_elsewhere = !self.address.ip().is_unspecified() && self.address.ip() != other.address.ip();
        if is_elsewhere { format!("{}://{}", self.scheme, self.address) } else { self.url(host) }
    }
}

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn bind(address: SocketAddr, option: &'static str, tls: Option<TlsAcceptor>) -> Result<Self, StartError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket, tls })
        };
        bind().map_err(|source| StartError::Listen { address, option, source })
    }

    /// On the first of `ports` that is free.
    pub fn bind_any(ip: std::net::IpAddr, ports: std::ops::RangeInclusive<u16>) -> Option<Self> {
        ports.into_iter().find_map(|port| Self::bind((ip, port).into(), "--server-ports", None).ok())
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { scheme: if self.tls.is_some() { "https" } else { "http" }, address: self.address }
    }

    /// Its address from this machine.
    pub fn url(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.address.ip() };
        format!("{}://{}", self.endpoint().scheme, SocketAddr::new(ip, self.address.port()))
    }

    pub async fn serve(self, router: Router, stopping: CancellationToken) {
        let connections = GracefulShutdown::new();
        while let Some(accepted) = stopping.run_until_cancelled(self.socket.accept()).await {
            let (stream, peer) = match accepted {
                Ok((stream, peer)) => (stream, peer.ip().to_canonical()),
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection; raise the open-file limit if this goes on");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _only_costs_latency = stream.set_nodelay(true);
            let transport = Transport { confidential: self.tls.is_some() || peer.is_loopback(), peer };
            let (router, watcher, stopping) = (router.clone(), connections.watcher(), stopping.clone());
            match self.tls.clone() {
                None => tokio::spawn(serve_connection(stream, router, transport, watcher)),
                Some(tls) => tokio::spawn(async move {
                    let handshake = tokio::time::timeout(GREETING_TIMEOUT, tls.accept(stream));
                    if let Some(Ok(Ok(stream))) = stopping.run_until_cancelled(handshake).await {
                        serve_connection(stream, router, transport, watcher).await;
                    }
                }),
            };
        }
        drop(self.socket);
        connections.shutdown().await;
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    router: Router,
    transport: Transport,
    watcher: Watcher,
) {
    let service = hyper::service::service_fn(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(transport);
        router.clone().oneshot(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(GREETING_TIMEOUT);
    if let Err(error) = watcher.watch(builder.serve_connection(TokioIo::new(stream), service)).await {
        tracing::debug!(%error, "a connection broke");
    }
}
