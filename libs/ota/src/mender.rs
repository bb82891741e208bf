//! Mender's device API.

use std::io::{self, Read};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use relaylab_protocol::Exchange;
use relaylab_servers::Files;
use serde_json::{Value, json};

use crate::offer::{Description, Offer, read};
use crate::wire::{self, Request, Response};

pub(crate) const AUTHENTICATION: [&str; 3] = ["v1", "authentication", "auth_requests"];
/// An artifact's header comes before its payload, and holds little but scripts.
const HEAD_BYTES: u64 = 4 << 20;
const LINK_LIFE: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// `path` is what follows `/api/devices`.
pub(crate) fn answer(offer: Option<&Arc<Offer>>, origin: &str, path: &[&str], request: &Request) -> Response {
    let named = |id: &str| offer.filter(|offer| offer.id.to_string() == id);
    let body = wire::json_body(request);
    match (request.method().as_str(), path) {
        // The credential serves as the session's token too, so that the device stays signed in through restarts.
        ("POST", path) if path == AUTHENTICATION => {
            wire::text(200, "application/jwt", body["tenant_token"].as_str().unwrap_or_default().into())
        }
        ("PUT" | "PATCH", ["v1", "inventory", "device", "attributes"]) => wire::empty(200),
        ("GET" | "POST", [_, "deployments", "device", "deployments", "next"]) => match offer
            .filter(|offer| offer.is_open())
        {
            Some(offer) => offer.error_at(Exchange::Offer).unwrap_or_else(|| deployment(offer, origin, &body, request)),
            None => wire::empty(204),
        },
        ("PUT", ["v1", "deployments", "device", "deployments", id, "status"]) => match named(id) {
            Some(offer) => status(offer, &body),
            None => wire::empty(409),
        },
        ("PUT", ["v1", "deployments", "device", "deployments", id, "log"]) => {
            named(id).into_iter().for_each(|offer| log(offer, &body));
            wire::empty(204)
        }
        _ => wire::empty(404),
    }
}

fn deployment(offer: &Offer, origin: &str, body: &Value, request: &Request) -> Response {
    let Description::ArtifactName(name) = &offer.description else { return wire::empty(204) };
    offer.note_described();
    // The device's own type, so that it is left to the client to refuse an artifact for other hardware.
    let in_query =
        request.uri().query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("device_type="));
    let in_query = in_query.map(|text| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned());
    let in_body = body["device_provides"]["device_type"].as_str().or(body["device_type"].as_str());
    let device_type = in_body.or(in_query.as_deref());
    let source = json!({"uri": offer.url(origin, offer.file_name()), "expire": jiff::Timestamp::now() + LINK_LIFE});
    let artifact =
        json!({"artifact_name": name, "device_types_compatible": [device_type.unwrap_or("unknown")], "source": source});
    wire::json(json!({"id": offer.id, "artifact": artifact}))
}

fn status(offer: &Offer, body: &Value) -> Response {
    let word = body["status"].as_str().unwrap_or_default();
    let is_final = offer.protocol.final_reports().contains(&word);
    let is_aborted = offer.is_being_cancelled() || !(offer.is_open() || is_final);
    // A final report was made before the device could read the answer to it, and a malformed one gets another answer.
    let is_told = is_aborted && offer.protocol.progress_reports().contains(&word);
    offer.update(|progress| progress.was_told_of_cancel |= is_told && !progress.is_closed);
    let counted = offer.report(word, body["substate"].as_str().unwrap_or_default());
    counted.err().unwrap_or_else(|| wire::empty(if is_aborted { 409 } else { 204 }))
}

fn log(offer: &Offer, body: &Value) {
    let is_chatter = |entry: &Value| entry["level"] == "debug" || entry["level"] == "trace";
    for entry in body["messages"].as_array().into_iter().flatten().filter(|entry| !is_chatter(entry)) {
        let [level, message] = ["level", "message"].map(|field| entry[field].as_str().unwrap_or_default());
        offer.timeline.add(&format!("the device's log, {level}: {message}"));
    }
    offer.update(|progress| progress.has_log = true);
}

/// Clients before version 4 refuse an artifact that the server calls by another name.
pub(crate) async fn artifact_name(files: &dyn Files, path: &str, size: u64) -> io::Result<String> {
    let head = read(files, path, 0..size.min(HEAD_BYTES)).await?;
    let unpacked = member(&head[..], "header.tar.gz")
        .map(|header| member(flate2::read::GzDecoder::new(&header[..]), "header-info"));
    let info = unpacked.or_else(|| Some(member(&member(&head[..], "header.tar")?[..], "header-info"))).flatten();
    let info: Value = info.and_then(|info| serde_json::from_slice(&info).ok()).unwrap_or_default();
    let name = info["artifact_provides"]["artifact_name"].as_str().map(String::from);
    name.ok_or_else(|| {
        io::Error::other(
            "it is no Mender artifact of version 3 with a plain or gzip header; give its name under `attributes`",
        )
    })
}

fn member(archive: impl Read, name: &str) -> Option<Vec<u8>> {
    let (mut archive, mut bytes) = (tar::Archive::new(archive.take(HEAD_BYTES)), Vec::new());
    let mut entry =
        archive.entries().ok()?.map_while(Result::ok).find(|entry| *entry.path_bytes() == *name.as_bytes())?;
    entry.read_to_end(&mut bytes).ok().map(|_| bytes)
}
