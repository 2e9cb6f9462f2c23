use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use flamekeep_http_client::authorities;
use ureq::tls::RootCerts;

use crate::notices::Receiver;

/// Not `Debug`, since it holds secrets.
#[derive(Clone, Args)]
#[command(next_help_heading = "Notices")]
pub struct NotifyFlags {
    /// Post each regressed deployment and each new finding here. Slack's and Alertmanager's addresses are
    /// recognised, and any other gets JSON; `slack=URL`, `alertmanager=URL` and `json=URL` choose. Repeat it for
    /// several. If an address is a secret, prefer the variable, with spaces between addresses.
    #[arg(long, env = "FLAMEKEEP_NOTIFY", hide_env_values = true, value_name = "URL")]
    notify: Vec<String>,
    /// Trust the certificates in this PEM file for those addresses, instead of the public authorities.
    #[arg(long, env = "FLAMEKEEP_NOTIFY_CA_FILE", value_name = "FILE")]
    notify_ca_file: Option<PathBuf>,
}

impl NotifyFlags {
    /// Not a parser of clap's, which would quote a bad address.
    pub fn receivers(&self) -> Result<Vec<Receiver>> {
        let mut trusted = RootCerts::WebPki;
        if let Some(path) = &self.notify_ca_file {
            let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            trusted =
                authorities(&pem).with_context(|| format!("{} holds no PEM certificate", path.display()))?;
        }
        let parse = |(text, number): (&str, usize)| {
            Receiver::parse(text, trusted.clone())
                .with_context(|| format!("address {number} of --notify is not valid"))
        };
        self.notify.iter().flat_map(|urls| urls.split_whitespace()).zip(1..).map(parse).collect()
    }
}
