//! Reads the ids of spans and traces that labels hold.

use std::str::FromStr;

use super::Parsed;
use crate::{Labels, SpanContext, SpanSample};

const NOT_HEXADECIMAL: &str =
    "span and trace ids that are not hexadecimal, or longer than 16 and 32 digits, were left out";

/// An id that cannot be read costs its samples nothing but the id.
#[derive(Default)]
pub(super) struct SpanIds {
    has_unreadable: bool,
}

impl SpanIds {
    pub fn of_labels<N: AsRef<str>, V: AsRef<str>>(
        &mut self,
        labels: impl IntoIterator<Item = (N, V)>,
    ) -> SpanContext {
        let mut context = SpanContext::default();
        for (name, value) in labels {
            match name.as_ref() {
                "span_id" => context.span = self.id(value.as_ref()).or(context.span),
                // The name that Pyroscope's older SDKs have for it.
                "profile_id" => context.span = context.span.or_else(|| self.id(value.as_ref())),
                "trace_id" => context.trace = self.id(value.as_ref()),
                _ => {}
            }
        }
        context
    }

    /// Zeros are how a tracer says that there is no span.
    pub fn id<Id: FromStr>(&mut self, text: &str) -> Option<Id> {
        let id = text.parse().ok();
        self.has_unreadable |= id.is_none() && text.bytes().any(|byte| byte != b'0');
        id
    }

    pub fn warning(&self) -> Option<String> {
        self.has_unreadable.then(|| NOT_HEXADECIMAL.to_owned())
    }
}

/// For ids among the labels of a whole request. Profiles whose samples have ids of their own keep those.
pub(super) fn put_in_span(parsed: &mut Parsed, labels: &Labels) {
    let mut ids = SpanIds::default();
    let context = ids.of_labels(labels);
    parsed.warnings.extend(ids.warning());
    for profile in parsed.profiles.iter_mut().filter(|it| !context.is_empty() && it.spans.is_empty()) {
        let stacks = profile.stacks.stacks();
        profile.spans = stacks.map(|(stack, amount)| SpanSample { context, stack, amount }).collect();
    }
}
