//! Whom an upload is for, and so which copy of its build it adds to.
//!
//! A build id is taken at its word, so only tokens that reach all services write a build's main copy.

use std::collections::BTreeSet;

use sqlx::PgConnection;

use crate::store::{Result, hash_of_names};
use crate::tokens::{Grant, OutOfReach};

/// By default, an upload for no service in particular, by a token that reaches all.
#[derive(Clone, Debug, Default)]
pub struct Audience {
    /// In ascending order.
    pub(super) only_for: Vec<String>,
    /// Whether those are only the several services of the sender's token, any one of which may own the build.
    pub(super) is_implied: bool,
    /// The name of the sender's token, if that is limited to some services.
    pub(super) limited_token: Option<String>,
}

impl Audience {
    /// A limited token that names no service uploads for all of its own.
    pub fn new(sender: &Grant, only_for: Vec<String>) -> Result<Self, OutOfReach> {
        let named: BTreeSet<String> = only_for.into_iter().collect();
        let Some(own) = sender.services.only() else {
            return Ok(Self { only_for: named.into_iter().collect(), ..Self::default() });
        };
        if let Some(other) = named.difference(own).next() {
            return Err(OutOfReach(other.clone()));
        }
        let only_for = if named.is_empty() { own } else { &named };
        Ok(Self {
            only_for: only_for.iter().cloned().collect(),
            is_implied: named.is_empty() && own.len() > 1,
            limited_token: Some(sender.name.clone()),
        })
    }

    pub fn is_of_limited_token(&self) -> bool {
        self.limited_token.is_some()
    }

    /// The key of the copy that the upload adds to. It holds until the transaction ends.
    pub(super) async fn key(&self, transaction: &mut PgConnection, id: &str) -> Result<String> {
        // A main copy can neither be taken from the services that it serves, nor hold what is meant for others.
        let takes_main = !self.is_of_limited_token()
            && (self.only_for.is_empty() || lock_and_is_free_for(transaction, id, &self.only_for).await?);
        if takes_main {
            return Ok(id.to_owned());
        }
        let hash = hash_of_names(&[self.is_implied.into()], self.only_for.iter().map(String::as_str));
        Ok(hash.iter().fold(format!("{id}/"), |key, byte| format!("{key}{byte:02x}")))
    }
}

/// Whether the main copy is empty, or for just these services.
async fn lock_and_is_free_for(transaction: &mut PgConnection, id: &str, services: &[String]) -> Result<bool> {
    let is_free = sqlx::query_scalar!(
        r#"INSERT INTO builds (build_id, last_used) VALUES ($1, 0)
           ON CONFLICT (build_id) DO UPDATE SET last_used = builds.last_used
           RETURNING only_for <@ $2 AND (symbols = 0 OR only_for @> $2) AS "is_free!""#,
        id,
        services,
    );
    Ok(is_free.fetch_one(transaction).await?)
}
