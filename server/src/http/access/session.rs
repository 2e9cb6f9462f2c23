//! The page's sign-in, which trades a token for a cookie that scripts cannot read.

use axum::Json;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::credentials::{Cookie, set_cookie};
use super::routes::Reach;
use super::{Caller, browser};
use crate::clock::DAY;
use crate::http::body::JsonBody;
use crate::http::error::ErrorBody;
use crate::http::{ApiError, AppState};
use crate::keyring::Freshness;
use crate::tokens::{Grant, Scope, SecretHash};

const SESSION_SECONDS: i64 = 7 * DAY;

#[derive(Debug, Serialize, ToSchema)]
pub struct Session {
    /// Null on a server that asks for no token.
    #[schema(required)]
    grant: Option<Grant>,
}

/// What the caller's token allows
#[utoipa::path(
    get,
    path = "/api/v1/session",
    operation_id = "session",
    responses((status = OK, body = Session), (status = "default", body = ErrorBody)),
)]
pub async fn current(caller: Caller) -> Json<Session> {
    Json(Session { grant: (!caller.is_anonymous).then(|| Grant::clone(&caller)) })
}

#[derive(Deserialize, ToSchema)]
pub struct SignIn {
    token: String,
}

/// Trade a token that may read for a cookie
#[utoipa::path(
    post,
    path = "/api/v1/session",
    request_body = SignIn,
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
pub async fn sign_in(
    State(app): AppState,
    head: Parts,
    JsonBody(request): JsonBody<SignIn, 4096>,
) -> Result<impl IntoResponse, ApiError> {
    let token = SecretHash::of(request.token.trim().as_bytes());
    let grant = app.access.keyring.find(token, Freshness::Current).await?.ok_or(ApiError::UnknownToken)?;
    let caller = Caller { grant, is_anonymous: false };
    caller.check_rule(Scope::Read, Reach::Filtered, "")?;
    let cookie = Cookie::new(token);
    app.access.keyring.start_session(cookie.hash(), &caller.name, SESSION_SECONDS).await?;
    let cookie = set_cookie(Some(&cookie), SESSION_SECONDS, browser::is_https(&head));
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]))
}

/// End the cookie's session, on every server
#[utoipa::path(
    delete,
    path = "/api/v1/session",
    responses((status = NO_CONTENT), (status = "default", body = ErrorBody)),
)]
pub async fn sign_out(State(app): AppState, head: Parts) -> Result<impl IntoResponse, ApiError> {
    for cookie in Cookie::all_of(&head.headers) {
        app.access.keyring.end_session(cookie.token(), cookie.hash()).await?;
    }
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, set_cookie(None, 0, browser::is_https(&head)))]))
}
