//! A server's own script. It has a thread to itself, so that however it behaves, the relay goes on serving.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use relaylab_protocol::ServerSpec;
use relaylab_script::{Sandbox, SandboxError};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{SetOnce, mpsc, oneshot};

use crate::Files;
use crate::state::Server;

const TIME: Duration = Duration::from_secs(2);
const MEMORY_BYTES: usize = 32 << 20;
const LARGEST_SCRIPT_BYTES: u64 = 4 << 20;

type Turn = (Value, oneshot::Sender<Result<Value, SandboxError>>);

pub(crate) struct Logic {
    turns: mpsc::Sender<Turn>,
    breakdown: Arc<SetOnce<String>>,
}

/// What `js/server.js` answers with.
#[derive(Deserialize)]
struct Handled {
    #[serde(default)]
    value: Value,
    error: Option<String>,
    log: Vec<String>,
}

impl Logic {
    pub async fn load(
        spec: &ServerSpec,
        files: &dyn Files,
        breakdown: Arc<SetOnce<String>>,
    ) -> Result<Option<Self>, String> {
        let Some(path) = spec.script.clone() else { return Ok(None) };
        let read = async {
            let size = files.size(&path).await?.filter(|size| *size <= LARGEST_SCRIPT_BYTES);
            let size = size.ok_or_else(|| std::io::Error::other("it is missing, or larger than 4 MiB"))?;
            files.read(&path, 0..size).await?.try_collect::<Vec<_>>().await
        };
        let source = read.await.map_err(|error| format!("cannot read {path}: {error}"))?.concat();
        let ((turns, mut inbox), (loaded, has_loaded)) = (mpsc::channel::<Turn>(16), oneshot::channel());
        let serve = move || match Sandbox::load(&path, &String::from_utf8_lossy(&source), TIME, MEMORY_BYTES) {
            Err(error) => _ = loaded.send(Err(format!("{path} {error}"))),
            Ok(sandbox) => {
                _ = loaded.send(Ok(()));
                while let Some((event, reply)) = inbox.blocking_recv() {
                    let answer = sandbox.handle(&event);
                    if (answer.is_err(), reply.send(answer)).0 {
                        break;
                    }
                }
            }
        };
        let thread =
            std::thread::Builder::new().name("server script".into()).stack_size(relaylab_script::THREAD_STACK_BYTES);
        thread.spawn(serve).map_err(|error| error.to_string())?;
        has_loaded.await.map_err(|error| error.to_string())?.map(|()| Some(Self { turns, breakdown }))
    }

    /// `None` if the script threw, which fails the test, or broke down, which ends the job.
    pub async fn handle(&self, server: &Server, kind: &str, event: Value) -> Option<Value> {
        let (reply, answer) = oneshot::channel();
        self.turns.send((json!({"kind": kind, "event": event}), reply)).await.ok()?;
        let handled = answer.await.ok()?.map_err(|error| error.to_string());
        match handled.and_then(|handled| serde_json::from_value(handled).map_err(|error| error.to_string())) {
            Ok(Handled { value, error, log }) => {
                log.iter().for_each(|line| server.log(line));
                error.map_or(Some(value), |error| (server.complain(&error), None).1)
            }
            Err(error) => {
                _ = self.breakdown.set(format!("the script of the server {} {error}", server.spec.name));
                None
            }
        }
    }
}
