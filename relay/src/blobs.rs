//! Bundles and artifacts, stored under their SHA-256.

use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetOptions, GetResultPayload, ObjectStore, ObjectStoreExt};
use relaylab_protocol::{Digest, Hasher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use crate::StartError;

const READ_BYTES: usize = 256 << 10;
/// The smallest part that S3 takes.
const PART_BYTES: usize = 5 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Shelf {
    Bundles,
    Artifacts,
}

pub(crate) struct Blobs(Arc<dyn ObjectStore>);

/// A blob that is being written. Nothing shows under its name until [`Upload::finish`] has verified it.
pub(crate) struct Upload {
    writer: BufWriter,
    hasher: Hasher,
    digest: Digest,
}

fn location(shelf: Shelf, digest: Digest) -> Path {
    let shelf = match shelf {
        Shelf::Bundles => "bundles",
        Shelf::Artifacts => "artifacts",
    };
    Path::from_iter([shelf, &digest.to_string()])
}

impl Blobs {
    pub fn open(folder: &std::path::Path) -> Result<Self, StartError> {
        std::fs::create_dir_all(folder).map_err(StartError::file(folder))?;
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
    }

    pub fn upload(&self, shelf: Shelf, digest: Digest) -> Upload {
        let writer =
            BufWriter::with_capacity(self.0.clone(), location(shelf, digest), PART_BYTES).with_max_concurrency(2);
        Upload { writer, hasher: Hasher::default(), digest }
    }

    pub async fn size(&self, shelf: Shelf, digest: Digest) -> io::Result<u64> {
        Ok(self.0.head(&location(shelf, digest)).await?.size)
    }

    /// For a blocking thread.
    pub async fn blocking_reader(&self, shelf: Shelf, digest: Digest) -> io::Result<impl io::Read + Seek + use<>> {
        let about = self.0.head(&location(shelf, digest)).await?;
        let reader = object_store::buffered::BufReader::with_capacity(self.0.clone(), &about, 4096);
        Ok(tokio_util::io::SyncIoBridge::new(reader))
    }

    /// The bytes in `range`, or all of them, and how many they are.
    pub async fn read(
        &self,
        shelf: Shelf,
        digest: Digest,
        range: Option<Range<u64>>,
    ) -> io::Result<(u64, BoxStream<'static, io::Result<Bytes>>)> {
        if range.as_ref().is_some_and(Range::is_empty) {
            return Ok((0, futures_util::stream::empty().boxed()));
        }
        let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
        let blob = self.0.get_opts(&location(shelf, digest), options).await?;
        let length = blob.range.end - blob.range.start;
        let stream = match blob.payload {
            // The library's own stream hops to another thread for every 8 KiB.
            GetResultPayload::File(mut file, _) => {
                file.seek(SeekFrom::Start(blob.range.start))?;
                let capacity = READ_BYTES.min(length as usize).max(1);
                ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(length), capacity).boxed()
            }
            GetResultPayload::Stream(stream) => stream.map_err(io::Error::from).boxed(),
        };
        Ok((length, stream))
    }
}

impl Upload {
    pub fn size(&self) -> u64 {
        self.hasher.size()
    }

    pub async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        self.hasher.update(&bytes);
        Ok(self.writer.put(bytes).await?)
    }

    /// Makes the blob durable, unless its content is not what its name says.
    pub async fn finish(mut self) -> io::Result<bool> {
        let is_genuine = self.hasher.finish() == self.digest;
        if is_genuine {
            self.writer.shutdown().await?
        } else {
            self.writer.abort().await?
        }
        Ok(is_genuine)
    }
}
