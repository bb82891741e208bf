//! One job's record on disk: its events, which go to the relay, and notes, which let a restarted agent carry on.
//!
//! Each is a line of JSON; a note's line starts with `#`. Only synced lines are sent, so a power cut can never make
//! the agent use an event's number twice.

mod position;

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use relaylab_protocol::{Bytes, Digest, Event, Job, limits};
use serde::Serialize;
use tokio::sync::Notify;

use crate::control::Control;
use crate::{folders, platform};
pub(crate) use position::{Hook, Note, Position};

const FILE: &str = "job.jsonl";
const BUFFER_BYTES: usize = 64 << 10;
/// The file is extended with zeros ahead of use: a sync that changes no metadata is several times faster, and
/// results still have room when the disk fills.
const RESERVE_BYTES: usize = 64 << 10;

pub(crate) struct Spool {
    pub job: Job,
    folder: PathBuf,
    file: File,
    log_limit: u64,
    control: Control,
    state: Mutex<State>,
    /// There is something new to send.
    pub filled: Notify,
    /// It should be sent now, not after waiting for more.
    pub urgent: Notify,
}

#[derive(Default)]
struct State {
    position: Position,
    buffer: Vec<u8>,
    /// Live output is gathered into one event until something else happens.
    output: Vec<u8>,
    written: u64,
    synced: u64,
    reserved: u64,
    /// Bytes added since the sender last looked.
    unseen: usize,
    drops_logs: bool,
}

impl Spool {
    pub fn create(folder: &Path, job: Job, log_limit: u64, control: Control) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(true).open(folder.join(FILE))?;
        let spool = Self::new(folder, job.clone(), file, log_limit, control, State::default());
        spool.note(&Note::Job(job));
        spool.try_sync()?;
        folders::sync_folder(folder).map(|()| spool)
    }

    /// Reads the spool that an earlier start left, as far as its lines are whole.
    pub fn recover(folder: &Path, log_limit: u64, control: Control) -> io::Result<Option<Self>> {
        let file = match OpenOptions::new().read(true).write(true).open(folder.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let (mut reader, mut line) = (BufReader::new(&file), Vec::new());
        let (mut state, mut job) = (State::default(), None);
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            match parse_note(&line) {
                Some(note) => {
                    state.position.apply_note(&note);
                    if let Note::Job(found) = note {
                        job = Some(found);
                    }
                }
                None => match serde_json::from_slice(&line) {
                    Ok(event) => state.position.apply_event(&event),
                    Err(_) => break,
                },
            }
            state.written += line.len() as u64;
            line.clear();
        }
        file.set_len(state.written)?;
        state.reserved = state.written;
        Ok(job.map(|job| Self::new(folder, job, file, log_limit, control, state)).inspect(Self::hurry))
    }

    fn new(folder: &Path, job: Job, file: File, log_limit: u64, control: Control, state: State) -> Self {
        let (filled, urgent) = (Notify::new(), Notify::new());
        Self { job, folder: folder.into(), file, log_limit, control, state: Mutex::new(state), filled, urgent }
    }

    pub fn position<T>(&self, read: impl FnOnce(&Position) -> T) -> T {
        read(&self.state.lock().position)
    }

    /// Marks this agent's processes of the job. Each role has its own, as partners may share a machine with the device.
    pub fn mark(&self) -> uuid::Uuid {
        let role = if self.job.role == relaylab_protocol::DEVICE_ROLE {
            0
        } else {
            Digest::of(self.job.role.as_bytes()).short()
        };
        uuid::Uuid::from_u128(self.job.id.as_u128() ^ u128::from(role))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn artifact_path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    pub fn note(&self, note: &Note) {
        self.append(|state| {
            state.position.apply_note(note);
            state.buffer.push(b'#');
            write_line(&mut state.buffer, note);
        });
    }

    pub fn event(&self, mut event: Event) {
        self.append(|state| {
            state.emit_output();
            if let (Event::Result(outcome), true) = (&mut event, state.drops_logs) {
                outcome.log = Bytes::default();
            }
            state.emit(&event);
        });
    }

    /// Tells the relay that the current unit may take this much longer than its time-out.
    pub fn allow_longer(&self, within: relaylab_protocol::Millis) {
        self.event(Event::Suspended { within });
        // Unlike a unit that is really suspended, it is not taken up again after a restart, and may not fall silent.
        self.note(&Note::Woken);
        self.event(Event::Log(Bytes::default()));
    }

    pub fn output(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.append(|state| state.output.extend_from_slice(if state.drops_logs { &[] } else { bytes }));
        }
    }

    /// Writes the last event.
    pub fn finish(&self, reason: Option<String>) {
        self.append(|state| {
            state.emit_output();
            state.emit(&Event::Finished { count: state.position.events + 1, reason });
        });
        self.hurry();
    }

    pub fn hurry(&self) {
        self.filled.notify_one();
        self.urgent.notify_one();
    }

    fn append(&self, write: impl FnOnce(&mut State)) {
        if self.control.is_halted() {
            return;
        }
        let mut state = self.state.lock();
        let (before, unseen_before) = (state.buffered(), state.unseen);
        write(&mut state);
        state.unseen += state.buffered() - before;
        if unseen_before == 0 {
            self.filled.notify_one();
        }
        if unseen_before < limits::BATCH_BYTES / 4 && state.unseen >= limits::BATCH_BYTES / 4 {
            self.urgent.notify_one();
        }
        if state.written > self.log_limit {
            state.drop_logs();
        }
        if state.buffered() > BUFFER_BYTES {
            drop(state);
            self.persist(|| self.write_out(&mut self.state.lock()));
        }
    }

    /// Makes everything so far durable. Answers `false` if the agent halted before it could.
    pub fn sync(&self) -> bool {
        self.persist(|| self.try_sync().map(drop))
    }

    /// Results are never dropped, so a full disk holds the executor up until there is room.
    fn persist(&self, write: impl Fn() -> io::Result<()>) -> bool {
        let mut has_warned = false;
        while !self.control.is_halted() {
            let Err(error) = write() else { return true };
            if !std::mem::replace(&mut has_warned, true) {
                tracing::error!("cannot write the spool in {}: {error}; waiting for room", self.folder.display());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        false
    }

    fn try_sync(&self) -> io::Result<u64> {
        let mut state = self.state.lock();
        self.write_out(&mut state)?;
        let written = state.written;
        if state.synced < written {
            drop(state);
            self.file.sync_data()?;
            state = self.state.lock();
            state.synced = state.synced.max(written);
        }
        Ok(written)
    }

    fn write_out(&self, state: &mut State) -> io::Result<()> {
        state.emit_output();
        let end = state.written + state.buffer.len() as u64;
        platform::write_at(&self.file, &state.buffer, state.written).inspect_err(|_| state.drop_logs())?;
        // Bulk writes are not synced one by one, so zeros ahead of them would only double the work.
        let is_bulk = state.buffer.len() >= RESERVE_BYTES / 2;
        (state.written, state.reserved) = (end, state.reserved.max(end));
        state.buffer.clear();
        if !is_bulk && state.reserved - end < RESERVE_BYTES as u64 / 2 {
            match platform::write_at(&self.file, &vec![0; RESERVE_BYTES], state.reserved) {
                Ok(()) => state.reserved += RESERVE_BYTES as u64,
                Err(_) => state.drop_logs(),
            }
        }
        Ok(())
    }

    /// Syncs, then reads about a batch of whole lines from `offset`.
    pub fn read_lines(&self, offset: u64) -> io::Result<Vec<u8>> {
        self.state.lock().unseen = 0;
        // What is already durable can be sent while the disk is full.
        let end =
            self.try_sync().or_else(|error| Some(self.state.lock().synced).filter(|end| *end > offset).ok_or(error))?;
        let mut lines = Vec::new();
        while offset + (lines.len() as u64) < end {
            let start = lines.len();
            lines.resize((start + limits::BATCH_BYTES).min((end - offset).try_into().unwrap_or(usize::MAX)), 0);
            platform::read_at(&self.file, &mut lines[start..], offset + start as u64)?;
            if let Some(last) = memchr::memrchr(b'\n', &lines[start..]) {
                lines.truncate(start + last + 1);
                break;
            }
        }
        if offset + (lines.len() as u64) < end {
            self.hurry();
        }
        Ok(lines)
    }
}

impl State {
    fn buffered(&self) -> usize {
        self.buffer.len() + self.output.len()
    }

    fn emit(&mut self, event: &Event) {
        self.position.apply_event(event);
        write_line(&mut self.buffer, event);
    }

    fn emit_output(&mut self) {
        let output = std::mem::take(&mut self.output);
        if !output.is_empty() && !self.position.finished {
            self.emit(&Event::Log(Bytes(output)));
        }
    }

    fn drop_logs(&mut self) {
        if !std::mem::replace(&mut self.drops_logs, true) {
            self.output.extend_from_slice(b"\n[the agent's spool is full: logs are dropped from here on]\n");
        }
    }
}

fn write_line(buffer: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *buffer, value).expect("spooled types have only string keys");
    buffer.push(b'\n');
}

/// `None` for an event's line.
pub(crate) fn parse_note(line: &[u8]) -> Option<Note> {
    serde_json::from_slice(line.strip_prefix(b"#")?).ok()
}

pub(crate) fn is_last_event(line: &[u8]) -> bool {
    line.starts_with(br#"{"finished":"#)
}

pub(crate) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use relaylab_protocol::{Millis, Outcome, RunId, Scope, Status, Task};

    use super::*;

    fn spool(folder: &Path, log_limit: u64) -> Spool {
        let job = Job {
            id: uuid::Uuid::nil(),
            run: RunId(1),
            bundle: Digest::of(b""),
            role: String::new(),
            roles: Default::default(),
            properties: Default::default(),
            has_secrets: false,
            unattended: false,
            tasks: vec![Task { count: 3, ..Task::first_attempt(0, Scope::Whole) }],
            open_ended: false,
            lease: Millis(1),
        };
        Spool::create(folder, job, log_limit, Control::default()).unwrap()
    }

    fn events(spool: &Spool) -> Vec<Event> {
        let bytes = spool.read_lines(0).unwrap();
        lines(&bytes)
            .filter(|line| parse_note(line).is_none())
            .map(|line| serde_json::from_slice(line).unwrap())
            .collect()
    }

    #[test]
    fn a_spool_cut_at_any_byte_recovers_a_prefix_and_numbers_on_from_it() {
        let folder = tempfile::tempdir().unwrap();
        let original = spool(folder.path(), u64::MAX);
        let start = original.read_lines(0).unwrap().len();
        original.event(Event::Started { unit: 0, attempt: 1 });
        original.output(b"\xff out");
        original.event(Event::Ended { empty: false });
        original.event(Event::Started { unit: 1, attempt: 1 });
        let (all, bytes) = (events(&original), original.read_lines(0).unwrap());
        for cut in start..=bytes.len() {
            std::fs::write(folder.path().join(FILE), [&bytes[..cut], &[0; 100]].concat()).unwrap();
            let recovered = Spool::recover(folder.path(), u64::MAX, Control::default()).unwrap().unwrap();
            let kept = bytes[start..cut].iter().filter(|byte| **byte == b'\n').count();
            let running = recovered.position(|position| position.current.as_ref().map(|task| task.unit));
            assert_eq!(running, [None, Some(0), Some(0), None, Some(1)][kept]);
            recovered.finish(None);
            let last = Event::Finished { count: kept as u64 + 1, reason: None };
            assert_eq!(events(&recovered), [&all[..kept], &[last]].concat());
        }
    }

    #[test]
    fn a_damaged_spool_recovers_only_lines_that_can_be_sent() {
        let folder = tempfile::tempdir().unwrap();
        let original = spool(folder.path(), u64::MAX);
        original.note(&Note::Granted(vec![Task { count: 2, ..Task::first_attempt(3, Scope::Whole) }]));
        original.event(Event::Started { unit: 0, attempt: 1 });
        original.event(Event::Result(Outcome::new(Some("a".into()), Status::Failed).because("no signal")));
        original.event(Event::Ended { empty: false });
        relaylab_damage::fuzz("a spool", original.read_lines(0).unwrap(), |bytes| {
            std::fs::write(folder.path().join(FILE), bytes).unwrap();
            let recovered = Spool::recover(folder.path(), u64::MAX, Control::default()).unwrap();
            recovered.is_some_and(|spool| {
                assert_eq!(events(&spool).len() as u64, spool.position(|position| position.events));
                events(&spool).len() == 3
            })
        });
    }

    #[test]
    fn a_full_spool_drops_logs_and_keeps_results() {
        let folder = tempfile::tempdir().unwrap();
        let spool = spool(folder.path(), 1);
        spool.event(Event::Started { unit: 0, attempt: 1 });
        spool.output(b"dropped");
        spool.event(Event::Result(Outcome { log: "dropped".into(), ..Outcome::new(None, Status::Failed) }));
        let events = events(&spool);
        assert!(
            matches!(&events[1], Event::Log(text) if text.text().contains("spool is full") && !text.text().ends_with("dropped"))
        );
        assert_eq!(events[2..], [Event::Result(Outcome::new(None, Status::Failed))]);
    }
}
