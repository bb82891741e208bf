//! A small MIDP 2.0 installer, which can be given one flaw, and suites for it.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use relaylab_protocol::Digest;
use zip::write::SimpleFileOptions;

use super::http::{Reply, call};

/// The start of a DER sequence, which is all that the relay looks at.
pub const CERTIFICATE: &[u8] = b"\x30\x07trusted";
const IDENTITY: [&str; 3] = ["MIDlet-Name", "MIDlet-Vendor", "MIDlet-Version"];
const FREE_BYTES: u64 = 1 << 20;

type Attributes = BTreeMap<String, String>;

pub fn jar(version: &str) -> Vec<u8> {
    let manifest = format!(
        "MIDlet-Name: Clock\r\nMIDlet-Vendor: Example\r\nMIDlet-Version: {version}\r\nMIDlet-1: Clock,,Clock\r\n\
         MicroEdition-Profile: MIDP-2.0\r\nMicroEdition-Configuration: CLDC-1.1\r\n"
    );
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [("META-INF/MANIFEST.MF", manifest.as_bytes()), ("Clock.class", &[0xca; 4000])] {
        archive
            .start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A digest stands in for RSA, since the relay only carries a signature.
pub fn signature(jar: &[u8]) -> Vec<u8> {
    Digest::of(jar).to_string().into()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    DeletesSilently,
    HasNoPasswords,
    FollowsNoRedirect,
    IgnoresDataSize,
    MissesACut,
    IgnoresSize,
    IgnoresManifest,
    AcceptsAnyDescriptor,
    IgnoresChecksums,
    IgnoresMediaType,
    IgnoresProfile,
    IgnoresSignature,
    ForgetsTrust,
    GrantsAnything,
    RequiresOptionalPermissions,
    IgnoresPush,
    RefusesUpgrades,
    DowngradesUnasked,
    NeedsADescriptor,
}

pub struct Installer {
    pub flaw: Option<Flaw>,
    /// While a suite is installed, this file holds its version, and `signed` or `unsigned`.
    pub suite: PathBuf,
}

impl Installer {
    /// Its user signs in when asked, and declines a downgrade.
    pub fn open(&self, url: &str, then_delete: bool) {
        let reply = self.fetch(url);
        if reply.header("content-type") != Some("text/vnd.sun.j2me.app-descriptor") {
            if let Some(manifest) = self.unpack(&reply.body).filter(|_| !self.has(Flaw::NeedsADescriptor)) {
                self.keep(&manifest["MIDlet-Version"], false);
            }
            return;
        }
        let jad = attributes(&reply.body);
        let notify = |address: &str, text: &str| assert_eq!(call("POST", &jad[address], None, text).status, 200);
        notify("MIDlet-Install-Notify", self.install(&jad).err().unwrap_or("900 Success"));
        if then_delete {
            std::fs::remove_file(&self.suite).unwrap();
            if !self.has(Flaw::DeletesSilently) {
                notify("MIDlet-Delete-Notify", "912 Deletion Notification");
            }
        }
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn fetch(&self, url: &str) -> Reply {
        let mut reply = call("GET", url, None, "");
        // A flawed one forgets the password after the descriptor.
        let knows_password = !self.has(Flaw::HasNoPasswords) || url.ends_with(".jad");
        if reply.status == 401 && reply.header("www-authenticate").unwrap().starts_with("Basic ") && knows_password {
            reply = call("GET", url, Some(&format!("Basic {}", BASE64_STANDARD.encode("tester:open-sesame"))), "");
        }
        match reply.header("location").filter(|_| !self.has(Flaw::FollowsNoRedirect)) {
            Some(moved) => self.fetch(moved),
            None => reply,
        }
    }

    fn install(&self, jad: &Attributes) -> Result<(), &'static str> {
        let check = |holds: bool, unless: Flaw, report| if holds || self.has(unless) { Ok(()) } else { Err(report) };
        let value = |name: &str| jad.get(name).map_or("", String::as_str);
        let is_complete = IDENTITY.iter().all(|name| jad.contains_key(*name));
        check(is_complete, Flaw::AcceptsAnyDescriptor, "906 Invalid Descriptor")?;
        let is_supported = value("MicroEdition-Profile") == "MIDP-2.0";
        check(is_supported, Flaw::IgnoresProfile, "908 Incompatible Configuration or Profile")?;
        let size: u64 = value("MIDlet-Jar-Size").parse().unwrap();
        let fits = size + value("MIDlet-Data-Size").parse().unwrap_or(0) <= FREE_BYTES;
        check(fits, Flaw::IgnoresDataSize, "901 Insufficient Memory")?;

        let (version, is_signed) = (value("MIDlet-Version"), jad.contains_key("MIDlet-Jar-RSA-SHA1"));
        if let Some((installed, trust)) = std::fs::read_to_string(&self.suite).unwrap_or_default().split_once(' ') {
            check(version >= installed, Flaw::DowngradesUnasked, "902 User Cancelled")?;
            check(is_signed || trust != "signed", Flaw::ForgetsTrust, "910 Application authorization failure")?;
            if version > installed && self.has(Flaw::RefusesUpgrades) {
                return Err("902 User Cancelled");
            }
        }

        let reply = self.fetch(value("MIDlet-Jar-URL"));
        if reply.status != 200 {
            return Err("907 Invalid JAR");
        }
        let is_whole = reply.header("content-length") == Some(&reply.body.len().to_string());
        check(is_whole, Flaw::MissesACut, "903 Loss of Service")?;
        let is_jar = reply.header("content-type") == Some("application/java-archive");
        check(is_jar, Flaw::IgnoresMediaType, "907 Invalid JAR")?;
        check(reply.body.len() as u64 == size, Flaw::IgnoresSize, "904 JAR size mismatch")?;
        let manifest = self.unpack(&reply.body).ok_or("907 Invalid JAR")?;
        let agrees = IDENTITY.iter().all(|name| jad.get(*name) == manifest.get(*name));
        check(agrees, Flaw::IgnoresManifest, "905 Attribute Mismatch")?;

        let decoded = |name: &str| BASE64_STANDARD.decode(value(name)).unwrap();
        let is_authentic = decoded("MIDlet-Certificate-1-1") == CERTIFICATE
            && decoded("MIDlet-Jar-RSA-SHA1") == signature(&reply.body);
        check(!is_signed || is_authentic, Flaw::IgnoresSignature, "909 Application authentication failure")?;
        let is_known = |name: &str| value(name).is_empty() || value(name).starts_with("javax.microedition.");
        let is_granted = is_known("MIDlet-Permissions")
            && (is_known("MIDlet-Permissions-Opt") || !self.has(Flaw::RequiresOptionalPermissions));
        check(is_granted, Flaw::GrantsAnything, "910 Application authorization failure")?;
        let can_listen = jad.get("MIDlet-Push-1").is_none_or(|entry| entry.starts_with("socket://"));
        check(can_listen, Flaw::IgnoresPush, "911 Push registration failure")?;
        self.keep(version, is_signed);
        Ok(())
    }

    /// The manifest of a sound JAR.
    fn unpack(&self, jar: &[u8]) -> Option<Attributes> {
        let mut archive = zip::ZipArchive::new(Cursor::new(jar)).ok()?;
        let mut read = |name: &str| {
            let mut bytes = Vec::new();
            archive.by_name(name).ok()?.read_to_end(&mut bytes).ok().map(|_| bytes)
        };
        if !self.has(Flaw::IgnoresChecksums) {
            read("Clock.class")?;
        }
        Some(attributes(&read("META-INF/MANIFEST.MF")?))
    }

    fn keep(&self, version: &str, is_signed: bool) {
        std::fs::write(&self.suite, format!("{version} {}", if is_signed { "signed" } else { "unsigned" })).unwrap();
    }
}

fn attributes(text: &[u8]) -> Attributes {
    let pairs = str::from_utf8(text).unwrap().lines().filter_map(|line| line.split_once(':'));
    pairs.map(|(name, value)| (name.into(), value.trim().into())).collect()
}
