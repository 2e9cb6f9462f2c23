//! What a token allows, and how its secret is made and hashed.

use std::collections::BTreeSet;
use std::sync::Arc;

use flamekeep_profile::Limits;
use flamekeep_profile::capture::captured_service;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_NAME_BYTES: usize = 100;
const MAX_SERVICES: usize = 1000;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = TokenScope)]
pub enum Scope {
    /// Send profiles, and read nothing
    Ingest,
    /// Ask questions, and change nothing
    Read,
    /// Everything
    Admin,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Ingest, Self::Read, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Read => "read",
            Self::Admin => "admin",
        }
    }
}

/// The services that a token reaches: by default all, those to come included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Services(Option<Arc<BTreeSet<String>>>);

#[derive(Debug, thiserror::Error)]
#[error("this token is limited to some services, and {0:?} is not one of them")]
pub struct OutOfReach(pub String);

impl Services {
    /// A capture goes with the service that it is of.
    pub fn include(&self, service: &str) -> bool {
        let captured = captured_service(service).unwrap_or(service);
        self.only().is_none_or(|names| names.contains(service) || names.contains(captured))
    }

    pub fn check(&self, service: &str) -> Result<(), OutOfReach> {
        if self.include(service) { Ok(()) } else { Err(OutOfReach(service.to_owned())) }
    }

    /// `None` where there is no limit.
    pub fn only(&self) -> Option<&BTreeSet<String>> {
        self.0.as_deref()
    }

    /// The same, as SQL takes it.
    pub fn to_list(&self) -> Option<Vec<String>> {
        self.only().map(|names| names.iter().cloned().collect())
    }
}

impl From<Option<Vec<String>>> for Services {
    fn from(names: Option<Vec<String>>) -> Self {
        Self(names.map(|names| Arc::new(names.into_iter().collect())))
    }
}

/// What a token allows.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
// A misspelt `services` must not make a token for all of them.
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub name: String,
    pub scopes: BTreeSet<Scope>,
    /// Null for every service.
    #[serde(default)]
    #[schema(value_type = Option<Vec<String>>)]
    pub services: Services,
}

impl Grant {
    pub fn unlimited(name: &str, scope: Scope) -> Self {
        Self { name: name.to_owned(), scopes: [scope].into(), services: Services::default() }
    }

    pub fn allows(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || self.scopes.contains(&Scope::Admin)
    }

    pub fn validate(&self) -> Result<(), String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
        if self.name.len() > MAX_NAME_BYTES
            || !self.name.starts_with(char::is_alphanumeric)
            || !self.name.bytes().all(is_plain)
        {
            return Err(format!(
                "a token's name is a letter or digit, then more of those or of -_.@, up to {MAX_NAME_BYTES} in all"
            ));
        }
        if self.scopes.is_empty() {
            return Err("a token needs a scope: ingest, read or admin".to_owned());
        }
        let longest = Limits::default().label_bytes;
        match self.services.only() {
            Some(names) if !(1..=MAX_SERVICES).contains(&names.len()) => {
                Err(format!("a token is limited to 1 to {MAX_SERVICES} services, or to none in particular"))
            }
            Some(names) if !names.iter().all(|name| is_service_name(name)) => {
                Err(format!("a service's name is 1 to {longest} bytes of text, without U+0000"))
            }
            _ => Ok(()),
        }
    }
}

pub fn is_service_name(name: &str) -> bool {
    (1..=Limits::default().label_bytes).contains(&name.len()) && !name.contains('\0')
}

/// All that is kept of a secret. How long it takes to compare two says nothing about the secrets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SecretHash(pub [u8; 32]);

impl SecretHash {
    pub fn of(secret: &[u8]) -> Self {
        Self(digest(&SHA256, secret).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

/// The prefix lets a scanner find a token that has leaked.
pub fn new_secret() -> String {
    random_bytes().iter().fold("fk_".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

pub fn random_bytes() -> [u8; 32] {
    generate(&SystemRandom::new()).expect("the kernel gives random bytes").expose()
}
