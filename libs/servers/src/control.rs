//! What a test can tell its server.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use relaylab_protocol::{Faults, Millis, ServerKind};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UdpSocket};

use crate::state::Server;

/// For each of the things that a test can queue up.
const MOST_QUEUED: usize = 256;
const LARGEST_ORDER_BYTES: usize = 256 << 10;
const LONGEST_WAIT: Millis = Millis::seconds(300);
const PUSH_AGAIN: Duration = Duration::from_millis(200);

/// Text, or bytes as an array of numbers.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "text, or an array of bytes")]
pub(crate) enum Data {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Data> for Vec<u8> {
    fn from(data: Data) -> Self {
        match data {
            Data::Text(text) => text.into(),
            Data::Bytes(bytes) => bytes,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Seen {
    #[serde(default)]
    count: usize,
    #[serde(default)]
    wait: Millis,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Send {
    data: Data,
}

/// As `t.wakeOn` answers, with what to send. Its `host` is not used: a server calls the device that asks, and no other.
#[derive(Deserialize)]
struct Push {
    protocol: ServerKind,
    port: u16,
    data: Option<Data>,
    #[serde(default)]
    after: Millis,
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    serde_json::from_value(arguments).map_err(|error| error.to_string())
}

fn has_room(queued: usize) -> Result<(), String> {
    if queued < MOST_QUEUED { Ok(()) } else { Err("a server takes at most 256 of these at a time".into()) }
}

pub(crate) async fn perform(
    server: &Arc<Server>,
    operation: &str,
    arguments: Value,
    device: Option<IpAddr>,
) -> Result<Value, String> {
    let kind = server.spec.kind;
    if arguments.to_string().len() > LARGEST_ORDER_BYTES {
        return Err("the arguments can take at most 256 KiB; serve larger data as a file".into());
    }
    match operation {
        "set" => set(server, arguments)?,
        "respond" if kind.serves_files() => {
            let answers = &mut server.state.lock().answers;
            has_room(answers.len())?;
            answers.push(parse::<crate::http::Answer>(arguments)?.checked()?);
        }
        "send" if !kind.serves_files() => {
            let (data, state): (Vec<u8>, _) = (parse::<Send>(arguments)?.data.into(), &mut *server.state.lock());
            state.clients.retain(|client| !client.is_closed());
            if state.clients.is_empty() {
                has_room(state.greeting.len())?;
                state.greeting.push_back(data);
            } else {
                state
                    .clients
                    .iter()
                    .try_for_each(|client| client.try_send(data.clone()))
                    .map_err(|_| "a client is not reading")?;
            }
        }
        "expect" => {
            let expectations = &mut server.state.lock().expectations;
            has_room(expectations.len())?;
            expectations.push(parse::<crate::state::Expectation>(arguments)?.checked(kind)?);
        }
        "seen" => {
            let Seen { count, wait } = parse(arguments)?;
            server.watch(wait.min(LONGEST_WAIT).as_duration(), |state| state.seen.len() >= count).await;
            return Ok(json!(server.state.lock().seen));
        }
        "push" => {
            push(server, parse(arguments)?, device.ok_or("a server cannot call a device that is behind a proxy")?)?
        }
        "call" => {
            let logic = server.logic.as_ref().ok_or("this server has no script")?;
            return logic
                .handle(server, "call", arguments)
                .await
                .ok_or_else(|| "the server's script gave no answer".into());
        }
        "respond" | "send" => return Err(format!("`{operation}` does not apply to a server of type {kind}")),
        _ => return Err(format!("`{operation}` is not one of set, respond, send, expect, seen, push and call")),
    }
    Ok(Value::Null)
}

/// Changes the faults that are named; `null` takes one away.
fn set(server: &Server, arguments: Value) -> Result<(), String> {
    let mut changes: serde_json::Map<_, _> = parse(arguments)?;
    let echo = changes.remove("echo").map(parse).transpose()?;
    let state = &mut *server.state.lock();
    let mut faults = json!(state.faults);
    changes.into_iter().for_each(|(name, value)| faults[name] = value);
    let faults: Faults = parse(faults)?;
    let is_udp = server.spec.kind == ServerKind::Udp;
    let shapes = faults.bandwidth.or(faults.stall_at).or(faults.cut_at).is_some();
    if if is_udp { shapes } else { faults.loss.is_some() } {
        return Err("`loss` is for UDP servers, and `bandwidth`, `stall_at` and `cut_at` for the others".into());
    }
    if faults.bandwidth == Some(0) || faults.loss.is_some_and(|loss| !(0.0..=1.0).contains(&loss)) {
        return Err("bandwidth must be above 0, and loss from 0 to 1".into());
    }
    (state.faults, state.echo) = (faults, echo.unwrap_or(state.echo));
    Ok(())
}

/// A connection is tried until the job ends, as the agent may be restarting. A datagram is sent once.
fn push(server: &Arc<Server>, Push { protocol, port, data, after }: Push, device: IpAddr) -> Result<(), String> {
    if !matches!(protocol, ServerKind::Tcp | ServerKind::Udp) {
        return Err("a push goes over tcp or udp".into());
    }
    let turn = server.pushes.clone().try_acquire_owned().map_err(|_| "a server has at most 256 pushes pending")?;
    let (pusher, data): (_, Vec<u8>) = (server.clone(), data.map(Vec::from).unwrap_or_default());
    server.spawn(async move {
        tokio::time::sleep(after.as_duration()).await;
        let deliver = async || match protocol {
            ServerKind::Udp => {
                let anywhere: IpAddr = if device.is_ipv4() { [0; 4].into() } else { [0u16; 8].into() };
                UdpSocket::bind((anywhere, 0)).await?.send_to(&data, (device, port)).await.map(drop)
            }
            _ => TcpStream::connect((device, port)).await?.write_all(&data).await,
        };
        while deliver().await.is_err() {
            tokio::time::sleep(PUSH_AGAIN).await;
        }
        pusher.log(&format!("pushed {} bytes to {protocol} port {port} of the device", data.len()));
        drop(turn);
    });
    Ok(())
}
