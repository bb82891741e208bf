//! The operations that a script starts through its host. Each runs on the agent's runtime and answers to the inbox.

mod relay;
mod sockets;
pub(crate) mod trust;
mod web;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use relaylab_protocol::JobServers;
use relaylab_script::Inbound;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

pub(crate) use relay::{Order, Remote};

use crate::control::Control;
use crate::mask::Mask;

/// The most that one call hands to a script; a longer body is counted and not kept.
const LARGEST_DATA: usize = 16 << 20;

/// Why a call failed. The code `lab` makes its test an error; any other is the test's to judge.
#[derive(Debug)]
pub(crate) struct CallError {
    pub message: String,
    pub code: &'static str,
}

pub(crate) type CallResult<T = Value> = Result<T, CallError>;

impl CallError {
    pub fn lab(message: impl ToString) -> Self {
        Self { message: message.to_string(), code: "lab" }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self { message: message.to_string(), code: "usage" }
    }

    /// Names the root cause, which libraries bury under their own words.
    fn network(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = relaylab_client::root_cause(error);
        let is_certificate = matches!(root.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)));
        Self { message: root.to_string(), code: if is_certificate { "certificate" } else { "network" } }
    }
}

impl From<std::io::Error> for CallError {
    fn from(error: std::io::Error) -> Self {
        Self::network(&error)
    }
}

/// Text, or bytes as an array of numbers.
#[derive(Deserialize)]
#[serde(untagged)]
enum Data {
    Text(String),
    Bytes(Vec<u8>),
}

impl Data {
    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes,
        }
    }

    fn for_script(bytes: &[u8], binary: bool) -> Value {
        if binary { json!(bytes) } else { String::from_utf8_lossy(bytes).into() }
    }
}

/// What a job's units have in common for their calls.
#[derive(Clone)]
pub(crate) struct Surroundings {
    pub runtime: Handle,
    /// Absent on an offline device.
    pub remote: Option<Remote>,
    /// The address at which other devices reach this one, if the operator has named it.
    pub address: Option<IpAddr>,
    pub control: Control,
    /// Set if the device under test is not this machine.
    pub stand_in: Option<Arc<crate::StandIn>>,
}

/// One script's calls. Dropping it ends them, and closes their sockets.
pub(crate) struct Calls {
    shared: Arc<Shared>,
    running: Arc<Mutex<HashMap<u32, AbortHandle>>>,
}

struct Shared {
    around: Surroundings,
    /// A partner outlives the servers of a relay that restarts, and then locates the new ones.
    hosted: Mutex<Arc<Hosted>>,
    mask: Mask,
    sockets: sockets::Sockets,
}

/// The job's test servers, and the trust in their authority.
struct Hosted {
    servers: Option<JobServers>,
    trust: trust::Trust,
}

impl Hosted {
    fn new(servers: Option<JobServers>) -> Arc<Self> {
        let trust = trust::Trust::new(servers.as_ref().and_then(|servers| servers.authority.clone()));
        Arc::new(Self { servers, trust })
    }
}

impl Shared {
    fn hosted(&self) -> Arc<Hosted> {
        self.hosted.lock().clone()
    }
}

impl Surroundings {
    pub fn new(device: &crate::DeviceConfig, remote: Option<Remote>, control: Control) -> Self {
        Self { runtime: Handle::current(), remote, address: device.address, control, stand_in: device.stand_in.clone() }
    }

    /// The `arch` fact of the device under test.
    pub fn arch(&self) -> String {
        self.stand_in.as_ref().map_or(crate::platform::ARCH.into(), |device| device.arch().unwrap_or_default())
    }

    /// The address of the interface that leads to the relay, which is the one on the lab's network.
    pub fn own_address(&self) -> IpAddr {
        let towards_relay = || {
            let relay = std::net::ToSocketAddrs::to_socket_addrs(&self.remote.as_ref()?.endpoint()).ok()?.next()?;
            // Connecting a UDP socket sends nothing; it only chooses a route.
            let socket = std::net::UdpSocket::bind((any_address(relay.ip()), 0)).ok()?;
            socket.connect(relay).and_then(|()| socket.local_addr()).ok().map(|address| address.ip())
        };
        self.address.or_else(towards_relay).unwrap_or([127, 0, 0, 1].into())
    }

    /// Where to listen: everywhere, unless the whole lab is on this machine.
    pub fn listening_address(&self) -> (IpAddr, IpAddr) {
        let own = self.own_address();
        (own, if own.is_loopback() { own } else { any_address(own) })
    }
}

fn any_address(like: IpAddr) -> IpAddr {
    if like.is_ipv4() { [0; 4].into() } else { [0u16; 8].into() }
}

impl Calls {
    pub fn new(around: Surroundings, servers: Option<JobServers>, mask: Mask) -> Self {
        let shared = Shared { around, hosted: Hosted::new(servers).into(), mask, sockets: sockets::Sockets::default() };
        Self { shared: Arc::new(shared), running: Arc::default() }
    }

    pub fn can(&self, operation: &str) -> bool {
        match operation {
            "server" | "mail" => self.shared.around.remote.is_some(),
            _ => ["fetch", "websocket", "trust"].contains(&operation) || sockets::OPERATIONS.contains(&operation),
        }
    }

    pub fn start(&self, id: u32, operation: &str, json: &str) {
        if operation == "cancel" {
            return self.running.lock().remove(&id).iter().for_each(AbortHandle::abort);
        }
        let (shared, operation, json) = (self.shared.clone(), operation.to_owned(), json.to_owned());
        self.spawn(id, async move {
            match operation.as_str() {
                "fetch" => web::fetch(&shared.hosted().trust, parse(&json)?).await,
                "websocket" => shared.sockets.adopt(web::open_websocket(&shared.hosted().trust, parse(&json)?).await?),
                "server" => relay::control(&shared, parse(&json)?).await,
                "mail" => relay::send_mail(&shared, &json).await,
                _ => sockets::perform(&shared, &operation, &json).await,
            }
        });
    }

    pub fn spawn(&self, id: u32, call: impl Future<Output = CallResult> + Send + 'static) {
        let (running, control) = (self.running.clone(), self.shared.around.control.clone());
        let mut all = self.running.lock();
        let task = self.shared.around.runtime.spawn(async move {
            let reply = call.await;
            // A call that was given up has nobody to answer, and its id may mean another call by now.
            let mut running = running.lock();
            if running.remove(&id).is_some() {
                control.inbox.put(Inbound::Reply { id, reply: reply_of(reply) });
            }
        });
        all.insert(id, task.abort_handle());
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.running.lock().drain().for_each(|(_, task)| task.abort());
        self.shared.around.control.inbox.clear();
    }
}

pub(crate) fn reply_of(outcome: CallResult) -> Value {
    outcome.map_or_else(
        |CallError { message, code }| json!({"error": message, "code": code}),
        |value| json!({"value": value}),
    )
}

pub(crate) fn parse<T: serde::de::DeserializeOwned>(json: &str) -> CallResult<T> {
    serde_json::from_str(json).map_err(|error| CallError::usage(format!("bad arguments: {error}")))
}
