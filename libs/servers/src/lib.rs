//! The test servers of one job: started together, told what to do by its tests, and gone when they are dropped.

mod certificates;
mod control;
mod http;
mod listen;
mod logic;
mod range;
mod shaping;
mod state;
mod streams;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use relaylab_protocol::{JobServers, ServerAddress, ServerSpec, Settlement};
use serde_json::Value;
use tokio::sync::SetOnce;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use range::ByteRange;
use state::Server;

pub type ByteStream = BoxStream<'static, io::Result<Bytes>>;

/// The files of the job's bundle.
pub trait Files: Send + Sync {
    /// `None` if there is no such file.
    fn size<'a>(&'a self, path: &'a str) -> BoxFuture<'a, io::Result<Option<u64>>>;
    fn read<'a>(&'a self, path: &'a str, range: Range<u64>) -> BoxFuture<'a, io::Result<ByteStream>>;
}

/// Where servers listen, and what devices are told.
#[derive(Clone, Debug)]
pub struct Site {
    pub bind: IpAddr,
    /// A name or an address; an IPv6 one in brackets.
    pub advertised_host: String,
    /// By default, any free port.
    pub ports: Option<RangeInclusive<u16>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the server {server} cannot start: {cause}")]
pub struct StartError {
    server: String,
    cause: String,
}

/// A test asked for something that its server cannot do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ControlError(String);

pub struct ServerSet {
    pub about: JobServers,
    servers: BTreeMap<String, Arc<Server>>,
    breakdown: Arc<SetOnce<String>>,
    _running: DropGuard,
}

impl ServerSet {
    pub async fn start(specs: &[ServerSpec], site: &Site, files: Arc<dyn Files>) -> Result<Self, StartError> {
        let (stop, breakdown) = (CancellationToken::new(), Arc::new(SetOnce::new()));
        let about = JobServers { instance: uuid::Uuid::new_v4(), servers: BTreeMap::new(), authority: None };
        let mut set = Self { about, servers: BTreeMap::new(), breakdown, _running: stop.clone().drop_guard() };
        let mut authority = certificates::Authority::default();
        for spec in specs {
            let failed = |cause: String| StartError { server: spec.name.clone(), cause };
            let logic = logic::Logic::load(spec, &*files, set.breakdown.clone()).await.map_err(failed)?;
            let tls = spec.kind.uses_tls().then(|| authority.acceptor(spec.certificate, &site.advertised_host));
            let server = Arc::new(Server::new(spec.clone(), files.clone(), logic, stop.clone()));
            let port = listen::start(server.clone(), site, tls.transpose().map_err(failed)?).await.map_err(failed)?;
            let url = format!("{}://{}:{port}", spec.kind, site.advertised_host);
            let host = site.advertised_host.trim_matches(['[', ']']).into();
            set.about.servers.insert(spec.name.clone(), ServerAddress { host, port, url });
            set.servers.insert(spec.name.clone(), server);
        }
        set.about.authority = authority.pem();
        Ok(set)
    }

    /// `device` is the only address that a server may be told to call.
    pub async fn control(
        &self,
        server: &str,
        operation: &str,
        arguments: Value,
        device: Option<IpAddr>,
    ) -> Result<Value, ControlError> {
        let server =
            self.servers.get(server).ok_or_else(|| ControlError(format!("the pack has no server named {server}")))?;
        control::perform(server, operation, arguments, device).await.map_err(ControlError)
    }

    /// Ends a test: every server reports, and goes back to how the pack declares it.
    pub async fn settle(&self) -> Settlement {
        let mut settlement = Settlement::default();
        for server in self.servers.values() {
            server.settle(&mut settlement).await;
        }
        settlement
    }

    /// Waits for a server's script to exceed its time or memory, and says which did.
    pub async fn broken(&self) -> &str {
        self.breakdown.wait().await
    }

    pub fn is_broken(&self) -> Option<&str> {
        self.breakdown.get().map(String::as_str)
    }
}
