//! Tells the operator's webhook of each run that ends, at least once.

use std::time::Duration;

use aws_lc_rs::hmac;
use futures_util::future::try_join_all;
use relaylab_protocol::Run;
use reqwest::header::CONTENT_TYPE;

use crate::store::{EndDelivery, Store, TakeDeliveries};
use crate::wakeups::Topic;
use crate::{StartError, StoreError, outbound};

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE_MS: i64 = 600_000;
/// About a day's worth.
const MOST_ATTEMPTS: i64 = 150;
/// Nobody announces that a pause is over.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Webhook {
    pub url: url::Url,
    /// Signs each body.
    pub secret: Option<String>,
}

/// Both fields are secrets.
impl std::fmt::Debug for Webhook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Webhook")
    }
}

pub(crate) struct Courier {
    store: Store,
    webhook: Webhook,
    client: reqwest::Client,
}

impl Courier {
    /// From now on, the end of each run is owed.
    pub fn new(store: Store, webhook: Webhook) -> Result<Self, StartError> {
        let client = outbound::client().timeout(PATIENCE).user_agent(concat!("relaylab/", env!("CARGO_PKG_VERSION")));
        let client = client.build().map_err(|error| StartError::Webhook(outbound::cause(&error)))?;
        store.shared.has_webhook.store(true, std::sync::atomic::Ordering::Relaxed);
        Ok(Self { store, webhook, client })
    }

    /// Runs until it is dropped.
    pub async fn run(self) {
        let mut subscription = self.store.shared.wakeups.subscribe(Topic::Deliveries);
        loop {
            if let Err(error) = self.deliver_all().await {
                tracing::error!(%error, "cannot look for what is owed to the webhook");
            }
            _ = tokio::time::timeout(RECHECK, subscription.woken()).await;
        }
    }

    async fn deliver_all(&self) -> Result<(), StoreError> {
        while self.store.has_due_deliveries().await? {
            let due = self.store.write(TakeDeliveries).await?;
            try_join_all(due.into_iter().map(|(run, key, attempt)| self.deliver(run, key, attempt))).await?;
        }
        Ok(())
    }

    async fn deliver(&self, run: Run, key: String, attempt: i64) -> Result<(), StoreError> {
        let mut again_in_ms = None;
        let outcome = self.post(&run, key).await;
        if let Err(cause) = &outcome {
            again_in_ms = (attempt < MOST_ATTEMPTS).then(|| (500 << attempt.min(20)).min(LONGEST_PAUSE_MS));
            match again_in_ms {
                Some(_) => tracing::warn!(run = %run.id, attempt, cause, "the webhook failed; it will be tried again"),
                None => tracing::error!(run = %run.id, attempt, cause, "the webhook failed for the last time"),
            }
        }
        self.store.write(EndDelivery { run: run.id, again_in_ms }).await?;
        self.store.shared.metrics.webhook_failures.inc_by(outcome.is_err().into());
        Ok(())
    }

    async fn post(&self, run: &Run, key: String) -> Result<(), String> {
        let body = serde_json::json!({"event": "run_ended", "id": key, "run": run}).to_string();
        let mut request = self.client.post(self.webhook.url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(secret) = &self.webhook.secret {
            let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
            request = request.header("relaylab-signature", format!("sha256={}", hex::encode(signature)));
        }
        match request.body(body).send().await.map_err(|error| outbound::cause(&error))?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}")),
        }
    }
}
