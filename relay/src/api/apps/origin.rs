//! What an app's origin on the relay answers: the app's files, with the in-page driver put first in each page.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::*;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use parking_lot::Mutex;
use relaylab_protocol::Digest;
use relaylab_protocol::ProblemCode::{Forbidden, NotFound, TooLarge};
use relaylab_web::{ASSETS, IN_PAGE_SCRIPT};
use serde::Deserialize;
use uuid::Uuid;

use super::proxy::Upstream;
use crate::api::device_web::pages::{adapt, send_asset};
use crate::api::extract::Query;
use crate::api::{App, Result, files};
use crate::blobs::Shelf;
use crate::listener::Transport;

const OWN_FOLDER: &str = "/.relaylab";
pub(super) const ENTRY: &str = "/.relaylab/enter";

pub(super) enum Source {
    Bundle(Digest),
    Proxy(Upstream),
}

pub(super) struct Origin {
    app: Arc<App>,
    source: Source,
    pub pass: Uuid,
    /// Those who have shown the pass. A TV's media player sends no cookies, so they go by address.
    admitted: Mutex<HashSet<IpAddr>>,
}

#[derive(Deserialize)]
struct Entry {
    pass: Uuid,
    to: String,
}

impl Origin {
    pub fn new(app: Arc<App>, source: Source) -> Self {
        Self { app, source, pass: Uuid::new_v4(), admitted: Mutex::default() }
    }

    pub fn router(self) -> Router {
        let (app, origin) = (self.app.clone(), Arc::new(self));
        let (door, script) = (origin.clone(), ASSETS.iter().find(|asset| asset.path == IN_PAGE_SCRIPT));
        Router::new()
            .route(ENTRY, get(async move |Extension(from), Query(entry), headers| door.enter(from, &entry, &headers)))
            .route(
                &format!("{OWN_FOLDER}/{IN_PAGE_SCRIPT}"),
                get(async move |headers| script.map(|script| send_asset(script, &headers)).ok_or(())),
            )
            .route(&format!("{OWN_FOLDER}{}", super::PAGE_ROUTE), post(super::exchange_mail))
            .fallback(async move |Extension(from), request| origin.answer(from, request).await)
            .with_state(app)
    }

    fn enter(&self, from: Transport, Entry { pass, to }: &Entry, headers: &HeaderMap) -> Result<Response> {
        if *pass != self.pass || !to.starts_with('/') || HeaderValue::from_str(to).is_err() {
            return Err(Forbidden.because("this is not the address that the job was given").into());
        }
        self.admitted.lock().insert(from.peer);
        // Cookies ignore ports, so these are an earlier app's.
        let cookies =
            headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(';'));
        let expired = cookies.map(|cookie| {
            (SET_COOKIE, format!("{}=; Path=/; Max-Age=0", cookie.split('=').next().unwrap_or_default().trim()))
        });
        Ok(([(CACHE_CONTROL, "no-store")], AppendHeaders(expired), Redirect::to(to)).into_response())
    }

    async fn answer(&self, from: Transport, request: Request) -> Result<Response> {
        if !self.admitted.lock().contains(&from.peer) {
            return Err(Forbidden.because("this origin serves only the TV that a job has sent here").into());
        }
        let is_navigation = mentions_html(request.headers(), ACCEPT);
        match self.fetch(request, is_navigation).await {
            // Without the driver in it, an error's page would strand the TV there.
            Err(error) if is_navigation => self.with_driver(error.into_page()).await,
            answer => answer,
        }
    }

    async fn fetch(&self, request: Request, is_navigation: bool) -> Result<Response> {
        let mut response = match &self.source {
            Source::Bundle(bundle) => self.file(*bundle, request.uri().path(), &request.headers().clone()).await?,
            Source::Proxy(upstream) => upstream.forward(request).await?,
        };
        // The next job on this port has another app.
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if is_navigation && mentions_html(response.headers(), CONTENT_TYPE) {
            self.with_driver(response).await
        } else {
            Ok(response)
        }
    }

    async fn file(&self, bundle: Digest, path: &str, headers: &HeaderMap) -> Result<Response> {
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let name = [path.trim_start_matches('/'), if path.ends_with('/') { "index.html" } else { "" }].concat();
        let span = self.app.bundle_files.locate(&self.app.blobs, bundle, &name).await?;
        let span = span.ok_or_else(|| NotFound.because(format!("the pack has no file {name}")))?;
        let file = files::send(&self.app, Shelf::Bundles, bundle, Some(span), headers).await?;
        Ok(([(CONTENT_TYPE, mime_guess::from_path(&name).first_or_octet_stream().to_string())], file).into_response())
    }

    async fn with_driver(&self, response: Response) -> Result<Response> {
        let (mut parts, body) = response.into_parts();
        let page = axum::body::to_bytes(body, relaylab_protocol::limits::PAGE_BYTES as usize).await;
        let page =
            page.map_err(|error| TooLarge.because(format!("cannot read the app's page, of up to 16 MiB: {error}")))?;
        let home =
            if let Source::Proxy(upstream) = &self.source { Some(format!("{}/", upstream.origin)) } else { None };
        let script = format!(r#"<script src="{OWN_FOLDER}/{IN_PAGE_SCRIPT}" data-injected="true"></script>"#);
        let adapt = move || {
            adapt::with_first(&page, script, &|element| {
                if element
                    .get_attribute("http-equiv")
                    .is_some_and(|name| name.eq_ignore_ascii_case("content-security-policy"))
                {
                    element.remove_attribute("http-equiv");
                }
                for name in ["href", "src", "action"] {
                    let path = home
                        .as_ref()
                        .and_then(|home| Some(format!("/{}", element.get_attribute(name)?.strip_prefix(home)?)));
                    path.map(|path| element.set_attribute(name, &path)).transpose()?;
                }
                Ok(())
            })
        };
        parts.headers.remove(CONTENT_LENGTH);
        Ok(Response::from_parts(parts, tokio::task::spawn_blocking(adapt).await.map_err(std::io::Error::from)??.into()))
    }
}

fn mentions_html(headers: &HeaderMap, name: HeaderName) -> bool {
    headers.get(name).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains("html"))
}
