//! Push tests. A test that has asked to be woken is kept in the spool, so the wait survives the agent's restart.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::time::{Duration, Instant, SystemTime};

use relaylab_protocol::Millis;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::calls::{CallResult, Surroundings, parse};

const LARGEST_MESSAGE: usize = 64 << 10;
/// How long a caller may pause before its message counts as whole.
const MESSAGE_GAP: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Wake {
    pub test: String,
    pub handler: String,
    state: Value,
    trigger: Trigger,
    /// When the unit's time-out ends. Times are by the device's calendar, the one clock that outlasts a reboot.
    pub expires: SystemTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trigger {
    Alarm { after: Millis, due: SystemTime },
    Tcp(SocketAddr),
    Udp(SocketAddr),
}

enum Source {
    Alarm(Instant),
    Tcp(TcpListener),
    Udp(UdpSocket),
}

/// A wake-up that the agent is watching for.
pub(super) struct Armed {
    pub wake: Wake,
    source: Source,
    pub deadline: Instant,
}

impl Armed {
    /// Answers with what the script is told: where it can be reached.
    pub fn request(json: &str, around: &Surroundings, expires: SystemTime) -> CallResult<(Self, Value)> {
        #[derive(Deserialize)]
        struct Request {
            handler: String,
            state: Value,
            trigger: Asked,
        }
        #[derive(Deserialize)]
        struct Asked {
            alarm: Option<Millis>,
            listen: Option<String>,
        }

        let Request { handler, state, trigger } = parse(json)?;
        let (own, bound) = around.listening_address();
        let trigger = match (trigger.alarm, trigger.listen.as_deref()) {
            (Some(after), _) => Trigger::Alarm { after, due: SystemTime::now() + after.as_duration() },
            (_, Some("udp")) => Trigger::Udp((bound, 0).into()),
            _ => Trigger::Tcp((bound, 0).into()),
        };
        let armed = Self::new(Wake { test: String::new(), handler, state, trigger, expires }, Duration::MAX)?;
        let place = match &armed.wake.trigger {
            Trigger::Alarm { .. } => Value::Null,
            Trigger::Tcp(address) => json!({"protocol": "tcp", "host": own, "port": address.port()}),
            Trigger::Udp(address) => json!({"protocol": "udp", "host": own, "port": address.port()}),
        };
        Ok((armed, place))
    }

    /// A clock that a reboot has set back cannot make the wait longer than `longest`.
    pub fn new(mut wake: Wake, longest: Duration) -> io::Result<Self> {
        let until = |time: SystemTime, longest| {
            Instant::now() + time.duration_since(SystemTime::now()).unwrap_or_default().min(longest)
        };
        let source = match &mut wake.trigger {
            Trigger::Alarm { after, due } => Source::Alarm(until(*due, after.as_duration())),
            Trigger::Tcp(address) => {
                let listener = TcpListener::bind(*address)?;
                *address = listener.local_addr()?;
                listener.set_nonblocking(true).map(|()| Source::Tcp(listener))?
            }
            Trigger::Udp(address) => {
                let socket = UdpSocket::bind(*address)?;
                *address = socket.local_addr()?;
                socket.set_nonblocking(true).map(|()| Source::Udp(socket))?
            }
        };
        Ok(Self { deadline: until(wake.expires, longest), wake, source })
    }

    /// What the handler is given, once the time has come or the message has.
    pub fn fired(&self) -> Option<Value> {
        let state = &self.wake.state;
        let message = |reason: &str, bytes: &[u8], from: SocketAddr| {
            let from = json!({"host": from.ip().to_canonical(), "port": from.port()});
            json!({"reason": reason, "state": state, "data": String::from_utf8_lossy(bytes), "from": from})
        };
        match &self.source {
            Source::Alarm(due) => {
                (Instant::now() >= *due && *due <= self.deadline).then(|| json!({"reason": "alarm", "state": state}))
            }
            Source::Tcp(listener) => {
                let (stream, from) = listener.accept().ok()?;
                let mut bytes = Vec::new();
                let _what_came_before_the_gap_is_the_message = stream
                    .set_nonblocking(false)
                    .and_then(|()| stream.set_read_timeout(Some(MESSAGE_GAP)))
                    .and_then(|()| stream.take(LARGEST_MESSAGE as u64).read_to_end(&mut bytes));
                Some(message("tcp", &bytes, from))
            }
            Source::Udp(socket) => {
                socket.peek_from(&mut []).ok()?;
                let mut bytes = vec![0; LARGEST_MESSAGE];
                let (length, from) = socket.recv_from(&mut bytes).ok()?;
                Some(message("udp", &bytes[..length], from))
            }
        }
    }

    pub fn waits_for(&self) -> String {
        match &self.wake.trigger {
            Trigger::Alarm { after, .. } => format!("its alarm, set for {after}"),
            Trigger::Tcp(address) => format!("a connection to port {}", address.port()),
            Trigger::Udp(address) => format!("a datagram to port {}", address.port()),
        }
    }
}

impl Wake {
    /// The spool is a file, and holds no secret.
    pub(super) fn conceal(&mut self, mask: &crate::mask::Mask) {
        let mut state = self.state.to_string();
        mask.text(&mut state);
        mask.text(&mut self.test);
        self.state = serde_json::from_str(&state).unwrap_or_default();
    }
}
