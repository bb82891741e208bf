//! Archives a pack. The same pack always gives the same bytes, so an unchanged pack is never sent twice.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use relaylab_protocol::{Digest, Manifest};

use crate::hashing::{BLOCK_BYTES, Hashing};
use crate::unpack::{UnpackError, read_manifest};
use crate::{Pack, PackFile};

/// A tar archive whose first entry is the manifest.
#[derive(Debug)]
pub struct Bundle {
    pub manifest: Manifest,
    pub digest: Digest,
    pub size: u64,
    file: File,
}

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("cannot add {path} to the bundle: {source}")]
    Add { path: PathBuf, source: io::Error },
    #[error("cannot write the bundle: {0}; check the space in the temporary folder (TMPDIR)")]
    Write(#[from] io::Error),
    #[error("{path}: {source}")]
    Open { path: PathBuf, source: UnpackError },
}

impl Pack {
    pub fn bundle(self) -> Result<Bundle, BundleError> {
        let hashing = Hashing::new(tempfile::tempfile()?)?;
        let mut archive = tar::Builder::new(BufWriter::with_capacity(BLOCK_BYTES, hashing));
        let manifest = serde_json::to_vec(&self.manifest).map_err(io::Error::from)?;
        archive.append_data(&mut header(manifest.len() as u64, false), Manifest::PATH, &manifest[..])?;
        for file in &self.files {
            append(&mut archive, file).map_err(|source| BundleError::Add { path: file.source.clone(), source })?;
        }
        let (file, hasher) = archive.into_inner()?.into_inner().map_err(io::Error::from)?.finish();
        Ok(Bundle { manifest: self.manifest, size: hasher.size(), digest: hasher.finish(), file })
    }
}

impl Bundle {
    /// Opens a file that `harness bundle` wrote.
    pub fn open(path: &Path) -> Result<Self, BundleError> {
        let open = || {
            let mut file = File::open(path)?;
            let manifest = read_manifest(&file)?;
            file.rewind()?;
            let digest = Digest::of_stream(BufReader::with_capacity(BLOCK_BYTES, &file))?;
            Ok(Self { manifest, digest, size: file.stream_position()?, file })
        };
        open().map_err(|source| BundleError::Open { path: path.into(), source })
    }

    /// The archive, from its start. Readers share one position, so use one at a time.
    pub fn reader(&self) -> io::Result<File> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(file)
    }
}

fn append(archive: &mut tar::Builder<impl Write>, file: &PackFile) -> io::Result<()> {
    let source = File::open(&file.source)?;
    let size = source.metadata()?.len();
    let mut contents = BufReader::with_capacity(size.min(BLOCK_BYTES as u64) as usize, source).take(size);
    archive.append_data(&mut header(size, file.executable), &file.name, &mut contents)?;
    if contents.limit() > 0 { Err(io::Error::other("it changed while it was being read")) } else { Ok(()) }
}

fn header(size: u64, executable: bool) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(if executable { 0o755 } else { 0o644 });
    header
}
