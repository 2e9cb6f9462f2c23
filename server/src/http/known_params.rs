//! Refuses a parameter that no route takes. A misspelt `match` would get a wrong answer that looks right.
//!
//! Another route's parameter passes, since scripts send one set of them to several.

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::{OpenApi, RefOr};

use super::ApiError;

/// The clients of other systems' routes send what they like.
const OUR_ROUTES: &str = "/api/v1/";

pub struct KnownParams(HashSet<String>);

impl KnownParams {
    pub fn of(document: &OpenApi) -> Arc<Self> {
        let ours = document.paths.paths.iter().filter(|(path, _)| path.starts_with(OUR_ROUTES));
        let operations = ours.flat_map(|(_, item)| [&item.get, &item.post, &item.delete]).flatten();
        let parameters = operations.flat_map(|operation| operation.parameters.iter().flatten());
        let names = parameters.filter_map(|parameter| match parameter {
            RefOr::T(parameter) => Some(parameter.name.clone()),
            RefOr::Ref(_) => None,
        });
        Arc::new(Self(names.collect()))
    }

    fn check(&self, method: &Method, name: &str) -> Result<(), String> {
        if name == "label" && method == Method::GET {
            Err(r#"`label` is for uploads: a query selects with match={name="value"}"#.to_owned())
        // Clients defeat caches with names such as `_`.
        } else if self.0.contains(name) || name.starts_with('_') {
            Ok(())
        } else {
            let name = &name[..name.floor_char_boundary(60)];
            Err(format!("there is no parameter {name:?}; /api/v1/openapi.json lists those of each route"))
        }
    }
}

pub async fn check(
    State(known): State<Arc<KnownParams>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let query = request.uri().query().filter(|_| request.uri().path().starts_with(OUR_ROUTES));
    let given: Vec<(String, String)> =
        serde_html_form::from_str(query.unwrap_or_default()).unwrap_or_default();
    given
        .iter()
        .try_for_each(|(name, _)| known.check(request.method(), name))
        .map_err(ApiError::BadParameter)?;
    Ok(next.run(request).await)
}
