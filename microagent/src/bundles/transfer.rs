//! A bundle on its way from the relay, as a stream that carries on where a broken download stopped.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use relaylab_client::{Client, ClientError, Download};
use tokio::runtime::Handle;
use tokio_util::bytes::{Buf, Bytes};

use crate::job::ActiveJob;

pub(super) struct Transfer<'a> {
    job: &'a ActiveJob,
    runtime: &'a Handle,
    /// Gets all that arrives, for the cache.
    copy: File,
    copy_path: PathBuf,
    download: Cell<Option<Download>>,
    received: u64,
    unread: Bytes,
    end: Option<Result<(), String>>,
}

impl<'a> Transfer<'a> {
    pub fn begin(job: &'a ActiveJob, runtime: &'a Handle, copy_path: PathBuf) -> Result<Self, String> {
        let copy = File::create(&copy_path).map_err(|error| cannot_store(job, error))?;
        Ok(Self {
            job,
            runtime,
            copy,
            copy_path,
            download: Cell::new(None),
            received: 0,
            unread: Bytes::new(),
            end: None,
        })
    }

    /// Keeps the copy under this name, if one is given. Fails if the transfer did, as its reader saw only an early end.
    pub fn end(self, keep_as: Option<&Path>) -> Result<(), String> {
        drop(self.copy);
        let kept = keep_as.map_or(Ok(()), |path| fs::rename(&self.copy_path, path));
        _ = fs::remove_file(&self.copy_path);
        self.end.unwrap_or(Ok(())).and(kept.map_err(|error| cannot_store(self.job, error)))
    }

    fn receive(&mut self) -> Result<Option<Bytes>, String> {
        let next = self.job.uplink.call(self.job.longest_pause(), |client| self.next_chunk(client));
        let chunk = self.job.wait(self.runtime, next).ok_or("cancelled")?;
        let chunk = chunk.map_err(|error| format!("cannot download the bundle: {error}"))?;
        if let Some(chunk) = &chunk {
            self.copy.write_all(chunk).map_err(|error| cannot_store(self.job, error))?;
            self.received += chunk.len() as u64;
        }
        Ok(chunk)
    }

    async fn next_chunk(&self, client: &Client) -> Result<Option<Bytes>, ClientError> {
        let (mut download, mut repeated) = match self.download.take() {
            Some(download) => (download, 0),
            None => {
                let download = client.download_bundle(self.job.spool.job.bundle, self.received).await?;
                // A proxy may ignore the range.
                let repeated = if download.is_partial() { 0 } else { self.received };
                (download, repeated)
            }
        };
        while let Some(mut chunk) = download.chunk().await? {
            let skipped = repeated.min(chunk.len() as u64);
            chunk.advance(skipped as usize);
            repeated -= skipped;
            if !chunk.is_empty() {
                self.download.set(Some(download));
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }
}

impl Read for Transfer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.end.is_none() {
            match self.receive() {
                Ok(Some(chunk)) => self.unread = chunk,
                end => self.end = Some(end.map(drop)),
            }
        }
        (&mut self.unread).reader().read(buffer)
    }
}

fn cannot_store(job: &ActiveJob, error: io::Error) -> String {
    format!("cannot store the bundle in {}: {error}", job.folders.bundles.display())
}
