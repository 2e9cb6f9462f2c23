//! The address of a span in a tracing system.

use std::str::FromStr;

use flamekeep_profile::SpanContext;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::clock::TimeRange;

/// Braces that are none of its placeholders stay, since Grafana's addresses hold JSON.
#[derive(Clone, Debug)]
pub struct TraceUrl(String);

impl FromStr for TraceUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_of_web = ["http://", "https://"].iter().any(|scheme| text.starts_with(scheme));
        if is_of_web && ["{trace}", "{span}"].iter().any(|id| text.contains(id)) {
            Ok(Self(text.to_owned()))
        } else {
            Err(
                "it is an address that holds {trace} or {span}, such as https://jaeger.example.com/trace/{trace}",
            )
        }
    }
}

impl TraceUrl {
    /// `None` if it needs an id that `context` lacks.
    pub(super) fn of(&self, service: &str, context: SpanContext, seen: TimeRange) -> Option<String> {
        let values = [
            ("{trace}", context.trace.map(|id| id.to_string())),
            ("{span}", context.span.map(|id| id.to_string())),
            ("{from}", Some((seen.from * 1000).to_string())),
            ("{to}", Some((seen.to * 1000).to_string())),
            ("{service}", Some(utf8_percent_encode(service, NON_ALPHANUMERIC).to_string())),
        ];
        let mut used = values.into_iter().filter(|(placeholder, _)| self.0.contains(placeholder));
        used.try_fold(self.0.clone(), |url, (placeholder, value)| Some(url.replace(placeholder, &value?)))
    }
}
