//! Requests that the relay itself makes: to blob storage, the webhook and other relays.

use std::error::Error;
use std::time::Duration;

/// It follows no redirect, so that a request goes only where the operator said.
pub(crate) fn client() -> reqwest::ClientBuilder {
    let _it_may_be_there_already = rustls::crypto::aws_lc_rs::default_provider().install_default();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(5))
}

/// What happened, without the address, which may hold a secret.
pub(crate) fn cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| "the request failed".into(), ToString::to_string)
}
