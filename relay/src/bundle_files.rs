//! Single files of stored bundles, for those who cannot unpack one: browsers, and the readers of instructions.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::TryStreamExt;
use relaylab_protocol::Digest;

use crate::blobs::{Blobs, Shelf};
use crate::memo::Memo;

/// Where each file's bytes are in its bundle.
type Index = HashMap<String, Range<u64>>;

#[derive(Default)]
pub(crate) struct BundleFiles(Memo<Digest, Index>);

impl BundleFiles {
    pub async fn locate(&self, blobs: &Blobs, bundle: Digest, path: &str) -> io::Result<Option<Range<u64>>> {
        let index = match self.0.get(&bundle) {
            Some(index) => index,
            None => {
                let reader = blobs.blocking_reader(Shelf::Bundles, bundle).await?;
                let index = tokio::task::spawn_blocking(move || relaylab_pack::index(reader)).await??;
                let bytes = index.keys().map(|name| name.len() + size_of::<(String, Range<u64>)>()).sum();
                self.0.put(bundle, Arc::new(index), bytes)
            }
        };
        Ok(index.get(path).cloned())
    }

    /// `None` if the file is missing or longer than `limit`.
    pub async fn read(&self, blobs: &Blobs, bundle: Digest, path: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let range = self.locate(blobs, bundle, path).await?.filter(|range| range.end - range.start <= limit);
        let Some(range) = range else { return Ok(None) };
        let (_, stream) = blobs.read(Shelf::Bundles, bundle, Some(range)).await?;
        Ok(Some(stream.try_collect::<Vec<_>>().await?.concat()))
    }
}
