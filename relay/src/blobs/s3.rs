//! S3-compatible storage, reached through the HTTP client that the relay already has.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use object_store::aws::AmazonS3Builder;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};

const PATIENCE: Duration = Duration::from_secs(30);
/// The wait for an answer counts from the start of the request, and so includes sending its body.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(600);
const SMALL_BYTES: usize = 256 << 10;

pub(super) fn open(url: &url::Url) -> object_store::Result<Arc<dyn ObjectStore>> {
    // Clients repeat what fails, and give up on a request after a minute.
    let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
    let bucket = AmazonS3Builder::from_env().with_bucket_name(url.host_str().unwrap_or_default());
    let bucket = bucket.with_retry(retry).with_http_connector(Connector).build()?;
    Ok(Arc::new(PrefixStore::new(bucket, object_store::path::Path::from_url_path(url.path())?)))
}

#[derive(Debug)]
struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let allows_http = options.get_config_value(&ClientConfigKey::AllowHttp).as_deref() == Some("true");
        let client = |patience| {
            let client = crate::outbound::client().https_only(!allows_http).read_timeout(patience).build();
            client.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })
        };
        Ok(HttpClient::new(Service { uploads: client(UPLOAD_PATIENCE)?, others: client(PATIENCE)? }))
    }
}

#[derive(Debug)]
struct Service {
    uploads: reqwest::Client,
    others: reqwest::Client,
}

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = if request.body().content_length() > SMALL_BYTES { &self.uploads } else { &self.others };
        let request = request.map(reqwest::Body::wrap).try_into().map_err(classified)?;
        let response: hyper::Response<reqwest::Body> = client.execute(request).await.map_err(classified)?.into();
        Ok(response.map(|body| HttpResponseBody::new(body.map_err(classified))))
    }
}

/// The kind decides what is tried again.
fn classified(error: reqwest::Error) -> HttpError {
    let kind = match &error {
        error if error.is_builder() => HttpErrorKind::InvalidRequest,
        error if error.is_connect() => HttpErrorKind::Connect,
        error if error.is_timeout() => HttpErrorKind::Timeout,
        _ => HttpErrorKind::Interrupted,
    };
    HttpError::new(kind, std::io::Error::other(crate::outbound::cause(&error)))
}
