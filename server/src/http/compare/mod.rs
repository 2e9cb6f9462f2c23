//! The routes that compare: `compare`, `diff`, `deployments` and `fleet`.

mod diff;
mod fleet;
mod question;

use axum::Json;
use axum::extract::State;
use flamekeep_profile::Unit;
use flamekeep_profile::compare::Report;
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::routes;

use super::error::ErrorBody;
use super::params::{Params, RangeParams, SeriesParams};
use super::{ApiError, App, AppState, Routes};
use crate::query::compare::{Compared, FleetGrouping, SideFacts};
use crate::query::{CounterReport, Engine, Summary};
use question::{CompareParams, LoadParam, Question};

#[derive(OpenApi)]
#[openapi(components(schemas(
    LoadParam,
    diff::Format,
    diff::DiffView,
    flamekeep_profile::export::DiffColoring,
    FleetGrouping
)))]
struct ParameterTypes;

pub(super) fn routes() -> Routes {
    Routes::with_openapi(ParameterTypes::openapi())
        .routes(routes!(compare))
        .routes(routes!(diff::diff))
        .routes(routes!(fleet::deployments))
        .routes(routes!(fleet::fleet))
        .routes(routes!(fleet::fleet_top))
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Comparison {
    service: String,
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    #[serde(flatten)]
    report: Report,
    base: ComparedSide,
    target: ComparedSide,
    /// Whether the sides ran at the same time.
    concurrent: bool,
    /// The query string that opens this comparison on the web page.
    page: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ComparedSide {
    #[serde(flatten)]
    summary: Summary,
    /// "CPUs utilized" is for each instance.
    #[serde(flatten)]
    counters: CounterReport,
    /// With `range`, selects this side in any other query.
    #[serde(rename = "match")]
    matchers: String,
    #[schema(required)]
    version: Option<String>,
    /// The mean while it ran, of all its instances together.
    cost: f64,
    /// The mean for each instance, while that ran.
    instance_cost: f64,
    /// How many of its instances ran together, on average.
    instances_at_once: f64,
    instances: usize,
    /// How many slices of time, or runs, showed its noise.
    slices: usize,
    /// How much of the version's start, before `range`, was left out because its cost had not settled.
    warm_up_seconds: i64,
}

/// What changed between two selections, how sure that is, and what it costs
///
/// With only a service, its newest deployment is set against the one before. A canary is judged over the time
/// in which both ran.
#[utoipa::path(
    get,
    path = "/api/v1/compare",
    params(SeriesParams, RangeParams, CompareParams),
    responses((status = OK, body = Comparison), (status = "default", body = ErrorBody)),
)]
async fn compare(
    State(app): AppState,
    engine: Engine,
    Params(series): Params<SeriesParams>,
    Params(range): Params<RangeParams>,
    Params(params): Params<CompareParams>,
) -> Result<Json<Comparison>, ApiError> {
    Ok(Json(answer(&app, &engine, series, &range, &params).await?.0))
}

async fn answer(
    app: &App,
    engine: &Engine,
    series: SeriesParams,
    range: &RangeParams,
    params: &CompareParams,
) -> Result<(Comparison, Compared), ApiError> {
    let question = Question::new(app, series, range, params).await?;
    let compared = engine.compare(question.sides.each_ref(), question.options.clone()).await?;
    let mut report = compared.comparison.report.clone();
    report.functions.truncate(question.options.limit);
    let warnings = compared
        .sides
        .iter()
        .filter(|side| side.summary.quality.profiles == 0)
        .flat_map(|side| &side.summary.warnings);
    match (&question.obstacle, warnings.last()) {
        (Some(obstacle), _) => report.sentence = format!("Inconclusive: {obstacle}."),
        (None, Some(why)) => report.sentence = format!("{} ({why}).", report.sentence.trim_end_matches('.')),
        (None, None) => {}
    }
    let [base, target] = [0, 1].map(|side| {
        let SideFacts { ref matchers, ref summary, ref counters, running, instances, slices, .. } =
            compared.sides[side];
        let mut summary = summary.clone();
        // The sides were not read, so what they lack is not the reason.
        summary.warnings.retain(|_| question.obstacle.is_none());
        ComparedSide {
            summary,
            counters: counters.clone(),
            matchers: matchers.clone(),
            version: question.versions[side].clone(),
            cost: running.cost,
            instance_cost: running.instance_cost,
            instances_at_once: running.instances_at_once,
            instances,
            slices,
            warm_up_seconds: question.warm_up_seconds[side],
        }
    });
    let comparison = Comparison {
        service: question.sides[0].service.clone(),
        type_name: target.summary.type_name.clone(),
        unit: target.summary.unit,
        report,
        page: question.page(),
        base,
        target,
        concurrent: compared.concurrent,
    };
    Ok((comparison, compared))
}
