//! How a relay is set up.

use std::net::SocketAddr;
use std::path::PathBuf;

use relaylab_protocol::{Millis, Token};

use crate::{BlobStorage, Database, Policy, Webhook};

pub(crate) const DATABASE_FILE: &str = "relaylab.db";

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
    /// On PostgreSQL: the listener for other relays; by default, any port beside the main listener.
    pub peer_listen: Option<SocketAddr>,
    /// On PostgreSQL: this data folder's keys become the lab's.
    pub replace_keys: bool,
    /// On PostgreSQL: this relay's own host, as other relays and devices reach it.
    pub advertise: Option<String>,
    pub storage: Storage,
    /// Where to put what a joining agent needs: the generated enrolment token and certificate.
    pub join_dir: Option<PathBuf>,
    /// Holds the agent's builds, as `TRIPLE/PROGRAM`.
    pub agents_dir: Option<PathBuf>,
    /// How long runs are kept after their end; by default, for ever.
    pub keep: Option<Millis>,
    pub webhook: Option<Webhook>,
    /// On all listeners together.
    pub most_connections: u32,
    pub access: Access,
    pub policy: Policy,
}

/// Where a lab is kept.
#[derive(Clone, Debug)]
pub struct Storage {
    pub data_dir: PathBuf,
    /// By default, SQLite in the data folder.
    pub database: Option<Database>,
    /// By default, in the data folder.
    pub blobs: Option<BlobStorage>,
}

impl Storage {
    pub fn in_folder(data_dir: PathBuf) -> Self {
        Self { data_dir, database: None, blobs: None }
    }

    pub(crate) fn database(&self) -> Database {
        self.database.clone().unwrap_or_else(|| Database::SqliteFile(self.data_dir.join(DATABASE_FILE)))
    }

    pub(crate) fn blobs(&self) -> BlobStorage {
        self.blobs.clone().unwrap_or_else(|| BlobStorage::Folder(self.data_dir.join("blobs")))
    }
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
    pub const MOST_CONNECTIONS: u32 = 200_000;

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
            peer_listen: None,
            replace_keys: false,
            advertise: None,
            storage: Storage::in_folder(data_dir),
            join_dir: None,
            agents_dir: None,
            keep: None,
            webhook: None,
            most_connections: Self::MOST_CONNECTIONS,
            access,
            policy: Policy::default(),
        }
    }
}
