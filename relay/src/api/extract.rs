//! Extractors whose refusals are problems like any other.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use futures_util::StreamExt;
use relaylab_protocol::ProblemCode::{Invalid, TooLarge};
use relaylab_protocol::limits;
use serde::de::DeserializeOwned;

use super::{ApiError, Result};

const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LARGE_BODY_BYTES: usize = 1 << 20;

/// A request's body, under a size limit, from a client that keeps sending.
pub(super) struct LimitedBody {
    stream: BodyDataStream,
    limit: u64,
    read: u64,
}

impl LimitedBody {
    pub fn new(body: Body, limit: u64) -> Result<Self> {
        let declared = body.size_hint().lower();
        let body = Self { stream: body.into_data_stream(), limit, read: 0 };
        body.check(declared).map(|()| body)
    }

    fn check(&self, size: u64) -> Result<()> {
        match size <= self.limit {
            true => Ok(()),
            false => Err(TooLarge.because(format!("this request can have at most {} bytes", self.limit)).into()),
        }
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let next = tokio::time::timeout(LONGEST_SILENCE, self.stream.next()).await;
        let next = next.map_err(|_| Invalid.because("the request's body stopped coming"))?;
        let chunk =
            next.transpose().map_err(|error| Invalid.because(format!("the request's body broke off: {error}")))?;
        self.read += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.check(self.read).map(|()| chunk)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        let parsed = serde_json::from_slice(&self.collect().await?);
        parsed.map_err(|error| Invalid.because(format!("bad request body: {error}")).into())
    }

    pub async fn collect(mut self) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            // Each doubling would leave a copy with the allocator. Room that is never written takes no memory.
            if all.len() > LARGE_BODY_BYTES {
                all.reserve_exact(self.limit as usize - all.len());
            }
            all.extend_from_slice(&chunk);
        }
        Ok(all)
    }
}

pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        LimitedBody::new(request.into_body(), limits::REQUEST_BYTES as u64)?.json().await.map(Self)
    }
}

macro_rules! wrap_extractor {
    ($name:ident) => {
        pub(super) struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for $name<T> {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
                let extracted = axum::extract::$name::<T>::from_request_parts(parts, state).await;
                extracted.map(|value| Self(value.0)).map_err(|error| Invalid.because(error.body_text()).into())
            }
        }
    };
}

wrap_extractor!(Path);
wrap_extractor!(Query);
