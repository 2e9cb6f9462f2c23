//! TLS, with a certificate that can be renewed under a running server.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::socket::Socket;

const HANDSHAKE_RECORD: u8 = 22;
const NOT_TLS: &str = "HTTP/1.1 426 Upgrade Required\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n\
    {\"error\":{\"code\":\"tls_required\",\"message\":\"this server speaks TLS: write its address with https://\"}}";

pub struct Tls {
    /// The certificates, then the key.
    files: [PathBuf; 2],
    current: Mutex<([Option<SystemTime>; 2], TlsAcceptor)>,
}

impl Tls {
    pub fn load(certificates: &Path, key: &Path) -> Result<Self> {
        let files = [certificates.to_owned(), key.to_owned()];
        Ok(Self { current: Mutex::new((modified(&files), read(&files)?)), files })
    }

    pub(super) async fn accept(&self, mut socket: Socket) -> Option<TlsStream<Socket>> {
        if socket.first_byte().await? != HANDSHAKE_RECORD {
            let _ = socket.write_all(NOT_TLS.as_bytes()).await;
            return None;
        }
        let handshake = self.acceptor().accept(socket).await;
        handshake.inspect_err(|error| tracing::debug!("a TLS handshake failed: {error}")).ok()
    }

    fn acceptor(&self) -> TlsAcceptor {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let times = modified(&self.files);
        if std::mem::replace(&mut current.0, times) != times {
            match read(&self.files) {
                Ok(renewed) => current.1 = renewed,
                // The two files are rarely replaced at one instant.
                Err(error) => tracing::warn!("keeping the last certificate: {error:#}"),
            }
        }
        current.1.clone()
    }
}

fn modified(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|facts| facts.modified()).ok())
}

fn read([certificates, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificates)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read --tls-cert {}", certificates.display()))?;
    ensure!(!chain.is_empty(), "--tls-cert {} holds no PEM certificate", certificates.display());
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot read an unencrypted PEM key from --tls-key {}", key.display()))?;
    #[expect(deprecated, reason = "ring is the provider that builds without cmake")]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(cryptography)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context(
            "--tls-key must be the key of the first certificate in --tls-cert, which must be X.509 version 3",
        )?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
