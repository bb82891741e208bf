//! How a relay is set up.

use std::net::SocketAddr;
use std::path::PathBuf;

use relaylab_protocol::Token;

use crate::{Database, Policy};

#[derive(Clone, Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub encryption: Encryption,
    /// The main listener once more, in plain HTTP.
    pub plain_listen: Option<SocketAddr>,
    pub web_listen: Option<SocketAddr>,
    /// The device-web listener's certificate chain and key.
    pub web_certificate: Option<(PathBuf, PathBuf)>,
    pub public_url: Option<String>,
    pub public_web_url: Option<String>,
    /// The ports for test servers; by default, any.
    pub server_ports: Option<std::ops::RangeInclusive<u16>>,
    /// The host at which devices reach test servers; by default, the one at which they reach the relay.
    pub server_host: Option<String>,
    pub data_dir: PathBuf,
    /// Where to put what a joining agent needs: the generated enrolment token and certificate.
    pub join_dir: Option<PathBuf>,
    /// Holds the agent's builds, as `TRIPLE/PROGRAM`.
    pub agents_dir: Option<PathBuf>,
    /// By default, SQLite in the data folder.
    pub database: Option<Database>,
    pub access: Access,
    pub policy: Policy,
}

#[derive(Clone, Debug)]
pub enum Encryption {
    /// Plain HTTP on loopback, and TLS with a generated certificate anywhere else.
    Automatic,
    Certificate {
        chain: PathBuf,
        key: PathBuf,
    },
    /// For use behind a proxy that ends TLS.
    None,
}

#[derive(Clone, Debug)]
pub enum Access {
    /// The first tokens are stored; those not given are generated.
    Stored { admin: Option<Token>, enroll: Option<Token> },
    /// One admin token that only this process knows, for a lab that lives as long as a command.
    InMemory { name: String, token: Token },
}

impl Config {
    /// A relay on a free loopback port.
    pub fn on_loopback(data_dir: PathBuf, access: Access) -> Self {
        Self {
            listen: ([127, 0, 0, 1], 0).into(),
            encryption: Encryption::Automatic,
            plain_listen: None,
            web_listen: None,
            web_certificate: None,
            public_url: None,
            public_web_url: None,
            server_ports: None,
            server_host: None,
            data_dir,
            join_dir: None,
            agents_dir: None,
            database: None,
            access,
            policy: Policy::default(),
        }
    }
}
