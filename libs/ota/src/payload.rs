//! The download, and every fault that a test can put into it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::Method;
use hyper::header::*;
use relaylab_protocol::{Exchange, OtaProtocol, Position};
use relaylab_servers::{ByteRange, ByteStream};
use tokio::time::Instant;

use crate::offer::{Description, Offer};
use crate::wire::{self, Request, Response, header, with};

/// The query of the address that a download is redirected to.
const MOVED: &str = "moved";
const PIECES_PER_SECOND: u64 = 20;
/// The server drops what it has buffered when a body fails, so that is given time to go out.
const BEFORE_CUTTING: Duration = Duration::from_millis(100);

/// `url` is the request's own address.
pub(crate) async fn download(offer: &Arc<Offer>, request: &Request, url: &str) -> io::Result<Response> {
    let faults = &offer.spec.faults;
    if !offer.is_open() {
        return Ok(wire::empty(404));
    }
    if faults.redirect && request.uri().query() != Some(MOVED) {
        return Ok(with(wire::empty(302), LOCATION, format!("{url}?{MOVED}")));
    }
    let place = |position: &Option<Position>| position.as_ref().and_then(|position| position.within(offer.size));
    let size = place(&faults.truncate_at).unwrap_or(offer.size);
    let tag = match &offer.description {
        Description::Checksums(checksums) => format!("\"{}\"", checksums.sha1),
        _ => format!("\"{}\"", offer.id.simple()),
    };
    let is_same_file = header(request, IF_RANGE).is_none_or(|known| known == tag);
    let asked = ByteRange::of(header(request, RANGE).filter(|_| is_same_file), size);
    let is_resumed = matches!(&asked, ByteRange::Part { range, .. } if range.start > 0);
    let is_head = request.method() == Method::HEAD;
    offer.update(|progress| progress.downloads += u32::from(!is_head));
    offer.note_step("it asked for the file");
    if let Some(error) =
        offer.error_at(Exchange::Download).or_else(|| is_resumed.then(|| offer.error_at(Exchange::Resume))?)
    {
        return Ok(error);
    }
    let (status, range, content_range) = match asked {
        ByteRange::Part { range, content_range } if !faults.ignore_range => (206, range, Some(content_range)),
        ByteRange::Unsatisfiable { content_range } if !faults.ignore_range => {
            return Ok(with(wire::empty(416), CONTENT_RANGE, content_range));
        }
        _ => (200, 0..size, None),
    };
    let is_ahead = |at: &u64| *at < range.end && !is_head;
    let cut_at =
        place(&faults.cut_at).filter(is_ahead).filter(|_| offer.progress.borrow().cuts < faults.cut_times.unwrap_or(1));
    offer.update(|progress| progress.cuts += u32::from(cut_at.is_some()));
    let transfer = Transfer {
        source: offer.files.read(&offer.path, range.clone()).await?,
        offer: offer.clone(),
        pending: Bytes::new(),
        at: range.start,
        size,
        cut_at,
        stall_at: place(&faults.stall_at).filter(is_ahead),
        corrupt_at: place(&faults.corrupt_at),
        next_piece: Instant::now(),
    };
    let body =
        stream::try_unfold(transfer, async |mut transfer| Ok(transfer.next().await?.map(|piece| (piece, transfer))));
    let mut response = with(wire::streamed(status, body.boxed()), CONTENT_TYPE, media_type(offer));
    for (name, value) in [
        (CONTENT_LENGTH, (!faults.no_length).then(|| (range.end - range.start).to_string())),
        (CONTENT_RANGE, content_range),
        (ACCEPT_RANGES, Some("bytes".into())),
        (ETAG, Some(tag)),
        // A pack's page must not run as the relay's own.
        (CONTENT_SECURITY_POLICY, Some("sandbox allow-downloads".into())),
    ] {
        response = value.into_iter().fold(response, |response, value| with(response, name.clone(), value));
    }
    Ok(response)
}

fn media_type(offer: &Offer) -> String {
    match offer.protocol {
        _ if offer.spec.faults.wrong_type => "text/plain".into(),
        OtaProtocol::Midp => "application/java-archive".into(),
        _ => mime_guess::from_path(&offer.path).first_or_octet_stream().to_string(),
    }
}

struct Transfer {
    offer: Arc<Offer>,
    source: ByteStream,
    /// Read, and not yet sent.
    pending: Bytes,
    at: u64,
    size: u64,
    cut_at: Option<u64>,
    stall_at: Option<u64>,
    corrupt_at: Option<u64>,
    next_piece: Instant,
}

impl Transfer {
    async fn next(&mut self) -> io::Result<Option<Bytes>> {
        let (offer, at) = (&self.offer, self.at);
        let room = |limit: Option<u64>| limit.map_or(u64::MAX, |limit| limit.saturating_sub(at));
        if room(self.cut_at) == 0 {
            offer.timeline.add(&format!("cutting the download at byte {at}"));
            tokio::time::sleep(BEFORE_CUTTING).await;
            return Err(io::Error::other("cut, as the test asks"));
        }
        if room(self.stall_at) == 0 {
            offer.timeline.add(&format!("stalling the download at byte {at}"));
            _ = offer.progress.subscribe().wait_for(|progress| progress.is_closed).await;
        }
        if !offer.is_open() {
            return Err(io::Error::other("the test is over"));
        }
        if self.pending.is_empty() {
            let Some(chunk) = self.source.try_next().await? else { return Ok(None) };
            self.pending = chunk;
        }
        let bandwidth = offer.spec.faults.bandwidth.map(u64::from);
        let piece = bandwidth.map_or(u64::MAX, |bandwidth| bandwidth.div_ceil(PIECES_PER_SECOND));
        let length = piece.min(room(self.cut_at)).min(room(self.stall_at)).min(self.pending.len() as u64);
        if let Some(bandwidth) = bandwidth {
            self.next_piece += Duration::from_secs_f64(length as f64 / bandwidth as f64);
            tokio::time::sleep_until(self.next_piece).await;
        }
        let mut piece = self.pending.split_to(length as usize);
        self.at += length;
        if let Some(corrupt_at) = self.corrupt_at.filter(|byte| (at..self.at).contains(byte)) {
            let mut bytes = Vec::from(piece);
            bytes[(corrupt_at - at) as usize] ^= 0xff;
            piece = bytes.into();
            offer.update(|progress| progress.got_the_corrupt_byte = true);
        }
        let (sent, is_last) = (self.at, self.at == self.size);
        // Only the end is worth waking the session for.
        offer.progress.send_if_modified(|progress| {
            (progress.sent, progress.heard) = (progress.sent.max(sent), Some(Instant::now()));
            progress.bytes_sent += length;
            progress.is_delivered |= is_last;
            is_last
        });
        if is_last {
            offer.note_step("it downloaded the file");
            offer.timeline.add(&format!("sent the last of {sent} bytes"));
        }
        Ok(Some(piece))
    }
}
