//! Refuses a parameter that would be ignored to the caller's harm. A misspelt `match` would get a wrong
//! answer that looks right, and one on a `DELETE` would spare nothing.
//!
//! Most parameters of other routes pass, since scripts send one set of them to several.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::{OpenApi, RefOr};

use super::ApiError;

/// The clients of other systems' routes send what they like.
const OUR_ROUTES: &str = "/api/v1/";

/// By route, then by method.
pub struct KnownParams(HashMap<String, HashMap<Method, HashSet<String>>>);

impl KnownParams {
    pub fn of(document: &OpenApi) -> Arc<Self> {
        let ours = document.paths.paths.iter().filter(|(path, _)| path.starts_with(OUR_ROUTES));
        let routes = ours.map(|(path, item)| {
            let operations =
                [(Method::GET, &item.get), (Method::POST, &item.post), (Method::DELETE, &item.delete)];
            let methods = operations.into_iter().filter_map(|(method, operation)| {
                let names =
                    operation.as_ref()?.parameters.iter().flatten().filter_map(|parameter| match parameter {
                        RefOr::T(parameter) => Some(parameter.name.clone()),
                        RefOr::Ref(_) => None,
                    });
                Some((method, names.collect()))
            });
            (path.clone(), methods.collect())
        });
        Arc::new(Self(routes.collect()))
    }

    fn check(&self, method: &Method, route: &str, name: &str) -> Result<(), String> {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let Some(own) = self.0.get(route).and_then(|methods| methods.get(method)) else { return Ok(()) };
        let shown = &name[..name.floor_char_boundary(60)];
        // Clients defeat caches with names such as `_`.
        if own.contains(name) || name.starts_with('_') {
            Ok(())
        } else if name == "label" && method == Method::GET {
            Err(r#"`label` is for uploads: a query selects with match={name="value"}"#.to_owned())
        } else if !self.0.values().flat_map(HashMap::values).any(|names| names.contains(name)) {
            Err(format!("there is no parameter {shown:?}; /api/v1/openapi.json lists those of each route"))
        } else if method == Method::DELETE || would_narrow(route, name) {
            Err(format!("{method} {route} has no parameter {shown:?}, and cannot be narrowed by it"))
        } else {
            Ok(())
        }
    }
}

fn would_narrow(route: &str, name: &str) -> bool {
    ["base", "target", "process", "span", "trace"].iter().any(|prefix| name.starts_with(prefix))
        || (name == "service" && route.starts_with("/api/v1/fleet"))
}

pub async fn check(
    State(known): State<Arc<KnownParams>>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let given: Vec<(String, String)> =
        serde_html_form::from_str(request.uri().query().unwrap_or_default()).unwrap_or_default();
    given
        .iter()
        .try_for_each(|(name, _)| known.check(request.method(), route.as_str(), name))
        .map_err(ApiError::BadParameter)?;
    Ok(next.run(request).await)
}
