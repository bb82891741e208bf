//! What the page shows beyond the run's own results: earlier runs' measurements, and pictures.

use std::collections::BTreeSet;

use base64::prelude::*;
use relaylab_protocol::{Artifact, HistoryEntry, HistoryQuery};

use crate::Report;
use crate::plot::TREND_RUNS;

const MOST_HISTORIES: usize = 200;
const MOST_PICTURES: usize = 50;
const MOST_PICTURE_BYTES: u64 = 32 << 20;
const KINDS: [(&str, &str); 4] = [(".png", "png"), (".jpg", "jpeg"), (".jpeg", "jpeg"), (".svg", "svg+xml")];

#[derive(Default)]
pub struct Extras {
    /// Each is of one test on one device, the newest run first.
    pub histories: Vec<Vec<HistoryEntry>>,
    /// Each with its `data:` URL. In an `img` element not even an SVG runs scripts.
    pub(super) pictures: Vec<(Artifact, String)>,
}

fn kind_of(artifact: &Artifact) -> Option<&'static str> {
    KINDS.into_iter().find(|(ending, _)| artifact.name.ends_with(ending)).map(|(_, kind)| kind)
}

impl Extras {
    /// Results with trouble come first.
    pub fn histories_wanted(report: &Report) -> Vec<HistoryQuery> {
        let measured = report.ledger.results().filter(|result| !result.measurements.is_empty());
        let subjects: BTreeSet<_> =
            measured.map(|result| (!result.is_trouble(), &result.test, &result.device)).collect();
        let query = |(_, test, device): (bool, &String, &String)| HistoryQuery {
            test: test.clone(),
            pack: Some(report.run.pack.clone()),
            device: Some(device.clone()),
            limit: Some(TREND_RUNS),
        };
        subjects.into_iter().take(MOST_HISTORIES).map(query).collect()
    }

    pub fn pictures_wanted(report: &Report) -> Vec<&Artifact> {
        let mut room = MOST_PICTURE_BYTES;
        let pictures = report.ledger.artifacts.iter().filter(|artifact| kind_of(artifact).is_some());
        pictures
            .filter(|artifact| room.checked_sub(artifact.size).map(|left| room = left).is_some())
            .take(MOST_PICTURES)
            .collect()
    }

    pub fn add_picture(&mut self, artifact: &Artifact, bytes: &[u8]) {
        let url = kind_of(artifact).map(|kind| format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)));
        self.pictures.extend(url.map(|url| (artifact.clone(), url)));
    }
}
