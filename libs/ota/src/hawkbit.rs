//! hawkBit's Direct Device Integration API.

use std::io;
use std::sync::Arc;

use relaylab_protocol::Exchange;
use serde_json::{Value, json};

use crate::offer::{Description, Offer, escaped};
use crate::payload;
use crate::wire::{self, Request, Response};

/// Short even between tests, as it is how long the next one waits to begin.
const POLLING_SLEEP: &str = "00:00:01";

/// `base` is the controller's own address, and `path` what follows it.
pub(crate) fn answer(offer: Option<&Arc<Offer>>, base: &str, path: &[&str], request: &Request) -> Response {
    let open = offer.filter(|offer| offer.is_open());
    let named = |action: &str| open.filter(|offer| action_id(offer) == action);
    match (request.method().as_str(), path) {
        ("GET", []) => poll(open, base),
        ("PUT", ["configData"]) | ("POST", ["configData"]) => wire::empty(200),
        ("GET", ["deploymentBase", action]) => {
            named(action).map_or_else(|| wire::empty(404), |offer| deployment(offer, base))
        }
        ("GET", ["cancelAction", action]) => match named(action).filter(|offer| offer.is_being_cancelled()) {
            Some(_) => wire::json(json!({"id": action, "cancelAction": {"stopId": action}})),
            None => wire::empty(404),
        },
        ("POST", [kind @ ("deploymentBase" | "cancelAction"), action, "feedback"]) => match named(action) {
            Some(offer) => feedback(offer, *kind == "cancelAction", &wire::json_body(request)["status"]),
            None => wire::empty(410),
        },
        _ => wire::empty(404),
    }
}

pub(crate) async fn artifact(offer: &Arc<Offer>, base: &str, request: &Request) -> io::Result<Response> {
    payload::download(offer, request, &artifact_url(offer, base)).await
}

/// Clients keep it in a signed 32-bit number.
pub(crate) fn action_id(offer: &Offer) -> String {
    (offer.id.as_fields().0 >> 1).max(1).to_string()
}

fn artifact_url(offer: &Offer, base: &str) -> String {
    format!("{base}/softwaremodules/{}/artifacts/{}", offer.token, escaped(offer.file_name()))
}

fn poll(offer: Option<&Arc<Offer>>, base: &str) -> Response {
    if let Some(error) = offer.and_then(|offer| offer.error_at(Exchange::Offer)) {
        return error;
    }
    let mut links = json!({});
    if let Some(offer) = offer {
        let is_cancelled = offer.is_being_cancelled();
        offer.update(|progress| progress.was_told_of_cancel |= is_cancelled);
        let kind = if is_cancelled { "cancelAction" } else { "deploymentBase" };
        links[kind] = json!({"href": format!("{base}/{kind}/{}", action_id(offer))});
    }
    wire::json(json!({"config": {"polling": {"sleep": POLLING_SLEEP}}, "_links": links}))
}

fn deployment(offer: &Offer, base: &str) -> Response {
    let Description::Checksums(checksums) = &offer.description else { return wire::empty(404) };
    offer.note_described();
    let hash = |right: &str| if offer.spec.faults.wrong_hash { "0".repeat(right.len()) } else { right.into() };
    let field = |name: &str, default: &str| offer.spec.attributes.get(name).map_or(default, String::as_str).to_owned();
    let (url, action) = (artifact_url(offer, base), action_id(offer));
    let mut links = json!({"download-http": {"href": url}});
    if url.starts_with("https:") {
        links["download"] = json!({"href": url});
    }
    let artifact = json!({
        "filename": offer.file_name(),
        "size": offer.advertised_size(),
        "hashes": {"sha1": hash(&checksums.sha1), "md5": hash(&checksums.md5), "sha256": hash(&checksums.sha256)},
        "_links": links,
    });
    let chunk = json!({
        "part": field("part", "bApp"),
        "name": field("name", offer.file_name()),
        "version": field("version", "1.0.0"),
        "artifacts": [artifact],
    });
    let deployment =
        json!({"download": field("download", "forced"), "update": field("update", "forced"), "chunks": [chunk]});
    wire::json(json!({"id": action, "deployment": deployment}))
}

fn feedback(offer: &Offer, is_on_cancel: bool, status: &Value) -> Response {
    if is_on_cancel && !offer.is_being_cancelled() {
        return wire::empty(404);
    }
    let has_failed = status["result"]["finished"] == "failure";
    let word = match (status["execution"].as_str().unwrap_or_default(), is_on_cancel) {
        ("closed", true) if !has_failed => "canceled",
        ("canceled", true) => {
            offer
                .timeline
                .add("hawkBit leaves a cancellation open after the execution `canceled`; `closed` confirms it");
            "proceeding"
        }
        ("closed" | "rejected", true) => "cancel-rejected",
        ("closed", false) if has_failed => "failure",
        ("closed", false) if matches!(status["result"]["finished"].as_str(), Some("success" | "none")) => "success",
        // The lab's own words for outcomes are not executions.
        ("success" | "failure" | "cancel-rejected", _) => "",
        (execution, _) => execution,
    };
    offer.update(|progress| progress.was_cancel_refused |= word == "cancel-rejected");
    let details = status["details"].as_array().into_iter().flatten().filter_map(Value::as_str);
    offer.report(word, &details.collect::<Vec<_>>().join("\n")).err().unwrap_or_else(|| wire::empty(200))
}
