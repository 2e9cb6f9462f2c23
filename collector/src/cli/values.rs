//! The values of flags.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;

use crate::discovery::{check_label, check_service};
use crate::sources::perf::Event;

/// `None` for `auto`. To clap, a bare `Option` would mean that the flag may be left out.
#[derive(Clone, Copy)]
pub struct EventChoice(pub Option<Event>);

pub fn event(name: &str) -> Result<EventChoice, String> {
    (name != "auto").then(|| name.parse()).transpose().map(EventChoice)
}

pub fn service(name: &str) -> Result<String> {
    check_service(name).map(|()| name.to_owned())
}

pub fn label(text: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once('=').with_context(|| format!("a label is NAME=VALUE, not {text:?}"))?;
    check_label(name.trim(), value)?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// A comma belongs to the value unless another `NAME=` follows it.
pub fn split_labels(text: &str) -> Vec<String> {
    let mut labels: Vec<String> = Vec::new();
    for piece in text.split(',') {
        let has_name = piece.split_once('=').is_some_and(|(name, _)| !name.trim().is_empty());
        match labels.last_mut() {
            Some(last) if !has_name => last.extend([",", piece]),
            _ => labels.push(piece.to_owned()),
        }
    }
    labels
}

pub fn interval(text: &str) -> Result<Duration, String> {
    duration(text, Duration::from_millis(100)..=Duration::from_secs(3600))
}

pub fn capture_duration(text: &str) -> Result<Duration, String> {
    duration(text, Duration::from_secs(1)..=Duration::from_secs(3600))
}

/// A bare number is seconds.
fn duration(text: &str, allowed: RangeInclusive<Duration>) -> Result<Duration, String> {
    let length = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    length.ok().filter(|length| allowed.contains(length)).ok_or_else(|| {
        let [shortest, longest] = [*allowed.start(), *allowed.end()].map(humantime::format_duration);
        format!("give a time from {shortest} to {longest}, such as 10s")
    })
}

pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|&number| number > 0.0 && number <= 100.0)
        .ok_or_else(|| "give a percentage above 0, such as 0.5".to_owned())
}

pub fn wall_frequency(text: &str) -> Result<f64, String> {
    let hertz = text.parse().ok().filter(|hertz| *hertz == 0.0 || (0.01..=1000.0).contains(hertz));
    hertz.ok_or_else(|| "give a number from 0.01 to 1000, or 0 for no wall profiles".to_owned())
}

pub fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse().ok().map(|ByteSize(bytes)| bytes);
    bytes.filter(|&bytes| bytes < 1 << 50).ok_or_else(|| "give a size such as 64MiB or 1.5GB".to_owned())
}
