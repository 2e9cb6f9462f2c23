//! The spans and traces in which samples were taken. `docs/spans.md` describes them.

use std::fmt;
use std::num::{NonZeroU64, NonZeroU128};
use std::str::FromStr;

use crate::{Amount, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanId(pub NonZeroU64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TraceId(pub NonZeroU128);

/// Many SDKs give a span and no trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanContext {
    pub span: Option<SpanId>,
    pub trace: Option<TraceId>,
}

/// The part of one stack's amount that arose in one span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpanSample {
    pub context: SpanContext,
    /// In its profile's tree.
    pub stack: NodeId,
    pub amount: Amount,
}

#[derive(Debug, thiserror::Error)]
#[error("a {kind} id is 1 to {digits} hexadecimal digits, not all of them zero")]
pub struct IdError {
    kind: &'static str,
    digits: usize,
}

impl SpanSample {
    pub const TOO_MANY: &str =
        "there are too many spans, so their samples are kept without ids: send shorter profiles";
}

impl SpanContext {
    /// Zero is none, as in W3C's trace context.
    pub fn new(span: u64, trace: u128) -> Self {
        Self { span: NonZeroU64::new(span).map(SpanId), trace: NonZeroU128::new(trace).map(TraceId) }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// Takes from `other` the ids that it lacks.
    pub fn or(self, other: Self) -> Self {
        Self { span: self.span.or(other.span), trace: self.trace.or(other.trace) }
    }
}

/// Jaeger and Zipkin leave out leading zeros, so an id is read as a number.
fn hexadecimal(text: &str, digits: usize) -> Option<u128> {
    let text = text.trim();
    let is_valid = text.len() <= digits && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(text, 16).ok().filter(|_| is_valid)
}

impl FromStr for SpanId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let id = hexadecimal(text, 16).and_then(|id| NonZeroU64::new(id as u64));
        id.map(Self).ok_or(IdError { kind: "span", digits: 16 })
    }
}

impl FromStr for TraceId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        hexadecimal(text, 32)
            .and_then(NonZeroU128::new)
            .map(Self)
            .ok_or(IdError { kind: "trace", digits: 32 })
    }
}

impl fmt::Display for SpanId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}
