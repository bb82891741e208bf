//! TCP, WebSocket and UDP servers. Each echoes, unless its script or its test says otherwise.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::UdpSocket;
use tokio::sync::{Semaphore, mpsc};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::control::Data;
use crate::shaping::Shaper;
use crate::state::{Server, Sighting};

const READ_BYTES: usize = 64 << 10;
const LARGEST_MESSAGE: usize = 4 << 20;
const QUEUE: usize = 256;

impl Server {
    /// Answers with what the test has told, or will tell, the server to send to this client.
    fn welcome(&self) -> mpsc::Receiver<Vec<u8>> {
        let ((sender, receiver), state) = (mpsc::channel(QUEUE), &mut *self.state.lock());
        state.greeting.drain(..).for_each(|data| _ = sender.try_send(data));
        state.clients.retain(|client| !client.is_closed());
        state.clients.push(sender);
        receiver
    }

    async fn reply(&self, data: &[u8], from: SocketAddr) -> Option<Vec<u8>> {
        self.log(&format!(
            "{from} sent {} bytes: {:.80}",
            data.len(),
            data[..data.len().min(80)].escape_ascii().to_string()
        ));
        let reply = match &self.logic {
            Some(logic) => {
                let reply =
                    logic.handle(self, "message", json!({"data": String::from_utf8_lossy(data), "from": from})).await?;
                let reply = serde_json::from_value::<Option<Data>>(reply);
                reply.inspect_err(|error| self.complain(&format!("onMessage must return {error}"))).ok()??.into()
            }
            None => self.state.lock().echo.then(|| data.to_vec())?,
        };
        self.delay().await;
        Some(reply)
    }
}

pub(crate) async fn serve_stream(server: &Server, mut stream: DuplexStream, from: SocketAddr) -> io::Result<()> {
    let (mut told, mut buffer) = (server.welcome(), Vec::with_capacity(READ_BYTES));
    let mut sighting = server.record(Sighting::new(from, None, &[]), None);
    loop {
        let outgoing = tokio::select! {
            biased;
            data = told.recv() => data,
            read = stream.read_buf(&mut buffer) => {
                if read? == 0 {
                    return Ok(());
                }
                sighting = server.record(Sighting::new(from, None, &buffer), sighting);
                server.reply(&buffer, from).await
            }
        };
        buffer.clear();
        stream.write_all(&outgoing.unwrap_or_default()).await?;
    }
}

pub(crate) async fn serve_websocket(
    server: &Server,
    stream: DuplexStream,
    from: SocketAddr,
    shaper: &Shaper,
) -> io::Result<()> {
    shaper.begin_response();
    let config = WebSocketConfig::default().max_message_size(Some(LARGEST_MESSAGE)).read_buffer_size(READ_BYTES);
    let mut socket =
        tokio_tungstenite::accept_async_with_config(stream, Some(config)).await.map_err(io::Error::other)?;
    let mut told = server.welcome();
    loop {
        let (outgoing, as_binary) = tokio::select! {
            biased;
            data = told.recv() => (data, false),
            message = socket.next() => match message.transpose().map_err(io::Error::other)? {
                None => return Ok(()),
                Some(message) if message.is_text() || message.is_binary() => {
                    let (is_binary, data) = (message.is_binary(), message.into_data());
                    server.record(Sighting::new(from, None, &data), None);
                    (server.reply(&data, from).await, is_binary)
                }
                Some(_) => continue,
            }
        };
        let message = match outgoing.map(String::from_utf8) {
            None => continue,
            Some(Ok(text)) if !as_binary => Message::text(text),
            Some(text) => Message::binary(text.map_or_else(|error| error.into_bytes(), String::into_bytes)),
        };
        socket.send(message).await.map_err(io::Error::other)?;
    }
}

/// What a test tells it to send goes to whoever sent the last datagram, or else sends the next.
pub(crate) async fn serve_udp(server: Arc<Server>, socket: UdpSocket) {
    let (socket, answering) = (Arc::new(socket), Arc::new(Semaphore::new(QUEUE)));
    let mut buffer = Vec::with_capacity(READ_BYTES);
    let mut client: Option<(SocketAddr, mpsc::Receiver<Vec<u8>>)> = None;
    // Loss is spread evenly and not by chance, so that a test of it cannot be flaky.
    let (mut owed, mut round) = (0.0, 0);
    loop {
        buffer.clear();
        let told = async {
            let (to, told) = client.as_mut()?;
            Some((*to, told.recv().await?))
        };
        let from = tokio::select! {
            Some((to, data)) = told => { _ = socket.send_to(&data, to).await; continue }
            received = socket.recv_buf_from(&mut buffer) => match received { Ok((_, from)) => from, Err(_) => continue },
        };
        if client.as_ref().is_none_or(|(known, _)| *known != from) {
            client = Some((from, server.welcome()));
        }
        let this_round = server.state.lock().round;
        owed = if std::mem::replace(&mut round, this_round) == this_round { owed } else { 0.0 }
            + server.faults().loss.unwrap_or(0.0);
        if owed >= 1.0 - 1e-9 {
            owed -= 1.0;
            server.log(&format!("lost a datagram from {from}"));
            continue;
        }
        server.record(Sighting::new(from, None, &buffer), None);
        let Ok(turn) = answering.clone().try_acquire_owned() else { continue };
        let (answerer, socket, data) = (server.clone(), socket.clone(), buffer.clone());
        server.spawn(async move {
            if let Some(reply) = answerer.reply(&data, from).await {
                _ = socket.send_to(&reply, from).await;
            }
            drop(turn);
        });
    }
}
