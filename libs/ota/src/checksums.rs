//! The checksums that hawkBit advertises. A large artifact is read for them once, however many devices get it.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use futures_util::TryStreamExt;
use md5::{Digest as _, Md5};
use parking_lot::Mutex;
use relaylab_protocol::Digest;
use tokio::sync::OnceCell;

use crate::Setting;

const MOST_REMEMBERED: usize = 1024;

#[derive(Clone)]
pub(crate) struct Checksums {
    pub md5: String,
    pub sha1: String,
    pub sha256: String,
}

type Slot = Arc<OnceCell<Checksums>>;

#[derive(Default)]
pub struct ChecksumCache(Mutex<HashMap<(Digest, String), Slot>>);

pub(crate) async fn of(setting: &Setting, path: &str, size: u64) -> io::Result<Checksums> {
    let slot = {
        let mut slots = setting.checksums.0.lock();
        if slots.len() >= MOST_REMEMBERED {
            slots.clear();
        }
        slots.entry((setting.bundle, path.into())).or_default().clone()
    };
    let compute = async || {
        let (mut md5, mut sha1, mut sha256) =
            (Md5::new(), Context::new(&SHA1_FOR_LEGACY_USE_ONLY), Context::new(&SHA256));
        let mut chunks = setting.files.read(path, 0..size).await?;
        while let Some(chunk) = chunks.try_next().await? {
            md5.update(&chunk);
            sha1.update(&chunk);
            sha256.update(&chunk);
        }
        Ok(Checksums {
            md5: hex::encode(md5.finalize()),
            sha1: hex::encode(sha1.finish()),
            sha256: hex::encode(sha256.finish()),
        })
    };
    slot.get_or_try_init(compute).await.cloned()
}
