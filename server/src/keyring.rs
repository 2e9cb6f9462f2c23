//! Tokens and sessions. A server keeps a copy of the tokens, so that a request costs no round trip to the database.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};

use crate::store::{Result, StoreError, Token, TokenCounts, TokenError, TokenStore};
use crate::tokens::{Grant, SecretHash};

/// How long a revoked token may still work on another server.
const MAX_AGE: Duration = Duration::from_secs(1);

/// An unknown token may be a new one, so it has the copy checked. This bounds what wrong ones cost the database.
const LEAST_PAUSE: Duration = Duration::from_millis(50);

type Grants = HashMap<SecretHash, Arc<Grant>>;

pub struct Keyring {
    store: TokenStore,
    /// From the server's flags.
    fixed: Grants,
    copy: watch::Sender<Snapshot>,
    /// Held by the one request that checks the copy. Those that waited for it share its failure.
    last_failure: Mutex<Option<(Instant, StoreError)>>,
}

#[derive(Clone)]
struct Snapshot {
    /// It holds every change that had committed by then.
    checked: Instant,
    counts: TokenCounts,
    grants: Arc<Grants>,
}

/// What to go by while the database does not answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Current,
    LastKnown,
}

impl Keyring {
    pub async fn open(store: TokenStore, fixed: Vec<(SecretHash, Grant)>) -> Result<Self> {
        let empty =
            Snapshot { checked: Instant::now(), counts: TokenCounts::default(), grants: Arc::default() };
        let keyring = Self {
            store,
            fixed: fixed.into_iter().map(|(hash, grant)| (hash, Arc::new(grant))).collect(),
            copy: watch::Sender::new(empty),
            last_failure: Mutex::default(),
        };
        keyring.check().await?;
        Ok(keyring)
    }

    /// Whether a token was given to this server, or has ever been made in its database.
    pub async fn has_tokens(&self, freshness: Freshness) -> Result<bool> {
        let is_known_to = !self.fixed.is_empty() || self.copy.borrow().counts.made > 0;
        Ok(is_known_to || self.snapshot(freshness, MAX_AGE).await?.counts.made > 0)
    }

    pub async fn find(&self, hash: SecretHash, freshness: Freshness) -> Result<Option<Arc<Grant>>> {
        if let Some(grant) = self.fixed.get(&hash) {
            return Ok(Some(grant.clone()));
        }
        let max_age = if self.copy.borrow().grants.contains_key(&hash) { MAX_AGE } else { Duration::ZERO };
        Ok(self.snapshot(freshness, max_age).await?.grants.get(&hash).cloned())
    }

    /// Those in the database that are not revoked.
    pub async fn list(&self) -> Result<Vec<Token>> {
        Ok(self.store.list().await?.into_iter().map(|(_, token)| token).collect())
    }

    /// Returns its secret.
    pub async fn create(&self, grant: &Grant) -> Result<String, TokenError> {
        let secret = self.store.create(grant).await?;
        self.catch_up().await;
        Ok(secret)
    }

    pub async fn revoke(&self, name: &str) -> Result<(), TokenError> {
        self.store.revoke(name).await?;
        self.catch_up().await;
        Ok(())
    }

    pub async fn start_session(&self, cookie: SecretHash, token_name: &str, seconds: i64) -> Result<()> {
        self.store.start_session(cookie, token_name, seconds).await
    }

    /// What `token` allows, if the cookie's session is still open.
    pub async fn find_session(
        &self,
        token: SecretHash,
        cookie: SecretHash,
        freshness: Freshness,
    ) -> Result<Option<Arc<Grant>>> {
        let Some(grant) = self.find(token, freshness).await? else { return Ok(None) };
        Ok(self.store.has_session(cookie).await?.then_some(grant))
    }

    /// Anybody may ask, so an unknown token causes no write.
    pub async fn end_session(&self, token: SecretHash, cookie: SecretHash) -> Result<()> {
        if self.find(token, Freshness::Current).await?.is_some() {
            self.store.end_session(cookie).await?;
        }
        Ok(())
    }

    /// Makes a change that this server has just committed count here at once.
    async fn catch_up(&self) {
        // After a failure, the copy's age still bounds the delay.
        let _ = self.snapshot(Freshness::Current, Duration::ZERO).await;
    }

    async fn snapshot(&self, freshness: Freshness, max_age: Duration) -> Result<Snapshot> {
        let asked = Instant::now();
        let will_do = || {
            let copy = self.copy.borrow();
            (freshness == Freshness::LastKnown || copy.checked + max_age >= asked).then(|| copy.clone())
        };
        if let Some(copy) = will_do() {
            return Ok(copy);
        }
        let mut last_failure = self.last_failure.lock().await;
        if let Some(copy) = will_do() {
            return Ok(copy);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(time, _)| *time >= asked) {
            return Err(error.clone());
        }
        let last_checked = self.copy.borrow().checked;
        sleep_until(last_checked + LEAST_PAUSE).await;
        self.check().await.inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))
    }

    async fn check(&self) -> Result<Snapshot> {
        let mut copy = Snapshot { checked: Instant::now(), ..self.copy.borrow().clone() };
        // The counts come first: a change between the two statements then has the list read again.
        let counts = self.store.counts().await?;
        if counts != copy.counts {
            let tokens = self.store.list().await?.into_iter();
            copy.grants = Arc::new(tokens.map(|(hash, token)| (hash, Arc::new(token.grant))).collect());
            copy.counts = counts;
        }
        self.copy.send_replace(copy.clone());
        Ok(copy)
    }
}
