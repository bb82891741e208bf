//! Tells which protocol and device a request is for, and has it answered.

use std::io;
use std::sync::Arc;

use hyper::Method;
use hyper::header::{AUTHORIZATION, RANGE};
use relaylab_protocol::OtaProtocol;

use crate::offer::{Offer, escaped};
use crate::wire::{self, Request, Response, header};
use crate::{Session, hawkbit, mender, midp};

/// A path of the device-web listener that belongs to the update server, as its decoded segments.
pub struct Route(Vec<String>);

impl Route {
    pub fn of(path: &str) -> Option<Self> {
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let route = Self(
            segments.map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into()).collect(),
        );
        (route.device().is_some() || route.protocol().is_some()).then_some(route)
    }

    fn segments(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    /// The device that the path names. Mender's paths name none.
    pub fn device(&self) -> Option<&str> {
        match self.segments()[..] {
            [_, "controller", "v1", device, ..] | ["ota", device, _, _] => Some(device),
            _ => None,
        }
    }

    /// The protocol whose credential the request must carry. With none, the path holds an offer's token.
    pub fn protocol(&self) -> Option<OtaProtocol> {
        match self.segments()[..] {
            [_, "controller", "v1", _, "softwaremodules", _, "artifacts", _] => None,
            [_, "controller", "v1", _, ..] => Some(OtaProtocol::Hawkbit),
            ["api", "devices", ..] => Some(OtaProtocol::Mender),
            _ => None,
        }
    }

    pub fn credential(&self, request: &Request) -> Option<String> {
        match self.segments().ends_with(&mender::AUTHENTICATION) {
            true => wire::json_body(request)["tenant_token"].as_str().map(String::from),
            false => header(request, AUTHORIZATION)?.split_whitespace().nth(1).map(String::from),
        }
    }

    /// The caller has checked the credential, if one is needed. `session` is the test that the device is in.
    pub async fn answer(&self, origin: &str, session: Option<&Session>, request: &Request) -> io::Result<Response> {
        let (segments, offer) = (self.segments(), session.and_then(Session::current_offer));
        let token = match segments[..] {
            [_, _, _, _, "softwaremodules", token, ..] => Some(token),
            // A hawkBit tenant may have that name too.
            ["ota", _, token, _] if self.protocol().is_none() => Some(token),
            _ => None,
        };
        let offer = offer.filter(|offer| match self.protocol() {
            Some(protocol) => protocol == offer.protocol,
            None => token == Some(&offer.token),
        });
        if let Some(session) = session {
            self.protocol().and(self.credential(request)).inspect(|secret| session.timeline.conceal(secret));
        }
        // A client may repeat its last report just before it reboots, which does not show that it came back.
        let is_feedback = segments.last() == Some(&"feedback");
        offer.iter().filter(|offer| offer.is_open() || !is_feedback).for_each(|offer| offer.note_heard());
        let response = self.dispatch(&segments, origin, offer.as_ref(), request).await?;
        if let Some(session) = session {
            let shown: Vec<_> =
                segments.iter().map(|segment| if Some(*segment) == token { "***" } else { segment }).collect();
            let range = header(request, RANGE).map_or(String::new(), |range| format!(" ({range})"));
            let is_named = offer.as_ref().is_some_and(|offer| segments.contains(&offer.id.to_string().as_str()));
            // Mender has one status for a deployment that is over and for one that is being taken back.
            let is_late = response.status() == 410
                || (response.status() == 409 && !is_named)
                || (offer.is_none() && token.is_some());
            let note = if is_late {
                format!(", not for the open offer: {}", String::from_utf8_lossy(request.body()))
            } else {
                String::new()
            };
            session.timeline.add(&format!(
                "{} /{}{range}: {}{note}",
                request.method(),
                shown.join("/"),
                response.status().as_u16()
            ));
        }
        Ok(response)
    }

    async fn dispatch(
        &self,
        segments: &[&str],
        origin: &str,
        offer: Option<&Arc<Offer>>,
        request: &Request,
    ) -> io::Result<Response> {
        // As in hawkBit, links have the tenant in capitals. Zephyr's client follows no others.
        let base = |tenant: &str, device: &str| {
            format!("{origin}/{}/controller/v1/{}", escaped(&tenant.to_uppercase()), escaped(device))
        };
        match (self.protocol(), segments, offer) {
            (Some(OtaProtocol::Mender), [_, _, path @ ..], _) => Ok(mender::answer(offer, origin, path, request)),
            (Some(_), [tenant, _, _, device, path @ ..], _) => {
                Ok(hawkbit::answer(offer, &base(tenant, device), path, request))
            }
            (None, ["ota", _, _, name], Some(offer)) => midp::answer(offer, name, origin, request).await,
            (None, [tenant, _, _, device, ..], Some(offer)) => {
                hawkbit::artifact(offer, &base(tenant, device), request).await
            }
            // A handset repeats a notification until it is taken.
            _ => Ok(wire::empty(if request.method() == Method::POST { 200 } else { 404 })),
        }
    }
}
