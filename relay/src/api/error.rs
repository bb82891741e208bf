//! Turns failures into answers: the cause for the client where it is the client's, and for the log where it is ours.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use relaylab_protocol::{Problem, ProblemCode};

use crate::StoreError;

pub(crate) struct ApiError(Problem);

impl ApiError {
    fn ours(error: &dyn std::error::Error) -> Self {
        tracing::error!(%error, "a request failed");
        Self(ProblemCode::Unavailable.because("the relay cannot use its storage at the moment; its log has the cause"))
    }

    /// For a browser that is going to show it.
    pub fn into_page(self) -> Response {
        let page = format!("<!doctype html><meta charset=utf-8><p>{}", html_escape::encode_text(&self.0.message));
        (self.status(), Html(page)).into_response()
    }

    fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.0.code.http_status()).expect("problem codes have real statuses")
    }
}

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Refused(problem) => Self(problem),
            error => Self::ours(&error),
        }
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        Self::ours(&error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status(), Json(self.0)).into_response()
    }
}
