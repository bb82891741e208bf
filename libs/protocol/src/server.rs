//! Test servers: what a pack declares, and what a job is told about its own instances.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Millis, words};

words! {
    ServerKind {
        Http = "http",
        Https = "https",
        Tcp = "tcp",
        Tls = "tls",
        Udp = "udp",
        Ws = "ws",
        Wss = "wss",
    }
}

impl ServerKind {
    pub fn uses_tls(self) -> bool {
        matches!(self, Self::Https | Self::Tls | Self::Wss)
    }

    pub fn serves_files(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }
}

words! {
    /// What is wrong, if anything, with a TLS server's certificate.
    #[derive(Default)]
    CertificateKind {
        #[default]
        Good = "good",
        Expired = "expired",
        WrongHost = "wrong-host",
        Untrusted = "untrusted",
    }
}

/// How a server misbehaves. Byte counts are of an HTTP response's body, or of all that a connection is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// Before each answer.
    pub delay: Option<Millis>,
    /// Bytes a second.
    pub bandwidth: Option<u64>,
    /// Send this many bytes, then nothing, with the connection left open.
    pub stall_at: Option<u64>,
    /// Send this many bytes, then close the connection.
    pub cut_at: Option<u64>,
    /// The share of UDP datagrams that get no answer, from 0 to 1.
    pub loss: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ServerSpec {
    pub name: String,
    pub kind: ServerKind,
    /// A folder of the bundle that an HTTP server serves.
    pub files: Option<String>,
    /// A file of the bundle with the server's own logic.
    pub script: Option<String>,
    pub certificate: CertificateKind,
    pub faults: Faults,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ServerAddress {
    pub host: String,
    pub port: u16,
    /// With the server's kind as its scheme, and no trailing slash.
    pub url: String,
}

/// A job's running servers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobServers {
    /// Changes when the relay restarts, as the servers then do.
    pub instance: Uuid,
    pub servers: BTreeMap<String, ServerAddress>,
    /// The PEM certificate of the authority behind the `good`, `expired` and `wrong-host` certificates.
    pub authority: Option<String>,
}

/// A test's word to one of its servers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ServerControl {
    pub instance: Uuid,
    /// Random. An order whose key has been seen gets the same answer, and does nothing.
    pub key: Uuid,
    /// Absent to end a test: every server reports, and goes back to how the pack declares it. With the operation
    /// `begin`, that clears what a test that never ended has left.
    pub server: Option<String>,
    #[serde(default)]
    pub operation: String,
    #[serde(default)]
    pub arguments: serde_json::Value,
}

/// What the servers have to say about the test that has just ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Settlement {
    /// One sentence for each expectation that was not met. Any fails the test.
    pub unmet: Vec<String>,
    pub log: String,
}
