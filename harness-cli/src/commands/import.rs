//! `harness import`: hands in an offline device's results through the same intake as an agent's.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::PathBuf;

use relaylab_client::{Body, Client};
use relaylab_pack::key_value;
use relaylab_protocol::{Event, Hasher, Import, NewArtifact, ResultsLine, limits};
use tokio_util::io::ReaderStream;
use uuid::Uuid;

use super::start::{View, Watching, exit_code};
use crate::failure::Failure;
use crate::follow::OnInterrupt;
use crate::lab::{Lab, Needs};
use crate::progress::Detail;

#[derive(clap::Args)]
pub struct ImportResults {
    /// A file that `microagent run` wrote. Importing it again shows the same run
    file: PathBuf,
    /// Store a label with the run
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_value)]
    labels: Vec<(String, String)>,
    /// A file of tests whose failure is known and does not fail the run
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    #[command(flatten)]
    watching: Watching,
}

/// The file's lines, whichever line ends it has picked up on its way.
struct Lines<'a> {
    command: &'a ImportResults,
    reader: BufReader<File>,
    number: u64,
    hasher: Hasher,
}

enum Item {
    Event(Vec<u8>),
    Artifact(NewArtifact, File, u64),
}

impl ImportResults {
    pub async fn run(self, lab: &mut Lab) -> Result<u8, Failure> {
        let inputs = [&self.file].into_iter().chain(&self.known_failures).map(PathBuf::as_path);
        self.watching.reports.prepare(&Vec::from_iter(inputs))?;
        // A damaged copy must store nothing, so that a whole one can still be imported.
        self.verify()?;
        let (mut import, lines) = self.open()?;
        import.options.labels.extend(self.labels.iter().cloned());
        if let Some(path) = &self.known_failures {
            import.options.known_failures = relaylab_pack::read_known_failures(path)?;
        }
        let client = lab.connect(Needs::Relay).await?;
        let run = client.start_import(&import).await?;
        send(&client, import.job, lines).await?;
        let view = View { detail: Detail::Results, on_interrupt: OnInterrupt::Leave, lab };
        Ok(exit_code(Some(self.watching.watch(&client, run, view, std::future::pending()).await?)))
    }

    fn open(&self) -> Result<(Import, Lines<'_>), Failure> {
        let file = File::open(&self.file).map_err(Failure::file("read", &self.file))?;
        let mut lines = Lines { command: self, reader: BufReader::new(file), number: 0, hasher: Hasher::default() };
        match lines.line()?.and_then(|line| serde_json::from_slice(&line).ok()) {
            Some(ResultsLine::RelaylabResultsV1(import)) => Ok((*import, lines)),
            _ => Err(Failure::Usage(format!(
                "{} is not a results file that `microagent run` wrote",
                self.file.display()
            ))),
        }
    }

    fn verify(&self) -> Result<(), Failure> {
        let (_, mut lines) = self.open()?;
        let (mut events, mut is_whole) = (0, false);
        while let Some(item) = lines.item()? {
            if let Item::Event(line) = item {
                events += 1;
                let event = serde_json::from_slice(&line).map_err(|_| lines.damaged())?;
                is_whole = matches!(event, Event::Finished { count, .. } if count == events);
            }
        }
        if is_whole { Ok(()) } else { Err(lines.damaged()) }
    }
}

impl Lines<'_> {
    fn damaged(&self) -> Failure {
        let file = self.command.file.display();
        Failure::Usage(format!(
            "{file}:{}: the file is damaged or cut short; copy it from the device again",
            self.number
        ))
    }

    fn line(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            let read = (&mut self.reader).take(limits::REQUEST_BYTES as u64).read_until(b'\n', &mut line);
            if read.map_err(Failure::file("read", &self.command.file))? == 0 {
                return Ok(None);
            }
            self.number += 1;
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !ResultsLine::is_last(line) {
            [line, b"\n"].iter().for_each(|bytes| self.hasher.update(bytes));
        }
        Ok(Some(line.into()))
    }

    /// `None` at the end of a file that is whole.
    fn item(&mut self) -> Result<Option<Item>, Failure> {
        let line = self.line()?.ok_or_else(|| self.damaged())?;
        if ResultsLine::is_last(&line) {
            let read = std::mem::take(&mut self.hasher).finish();
            let is_whole =
                matches!(serde_json::from_slice(&line), Ok(ResultsLine::RelaylabSha256(written)) if written == read);
            return if is_whole && self.line()?.is_none() { Ok(None) } else { Err(self.damaged()) };
        }
        if ResultsLine::is_event(&line) {
            return Ok(Some(Item::Event(line)));
        }
        let Ok(ResultsLine::Artifact { artifact, size }) = serde_json::from_slice(&line) else {
            return Err(self.damaged());
        };
        let (mut file, mut hasher) = (tempfile::tempfile().map_err(Failure::lab)?, Hasher::default());
        while hasher.size() < size {
            let Some(Ok(ResultsLine::Chunk(bytes))) = self.line()?.map(|line| serde_json::from_slice(&line)) else {
                return Err(self.damaged());
            };
            hasher.update(&bytes.0);
            file.write_all(&bytes.0).map_err(Failure::lab)?;
        }
        file.rewind().map_err(Failure::lab)?;
        if hasher.finish() == artifact.sha256 {
            Ok(Some(Item::Artifact(artifact, file, size)))
        } else {
            Err(self.damaged())
        }
    }
}

async fn send(client: &Client, job: Uuid, mut lines: Lines<'_>) -> Result<(), Failure> {
    let (mut batch, mut bytes, mut sent): (Vec<Vec<u8>>, _, _) = (Vec::new(), 0, 0);
    loop {
        let item = lines.item()?;
        if item.is_none() || bytes > limits::BATCH_BYTES {
            client.post_events(job, sent, batch.iter().map(Vec::as_slice)).await?;
            sent += batch.len() as u64;
            (batch, bytes) = (Vec::new(), 0);
        }
        match item {
            None => return Ok(()),
            Some(Item::Event(line)) => {
                bytes += line.len();
                batch.push(line);
            }
            Some(Item::Artifact(artifact, file, size)) => {
                let body = Body::wrap_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 20));
                client.upload_artifact(job, &artifact, body, size).await?;
            }
        }
    }
}
