//! The address at which a reverse proxy offers the server.

use std::str::FromStr;

use axum::extract::{Request, State};
use axum::http::Uri;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::AppState;
use super::access::is_loopback;

#[derive(Clone, Debug)]
pub struct PublicUrl(Uri);

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain =
            |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && !text.contains(['?', '#', '@']);
        let url = text.parse().ok().filter(is_plain).map(Self);
        let url = url.ok_or("it is an address such as https://example.com/flamekeep")?;
        let is_taken = |path: &str| url.without_prefix(path).is_some();
        if super::openapi().paths.paths.keys().map(String::as_str).chain(["/assets"]).any(is_taken) {
            return Err(format!("{} is the start of a route: choose another path", url.prefix()));
        }
        Ok(url)
    }
}

impl PublicUrl {
    pub fn without_last_slash(&self) -> String {
        self.0.to_string().trim_end_matches('/').to_owned()
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host().is_some_and(is_loopback)
    }

    pub(super) fn has_host(&self, name: &str) -> bool {
        self.0.host().is_some_and(|host| host.eq_ignore_ascii_case(name))
    }

    pub(super) fn authority(&self) -> &str {
        self.0.authority().map_or("", |authority| authority.as_str())
    }

    fn prefix(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    fn without_prefix<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(Some(self.prefix()).filter(|prefix| !prefix.is_empty())?)?;
        (rest.is_empty() || rest.starts_with('/')).then_some(rest)
    }
}

/// Routes answer with the prefix and without it, so a proxy may strip it or not, and probes need not know it.
pub async fn strip_prefix(State(app): AppState, mut request: Request, next: Next) -> Response {
    let uri = request.uri();
    let Some(path) = app.access.public_url.as_ref().and_then(|url| url.without_prefix(uri.path())) else {
        return next.run(request).await;
    };
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    if path.is_empty() {
        // The page's own addresses are relative to the last slash.
        return Redirect::temporary(&format!("{}/{query}", uri.path())).into_response();
    }
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = format!("{path}{query}").parse().ok();
    if let Ok(uri) = Uri::from_parts(parts) {
        *request.uri_mut() = uri;
    }
    next.run(request).await
}
