//! A proxy that mistreats traffic on demand, and notes each event that the relay acknowledges.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use relaylab_e2e::own_address;
use relaylab_protocol::{Ack, Batch, Event};
use tokio::runtime::Runtime;
use tokio::time::sleep;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Fine,
    LosesRequests,
    /// The relay acts on the request, and the client never hears of it.
    LosesAnswers,
    CutsAnswersShort,
    /// Each message by a time of its own, so that they also overtake each other.
    Delays,
    /// The copy arrives up to two seconds later.
    Duplicates,
}

/// By job and number.
pub type Events = BTreeMap<(String, u64), Event>;

struct Shared {
    weather: Mutex<Weather>,
    random: Mutex<fastrand::Rng>,
    acknowledged: Mutex<Events>,
    client: reqwest::Client,
}

pub struct Wire {
    shared: Arc<Shared>,
    runtime: Runtime,
}

impl Wire {
    pub fn new(seed: u64) -> Self {
        let _another_schedule_may_have_been_first = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        let (weather, random) = (Mutex::new(Weather::Fine), Mutex::new(fastrand::Rng::with_seed(seed)));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { shared: Arc::new(Shared { weather, random, acknowledged: Mutex::default(), client }), runtime }
    }

    /// Answers with the address that leads to `upstream`.
    pub fn lead_to(&self, upstream: &str) -> String {
        let listener = self.runtime.block_on(tokio::net::TcpListener::bind((own_address(), 0))).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(carry).with_state((self.shared.clone(), upstream.to_owned()));
        self.runtime.spawn(axum::serve(listener, router).into_future());
        url
    }

    pub fn set(&self, weather: Weather) {
        *self.shared.weather.lock().unwrap() = weather;
    }

    pub fn acknowledged(&self) -> Events {
        self.shared.acknowledged.lock().unwrap().clone()
    }
}

impl Shared {
    fn weather(&self) -> Weather {
        *self.weather.lock().unwrap()
    }

    async fn pause(&self, longest_ms: u64) {
        let millis = self.random.lock().unwrap().u64(..longest_ms);
        sleep(Duration::from_millis(millis)).await;
    }

    async fn deliver(&self, upstream: &str, head: &Parts, body: Bytes) -> reqwest::Result<Response<Bytes>> {
        let request = self.client.request(head.method.clone(), format!("{upstream}{}", head.uri));
        let answer = request.headers(head.headers.clone()).body(body.clone()).send().await?;
        let mut response = Response::new(Bytes::new());
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        *response.body_mut() = answer.bytes().await?;
        if let Some(job) = head.uri.path().strip_suffix("/events").and_then(|path| path.rsplit('/').next())
            && let Ok(Ack { closed }) = serde_json::from_slice(response.body())
        {
            self.note(job, serde_json::from_slice(&body).unwrap(), closed);
        }
        Ok(response)
    }

    /// The answer to a job's last batch looks like that to a job which was given up, so such a batch proves nothing.
    fn note(&self, job: &str, batch: Batch, closed: bool) {
        let numbered = (batch.first..).map(|number| (job.to_owned(), number)).zip(batch.events);
        self.acknowledged.lock().unwrap().extend(numbered.filter(|_| !closed));
    }
}

async fn carry(State((wire, upstream)): State<(Arc<Shared>, String)>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return hang_up() };
    let weather = wire.weather();
    let delivery = {
        let wire = wire.clone();
        move |longest_pause_ms| {
            let (wire, upstream, head, body) = (wire.clone(), upstream.clone(), head.clone(), body.clone());
            async move {
                if let Some(millis) = longest_pause_ms {
                    wire.pause(millis).await;
                }
                wire.deliver(&upstream, &head, body).await
            }
        }
    };
    let answer = match weather {
        Weather::LosesRequests => return hang_up(),
        // What is on its way arrives even if its sender dies.
        Weather::Delays => tokio::spawn(delivery(Some(1000))).await.unwrap(),
        Weather::Duplicates => {
            tokio::spawn(delivery(Some(2000)));
            delivery(None).await
        }
        _ => delivery(None).await,
    };
    let Ok(answer) = answer else { return hang_up() };
    match wire.weather() {
        Weather::LosesAnswers => return hang_up(),
        Weather::CutsAnswersShort => return answer.map(|body| broken_after(body.slice(..body.len() / 2))),
        Weather::Delays => wire.pause(300).await,
        _ => {}
    }
    answer.map(Body::from)
}

fn reset() -> std::io::Result<Bytes> {
    Err(std::io::ErrorKind::ConnectionReset.into())
}

fn hang_up() -> Response {
    Response::new(Body::from_stream(stream::iter([reset()])))
}

fn broken_after(start: Bytes) -> Body {
    let once_that_is_sent = stream::once(sleep(Duration::from_millis(5))).map(|()| reset());
    Body::from_stream(stream::iter([Ok(start)]).chain(once_that_is_sent))
}
