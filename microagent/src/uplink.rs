//! One session with the relay. Requests through it are repeated for as long as the relay is away.

use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use parking_lot::Mutex;
use relaylab_client::{Backoff, Client, ClientError};
use relaylab_protocol::{Hello, Profile};
use tokio::sync::OnceCell;
use uuid::Uuid;

pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Uplink {
    client: Client,
    hello: Hello,
    greeted: OnceCell<()>,
    /// While the relay is away, the kind of error that was last logged.
    trouble: Mutex<Option<Discriminant<ClientError>>>,
}

impl Uplink {
    /// `job` is the one that the agent has in its spool.
    pub fn new(client: &Client, profile: Profile, job: Option<Uuid>) -> Self {
        let hello = Hello { session: Uuid::new_v4(), profile, confidential: client.is_confidential(), job };
        Self {
            client: client.clone().with_session(hello.session),
            hello,
            greeted: OnceCell::new(),
            trouble: Mutex::default(),
        }
    }

    /// Fails only when the relay itself refuses: a proxy's error page or a strange certificate may pass.
    pub async fn call<'a, T, F>(
        &'a self,
        longest_pause: Duration,
        request: impl Fn(&'a Client) -> F,
    ) -> Result<T, ClientError>
    where
        F: Future<Output = Result<T, ClientError>>,
    {
        let mut backoff = Backoff::up_to(longest_pause);
        loop {
            let answer = match self.greeted.get_or_try_init(|| self.client.hello(&self.hello)).await {
                Ok(()) => request(&self.client).await,
                Err(error) => Err(error),
            };
            match answer {
                Err(error) if error.is_transient() || error.code().is_none() => {
                    if self.trouble.lock().replace(discriminant(&error)) != Some(discriminant(&error)) {
                        tracing::warn!("{error}; trying again");
                    }
                    backoff.pause().await;
                }
                answer => {
                    if self.trouble.lock().take().is_some() {
                        tracing::info!("the relay answers again");
                    }
                    return answer;
                }
            }
        }
    }

    /// For a request that must be tried only once.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// What the relay has been told about the device.
    pub fn profile(&self) -> &Profile {
        &self.hello.profile
    }

    pub fn has_greeted(&self) -> bool {
        self.greeted.initialized()
    }
}
