//! The routes behind `flamekeep token`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Caller, Policy};
use crate::http::body::{JsonBody, MAX_SMALL_BYTES};
use crate::http::error::ErrorBody;
use crate::http::params::Params;
use crate::http::{ApiError, AppState};
use crate::store::Token;
use crate::tokens::{Grant, Scope};

#[derive(Debug, Serialize, ToSchema)]
pub struct Tokens {
    tokens: Vec<Token>,
}

/// The tokens that are not revoked, without their secrets
#[utoipa::path(
    get,
    path = "/api/v1/tokens",
    operation_id = "tokens",
    responses((status = OK, body = Tokens), (status = "default", body = ErrorBody)),
)]
pub async fn list(State(app): AppState) -> Result<Json<Tokens>, ApiError> {
    Ok(Json(Tokens { tokens: app.access.keyring.list().await? }))
}

#[derive(Serialize, ToSchema)]
pub struct NewToken {
    /// The secret. It is not stored, so this is the only time that it is shown.
    token: String,
}

/// Make a token
///
/// From then on, a server on loopback asks for tokens too.
#[utoipa::path(
    post,
    path = "/api/v1/tokens",
    operation_id = "create_token",
    request_body = Grant,
    responses((status = OK, body = NewToken), (status = "default", body = ErrorBody)),
)]
pub async fn create(
    State(app): AppState,
    caller: Caller,
    JsonBody(grant): JsonBody<Grant, MAX_SMALL_BYTES>,
) -> Result<Json<NewToken>, ApiError> {
    let closes_server = caller.is_anonymous && app.access.policy == Policy::TokensOnceMade;
    if closes_server && !(grant.allows(Scope::Admin) && grant.services.only().is_none()) {
        return Err(ApiError::BadParameter(
            "the first token closes this server to all who lack one, so it must be able to make others: \
             `flamekeep token create admin --scope admin`"
                .to_owned(),
        ));
    }
    let token = app.access.keyring.create(&grant).await?;
    tracing::info!(by = caller.name, "made the token {}", grant.name);
    Ok(Json(NewToken { token }))
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NameParam {
    name: String,
}

/// Revoke a token, and sign out whoever signed in with it
///
/// Other servers follow within a second.
#[utoipa::path(
    delete,
    path = "/api/v1/tokens",
    operation_id = "revoke_token",
    params(NameParam),
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
pub async fn revoke(
    State(app): AppState,
    caller: Caller,
    Params(NameParam { name }): Params<NameParam>,
) -> Result<StatusCode, ApiError> {
    app.access.keyring.revoke(&name).await?;
    tracing::info!(by = caller.name, "revoked the token {name}");
    Ok(StatusCode::NO_CONTENT)
}
