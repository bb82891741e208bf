//! Bundles and artifacts, stored under their SHA-256.

mod s3;

use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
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
use crate::store::{NameLab, Store};

const READ_BYTES: usize = 256 << 10;
/// The smallest part that S3 takes.
const PART_BYTES: usize = 5 << 20;

/// The folder of the marks by which labs know their own storage.
const MARKS: &str = "labs";

/// Where a lab's bundles and artifacts are.
#[derive(Clone, Debug)]
pub enum BlobStorage {
    Folder(PathBuf),
    /// `s3://BUCKET/PREFIX`; the `AWS_` variables say the rest.
    S3(url::Url),
}

impl std::str::FromStr for BlobStorage {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if !text.contains("://") && !text.to_lowercase().starts_with("s3:") {
            return Ok(Self::Folder(text.into()));
        }
        let url = url::Url::parse(text).ok().filter(|url| url.scheme() == "s3" && url.has_host());
        url.map(Self::S3).ok_or("write a folder, or s3://BUCKET/PREFIX with the server's address in AWS_ENDPOINT_URL")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shelf {
    Bundles,
    Artifacts,
}

impl Shelf {
    pub const ALL: [Self; 2] = [Self::Bundles, Self::Artifacts];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bundles => "bundles",
            Self::Artifacts => "artifacts",
        }
    }
}

impl std::str::FromStr for Shelf {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|shelf| shelf.as_str() == text).ok_or_else(|| format!("the shelf {text}"))
    }
}

pub(crate) struct Blobs(Arc<dyn ObjectStore>);

/// A blob that is being written. Nothing shows under its name until [`Upload::finish`] has verified it.
pub(crate) struct Upload {
    writer: BufWriter,
    hasher: Hasher,
    digest: Digest,
}

fn location(shelf: Shelf, digest: Digest) -> Path {
    Path::from_iter([shelf.as_str(), &digest.to_string()])
}

impl Blobs {
    pub fn open(storage: &BlobStorage) -> Result<Self, StartError> {
        match storage {
            BlobStorage::Folder(folder) => {
                std::fs::create_dir_all(folder).map_err(StartError::file(folder))?;
                Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
            }
            BlobStorage::S3(url) => Ok(Self(s3::open(url)?)),
        }
    }

    /// Makes sure that this is the storage that the database speaks of, and that it can be reached.
    pub async fn match_with(&self, store: &Store) -> Result<(), StartError> {
        if let Some(name) = store.lab_name().await? {
            return self.check_mark(&name).await;
        }
        let own = uuid::Uuid::new_v4().to_string();
        self.mark(&own).await?;
        let name = store.write(NameLab(own.clone())).await?;
        if name != own {
            self.0.delete(&Path::from_iter([MARKS, &own])).await?;
        }
        self.check_mark(&name).await
    }

    pub async fn mark(&self, lab: &str) -> object_store::Result<()> {
        self.0.put(&Path::from_iter([MARKS, lab]), "A Relaylab lab keeps its files here.\n".into()).await.map(drop)
    }

    pub async fn check_mark(&self, lab: &str) -> Result<(), StartError> {
        match self.0.head(&Path::from_iter([MARKS, lab])).await {
            Err(object_store::Error::NotFound { .. }) => Err(StartError::ForeignBlobs(format!("{MARKS}/{lab}"))),
            found => Ok(found.map(drop)?),
        }
    }

    /// Whether several labs have marked this storage. A blob that one does not need may then be another's.
    pub async fn has_several_labs(&self) -> io::Result<bool> {
        Ok(self.0.list_with_delimiter(Some(&MARKS.into())).await?.objects.len() > 1)
    }

    pub async fn delete(&self, shelf: Shelf, digest: Digest) -> io::Result<()> {
        match self.0.delete(&location(shelf, digest)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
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
        let reader = object_store::buffered::BufReader::with_capacity(self.0.clone(), &about, 64 << 10);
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
