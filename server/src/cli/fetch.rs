//! `flamekeep upload URL`: fetches a profile, as from Go's `/debug/pprof`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use flamekeep_http_client::{agent_config, download, origin, trusted, without_password};
use flamekeep_profile::Limits;
use flamekeep_profile::display::printable;

/// The server's own token and certificates are never used for a URL.
#[derive(Debug, clap::Args)]
pub struct Fetch {
    /// Sent to the one server that the URLs name, as a bearer token
    #[arg(long, env = "FLAMEKEEP_UPLOAD_URL_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    url_token: Option<String>,
    /// PEM certificates to trust for a URL, in place of the public authorities
    #[arg(long, env = "FLAMEKEEP_UPLOAD_URL_CA_FILE", value_name = "FILE")]
    url_ca_file: Option<PathBuf>,
}

pub fn url_in(argument: &Path) -> Option<&str> {
    argument.to_str().filter(|text| text.starts_with("http://") || text.starts_with("https://"))
}

pub fn shown_name(argument: &Path) -> PathBuf {
    url_in(argument).map_or_else(|| argument.to_owned(), |url| without_password(url).into())
}

impl Fetch {
    pub fn check(&self, arguments: &[PathBuf]) -> Result<()> {
        let origins: BTreeSet<String> = arguments.iter().filter_map(|it| origin(url_in(it)?)).collect();
        let count = origins.len();
        ensure!(
            self.token().is_none() || count <= 1,
            "--url-token would go to {count} servers: name one at a time"
        );
        Ok(())
    }

    pub fn get(&self, url: &str, timeout: Duration) -> Result<Vec<u8>> {
        let trusted = trusted(self.url_ca_file.as_deref())?;
        let config =
            origin(url).and_then(|origin| agent_config(&origin, trusted)).context("the URL is not valid")?;
        let agent = config.timeout_global(Some(timeout)).build().into();
        download(&agent, url, self.token(), Limits::default().decompressed_bytes as u64)
            .map_err(|error| anyhow!("{}", printable(&error.to_string())))
    }

    fn token(&self) -> Option<&str> {
        self.url_token.as_deref().map(str::trim).filter(|token| !token.is_empty())
    }
}
