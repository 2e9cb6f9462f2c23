//! How the collector, the command line and the debuginfod client reach a server.

#![forbid(unsafe_code)]

mod download;

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

pub use download::{DownloadError, download, origin, without_password};

/// `None` unless `url` is an HTTP or HTTPS address that a path can be added to.
pub fn agent_config(url: &str, trusted: RootCerts) -> Option<ConfigBuilder<AgentScope>> {
    let uri = (url.parse::<Uri>().ok())
        .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none())?;
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    #[expect(
        deprecated,
        reason = "ring is the provider that builds without cmake; it lacks post-quantum key exchange"
    )]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography).root_certs(trusted);
    let config = Agent::config_builder()
        .proxy(Proxy::try_from_env().filter(|_| !is_local))
        .tls_config(tls.build())
        .http_status_as_error(false)
        // A redirect would turn an upload into a GET, or lead to a server that nobody has named.
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .user_agent(concat!("flamekeep/", env!("CARGO_PKG_VERSION")));
    Some(config)
}

/// The certificates in that PEM file, or else the public authorities.
pub fn trusted(file: Option<&Path>) -> io::Result<RootCerts> {
    let Some(path) = file else { return Ok(RootCerts::WebPki) };
    let pem = std::fs::read(path)
        .map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))?;
    authorities(&pem).ok_or_else(|| io::Error::other(format!("{} holds no PEM certificate", path.display())))
}

/// The certificates in a PEM file, to trust in place of the public authorities. `None` if it has none.
pub fn authorities(pem: &[u8]) -> Option<RootCerts> {
    let items = parse_pem(pem).map_while(Result::ok);
    let certificates: Vec<_> =
        items.filter_map(|item| if let PemItem::Certificate(it) = item { Some(it) } else { None }).collect();
    (!certificates.is_empty()).then(|| RootCerts::new_with_certs(&certificates))
}
