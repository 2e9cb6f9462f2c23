//! Where a target serves its profiles, and with which credentials it is asked.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flamekeep_http_client::{agent_config, origin, trusted, without_password};
use ureq::Agent;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::tls::RootCerts;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use crate::discovery::{PortSettings, ProfileKind, UrlSettings};

/// The client's default is 128 KiB each way, for every target.
const BUFFER_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Endpoint {
    /// The URL that a profile's name is added to. It may hold a password.
    folder: String,
    /// The one profile that the URL names, if it does.
    file: Option<&'static str>,
    pub kinds: BTreeSet<ProfileKind>,
    /// Whether the operator chose `kinds`. If not, a target need not have them all.
    pub needs_all_kinds: bool,
    pub host: String,
    pub port: u16,
    token: Option<Token>,
    trusted: RootCerts,
}

#[derive(Clone)]
pub enum Token {
    Given(String),
    /// Read for each request, since such files are renewed.
    File(PathBuf),
}

impl Endpoint {
    pub fn of_url(settings: &UrlSettings, token: Option<Token>) -> Result<Self> {
        let token = token.or(settings.token_file.clone().map(Token::File));
        Self::new(&settings.url, settings.profiles.as_ref(), token, settings.ca_file.as_deref())
    }

    pub fn of_port(settings: &PortSettings) -> Result<Self> {
        let path = settings.path.as_deref().unwrap_or_default().trim_start_matches('/');
        let url = match &settings.tls_name {
            Some(name) => format!("https://{name}:{}/{path}", settings.port),
            None => format!("http://localhost:{}/{path}", settings.port),
        };
        let token = settings.token_file.clone().map(Token::File);
        Self::new(&url, settings.profiles.as_ref(), token, settings.ca_file.as_deref())
    }

    fn new(
        url: &str,
        chosen: Option<&BTreeSet<ProfileKind>>,
        token: Option<Token>,
        ca_file: Option<&Path>,
    ) -> Result<Self> {
        let url = url.trim().trim_end_matches('/');
        let origin = origin(url).filter(|_| !url.contains(['?', '#']));
        let origin = origin.context("give a URL such as http://127.0.0.1:6060, with no query")?;
        let (scheme, authority) = origin.split_once("://").expect("an origin has a scheme");
        let (host, port) = authority.rsplit_once(':').expect("an origin has a port");
        ensure!(ca_file.is_none() || scheme == "https", "it has certificates to trust, but uses no TLS");

        let uri: Uri = url.parse()?;
        let last = uri.path().rsplit('/').next().unwrap_or_default();
        let named = ProfileKind::ALL
            .into_iter()
            .find_map(|kind| Some((kind, *file_names(kind).iter().find(|&&name| name == last)?)));
        let folder = match named {
            Some(_) => url[..url.len() - last.len()].to_owned(),
            None if last == "pprof" => format!("{url}/"),
            None => format!("{url}/debug/pprof/"),
        };
        let chosen = named.map(|(kind, _)| BTreeSet::from([kind])).or(chosen.cloned());
        ensure!(chosen.as_ref().is_none_or(|kinds| !kinds.is_empty()), "its list of profiles is empty");
        let usual = || ProfileKind::ALL.into_iter().filter(|&kind| kind != ProfileKind::Cpu).collect();
        let endpoint = Self {
            folder,
            file: named.map(|(_, name)| name),
            needs_all_kinds: chosen.is_some(),
            kinds: chosen.unwrap_or_else(usual),
            host: host.to_owned(),
            port: port.parse()?,
            token,
            trusted: trusted(ca_file)?,
        };
        endpoint.token().map(|_| endpoint)
    }

    /// Those to try, in order.
    pub fn urls(&self, kind: ProfileKind) -> Vec<String> {
        let names = if self.file.is_some() { self.file.as_slice() } else { file_names(kind) };
        names.iter().map(|name| format!("{}{name}", self.folder)).collect()
    }

    pub fn describe(&self) -> String {
        without_password(&self.folder) + self.file.unwrap_or_default()
    }

    pub fn token(&self) -> Result<Option<String>> {
        let text = match &self.token {
            None => return Ok(None),
            Some(Token::Given(text)) => text.clone(),
            Some(Token::File(path)) => {
                fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?
            }
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        let is_sendable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_sendable, "its token is empty, or is not one word of ASCII");
        Ok(Some(token.to_owned()))
    }

    /// `None` for a name that has to be looked up.
    pub fn addresses(&self) -> Option<Vec<SocketAddr>> {
        let texts = if self.host == "localhost" {
            vec!["127.0.0.1", "::1"]
        } else {
            vec![self.host.trim_matches(['[', ']'])]
        };
        texts.into_iter().map(|text| Some((text.parse::<IpAddr>().ok()?, self.port).into())).collect()
    }

    pub fn is_loopback(&self) -> bool {
        self.addresses().is_some_and(|addresses| addresses[0].ip().is_loopback())
    }

    /// Whether both would fetch some profile from the same place.
    pub fn overlaps(&self, other: &Self) -> bool {
        let path = |it: &Self| it.folder.splitn(4, '/').nth(3).map(str::to_owned);
        let is_same_host =
            self.host == other.host || (self.is_loopback() && other.is_loopback() && self.meets(other));
        is_same_host
            && self.port == other.port
            && path(self) == path(other)
            && !self.kinds.is_disjoint(&other.kinds)
    }

    fn meets(&self, other: &Self) -> bool {
        let theirs = other.addresses().unwrap_or_default();
        self.addresses().into_iter().flatten().any(|address| theirs.contains(&address))
    }

    /// It connects to `addresses` if there are any, whatever the URL's host is.
    pub fn agent(&self, addresses: Option<Vec<SocketAddr>>, timeout: Duration) -> Agent {
        let config = agent_config(&self.folder, self.trusted.clone())
            .expect("the URL was checked")
            // The proxy in the environment is for the way to the server.
            .proxy(None)
            .timeout_global(Some(timeout))
            .input_buffer_size(BUFFER_BYTES)
            .output_buffer_size(BUFFER_BYTES)
            .user_agent(concat!("flamekeep-collector/", env!("CARGO_PKG_VERSION")))
            .build();
        match addresses {
            Some(addresses) => Agent::with_parts(config, DefaultConnector::new(), FixedAddresses(addresses)),
            None => config.into(),
        }
    }
}

/// Go's `heap` and `allocs` hold the same figures. jemalloc's servers have one or the other.
fn file_names(kind: ProfileKind) -> &'static [&'static str] {
    match kind {
        ProfileKind::Heap => &["heap", "allocs"],
        ProfileKind::Goroutine => &["goroutine"],
        ProfileKind::Mutex => &["mutex"],
        ProfileKind::Block => &["block"],
        ProfileKind::Cpu => &["profile"],
    }
}

#[derive(Debug)]
struct FixedAddresses(Vec<SocketAddr>);

impl Resolver for FixedAddresses {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut resolved = self.empty();
        self.0.iter().for_each(|&address| resolved.push(address));
        Ok(resolved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(url: &str) -> Result<Endpoint> {
        Endpoint::new(url, None, None, None)
    }

    #[test]
    fn a_url_is_a_server_a_prefix_a_folder_or_one_profile() {
        for (url, first, kinds) in [
            ("http://heap", "http://heap/debug/pprof/heap", 4),
            ("http://shop:6060/admin/", "http://shop:6060/admin/debug/pprof/heap", 4),
            ("https://a:b@shop/internal/pprof/", "https://a:b@shop/internal/pprof/heap", 4),
            ("http://shop/debug/pprof/allocs", "http://shop/debug/pprof/allocs", 1),
        ] {
            let endpoint = endpoint(url).unwrap();
            assert_eq!((&*endpoint.urls(ProfileKind::Heap)[0], endpoint.kinds.len()), (first, kinds));
            assert!(!endpoint.describe().contains("a:b"));
        }
        for url in ["shop:6060", "http://shop/debug/pprof/heap?gc=1", "unix:///run/shop"] {
            assert!(endpoint(url).is_err(), "{url}");
        }
    }

    #[test]
    fn two_spellings_of_one_target_overlap() {
        let overlap = |one, other| endpoint(one).unwrap().overlaps(&endpoint(other).unwrap());
        assert!(overlap("http://localhost:1", "http://127.0.0.1:1/debug/pprof/allocs"));
        assert!(!overlap("http://127.0.0.2:1", "http://127.0.0.1:1"));
        assert!(!overlap("http://shop/a", "http://shop/b"));
        assert!(!overlap("http://shop", "http://shop/debug/pprof/profile"));
    }
}
