//! The listeners' certificates.

use std::io;
use std::path::Path;
use std::sync::Arc;

use relaylab_protocol::Digest;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::{Config, Encryption, StartError, private_file};

pub(crate) const KEY_FILE: &str = "tls-key.pem";

pub(crate) struct MainCertificate {
    pub acceptor: TlsAcceptor,
    /// Only a generated certificate is pinned: an operator's is renewed, which would break every token.
    pub pin: Option<Digest>,
}

pub(crate) fn main_certificate(config: &Config) -> Result<Option<MainCertificate>, StartError> {
    match &config.encryption {
        Encryption::Certificate { chain, key } => Ok(Some(MainCertificate { acceptor: load(chain, key)?, pin: None })),
        Encryption::Automatic if !config.listen.ip().is_loopback() => generated(config).map(Some),
        Encryption::Automatic | Encryption::None => Ok(None),
    }
}

pub(crate) fn load(chain: &Path, key: &Path) -> Result<TlsAcceptor, StartError> {
    let read = |path| std::fs::read_to_string(path).map(|text| text.replace('\u{feff}', "")).map_err(unusable(path));
    let certificates = CertificateDer::pem_slice_iter(read(chain)?.as_bytes()).collect::<Result<Vec<_>, _>>();
    let certificates = certificates.ok().filter(|certificates| !certificates.is_empty());
    let certificates = certificates.ok_or("it holds no certificate in PEM form").map_err(unusable(chain))?;
    let private = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes()).ok();
    let private =
        private.ok_or("it holds no private key in PEM form, or one with a passphrase").map_err(unusable(key))?;
    acceptor(certificates, private).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            unusable(chain)(format!("{} is another certificate's key", key.display()))
        }
        error => unusable(chain)(error.to_string()),
    })
}

fn acceptor(
    certificates: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<TlsAcceptor, rustls::Error> {
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_no_client_auth().with_single_cert(certificates, key)?).into())
}

/// A certificate for `host` whose key never leaves this process: as PEM, and ready to serve.
pub(crate) fn short_lived(host: &str) -> Result<(String, TlsAcceptor), StartError> {
    let bad_host = |cause: String| StartError::Advertise(host.into(), cause);
    let pair = rcgen::generate_simple_self_signed([host.into()]).map_err(|error| bad_host(error.to_string()))?;
    let key = PrivateKeyDer::Pkcs8(pair.signing_key.serialize_der().into());
    Ok((pair.cert.pem(), acceptor(vec![pair.cert.der().clone()], key).map_err(|error| bad_host(error.to_string()))?))
}

/// For a client that accepts only the relay with this certificate.
pub(crate) fn trusting(pem: &str) -> Result<rustls::ClientConfig, String> {
    let mut roots = rustls::RootCertStore::empty();
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|error| error.to_string())?;
    roots.add(certificate).map_err(|error| error.to_string())?;
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    Ok(config
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

fn generated(config: &Config) -> Result<MainCertificate, StartError> {
    const CERTIFICATE_END: &str = "-----END CERTIFICATE-----\n";
    let generate = || {
        let public_host =
            config.public_url.as_ref().and_then(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned()));
        let names = ["localhost".into(), "127.0.0.1".into()].into_iter().chain(public_host);
        let pair = rcgen::generate_simple_self_signed(names.collect::<Vec<_>>()).map_err(io::Error::other)?;
        Ok((pair.cert.pem() + &pair.signing_key.serialize_pem()).into_bytes())
    };
    // One file holds both, so that a crash cannot leave a certificate without its key.
    let path = config.storage.data_dir.join(KEY_FILE);
    let both = private_file::read_or_create(&path, generate).map_err(StartError::file(&path))?;
    let certificate = CertificateDer::from_pem_slice(&both).map_err(unusable(&path))?;
    let public_file = config.join_dir.as_ref().unwrap_or(&config.storage.data_dir).join("relay.pem");
    let public_part = String::from_utf8_lossy(&both).split_inclusive(CERTIFICATE_END).next().map(String::from);
    std::fs::write(&public_file, public_part.unwrap_or_default()).map_err(StartError::file(&public_file))?;
    Ok(MainCertificate { acceptor: load(&path, &path)?, pin: Some(Digest::of(&certificate)) })
}

fn unusable<E: ToString>(path: &Path) -> impl FnOnce(E) -> StartError {
    let path = path.to_owned();
    move |error| StartError::Certificate { path, cause: error.to_string() }
}
