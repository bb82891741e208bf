//! Reads bundles, which may come from anyone who can start a run.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Component, Path};

use relaylab_protocol::{Digest, Manifest, check_name, limits};

use crate::hashing::{BLOCK_BYTES, Hashing};

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("it is not a bundle ({0}); `harness bundle` makes one")]
    NotABundle(String),
    #[error("the bundle has format {0}, which this version cannot read; upgrade it")]
    UnknownFormat(u32),
    #[error("the bundle's entry {0:?} is not a plain file inside the bundle's folder")]
    UnsafeEntry(String),
    #[error("the bundle has more than 500000 files")]
    TooManyFiles,
    #[error("the bundle is damaged: its content does not match its SHA-256")]
    Damaged,
    #[error("the pack has files for {known} under [arch], and none for {arch}")]
    NoFilesForArch { arch: String, known: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// How many of a bundle's first bytes [`read_manifest`] needs, once `head` is long enough to tell.
pub fn manifest_end(head: &[u8]) -> Option<usize> {
    const HEADER_BYTES: usize = 512;
    let size = tar::Header::from_byte_slice(head.get(..HEADER_BYTES)?).entry_size().unwrap_or(0);
    Some(HEADER_BYTES + size.min(limits::MANIFEST_BYTES) as usize)
}

/// Reads the manifest from the start of a bundle.
pub fn read_manifest(bundle: impl Read) -> Result<Manifest, UnpackError> {
    first_entry(&mut tar::Archive::new(bundle).entries()?)
}

fn first_entry(entries: &mut tar::Entries<'_, impl Read>) -> Result<Manifest, UnpackError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }

    let is_manifest = |entry: &tar::Entry<'_, _>| *entry.path_bytes() == *Manifest::PATH.as_bytes();
    let entry = entries.next().and_then(Result::ok).filter(is_manifest);
    let entry = entry.ok_or_else(|| UnpackError::NotABundle("it does not start with a manifest".into()))?;
    let mut json = Vec::new();
    entry.take(limits::MANIFEST_BYTES).read_to_end(&mut json)?;
    match serde_json::from_slice::<Manifest>(&json) {
        Ok(manifest) if manifest.format == Manifest::FORMAT => {
            check_name("pack's name", &manifest.name).map_err(UnpackError::NotABundle)?;
            Ok(manifest)
        }
        Ok(manifest) => Err(UnpackError::UnknownFormat(manifest.format)),
        Err(error) => Err(match serde_json::from_slice::<Versioned>(&json) {
            Ok(Versioned { format }) if format != Manifest::FORMAT => UnpackError::UnknownFormat(format),
            _ => UnpackError::NotABundle(format!("its manifest cannot be read: {error}")),
        }),
    }
}

/// Where the bytes of each file are in a bundle.
pub fn index(bundle: impl Read + io::Seek) -> io::Result<HashMap<String, Range<u64>>> {
    let mut archive = tar::Archive::new(bundle);
    let place = |entry: tar::Entry<'_, _>| {
        let start = entry.raw_file_position();
        (String::from_utf8_lossy(&entry.path_bytes()).into(), start..start.saturating_add(entry.size()))
    };
    archive.entries_with_seek()?.take(limits::FILES_PER_BUNDLE + 1).map(|entry| entry.map(place)).collect()
}

/// Unpacks into an empty folder, with the files for `arch` laid over the rest, and verifies the digest.
/// Only plain files are made, so no entry can redirect a later one.
pub fn unpack(bundle: impl Read, digest: Digest, folder: &Path, arch: &str) -> Result<Manifest, UnpackError> {
    let mut reader = BufReader::with_capacity(BLOCK_BYTES, Hashing::new(bundle)?);
    let unpacked = unpack_entries(&mut reader, folder, arch);
    io::copy(&mut reader, &mut io::sink())?;
    if reader.into_inner().finish().1.finish() == digest { unpacked } else { Err(UnpackError::Damaged) }
}

fn unpack_entries(bundle: impl Read, folder: &Path, arch: &str) -> Result<Manifest, UnpackError> {
    let mut archive = tar::Archive::new(bundle);
    let mut entries = archive.entries()?;
    let manifest = first_entry(&mut entries)?;
    let overlay = manifest.arch.get(arch);
    if overlay.is_none() && !manifest.arch.is_empty() {
        let known = manifest.arch.keys().cloned().collect::<Vec<_>>().join(", ");
        return Err(UnpackError::NoFilesForArch { arch: arch.into(), known });
    }
    let mut made_folder = folder.to_owned();
    for (count, entry) in entries.enumerate() {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || entry.header().entry_type() != tar::EntryType::Regular {
            return Err(UnpackError::UnsafeEntry(path.display().to_string()));
        }
        if count == limits::FILES_PER_BUNDLE {
            return Err(UnpackError::TooManyFiles);
        }
        let overlaid = overlay.and_then(|overlay| path.strip_prefix(overlay).ok());
        if overlaid.is_none() && manifest.arch.values().any(|other| path.starts_with(other)) {
            continue;
        }
        let target = folder.join(overlaid.unwrap_or(&path));
        if let Some(parent) = target.parent().filter(|parent| *parent != made_folder) {
            fs::create_dir_all(parent)?;
            made_folder = parent.into();
        }
        // The architecture's file wins, whichever of the two comes first.
        if overlay.is_some() && target.exists() {
            match overlaid {
                Some(_) => fs::remove_file(&target)?,
                None => continue,
            }
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, entry.header().mode()? & 0o755 | 0o600);
        let mut file = io::BufWriter::with_capacity(64 << 10, options.write(true).create_new(true).open(target)?);
        if io::copy(&mut entry, &mut file)? != entry.size() {
            return Err(UnpackError::NotABundle("it is cut short".into()));
        }
        io::Write::flush(&mut file)?;
    }
    Ok(manifest)
}
