//! Who is asking, and whether they may. Every route passes [`guard`], which goes by the table in [`routes`].

mod browser;
mod credentials;
mod routes;
mod session;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use tokio::time::timeout;
use utoipa_axum::routes;

use super::{ApiError, App, AppState, PublicUrl, Routes};
use crate::keyring::{Freshness, Keyring};
use crate::query::Engine;
use crate::tokens::{Grant, Scope};
pub(super) use browser::is_loopback;
use credentials::Cookie;
pub use routes::describe;
use routes::{Reach, Rule};

/// How long a scrape waits to learn of a revocation. It is how an operator learns that the database is away.
const SCRAPE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Access {
    pub policy: Policy,
    pub keyring: Keyring,
    pub public_url: Option<PublicUrl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Tokens,
    /// Open to this machine until there is a token.
    TokensOnceMade,
    /// The operator has switched tokens off.
    Open {
        is_loopback: bool,
    },
}

/// What the sender of a request may do. The guard has checked the route's scope.
#[derive(Clone)]
pub struct Caller {
    grant: Arc<Grant>,
    /// Whether the server asked for no token.
    is_anonymous: bool,
}

impl std::ops::Deref for Caller {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.grant
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let caller = parts.extensions.get().cloned();
        caller
            .ok_or_else(|| ApiError::Internal("a route that takes no token asked for its caller".to_owned()))
    }
}

/// The engine that a handler takes as an argument names frames with the builds that its caller may see.
impl FromRequestParts<Arc<App>> for Engine {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let caller = Caller::from_request_parts(parts, app).await?;
        Ok(app.engine.for_reader(caller.services.clone()))
    }
}

impl Caller {
    pub fn check(&self, service: &str) -> Result<(), ApiError> {
        Ok(self.services.check(service)?)
    }

    fn check_rule(&self, scope: Scope, reach: Reach, query: &str) -> Result<(), ApiError> {
        let refuse = |why: &str| Err(ApiError::Forbidden(format!("the token {:?} {why}", self.name)));
        if !self.allows(scope) {
            return refuse(&format!("lacks the scope `{}`", scope.name()));
        }
        match reach {
            _ if self.services.only().is_none() => Ok(()),
            Reach::Filtered => Ok(()),
            Reach::Whole => refuse("is limited to some services, and this concerns all of them"),
            Reach::Named => {
                let parameters: Vec<(String, String)> = serde_html_form::from_str(query).unwrap_or_default();
                let mut named = parameters.iter().filter(|(name, _)| name == "service").peekable();
                if named.peek().is_none() {
                    return refuse("is limited to some services: name one of them with `service`");
                }
                named.try_for_each(|(_, service)| self.check(service))
            }
        }
    }
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(session::current, session::sign_in, session::sign_out)).routes(routes!(
        tokens::list,
        tokens::create,
        tokens::revoke
    ))
}

pub async fn guard(State(app): AppState, request: Request, next: Next) -> Result<Response, ApiError> {
    let (mut head, body) = request.into_parts();
    let path = head.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    match routes::rule(&head.method, path).ok_or(ApiError::UndeclaredRoute)? {
        Rule::Public => {}
        Rule::SignIn => browser::check_origin(&head, app.access.public_url.as_ref())?,
        Rule::Needs(scope, reach) => {
            browser::check_origin(&head, app.access.public_url.as_ref())?;
            let caller = match path {
                "/metrics" => identify_scraper(&app, &head).await?,
                _ => identify(&app, &head, Freshness::Current).await?,
            };
            caller.check_rule(scope, reach, head.uri.query().unwrap_or_default())?;
            head.extensions.insert(caller);
        }
    }
    Ok(next.run(Request::from_parts(head, body)).await)
}

async fn identify_scraper(app: &App, head: &Parts) -> Result<Caller, ApiError> {
    match timeout(SCRAPE_PATIENCE, identify(app, head, Freshness::Current)).await {
        Err(_) | Ok(Err(ApiError::Store(_))) => identify(app, head, Freshness::LastKnown).await,
        Ok(outcome) => outcome,
    }
}

async fn identify(app: &App, head: &Parts, freshness: Freshness) -> Result<Caller, ApiError> {
    let Access { policy, keyring, public_url } = &app.access;
    let is_open = match policy {
        Policy::Tokens => false,
        Policy::TokensOnceMade => !keyring.has_tokens(freshness).await?,
        Policy::Open { .. } => true,
    };
    if is_open {
        if *policy != (Policy::Open { is_loopback: false }) {
            browser::check_host(head, public_url.as_ref())?;
        }
        return Ok(Caller { grant: Arc::new(Grant::unlimited("", Scope::Admin)), is_anonymous: true });
    }
    // The cookie comes first, since a proxy that has passwords of its own passes them on.
    for cookie in Cookie::all_of(&head.headers) {
        if let Some(grant) = keyring.find_session(cookie.token(), cookie.hash(), freshness).await? {
            return Ok(Caller { grant, is_anonymous: false });
        }
    }
    let token = credentials::token(&head.headers).ok_or(ApiError::NoToken)?;
    let grant = keyring.find(token, freshness).await?.ok_or(ApiError::UnknownToken)?;
    Ok(Caller { grant, is_anonymous: false })
}
