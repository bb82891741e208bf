//! The one layer that slows, stalls or cuts what a server sends, whatever the protocol. It sits inside TLS.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::time::Instant;

use crate::state::Server;

const BUFFER_BYTES: usize = 128 << 10;
/// A limited stream goes out in this many pieces a second.
const PIECES_PER_SECOND: u64 = 50;
const END_OF_HEAD: u32 = u32::from_be_bytes(*b"\r\n\r\n");

pub(crate) struct Shaper {
    server: Arc<Server>,
    count: Mutex<Count>,
}

#[derive(Default)]
struct Count {
    sent: u64,
    /// While an HTTP head goes out, which does not count: its last four bytes.
    head: Option<u32>,
}

impl Shaper {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, count: Mutex::default() }
    }

    /// The next bytes are an HTTP head; counting starts afresh after it.
    pub fn begin_response(&self) {
        *self.count.lock() = Count { sent: 0, head: Some(0) };
    }

    /// The protocol talks to the stream that this answers with; the future carries the bytes to and from `outer`.
    pub fn wrap(&self, outer: impl AsyncRead + AsyncWrite) -> (DuplexStream, impl Future<Output = io::Result<()>>) {
        let (theirs, ours) = tokio::io::duplex(BUFFER_BYTES);
        let pump = async move {
            let ((mut from_client, to_client), (from_server, mut to_server)) =
                (tokio::io::split(outer), tokio::io::split(ours));
            let (client_is_done, has_left) = tokio::sync::oneshot::channel();
            let inward = async {
                let _an_abrupt_end_is_an_end = tokio::io::copy(&mut from_client, &mut to_server).await;
                _ = (to_server.shutdown().await, client_is_done.send(()));
                std::future::pending().await
            };
            tokio::select! { ended = self.send(from_server, to_client, has_left) => ended, never = inward => never }
        };
        (theirs, pump)
    }

    async fn send(
        &self,
        mut source: impl AsyncRead + Unpin,
        mut client: impl AsyncWrite + Unpin,
        has_left: impl Future,
    ) -> io::Result<()> {
        let (mut buffer, mut next_piece) = (Vec::with_capacity(BUFFER_BYTES), Instant::now());
        while source.read_buf(&mut buffer).await? > 0 {
            let (head, mut rest) = buffer.split_at(self.head_length(&buffer));
            client.write_all(head).await?;
            while !rest.is_empty() {
                let (faults, sent) = (self.server.faults(), self.count.lock().sent);
                let room = |limit: Option<u64>| limit.map_or(u64::MAX, |limit| limit.saturating_sub(sent));
                if room(faults.cut_at).min(room(faults.stall_at)) == 0 {
                    client.flush().await?;
                    let is_cut = room(faults.cut_at) == 0;
                    self.server.log(&format!("{} after {sent} bytes", if is_cut { "cut" } else { "stalled" }));
                    if !is_cut {
                        has_left.await;
                    }
                    return client.shutdown().await;
                }
                let piece = faults.bandwidth.map_or(u64::MAX, |bandwidth| bandwidth.div_ceil(PIECES_PER_SECOND));
                let length = piece.min(room(faults.cut_at)).min(room(faults.stall_at)).min(rest.len() as u64);
                if let Some(bandwidth) = faults.bandwidth {
                    client.flush().await?;
                    // A pause earns no credit, but a late timer does not slow the stream either.
                    let now = Instant::now();
                    let start = if now > next_piece + Duration::from_millis(20) { now } else { next_piece };
                    next_piece = start + Duration::from_secs_f64(length as f64 / bandwidth.max(1) as f64);
                    tokio::time::sleep_until(next_piece).await;
                }
                self.count.lock().sent += length;
                client.write_all(rest.split_off(..length as usize).unwrap_or_default()).await?;
            }
            client.flush().await?;
            buffer.clear();
        }
        let _the_client_may_have_left = client.shutdown().await;
        Ok(())
    }

    /// How many of these bytes belong to an HTTP head.
    fn head_length(&self, bytes: &[u8]) -> usize {
        let head = &mut self.count.lock().head;
        let is_head = |byte: &&u8| {
            let Some(last) = *head else { return false };
            *head = Some(last << 8 | u32::from(**byte)).filter(|last| *last != END_OF_HEAD);
            true
        };
        bytes.iter().take_while(is_head).count()
    }
}
