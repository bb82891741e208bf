//! Turns failures into answers: the cause for the client where it is the client's, and for the log where it is ours.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use relaylab_protocol::{Problem, ProblemCode};

use crate::StoreError;

pub(crate) struct ApiError(Problem);

impl ApiError {
    fn ours(error: &dyn std::error::Error) -> Self {
        tracing::error!(%error, "a request failed");
        Self(ProblemCode::Unavailable.because("the relay cannot use its storage at the moment; its log has the cause"))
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
        let status = StatusCode::from_u16(self.0.code.http_status()).expect("problem codes have real statuses");
        (status, Json(self.0)).into_response()
    }
}
