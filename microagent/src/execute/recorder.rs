//! Everything that a unit or hook reports passes through here, to be masked and capped on its way to the spool.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use relaylab_protocol::*;
use tempfile::NamedTempFile;

use crate::aspects::AspectTests;
use crate::folders;
use crate::mask::Mask;
use crate::platform::LoadMeter;
use crate::spool::{Note, Spool};

/// Keeps each event well under the size of a batch.
const CASES_PER_PLAN: usize = 200;

pub(super) struct Recorder {
    spool: Arc<Spool>,
    pub mask: Mask,
    task: Option<Task>,
    output: RefCell<Output>,
    pub aspects: RefCell<AspectTests>,
    results: Cell<u64>,
    load: RefCell<Option<LoadMeter>>,
}

struct Output {
    live: CappedLog,
    /// For a result of the whole unit.
    log: CappedLog,
    /// All of the output, until it outgrows the live output and goes to a file.
    held: Vec<u8>,
    file: Option<NamedTempFile>,
    bytes: u64,
}

impl Recorder {
    pub fn new(spool: Arc<Spool>, mask: Mask, task: Option<Task>) -> Self {
        let (live, log) = (CappedLog::new(limits::UNIT_OUTPUT_BYTES), CappedLog::new(limits::TEST_LOG_BYTES));
        Self {
            spool,
            mask,
            task,
            aspects: RefCell::default(),
            results: Cell::new(0),
            load: RefCell::default(),
            output: RefCell::new(Output { live, log, held: Vec::new(), file: None, bytes: 0 }),
        }
    }

    /// Takes output that is already masked.
    pub fn output(&self, bytes: &[u8]) {
        let output = &mut *self.output.borrow_mut();
        self.aspects.borrow_mut().feed(bytes);
        output.log.push(bytes);
        output.live.push(bytes);
        self.spool.output(&output.live.take_head().0);
        let before = output.bytes;
        output.bytes += bytes.len() as u64;
        let room = limits::FULL_OUTPUT_BYTES.saturating_sub(before) as usize;
        output.held.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if output.bytes > limits::UNIT_OUTPUT_BYTES as u64 && !output.held.is_empty() {
            if before <= limits::UNIT_OUTPUT_BYTES as u64 {
                output.file = NamedTempFile::new_in(self.spool.folder()).ok();
            }
            // With no room for it, the head and the tail are all that is kept.
            let held = std::mem::take(&mut output.held);
            output.file.take_if(|file| file.write_all(&held).is_err());
        }
    }

    /// Adds a line of the agent's own to the output.
    pub fn remark(&self, text: &str) {
        let mut line = format!("[{text}]\n");
        self.mask.text(&mut line);
        self.output(line.as_bytes());
    }

    #[cfg(feature = "web-apps")]
    pub fn device_in(&self, role: &str) -> String {
        self.spool.job.roles.get(role).cloned().unwrap_or_default()
    }

    pub fn take_log(&self) -> Bytes {
        self.output.borrow_mut().log.take()
    }

    /// Sends the tail of the output, and attaches the whole if the middle was left out.
    pub fn close_output(&self) {
        let (tail, file) = {
            let output = &mut *self.output.borrow_mut();
            (output.live.take(), output.file.take())
        };
        self.spool.output(&tail.0);
        if let Some(Err(error)) = file.map(|file| self.attach("output.log", file.reopen()?)) {
            self.spool.output(format!("\n[cannot keep the whole output: {error}]\n").as_bytes());
        }
    }

    pub fn plan(&self, mut cases: Vec<String>) {
        cases.iter_mut().for_each(|case| self.clean(case, limits::NAME_BYTES));
        cases.chunks(CASES_PER_PLAN).for_each(|cases| self.spool.event(Event::Plan { cases: cases.to_vec() }));
    }

    /// Answers with the question's key, or `None` if the run is unattended.
    pub fn ask(&self, case: &str, mut text: Option<String>, page: Option<String>) -> Option<String> {
        let (key, mut case) = (uuid::Uuid::new_v4().to_string(), case.to_owned());
        self.clean(&mut case, limits::NAME_BYTES);
        text.iter_mut().for_each(|text| self.clean(text, limits::MESSAGE_BYTES));
        (!self.spool.job.unattended).then(|| {
            self.spool.event(Event::Prompt(Question {
                key: key.clone(),
                case: Some(case),
                text,
                page,
                link: None,
                only_skip: false,
            }));
            self.spool.hurry();
            key
        })
    }

    /// From now on, each result with measurements has the device's load beside it.
    pub fn record_load(&self) {
        self.load.replace(Some(LoadMeter::start()));
    }

    pub fn results(&self) -> u64 {
        self.results.get()
    }

    pub fn result(&self, mut outcome: Outcome) {
        if let Some(load) =
            self.load.borrow_mut().as_mut().map(LoadMeter::read).filter(|_| !outcome.measurements.is_empty())
        {
            outcome.load = load;
        }
        self.results.set(self.results.get() + 1);
        outcome.case.iter_mut().for_each(|case| self.clean(case, limits::NAME_BYTES));
        outcome.message.iter_mut().for_each(|message| self.clean(message, limits::MESSAGE_BYTES));
        outcome.measurements.iter_mut().flat_map(|m| [&mut m.name, &mut m.unit]).for_each(|text| self.mask.text(text));
        outcome.duration_ms = outcome.duration_ms.filter(|ms| ms.is_finite()).map(|ms| (ms * 1000.0).round() / 1000.0);
        self.mask.bytes(&mut outcome.log.0);
        self.spool.event(Event::Result(outcome));
    }

    fn clean(&self, text: &mut String, limit: usize) {
        self.mask.text(text);
        *text = limits::clip(std::mem::take(text), limit);
    }

    /// Copies a file into the spool, so that later units cannot change it before it is sent.
    pub fn attach(&self, name: &str, contents: impl Read) -> io::Result<()> {
        let Some(task) = &self.task else { return Ok(()) };
        let mut copy = NamedTempFile::new_in(self.spool.folder())?;
        let (mut hasher, mut stream, mut buffer) = (Hasher::default(), self.mask.stream(), vec![0; 64 << 10]);
        let mut contents = contents.take(limits::ARTIFACT_BYTES + 1);
        loop {
            let read = contents.read(&mut buffer)?;
            let masked = if read == 0 { stream.finish().into() } else { stream.push(&buffer[..read]) };
            hasher.update(&masked);
            copy.write_all(&masked)?;
            if read == 0 {
                break;
            }
        }
        let (size, sha256) = (hasher.size(), hasher.finish());
        if size > limits::ARTIFACT_BYTES {
            return Err(too_large());
        }
        copy.as_file().sync_data()?;
        copy.persist(self.spool.artifact_path(sha256))?;
        folders::sync_folder(self.spool.folder())?;
        let mut name = name.to_owned();
        self.clean(&mut name, limits::NAME_BYTES);
        self.spool.note(&Note::Artifact {
            artifact: NewArtifact { unit: task.unit, attempt: task.attempt, name, sha256 },
            size,
        });
        Ok(())
    }

    /// As [`Self::attach`], and reads nothing of a file that is too large.
    pub fn attach_file(&self, name: &str, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        if file.metadata()?.len() > limits::ARTIFACT_BYTES { Err(too_large()) } else { self.attach(name, file) }
    }
}

pub(super) fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than the limit of 4 GiB")
}
