//! Tokens, stored as hashes.

use relaylab_protocol::ProblemCode::{Conflict, Invalid, NotFound};
use relaylab_protocol::{Digest, NewToken, Role, TokenInfo, check_name};

use super::sql::{args, parse, timestamp};
use super::writer::Tx;
use super::{Operation, Result, Store, refuse};

/// Whose token a request carries.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub name: String,
    pub role: Role,
    pub device: Option<i64>,
}

impl Store {
    pub async fn caller(&self, hash: Digest) -> Result<Option<Caller>> {
        let query = "SELECT name, role, device_id FROM tokens WHERE hash = $1 AND revoked IS NULL";
        let row: Option<(String, String, Option<i64>)> =
            self.glance().await?.optional(query, args![hash.to_string()]).await?;
        row.map(|(name, role, device)| Ok(Caller { name, role: parse(&role)?, device })).transpose()
    }

    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let query = "SELECT name, role, created FROM tokens WHERE device_id IS NULL AND revoked IS NULL ORDER BY name";
        let rows: Vec<(String, String, i64)> = self.read().await?.all(query, args![]).await?;
        let info = |(name, role, created): (_, String, _)| {
            Ok(TokenInfo { name, role: parse(&role)?, created: timestamp(created) })
        };
        rows.into_iter().map(info).collect()
    }
}

pub(super) async fn insert(tx: &mut Tx, hash: Digest, name: &str, role: Role, device: Option<i64>) -> Result<()> {
    let statement = "INSERT INTO tokens (hash, name, role, device_id, created) VALUES ($1, $2, $3, $4, $5) \
                     ON CONFLICT DO NOTHING";
    let values = args![hash.to_string(), name, role.as_str(), device, tx.now];
    match tx.execute(statement, values).await? {
        0 => {
            refuse(Conflict, format!("a token named {name}, or with this secret, exists; revoke it or choose another"))
        }
        _ => Ok(()),
    }
}

pub(crate) struct CreateToken(pub NewToken);

impl Operation for CreateToken {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let NewToken { name, role, hash } = &self.0;
        check_name("token's name", name).or_else(|message| refuse(Invalid, message))?;
        if *role == Role::Device {
            return refuse(Invalid, "a device gets its token by enrolling; create a token with the role enroll");
        }
        let query = "SELECT created FROM tokens WHERE hash = $1 AND name = $2 AND role = $3 AND revoked IS NULL";
        match tx.optional::<(i64,)>(query, args![hash.to_string(), name, role.as_str()]).await? {
            Some(_) => Ok(()),
            None => insert(tx, *hash, name, *role, None).await,
        }
    }
}

pub(crate) struct RevokeToken(pub String);

impl Operation for RevokeToken {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let name = &self.0;
        let query = "SELECT name FROM tokens WHERE role = 'admin' AND revoked IS NULL";
        if matches!(&tx.all::<(String,)>(query, args![]).await?[..], [(only,)] if only == name) {
            return refuse(Conflict, format!("{name} is the last admin token; create another one first"));
        }
        let statement = "UPDATE tokens SET revoked = COALESCE(revoked, $1) WHERE name = $2 AND device_id IS NULL";
        let values = args![tx.now, name];
        match tx.execute(statement, values).await? {
            0 => refuse(NotFound, format!("no token is named {name}; `harness token list` shows them")),
            _ => Ok(()),
        }
    }
}

/// Installs the token named after its role, at start-up.
pub(crate) struct FirstToken {
    pub role: Role,
    pub hash: Digest,
    /// An operator's choice replaces the stored token. A generated one only fills a gap.
    pub chosen: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum FirstTokenOutcome {
    Installed,
    NotNeeded,
    /// A restart does not bring a revoked token back.
    Revoked,
}

impl Operation for FirstToken {
    type Output = FirstTokenOutcome;

    async fn apply(&self, tx: &mut Tx) -> Result<FirstTokenOutcome> {
        let role = self.role.as_str();
        let query = "SELECT hash, revoked FROM tokens WHERE role = $1";
        let stored: Vec<(String, Option<i64>)> = tx.all(query, args![role]).await?;
        match stored.iter().find(|(hash, _)| *hash == self.hash.to_string()) {
            Some((_, Some(_))) => return Ok(FirstTokenOutcome::Revoked),
            Some((_, None)) => return Ok(FirstTokenOutcome::NotNeeded),
            None if !self.chosen && !stored.is_empty() => return Ok(FirstTokenOutcome::NotNeeded),
            None => {}
        }
        tx.execute("DELETE FROM tokens WHERE name = $1 AND device_id IS NULL AND revoked IS NULL", args![role]).await?;
        insert(tx, self.hash, role, self.role, None).await?;
        Ok(FirstTokenOutcome::Installed)
    }
}
