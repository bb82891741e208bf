//! The DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::ChildStdin;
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

pub(crate) struct Connection {
    input: Mutex<ChildStdin>,
    inbox: Mutex<Inbox>,
    arrived: Condvar,
}

impl Connection {
    pub fn open(input: ChildStdin, output: impl Read + Send + 'static) -> Arc<Self> {
        let connection = Arc::new(Self { input: input.into(), inbox: Mutex::default(), arrived: Condvar::new() });
        let reader = connection.clone();
        std::thread::spawn(move || {
            for message in BufReader::new(output).split(0).map_while(std::io::Result::ok) {
                reader.receive(&message);
            }
            reader.inbox.lock().is_closed = true;
            reader.arrived.notify_all();
        });
        connection
    }

    fn receive(&self, bytes: &[u8]) {
        let Ok(mut message) = serde_json::from_slice::<Value>(bytes) else { return };
        let mut inbox = self.inbox.lock();
        if let Some(id) = message["id"].as_u64() {
            inbox.answers.entry(id).and_modify(|slot| *slot = Some(message));
        } else if let (Some(method), Some(session)) = (message["method"].as_str(), message["sessionId"].as_str()) {
            let (method, session) = (method.to_owned(), session.to_owned());
            let event = Event { method, params: message["params"].take() };
            inbox.events.push_back(Queued { session, event, bytes: bytes.len() });
            inbox.event_bytes += bytes.len();
            while inbox.event_bytes > MOST_EVENT_BYTES {
                inbox.event_bytes -= inbox.events.pop_front().map_or(0, |oldest| oldest.bytes);
            }
        }
        self.arrived.notify_all();
    }

    pub fn call(&self, session: Option<&str>, method: &str, params: Value, within: Duration) -> Result<Value> {
        let deadline = Instant::now() + within;
        let id = {
            let mut inbox = self.inbox.lock();
            inbox.last_id += 1;
            let id = inbox.last_id;
            inbox.answers.insert(id, None);
            id
        };
        let mut request = json!({"id": id, "method": method, "params": params});
        if let Some(session) = session {
            request["sessionId"] = session.into();
        }
        let is_sent = self.input.lock().write_all(format!("{request}\0").as_bytes()).is_ok();

        let mut inbox = self.inbox.lock();
        let is_awaited = |inbox: &mut Inbox| is_sent && !inbox.is_closed && inbox.answers[&id].is_none();
        let timed_out = self.arrived.wait_while_until(&mut inbox, is_awaited, deadline).timed_out();
        let method = method.to_owned();
        match inbox.answers.remove(&id).flatten() {
            Some(mut answer) => match answer["error"]["message"].as_str() {
                Some(message) => Err(Error::Refused { method, message: message.into() }),
                None => Ok(answer["result"].take()),
            },
            None if timed_out => Err(Error::TimedOut { what: format!("the browser's answer to {method}"), within }),
            None => Err(Error::Ended { method }),
        }
    }

    pub fn take_events(&self, session: &str) -> Vec<Event> {
        let mut inbox = self.inbox.lock();
        let (taken, others): (VecDeque<_>, _) = inbox.events.drain(..).partition(|queued| queued.session == session);
        inbox.events = others;
        inbox.event_bytes -= taken.iter().map(|queued| queued.bytes).sum::<usize>();
        taken.into_iter().map(|queued| queued.event).collect()
    }

    pub fn is_closed(&self) -> bool {
        self.inbox.lock().is_closed
    }
}
