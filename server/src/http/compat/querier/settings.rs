//! What Profiles Drilldown asks in order to learn which of its features to show.

use flamekeep_profile::formats::pyroscope::querier::{Empty, GetSettingsResponse, Setting};
use serde_json::json;

use super::scope::Asker;
use crate::http::ApiError;

/// The app has defaults for the others. Its export would publish a profile on flamegraph.com, and since
/// settings cannot be saved, nobody could turn that off.
pub async fn get(_: &mut Asker, _: Empty) -> Result<GetSettingsResponse, ApiError> {
    let value =
        json!({"enableMetricsFromProfiles": false, "enableFlameGraphDotComExport": false}).to_string();
    Ok(GetSettingsResponse { settings: vec![Setting { name: "pluginSettings".to_owned(), value }] })
}

pub async fn set(_: &mut Asker, _: Empty) -> Result<Empty, ApiError> {
    Err(ApiError::NotFound("Flamekeep does not store the settings of Profiles Drilldown".to_owned()))
}

/// The app hides a feature for which it gets an empty list.
pub async fn nothing(_: &mut Asker, _: Empty) -> Result<Empty, ApiError> {
    Ok(Empty {})
}
