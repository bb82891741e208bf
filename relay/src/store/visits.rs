//! Presence as relays share it: who is visiting which relay. A visit is as fresh as its relay's heartbeat.

use std::collections::BTreeMap;

use relaylab_protocol::RunId;

use super::sql::{Columns, Sql, args};
use super::writer::Tx;
use super::{Operation, Result, Store, Turn};
use crate::clock::now_ms;
use crate::presence::{Hearsay, Movement, Visitor};

/// So that a whole fleet that arrives at once holds nobody up.
const MOVEMENTS_PER_WRITE: usize = 512;
/// Departures this close together are stored by one statement.
const RESOLUTION_MS: i64 = 100;

const DEVICE: i64 = 0;
const KEEPER: i64 = 1;
const WATCHER: i64 = 2;

fn key(visitor: Visitor) -> (i64, i64) {
    match visitor {
        Visitor::Device(id) => (DEVICE, id),
        Visitor::Keeper(id) => (KEEPER, id),
        Visitor::Watcher(run) => (WATCHER, run.0),
    }
}

impl Sql {
    /// The three columns that [`hearsay`] reads, for the device `d`.
    pub(super) fn hearsay_columns(&self) -> String {
        format!(
            "d.last_seen, d.hung_up, (SELECT MAX(r.heartbeat) FROM visits v JOIN relays r ON r.id = v.relay_id \
             WHERE v.kind = {DEVICE} AND v.id = d.id AND v.relay_id <> {})",
            self.shared.relay
        )
    }
}

pub(super) fn hearsay(row: &Columns, first: usize) -> Result<Hearsay> {
    let hung_up = row.get::<Option<i64>>(first + 1)? == Some(1);
    Ok(Hearsay { last_seen: row.get(first)?, hung_up, elsewhere: row.get(first + 2)? })
}

impl Store {
    pub(super) async fn store_movements(&self) -> Result<()> {
        let mut movements = self.shared.presence.take_movements(now_ms());
        movements.sort_by_key(|(visitor, _)| key(*visitor));
        for some in movements.chunks(MOVEMENTS_PER_WRITE) {
            self.write(StoreMovements(some.into())).await.inspect_err(|_| self.shared.presence.store_all_again())?;
        }
        Ok(())
    }

    /// The keepers and watchers that visit other relays, and when they last did.
    pub(super) async fn visitors_elsewhere(&self) -> Result<Vec<(Visitor, i64)>> {
        let query = "SELECT v.kind, v.id, r.heartbeat FROM visits v JOIN relays r ON r.id = v.relay_id \
                     WHERE v.kind > $1 AND v.relay_id <> $2";
        let rows: Vec<(i64, i64, i64)> = self.read().await?.all(query, args![DEVICE, self.shared.relay]).await?;
        let visitor = |kind, id| if kind == KEEPER { Visitor::Keeper(id) } else { Visitor::Watcher(RunId(id)) };
        Ok(rows.into_iter().map(|(kind, id, at)| (visitor(kind, id), at)).collect())
    }
}

struct StoreMovements(Vec<(Visitor, Movement)>);

impl Operation for StoreMovements {
    type Output = ();
    const TURN: Turn = Turn::Urgent;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let relay = tx.shared.relay;
        let (mut by_kind, mut departures) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let mut arrivals = Vec::new();
        for (visitor, movement) in &self.0 {
            let (kind, id) = key(*visitor);
            by_kind.entry(kind).or_default().push(id);
            match *movement {
                Movement::Arrived => arrivals.push((kind, id)),
                Movement::Left { at, hung_up } if kind == DEVICE => {
                    departures.entry((at - at % RESOLUTION_MS, i64::from(hung_up))).or_default().push(id);
                }
                Movement::Left { .. } => {}
            }
        }
        for (kind, ids) in by_kind {
            tx.execute_for_ids("DELETE FROM visits WHERE relay_id = $1 AND kind = $2 AND id", &[relay, kind], &ids)
                .await?;
        }
        for ((at, hung_up), ids) in departures {
            let statement = "UPDATE devices SET last_seen = $1, hung_up = $2 WHERE COALESCE(last_seen, 0) < $3 AND id";
            tx.execute_for_ids(statement, &[at, hung_up, at + RESOLUTION_MS], &ids).await?;
        }
        tx.insert_many("visits (kind, id, relay_id)", &arrivals, |args, (kind, id)| {
            args.add(*kind).add(*id).add(relay);
        })
        .await
    }
}

/// Ends every visit to a relay that is gone, as of its last heartbeat.
pub(super) async fn end_all(tx: &mut Tx, relay: i64, heartbeat: i64) -> Result<()> {
    let statement = "UPDATE devices SET last_seen = $1, hung_up = 0 WHERE COALESCE(last_seen, 0) < $1 \
                     AND id IN (SELECT id FROM visits WHERE kind = $2 AND relay_id = $3)";
    tx.execute(statement, args![heartbeat, DEVICE, relay]).await?;
    tx.execute("DELETE FROM visits WHERE relay_id = $1", args![relay]).await.map(drop)
}
