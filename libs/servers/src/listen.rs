//! Finds a server its port, and hands each connection to its protocol.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use relaylab_protocol::ServerKind;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use crate::state::Server;
use crate::{Site, http, shaping, streams};

const MOST_CONNECTIONS: usize = 256;
const HANDSHAKE: Duration = Duration::from_secs(30);

/// Answers with the port.
pub(crate) async fn start(server: Arc<Server>, site: &Site, tls: Option<TlsAcceptor>) -> Result<u16, String> {
    // Ports are used in turn, so that a straggler from one job does not reach the next.
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let ports = site.ports.clone().unwrap_or(0..=0);
    let in_turn = ports.clone().cycle().skip(NEXT.fetch_add(1, Ordering::Relaxed) % ports.len().max(1));
    for port in in_turn.take(ports.len()) {
        match bind(&server, (site.bind, port).into(), &tls).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            bound => return bound.map_err(|error| format!("cannot listen on {}: {error}", site.bind)),
        }
    }
    Err(format!("ports {} to {} are all in use; give the relay a wider --server-ports", ports.start(), ports.end()))
}

async fn bind(server: &Arc<Server>, address: SocketAddr, tls: &Option<TlsAcceptor>) -> io::Result<u16> {
    if server.spec.kind == ServerKind::Udp {
        let socket = UdpSocket::bind(address).await?;
        return socket
            .local_addr()
            .map(|address| (server.spawn(streams::serve_udp(server.clone(), socket)), address.port()).1);
    }
    let listener = TcpListener::bind(address).await?;
    let port = listener.local_addr()?.port();
    server.spawn(accept(server.clone(), listener, tls.clone()));
    Ok(port)
}

async fn accept(server: Arc<Server>, listener: TcpListener, tls: Option<TlsAcceptor>) {
    let turns = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(turn) = turns.clone().acquire_owned().await {
        let Ok((stream, from)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (served, tls) = (server.clone(), tls.clone());
        server.spawn(async move {
            if let Err(error) = secure_and_serve(&served, stream, from, tls).await {
                served.log(&format!("{from}: {error}"));
            }
            drop(turn);
        });
    }
}

async fn secure_and_serve(
    server: &Arc<Server>,
    stream: TcpStream,
    from: SocketAddr,
    tls: Option<TlsAcceptor>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    match tls {
        Some(tls) => serve(server, tokio::time::timeout(HANDSHAKE, tls.accept(stream)).await??, from).await,
        None => serve(server, stream, from).await,
    }
}

async fn serve(server: &Arc<Server>, stream: impl AsyncRead + AsyncWrite, from: SocketAddr) -> io::Result<()> {
    let shaper = shaping::Shaper::new(server.clone());
    let (inner, pump) = shaper.wrap(stream);
    let protocol = async {
        let ended = match server.spec.kind {
            ServerKind::Http | ServerKind::Https => http::serve(server, inner, from, &shaper).await,
            ServerKind::Ws | ServerKind::Wss => streams::serve_websocket(server, inner, from, &shaper).await,
            _ => streams::serve_stream(server, inner, from).await,
        };
        // What it wrote last is still on its way out.
        ended?;
        std::future::pending().await
    };
    tokio::select! { ended = pump => ended, failed = protocol => failed }
}
