//! The cache of bundles. Each is verified whenever it is unpacked, so nothing here needs to be durable.

mod transfer;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use relaylab_pack::UnpackError;
use relaylab_protocol::{Digest, Manifest};
use tokio::runtime::Handle;

use crate::folders;
use crate::job::ActiveJob;
use transfer::Transfer;

const MOST_BUNDLES: usize = 8;
/// For the bundles before the latest.
const MOST_BYTES: u64 = 256 << 20;
const MOST_DOWNLOADS: usize = 2;

/// Unpacks the job's bundle from the cache or, if it is missing or damaged there, as it arrives from the relay.
pub(crate) fn unpack(job: &ActiveJob, runtime: &Handle, target: &Path, arch: &str) -> Result<Manifest, String> {
    let (folder, digest) = (&job.folders.bundles, job.spool.job.bundle);
    let cached = folder.join(digest.to_string());
    let cannot_unpack = |error: UnpackError| format!("cannot unpack the bundle: {error}");
    if let Ok(file) = File::open(&cached) {
        let _only_orders_eviction = file.set_modified(SystemTime::now());
        match unpack_afresh(file, digest, target, arch) {
            Err(UnpackError::Damaged) => _ = fs::remove_file(&cached),
            unpacked => return unpacked.map_err(cannot_unpack),
        }
    }
    for _ in 0..MOST_DOWNLOADS {
        let mut transfer = Transfer::begin(job, runtime, cached.with_extension("part"))?;
        let unpacked = unpack_afresh(&mut transfer, digest, target, arch);
        transfer.end(unpacked.is_ok().then_some(&cached))?;
        if !matches!(unpacked, Err(UnpackError::Damaged)) {
            return unpacked.map_err(cannot_unpack);
        }
    }
    Err(cannot_unpack(UnpackError::Damaged))
}

/// Unpacks into `target`, with nothing left of what was there.
pub(crate) fn unpack_afresh(
    bundle: impl Read,
    digest: Digest,
    target: &Path,
    arch: &str,
) -> Result<Manifest, UnpackError> {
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

#[test]
fn the_cache_keeps_the_latest_bundle_and_as_many_before_it_as_fit() {
    let kept_of = |sizes: &[u64]| {
        let folder = tempfile::tempdir().unwrap();
        for (age, size) in (0..).zip(sizes) {
            let file = File::create(folder.path().join(age.to_string())).unwrap();
            file.set_len(*size).unwrap();
            file.set_modified(SystemTime::now() - std::time::Duration::from_hours(age)).unwrap();
        }
        evict(folder.path());
        (0..sizes.len()).filter(|age| folder.path().join(age.to_string()).exists()).collect::<Vec<_>>()
    };
    assert_eq!(kept_of(&[1; 10]), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(kept_of(&[1 << 30, 255 << 20, 1 << 20, 1]), [0, 1, 2]);
}
