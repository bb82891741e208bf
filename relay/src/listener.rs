//! Accepts connections, plain or TLS, and serves a router on them.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Once;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use prometheus_client::metrics::gauge::Gauge;
use relaylab_protocol::ProblemCode;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::StartError;
use crate::metrics::Counted;

/// For the TLS handshake and for each request's head, and so also how long an idle connection is kept.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// A whole fleet reconnects at once after a restart.
const BACKLOG: u32 = 4096;
/// TLS handshakes begin at most this often, after a burst, so that such a storm leaves time for requests.
const HANDSHAKE_INTERVAL: Duration = Duration::from_micros(500);
const HANDSHAKE_BURST: Duration = Duration::from_millis(100);
/// A connection whose turn is further off is closed: its client would give up first, and comes back after a pause.
const LONGEST_TURN: Duration = Duration::from_secs(8);

/// For a listener that serves one job.
const MOST_UNCOUNTED_CONNECTIONS: u32 = 256;

/// How a request arrived; an extension of every request.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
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
    open_connections: Gauge,
    most_connections: u32,
}

impl Listener {
    pub fn bind(address: SocketAddr, option: &'static str, tls: Option<TlsAcceptor>) -> Result<Self, StartError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            let (open_connections, most_connections) = (Gauge::default(), MOST_UNCOUNTED_CONNECTIONS);
            Ok(Self { address: socket.local_addr()?, socket, tls, open_connections, most_connections })
        };
        bind().map_err(|source| StartError::Listen { address, option, source })
    }

    /// On the first of `ports` that is free.
    pub fn bind_any(ip: std::net::IpAddr, ports: std::ops::RangeInclusive<u16>) -> Option<Self> {
        ports.into_iter().find_map(|port| Self::bind((ip, port).into(), "--server-ports", None).ok())
    }

    pub fn counting_in(self, open_connections: &Gauge, most_connections: u32) -> Self {
        Self { open_connections: open_connections.clone(), most_connections, ..self }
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
        let (connections, mut handshakes) = (GracefulShutdown::new(), Pacer(Instant::now()));
        let warnings = Once::new();
        while let Some(accepted) = stopping.run_until_cancelled(self.socket.accept()).await {
            let (stream, peer) = match accepted {
                Ok((stream, peer)) => (stream, peer.ip().to_canonical()),
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection; raise the open-file limit if this goes on");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            if self.open_connections.get() >= self.most_connections.into() {
                self.turn_away(stream, &warnings);
                continue;
            }
            let _only_costs_latency = stream.set_nodelay(true);
            let transport = Transport { confidential: self.tls.is_some() || peer.is_loopback(), peer };
            let (router, watcher, stopping) = (router.clone(), connections.watcher(), stopping.clone());
            let counted = Counted::in_gauge(&self.open_connections);
            let Some(tls) = self.tls.clone() else {
                tokio::spawn(serve_connection(stream, router, transport, watcher, counted));
                continue;
            };
            let Some(turn) = handshakes.next_turn(Instant::now()) else { continue };
            tokio::spawn(async move {
                let handshake = async {
                    if turn > Instant::now() {
                        tokio::time::sleep_until(turn).await;
                    }
                    tokio::time::timeout(GREETING_TIMEOUT, tls.accept(stream)).await
                };
                // A task of its own, which holds no room for the handshake.
                if let Some(Ok(Ok(stream))) = stopping.run_until_cancelled(handshake).await {
                    tokio::spawn(serve_connection(Box::new(stream), router, transport, watcher, counted));
                }
            });
        }
        drop(self.socket);
        connections.shutdown().await;
    }

    /// Spends no handshake and no task on the client, which tries again as after any outage.
    fn turn_away(&self, stream: TcpStream, warnings: &Once) {
        let message = format!(
            "the relay has {} connections, its limit; raise its open-file limit, or add a relay",
            self.most_connections
        );
        warnings.call_once(|| tracing::error!("{message}"));
        if let (None, Ok(mut stream)) = (&self.tls, stream.into_std()) {
            let body = serde_json::json!(ProblemCode::Unavailable.because(message));
            let answer = format!("HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\r\n{body}");
            // Closing with a request unread would reset the connection.
            let _it_closes_either_way = (stream.read(&mut [0; 4096]), stream.write(answer.as_bytes()));
        }
    }
}

/// Holds the time of the latest turn that was given.
struct Pacer(Instant);

impl Pacer {
    fn next_turn(&mut self, now: Instant) -> Option<Instant> {
        let turn = self.0.max(now.checked_sub(HANDSHAKE_BURST).unwrap_or(now)) + HANDSHAKE_INTERVAL;
        (turn <= now + LONGEST_TURN).then(|| {
            self.0 = turn;
            turn
        })
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    router: Router,
    transport: Transport,
    watcher: Watcher,
    _counted: Counted,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_of_handshakes_is_spread_out_and_bounded() {
        let (mut pacer, now) = (Pacer(Instant::now()), Instant::now() + Duration::from_secs(1));
        let turns: Vec<_> = (0..20_000).filter_map(|_| pacer.next_turn(now)).collect();
        let within = |millis| turns.iter().filter(|turn| **turn <= now + Duration::from_millis(millis)).count();
        assert_eq!((within(0), within(1000), turns.len()), (200, 2200, 16_200));
        let later = now + Duration::from_secs(9);
        assert!(pacer.next_turn(later).is_some_and(|turn| turn <= later));
    }
}
