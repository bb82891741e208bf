//! The certificates that a test's own connections accept: the system's, and the job's test authority.

use std::sync::{Arc, OnceLock};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::{CallError, CallResult};

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(crate) struct Trust {
    authority: Option<String>,
    /// Made on first use: reading the system's roots takes milliseconds.
    config: OnceLock<Arc<ClientConfig>>,
}

impl Trust {
    pub fn new(authority: Option<String>) -> Self {
        Self { authority, config: OnceLock::new() }
    }

    pub fn config(&self) -> Arc<ClientConfig> {
        static SYSTEM_ROOTS: OnceLock<RootCertStore> = OnceLock::new();
        let make = || {
            let system = SYSTEM_ROOTS.get_or_init(|| {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                roots
            });
            let mut roots = system.clone();
            roots.add_parsable_certificates(
                self.authority.iter().flat_map(|pem| CertificateDer::from_pem_slice(pem.as_bytes())),
            );
            let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
            let config =
                config.with_safe_default_protocol_versions().expect("the provider supports the default versions");
            Arc::new(config.with_root_certificates(roots).with_no_client_auth())
        };
        self.config.get_or_init(make).clone()
    }

    pub(super) async fn connect(&self, host: &str, port: u16, tls: bool) -> CallResult<Box<dyn Duplex>> {
        let host = host.trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        if !tls {
            return Ok(Box::new(stream));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(CallError::usage)?;
        Ok(Box::new(tokio_rustls::TlsConnector::from(self.config()).connect(name, stream).await?))
    }
}
