//! Passes a TV's requests on to the one origin that its job names.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::*;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use url::Url;

use crate::api::Result;

const REACH: Duration = Duration::from_secs(15);
const STALL: Duration = Duration::from_secs(120);
const OF_ONE_CONNECTION: [&str; 7] =
    ["connection", "keep-alive", "transfer-encoding", "upgrade", "te", "trailer", "proxy-authorization"];
/// A page must come whole and plain, to get its script.
const NOT_FORWARDED: [&str; 4] = ["host", "accept-encoding", "if-none-match", "if-modified-since"];
/// They would forbid the script, or send the TV back to https.
const NOT_RETURNED: [&str; 4] = ["content-security-policy", "strict-transport-security", "alt-svc", "clear-site-data"];
/// A cookie must work on the relay's plain origin.
const COOKIE_PARTS_DROPPED: [&str; 5] = ["domain", "secure", "samesite", "partitioned", "path"];

pub(super) struct Upstream {
    /// With no final slash.
    pub origin: String,
    client: reqwest::Client,
}

/// Testers may run code on devices, but not reach the relay's own machine or its cloud's metadata.
fn is_off_limits(ip: IpAddr, is_local_lab: bool) -> bool {
    const METADATA_V6: u16 = 0xfd00;
    let is_special = match ip.to_canonical() {
        IpAddr::V4(ip) => ip.is_link_local() || ip.octets() == [100, 100, 100, 200],
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.segments()[..2] == [METADATA_V6, 0xec2],
    };
    is_special || (!is_local_lab && (ip.to_canonical().is_loopback() || ip.to_canonical().is_unspecified()))
}

impl Upstream {
    /// The name is looked up once, so that it cannot turn into another address after the check.
    pub async fn reach(url: &Url, is_local_lab: bool) -> Result<Self, String> {
        let (origin, host) = (url.origin().ascii_serialization(), url.host_str().unwrap_or_default());
        let port = url.port_or_known_default().filter(|_| matches!(url.scheme(), "http" | "https"));
        let port = port.ok_or_else(|| format!("the relay serves only http and https apps, not {url}"))?;
        let found = tokio::net::lookup_host(format!("{host}:{port}")).await;
        let addresses: Vec<SocketAddr> =
            found.map_err(|error| format!("the relay cannot look up {host}: {error}"))?.collect();
        if addresses.iter().any(|address| is_off_limits(address.ip(), is_local_lab)) {
            return Err(format!(
                "the relay does not proxy {origin}, a loopback or link-local address; use one on the network"
            ));
        }
        let _it_may_be_there_already = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let client = client.resolve_to_addrs(host, &addresses).connect_timeout(REACH).read_timeout(STALL).build();
        let upstream = Self { origin, client: client.map_err(|error| cause(&error))? };
        // A TV would only show an error page, from which nothing brings it back.
        let tried = upstream.client.head(&upstream.origin).timeout(REACH).send().await;
        tried.map_err(|error| format!("the relay cannot reach {}: {}", upstream.origin, cause(&error)))?;
        Ok(upstream)
    }

    pub async fn forward(&self, request: Request) -> Result<Response> {
        let (parts, body) = request.into_parts();
        let path =
            parts.uri.path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/')).unwrap_or("/");
        let own = format!("http://{}", parts.headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default());
        let mut headers = without(parts.headers.clone(), &NOT_FORWARDED);
        [ORIGIN, REFERER].into_iter().for_each(|name| swap_origin(&mut headers, name, &own, &self.origin));
        let mut onward = self.client.request(parts.method, format!("{}{path}", self.origin)).headers(headers);
        if parts.headers.contains_key(CONTENT_LENGTH) || parts.headers.contains_key(TRANSFER_ENCODING) {
            onward = onward.body(reqwest::Body::wrap_stream(body.into_data_stream()));
        }
        let answer = match onward.send().await {
            Ok(answer) => answer,
            Err(error) => {
                let page = format!("<p>{}", html_escape::encode_text(&format!("{}: {}", self.origin, cause(&error))));
                return Ok((StatusCode::BAD_GATEWAY, axum::response::Html(page)).into_response());
            }
        };
        let mut headers = without(answer.headers().clone(), &NOT_RETURNED);
        swap_origin(&mut headers, LOCATION, &self.origin, &own);
        headers.remove(SET_COOKIE);
        let cookies =
            answer.headers().get_all(SET_COOKIE).iter().filter_map(|cookie| local_cookie(cookie.to_str().ok()?));
        cookies.for_each(|cookie| _ = headers.append(SET_COOKIE, cookie));
        Ok((answer.status(), headers, Body::from_stream(answer.bytes_stream())).into_response())
    }
}

fn cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn without(mut headers: HeaderMap, names: &[&str]) -> HeaderMap {
    OF_ONE_CONNECTION.iter().chain(names).for_each(|name| _ = headers.remove(*name));
    headers
}

fn swap_origin(headers: &mut HeaderMap, name: HeaderName, from: &str, to: &str) {
    let rest = headers.get(&name).and_then(|value| value.to_str().ok()?.strip_prefix(from));
    let swapped = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?'])).map(|rest| format!("{to}{rest}"));
    headers.extend(swapped.and_then(|value| value.parse().ok()).map(|value: HeaderValue| (name, value)));
}

/// With the path `/`, the next app's entry can expire it.
fn local_cookie(cookie: &str) -> Option<HeaderValue> {
    let is_kept = |(index, part): &(usize, &str)| {
        *index == 0
            || !COOKIE_PARTS_DROPPED.contains(&&*part.split('=').next().unwrap_or_default().trim().to_lowercase())
    };
    let kept: Vec<_> = cookie.split(';').enumerate().filter(is_kept).map(|(_, part)| part).collect();
    format!("{}; Path=/", kept.join(";")).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_addresses_are_never_proxied_and_loopback_only_in_a_lab_on_loopback() {
        let refused = |ip: &str, is_local_lab| is_off_limits(ip.parse().unwrap(), is_local_lab);
        assert!(["169.254.1.1", "::ffff:169.254.1.1", "fe80::1"].iter().all(|ip| refused(ip, true)));
        assert!(["127.0.0.2", "::1", "0.0.0.0"].iter().all(|ip| refused(ip, false) && !refused(ip, true)));
        assert!(!refused("192.0.2.7", false));
    }

    #[test]
    fn a_cookie_loses_what_ties_it_to_its_own_origin() {
        let cookie = local_cookie("secure=1; Domain=app.test; Secure; HttpOnly; path=/a; SameSite=None").unwrap();
        assert_eq!(cookie, "secure=1; HttpOnly; Path=/");
    }
}
