//! The DevTools protocol: calls and notifications, as JSON messages over pipes or a WebSocket.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::{Error, Result};

/// Beyond this, the oldest events that nobody has taken are dropped.
const MOST_EVENT_BYTES: usize = 16 << 20;

/// A notification from a page, of a protocol domain that was enabled for it.
#[derive(Clone, Debug)]
pub struct Event {
    pub method: String,
    pub params: Value,
}

struct Queued {
    session: String,
    event: Event,
    bytes: usize,
}

#[derive(Default)]
struct Inbox {
    last_id: u64,
    /// A slot for each call that is still awaited.
    answers: HashMap<u64, Option<Value>>,
    events: VecDeque<Queued>,
    event_bytes: usize,
    is_closed: bool,
}

/// Sends a message, and answers whether it went.
type Output = Box<dyn FnMut(String) -> bool + Send>;

/// Answers a notification at once with a call, for those that hold the page up until they are answered.
pub(crate) type Reflex = Box<dyn Fn(&Event) -> Option<(&'static str, Value)> + Send>;

pub(crate) struct Connection {
    output: Mutex<Output>,
    inbox: Mutex<Inbox>,
    reflex: Mutex<Option<Reflex>>,
    arrived: Condvar,
}

/// A call that is on its way.
pub(crate) struct Call<'a> {
    connection: &'a Connection,
    id: u64,
    method: &'a str,
    is_sent: bool,
}

impl Call<'_> {
    pub fn answer(self, within: Duration) -> Result<Value> {
        let mut inbox = self.connection.inbox.lock();
        let is_awaited = |inbox: &mut Inbox| self.is_sent && !inbox.is_closed && inbox.answers[&self.id].is_none();
        let timed_out = self.connection.arrived.wait_while_until(&mut inbox, is_awaited, Instant::now() + within);
        let (answer, method) = (inbox.answers.remove(&self.id).flatten(), self.method.to_owned());
        drop(inbox);
        match answer {
            Some(mut answer) => match answer["error"]["message"].as_str() {
                Some(message) => Err(Error::Refused { method, message: message.into() }),
                None => Ok(answer["result"].take()),
            },
            None if timed_out.timed_out() => {
                Err(Error::TimedOut { what: format!("the browser's answer to {method}"), within })
            }
            None => Err(Error::Ended { method }),
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.connection.inbox.lock().answers.remove(&self.id);
    }
}

impl Connection {
    pub fn open(output: Output, messages: impl Iterator<Item = Vec<u8>> + Send + 'static) -> Arc<Self> {
        let (inbox, reflex) = Default::default();
        let connection = Arc::new(Self { output: output.into(), inbox, reflex, arrived: Condvar::new() });
        let reader = connection.clone();
        std::thread::spawn(move || {
            messages.for_each(|message| reader.receive(&message));
            reader.inbox.lock().is_closed = true;
            reader.arrived.notify_all();
        });
        connection
    }

    pub fn set_reflex(&self, reflex: Reflex) {
        *self.reflex.lock() = Some(reflex);
    }

    fn receive(&self, bytes: &[u8]) {
        let Ok(mut message) = serde_json::from_slice::<Value>(bytes) else { return };
        if let Some(id) = message["id"].as_u64() {
            self.inbox.lock().answers.entry(id).and_modify(|slot| *slot = Some(message));
        } else if let Some(method) = message["method"].as_str().map(String::from) {
            let session = message["sessionId"].as_str().unwrap_or_default().to_owned();
            let event = Event { method, params: message["params"].take() };
            if let Some((method, params)) = self.reflex.lock().as_ref().and_then(|reflex| reflex(&event)) {
                self.send(&session, method, params);
            }
            let mut inbox = self.inbox.lock();
            inbox.events.push_back(Queued { session, event, bytes: bytes.len() });
            inbox.event_bytes += bytes.len();
            while inbox.event_bytes > MOST_EVENT_BYTES {
                inbox.event_bytes -= inbox.events.pop_front().map_or(0, |oldest| oldest.bytes);
            }
        }
        self.arrived.notify_all();
    }

    /// An empty `session` addresses whatever is at the other end: the browser, or the page of a WebSocket.
    pub fn send<'a>(&'a self, session: &str, method: &'a str, params: Value) -> Call<'a> {
        let id = {
            let mut inbox = self.inbox.lock();
            inbox.last_id += 1;
            let id = inbox.last_id;
            inbox.answers.insert(id, None);
            id
        };
        let mut request = json!({"id": id, "method": method, "params": params});
        if !session.is_empty() {
            request["sessionId"] = session.into();
        }
        Call { connection: self, id, method, is_sent: self.output.lock()(request.to_string()) }
    }

    pub fn take_events(&self, session: &str) -> Vec<Event> {
        let mut inbox = self.inbox.lock();
        let (taken, others): (VecDeque<_>, _) = inbox.events.drain(..).partition(|queued| queued.session == session);
        inbox.events = others;
        inbox.event_bytes -= taken.iter().map(|queued| queued.bytes).sum::<usize>();
        taken.into_iter().map(|queued| queued.event).collect()
    }

    /// For a WebSocket.
    pub fn hang_up(&self) {
        self.output.lock()(String::new());
    }

    pub fn is_closed(&self) -> bool {
        self.inbox.lock().is_closed
    }
}
