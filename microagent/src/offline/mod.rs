//! Runs a bundle with no relay, and writes a results file for `harness import`.

mod tally;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use relaylab_pack::{Bundle, FilterArguments, PropertyArguments};
use relaylab_protocol::*;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::control::Control;
use crate::execute::{self, Link};
use crate::folders::{self, Folders};
use crate::spool::{self, Note, Spool};
use crate::{AgentError, DeviceConfig, bundles};
use tally::Tally;

const CHUNK_BYTES: u64 = 192 << 10;

pub(crate) struct OfflineRun {
    pub bundle: PathBuf,
    pub results_file: PathBuf,
    pub device: DeviceConfig,
    pub properties: PropertyArguments,
    pub filter: FilterArguments,
}

/// Answers with the counts, or `None` if it was stopped. Running it again then carries on.
pub(crate) async fn run_offline(run: OfflineRun, stop: CancellationToken) -> Result<Option<Summary>, AgentError> {
    let bundle = Bundle::open(&run.bundle).map_err(|error| AgentError::Usage(error.to_string()))?;
    let settings = run.properties.settings(&bundle.manifest).map_err(AgentError::Usage)?;
    let filter = run.filter.checked(&bundle.manifest.units).map_err(AgentError::Usage)?;
    if !bundle.manifest.thresholds.is_empty() {
        eprintln!("The pack's thresholds are judged at import: a test that passes here may fail then.");
    }
    let folders = Folders::open(&run.device)?;
    let in_spool = || AgentError::file(&folders.spool);
    let (control, log_limit) = (Control::default(), run.device.spool_mb << 20);
    let header_path = folders.spool.join("header.json");
    let options = RunOptions { filter: filter.clone(), properties: settings.properties, ..RunOptions::default() };

    let spool = match Spool::recover(&folders.spool, log_limit, control.clone()).map_err(in_spool())? {
        Some(spool) if (spool.job.bundle, &spool.job.properties) == (bundle.digest, &options.properties) => spool,
        Some(_) => {
            let state = folders.state.display();
            return Err(AgentError::Usage(format!(
                "{state} holds another unfinished run; finish it, or remove that folder"
            )));
        }
        None if run.results_file.exists() => {
            let file = run.results_file.display();
            return Err(AgentError::Usage(format!(
                "{file} exists; remove it once it is imported, or choose another -o"
            )));
        }
        None => {
            let (import, job) = plan(&bundle, run.device.profile(), options);
            let write_header = || {
                let mut file = File::create(&header_path)?;
                write_line(&mut file, &ResultsLine::RelaylabResultsV1(Box::new(import)))?;
                file.sync_all()
            };
            write_header()
                .and_then(|()| Spool::create(&folders.spool, job, log_limit, control.clone()))
                .map_err(in_spool())?
        }
    };
    let (spool, units) = (Arc::new(spool), bundle.manifest.units.clone());
    let mut unmatched = UnmatchedNames::new(&filter, &units);
    let profile = run.device.profile();
    for (index, unit) in (0..).zip(&units).filter(|(_, unit)| bundle.manifest.obstacle(unit, &profile).is_some()) {
        unmatched.see(index, &unit.name, Status::Skipped);
    }
    let link = OfflineLink { bundle, secrets: settings.secrets };
    let executor = execute::spawn(spool.clone(), control.clone(), &folders, &run.device, link).map_err(in_spool())?;
    tokio::pin!(executor);
    if stop.run_until_cancelled(&mut executor).await.is_none() {
        control.halt();
        executor.await;
        return Ok(None);
    }
    let mut tally = Tally::new(&units, unmatched);
    export(&spool, &header_path, &run.results_file, &mut tally).map_err(AgentError::file(&run.results_file))?;
    let summary = tally.finish(&spool.position(|position| position.agenda.clone().into_tasks()));
    folders.clear();
    Ok(Some(summary))
}

fn plan(bundle: &Bundle, device: Profile, options: RunOptions) -> (Import, Job) {
    let units = &bundle.manifest.units;
    let tasks = options.filter.select(units).into_iter().map(|(unit, scope)| Task::first_attempt(unit, scope));
    // The relay skips the same units when it takes the import, by the same rule.
    let possible = tasks.clone().filter(|task| bundle.manifest.obstacle(&units[task.unit as usize], &device).is_none());
    let job = Job {
        id: Uuid::new_v4(),
        run: RunId(0),
        bundle: bundle.digest,
        role: DEVICE_ROLE.into(),
        roles: [(DEVICE_ROLE.into(), device.name.clone())].into(),
        properties: options.properties.clone(),
        has_secrets: true,
        unattended: true,
        tasks: Agenda::from_iter(possible).into_tasks(),
        open_ended: false,
        lease: Millis::default(),
    };
    let tasks = Agenda::from_iter(tasks).into_tasks();
    (Import { job: job.id, device, bundle: bundle.digest, manifest: bundle.manifest.clone(), options, tasks }, job)
}

fn export(spool: &Spool, header: &Path, target: &Path, tally: &mut Tally<'_>) -> io::Result<()> {
    let folder = std::path::absolute(target)?.parent().map(Path::to_owned).unwrap_or_default();
    let mut out = BufWriter::new(tempfile::Builder::new().make_in(&folder, |path| File::create_new(path))?);
    io::copy(&mut File::open(header)?, &mut out)?;
    let mut offset = 0;
    loop {
        let bytes = spool.read_lines(offset)?;
        if bytes.is_empty() {
            break;
        }
        offset += bytes.len() as u64;
        for line in spool::lines(&bytes) {
            match spool::parse_note(line) {
                Some(Note::Artifact { artifact, size }) => {
                    let file = File::open(spool.artifact_path(artifact.sha256))?;
                    write_line(&mut out, &ResultsLine::Artifact { artifact, size })?;
                    for _ in 0..size.div_ceil(CHUNK_BYTES) {
                        let mut chunk = Vec::new();
                        (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
                        write_line(&mut out, &ResultsLine::Chunk(Bytes(chunk)))?;
                    }
                }
                Some(_) => {}
                None => {
                    tally.count(&serde_json::from_slice(line)?);
                    out.write_all(&[line, b"\n"].concat())?;
                }
            }
        }
    }
    let mut file = out.into_inner()?;
    let digest = Digest::of_stream(io::BufReader::new(File::open(file.path())?))?;
    write_line(&mut file, &ResultsLine::RelaylabSha256(digest))?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    folders::sync_folder(&folder)
}

fn write_line(out: &mut impl Write, line: &ResultsLine) -> io::Result<()> {
    out.write_all(&[serde_json::to_vec(line)?, vec![b'\n']].concat())
}

struct OfflineLink {
    bundle: Bundle,
    secrets: Properties,
}

impl Link for OfflineLink {
    fn remote(&self) -> Option<crate::calls::Remote> {
        None
    }

    fn await_acceptance(&self) {}

    fn unpack(&self, folder: &Path) -> Result<Manifest, String> {
        let unpack =
            || bundles::unpack_afresh(self.bundle.reader()?, self.bundle.digest, folder, crate::platform::ARCH);
        unpack().map_err(|error| format!("cannot unpack the bundle: {error}"))
    }

    fn secrets(&self) -> Result<Properties, String> {
        Ok(self.secrets.clone())
    }

    fn grant(&self, _: u32) -> Vec<Task> {
        Vec::new()
    }

    fn await_delivery(&self, _: Duration) {}
}
