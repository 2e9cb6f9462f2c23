//! `format=csv`, on every route that has a table.

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::{Content, ObjectBuilder, OpenApi, RefOr, Type};

use super::error::header_safe;
use super::params::{Params, given};
use super::{ApiError, AppState};
use crate::budget::OverBudget;
use crate::offload::offload;
use crate::tables::{TABLES, Table, Warnings};

const PREFIX: &str = "/api/v1/";

#[derive(Deserialize)]
struct CsvParams {
    format: Option<String>,
    table: Option<String>,
}

pub async fn convert(
    State(app): AppState,
    path: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let route = path.as_str().strip_prefix(PREFIX).unwrap_or_default();
    if !matches!(*request.method(), Method::GET | Method::HEAD) || Table::of(route, None).is_none() {
        return Ok(next.run(request).await);
    }
    let (mut head, body) = request.into_parts();
    let Params(params) = Params::<CsvParams>::from_request_parts(&mut head, &()).await?;
    // Like any parameter of another route, another route's format is ignored.
    if params.format.as_deref() != Some("csv") {
        return Ok(next.run(Request::from_parts(head, body)).await);
    }
    let table = Table::of(route, given(params.table).as_deref())
        .ok_or_else(|| ApiError::BadParameter(format!("`table` is one of: {}", names(route).join(", "))))?;
    // The answer to HEAD would have no body to convert.
    head.method = Method::GET;
    let response = next.run(Request::from_parts(head, body)).await;
    if response.status() != StatusCode::OK {
        return Ok(response);
    }
    let json = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    let converted = offload(move || {
        let json = json?;
        let Warnings { warnings } = serde_json::from_slice(&json)?;
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
            (HeaderName::from_static("flamekeep-warning"), header_safe(&warnings.join("; "))),
        ];
        let mut memory = app.engine.memory.reservation();
        let csv = table.csv(str::from_utf8(&json)?, app.core_price.as_ref(), Some(&mut memory))?;
        anyhow::Ok((headers, csv).into_response())
    });
    converted.await.map_err(|error| match error.downcast::<OverBudget>() {
        Ok(over_budget) => over_budget.into(),
        Err(error) => ApiError::Internal(format!("cannot write CSV: {error}")),
    })
}

/// Adds the parameters and the content type to each of those routes.
pub fn describe(document: &mut OpenApi) {
    let choice = |name: &str, description: &str, values: Vec<&str>| {
        let schema = ObjectBuilder::new().schema_type(Type::String).enum_values(Some(values));
        let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Query);
        RefOr::T(parameter.description(Some(description)).schema(Some(schema)).build())
    };
    for (path, item) in &mut document.paths.paths {
        let names = names(path.strip_prefix(PREFIX).unwrap_or_default());
        let Some(operation) = item.get.as_mut().filter(|_| !names.is_empty()) else { continue };
        let parameters = operation.parameters.get_or_insert_default();
        parameters.push(choice(
            "format",
            &format!("With `csv`, the list `{}` as a table.", names[0]),
            vec!["json", "csv"],
        ));
        if names.len() > 1 {
            parameters.push(choice("table", "For CSV: another of the answer's lists.", names));
        }
        if let Some(RefOr::T(answer)) = operation.responses.responses.get_mut("200") {
            let text = ObjectBuilder::new().schema_type(Type::String);
            answer.content.insert("text/csv".to_owned(), Content::new(Some(text)).into());
        }
    }
}

fn names(route: &str) -> Vec<&'static str> {
    TABLES.iter().filter(|table| table.route == route).map(|table| table.name).collect()
}
