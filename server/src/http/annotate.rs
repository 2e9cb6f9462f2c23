use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};

use super::error::ErrorBody;
use super::params::{Params, RangeParams, SeriesParams, given};
use super::spans::SpanParams;
use super::{ApiError, App, AppState};
use crate::offload::offload;
use crate::query::annotate::{Annotated, Annotation, Lack, Question};
use crate::query::{Engine, FunctionName, Summary};
use crate::store::StoreError;

/// After this, the answer says what is missing, and the fetch goes on.
const PATIENCE_WITH_DEBUGINFOD: Duration = Duration::from_secs(15);

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AnnotateParams {
    /// Its name, as `top` gives it.
    function: String,
    /// The module of `function`; by default, the one in which it weighs most.
    module: Option<String>,
    /// Only the stacks that have this root frame: the name of a process or thread.
    process: Option<String>,
    /// The build to show; by default, the one in which the function weighs most.
    build_id: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AnnotatedFunction {
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    annotation: Annotation,
}

/// A function's source lines and instructions, with the weight of each
#[utoipa::path(
    get,
    path = "/api/v1/annotate",
    params(SeriesParams, RangeParams, SpanParams, AnnotateParams),
    responses((status = OK, body = AnnotatedFunction), (status = "default", body = ErrorBody)),
)]
pub async fn annotate(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(spans): Params<SpanParams>,
    Params(params): Params<AnnotateParams>,
) -> Result<Response, ApiError> {
    let selection = spans.narrow(series.selection(&app, &range)?)?;
    let question = Question {
        function: FunctionName { name: params.function, module: given(params.module) },
        process: given(params.process),
        build_id: given(params.build_id).map(|id| id.to_ascii_lowercase()),
    };
    let mut answer = engine.annotate(&selection, &question).await?;
    let deadline = Instant::now() + PATIENCE_WITH_DEBUGINFOD;
    // Only a build's files tell which sources it has.
    for wants_sources in [false, true] {
        if let Some(fetch) = fetch_missing(&app, &answer, wants_sources)
            && let Ok(Ok(fetched)) = timeout_at(deadline, tokio::spawn(fetch)).await
            && fetched?
        {
            drop(answer);
            answer = engine.annotate(&selection, &question).await?;
        }
    }
    let Annotated { summary, annotation, memory: _memory, .. } = answer;
    Ok(offload(move || Json(AnnotatedFunction { summary, annotation }).into_response()).await)
}

/// The fetch says whether the store may have gained anything.
fn fetch_missing(
    app: &Arc<App>,
    answer: &Annotated,
    wants_sources: bool,
) -> Option<impl Future<Output = Result<bool, StoreError>> + use<>> {
    let missing = answer.annotation.missing.iter().filter(|it| (it.what == Lack::Sources) == wants_sources);
    let ids: Vec<String> = missing.filter_map(|missing| missing.build_id.clone()).collect();
    let (app, paths) = (app.clone(), answer.lacking_sources.clone());
    (app.symbols.has_debuginfod() && !ids.is_empty()).then_some(async move {
        let mut has_gained = !wants_sources;
        for id in &ids {
            if wants_sources {
                for path in &paths {
                    has_gained |= app.symbols.fetch_source(id, path).await?;
                }
            } else {
                app.symbols.fetch_build(id).await?;
            }
        }
        Ok(has_gained)
    })
}
