//! What the operator says about servers of `/debug/pprof`, in flags and in the file of rules.

use std::collections::BTreeSet;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;

use flamekeep_profile::Labels;
use serde::Deserialize;

/// One of the profiles that a target serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum ProfileKind {
    Heap,
    Goroutine,
    Mutex,
    Block,
    Cpu,
}

/// A `[[scrape]]` table, or a `--scrape` flag.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UrlSettings {
    pub url: String,
    pub service: String,
    #[serde(default)]
    pub labels: Labels,
    pub profiles: Option<BTreeSet<ProfileKind>>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

/// A rule's keys that begin with `scrape_`.
#[derive(Clone, Debug)]
pub struct PortSettings {
    pub port: NonZeroU16,
    pub path: Option<String>,
    pub profiles: Option<BTreeSet<ProfileKind>>,
    /// The name in the process's certificate. Without one, it speaks plain HTTP.
    pub tls_name: Option<String>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

impl ProfileKind {
    pub const ALL: [Self; 5] = [Self::Heap, Self::Goroutine, Self::Mutex, Self::Block, Self::Cpu];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Goroutine => "goroutine",
            Self::Mutex => "mutex",
            Self::Block => "block",
            Self::Cpu => "cpu",
        }
    }
}

impl FromStr for ProfileKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|kind| kind.name() == name.trim()).ok_or_else(|| {
            format!("{name:?} is no profile to scrape: use {}", Self::ALL.map(Self::name).join(", "))
        })
    }
}

impl TryFrom<String> for ProfileKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
