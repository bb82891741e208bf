//! Writes a MIDlet suite's descriptor from its JAR's manifest.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use relaylab_servers::Files;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::midp;
use crate::offer::{Offer, read, size_of};

pub(crate) const FILE_NAME: &str = "app.jad";
const LARGEST_JAR: u64 = 64 << 20;
const LARGEST_PART: u64 = 1 << 20;
const DER_SEQUENCE: u8 = 0x30;

pub(crate) struct Descriptor {
    manifest: Vec<(String, String)>,
    signature: Option<Vec<u8>>,
    certificates: Vec<Vec<u8>>,
}

impl Descriptor {
    pub async fn read(
        files: &dyn Files,
        jar: &str,
        signature: Option<&str>,
        certificates: &[&str],
    ) -> io::Result<Self> {
        let whole = async |path: &str, limit: u64| match size_of(files, path).await? {
            size if size > limit => Err(io::Error::other(format!("{path} is larger than {} MiB", limit >> 20))),
            size => read(files, path, 0..size).await,
        };
        let unreadable = |error| {
            io::Error::other(format!("its manifest cannot be read ({error}); `bare = true` offers it as it is"))
        };
        let mut archive = zip::ZipArchive::new(io::Cursor::new(whole(jar, LARGEST_JAR).await?)).map_err(unreadable)?;
        let mut manifest = Vec::new();
        archive.by_name("META-INF/MANIFEST.MF").map_err(unreadable)?.take(LARGEST_PART).read_to_end(&mut manifest)?;
        let mut descriptor = Self { manifest: main_attributes(&manifest), signature: None, certificates: Vec::new() };
        if let Some(path) = signature {
            descriptor.signature = Some(whole(path, LARGEST_PART).await?);
        }
        for path in certificates {
            let bytes = whole(path, LARGEST_PART).await?;
            let chain: Vec<_> = CertificateDer::pem_slice_iter(&bytes).flatten().map(|der| der.to_vec()).collect();
            match (chain.is_empty(), bytes.first()) {
                (false, _) => descriptor.certificates.extend(chain),
                (true, Some(&DER_SEQUENCE)) => descriptor.certificates.push(bytes),
                (true, _) => return Err(io::Error::other(format!("{path} holds no certificate, as PEM or DER"))),
            }
        }
        Ok(descriptor)
    }

    pub fn write(&self, offer: &Offer, origin: &str) -> String {
        let is_midlets =
            |(name, _): &&(String, String)| name.starts_with("MIDlet-") || name.starts_with("MicroEdition-");
        let mut written: Vec<_> = self.manifest.iter().filter(is_midlets).cloned().collect();
        written.extend([
            ("MIDlet-Jar-URL".into(), offer.url(origin, offer.file_name())),
            ("MIDlet-Jar-Size".into(), offer.advertised_size().to_string()),
            ("MIDlet-Install-Notify".into(), offer.url(origin, midp::INSTALLED)),
            ("MIDlet-Delete-Notify".into(), offer.url(origin, midp::DELETED)),
        ]);
        if let Some(mut signature) = self.signature.clone() {
            signature.last_mut().into_iter().for_each(|last| *last ^= u8::from(offer.spec.faults.wrong_signature));
            written.push(("MIDlet-Jar-RSA-SHA1".into(), BASE64_STANDARD.encode(signature)));
        }
        let chain = (1..).zip(&self.certificates);
        written
            .extend(chain.map(|(number, der)| (format!("MIDlet-Certificate-1-{number}"), BASE64_STANDARD.encode(der))));
        written.extend(offer.spec.attributes.clone());
        // Of two with one name the later counts, and an empty one is left out.
        let last: std::collections::BTreeMap<_, _> = written.into_iter().collect();
        last.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}\r\n")).collect()
    }
}

/// Lines fold at 72 bytes, perhaps inside a character, so they are joined before they are decoded.
fn main_attributes(manifest: &[u8]) -> Vec<(String, String)> {
    let mut lines: Vec<Vec<u8>> = Vec::new();
    // A line ends with CR LF, or with either alone.
    let pieces = manifest.split(|byte| *byte == b'\n').map(|piece| piece.strip_suffix(b"\r").unwrap_or(piece));
    for line in pieces.flat_map(|piece| piece.split(|byte| *byte == b'\r')) {
        match (line, lines.last_mut()) {
            ([], _) => break,
            ([b' ', rest @ ..], Some(last)) => last.extend(rest),
            _ => lines.push(line.into()),
        }
    }
    let attribute = |line: &Vec<u8>| {
        let line = String::from_utf8_lossy(line);
        line.trim_start_matches('\u{feff}').split_once(':').map(|(name, value)| (name.into(), value.trim().into()))
    };
    lines.iter().filter_map(attribute).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifests_folded_lines_are_joined_and_its_later_sections_left_out() {
        let manifest = b"MIDlet-Name: Caf\xc3\r\n \xa9 menu\r\nMIDlet-Version:1.0 \n\r\nName: other\r\n";
        let expected = [("MIDlet-Name", "Café menu"), ("MIDlet-Version", "1.0")];
        assert_eq!(main_attributes(manifest), expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
}
