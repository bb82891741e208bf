//! Carries wake-ups between relays, by PostgreSQL's LISTEN and NOTIFY.
//!
//! They are sent after the commit and in batches: transactions that notify commit one at a time.

use std::time::Duration;

use sqlx::postgres::PgListener;

use super::dialect::Pool;
use super::sql::{args, from_json, to_json};
use super::{Result, Store};
use crate::wakeups::Topic;

/// A payload takes up to 8000 bytes.
const TOPICS_PER_NOTIFICATION: usize = 128;
/// A relay may die between a commit and its notification.
const SCAN_EVERY: Duration = Duration::from_secs(3);
/// Each relay hears itself more often than this, so a connection that stays silent is broken.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const AFTER_TROUBLE: Duration = Duration::from_millis(500);
/// Labs in different schemas do not hear each other.
const CHANNEL: &str = "SELECT 'relaylab_' || md5(current_schema())";

impl Store {
    /// Runs until it is dropped.
    pub async fn share_wakeups(self) {
        let Pool::Postgres(pool) = &self.shared.pool else { return };
        let wakeups = &self.shared.wakeups;
        let speak = async {
            loop {
                let topics = tokio::time::timeout(SCAN_EVERY, wakeups.next_announcements()).await.unwrap_or_default();
                if let Err(error) = self.notify(&topics).await {
                    tracing::debug!(%error, "cannot wake other relays");
                }
            }
        };
        let listen = async {
            loop {
                if let Err(error) = self.listen(pool).await {
                    tracing::debug!(%error, "cannot hear other relays");
                }
                tokio::time::sleep(AFTER_TROUBLE).await;
            }
        };
        let scan = async {
            loop {
                tokio::time::sleep(SCAN_EVERY).await;
                wakeups.wake_all_but_devices();
            }
        };
        tokio::join!(speak, listen, scan);
    }

    async fn notify(&self, topics: &[Topic]) -> Result<()> {
        let mut sql = self.read().await?;
        for topics in topics.chunks(TOPICS_PER_NOTIFICATION).chain(topics.is_empty().then_some(topics)) {
            let statement = sqlx::AssertSqlSafe(format!("SELECT pg_notify(({CHANNEL}), $1)::text"));
            sql.execute(statement, args![to_json(&(self.shared.relay, topics))]).await?;
        }
        Ok(())
    }

    /// Returns when the connection is lost.
    async fn listen(&self, pool: &sqlx::PgPool) -> Result<()> {
        let (channel,): (String,) = self.read().await?.one(CHANNEL, args![]).await?;
        let mut listener = PgListener::connect_with(pool).await?;
        listener.eager_reconnect(false);
        listener.listen(&channel).await?;
        self.shared.wakeups.wake_all_but_devices();
        while let Ok(heard) = tokio::time::timeout(LONGEST_SILENCE, listener.try_recv()).await
            && let Some(notification) = heard?
        {
            let (from, topics): (i64, Vec<Topic>) = from_json(notification.payload())?;
            topics.iter().filter(|_| from != self.shared.relay).for_each(|topic| self.shared.wakeups.wake(topic));
        }
        Ok(())
    }
}
