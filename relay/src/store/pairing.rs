//! Browsers that join: pairing codes and invitations.

use relaylab_protocol::ProblemCode::{Conflict, Forbidden, Invalid, NotFound, TooMany, Unauthenticated};
use relaylab_protocol::*;

use super::devices::{self, RemoveDevice};
use super::sql::{Sql, args, from_json, timestamp, to_json};
use super::writer::Tx;
use super::{Caller, ChangeDevice, Operation, Result, Store, refuse};
use crate::clock::now_ms;

const LIFE: Millis = Millis::seconds(600);
const MOST_WAITING: i64 = 1000;
/// No two of these look alike from across a room, and none makes a word.
const CODE_CHARACTERS: &[u8] = b"BCDFGHJKMNPQRTVWXY346789";
const CODE_LENGTH: usize = 6;

/// A code as it is stored, however it was typed.
fn normal(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).map(|character| character.to_ascii_uppercase()).collect()
}

impl Sql {
    async fn pairing_state(&mut self, token: Digest, now: i64) -> Result<Option<PairingState>> {
        let query = "SELECT name, 0 FROM tokens WHERE hash = $1 AND device_id IS NOT NULL \
                     UNION ALL SELECT code, expires FROM pairings WHERE token_hash = $1 AND expires > $2";
        Ok(self.optional::<(String, i64)>(query, args![token.to_string(), now]).await?.map(|row| match row {
            (name, 0) => PairingState::Paired { name },
            (code, expires) => PairingState::Waiting { code, expires_in: Millis((expires - now) as u64) },
        }))
    }
}

impl Store {
    /// `None` if the browser has no code, or its code has expired.
    pub async fn pairing_state(&self, token: Digest) -> Result<Option<PairingState>> {
        self.read().await?.pairing_state(token, now_ms()).await
    }

    /// The name that an admin's invitation is for. Once that is taken, only the same enrolment can be repeated.
    pub async fn invited_name(&self, credential: Digest) -> Result<Option<String>> {
        let query = "SELECT name FROM invitations WHERE hash = $1 AND expires > $2 AND temporary_for IS NULL";
        let name = self.read().await?.optional::<(String,)>(query, args![credential.to_string(), now_ms()]).await?;
        Ok(name.map(|(name,)| name))
    }

    pub async fn pairings(&self) -> Result<Vec<Pairing>> {
        let query = "SELECT address, user_agent, expires FROM pairings WHERE expires > $1 ORDER BY expires DESC";
        let rows: Vec<(String, String, i64)> = self.read().await?.all(query, args![now_ms()]).await?;
        let pairing = |(address, user_agent, expires)| Pairing { address, user_agent, expires: timestamp(expires) };
        Ok(rows.into_iter().map(pairing).collect())
    }
}

pub(crate) struct StartPairing {
    pub token: Digest,
    pub address: String,
    pub user_agent: String,
}

impl Operation for StartPairing {
    type Output = PairingState;

    async fn apply(&self, tx: &mut Tx) -> Result<PairingState> {
        let now = tx.now;
        if let Some(state) = tx.pairing_state(self.token, now).await? {
            return Ok(state);
        }
        if tx.one::<(i64,)>("SELECT COUNT(*) FROM pairings WHERE expires > $1", args![now]).await?.0 >= MOST_WAITING {
            return refuse(TooMany, "too many browsers are waiting to be paired; try again in a few minutes");
        }
        tx.execute("DELETE FROM pairings WHERE expires <= $1", args![now]).await?;
        loop {
            let pick = |_| CODE_CHARACTERS[getrandom::u32().expect("randomness") as usize % CODE_CHARACTERS.len()];
            let code: String = (0..CODE_LENGTH).map(pick).map(char::from).collect();
            let statement = "INSERT INTO pairings (code, token_hash, address, user_agent, expires) \
                             VALUES ($1, $2, $3, $4, $5) ON CONFLICT (code) DO NOTHING";
            let user_agent = limits::clip(self.user_agent.clone(), 300);
            let values = args![&code, self.token.to_string(), &self.address, user_agent, now + LIFE.as_i64()];
            if tx.execute(statement, values).await? == 1 {
                return Ok(PairingState::Waiting { code, expires_in: LIFE });
            }
        }
    }
}

pub(crate) struct ApprovePairing {
    pub code: String,
    pub approval: Approval,
}

impl Operation for ApprovePairing {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let (code, Approval { name, tags }) = (normal(&self.code), &self.approval);
        let query = "SELECT p.token_hash, t.name FROM pairings p LEFT JOIN tokens t ON t.hash = p.token_hash \
                     WHERE p.code = $1 AND (p.expires > $2 OR t.name = $3)";
        let values = args![&code, tx.now, name.replace('\0', "")];
        match tx.optional::<(String, Option<String>)>(query, values).await? {
            None => refuse(NotFound, format!("no browser shows the code {code}; read it again, as codes expire")),
            Some((_, Some(_))) => Ok(()),
            Some((token, None)) => {
                // Kept, but expired, so that repeating this request is harmless.
                add_browser(tx, name, tags, super::sql::parse(&token)?).await?;
                tx.execute("UPDATE pairings SET expires = 0 WHERE code = $1", args![code]).await.map(drop)
            }
        }
    }
}

async fn add_browser(tx: &mut Tx, name: &str, tags: &[String], token_hash: Digest) -> Result<()> {
    devices::Enroll(Enrolment { name: name.into(), kind: DeviceKind::Browser, token_hash }).apply(tx).await?;
    let change = DeviceChange { add_tags: tags.into(), ..DeviceChange::default() };
    ChangeDevice { name: name.into(), change, by: String::new() }.apply(tx).await
}

pub(crate) struct Invite {
    pub invitation: Invitation,
    pub by: Caller,
}

impl Operation for Invite {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Invitation { hash, name, tags, temporary } = &self.invitation;
        if !temporary && self.by.role != Role::Admin {
            return refuse(Forbidden, "only an admin can add a device to the lab");
        }
        let mut names = tags.iter().map(|tag| ("tag", tag)).chain([("device's name", name)]);
        names.try_for_each(|(what, name)| check_name(what, name)).or_else(|message| refuse(Invalid, message))?;
        match tx.devices_where("d.name = $1", args![name]).await?.pop() {
            // A command that was killed has left its browser's name behind.
            Some(left) if *temporary && left.temporary_for.as_ref() == Some(&self.by.name) => {
                RemoveDevice { name: name.clone(), by: None }.apply(tx).await?;
            }
            Some(_) => {
                return refuse(Conflict, format!("a device named {name} is already enrolled; choose another name"));
            }
            None => {}
        }
        let now = tx.now;
        tx.execute("DELETE FROM invitations WHERE expires <= $1", args![now]).await?;
        let statement = "INSERT INTO invitations (hash, name, tags, temporary_for, trusted, expires) \
                         VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        let trusted = i64::from(*temporary && self.by.role == Role::Admin);
        let owner = temporary.then_some(&self.by.name);
        tx.execute(statement, args![hash.to_string(), name, to_json(tags), owner, trusted, now + LIFE.as_i64()])
            .await?;
        Ok(())
    }
}

/// Enrols a browser that holds an invitation, or the lab's enrolment token. Answers with its name.
pub(crate) struct EnrollBrowser {
    pub credential: Digest,
    pub token: Digest,
    pub name: Option<String>,
}

impl Operation for EnrollBrowser {
    type Output = PairingState;

    async fn apply(&self, tx: &mut Tx) -> Result<PairingState> {
        let now = tx.now;
        if let Some(paired @ PairingState::Paired { .. }) = tx.pairing_state(self.token, now).await? {
            return Ok(paired);
        }
        let credential = || args![self.credential.to_string()];
        let query = "SELECT created FROM tokens WHERE hash = $1 AND role = 'enroll' AND revoked IS NULL";
        if tx.optional::<(i64,)>(query, credential()).await?.is_some() {
            let Some(name) = self.name.clone() else { return refuse(Invalid, "add &name=NAME to the address") };
            return add_browser(tx, &name, &[], self.token).await.map(|()| PairingState::Paired { name });
        }
        let query = "SELECT name, tags, temporary_for, trusted, expires FROM invitations WHERE hash = $1";
        let invitation = tx.optional::<(String, String, Option<String>, i64, i64)>(query, credential()).await?;
        let Some((name, tags, owner, trusted, _)) = invitation.filter(|(.., expires)| *expires > now) else {
            return refuse(Unauthenticated, "this link has been used, has expired, or holds no enrolment token");
        };
        add_browser(tx, &name, &from_json::<Vec<String>>(&tags)?, self.token).await?;
        let statement = "UPDATE devices SET temporary_for = $1, trusted = $2, last_seen = $3 WHERE name = $4";
        tx.execute(statement, args![owner, trusted, now, &name]).await?;
        tx.execute("DELETE FROM invitations WHERE hash = $1", credential()).await?;
        Ok(PairingState::Paired { name })
    }
}
