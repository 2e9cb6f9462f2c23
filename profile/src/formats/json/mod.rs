//! What the JSON formats share: telling them apart, and reading them in bounded memory.

mod cursor;
mod values;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

pub(super) use cursor::Cursor;
pub(super) use values::{List, Number, Str, charge};

use super::detect::not_a_profile;
use super::{Format, FormatError};
use crate::{Amount, Limits};

pub(super) fn is_start(head: &[u8]) -> bool {
    let text = head.trim_ascii_start();
    let second = text.get(1..).unwrap_or_default().trim_ascii_start().first();
    matches!((text.first(), second), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b'"')))
}

pub(super) fn format_of(json: &[u8]) -> Result<Format, FormatError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Keys {
        profiles: Option<IgnoredAny>,
        threads: Option<IgnoredAny>,
        profile: Option<IgnoredAny>,
        snapshot: Option<IgnoredAny>,
        nodes: Option<IgnoredAny>,
        trace_events: Option<IgnoredAny>,
        head: Option<IgnoredAny>,
        start_time: Option<IgnoredAny>,
    }
    let text = json.trim_ascii_start();
    if text.starts_with(b"[") {
        return Ok(Format::CpuProfile);
    }
    if text.starts_with(br#"{"type": "attached_probes""#) {
        return Err(FormatError::new("the file is bpftrace's JSON: run it without `-f json`"));
    }
    match serde_json::from_slice(json).map_err(damaged)? {
        Keys { profiles: Some(_), .. } => Ok(Format::Speedscope),
        Keys { threads: Some(_), .. } | Keys { profile: Some(_), .. } => Ok(Format::Firefox),
        Keys { snapshot: Some(_), .. } => Err(FormatError::new(
            "the file is a heap snapshot, which holds objects and no stacks: record with `node --heap-prof`, \
             or with allocation sampling in DevTools",
        )),
        Keys { trace_events: Some(_), .. }
        | Keys { nodes: Some(_), start_time: Some(_), .. }
        | Keys { head: Some(_), start_time: Some(_), .. } => Ok(Format::CpuProfile),
        Keys { head: Some(_), .. } => Ok(Format::HeapProfile),
        _ => Err(not_a_profile("JSON, but not a profile")),
    }
}

/// The lists and strings of one input share one allowance of memory, which this starts anew.
pub(super) fn parse<T: DeserializeOwned>(json: &[u8], limits: &Limits) -> Result<T, FormatError> {
    values::allow(limits.decompressed_bytes.saturating_mul(2));
    serde_json::from_slice(json).map_err(damaged)
}

fn damaged(error: serde_json::Error) -> FormatError {
    // It may quote a value, which can be as long as the file.
    const LONGEST_CAUSE: usize = 300;
    let cause = error.to_string();
    if cause.starts_with(values::TOO_LARGE) {
        return FormatError::too_large(values::TOO_LARGE);
    }
    let cause = &cause[..cause.floor_char_boundary(LONGEST_CAUSE)];
    FormatError::new(format!("the JSON is truncated or damaged: {cause}"))
}

/// To the nearest whole number.
pub(super) fn weight(value: f64) -> Result<u128, FormatError> {
    if value < 0.0 {
        return Err(FormatError::new(
            "a weight is negative, as in the difference of two profiles: upload the two apart and compare them",
        ));
    }
    Some(value.round() as u128).filter(|&it| it <= Amount::MAX_INPUT).ok_or_else(FormatError::too_heavy)
}
