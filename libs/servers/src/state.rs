//! What one server has been told, and what it has seen, since the test began.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use relaylab_protocol::{CappedLog, Faults, ServerKind, ServerSpec, Settlement, limits};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::Files;
use crate::http::Answer;
use crate::logic::Logic;

/// What a server keeps of one request, connection or message, and of all together.
pub(crate) const KEPT_BYTES: usize = 64 << 10;
const ALL_KEPT_BYTES: usize = 8 << 20;
/// What a test sent last may still be on its way when the test ends.
const IN_FLIGHT: Duration = Duration::from_secs(1);

pub(crate) struct Server {
    pub spec: ServerSpec,
    pub files: Arc<dyn Files>,
    pub logic: Option<Logic>,
    pub stop: CancellationToken,
    pub state: Mutex<State>,
    pub pushes: Arc<Semaphore>,
    has_seen: Notify,
}

pub(crate) struct State {
    pub faults: Faults,
    pub echo: bool,
    pub answers: Vec<Answer>,
    pub expectations: Vec<Expectation>,
    /// The clients that are connected, and what the next one will be sent.
    pub clients: Vec<mpsc::Sender<Vec<u8>>>,
    pub greeting: VecDeque<Vec<u8>>,
    pub seen: Vec<Sighting>,
    /// Counts tests, so that a connection notices when its sighting has been cleared away.
    pub round: u64,
    kept_bytes: usize,
    complaints: Vec<String>,
    log: CappedLog,
}

/// An HTTP request, all that a stream's client has sent, or one message or datagram.
#[derive(Clone, Serialize)]
pub(crate) struct Sighting {
    pub from: SocketAddr,
    #[serde(flatten)]
    pub request: Option<RequestHead>,
    #[serde(serialize_with = "as_text")]
    pub data: Vec<u8>,
    pub size: u64,
}

#[derive(Clone, Serialize)]
pub(crate) struct RequestHead {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: BTreeMap<String, String>,
}

fn as_text<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expectation {
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contains: Option<String>,
    /// Exactly this often; by default, at least once.
    #[serde(skip_serializing)]
    times: Option<usize>,
}

impl Expectation {
    pub fn checked(self, kind: ServerKind) -> Result<Self, String> {
        if !kind.serves_files() && (self.method.is_some() || self.path.is_some() || !self.headers.is_empty()) {
            return Err(format!("a server of type {kind} sees no method, path or headers; use `contains`"));
        }
        if self.contains.as_ref().is_some_and(String::is_empty) {
            return Err("`contains` is empty, which everything would meet".into());
        }
        Ok(Self { path: self.path.as_deref().map(crate::http::path_to_match).transpose()?, ..self })
    }

    fn fits_head(&self, Sighting { request, .. }: &Sighting) -> bool {
        let header = |name: &str| request.as_ref()?.headers.get(&name.to_lowercase());
        self.method
            .as_ref()
            .is_none_or(|method| request.as_ref().is_some_and(|head| head.method.eq_ignore_ascii_case(method)))
            && self.path.as_ref().is_none_or(|path| request.as_ref().is_some_and(|head| head.path == *path))
            && self.headers.iter().all(|(name, value)| header(name) == Some(value))
    }

    fn fits_data(&self, Sighting { data, .. }: &Sighting) -> bool {
        self.contains.as_ref().is_none_or(|text| String::from_utf8_lossy(data).contains(text))
    }

    fn count(&self, seen: &[Sighting]) -> usize {
        seen.iter().filter(|sighting| self.fits_head(sighting) && self.fits_data(sighting)).count()
    }

    /// Whether the text may be in the part of a sighting that was not kept.
    fn may_have_missed(&self, seen: &[Sighting]) -> bool {
        seen.iter().any(|one| one.size > one.data.len() as u64 && self.fits_head(one) && !self.fits_data(one))
    }
}

impl Sighting {
    pub fn new(from: SocketAddr, request: Option<RequestHead>, data: &[u8]) -> Self {
        Self { from, request, data: data[..data.len().min(KEPT_BYTES)].into(), size: data.len() as u64 }
    }
}

impl State {
    fn new(faults: Faults, clients: Vec<mpsc::Sender<Vec<u8>>>, round: u64) -> Self {
        Self {
            faults,
            echo: true,
            answers: Vec::new(),
            expectations: Vec::new(),
            clients,
            greeting: VecDeque::new(),
            seen: Vec::new(),
            round,
            kept_bytes: 0,
            complaints: Vec::new(),
            log: CappedLog::new(limits::TEST_LOG_BYTES / 4),
        }
    }
}

impl Server {
    pub fn new(spec: ServerSpec, files: Arc<dyn Files>, logic: Option<Logic>, stop: CancellationToken) -> Self {
        let state = Mutex::new(State::new(spec.faults, Vec::new(), 0));
        Self { spec, files, logic, stop, state, pushes: Arc::new(Semaphore::new(256)), has_seen: Notify::new() }
    }

    /// Runs `work` until it ends or the job does.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    pub fn faults(&self) -> Faults {
        self.state.lock().faults
    }

    pub async fn delay(&self) {
        if let Some(delay) = self.faults().delay {
            tokio::time::sleep(delay.as_duration()).await;
        }
    }

    pub fn log(&self, line: &str) {
        self.state.lock().log.push(format!("[{}] {line}\n", self.spec.name).as_bytes());
    }

    /// Fails the running test.
    pub fn complain(&self, complaint: &str) {
        let complaints = &mut self.state.lock().complaints;
        if complaints.len() < 10 {
            complaints.push(format!("the server {}: {complaint}", self.spec.name));
        }
    }

    /// `earlier` is what this answered for the same connection before, whose sighting then grows.
    pub fn record(&self, sighting: Sighting, earlier: Option<(u64, usize)>) -> Option<(u64, usize)> {
        let state = &mut *self.state.lock();
        self.has_seen.notify_waiters();
        if let Some(place @ (_, index)) = earlier.filter(|(round, _)| *round == state.round) {
            let whole = &mut state.seen[index];
            let room = if state.kept_bytes < ALL_KEPT_BYTES { KEPT_BYTES - whole.data.len() } else { 0 };
            let kept = &sighting.data[..room.min(sighting.data.len())];
            whole.data.extend(kept);
            whole.size += sighting.size;
            state.kept_bytes += kept.len();
            return Some(place);
        }
        let head = sighting.request.iter().flat_map(|head| head.headers.values().chain([&head.path, &head.query]));
        state.kept_bytes +=
            sighting.data.len() + head.map(|text| text.len() + 64).sum::<usize>() + size_of::<Sighting>();
        (state.kept_bytes < ALL_KEPT_BYTES).then(|| {
            state.seen.push(sighting);
            (state.round, state.seen.len() - 1)
        })
    }

    /// Waits until `is_enough`, or for `longest`.
    pub async fn watch(&self, longest: Duration, is_enough: impl Fn(&State) -> bool) {
        let watch = async {
            loop {
                let next = self.has_seen.notified();
                if is_enough(&self.state.lock()) {
                    return;
                }
                next.await;
            }
        };
        let _the_caller_looks_for_itself = self.stop.run_until_cancelled(tokio::time::timeout(longest, watch)).await;
    }

    pub async fn settle(&self, settlement: &mut Settlement) {
        let have_come =
            |state: &State| state.expectations.iter().all(|wish| wish.count(&state.seen) >= wish.times.unwrap_or(1));
        self.watch(IN_FLIGHT, have_come).await;
        let mut ended = {
            let mut state = self.state.lock();
            let fresh = State::new(self.spec.faults, std::mem::take(&mut state.clients), state.round + 1);
            std::mem::replace(&mut *state, fresh)
        };
        for wish in &ended.expectations {
            let gap = match () {
                () if ended.kept_bytes >= ALL_KEPT_BYTES => " before its 8 MiB record was full",
                () if wish.may_have_missed(&ended.seen) => " in the first 64 KiB of each, which is all that it keeps",
                () => "",
            };
            let count = wish.count(&ended.seen);
            let (is_met, wanted) = match wish.times {
                Some(times) => (count == times && gap.is_empty(), format!("exactly {times}")),
                None => (count > 0, "at least 1".into()),
            };
            if !is_met {
                let (name, like) = (&self.spec.name, serde_json::json!(wish));
                settlement.unmet.push(format!("the server {name} expected {wanted} like {like}, and saw {count}{gap}"));
            }
        }
        settlement.unmet.append(&mut ended.complaints);
        settlement.log += &ended.log.take().text();
    }
}
