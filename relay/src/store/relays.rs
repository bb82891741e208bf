//! The relays that use the database, and which of them hosts a job's test servers or OTA session.
//!
//! A relay is alive for as long as it has a row. Only a relay that has itself been serving removes another's, so an
//! outage of the database kills nobody.

use relaylab_protocol::{Digest, ProblemCode};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::sql::{Sql, args, from_json, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, Turn, blob_index, refuse, visits};
use crate::wakeups::Topic;

/// How long a relay may be silent before it is given up.
pub(super) const LONGEST_SILENCE_MS: i64 = 10_000;

/// What a relay tells the others about itself.
#[derive(Default)]
pub(crate) struct Identity {
    /// Its main listener. No two living relays have the same.
    pub address: String,
    /// A digest of the keys that all of a lab's relays must share.
    pub keys: String,
    pub peer: Option<Peer>,
}

/// How to hand a request to a relay.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub url: String,
    /// As PEM.
    pub certificate: String,
    pub secret: String,
}

impl Sql {
    /// The relay that hosts a job, if that is alive, and how to reach it.
    pub(super) async fn host_of(&mut self, job: Uuid) -> Result<Option<(i64, Option<String>)>> {
        let query = "SELECT r.id, r.peer FROM jobs j JOIN relays r ON r.id = j.host WHERE j.id = $1";
        self.optional(query, args![job.to_string()]).await
    }
}

impl Store {
    /// This relay's address, as the database sees it.
    pub async fn own_address(&self) -> Result<Option<std::net::IpAddr>> {
        let (address,): (Option<String>,) = self.read().await?.one("SELECT host(inet_client_addr())", args![]).await?;
        address.as_deref().map(super::sql::parse).transpose()
    }

    /// The addresses of the relays that have been heard lately.
    pub async fn living_relays(&self) -> Result<Vec<String>> {
        let query = "SELECT address FROM relays WHERE heartbeat > $1";
        let rows = self.read().await?.all(query, args![crate::clock::now_ms() - LONGEST_SILENCE_MS]).await?;
        Ok(rows.into_iter().map(|(address,)| address).collect())
    }

    /// The other relay that has this device in an OTA test.
    pub async fn updater_of(&self, device: &str) -> Result<Option<Peer>> {
        let query = "SELECT r.peer FROM devices d JOIN allocations a ON a.device_id = d.id JOIN jobs j ON j.id = a.job_id \
                     JOIN relays r ON r.id = j.host WHERE d.name = $1 AND j.emulation IS NOT NULL AND r.id <> $2";
        let values = args![device.replace('\0', ""), self.shared.relay];
        let peer = self.read().await?.optional::<(Option<String>,)>(query, values).await?;
        peer.and_then(|(peer,)| peer).as_deref().map(from_json).transpose()
    }

    pub(super) async fn beat(&self) -> Result<()> {
        self.write(Beat).await
    }

    pub(super) async fn give_up_relays_silent_since(&self, time: i64) -> Result<()> {
        let query = "SELECT id FROM relays WHERE heartbeat < $1 AND id <> $2";
        let silent: Vec<(i64,)> = self.read().await?.all(query, args![time, self.shared.relay]).await?;
        for (relay,) in silent {
            self.write(GiveUp { relay, silent_since: time }).await?;
        }
        Ok(())
    }
}

/// Says that this relay is alive.
struct Beat;

impl Operation for Beat {
    type Output = ();
    const TURN: Turn = Turn::Urgent;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let (shared, now) = (tx.shared.clone(), tx.now);
        if tx.execute("UPDATE relays SET heartbeat = $1 WHERE id = $2", args![now, shared.relay]).await? > 0 {
            return Ok(());
        }
        let Identity { address, keys, peer } = shared.identity.get_or_init(Identity::default);
        let statement = "INSERT INTO relays (id, address, keys, peer, heartbeat) VALUES ($1, $2, $3, $4, $5)";
        tx.execute(statement, args![shared.relay, address, keys, peer.as_ref().map(to_json), now]).await?;
        // If it had been given up, so were its visitors.
        shared.presence.store_all_again();
        Ok(())
    }
}

/// Ties a named lab to a key for secrets, so that a relay with another is refused even while no other relay runs.
pub(crate) struct AdoptKey {
    pub fingerprint: Digest,
    pub replaces: bool,
}

impl Operation for AdoptKey {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let ((known,), own) =
            (tx.one::<(Option<String>,)>("SELECT secrets_key FROM lab", args![]).await?, self.fingerprint.to_string());
        if !self.replaces && known.is_some_and(|known| known != own) {
            let problem = "this data folder does not have the lab's keys";
            let remedy = "copy secrets.key, and tls-key.pem if it has one, from a relay that has served the lab, \
                          or, if they are lost, start once with --replace-keys";
            return refuse(ProblemCode::Conflict, format!("{problem}; {remedy}"));
        }
        tx.execute("UPDATE lab SET secrets_key = $1", args![own]).await.map(drop)
    }
}

/// Adds this relay, in place of any that had its address.
pub(crate) struct Join;

impl Operation for Join {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let shared = tx.shared.clone();
        let own = shared.identity.get_or_init(Identity::default);
        let others: Vec<(i64, String, String, i64)> =
            tx.all("SELECT id, address, keys, heartbeat FROM relays", args![]).await?;
        for (relay, address, keys, heartbeat) in others {
            if address == own.address {
                remove_ended(tx, relay).await?;
            } else if keys != own.keys && tx.now - heartbeat < LONGEST_SILENCE_MS {
                let problem = format!("the relay at {address} serves this lab with other keys");
                let remedy = "copy secrets.key, and tls-key.pem if it has one, from its data folder to this relay's";
                return refuse(ProblemCode::Conflict, format!("{problem}; {remedy}"));
            }
        }
        Beat.apply(tx).await
    }
}

pub(crate) struct Leave;

impl Operation for Leave {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let relay = tx.shared.relay;
        remove_ended(tx, relay).await
    }
}

struct GiveUp {
    relay: i64,
    silent_since: i64,
}

impl Operation for GiveUp {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        if let Some(address) = remove(tx, self.relay, self.silent_since).await? {
            tracing::info!(relay = address, "another relay is gone");
        }
        Ok(())
    }
}

/// A relay that is merely silent may wake and delete what it had doomed. One that has ended cannot.
async fn remove_ended(tx: &mut Tx, relay: i64) -> Result<()> {
    remove(tx, relay, i64::MAX).await?;
    blob_index::lift_dooms(tx, relay).await
}

async fn remove(tx: &mut Tx, relay: i64, silent_since: i64) -> Result<Option<String>> {
    let statement = "DELETE FROM relays WHERE id = $1 AND heartbeat < $2 RETURNING heartbeat, address";
    let Some((heartbeat, address)) = tx.returning(statement, args![relay, silent_since]).await?.pop() else {
        return Ok(None);
    };
    visits::end_all(tx, relay, heartbeat).await?;
    tx.wake(Topic::Emulator);
    Ok(Some(address))
}

/// Makes this relay a job's host, unless a living one is. Answers with that one, if it is another.
pub(crate) struct HostJob(pub Uuid);

impl Operation for HostJob {
    /// The inner `None` is a relay that takes no requests from others.
    type Output = Option<Option<Peer>>;
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        let relay = tx.shared.relay;
        let mut host = tx.host_of(self.0).await?;
        if host.is_none() {
            super::job::lock(tx, self.0).await?;
            host = tx.host_of(self.0).await?;
        }
        match host {
            Some((id, _)) if id == relay => Ok(None),
            Some((_, peer)) => Ok(Some(peer.as_deref().map(from_json).transpose()?)),
            None => {
                Beat.apply(tx).await?;
                tx.execute("UPDATE jobs SET host = $1 WHERE id = $2", args![relay, self.0.to_string()]).await?;
                Ok(None)
            }
        }
    }
}
