//! The cache of bundles. Each is verified whenever it is unpacked, so nothing here needs to be durable.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use relaylab_client::{Client, ClientError};
use relaylab_pack::UnpackError;
use relaylab_protocol::{Digest, Manifest};

use crate::folders;
use crate::job::ActiveJob;

const MOST_BUNDLES: usize = 8;
/// For the bundles before the latest.
const MOST_BYTES: u64 = 256 << 20;

pub(crate) struct Cache<'a> {
    pub folder: &'a Path,
    pub digest: Digest,
}

impl Cache<'_> {
    fn path(&self) -> PathBuf {
        self.folder.join(self.digest.to_string())
    }

    /// Unpacks from the cache, calling `download` if the bundle is missing or damaged there.
    pub fn unpack(
        &self,
        target: &Path,
        arch: &str,
        download: impl Fn() -> Result<(), String>,
    ) -> Result<Manifest, String> {
        let mut downloads = 0;
        loop {
            if let Ok(file) = File::open(self.path()) {
                let _only_orders_eviction = file.set_modified(SystemTime::now());
                match unpack_afresh(file, self.digest, target, arch) {
                    Err(UnpackError::Damaged) if downloads < 2 => _ = fs::remove_file(self.path()),
                    unpacked => return unpacked.map_err(|error| format!("cannot unpack the bundle: {error}")),
                }
            } else if downloads == 2 {
                return Err(format!("cannot read {}", self.path().display()));
            }
            downloads += 1;
            download()?;
        }
    }

    /// Carries on where a broken transfer stopped.
    pub async fn download(&self, job: &ActiveJob) -> Result<(), String> {
        let partial = self.path().with_extension("part");
        let cannot_store = |error: io::Error| format!("cannot store the bundle in {}: {error}", self.folder.display());
        let file = File::create(&partial).map_err(cannot_store)?;
        let fetched = job.uplink.call(job.longest_pause(), |client| self.fetch_rest(client, &file)).await;
        let stored = fetched.map_err(|error| format!("cannot download the bundle: {error}"))?;
        let stored = stored.and_then(|()| fs::rename(&partial, self.path()));
        stored.inspect_err(|_| _ = fs::remove_file(&partial)).map_err(cannot_store)
    }

    async fn fetch_rest(&self, client: &Client, mut file: &File) -> Result<io::Result<()>, ClientError> {
        let offset = file.metadata().map_or(0, |metadata| metadata.len());
        let mut download = client.download_bundle(self.digest, offset).await?;
        let mut stored = Ok(());
        if offset > 0 && !download.is_partial() {
            stored = file.set_len(0).and_then(|()| io::Seek::rewind(&mut file));
        }
        while stored.is_ok()
            && let Some(chunk) = download.chunk().await?
        {
            stored = file.write_all(&chunk);
        }
        Ok(stored)
    }
}

/// Unpacks into `target`, with nothing left of what was there.
pub(crate) fn unpack_afresh(bundle: File, digest: Digest, target: &Path, arch: &str) -> Result<Manifest, UnpackError> {
    folders::remove(target)?;
    fs::create_dir_all(target)?;
    relaylab_pack::unpack(bundle, digest, target, arch)
}

/// Keeps the latest bundle, and as many before it as fit.
pub(crate) fn evict(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut bundles: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    bundles.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut bytes = 0;
    for (count, (metadata, path)) in bundles.iter().enumerate().skip(1) {
        bytes += metadata.len();
        if count >= MOST_BUNDLES || bytes > MOST_BYTES {
            let _tried_again_after_the_next_job = fs::remove_file(path);
        }
    }
}
