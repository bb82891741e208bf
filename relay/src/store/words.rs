//! Finds devices by name, tag or true fact, so that starting a run on a few of them does not read the whole fleet.

use relaylab_protocol::{Selector, check_name};

use super::Result;
use super::devices::DeviceRow;
use super::sql::{Sql, args};
use super::writer::Tx;

/// Call after a device's tags or facts have changed.
pub(super) async fn index(tx: &mut Tx, device: i64) -> Result<()> {
    let profile = tx.device(device).await?.profile;
    let mut words = profile.tags;
    words.extend(profile.facts.into_iter().filter(|(_, value)| *value == true).map(|(fact, _)| fact));
    let words: Vec<_> = words.iter().filter(|word| is_plain(word)).collect();
    tx.execute("DELETE FROM device_words WHERE device_id = $1", args![device]).await?;
    tx.insert_many("device_words (word, device_id)", &words, |args, word| _ = args.add(*word).add(device)).await
}

fn is_plain(word: &str) -> bool {
    check_name("word", word).is_ok()
}

impl Sql {
    /// The devices that a selector matches, if it is one plain word.
    pub(super) async fn devices_by_word(&mut self, selector: &Selector) -> Result<Option<Vec<DeviceRow>>> {
        let word = selector.to_string();
        if !is_plain(&word) {
            return Ok(None);
        }
        let condition = "d.id IN (SELECT id FROM devices WHERE name = $1 \
                         UNION ALL SELECT device_id FROM device_words WHERE word = $1)";
        self.devices_where(condition, args![word]).await.map(Some)
    }
}
