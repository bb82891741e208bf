//! Encrypts a run's secret properties, so that they survive a restart without being in the database or its dumps.

use std::io;
use std::path::PathBuf;

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use relaylab_protocol::{Digest, Properties};

use crate::private_file;

pub(crate) const KEY_FILE: &str = "secrets.key";

pub(crate) struct Vault {
    key_file: PathBuf,
}

impl Vault {
    /// The key is made when the first secret arrives.
    pub fn new(key_file: PathBuf) -> Self {
        Self { key_file }
    }

    /// Tells keys apart without giving them away.
    pub fn fingerprint(&self) -> io::Result<Digest> {
        Ok(Digest::of(&self.key_bytes()?))
    }

    fn key_bytes(&self) -> io::Result<Vec<u8>> {
        private_file::read_or_create(&self.key_file, || random::<32>().map(Vec::from))
    }

    fn key(&self) -> io::Result<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.key_bytes()?).map(LessSafeKey::new).map_err(|_| self.wrong_key())
    }

    fn wrong_key(&self) -> io::Error {
        io::Error::other(format!(
            "{} is not the key that the secrets were stored with; start the run again",
            self.key_file.display()
        ))
    }

    pub fn seal(&self, secrets: &Properties) -> io::Result<Vec<u8>> {
        let nonce = random::<NONCE_LEN>()?;
        let mut sealed = serde_json::to_vec(secrets)?;
        let sealing =
            self.key()?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed);
        sealing.map_err(|_| self.wrong_key())?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub fn open(&self, mut sealed: Vec<u8>) -> io::Result<Properties> {
        let (nonce, body) = sealed.split_first_chunk_mut::<NONCE_LEN>().ok_or_else(|| self.wrong_key())?;
        let plain = self.key()?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), body);
        Ok(serde_json::from_slice(plain.map_err(|_| self.wrong_key())?)?)
    }
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
