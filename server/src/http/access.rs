use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use subtle::ConstantTimeEq;

use super::{ApiError, AppState};

pub async fn require_token(State(app): AppState, request: Request, next: Next) -> Result<Response, ApiError> {
    if let Some(wanted) = &app.admin_token {
        let given =
            request.headers().get(header::AUTHORIZATION).and_then(|value| token_of(value.to_str().ok()?));
        if !given.is_some_and(|given| given.ct_eq(wanted.as_bytes()).into()) {
            return Err(ApiError::Unauthorized);
        }
    }
    Ok(next.run(request).await)
}

/// A Basic password counts too, since some SDKs can send nothing else.
fn token_of(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = STANDARD.decode(credentials.trim()).ok()?;
        return pair.splitn(2, |&byte| byte == b':').nth(1).map(<[u8]>::to_vec);
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| credentials.trim().into())
}
