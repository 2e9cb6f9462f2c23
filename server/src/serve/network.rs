//! Where the server listens, and whom it lets in.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;

use super::flags::timeout;
use crate::http::{Access, Listener, Policy, PublicUrl, Tls};
use crate::keyring::{Freshness, Keyring};
use crate::store::TokenStore;
use crate::tokens::{Grant, Scope, SecretHash};

/// Descriptors that are kept for the database and for files.
const SPARE_DESCRIPTORS: u64 = 256;
const SHORTEST_SAFE_TOKEN: usize = 16;

/// Not `Debug`, since it holds secrets.
#[derive(Clone, Args)]
#[command(next_help_heading = "Access")]
pub struct NetworkFlags {
    /// The address and port to listen on. Beyond loopback, every request needs a token.
    #[arg(long, env = "FLAMEKEEP_LISTEN", default_value = "127.0.0.1:4040", value_name = "ADDRESS")]
    listen: String,
    /// A token that may do everything, beside those of `flamekeep token`. Prefer the variable.
    #[arg(long, env = "FLAMEKEEP_ADMIN_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    admin_token: Option<String>,
    /// One that may only send profiles.
    #[arg(long, env = "FLAMEKEEP_INGEST_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    ingest_token: Option<String>,
    /// One that may only read.
    #[arg(long, env = "FLAMEKEEP_READ_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    read_token: Option<String>,
    /// Ask nobody for a token: whoever reaches the server may do everything.
    #[arg(long, env = "FLAMEKEEP_NO_AUTH")]
    no_auth: bool,
    /// Speak TLS with this PEM certificate, followed by its chain. It is read again when it changes.
    #[arg(long, env = "FLAMEKEEP_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key.
    #[arg(long, env = "FLAMEKEEP_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Where a reverse proxy offers the server, such as https://example.com/flamekeep.
    #[arg(long, env = "FLAMEKEEP_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,

    /// Open connections, past which the oldest are closed once they are idle.
    #[arg(long, env = "FLAMEKEEP_MAX_CONNECTIONS", default_value_t = 40_000, value_parser = value_parser!(u32).range(1..), value_name = "N", help_heading = "Limits")]
    max_connections: u32,
    /// How long a client may be idle, or lag in sending a body or in taking an answer.
    #[arg(long, env = "FLAMEKEEP_CLIENT_TIMEOUT", default_value = "75s", value_parser = timeout, value_name = "DURATION", help_heading = "Limits")]
    pub client_timeout: Duration,
}

impl NetworkFlags {
    /// Fails on a mistake in any of the flags, before anything else has been started.
    pub async fn listen(&self) -> Result<Listener> {
        self.fixed_tokens()?;
        let tls = self.tls_cert.as_ref().zip(self.tls_key.as_ref()).map(|(cert, key)| Tls::load(cert, key));
        let socket = TcpListener::bind(&self.listen).await.with_context(|| {
            format!("cannot listen on {}; choose another address with --listen", self.listen)
        })?;
        // A fleet keeps a connection for each host, and the usual soft limit is 1,024.
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let wanted = (u64::from(self.max_connections) + SPARE_DESCRIPTORS).clamp(soft, hard);
        let allowed = setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).map_or(soft, |()| wanted);
        let max_connections = allowed.saturating_sub(SPARE_DESCRIPTORS).clamp(1, self.max_connections.into());
        Ok(Listener { socket, tls: tls.transpose()?, max_connections: max_connections as usize })
    }

    /// `data_dir` is that of a private Postgres.
    pub async fn access(
        &self,
        address: SocketAddr,
        tokens: TokenStore,
        data_dir: Option<&Path>,
    ) -> Result<Access> {
        let keyring = Keyring::open(tokens, self.fixed_tokens()?).await?;
        let policy = self.policy(address);
        let is_exposed = !address.ip().to_canonical().is_loopback();
        match policy {
            Policy::Open { .. } => {
                tracing::warn!("--no-auth: anyone who can reach {address} can read, add and delete profiles");
            }
            Policy::Tokens if !keyring.has_tokens(Freshness::LastKnown).await? => {
                let database =
                    data_dir.map_or("--database-url URL".to_owned(), |dir| format!("--data-dir {dir:?}"));
                tracing::warn!(
                    "others can reach this server, so every request needs a token, and there is none yet. Make \
                     the first while it runs: flamekeep token create admin --scope admin {database}"
                );
            }
            _ => {}
        }
        if policy == Policy::Tokens && is_exposed && self.tls_cert.is_none() && self.public_url.is_none() {
            tracing::info!(
                "without --tls-cert or a proxy, tokens and profiles cross the network as they are"
            );
        }
        for (scope, token) in self.given_tokens() {
            if policy == Policy::Tokens && token.len() < SHORTEST_SAFE_TOKEN {
                tracing::warn!(
                    "--{}-token is short enough to be guessed: use `openssl rand -hex 32`",
                    scope.name()
                );
            }
        }
        Ok(Access { policy, keyring, public_url: self.public_url.clone() })
    }

    /// Where links lead, with no slash at the end.
    pub fn page_url(&self, scheme: &str, address: SocketAddr) -> String {
        match &self.public_url {
            Some(url) => url.without_last_slash(),
            None if address.ip().is_unspecified() => {
                let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
                format!("{scheme}://{}:{}", host.as_deref().unwrap_or("localhost").trim(), address.port())
            }
            None => format!("{scheme}://{address}"),
        }
    }

    fn policy(&self, address: SocketAddr) -> Policy {
        let is_loopback = address.ip().to_canonical().is_loopback();
        if self.no_auth {
            Policy::Open { is_loopback }
        } else if is_loopback && self.public_url.as_ref().is_none_or(PublicUrl::is_loopback) {
            Policy::TokensOnceMade
        } else {
            Policy::Tokens
        }
    }

    /// An empty variable is none, and a secret's file often ends in a newline.
    fn given_tokens(&self) -> impl Iterator<Item = (Scope, &str)> {
        let tokens = [
            (Scope::Admin, &self.admin_token),
            (Scope::Ingest, &self.ingest_token),
            (Scope::Read, &self.read_token),
        ];
        let given = tokens.into_iter().filter_map(|(scope, token)| Some((scope, token.as_deref()?.trim())));
        given.filter(|(_, token)| !token.is_empty())
    }

    fn fixed_tokens(&self) -> Result<Vec<(SecretHash, Grant)>> {
        let mut fixed: Vec<(SecretHash, Grant)> = Vec::new();
        for (scope, token) in self.given_tokens() {
            let (flag, hash) = (format!("--{}-token", scope.name()), SecretHash::of(token.as_bytes()));
            ensure!(!self.no_auth, "--no-auth would make {flag} useless: give one or the other");
            ensure!(
                fixed.iter().all(|(other, _)| *other != hash),
                "{flag} must differ from the other tokens"
            );
            fixed.push((hash, Grant::unlimited(&flag, scope)));
        }
        Ok(fixed)
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    fn policy(address: &str, flags: &str) -> Policy {
        let command = NetworkFlags::augment_args(Command::new("serve")).mut_args(|flag| flag.env(None));
        let matches = command.no_binary_name(true).get_matches_from(flags.split_whitespace());
        NetworkFlags::from_arg_matches(&matches).unwrap().policy(address.parse().unwrap())
    }

    #[test]
    fn only_loopback_goes_without_tokens_unless_they_are_switched_off() {
        for address in ["127.0.0.1:4040", "127.8.0.1:80", "[::1]:4040", "[::ffff:127.0.0.1]:4040"] {
            assert_eq!(policy(address, ""), Policy::TokensOnceMade, "{address}");
            assert_eq!(policy(address, "--public-url http://localhost:8080/p"), Policy::TokensOnceMade);
            assert_eq!(policy(address, "--public-url https://example.com/p"), Policy::Tokens);
            assert_eq!(policy(address, "--no-auth"), Policy::Open { is_loopback: true });
        }
        for address in ["0.0.0.0:4040", "[::]:4040", "192.0.2.1:4040", "[::ffff:192.0.2.1]:4040"] {
            assert_eq!(policy(address, ""), Policy::Tokens, "{address}");
            assert_eq!(policy(address, "--public-url http://localhost:4040"), Policy::Tokens);
            assert_eq!(policy(address, "--no-auth"), Policy::Open { is_loopback: false });
        }
    }
}
