//! Tokens, and the sessions of browsers that signed in with one.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgPool};
use utoipa::ToSchema;

use super::connect::{connect_or_create, pool};
use super::{OpenError, Result};
use crate::clock::Clock;
use crate::tokens::{Grant, Scope, SecretHash, new_secret};

const SESSIONS_PER_TOKEN: i64 = 1000;

/// It has a connection of its own, so that no load can hold up a revocation.
#[derive(Clone)]
pub struct TokenStore {
    pub(super) pool: PgPool,
    clock: Clock,
}

/// A token that is not revoked.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub grant: Grant,
    pub created_at: i64,
}

/// Changes whenever a token is made or revoked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenCounts {
    pub made: i64,
    pub revoked: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is a token named {0:?} already: revoke it, or choose another name")]
    NameTaken(String),
    #[error("there is no token named {0:?}; `flamekeep token list` shows those that there are")]
    Unknown(String),
    #[error(transparent)]
    Store(#[from] super::StoreError),
}

impl From<sqlx::Error> for TokenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl TokenStore {
    pub(super) fn new(target: &sqlx::postgres::PgConnectOptions, clock: Clock) -> Self {
        Self { pool: pool(target, 1, Duration::from_secs(20), &Default::default()), clock }
    }

    /// For whoever has the database and no token yet.
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        let (target, connection) = connect_or_create(url).await?;
        connection.close().await?;
        Ok(Self::new(&target, Clock::default()))
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Returns the secret, which cannot be had again.
    pub async fn create(&self, grant: &Grant) -> Result<String, TokenError> {
        grant.validate().map_err(TokenError::Invalid)?;
        let secret = new_secret();
        let hash = SecretHash::of(secret.as_bytes());
        let scopes: Vec<String> = grant.scopes.iter().map(|scope| scope.name().to_owned()).collect();
        let services = grant.services.to_list();
        let inserted = sqlx::query!(
            "INSERT INTO tokens (secret_hash, name, scopes, services, created_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT DO NOTHING",
            &hash.0,
            grant.name,
            &scopes,
            services.as_deref(),
            self.clock.now(),
        );
        match inserted.execute(&self.pool).await?.rows_affected() {
            0 => Err(TokenError::NameTaken(grant.name.clone())),
            _ => Ok(secret),
        }
    }

    pub async fn revoke(&self, name: &str) -> Result<(), TokenError> {
        let revoked = sqlx::query!(
            "UPDATE tokens SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL",
            name,
            self.clock.now()
        );
        if name.contains('\0') || revoked.execute(&self.pool).await?.rows_affected() == 0 {
            return Err(TokenError::Unknown(name.to_owned()));
        }
        Ok(())
    }

    pub async fn counts(&self) -> Result<TokenCounts> {
        let counts = sqlx::query_as!(
            TokenCounts,
            r#"SELECT count(*) AS "made!", count(revoked_at) AS "revoked!" FROM tokens"#
        );
        Ok(counts.fetch_one(&self.pool).await?)
    }

    /// By name.
    pub async fn list(&self) -> Result<Vec<(SecretHash, Token)>> {
        let rows = sqlx::query!(
            "SELECT secret_hash, name, scopes, services, created_at FROM tokens WHERE revoked_at IS NULL ORDER BY name"
        );
        let tokens = rows.fetch_all(&self.pool).await?.into_iter().filter_map(|row| {
            // A scope that a later release adds allows nothing here.
            let scopes =
                Scope::ALL.into_iter().filter(|scope| row.scopes.iter().any(|it| it == scope.name()));
            let grant = Grant { name: row.name, scopes: scopes.collect(), services: row.services.into() };
            Some((SecretHash(row.secret_hash.try_into().ok()?), Token { grant, created_at: row.created_at }))
        });
        Ok(tokens.collect())
    }

    pub async fn start_session(&self, cookie: SecretHash, token_name: &str, seconds: i64) -> Result<()> {
        sqlx::query!(
            "WITH ended AS (
                 DELETE FROM sessions WHERE expires_at <= $3 OR cookie_hash IN (
                     SELECT cookie_hash FROM sessions WHERE token_name = $2 ORDER BY expires_at DESC OFFSET $5))
             INSERT INTO sessions (cookie_hash, token_name, expires_at) VALUES ($1, $2, $3 + $4)",
            &cookie.0,
            token_name,
            self.clock.now(),
            seconds,
            SESSIONS_PER_TOKEN - 1,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn has_session(&self, cookie: SecretHash) -> Result<bool> {
        let found = sqlx::query!(
            "SELECT FROM sessions WHERE cookie_hash = $1 AND expires_at > $2",
            &cookie.0,
            self.clock.now()
        );
        Ok(found.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn end_session(&self, cookie: SecretHash) -> Result<()> {
        sqlx::query!("DELETE FROM sessions WHERE cookie_hash = $1", &cookie.0).execute(&self.pool).await?;
        Ok(())
    }
}
