//! The program that `RELAYLAB_CTL` names: a command test's way to its servers.
//!
//! It is the agent's own executable under another name. It holds no lab token: it asks the agent, over loopback,
//! with a key that works only while its unit runs.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use relaylab_protocol::JobServers;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use crate::calls::{Remote, parse, reply_of};
use crate::platform;

pub(crate) const NAME: &str = "relaylab-ctl";
const ADDRESS_VARIABLE: &str = "RELAYLAB_CTL_ADDRESS";
const LARGEST_ORDER: u64 = 16 << 20;
const USAGE: &str = "usage: $RELAYLAB_CTL SERVER OPERATION [KEY=VALUE | KEY:=JSON]...";

pub(crate) fn main() -> ExitCode {
    match ask_agent() {
        Ok(answer) => {
            println!("{answer}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{NAME}: {error}");
            ExitCode::from(2)
        }
    }
}

fn ask_agent() -> io::Result<Value> {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let [server, operation, pairs @ ..] = &words[..] else { return Err(io::Error::other(USAGE)) };
    let arguments = pairs.iter().map(|pair| argument(pair)).collect::<io::Result<Map<_, _>>>()?;
    let address = std::env::var(ADDRESS_VARIABLE).unwrap_or_default();
    let (key, address) = address.split_once('@').ok_or_else(|| io::Error::other("it works only inside a unit"))?;
    let mut agent = std::net::TcpStream::connect(address)?;
    agent.write_all(
        format!("{key} {}\n", json!({"server": server, "operation": operation, "arguments": arguments})).as_bytes(),
    )?;
    let mut reply: Value =
        serde_json::from_str(&io::BufReader::new(agent).lines().next().transpose()?.unwrap_or_default())?;
    match reply["error"].as_str() {
        Some(error) if error.contains("invalid type: string") => {
            Err(io::Error::other(format!("{error}; KEY=VALUE gives text, so write KEY:=VALUE for anything else")))
        }
        Some(error) => Err(io::Error::other(error)),
        None => Ok(reply["value"].take()),
    }
}

/// `KEY=VALUE` is text, and `KEY:=JSON` anything else.
fn argument(pair: &str) -> io::Result<(String, Value)> {
    let (key, value) = pair.split_once('=').ok_or_else(|| io::Error::other(USAGE))?;
    match key.strip_suffix(':') {
        Some(key) => {
            Ok((key.into(), serde_json::from_str(value).map_err(|error| io::Error::other(format!("{pair}: {error}")))?))
        }
        None => Ok((key.into(), value.into())),
    }
}

/// The agent's end. It stops listening when it is dropped.
pub(crate) struct CtlListener {
    pub variables: [(String, String); 2],
    task: AbortHandle,
}

impl CtlListener {
    /// `folder` is the job's own, and apart from its bundle's files.
    pub async fn start(folder: PathBuf, remote: Remote, servers: JobServers) -> io::Result<Self> {
        let program = folder.join(NAME);
        platform::link_to_self(&program)?;
        let (listener, key) = (TcpListener::bind("127.0.0.1:0").await?, uuid::Uuid::new_v4().to_string());
        let address = format!("{key}@{}", listener.local_addr()?);
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(stream, key.clone(), remote.clone(), servers.clone()));
            }
        });
        let variables = [("RELAYLAB_CTL".into(), program.display().to_string()), (ADDRESS_VARIABLE.into(), address)];
        Ok(Self { variables, task: task.abort_handle() })
    }
}

impl Drop for CtlListener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(mut stream: TcpStream, key: String, remote: Remote, servers: JobServers) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new((&mut stream).take(LARGEST_ORDER)).read_line(&mut line).await?;
    let Some((_, order)) = line.split_once(' ').filter(|(given, _)| *given == key) else { return Ok(()) };
    let reply = reply_of(async { remote.control(&servers, parse(order)?).await }.await);
    stream.write_all(format!("{reply}\n").as_bytes()).await
}
