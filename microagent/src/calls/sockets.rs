//! The sockets that a script has open, by number.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::trust::Duplex;
use super::{CallError, CallResult, Data, LARGEST_DATA, Shared, parse};

type Reader = ReadHalf<Box<dyn Duplex>>;

pub(super) const OPERATIONS: [&str; 7] = ["connect", "listen", "udp", "accept", "send", "receive", "close"];
const MOST_OPEN: usize = 512;
const READ_BYTES: usize = 64 << 10;

type WebSocket = WebSocketStream<Box<dyn Duplex>>;

pub(super) enum Socket {
    /// The reader comes with what it has read and not yet handed over, so that a time-out loses nothing.
    Stream {
        reader: Mutex<(Reader, Vec<u8>)>,
        writer: Mutex<WriteHalf<Box<dyn Duplex>>>,
    },
    Web {
        reader: Mutex<SplitStream<WebSocket>>,
        writer: Mutex<SplitSink<WebSocket, Message>>,
    },
    Udp(UdpSocket),
    Listener(TcpListener),
}

struct Open {
    socket: Socket,
    closed: CancellationToken,
}

#[derive(Default)]
pub(super) struct Sockets(parking_lot::Mutex<(u64, HashMap<u64, Arc<Open>>)>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    socket: u64,
    host: String,
    port: u16,
    tls: bool,
    data: Option<Data>,
    to: Option<Place>,
    binary: bool,
    length: Option<usize>,
}

#[derive(Deserialize)]
struct Place {
    host: String,
    port: u16,
}

impl Sockets {
    pub fn adopt(&self, socket: Socket) -> CallResult {
        let (last, open) = &mut *self.0.lock();
        if open.len() == MOST_OPEN {
            return Err(CallError::usage("a unit can have at most 512 sockets open"));
        }
        *last += 1;
        open.insert(*last, Arc::new(Open { socket, closed: CancellationToken::new() }));
        Ok(json!({"socket": last}))
    }

    fn adopt_with(&self, socket: Socket, about: Value) -> CallResult {
        let id = self.adopt(socket)?["socket"].take();
        let mut opened = about;
        opened["socket"] = id;
        Ok(opened)
    }
}

fn stream(stream: Box<dyn Duplex>) -> Socket {
    let (reader, writer) = tokio::io::split(stream);
    Socket::Stream { reader: Mutex::new((reader, Vec::new())), writer: writer.into() }
}

fn place(address: SocketAddr) -> Value {
    json!({"host": address.ip().to_canonical(), "port": address.port()})
}

pub(super) async fn perform(shared: &Shared, operation: &str, json: &str) -> CallResult {
    let (sockets, arguments) = (&shared.sockets, parse::<Arguments>(json)?);
    let Arguments { socket: id, ref host, port, tls, .. } = arguments;
    match operation {
        "connect" => {
            let about = json!({"peer": {"host": host, "port": port}});
            return sockets.adopt_with(stream(shared.hosted().trust.connect(host, port, tls).await?), about);
        }
        "listen" | "udp" => {
            let (own, bound) = shared.around.listening_address();
            let (port, socket) = match operation {
                "udp" => UdpSocket::bind((bound, port))
                    .await
                    .and_then(|udp| Ok((udp.local_addr()?.port(), Socket::Udp(udp)))),
                _ => TcpListener::bind((bound, port))
                    .await
                    .and_then(|tcp| Ok((tcp.local_addr()?.port(), Socket::Listener(tcp)))),
            }?;
            return sockets.adopt_with(socket, place((own, port).into()));
        }
        _ => {}
    }
    let open = if operation == "close" { sockets.0.lock().1.remove(&id) } else { sockets.0.lock().1.get(&id).cloned() };
    let closed = || CallError { message: "the socket is closed".into(), code: "network" };
    match (operation, open) {
        ("close", open) => close(open).await,
        ("receive", None) => Ok(json!({"data": null})),
        ("receive", Some(open)) => open
            .closed
            .run_until_cancelled(receive(&open.socket, &arguments))
            .await
            .unwrap_or(Ok(json!({"data": null}))),
        ("send", Some(open)) => send(&open.socket, arguments).await.map(|()| Value::Null),
        ("accept", Some(open)) => {
            let Socket::Listener(listener) = &open.socket else {
                return Err(CallError::usage("this socket does not listen"));
            };
            let (connection, peer) = open.closed.run_until_cancelled(listener.accept()).await.ok_or_else(closed)??;
            connection.set_nodelay(true)?;
            sockets.adopt_with(stream(Box::new(connection)), json!({"peer": place(peer)}))
        }
        _ => Err(closed()),
    }
}

async fn close(open: Option<Arc<Open>>) -> CallResult {
    open.iter().for_each(|open| open.closed.cancel());
    // The other end may have closed first, which is no failure.
    match open.as_ref().map(|open| &open.socket) {
        Some(Socket::Stream { writer, .. }) => _ = writer.lock().await.shutdown().await,
        Some(Socket::Web { writer, .. }) => _ = writer.lock().await.close().await,
        _ => {}
    }
    Ok(Value::Null)
}

async fn send(socket: &Socket, Arguments { data, to, .. }: Arguments) -> CallResult<()> {
    let data = data.ok_or_else(|| CallError::usage("there is no data to send"))?;
    match (socket, to) {
        (Socket::Stream { writer, .. }, _) => {
            let mut writer = writer.lock().await;
            writer.write_all(&data.into_bytes()).await?;
            Ok(writer.flush().await?)
        }
        (Socket::Web { writer, .. }, _) => {
            let message = match data {
                Data::Text(text) => Message::text(text),
                Data::Bytes(bytes) => Message::binary(bytes),
            };
            writer.lock().await.send(message).await.map_err(|error| CallError::network(&error))
        }
        (Socket::Udp(socket), Some(Place { host, port })) => {
            Ok(socket.send_to(&data.into_bytes(), (host.trim_matches(['[', ']']), port)).await.map(drop)?)
        }
        (Socket::Udp(_), None) => Err(CallError::usage("a datagram needs a destination: send(data, {host, port})")),
        (Socket::Listener(_), _) => Err(CallError::usage("accept a connection first")),
    }
}

/// The data is `null` once the other end has closed.
async fn receive(socket: &Socket, &Arguments { binary, length, .. }: &Arguments) -> CallResult {
    let data = |bytes: &[u8]| Data::for_script(bytes, binary);
    match socket {
        Socket::Stream { reader, .. } => {
            let (reader, held) = &mut *reader.lock().await;
            while held.len() < length.unwrap_or(1).min(LARGEST_DATA) {
                held.reserve(READ_BYTES);
                if reader.read_buf(held).await? == 0 {
                    break;
                }
            }
            let bytes: Vec<_> = held.drain(..length.unwrap_or(usize::MAX).min(held.len())).collect();
            Ok(json!({"data": (!bytes.is_empty()).then(|| data(&bytes))}))
        }
        Socket::Web { reader, .. } => loop {
            match reader.lock().await.next().await.transpose().map_err(|error| CallError::network(&error))? {
                None | Some(Message::Close(_)) => return Ok(json!({"data": null})),
                Some(message) if message.is_text() || message.is_binary() => {
                    return Ok(json!({"data": data(&message.into_data())}));
                }
                Some(_) => {}
            }
        },
        Socket::Udp(socket) => {
            let mut datagram = Vec::with_capacity(READ_BYTES);
            let (_, peer) = socket.recv_buf_from(&mut datagram).await?;
            Ok(json!({"data": data(&datagram), "peer": place(peer)}))
        }
        Socket::Listener(_) => Err(CallError::usage("accept a connection first")),
    }
}
