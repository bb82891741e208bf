//! Calls that go to the relay: control of the job's servers, and mail to its other devices.

use std::sync::Arc;
use std::time::Duration;

use relaylab_client::ClientError;
use relaylab_protocol::{JobServers, NewMail, ProblemCode, ServerControl};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{CallError, CallResult, Hosted, Shared, parse};
use crate::uplink::Uplink;

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The relay, for one job.
#[derive(Clone)]
pub(crate) struct Remote {
    pub uplink: Arc<Uplink>,
    pub job: Uuid,
}

/// By default, the one that ends a test.
#[derive(Default, Deserialize)]
pub(crate) struct Order {
    server: Option<String>,
    #[serde(default)]
    operation: String,
    #[serde(default)]
    arguments: Value,
}

impl Order {
    /// Clears what a test that never ended has left with the servers.
    pub fn begin() -> Self {
        Self { operation: "begin".into(), ..Self::default() }
    }

    pub fn to(server: &str, operation: &str, arguments: Value) -> Self {
        Self { server: Some(server.into()), operation: operation.into(), arguments }
    }

    /// How long the relay is asked to hold its answer back.
    pub fn wait(&self) -> Duration {
        Duration::from_millis(self.arguments["wait"].as_u64().unwrap_or(0))
    }
}

impl From<ClientError> for CallError {
    fn from(error: ClientError) -> Self {
        let is_the_tests_mistake = matches!(error.code(), Some(ProblemCode::Invalid | ProblemCode::TooLarge));
        if is_the_tests_mistake { Self::usage(error) } else { Self::lab(error) }
    }
}

impl Remote {
    pub fn endpoint(&self) -> (String, u16) {
        self.uplink.client().endpoint()
    }

    pub async fn start_servers(&self) -> Result<JobServers, ClientError> {
        self.uplink.call(LONGEST_PAUSE, |client| client.start_servers(self.job)).await
    }

    pub async fn send_mail(
        &self,
        to: &str,
        topic: &str,
        body: Value,
        longest_pause: Duration,
    ) -> Result<(), ClientError> {
        let mail = NewMail { key: Uuid::new_v4(), to: to.into(), topic: topic.into(), body };
        self.uplink.call(longest_pause, |client| client.send_mail(self.job, &mail)).await
    }

    pub async fn control(&self, servers: &JobServers, Order { server, operation, arguments }: Order) -> CallResult {
        let control = ServerControl { instance: servers.instance, key: Uuid::new_v4(), server, operation, arguments };
        Ok(self.uplink.call(LONGEST_PAUSE, |client| client.control_servers(self.job, &control)).await?)
    }
}

pub(super) async fn control(shared: &Shared, order: Order) -> CallResult {
    let hosted = shared.hosted();
    let both = shared.around.remote.as_ref().zip(hosted.servers.as_ref());
    let (remote, servers) = both.ok_or_else(|| CallError::usage("the pack has no test servers"))?;
    if order.operation != "locate" {
        return remote.control(servers, order).await;
    }
    let servers = remote.start_servers().await?;
    let addresses = json!(servers.servers);
    *shared.hosted.lock() = Hosted::new(Some(servers));
    Ok(addresses)
}

pub(super) async fn send_mail(shared: &Shared, json: &str) -> CallResult {
    #[derive(Deserialize)]
    struct Letter {
        to: String,
        topic: String,
        body: Value,
    }

    // The relay stores mail, so no secret may be in it.
    let mut json = json.to_owned();
    shared.mask.text(&mut json);
    let Letter { to, topic, body } = parse(&json)?;
    let remote = shared.around.remote.as_ref().ok_or_else(|| CallError::usage("there is no relay"))?;
    remote.send_mail(&to, &topic, body, LONGEST_PAUSE).await?;
    Ok(Value::Null)
}
