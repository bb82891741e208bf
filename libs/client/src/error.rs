//! What can go wrong between a client and the relay, each with its remedy.

use std::error::Error;
use std::path::PathBuf;

use relaylab_protocol::{Problem, ProblemCode};
use rustls::CertificateError::{ApplicationVerificationFailure, ExpiredContext, NotValidYetContext};
use url::Url;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("`{0}` is not a relay's address; write it as https://HOST:PORT, or http://127.0.0.1:PORT on this machine")]
    BadUrl(String),
    #[error("the token has spaces or other characters that no token has; copy it again")]
    BadToken,
    #[error("cannot use RELAYLAB_CA_FILE {path}: {cause}; point it at a PEM file of certificates")]
    BadCaFile { path: PathBuf, cause: String },
    #[error("cannot reach the relay at {url}: {cause}; check the address and that the relay is running")]
    Unreachable { url: String, cause: String },
    #[error(
        "cannot verify the relay at {url}: {cause}; set RELAYLAB_CA_FILE to its certificate or its issuer's, or, if \
         it generated that itself, use a token that this relay issued, which carries its fingerprint"
    )]
    Untrusted { url: String, cause: String },
    #[error(
        "the certificate of the relay at {url} has expired, or is not valid yet; renew it, or set this machine's clock"
    )]
    OutOfDate { url: String },
    #[error(
        "{url} answered {status}, but not as a relay does; check that the relay is running, the address, its path prefix and any proxy"
    )]
    NotARelay { url: String, status: u16 },
    #[error("a proxy at {url} refuses a request of this size; raise its limit, in nginx client_max_body_size")]
    TooLargeForProxy { url: String },
    #[error(transparent)]
    Refused(Problem),
}

impl ClientError {
    pub(crate) fn transport(base: &Url, error: &reqwest::Error) -> Self {
        let url = base.as_str().trim_end_matches('/').to_owned();
        let root = root_cause(error);
        let cause = match root.downcast_ref::<rustls::Error>() {
            Some(rustls::Error::InvalidCertificate(ApplicationVerificationFailure)) => {
                return Self::Untrusted { url, cause: "its certificate is not the one that the token names".into() };
            }
            Some(rustls::Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. })) => {
                return Self::OutOfDate { url };
            }
            Some(rustls::Error::InvalidCertificate(_)) => return Self::Untrusted { url, cause: root.to_string() },
            Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS (try http://)".into(),
            _ if root.to_string().contains("invalid HTTP version") => "it does not speak HTTP (try https://)".into(),
            _ => root.to_string(),
        };
        Self::Unreachable { url, cause }
    }

    pub(crate) fn silence(base: &Url) -> Self {
        Self::Unreachable { url: base.to_string(), cause: "it stopped sending".into() }
    }

    pub fn code(&self) -> Option<ProblemCode> {
        match self {
            Self::Refused(problem) => Some(problem.code),
            _ => None,
        }
    }

    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } => true,
            Self::NotARelay { status, .. } => matches!(status, 408 | 429 | 500..),
            _ => self.code() == Some(ProblemCode::Unavailable),
        }
    }
}

/// The error at the end of the chain, which is the one that says what happened.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let mut root = error;
    // `io::Error::source` skips the error that it wraps, which is where rustls's ends up.
    while let Some(inner) = root
        .downcast_ref::<std::io::Error>()
        .and_then(|io| io.get_ref().map(|inner| inner as &(dyn Error + 'static)))
        .or_else(|| root.source())
    {
        root = inner;
    }
    root
}
