//! Certificates that are good, or wrong in exactly one way.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose, date_time_ymd,
};
use relaylab_protocol::CertificateKind;
use tokio_rustls::TlsAcceptor;

type Issuer = CertifiedIssuer<'static, KeyPair>;

/// A job's own authority, made when its first TLS server needs one.
#[derive(Default)]
pub(crate) struct Authority(Option<Issuer>);

impl Authority {
    pub fn pem(&self) -> Option<String> {
        self.0.as_ref().map(Issuer::pem)
    }

    pub fn acceptor(&mut self, kind: CertificateKind, host: &str) -> Result<TlsAcceptor, String> {
        self.issue(kind, host.trim_matches(['[', ']'])).map_err(|error| format!("cannot make its certificate: {error}"))
    }

    fn issue(&mut self, kind: CertificateKind, host: &str) -> Result<TlsAcceptor, Box<dyn std::error::Error>> {
        let trusted = match &self.0 {
            Some(issuer) => issuer,
            None => self.0.insert(issuer("Relaylab test authority")?),
        };
        let name = if kind == CertificateKind::WrongHost { "wrong-host.invalid" } else { host };
        let mut leaf = CertificateParams::new([name.to_owned()])?;
        leaf.distinguished_name.push(DnType::CommonName, name);
        leaf.use_authority_key_identifier_extension = true;
        // Valid from the very start, so that only the intended fault shows on a device whose clock is unset.
        leaf.not_before = date_time_ymd(1970, 1, 1);
        if kind == CertificateKind::Expired {
            leaf.not_after = date_time_ymd(2020, 1, 1);
        }
        let key = key_pair()?;
        let certificate = match kind {
            CertificateKind::Untrusted => leaf.signed_by(&key, &*issuer("An authority that nobody trusts")?),
            _ => leaf.signed_by(&key, trusted),
        }?;
        let config =
            rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(Arc::new(config.with_single_cert(vec![certificate.into()], key.into())?).into())
    }
}

fn issuer(name: &str) -> Result<Issuer, rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, name);
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    authority.not_before = date_time_ymd(1970, 1, 1);
    CertifiedIssuer::self_signed(authority, key_pair()?)
}

/// The one curve that every old device has.
fn key_pair() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
