use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, Uri};
use flamekeep_profile::formats::ReadOptions;
use flamekeep_profile::upload::CLOCK_HEADER;
use flamekeep_profile::{Labels, Unit, UnixMillis};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::access::Caller;
use super::body::UploadBody;
use super::error::ErrorBody;
use super::params::{Params, given, time};
use super::{ApiError, AppState};
use crate::clock::TimeRange;
use crate::ingest::{ClientKey, IngestError, NativeRequest};

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UploadParams {
    /// Needed for a file; a collector's upload names its own services, which this replaces.
    service: Option<String>,
    /// `NAME=VALUE`; repeat it for more.
    #[serde(default)]
    #[param(required = false)]
    label: Vec<String>,
    /// When the profile starts. By default the file's own time if that is within retention, else now.
    from: Option<String>,
    to: Option<String>,
    /// What the file's values measure. With `cpu`, they are nanoseconds unless `unit` or `rate` says otherwise.
    #[serde(rename = "type")]
    type_name: Option<String>,
    /// The unit of the file's values.
    unit: Option<String>,
    /// The values are sample counts at this many hertz.
    rate: Option<f64>,
    /// Recognised by content if left out.
    format: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct UploadReply {
    /// One for each type, summed over sample labels.
    profiles: Vec<UploadedProfile>,
    /// What to query for; null for an upload with no profile.
    #[schema(required)]
    range: Option<TimeRange>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct UploadedProfile {
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    /// Null where the input does not say.
    #[schema(required)]
    samples: Option<u128>,
    weight: u128,
    /// What to query for. Of a type that counts from the start of a process, it spans that one's earlier uploads.
    #[schema(required)]
    range: Option<TimeRange>,
}

/// Store a profile
///
/// The body is a profile in any format that the server reads: plain, gzip or zstd. Once the reply
/// has come, the profile is durable and queries include it.
#[utoipa::path(
    post,
    path = "/api/v1/profiles",
    params(
        UploadParams,
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat of the request with this key counts once, whichever token sends it"),
    ),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = UploadReply), (status = "default", body = ErrorBody)),
)]
pub async fn upload(
    State(app): AppState,
    caller: Caller,
    Params(params): Params<UploadParams>,
    http: Request,
) -> Result<Json<UploadReply>, ApiError> {
    // Before the body is read, so that a slow link is not taken for a wrong clock.
    let request = params.request(app.clock.now_millis(), http.headers());
    let key = http
        .headers()
        .get("idempotency-key")
        .filter(|key| !key.is_empty())
        .map(|key| key.as_bytes().to_vec());
    let uri = http.uri().clone();
    let body = UploadBody::from_request(http, &app).await?;
    let request = request?;
    let key = key.map(|key| ClientKey { key, request_hash: request_hash(&uri, &body) });
    let accepted =
        app.ingest.accept(&caller.services, key, move |prepared| request.read(&body, prepared)).await?;
    let profiles = accepted.profiles.iter().map(|(profile_type, amount)| UploadedProfile {
        type_name: profile_type.name.clone(),
        unit: profile_type.unit,
        samples: amount.known_samples(),
        weight: amount.weight,
        range: accepted.range_of(profile_type),
    });
    Ok(Json(UploadReply {
        profiles: profiles.collect(),
        range: accepted.range(),
        warnings: accepted.warnings,
    }))
}

impl UploadParams {
    fn request(self, now: UnixMillis, headers: &HeaderMap) -> Result<NativeRequest, ApiError> {
        // Whole seconds, as the arrival of an idempotency key is.
        let this_second = UnixMillis::from_seconds(now.seconds());
        let is_relative =
            |time: &Option<String>| time.as_ref().is_some_and(|time| time.trim().starts_with("now"));
        Ok(NativeRequest {
            service: given(self.service),
            labels: labels(&self.label)?,
            from: time("from", self.from.as_deref(), this_second)?,
            to: time("to", self.to.as_deref(), this_second)?,
            counted_from: [&self.from, &self.to].map(|time| is_relative(time).then_some(this_second)),
            options: ReadOptions {
                format: given(self.format)
                    .map(|name| name.parse())
                    .transpose()
                    .map_err(IngestError::Format)?,
                type_name: given(self.type_name),
                unit: given(self.unit),
                rate_hz: self.rate,
                ..ReadOptions::default()
            },
            clock_behind_ms: clock_behind_ms(now, headers)?,
        })
    }
}

pub(super) fn clock_behind_ms(now: UnixMillis, headers: &HeaderMap) -> Result<i64, ApiError> {
    let Some(value) = headers.get(CLOCK_HEADER) else { return Ok(0) };
    let sender = value.to_str().ok().and_then(|text| text.trim().parse::<i64>().ok());
    (sender.map(|sender| now.0.saturating_sub(sender))).ok_or_else(|| {
        ApiError::BadParameter("the Flamekeep-Clock header is in Unix milliseconds".to_owned())
    })
}

fn labels(pairs: &[String]) -> Result<Labels, ApiError> {
    let mut labels = Labels::new();
    for pair in pairs {
        let Some((name, value)) = pair.split_once('=') else {
            return Err(ApiError::BadParameter(format!("the label {pair:?} is not of the form NAME=VALUE")));
        };
        if labels.insert(name.to_owned(), value.to_owned()).is_some_and(|earlier| earlier != value) {
            return Err(ApiError::BadParameter(format!(
                "the label {name:?} is given twice, with different values"
            )));
        }
    }
    Ok(labels)
}

/// The order of a request's parameters is no part of it.
fn request_hash(uri: &Uri, body: &[u8]) -> u128 {
    let mut parameters: Vec<(String, String)> =
        serde_html_form::from_str(uri.query().unwrap_or_default()).unwrap_or_default();
    parameters.sort();
    xxh3_128_with_seed(body, xxh3_64(&serde_json::to_vec(&parameters).unwrap_or_default()))
}
