//! The field's spool: violations that the relay has not acknowledged, summed up by aspect and so bounded.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use relaylab_protocol::{ASPECTS_PER_DEVICE, AspectLine, OTHER_ASPECTS, ViolationReport, Violations};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::folders;
use crate::mask::Mask;

const FILE: &str = "violations.json";
/// A longer gap between two starts is a clock that has been set.
const LONGEST_DOWNTIME: SignedDuration = SignedDuration::from_hours(5 * 365 * 24);

pub(super) struct Ledger {
    folder: PathBuf,
    /// The ledger's clock runs on from here, whatever happens to the device's.
    started: (Timestamp, Instant),
    contents: Mutex<Contents>,
    /// The version that is on disk. Locked while writing.
    saved: Mutex<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// The ledger's clock and the device's, when this was written.
    written: Option<(Timestamp, Timestamp)>,
    /// It may have reached the relay, and so no longer changes.
    sealed: Option<ViolationReport>,
    open: BTreeMap<String, Violations>,
    #[serde(skip)]
    version: u64,
}

impl Ledger {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let contents: Contents = match std::fs::read(folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Contents::default(),
            read => serde_json::from_slice(&read?).or_else(|error| {
                tracing::error!("{FILE} cannot be read, and is kept as {FILE}.damaged: {error}");
                std::fs::rename(folder.join(FILE), folder.join(format!("{FILE}.damaged"))).map(|()| Contents::default())
            })?,
        };
        let now = Timestamp::now();
        let resumed = contents.written.and_then(|(own, device)| {
            let downtime = Some(now.duration_since(device)).filter(|gap| gap.is_positive() && *gap < LONGEST_DOWNTIME);
            own.checked_add(downtime.unwrap_or_default()).ok()
        });
        Ok(Self {
            folder,
            started: (resumed.unwrap_or(now), Instant::now()),
            contents: contents.into(),
            saved: 0.into(),
        })
    }

    fn now(&self) -> Timestamp {
        self.started.0.checked_add(self.started.1.elapsed()).unwrap_or(self.started.0)
    }

    /// `line` is what follows the mark.
    pub fn add(&self, line: &str) {
        let (now, mut line) = (self.now(), line.to_owned());
        Mask::of_all_jobs().text(&mut line);
        let Some(parsed) = AspectLine::parse(&line, now) else {
            static WARNING: std::sync::Once = std::sync::Once::new();
            return WARNING.call_once(|| {
                tracing::warn!("an aspect's report is garbled, and like any further one is not counted: {line:?}")
            });
        };
        let Some(mut violations) = parsed.violations(now) else { return };
        let contents = &mut *self.contents.lock();
        if contents.open.len() >= ASPECTS_PER_DEVICE && !contents.open.contains_key(&violations.aspect) {
            violations.aspect = OTHER_ASPECTS.into();
        }
        match contents.open.entry(violations.aspect.clone()) {
            Entry::Occupied(sum) => sum.into_mut().merge(violations),
            Entry::Vacant(entry) => _ = entry.insert(violations),
        }
        contents.version += 1;
    }

    /// The report to send, once it is durable: sent before that, it could be sent again under another key.
    pub fn next_report(&self) -> io::Result<Option<ViolationReport>> {
        let report = {
            let contents = &mut *self.contents.lock();
            if contents.sealed.is_none() && !contents.open.is_empty() {
                let aspects = std::mem::take(&mut contents.open).into_values().collect();
                contents.sealed = Some(ViolationReport { key: Uuid::new_v4(), sent: self.now(), aspects });
                contents.version += 1;
            }
            contents.sealed.clone()
        };
        self.save()?;
        Ok(report.map(|report| ViolationReport { sent: self.now(), ..report }))
    }

    pub fn acknowledge(&self) {
        let contents = &mut *self.contents.lock();
        contents.sealed = None;
        contents.version += 1;
    }

    pub fn save(&self) -> io::Result<()> {
        let mut saved = self.saved.lock();
        let (json, version) = {
            let contents = &mut *self.contents.lock();
            if contents.version == *saved {
                return Ok(());
            }
            contents.written = Some((self.now(), Timestamp::now()));
            (serde_json::to_vec(contents)?, contents.version)
        };
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&json)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(FILE))?;
        folders::sync_folder(&self.folder)?;
        *saved = version;
        Ok(())
    }
}

#[test]
fn a_jobs_secret_is_not_spooled() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(folder.path().into()).unwrap();
    Mask::new(&[("token".into(), "SEKRET-0123".into())].into());
    ledger.add("violated p/a pre record f whole=SEKRET-0123 cut=SEKRET-0...");
    let report = ledger.next_report().unwrap().unwrap();
    assert_eq!(report.aspects[0].samples[0].values, "whole=*********** cut=********...");
}
