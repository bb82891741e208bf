//! The database's account of blob storage, which lets unused blobs be deleted while others arrive.
//!
//! A blob is noted before it is written, and doomed before it is deleted. Nothing comes to refer to a doomed one.

use std::time::{Duration, Instant};

use relaylab_protocol::{Digest, Millis, ProblemCode};

use super::sql::{Sql, args, parse};
use super::writer::Tx;
use super::{Operation, Result, Store, Turn, refuse};
use crate::blobs::Shelf;

/// How long after dooming a blob a relay may still begin to delete it.
const TIME_TO_DELETE: Duration = Duration::from_secs(60);
/// By then the deletion has ended one way or the other, even if its relay is only cut off from the database.
const LONGEST_DOOM_MS: i64 = 300_000;
const BLOBS_PER_PAGE: i64 = 256;

fn being_deleted<T>() -> Result<T> {
    refuse(ProblemCode::Unavailable, "an unused copy of this file was being deleted; send it again")
}

impl Sql {
    /// The blobs that runs and packs refer to.
    pub(super) async fn blobs_in_use(&mut self) -> Result<Vec<(Shelf, Digest)>> {
        let query = "SELECT 'bundles', digest FROM bundles WHERE size IS NOT NULL \
                     UNION SELECT 'artifacts', digest FROM artifacts";
        let rows: Vec<(String, String)> = self.all(query, args![]).await?;
        rows.iter().map(|(shelf, digest)| Ok((parse(shelf)?, parse(digest)?))).collect()
    }
}

impl Store {
    /// The name under which the lab has marked its blob storage.
    pub async fn lab_name(&self) -> Result<Option<String>> {
        Ok(self.read().await?.optional("SELECT id FROM lab", args![]).await?.map(|(name,)| name))
    }
}

/// Names the lab, unless it has a name. Answers with the name that stands.
pub(crate) struct NameLab(pub String);

impl Operation for NameLab {
    type Output = String;

    async fn apply(&self, tx: &mut Tx) -> Result<String> {
        tx.execute("INSERT INTO lab (id) SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM lab)", args![&self.0]).await?;
        Ok(tx.one::<(String,)>("SELECT id FROM lab", args![]).await?.0)
    }
}

/// Comes before a blob is written.
pub(crate) struct ExpectBlob(pub Shelf, pub Digest);

impl Operation for ExpectBlob {
    type Output = ();
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let statement = "INSERT INTO blobs (shelf, digest, written) VALUES ($1, $2, $3) ON CONFLICT (shelf, digest) \
                         DO UPDATE SET written = $3, doomed = NULL, doomed_by = NULL \
                         WHERE COALESCE(blobs.doomed, 0) < $4";
        let values = args![self.0.as_str(), self.1.to_string(), tx.now, tx.now - LONGEST_DOOM_MS];
        if tx.execute(statement, values).await? == 0 { being_deleted() } else { Ok(()) }
    }
}

/// An operation that refers to a blob which has just been written, if there is one.
pub(crate) struct WithBlob<O>(pub Option<(Shelf, Digest)>, pub O);

impl<O: Operation> Operation for WithBlob<O> {
    type Output = O::Output;
    const TURN: Turn = O::TURN;

    async fn apply(&self, tx: &mut Tx) -> Result<O::Output> {
        let query = "SELECT written FROM blobs WHERE shelf = $1 AND digest = $2 AND doomed IS NULL";
        if let Some((shelf, digest)) = self.0
            && tx.optional::<(i64,)>(query, args![shelf.as_str(), digest.to_string()]).await?.is_none()
        {
            return being_deleted();
        }
        self.1.apply(tx).await
    }
}

/// Dooms the unused blobs on one page of a shelf. Answers with them, and with where the next page starts.
pub(crate) struct DoomBlobs {
    pub shelf: Shelf,
    pub after: String,
    /// How long a blob that was written may wait for something to refer to it.
    pub grace: Millis,
}

impl Operation for DoomBlobs {
    type Output = (Vec<ForgetBlob>, Option<String>);

    async fn apply(&self, tx: &mut Tx) -> Result<Self::Output> {
        let (shelf, now) = (self.shelf, tx.now);
        let query = "SELECT MAX(digest) FROM (SELECT digest FROM blobs WHERE shelf = $1 AND digest > $2 \
                     ORDER BY digest LIMIT $3) page";
        let (last,): (Option<String>,) = tx.one(query, args![shelf.as_str(), &self.after, BLOBS_PER_PAGE]).await?;
        let statement = "UPDATE blobs SET doomed = $1, doomed_by = $7 WHERE shelf = $2 AND digest > $3 \
                         AND digest <= $4 AND written < $5 AND COALESCE(doomed, 0) < $6 \
                         AND NOT EXISTS (SELECT 1 FROM artifacts a WHERE a.digest = blobs.digest) \
                         AND NOT EXISTS (SELECT 1 FROM runs WHERE bundle = blobs.digest) \
                         AND NOT EXISTS (SELECT 1 FROM packs WHERE bundle = blobs.digest) RETURNING digest";
        let mut values = args![now, shelf.as_str(), &self.after, last.as_ref()];
        values.add(now - self.grace.as_i64()).add(now - LONGEST_DOOM_MS).add(tx.shared.relay);
        let mut doomed = Vec::new();
        for (digest,) in tx.returning::<(String,)>(statement, values).await? {
            if shelf == Shelf::Bundles {
                tx.execute("DELETE FROM bundles WHERE digest = $1", args![&digest]).await?;
            }
            doomed.push(ForgetBlob { shelf, digest: parse(&digest)?, doomed: now, since: Instant::now() });
        }
        Ok((doomed, last))
    }
}

/// Comes after a doomed blob has been deleted.
pub(crate) struct ForgetBlob {
    pub shelf: Shelf,
    pub digest: Digest,
    doomed: i64,
    since: Instant,
}

impl ForgetBlob {
    /// Later, the deletion could outlast the doom and hit a new copy.
    pub fn may_be_deleted(&self) -> bool {
        self.since.elapsed() < TIME_TO_DELETE
    }
}

impl Operation for ForgetBlob {
    type Output = ();
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let values = args![self.shelf.as_str(), self.digest.to_string(), self.doomed];
        tx.execute("DELETE FROM blobs WHERE shelf = $1 AND digest = $2 AND doomed = $3", values).await.map(drop)
    }
}

/// Lets the blobs that a relay had doomed be written, or doomed, again. That relay must be able to delete no more.
pub(super) async fn lift_dooms(tx: &mut Tx, relay: i64) -> Result<()> {
    tx.execute("UPDATE blobs SET doomed = NULL, doomed_by = NULL WHERE doomed_by = $1", args![relay]).await.map(drop)
}
