//! From the parameters of `compare` and `diff` to two selections.

use flamekeep_profile::VERSION_LABEL;
use flamekeep_profile::compare::{Load, Options};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::clock::TimeRange;
use crate::http::params::{RangeParams, SeriesParams, count, given, time};
use crate::http::{ApiError, App};
use crate::matchers::Matchers;
use crate::query::Selection;
use crate::query::compare::Version;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CompareParams {
    /// Matchers that the base has beside `match`.
    base: Option<String>,
    /// Matchers that the target has beside `match`.
    target: Option<String>,
    /// Instead of `from`, for the base.
    base_from: Option<String>,
    base_to: Option<String>,
    target_from: Option<String>,
    target_to: Option<String>,
    /// A deployment; the server chooses the time. By default the one before the target.
    base_version: Option<String>,
    /// By default the newest, unless the sides are given by matchers or times.
    target_version: Option<String>,
    /// How many requests the base served. With `target_requests`, tells traffic from a slowdown of everything.
    base_requests: Option<f64>,
    target_requests: Option<f64>,
    load: Option<LoadParam>,
    /// "Unchanged" means that the cost is known to within this many percent, 5 by default.
    tolerance: Option<f64>,
    /// How many functions, 50 by default.
    limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ComparedLoad)]
pub enum LoadParam {
    /// Whatever all functions share is taken for traffic.
    Estimate,
    /// An instance got the same work each second on both sides.
    Equal,
    /// Each value of the label `run` is one run of the same work, however long it took.
    Runs,
}

/// Pairs are the base, then the target.
pub struct Question {
    pub sides: [Selection; 2],
    pub versions: [Option<String>; 2],
    pub warm_up_seconds: [i64; 2],
    pub options: Options,
    /// Why there is nothing to compare.
    pub obstacle: Option<String>,
}

impl Question {
    pub async fn new(
        app: &App,
        series: SeriesParams,
        range: &RangeParams,
        params: &CompareParams,
    ) -> Result<Self, ApiError> {
        let all = series.selection(app, &range.or_ever())?;
        let side = |name: &str, matchers: &Option<String>, from: &Option<String>, to: &Option<String>| {
            let own: Matchers = matchers.as_deref().unwrap_or_default().parse()?;
            let (from, to) = (given(from.clone()), given(to.clone()));
            for (end, text) in [("from", &from), ("to", &to)] {
                time(&format!("{name}_{end}"), text.as_deref(), app.clock.now_millis())?;
            }
            let has_range = from.is_some() || to.is_some();
            let range =
                RangeParams { from: from.or(range.from.clone()), to: to.or(range.to.clone()) }.range(app)?;
            Ok::<_, ApiError>((own, has_range, range))
        };
        let asked = [
            side("base", &params.base, &params.base_from, &params.base_to)?,
            side("target", &params.target, &params.target_from, &params.target_to)?,
        ];
        let mut question = Self {
            sides: asked.each_ref().map(|(_, _, range)| Selection { range: *range, ..all.clone() }),
            versions: [given(params.base_version.clone()), given(params.target_version.clone())],
            warm_up_seconds: [0; 2],
            options: params.options()?,
            obstacle: None,
        };
        let is_unspecific = asked.iter().all(|(own, has_range, _)| own.is_empty() && !has_range);
        if is_unspecific || question.versions != [None, None] {
            let is_capped = given(range.from.clone()).is_none();
            question.choose_deployments(app, &all, is_capped).await?;
        }
        for (index, (own, has_range, range)) in asked.into_iter().enumerate() {
            let (side, version) = (&mut question.sides[index], &mut question.versions[index]);
            if has_range {
                (side.range, question.warm_up_seconds[index]) = (range, 0);
            }
            if version.is_none() {
                *version = own.equal_value(VERSION_LABEL).map(str::to_owned);
            }
            side.matchers = side.matchers.clone().and(own);
        }
        if let [Some(base), Some(target)] = &question.versions
            && base != target
        {
            question.options.names = [base.clone(), target.clone()];
        }
        Ok(question)
    }

    async fn choose_deployments(
        &mut self,
        app: &App,
        all: &Selection,
        is_capped: bool,
    ) -> Result<(), ApiError> {
        let (mut all, mut known) = (all.clone(), app.engine.versions(all).await?);
        if let Some(hidden) =
            self.versions.iter().flatten().find(|&name| known.iter().all(|it| it.name != *name))
        {
            let of_source = app.engine.with_source_of(&all, hidden).await?;
            (known, all) = (app.engine.versions(&of_source).await?, of_source);
        }
        let all = &all;
        let find = |name: &String| {
            known
                .iter()
                .position(|version| version.name == *name)
                .ok_or_else(|| format!("there is no data for version {name}"))
        };
        let pair = || {
            let target = self.versions[1].as_ref().map_or(Ok(known.len() - 1), find)?;
            let before = || {
                Version::base_of(&known, target)
                    .ok_or_else(|| format!("{} has no deployment before it", known[target].name))
            };
            match self.versions[0].as_ref().map_or_else(before, find)? {
                base if base == target && self.versions[1].is_none() => {
                    Err(format!("{} has no deployment after it", known[base].name))
                }
                base => Ok([&known[base], &known[target]]),
            }
        };
        match if known.is_empty() { Err(app.engine.why_no_versions(all).await?) } else { pair() } {
            Ok(pair) => {
                let pairing = app.engine.pairing(all, pair, is_capped, self.options.load).await?;
                (self.sides, self.warm_up_seconds) = (pairing.sides, pairing.warm_up_seconds);
                self.versions = pair.map(|version| Some(version.name.clone()));
            }
            Err(obstacle) => {
                self.obstacle = Some(obstacle);
                for (side, version) in self.sides.iter_mut().zip(&self.versions) {
                    side.range = TimeRange { from: side.range.to, ..side.range };
                    if let Some(version) = version {
                        side.matchers = side.matchers.clone().and_equal(VERSION_LABEL, version);
                    }
                }
            }
        }
        Ok(())
    }

    /// Names times, not `now`, so that the link shows the same thing later.
    pub fn page(&self) -> String {
        let [base, target] = &self.sides;
        let mut parameters = vec![
            ("view", "compare".to_owned()),
            ("service", base.service.clone()),
            ("type", base.type_name.clone()),
        ];
        if self.obstacle.is_none() {
            for (side, [matchers, from, to]) in
                [(base, ["base", "base_from", "base_to"]), (target, ["target", "target_from", "target_to"])]
            {
                parameters.extend([
                    (matchers, side.matchers.to_string()),
                    (from, side.range.from.to_string()),
                    (to, side.range.to.to_string()),
                ]);
            }
        }
        match self.options.load {
            Load::Estimate => {}
            Load::Equal => parameters.push(("load", "equal".to_owned())),
            Load::Runs => parameters.push(("load", "runs".to_owned())),
            Load::Requests { base, target } => parameters
                .extend([("base_requests", base.to_string()), ("target_requests", target.to_string())]),
        }
        format!("?{}", serde_html_form::to_string(parameters).expect("pairs of strings can be encoded"))
    }
}

impl CompareParams {
    fn options(&self) -> Result<Options, ApiError> {
        let bad = |message: &str| Err(ApiError::BadParameter(message.to_owned()));
        let is_count = |count: f64| (1e-9..1e30).contains(&count);
        let load = match (self.base_requests, self.target_requests, self.load) {
            (None, None, Some(LoadParam::Equal)) => Load::Equal,
            (None, None, Some(LoadParam::Runs)) => Load::Runs,
            (None, None, _) => Load::Estimate,
            (Some(_), Some(_), Some(LoadParam::Equal | LoadParam::Runs)) => {
                return bad("give request counts or `load`, not both");
            }
            (Some(base), Some(target), _) if is_count(base) && is_count(target) => {
                Load::Requests { base, target }
            }
            _ => {
                return bad(
                    "`base_requests` and `target_requests` go together, and each is a number above zero",
                );
            }
        };
        let defaults = Options::default();
        let tolerance_percent = self.tolerance.unwrap_or(defaults.tolerance_percent);
        if !(0.0..f64::INFINITY).contains(&tolerance_percent) {
            return bad("`tolerance` is a percent, zero or more");
        }
        Ok(Options {
            load,
            tolerance_percent,
            limit: count("limit", self.limit, defaults.limit, 10_000)?,
            ..defaults
        })
    }
}
