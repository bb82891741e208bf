//! An offer's own addresses: MIDP's descriptor and notifications, and the file.

use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Method;
use hyper::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use relaylab_protocol::{Exchange, OtaProtocol};

use crate::offer::{Description, Offer};
use crate::wire::{self, Request, Response, header, with};
use crate::{jad, payload};

pub(crate) const INSTALLED: &str = "installed";
pub(crate) const DELETED: &str = "deleted";
const DELETION: &str = "912";

pub(crate) async fn answer(offer: &Arc<Offer>, name: &str, origin: &str, request: &Request) -> io::Result<Response> {
    if let Some(pair) = &offer.spec.basic_auth {
        // The device may quote either in a report, or in a step's output.
        offer.timeline.conceal(&BASE64_STANDARD.encode(pair));
        offer.timeline.conceal(pair.split_once(':').unwrap_or_default().1);
    }
    if request.method() == Method::POST {
        let is_notification = offer.protocol == OtaProtocol::Midp && [INSTALLED, DELETED].contains(&name);
        return Ok(if is_notification { notification(offer, name, request) } else { wire::empty(405) });
    }
    if offer
        .spec
        .basic_auth
        .as_ref()
        .is_some_and(|expected| basic_credentials(request).as_deref() != Some(expected.as_bytes()))
    {
        offer.note_step("it was asked for a password");
        return Ok(with(wire::empty(401), WWW_AUTHENTICATE, r#"Basic realm="Relaylab""#));
    }
    match &offer.description {
        Description::Jad(descriptor) if name == jad::FILE_NAME && offer.is_open() => {
            Ok(offer.error_at(Exchange::Offer).unwrap_or_else(|| {
                offer.note_described();
                wire::text(200, "text/vnd.sun.j2me.app-descriptor", descriptor.write(offer, origin))
            }))
        }
        _ if name == offer.file_name() => payload::download(offer, request, &offer.url(origin, name)).await,
        _ => Ok(wire::empty(404)),
    }
}

fn basic_credentials(request: &Request) -> Option<Vec<u8>> {
    let (scheme, encoded) = header(request, AUTHORIZATION)?.split_once(' ')?;
    BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
}

fn notification(offer: &Offer, name: &str, request: &Request) -> Response {
    let body = String::from_utf8_lossy(request.body());
    let (code, text) = body.trim().split_once(char::is_whitespace).unwrap_or((body.trim(), ""));
    if (code == DELETION) != (name == DELETED) {
        offer.timeline.add(&format!("ignored a report at the wrong address: {body}"));
        return wire::empty(400);
    }
    offer.report(code, text).err().unwrap_or_else(|| wire::empty(200))
}
