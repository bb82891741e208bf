//! Hashes a stream as it passes. That takes as long as reading and writing it together, so it has a thread of its own.

use std::io::{self, Read, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use relaylab_protocol::Hasher;

/// What callers should buffer, so that the threads seldom wait for each other.
pub(crate) const BLOCK_BYTES: usize = 128 << 10;
const BLOCKS_AHEAD: usize = 8;

pub(crate) struct Hashing<T> {
    inner: T,
    blocks: SyncSender<Vec<u8>>,
    hasher: JoinHandle<Hasher>,
}

impl<T> Hashing<T> {
    pub fn new(inner: T) -> io::Result<Self> {
        let (blocks, waiting) = sync_channel::<Vec<u8>>(BLOCKS_AHEAD);
        let hasher = std::thread::Builder::new().name("hasher".into()).spawn(move || {
            let mut hasher = Hasher::default();
            waiting.into_iter().for_each(|block| hasher.update(&block));
            hasher
        })?;
        Ok(Self { inner, blocks, hasher })
    }

    pub fn finish(self) -> (T, Hasher) {
        drop(self.blocks);
        (self.inner, self.hasher.join().expect("hashing cannot fail"))
    }

    fn hash(&self, bytes: &[u8]) {
        self.blocks.send(bytes.into()).expect("the hasher outlives its sender");
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let block = &bytes[..bytes.len().min(BLOCK_BYTES)];
        self.inner.write(block).inspect(|&written| self.hash(&block[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&read| self.hash(&buffer[..read]))
    }
}
