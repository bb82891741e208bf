//! The files that a command writes about a run.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use relaylab_client::Client;
use relaylab_protocol::{Artifact, Hasher};
use relaylab_report::{Extras, Report};

use crate::failure::Failure;
use crate::{overwriting, terminal};

type Format = fn(&Report, &Extras, &mut dyn Write) -> io::Result<()>;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports (`-` is standard output)")]
pub struct Reports {
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a summary as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write one self-contained page with the device-by-test matrix
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a table of results and measurements, safe to open in a spreadsheet
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Download the run's artifacts into this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

impl Reports {
    fn files(&self) -> impl Iterator<Item = (&Path, Format)> {
        let formats: [(_, Format); _] = [
            (&self.json, |report, _, out| relaylab_report::write_json(report, out)),
            (&self.junit, |report, _, out| relaylab_report::write_junit(report, out)),
            (&self.markdown, |report, _, out| relaylab_report::write_markdown(report, out)),
            (&self.html, relaylab_report::write_html),
            (&self.csv, |report, _, out| relaylab_report::benchmark::write_csv(report, out)),
        ];
        formats.into_iter().filter_map(|(path, format)| Some((path.as_deref()?, format)))
    }

    pub fn are_wanted(&self) -> bool {
        self.files().next().is_some() || self.artifacts.is_some()
    }

    pub fn prepare(&self, inputs: &[&Path]) -> Result<(), Failure> {
        prepare_files(&Vec::from_iter(self.files().map(|(path, _)| path)), inputs)
    }

    pub async fn write(&self, client: &Client, report: &Report) -> Result<(), Failure> {
        let extras = if self.html.is_some() { gather_extras(client, report).await? } else { Extras::default() };
        for (path, format) in self.files() {
            let write = || {
                let out: Box<dyn Write> =
                    if is_stdout(path) { Box::new(io::stdout()) } else { Box::new(File::create(path)?) };
                let mut out = BufWriter::new(out);
                format(report, &extras, &mut out).and_then(|()| out.flush())
            };
            write().map_err(|error| Failure::Lab(format!("cannot write {}: {error}", path.display())))?;
        }
        if let Some(folder) = &self.artifacts {
            for artifact in &report.ledger.artifacts {
                download(client, artifact, &folder.join(relative_path(artifact))).await?;
            }
        }
        Ok(())
    }
}

/// Finds a bad path before the run and not after it, and leaves no earlier run's report to be taken for this one's.
pub fn prepare_files(paths: &[&Path], inputs: &[&Path]) -> Result<(), Failure> {
    overwriting::refuse_clashes(paths.iter().copied().filter(|path| !is_stdout(path)), inputs)?;
    for path in paths {
        let prepare = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            match path.symlink_metadata() {
                // A pipe's reader would take its closing for the end of the report.
                Ok(existing) if !existing.is_file() && !existing.is_dir() && !path.is_file() => Ok(()),
                Ok(existing) if existing.is_symlink() => File::create(path).map(drop),
                _ => File::create(path).and_then(|_| fs::remove_file(path).or(Ok(()))),
            }
        };
        if !is_stdout(path) {
            prepare().map_err(Failure::file("write", path))?;
        } else if terminal::leave_stdout_to_others() {
            return Err(Failure::usage("only one report can go to standard output"));
        }
    }
    Ok(())
}

/// What the HTML report shows beyond the run's feed.
async fn gather_extras(client: &Client, report: &Report) -> Result<Extras, Failure> {
    let mut extras = Extras::default();
    for query in Extras::histories_wanted(report) {
        extras.histories.push(client.history(&query).await?);
    }
    for artifact in Extras::pictures_wanted(report) {
        let (mut download, mut bytes) = (client.download_artifact(artifact.sha256).await?, Vec::new());
        while let Some(chunk) = download.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        extras.add_picture(artifact, &bytes);
    }
    Ok(extras)
}

/// `DEVICE/UNIT/NAME`. A device chose the name, so no part of it may lead out of the folder.
pub fn relative_path(artifact: &Artifact) -> PathBuf {
    let attempt = if artifact.attempt > 1 { format!("attempt-{}", artifact.attempt) } else { String::new() };
    let parts =
        [&artifact.device, &artifact.unit, &attempt, &artifact.name].into_iter().flat_map(|text| text.split('/'));
    let safe = |part: &str| match part {
        "." | ".." => "_".into(),
        _ => part.replace(|c: char| c.is_control() || matches!(c, '\\' | ':'), "_"),
    };
    parts.filter(|part| !part.is_empty()).map(safe).collect()
}

async fn download(client: &Client, artifact: &Artifact, path: &Path) -> Result<(), Failure> {
    let create = || path.parent().map(fs::create_dir_all).transpose().and_then(|_| File::create(path));
    let mut file = create().map_err(Failure::file("write", path))?;
    let (mut download, mut hasher) = (client.download_artifact(artifact.sha256).await?, Hasher::default());
    while let Some(chunk) = download.chunk().await? {
        hasher.update(&chunk);
        file.write_all(&chunk).map_err(Failure::file("write", path))?;
    }
    match hasher.finish() == artifact.sha256 {
        true => Ok(()),
        false => Err(Failure::Lab(format!("{} arrived damaged; download it again", path.display()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_artifacts_name_cannot_lead_out_of_the_folder() {
        let sha256 = relaylab_protocol::Digest::of(b"");
        let artifact = Artifact {
            device: "tv".into(),
            unit: "../u".into(),
            attempt: 2,
            name: "/../etc/x".into(),
            sha256,
            size: 0,
        };
        assert_eq!(relative_path(&artifact), Path::new("tv/_/u/attempt-2/_/etc/x"));
    }
}
