//! What each route asks of its caller. A route that is not listed here is closed to everybody.

use axum::http::Method;
use utoipa::openapi::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};

use crate::tokens::Scope::{self, Admin, Ingest, Read};
use Reach::{Filtered, Named, Whole};
use Rule::{Needs, Public, SignIn};

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// It tells nothing of the data.
    Public,
    /// It checks what it is given by itself.
    SignIn,
    Needs(Scope, Reach),
}

/// How a route treats a token that is limited to some services.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// It is about the service in its `service` parameter and no other. The guard checks that.
    Named,
    /// Its handler goes by the `Caller`'s services.
    Filtered,
    /// It concerns all services, so such a token is refused.
    Whole,
}

const GET: &str = "GET";
const POST: &str = "POST";
const DELETE: &str = "DELETE";

#[rustfmt::skip]
const RULES: &[(&str, &str, Rule)] = &[
    (GET, "/", Public),
    (GET, "/healthz", Public),
    (GET, "/readyz", Public),
    (GET, "/api/v1/openapi.json", Public),
    (GET, "/metrics", Needs(Read, Whole)),

    (GET, "/api/v1/session", Needs(Read, Filtered)),
    (POST, "/api/v1/session", SignIn),
    (DELETE, "/api/v1/session", SignIn),
    (GET, "/api/v1/tokens", Needs(Admin, Whole)),
    (POST, "/api/v1/tokens", Needs(Admin, Whole)),
    (DELETE, "/api/v1/tokens", Needs(Admin, Whole)),

    (POST, "/api/v1/profiles", Needs(Ingest, Filtered)),
    (GET, "/api/v1/flamegraph", Needs(Read, Named)),
    (GET, "/api/v1/top", Needs(Read, Named)),
    (GET, "/api/v1/top/labels", Needs(Read, Named)),
    (GET, "/api/v1/spans", Needs(Read, Named)),
    (GET, "/api/v1/timeline", Needs(Read, Named)),
    (GET, "/api/v1/labels", Needs(Read, Named)),
    (GET, "/api/v1/counters", Needs(Read, Named)),
    (GET, "/api/v1/compare", Needs(Read, Named)),
    (GET, "/api/v1/diff", Needs(Read, Named)),
    (GET, "/api/v1/deployments", Needs(Read, Named)),
    (GET, "/api/v1/fleet", Needs(Read, Filtered)),
    (GET, "/api/v1/fleet/top", Needs(Read, Filtered)),
    (GET, "/api/v1/price", Needs(Read, Filtered)),
    (GET, "/api/v1/fleet/growth", Needs(Read, Filtered)),
    (GET, "/api/v1/findings", Needs(Read, Filtered)),
    (POST, "/api/v1/findings/dismissed", Needs(Admin, Filtered)),
    (DELETE, "/api/v1/findings/dismissed", Needs(Admin, Filtered)),
    (GET, "/api/v1/services", Needs(Read, Filtered)),
    (DELETE, "/api/v1/services", Needs(Admin, Named)),
    (GET, "/api/v1/collectors", Needs(Read, Whole)),
    (GET, "/api/v1/status", Needs(Read, Whole)),

    (GET, "/api/v1/annotate", Needs(Read, Named)),
    (GET, "/api/v1/symbols", Needs(Read, Filtered)),
    (GET, "/api/v1/symbols/missing", Needs(Read, Filtered)),
    (POST, "/api/v1/symbols", Needs(Ingest, Filtered)),
    (POST, "/api/v1/symbols/{build_id}/offer", Needs(Ingest, Filtered)),
    (POST, "/api/v1/symbols/{build_id}/sources", Needs(Ingest, Filtered)),
    (DELETE, "/api/v1/symbols/{build_id}", Needs(Admin, Filtered)),

    (GET, "/api/v1/captures", Needs(Read, Filtered)),
    (POST, "/api/v1/captures", Needs(Admin, Filtered)),
    (DELETE, "/api/v1/captures", Needs(Admin, Filtered)),
    (GET, "/api/v1/captures/orders", Needs(Ingest, Filtered)),
    (POST, "/api/v1/captures/reports", Needs(Ingest, Filtered)),
    (POST, "/api/v1/captures/profiles", Needs(Ingest, Filtered)),

    (POST, "/ingest", Needs(Ingest, Filtered)),
    (POST, "/pyroscope/ingest", Needs(Ingest, Filtered)),
    (POST, "/push.v1.PusherService/Push", Needs(Ingest, Filtered)),
    (POST, "/v1development/profiles", Needs(Ingest, Filtered)),
    (POST, "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export", Needs(Ingest, Filtered)),
    (POST, "/querier.v1.QuerierService/ProfileTypes", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/LabelNames", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/LabelValues", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/Series", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/GetProfileStats", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/SelectSeries", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/SelectMergeStacktraces", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/SelectMergeProfile", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/Diff", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/SelectMergeSpanProfile", Needs(Read, Filtered)),
    (POST, "/querier.v1.QuerierService/SelectHeatmap", Needs(Read, Filtered)),
    (GET, "/pyroscope/render", Needs(Read, Filtered)),
    (GET, "/pyroscope/render-diff", Needs(Read, Filtered)),
    (POST, "/settings.v1.SettingsService/Get", Needs(Read, Filtered)),
    (POST, "/settings.v1.SettingsService/Set", Needs(Read, Filtered)),
    (POST, "/settings.v1.RecordingRulesService/ListRecordingRules", Needs(Read, Filtered)),
    (POST, "/capabilities.v1.FeatureFlagsService/GetFeatureFlags", Needs(Read, Filtered)),
];

pub fn rule(method: &Method, path: &str) -> Option<Rule> {
    let method = if method == Method::HEAD { GET } else { method.as_str() };
    RULES.iter().find(|rule| rule.0 == method && rule.1 == path).map(|rule| rule.2)
}

/// Adds to each operation the scope that it needs.
pub fn describe(document: &mut OpenApi) {
    let schemes = [("bearer", HttpAuthScheme::Bearer), ("basic", HttpAuthScheme::Basic)];
    for (name, scheme) in schemes.clone() {
        let components = document.components.get_or_insert_default();
        components.add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
    }
    for (path, item) in &mut document.paths.paths {
        let operations = [
            (Method::GET, &mut item.get),
            (Method::POST, &mut item.post),
            (Method::PUT, &mut item.put),
            (Method::DELETE, &mut item.delete),
        ];
        for (method, operation) in operations {
            if let (Some(operation), Some(Needs(scope, _))) = (operation, rule(&method, path)) {
                let either = schemes.iter().map(|(name, _)| SecurityRequirement::new(*name, [scope.name()]));
                operation.security = Some(either.collect());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tests that walk the document thus meet every route that answers.
    #[test]
    fn the_rules_are_those_of_the_documented_routes() {
        let document = serde_json::to_value(crate::http::openapi()).unwrap();
        let mut documented = vec!["GET /".to_owned(), "GET /api/v1/openapi.json".to_owned()];
        for (path, methods) in document["paths"].as_object().unwrap() {
            documented.extend(
                methods.as_object().unwrap().keys().map(|it| format!("{} {path}", it.to_uppercase())),
            );
        }
        let mut ruled: Vec<String> =
            RULES.iter().map(|(method, path, _)| format!("{method} {path}")).collect();
        documented.sort();
        ruled.sort();
        assert_eq!(ruled, documented);
    }
}
