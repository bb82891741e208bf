//! Verifying the relay: by fingerprint, by a CA file, or by the system's roots. Never not at all.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use relaylab_protocol::Digest;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::ClientError;

/// 2026-01-01. A clock that shows an earlier time has never been set.
const EARLIEST_PLAUSIBLE_SECONDS: u64 = 1_767_225_600;

pub(crate) fn config(pin: Option<Digest>, ca_file: Option<&Path>) -> Result<ClientConfig, ClientError> {
    let authorities = ca_file.map(read_certificates).transpose()?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = RelayVerifier { pin, authorities, provider: provider.clone(), by_roots: OnceLock::new() };
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, ClientError> {
    let bad = |cause: String| ClientError::BadCaFile { path: path.into(), cause };
    let text = std::fs::read_to_string(path).map_err(|error| bad(error.to_string()))?;
    let read: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes()).collect();
    let certificates = read.map_err(|error| bad(error.to_string()))?;
    if certificates.is_empty() { Err(bad("it holds no certificate".into())) } else { Ok(certificates) }
}

#[derive(Debug)]
struct RelayVerifier {
    pin: Option<Digest>,
    authorities: Option<Vec<CertificateDer<'static>>>,
    provider: Arc<CryptoProvider>,
    /// Loading the system's roots takes milliseconds, so it waits for a handshake that needs them.
    by_roots: OnceLock<Option<Arc<WebPkiServerVerifier>>>,
}

impl RelayVerifier {
    fn by_roots(&self) -> Option<&WebPkiServerVerifier> {
        let build = || {
            let mut roots = RootCertStore::empty();
            let trusted = self.authorities.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
            roots.add_parsable_certificates(trusted);
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), self.provider.clone()).build().ok()
        };
        self.by_roots.get_or_init(build).as_deref()
    }
}

impl ServerCertVerifier for RelayVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        mut now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_listed = self.authorities.iter().flatten().any(|listed| listed == certificate);
        if is_listed || self.pin == Some(Digest::of(certificate)) {
            return Ok(ServerCertVerified::assertion());
        }
        if self.pin.is_some() && self.authorities.is_none() {
            return Err(CertificateError::ApplicationVerificationFailure.into());
        }
        let verifier = self.by_roots().ok_or(CertificateError::UnknownIssuer)?;
        let clock_is_unset = now.as_secs() < EARLIEST_PLAUSIBLE_SECONDS;
        if clock_is_unset {
            now = UnixTime::since_unix_epoch(std::time::Duration::from_secs(EARLIEST_PLAUSIBLE_SECONDS));
        }
        loop {
            match verifier.verify_server_cert(certificate, intermediates, name, ocsp, now) {
                // The chain must still be whole and valid at one time, which is all that such a device can check.
                Err(Error::InvalidCertificate(CertificateError::NotValidYetContext { not_before, .. }))
                    if clock_is_unset && not_before > now =>
                {
                    now = not_before;
                }
                verdict => return verdict,
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        rustls::crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};

    use super::*;

    const YEAR: u64 = 31_557_600;

    /// A CA, and a certificate for `relay.test` that is valid from 2030 to 2031.
    fn chain() -> (CertificateDer<'static>, CertificateDer<'static>) {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let mut leaf = CertificateParams::new(["relay.test".into()]).unwrap();
        (leaf.not_before, leaf.not_after) = (date_time_ymd(2030, 1, 1), date_time_ymd(2031, 1, 1));
        (ca.der().clone(), leaf.signed_by(&KeyPair::generate().unwrap(), &ca).unwrap().der().clone())
    }

    fn accepts(pin: Option<Digest>, ca: Option<&CertificateDer<'static>>, leaf: &CertificateDer, year: u64) -> bool {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let authorities = ca.map(|ca| vec![ca.clone()]);
        let verifier = RelayVerifier { pin, authorities, provider, by_roots: OnceLock::new() };
        let now = UnixTime::since_unix_epoch(Duration::from_secs((year - 1970) * YEAR + YEAR / 2));
        verifier.verify_server_cert(leaf, &[], &"relay.test".try_into().unwrap(), &[], now).is_ok()
    }

    #[test]
    fn a_fingerprint_ignores_dates_and_accepts_nothing_else() {
        let (_, leaf) = chain();
        let pin = Some(Digest::of(&leaf));
        assert!(accepts(pin, None, &leaf, 1970) && accepts(pin, None, &leaf, 2099));
        assert!(!accepts(pin, None, &chain().1, 2030));
    }

    #[test]
    fn an_unset_clock_excuses_dates_but_not_a_strange_issuer() {
        let (ca, leaf) = chain();
        assert!(accepts(None, Some(&ca), &leaf, 2030) && accepts(None, Some(&ca), &leaf, 1970));
        assert!(!accepts(None, Some(&ca), &leaf, 2028) && !accepts(None, Some(&ca), &leaf, 2032));
        assert!(!accepts(None, Some(&chain().0), &leaf, 1970));
        assert!(!accepts(None, None, &leaf, 2030));
    }
}
