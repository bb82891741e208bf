//! The Rust client of the relay's API, for the harness and the agents alike.

mod agent;
mod backoff;
mod error;
mod operator;
mod tls;
mod violations;

use std::path::PathBuf;
use std::time::Duration;

use relaylab_protocol::{Problem, SESSION_HEADER, Token};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use url::{Host, Url};
use uuid::Uuid;

pub use backoff::Backoff;
pub use error::{ClientError, root_cause};
pub use reqwest::Body;

pub type Result<T, E = ClientError> = std::result::Result<T, E>;

/// The longest that a client asks the relay to hold a request; proxies commonly cut at 30 s.
pub const LONGEST_WAIT_MS: u64 = 25_000;
/// How long a request may take on top of the wait that it asked for.
const PATIENCE: Duration = Duration::from_secs(60);
/// A transfer gets this much time for each byte, beyond [`PATIENCE`]: a floor of 10 kB/s.
const SLOWEST_BYTE: Duration = Duration::from_micros(100);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Token,
    session: Option<Uuid>,
}

impl Client {
    /// `url` may have a path prefix. Proxy variables are honoured, except for loopback addresses.
    pub fn new(url: &str, token: Token) -> Result<Self> {
        let base = Url::parse(url.trim())
            .ok()
            .filter(|base| matches!(base.scheme(), "http" | "https"))
            .ok_or_else(|| ClientError::BadUrl(url.into()))?;
        if !token.secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ClientError::BadToken);
        }
        let ca_file = std::env::var_os("RELAYLAB_CA_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::config(token.pin, ca_file.as_deref())?)
            .user_agent(relaylab_protocol::NATIVE_CLIENT)
            .connect_timeout(Duration::from_secs(10))
            .pool_idle_timeout(Duration::from_secs(20))
            .redirect(reqwest::redirect::Policy::none());
        if is_loopback(&base) {
            builder = builder.no_proxy();
        }
        let http = builder.build().map_err(|error| ClientError::transport(&base, &error))?;
        Ok(Self { http, base, token, session: None })
    }

    /// The same connections, under another identity.
    pub fn with_token(&self, token: Token) -> Self {
        Self { token, ..self.clone() }
    }

    pub fn with_session(self, session: Uuid) -> Self {
        Self { session: Some(session), ..self }
    }

    pub fn token(&self) -> &Token {
        &self.token
    }

    pub fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// The relay's host and port.
    pub fn endpoint(&self) -> (String, u16) {
        let host = self.base.host_str().unwrap_or_default().trim_matches(['[', ']']);
        (host.into(), self.base.port_or_known_default().unwrap_or_default())
    }

    /// Whether secrets may travel this way.
    pub fn is_confidential(&self) -> bool {
        self.base.scheme() == "https" || is_loopback(&self.base)
    }

    fn address(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("HTTP URLs have paths").pop_if_empty().extend(path);
        url
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let url = self.address(&[&["api", "v1"], path].concat());
        let request = self.http.request(method, url).bearer_auth(&self.token.secret).timeout(PATIENCE);
        match self.session {
            Some(session) => request.header(SESSION_HEADER, session.to_string()),
            None => request,
        }
    }

    fn upload(&self, path: &[&str], body: Body, size: u64) -> RequestBuilder {
        let allowance = PATIENCE + SLOWEST_BYTE.mul_f64(size as f64);
        self.request(Method::PUT, path).header(reqwest::header::CONTENT_LENGTH, size).body(body).timeout(allowance)
    }

    async fn download(&self, request: RequestBuilder) -> Result<Download> {
        // Its size is unknown here, so `Download` bounds each silence instead of the whole.
        let response = tokio::time::timeout(PATIENCE, self.send(request.timeout(Duration::from_secs(7 * 86_400))));
        let response = response.await.map_err(|_| ClientError::silence(&self.base))??;
        Ok(Download { response, base: self.base.clone() })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| ClientError::transport(&self.base, &error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match response.json::<Problem>().await {
            Ok(problem) => ClientError::Refused(problem),
            Err(_) if status == reqwest::StatusCode::PAYLOAD_TOO_LARGE => {
                ClientError::TooLargeForProxy { url: self.url().into() }
            }
            Err(_) => ClientError::NotARelay { url: self.url().into(), status: status.as_u16() },
        })
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = self.send(request).await?;
        let status = response.status().as_u16();
        let body = response.bytes().await.map_err(|error| ClientError::transport(&self.base, &error))?;
        serde_json::from_slice(&body).map_err(|_| ClientError::NotARelay { url: self.url().into(), status })
    }
}

/// A file on its way from the relay.
pub struct Download {
    response: Response,
    base: Url,
}

impl Download {
    /// Whether the relay is sending only the part that was asked for.
    pub fn is_partial(&self) -> bool {
        self.response.status() == reqwest::StatusCode::PARTIAL_CONTENT
    }

    pub async fn chunk(&mut self) -> Result<Option<bytes::Bytes>> {
        let chunk = tokio::time::timeout(PATIENCE, self.response.chunk()).await;
        chunk.map_err(|_| ClientError::silence(&self.base))?.map_err(|error| ClientError::transport(&self.base, &error))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
