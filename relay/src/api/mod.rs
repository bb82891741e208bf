//! The main listener's API. Handlers authenticate, call the store, and answer.

mod access;
mod agent;
mod answers;
mod apps;
mod attendance;
mod auth;
mod builds;
mod catalog;
mod dashboard;
pub(crate) mod device_web;
mod devices;
mod error;
mod extract;
mod files;
mod jobs;
mod monitoring;
mod pairing;
pub(crate) mod peers;
mod prompts;
mod runs;
mod servers;
mod updates;
mod violations;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use relaylab_protocol::{Digest, Problem, ProblemCode};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use auth::Callers;
pub(crate) use builds::Builds;
use error::ApiError;
pub(crate) use servers::BundleOnRelay;

use crate::blobs::Blobs;
use crate::bundle_files::BundleFiles;
use crate::listener::Endpoint;
use crate::rate_limit::RateLimit;
use crate::store::Store;
use crate::vault::Vault;
use crate::wakeups::Subscription;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_millis(500);

type State = axum::extract::State<Arc<App>>;
type Result<T, E = ApiError> = std::result::Result<T, E>;

pub(crate) struct App {
    pub store: Store,
    pub blobs: Blobs,
    pub builds: Builds,
    pub vault: Vault,
    pub servers: servers::RunningServers,
    pub apps: apps::AppOrigins,
    pub peers: peers::Peers,
    pub emulator: crate::emulator::Emulator,
    pub bundle_files: BundleFiles,
    /// New pairing codes and failed enrolments, by address.
    pub join_attempts: RateLimit,
    /// Wrong pairing codes, by token.
    pub code_guesses: RateLimit,
    /// Other processes write to the same database, and cannot wake this one's requests.
    pub shares_database: bool,
    pub callers: Callers,
    /// Bytes of event batches that may wait for the writer.
    pub intake_budget: Semaphore,
    pub addresses: Addresses,
    pub stopping: CancellationToken,
}

pub(crate) struct Addresses {
    pub pin: Option<Digest>,
    pub main: Endpoint,
    pub web: Option<Endpoint>,
    pub public_url: Option<String>,
    pub public_web_url: Option<String>,
    /// Where test servers listen, and what devices are told.
    pub server_ip: std::net::IpAddr,
    pub server_ports: Option<std::ops::RangeInclusive<u16>>,
    pub server_host: Option<String>,
}

pub(crate) fn intake_budget() -> Semaphore {
    Semaphore::new(2 * relaylab_protocol::limits::REQUEST_BYTES)
}

fn wait_deadline(wait_ms: u64) -> Instant {
    Instant::now() + Duration::from_millis(wait_ms).min(LONGEST_WAIT)
}

impl App {
    /// Answers `true` when it is worth looking again, and `false` when the wait is over or the relay is stopping.
    async fn woken_before(&self, deadline: Instant, subscription: &mut Subscription<'_>) -> bool {
        let now = Instant::now();
        let look_again = if self.shares_database { deadline.min(now + RECHECK) } else { deadline };
        let woken = self.stopping.run_until_cancelled(tokio::time::timeout_at(look_again, subscription.woken()));
        now < deadline && woken.await.is_some_and(|woken| woken.is_ok() || look_again < deadline)
    }
}

/// Lists the routes once, for both the router and the OpenAPI document; describing them takes milliseconds.
macro_rules! api_routes {
    ($($path:literal: $($method:ident $module:ident::$handler:ident),+;)+) => {
        pub(super) fn routes() -> Router<Arc<App>> {
            Router::new()$(.route($path, axum::routing::MethodRouter::new()$(.$method($module::$handler))+))+
        }

        pub(super) fn described_routes() -> OpenApiRouter<Arc<App>> {
            OpenApiRouter::new()$($(.routes(routes!($module::$handler)))+)+
        }
    };
}

#[allow(unused_imports)]
use api_routes;

api_routes! {
    "/api/v1/identity": get access::show_identity;
    "/api/v1/tokens": get access::list_tokens, post access::create_token;
    "/api/v1/tokens/{name}": delete access::revoke_token;
    "/api/v1/devices": get devices::list_devices;
    "/api/v1/devices/{name}": patch devices::change_device, delete devices::remove_device;
    "/api/v1/devices/{name}/reservation": put devices::reserve_device, delete devices::release_device;
    "/api/v1/devices/{name}/update-client": put updates::set_update_client;
    "/api/v1/bundles/{digest}": put files::upload_bundle, get files::download_bundle;
    "/api/v1/bundles/{digest}/manifest": get files::show_manifest;
    "/api/v1/artifacts/{digest}": get files::download_artifact;
    "/api/v1/runs": post runs::start_run, get runs::list_runs;
    "/api/v1/runs/{run}": get runs::show_run;
    "/api/v1/runs/{run}/waiting": get runs::list_waits;
    "/api/v1/runs/{run}/cancel": post runs::cancel_run;
    "/api/v1/runs/{run}/feed": get runs::read_feed;
    "/api/v1/runs/{run}/results": get runs::list_results;
    "/api/v1/history": get runs::show_history;
    "/api/v1/imports": post runs::start_import;
    "/api/v1/packs": get catalog::list_packs, post catalog::install_pack;
    "/api/v1/packs/{name}/{version}": delete catalog::remove_pack;
    "/api/v1/prompts": get prompts::list_prompts;
    "/api/v1/prompts/{id}/instructions": get prompts::show_instructions;
    "/api/v1/prompts/{id}/answer": post prompts::answer_prompt;
    "/api/v1/violations": get violations::list_violations, delete violations::clear_violations;
    "/api/v1/agent/violations": post violations::report_violations;
    "/api/v1/pairings": get pairing::list_pairings;
    "/api/v1/pairings/{code}": post pairing::approve_pairing;
    "/api/v1/invitations": post pairing::invite_browser;
    "/api/v1/agent/sleep": post agent::fall_asleep;
    "/api/v1/enroll": post agent::enroll_device;
    "/api/v1/agent/hello": post agent::open_session;
    "/api/v1/agent/clone": post agent::report_clone;
    "/api/v1/agent/attendance": get attendance::show_attendance;
    "/api/v1/agent/no-show": post attendance::report_no_show;
    "/api/v1/agent/poll": post agent::poll_for_job;
    "/api/v1/jobs/{job}/events": post jobs::post_events;
    "/api/v1/jobs/{job}/grants/{number}": put jobs::grant_tasks;
    "/api/v1/jobs/{job}/servers": put servers::start_servers, post servers::control_servers;
    "/api/v1/jobs/{job}/apps/{unit}": put apps::serve_app;
    "/api/v1/jobs/{job}/secrets": get jobs::show_secrets;
    "/api/v1/jobs/{job}/mail": get jobs::read_mail, post jobs::send_mail;
    "/api/v1/jobs/{job}/artifacts": put files::upload_artifact, post files::report_lost_artifact;
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let document = get(async |_: auth::Viewer| raw_json(openapi()));
    let routes = routes().merge(dashboard::routes()).route("/api/v1/openapi.json", document);
    complete(routes.route("/metrics", get(monitoring::show_metrics)), &app).with_state(app)
}

/// Adds what both listeners have.
fn complete(mut routes: Router<Arc<App>>, app: &Arc<App>) -> Router<Arc<App>> {
    if app.store.is_clustered() {
        routes = routes.route_layer(axum::middleware::from_fn_with_state(app.clone(), peers::to_host));
    }
    let shared = app.store.shared.clone();
    routes
        .route("/readyz", get(monitoring::check_readiness))
        .merge(builds::routes())
        .route("/healthz", get(async || "ok\n"))
        .fallback(async |uri: Uri| {
            let message = format!("the relay has nothing at {}; check the address and its path prefix", uri.path());
            ApiError::from(ProblemCode::NotFound.because(message))
        })
        .layer(tower::util::MapResponseLayer::new(move |mut response: Response| {
            shared.metrics.count_response(response.status().as_u16());
            response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
            response
        }))
}

fn raw_json(json: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}

/// The API's OpenAPI document, as JSON.
pub fn openapi() -> String {
    #[derive(OpenApi)]
    #[openapi(components(schemas(Problem)))]
    struct Common;

    let mut document =
        described_routes().merge(dashboard::described_routes()).into_openapi().merge_from(Common::openapi());
    document.info = Info::new("Relaylab", env!("CARGO_PKG_VERSION"));
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let problem = Content::new(Some(Ref::from_schema_name(Problem::name())));
    let refusal = ResponseBuilder::new().description("A refusal").content("application/json", problem).build();
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
    document.to_pretty_json().expect("the document has only string keys")
}
