//! One file on offer to one device, and how far the device has come with it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::TryStreamExt;
use hyper::header::RETRY_AFTER;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use relaylab_protocol::{CancelPhase, Exchange, OtaFile, OtaOffer, OtaProtocol, Status};
use relaylab_servers::Files;
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use crate::checksums::Checksums;
use crate::expectation::Setback;
use crate::timeline::Timeline;
use crate::wire::{self, Response};
use crate::{Setting, checksums, jad, mender};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
/// 56 bits, and short enough to type on a phone.
const TOKEN_BYTES: usize = 7;
const MOST_REPORTS: usize = 1000;

pub(crate) struct Offer {
    pub protocol: OtaProtocol,
    pub spec: OtaOffer,
    pub device: String,
    /// Whoever has it may download, and report on a MIDlet.
    pub token: String,
    /// What hawkBit's and Mender's reports name it by.
    pub id: Uuid,
    pub path: String,
    pub size: u64,
    pub description: Description,
    pub files: Arc<dyn Files>,
    pub timeline: Arc<Timeline>,
    pub progress: watch::Sender<Progress>,
}

/// What the relay has read from the file.
pub(crate) enum Description {
    None,
    Jad(jad::Descriptor),
    Checksums(Checksums),
    ArtifactName(String),
}

#[derive(Clone, Default)]
pub(crate) struct Progress {
    /// The last thing that the device was seen to do, and when it was last heard.
    pub last_step: Option<String>,
    pub heard: Option<Instant>,
    pub was_described: bool,
    pub downloads: u32,
    /// The end of the furthest byte that was sent.
    pub sent: u64,
    /// In all downloads together.
    pub bytes_sent: u64,
    pub is_delivered: bool,
    pub got_the_corrupt_byte: bool,
    /// Without immediate repeats.
    pub reports: Vec<String>,
    pub cuts: u32,
    pub errors: u32,
    pub was_told_of_cancel: bool,
    pub was_cancel_refused: bool,
    pub has_log: bool,
    /// It is no longer on offer, and reports count no more.
    pub is_closed: bool,
    pub was_heard_since_closing: bool,
}

impl Offer {
    /// The error is the test's result.
    pub async fn prepare(
        protocol: OtaProtocol,
        spec: &OtaOffer,
        setting: &Setting,
        timeline: &Arc<Timeline>,
    ) -> Result<Self, Setback> {
        let path = bundled(&spec.file, setting)?;
        let unusable =
            |cause: String| Setback::new(Status::Error, format!("cannot offer {}: {cause}", base_name(path)));
        let size = size_of(&*setting.files, path).await.map_err(|error| unusable(error.to_string()))?;
        let faults = &spec.faults;
        if [&faults.corrupt_at, &faults.truncate_at, &faults.cut_at, &faults.stall_at]
            .into_iter()
            .flatten()
            .any(|at| at.within(size).is_none())
        {
            return Err(unusable(format!("a fault lies beyond its {size} bytes")));
        }
        let description = match protocol {
            OtaProtocol::Midp if !spec.bare => {
                let signature = spec.signature.as_ref().map(|file| bundled(file, setting)).transpose()?;
                let certificates =
                    spec.certificates.iter().map(|file| bundled(file, setting)).collect::<Result<Vec<_>, _>>()?;
                jad::Descriptor::read(&*setting.files, path, signature, &certificates).await.map(Description::Jad)
            }
            OtaProtocol::Hawkbit => checksums::of(setting, path, size).await.map(Description::Checksums),
            OtaProtocol::Mender => match spec.attributes.get("name") {
                Some(name) => Ok(name.clone()),
                None => mender::artifact_name(&*setting.files, path, size).await,
            }
            .map(Description::ArtifactName),
            _ => Ok(Description::None),
        };
        let token = hex::encode(&Uuid::new_v4().as_bytes()[16 - TOKEN_BYTES..]);
        timeline.conceal(&token);
        Ok(Self {
            description: description.map_err(|error| unusable(error.to_string()))?,
            protocol,
            spec: spec.clone(),
            device: setting.device.clone(),
            token,
            id: Uuid::new_v4(),
            path: path.into(),
            size,
            files: setting.files.clone(),
            timeline: timeline.clone(),
            progress: watch::Sender::default(),
        })
    }

    pub fn file_name(&self) -> &str {
        base_name(&self.path)
    }

    /// The address of something that belongs to this offer.
    pub fn url(&self, origin: &str, name: &str) -> String {
        format!("{origin}/ota/{}/{}/{}", escaped(&self.device), self.token, escaped(name))
    }

    /// What a tester opens on the device.
    pub fn link(&self, origin: &str) -> Option<String> {
        let name = if matches!(self.description, Description::Jad(_)) { jad::FILE_NAME } else { self.file_name() };
        (!self.protocol.is_polled()).then(|| self.url(origin, name))
    }

    pub fn advertised_size(&self) -> u64 {
        self.size + u64::from(self.spec.faults.wrong_size)
    }

    pub fn is_open(&self) -> bool {
        !self.progress.borrow().is_closed
    }

    pub fn update(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.send_modify(change);
    }

    pub fn note_heard(&self) {
        self.update(|progress| {
            progress.heard = Some(Instant::now());
            progress.was_heard_since_closing = progress.is_closed;
        });
    }

    pub fn note_step(&self, step: impl Into<String>) {
        self.update(|progress| progress.last_step = Some(step.into()));
    }

    pub fn note_described(&self) {
        self.update(|progress| {
            if !std::mem::replace(&mut progress.was_described, true) {
                progress.last_step = Some("it fetched the description of the update".into());
            }
        });
    }

    pub fn is_being_cancelled(&self) -> bool {
        let progress = self.progress.borrow();
        let is_due = |phase| match phase {
            CancelPhase::Offer => true,
            CancelPhase::Download => progress.sent > 0,
            CancelPhase::Install => progress.is_delivered,
        };
        !progress.was_cancel_refused && self.spec.faults.cancel.is_some_and(is_due)
    }

    /// The test's error answer, if one is due in this exchange.
    pub fn error_at(&self, exchange: Exchange) -> Option<Response> {
        let error = self.spec.faults.error.as_ref().filter(|error| error.at == exchange && self.is_open())?;
        let is_due = self.progress.send_if_modified(|progress| {
            let is_due = error.times.is_none_or(|times| progress.errors < times);
            progress.errors = progress.errors.saturating_add(is_due.into());
            is_due
        });
        let kind = if error.body.starts_with('{') { "application/json" } else { "text/plain" };
        let response = is_due.then(|| wire::text(error.status, kind, error.body.clone()))?;
        Some(if matches!(error.status, 429 | 503) { wire::with(response, RETRY_AFTER, 1) } else { response })
    }

    /// Takes in what the device says. The error is the answer to a report that does not count.
    pub fn report(&self, word: &str, details: &str) -> Result<(), Response> {
        let is_final = self.protocol.final_reports().contains(&word);
        if !is_final && !self.protocol.progress_reports().contains(&word) {
            self.timeline.add(&format!("ignored a malformed report: {word} {details}"));
            return Err(wire::empty(400));
        }
        if let Some(error) = is_final.then(|| self.error_at(Exchange::Report)).flatten() {
            return Err(error);
        }
        self.timeline.add(&format!("the device reports {word} {details}"));
        self.update(|progress| {
            if !progress.is_closed
                && progress.reports.last().is_none_or(|last| last != word)
                && progress.reports.len() < MOST_REPORTS
            {
                progress.reports.push(word.into());
                progress.last_step = Some(format!("it reported {word}"));
                // Its next poll must not find the same update. A MIDlet may yet be deleted.
                progress.is_closed = is_final && self.protocol.is_polled();
            }
        });
        Ok(())
    }
}

pub(crate) fn escaped(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn bundled<'a>(file: &'a OtaFile, setting: &Setting) -> Result<&'a str, Setback> {
    match file {
        OtaFile::Bundled(path) => Ok(path),
        OtaFile::Input(name) if setting.properties.get(name).is_none_or(String::is_empty) => {
            Err(Setback::new(Status::Skipped, format!("it needs a file; give it with --set {name}=FILE")))
        }
        OtaFile::Input(name) => {
            let message = format!("the file for `{name}` is not in the bundle; run the pack from its folder");
            Err(Setback::new(Status::Error, message))
        }
    }
}

pub(crate) async fn size_of(files: &dyn Files, path: &str) -> io::Result<u64> {
    files.size(path).await?.ok_or_else(|| io::Error::other(format!("the bundle has no file {path}")))
}

pub(crate) async fn read(files: &dyn Files, path: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
    Ok(files.read(path, range).await?.try_collect::<Vec<_>>().await?.concat())
}
