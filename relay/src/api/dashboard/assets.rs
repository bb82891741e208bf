//! The dashboard's files, which are part of the binary.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::{MethodRouter, get};

/// Only the relay's own files load or run, and no string can be turned into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";
/// What a pack's instructions inherit: their own styles and pictures, but no script and no request.
const INSTRUCTIONS_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline' data:; img-src data:; \
                                   font-src data:; media-src data:; base-uri 'none'; form-action 'none'; \
                                   frame-ancestors 'self'";

macro_rules! files {
    ($($name:literal)+) => {
        &[$(($name, include_str!(concat!("../../../dashboard/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "dashboard.css" "theme.css" "icon.svg" "instructions.html" "main.js"
    "lib/api.js" "lib/dom.js" "lib/format.js" "lib/forms.js" "lib/links.js" "lib/live.js" "lib/matrix.js"
    "lib/outline.js" "lib/parts.js" "lib/photo.js" "lib/pictures.js" "lib/plots.js" "lib/status.js"
    "views/compare.js" "views/device.js" "views/devices.js" "views/packs.js" "views/pair.js" "views/prompts.js"
    "views/run.js" "views/runs.js" "views/sign-in.js" "views/start.js" "views/test.js" "views/violations.js"
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let start = Router::new().route("/", serve("index.html", include_str!("../../../dashboard/index.html")));
    FILES.iter().fold(start, |router, (name, text)| router.route(&format!("/dashboard/{name}"), serve(name, text)))
}

fn serve<S: Clone + Send + Sync + 'static>(name: &str, text: &'static str) -> MethodRouter<S> {
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let policy = if name == "instructions.html" { INSTRUCTIONS_POLICY } else { POLICY };
    let headers = [(CONTENT_TYPE, content_type), (CONTENT_SECURITY_POLICY, policy), (REFERRER_POLICY, "no-referrer")];
    get(async move || (headers, text))
}
