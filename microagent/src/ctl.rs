//! The program that `RELAYLAB_CTL` names: a command test's way to its servers.
//!
//! It is the agent's own executable under another name. It holds no lab token: it asks the agent, over loopback,
//! with a key that works only while its unit runs.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use relaylab_protocol::JobServers;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use crate::calls::{CallError, Order, Remote, parse, reply_of};
use crate::platform;

pub(crate) const NAME: &str = "relaylab-ctl";
const ADDRESS_VARIABLE: &str = "RELAYLAB_CTL_ADDRESS";
const LARGEST_ORDER: u64 = 16 << 20;
const PROMPT_ANSWER: Duration = Duration::from_secs(2);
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
    let address = std::env::var(ADDRESS_VARIABLE).unwrap_or_default();
    let (key, address) = address.split_once('@').ok_or_else(|| io::Error::other("it works only inside a unit"))?;
    let mut agent = std::net::TcpStream::connect(address)?;
    agent.write_all(format!("{key} {}\n", json!(words)).as_bytes())?;
    let mut reply: Value =
        serde_json::from_str(&io::BufReader::new(agent).lines().next().transpose()?.unwrap_or_default())?;
    match reply["error"].as_str() {
        Some(error) => Err(io::Error::other(error)),
        None => Ok(reply["value"].take()),
    }
}

/// The agent reads the command line, so that it hears of each mistake in one.
fn order(words: &[String]) -> Result<Order, String> {
    let [server, operation, pairs @ ..] = words else { return Err(USAGE.into()) };
    let arguments = pairs.iter().map(|pair| argument(pair)).collect::<Result<Map<_, _>, _>>()?;
    if arguments.len() < pairs.len() {
        return Err("a key is given twice; give an order for each".into());
    }
    Ok(Order::to(server, operation, arguments.into()))
}

/// `KEY=VALUE` is text, and `KEY:=JSON` anything else.
fn argument(pair: &str) -> Result<(String, Value), String> {
    let (key, value) = pair.split_once('=').ok_or(USAGE)?;
    match key.strip_suffix(':') {
        Some(key) => Ok((key.into(), serde_json::from_str(value).map_err(|error| format!("{pair}: {error}"))?)),
        None => Ok((key.into(), value.into())),
    }
}

#[derive(Default)]
struct Troubles {
    was_slow: AtomicBool,
    first_refusal: OnceLock<String>,
}

/// The agent's end. It stops listening when it is dropped.
pub(crate) struct CtlListener {
    pub variables: [(String, String); 2],
    task: AbortHandle,
    troubles: Arc<Troubles>,
}

impl CtlListener {
    /// `folder` is the job's own, and apart from its bundle's files.
    pub async fn start(folder: PathBuf, remote: Remote, servers: JobServers) -> io::Result<Self> {
        let program = folder.join(NAME);
        platform::link_to_self(&program)?;
        let (listener, key) = (TcpListener::bind("127.0.0.1:0").await?, uuid::Uuid::new_v4().to_string());
        let address = format!("{key}@{}", listener.local_addr()?);
        let troubles = Arc::<Troubles>::default();
        let noted = troubles.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(stream, key.clone(), remote.clone(), servers.clone(), noted.clone()));
            }
        });
        let variables = [("RELAYLAB_CTL".into(), program.display().to_string()), (ADDRESS_VARIABLE.into(), address)];
        Ok(Self { variables, task: task.abort_handle(), troubles })
    }

    /// Whether the relay has kept an order waiting.
    pub fn was_slow(&self) -> bool {
        self.troubles.was_slow.load(Ordering::Relaxed)
    }

    /// A shell script goes on after a mistyped order, and would pass without its check or its fault.
    pub fn refusal(&self) -> Option<String> {
        self.troubles.first_refusal.get().map(|refusal| format!("RELAYLAB_CTL refused an order: {refusal}"))
    }
}

impl Drop for CtlListener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(
    mut stream: TcpStream,
    key: String,
    remote: Remote,
    servers: JobServers,
    troubles: Arc<Troubles>,
) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new((&mut stream).take(LARGEST_ORDER)).read_line(&mut line).await?;
    let Some((_, words)) = line.split_once(' ').filter(|(given, _)| *given == key) else { return Ok(()) };
    let answer = async {
        let order = order(&parse::<Vec<String>>(words)?).map_err(CallError::usage)?;
        let (due, mut answer) = (order.wait() + PROMPT_ANSWER, std::pin::pin!(remote.control(&servers, order)));
        if let Ok(answer) = tokio::time::timeout(due, &mut answer).await {
            return answer;
        }
        troubles.was_slow.store(true, Ordering::Relaxed);
        answer.await
    };
    let mut answer = answer.await;
    if let Err(CallError { message, code: "usage" }) = &mut answer {
        if message.contains("invalid type: string") {
            *message += "; KEY=VALUE gives text, so write KEY:=VALUE for anything else";
        }
        troubles.first_refusal.get_or_init(|| message.clone());
    }
    let reply = reply_of(answer);
    stream.write_all(format!("{reply}\n").as_bytes()).await
}

#[test]
fn damaged_arguments() {
    relaylab_damage::fuzz_text("an argument", r#"headers:={"a": ["b=c", 1]}"#, |pair| argument(pair).is_ok());
}
