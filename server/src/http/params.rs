//! Query parameters that several routes share.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use flamekeep_profile::view::{Grouping, path_digests};
use flamekeep_profile::{ProfileType, UnixMillis};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::{ApiError, App};
use crate::clock::{HOUR, TimeRange, ceil_to, rfc3339};
use crate::matchers::Matchers;
use crate::query::{Detail, FunctionName, Inlined, Selection, View};
use crate::time_text::{parse_duration, parse_time};

/// Those parameters of a request that `T` names. A handler may take several.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query =
            serde_html_form::Deserializer::from_bytes(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(query).map(Self).map_err(|error| {
            ApiError::BadParameter(match error.path().iter().next() {
                Some(name) if error.inner().to_string() == "unsupported value" => {
                    format!("the parameter `{name}` is given more than once")
                }
                Some(name) => format!("the parameter `{name}` is not valid: {}", error.inner()),
                None => error.inner().to_string().replace("field", "parameter"),
            })
        })
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SeriesParams {
    pub service: String,
    /// What the weight measures; `cpu` by default.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Prometheus label matchers: `{version="1.4",host=~"web-.*"}`.
    #[serde(rename = "match")]
    pub matchers: Option<String>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RangeParams {
    /// RFC 3339, Unix seconds, `now` or `now-1h`. An hour before `to` by default.
    pub from: Option<String>,
    /// The end, which is not included; `now` by default.
    pub to: Option<String>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FunctionParams {
    /// Only the stacks that pass through the function of this name.
    pub function: Option<String>,
    /// The module of `function`; any by default.
    pub module: Option<String>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ViewParams {
    /// With `fold`, a call that was inlined is part of its caller.
    pub inlined: Option<Inlined>,
    /// What one node stands for.
    pub group: Option<Grouping>,
    /// Show a function that calls itself as one frame.
    pub collapse_recursion: Option<bool>,
    /// Leaves first. With `function`, its callers rather than its callees.
    pub invert: Option<bool>,
    /// Only the stacks that begin with this path, `a;b;c`, in which a name's own `;` is a `:`. The page
    /// writes a long path as `digests:` and six characters for each name.
    pub focus: Option<String>,
    /// The modules that steps of `focus` are in, such as `2@libc.so.6;5@shop`. The root frame is step 0.
    pub focus_modules: Option<String>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StepParam {
    /// Seconds, or a duration such as `5m`. It is raised to what the data allows; by default there are up
    /// to 400 steps.
    step: Option<String>,
}

impl StepParam {
    pub fn seconds(self) -> Result<Option<i64>, ApiError> {
        let seconds = given(self.step).map(|text| parse_duration(&text).map(i64::from)).transpose();
        seconds.map_err(|cause| ApiError::BadParameter(format!("`step`: {cause}")))
    }
}

impl SeriesParams {
    pub fn matchers(&self) -> Result<Matchers, ApiError> {
        Ok(self.matchers.as_deref().unwrap_or_default().parse()?)
    }

    pub fn selection(self, app: &App, range: &RangeParams) -> Result<Selection, ApiError> {
        Ok(Selection {
            matchers: self.matchers()?,
            range: range.range(app)?,
            spans: None,
            service: self.service,
            type_name: given(self.type_name).unwrap_or_else(|| ProfileType::CPU_NAME.to_owned()),
        })
    }
}

impl RangeParams {
    pub fn range(&self, app: &App) -> Result<TimeRange, ApiError> {
        let now = app.clock.now_millis();
        let seconds = |time: UnixMillis| ceil_to(time.0, 1000) / 1000;
        let to = time("to", self.to.as_deref(), now)?.map_or(now.seconds() + 1, seconds);
        let from = time("from", self.from.as_deref(), now)?.map_or((to - HOUR).max(0), seconds);
        if from > to {
            return Err(ApiError::BadParameter(format!(
                "`from`, {}, is after `to`, {}",
                rfc3339(from),
                rfc3339(to)
            )));
        }
        Ok(TimeRange { from, to })
    }

    /// For a route that by default asks about all time.
    pub fn range_or_ever(&self, app: &App) -> Result<TimeRange, ApiError> {
        self.or_ever().range(app)
    }

    pub fn or_ever(&self) -> Self {
        let or =
            |time: &Option<String>, default: i64| given(time.clone()).or_else(|| Some(default.to_string()));
        Self { from: or(&self.from, TimeRange::EVER.from), to: or(&self.to, TimeRange::EVER.to) }
    }
}

impl FunctionParams {
    pub fn function(self) -> Option<FunctionName> {
        given(self.function).map(|name| FunctionName { name, module: given(self.module) })
    }
}

impl ViewParams {
    pub fn view(self, function: FunctionParams) -> Result<View, ApiError> {
        let path = given(self.focus);
        let digests = path.as_deref().and_then(path_digests);
        let focus_is_digests = digests.is_some();
        let focus: Vec<String> =
            digests.or_else(|| Some(path?.split(';').map(str::to_owned).collect())).unwrap_or_default();
        let step_module = |text: &str| {
            let (step, module) = text.split_once('@')?;
            Some((step.parse().ok().filter(|&step: &usize| step < focus.len())?, module.to_owned()))
        };
        let modules = self.focus_modules.unwrap_or_default();
        let focus_modules = modules.split_terminator(';').map(step_module).collect::<Option<_>>();
        Ok(View {
            detail: Detail::Functions,
            inlined: self.inlined.unwrap_or_default(),
            grouping: self.group.unwrap_or_default(),
            collapse_recursion: self.collapse_recursion.unwrap_or(false),
            function: function.function(),
            invert: self.invert.unwrap_or(false),
            focus,
            focus_is_digests,
            focus_modules: focus_modules.ok_or_else(|| {
                ApiError::BadParameter("`focus_modules` lists steps of `focus` as STEP@MODULE".to_owned())
            })?,
        })
    }
}

pub fn time(name: &str, text: Option<&str>, now: UnixMillis) -> Result<Option<UnixMillis>, ApiError> {
    let parsed = text.filter(|text| !text.is_empty()).map(|text| parse_time(text, now)).transpose();
    parsed.map_err(|cause| ApiError::BadParameter(format!("`{name}`: {cause}")))
}

/// An empty parameter, as a form sends it, is none.
pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// `given`, or `default`; an error if it is outside `1..=max`.
pub fn count(name: &str, given: Option<usize>, default: usize, max: usize) -> Result<usize, ApiError> {
    Some(given.unwrap_or(default))
        .filter(|count| (1..=max).contains(count))
        .ok_or_else(|| ApiError::BadParameter(format!("`{name}` is from 1 to {max}")))
}
