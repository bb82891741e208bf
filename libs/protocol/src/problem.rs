//! The body of every refusal.

use serde::{Deserialize, Serialize};

use crate::words;

words! {
    /// Why a request was refused, for programs.
    ProblemCode {
        Invalid = "invalid",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        NotFound = "not_found",
        Conflict = "conflict",
        /// Upload the bundle and repeat the request.
        BundleMissing = "bundle_missing",
        /// Another agent has started with this device's identity.
        Fenced = "fenced",
        TooLarge = "too_large",
        TooMany = "too_many",
        /// Nothing was stored; repeat the request later.
        Unavailable = "unavailable",
    }
}

impl ProblemCode {
    pub fn http_status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::Conflict | Self::BundleMissing | Self::Fenced => 409,
            Self::TooLarge => 413,
            Self::TooMany => 429,
            Self::Unavailable => 503,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { code: self, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{message}")]
pub struct Problem {
    pub code: ProblemCode,
    /// The cause and the remedy, for people.
    pub message: String,
}
