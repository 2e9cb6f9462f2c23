//! `/ingest`: one profile in any of seven formats, described by the request's parameters.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;

use super::stack_lists::{fold_lines, fold_nodes};
use super::{Name, SPY_LABEL, deliver, read_pprof};
use crate::formats::detect::format_of;
use crate::formats::error::quoted;
use crate::formats::jfr::{self, JfrOptions};
use crate::formats::measure::SAMPLES;
use crate::formats::pprof::Subtracted;
use crate::formats::wire::{Delivery, check_protobuf_size, take};
use crate::formats::{self, Format, FormatError, Parsed, ReadOptions, decompress};
use crate::{Limits, UnixMillis, Window};

type TypeAndUnit<'a> = (&'a str, &'static str);

#[derive(Clone, Debug)]
pub struct Ingest {
    pub name: Name,
    pub format: IngestFormat,
    /// Zero leaves counts as they are.
    pub rate_hz: u32,
    pub from: Option<UnixMillis>,
    pub until: Option<UnixMillis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IngestFormat {
    Folded,
    Lines,
    Trie,
    Tree,
    Speedscope,
    Pprof,
    Jfr,
}

/// A bare body, or the parts of a form.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    pub profile: Bytes,
    /// JSON that says, among other things, whether a Go profile is of mutexes or of blocking.
    pub sample_type_config: Bytes,
    /// The labels of a JFR recording's contexts.
    pub labels: Bytes,
}

impl IngestFormat {
    pub const ALL: [Self; 7] =
        [Self::Folded, Self::Lines, Self::Trie, Self::Tree, Self::Speedscope, Self::Pprof, Self::Jfr];

    /// From the parameter `format` and the request's media type.
    pub fn of(format: &str, media_type: &str) -> Self {
        match (format, media_type) {
            ("trie", _) | (_, "binary/octet-stream+trie") => Self::Trie,
            ("tree", _) | (_, "binary/octet-stream+tree") => Self::Tree,
            ("lines", _) => Self::Lines,
            ("speedscope", _) => Self::Speedscope,
            ("jfr", _) => Self::Jfr,
            ("pprof", _) | ("", "multipart/form-data") => Self::Pprof,
            _ => Self::Folded,
        }
    }
}

impl Ingest {
    /// The application's name and the type that its suffix stands for. Only the formats that do not
    /// name their own types have one.
    pub fn app_and_type(&self) -> Result<(&str, Option<TypeAndUnit<'_>>), FormatError> {
        let has_suffix = !matches!(self.format, IngestFormat::Pprof | IngestFormat::Jfr);
        let Some((app, suffix)) = self.name.app.rsplit_once('.').filter(|_| has_suffix) else {
            return Ok((&self.name.app, None));
        };
        let type_and_unit = match suffix {
            "cpu" | "itimer" => ("cpu", SAMPLES),
            "wall" | "seconds" | "milliseconds" | "microseconds" | "nanoseconds" => ("wall", SAMPLES),
            "inuse_objects"
            | "alloc_objects"
            | "alloc_in_new_tlab_objects"
            | "alloc_outside_tlab_objects"
            | "live"
            | "mutex_count"
            | "block_count"
            | "exceptions" => (suffix, "count"),
            "inuse_space"
            | "alloc_space"
            | "alloc_in_new_tlab_bytes"
            | "alloc_outside_tlab_bytes"
            | "bytes" => (suffix, "bytes"),
            "mutex_duration" | "block_duration" => (suffix, "nanoseconds"),
            "lock_count" => ("block_count", "count"),
            "lock_duration" => ("block_duration", "nanoseconds"),
            "goroutines" => ("goroutine", "count"),
            _ => {
                return Err(FormatError::new(format!(
                    "what follows a name's last dot is the profile's type, and {} is none: add .cpu, .wall, \
                     .alloc_space or .inuse_space",
                    quoted(suffix)
                )));
            }
        };
        Ok((app, Some(type_and_unit)))
    }

    pub fn read(&self, parts: &Parts, limits: &Limits) -> Result<Delivery, FormatError> {
        let mut delivery = Delivery::new(limits);
        let (app, type_and_unit) = self.app_and_type()?;
        let body = decompress(&parts.profile, limits)?;
        let listed = |text: &[u8], format| self.read_listed(text, format, type_and_unit, limits);
        let mut parsed = match self.format {
            _ if body.trim_ascii().is_empty() => Parsed::default(),
            IngestFormat::Folded => {
                listed(&body, Format::Folded).map_err(|error| not_folded(&body).unwrap_or(error))?
            }
            IngestFormat::Lines => listed(&fold_lines(&body), Format::Folded)?,
            IngestFormat::Trie => listed(&fold_nodes(&body, b"", limits)?, Format::Folded)?,
            IngestFormat::Tree => listed(&fold_nodes(&body, b";", limits)?, Format::Folded)?,
            IngestFormat::Speedscope => listed(&body, Format::Speedscope)?,
            IngestFormat::Pprof => {
                // An SDK names itself and describes its types. A file that someone passes on has neither.
                let is_sdk = self.name.labels.contains_key(SPY_LABEL) || !parts.sample_type_config.is_empty();
                let subtracted = if is_sdk { Subtracted::ByClient } else { Subtracted::No };
                read_pprof(&body, &family(&parts.sample_type_config)?, subtracted, &mut delivery)?
            }
            IngestFormat::Jfr => {
                let options = JfrOptions { rate_hz: self.rate(), ..jfr_labels(&parts.labels, limits)? };
                jfr::read(&body, &options, limits)?
            }
        };
        delivery.is_unique = parsed.profiles.iter().all(|profile| profile.window.is_some());
        for profile in &mut parsed.profiles {
            profile.window = self.window(profile.window);
        }
        deliver(parsed, &self.name.labels, app, &mut delivery)?;
        Ok(delivery)
    }

    fn read_listed(
        &self,
        text: &[u8],
        format: Format,
        type_and_unit: Option<TypeAndUnit<'_>>,
        limits: &Limits,
    ) -> Result<Parsed, FormatError> {
        let (type_name, unit) = type_and_unit.unzip();
        let unit = unit.unwrap_or(SAMPLES);
        let rate_hz = self.rate().filter(|_| unit == SAMPLES);
        // With no rate, a count of samples is no time. A speedscope file has a unit of its own.
        let is_named = unit != SAMPLES || rate_hz.is_some() || format == Format::Speedscope;
        let options = ReadOptions {
            format: Some(format),
            type_name: type_name.filter(|_| is_named).map(str::to_owned),
            unit: Some(unit.to_owned()),
            rate_hz,
            ..ReadOptions::default()
        };
        match formats::read(text, &options, limits) {
            Err(error) if error.is_no_samples() || text.is_empty() => Ok(Parsed::default()),
            outcome => outcome,
        }
    }

    fn rate(&self) -> Option<f64> {
        (self.rate_hz > 0).then(|| self.rate_hz.into())
    }

    /// The request's times win, since Node's SDK stamps a profile with the end of its window.
    fn window(&self, own: Option<Window>) -> Option<Window> {
        let Some(start) = self.from else { return own.or(self.until.map(Window::instant)) };
        let own_end = UnixMillis(start.0.saturating_add_unsigned(own.map_or(0, Window::duration_ms)));
        Some(Window { start, end: self.until.filter(|&until| until > start).unwrap_or(own_end) })
    }
}

/// `folded` is what a request with no `format` is taken for, whatever its body is.
fn not_folded(body: &[u8]) -> Option<FormatError> {
    let way_out = match format_of(body, None).ok()? {
        Format::Folded => return None,
        Format::Pprof => "add format=pprof",
        Format::Jfr => "add format=jfr",
        Format::Speedscope => "add format=speedscope",
        _ => "send it to /api/v1/profiles",
    };
    Some(FormatError::new(format!("the body is a profile, but not folded stacks: {way_out}")))
}

/// `mutex` or `block`, from a display name such as `mutex_duration`.
fn family(sample_type_config: &[u8]) -> Result<String, FormatError> {
    #[derive(serde::Deserialize)]
    struct Entry {
        #[serde(rename = "display-name")]
        display_name: Option<String>,
    }
    #[derive(serde::Deserialize)]
    struct Config {
        contentions: Option<Entry>,
        delay: Option<Entry>,
    }
    if sample_type_config.is_empty() {
        return Ok(String::new());
    }
    let config: Option<Config> = serde_json::from_slice(sample_type_config)
        .map_err(|error| FormatError::new(format!("the part sample_type_config is not valid: {error}")))?;
    let name = config.and_then(|config| config.contentions.or(config.delay)?.display_name);
    Ok(name.and_then(|name| Some(name.split_once('_')?.0.to_owned())).unwrap_or_default())
}

#[derive(Message)]
struct Contexts {
    #[prost(btree_map = "int64, message", tag = "1")]
    contexts: BTreeMap<i64, Context>,
    #[prost(btree_map = "int64, bytes", tag = "2")]
    strings: BTreeMap<i64, Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
struct Context {
    /// Names and values, as keys of the strings.
    #[prost(btree_map = "int64, int64", tag = "1")]
    labels: BTreeMap<i64, i64>,
}

fn jfr_labels(part: &[u8], limits: &Limits) -> Result<JfrOptions, FormatError> {
    let damaged = |cause: &str| FormatError::new(format!("the part labels is not valid: {cause}"));
    let plain = decompress(part, limits)?;
    check_protobuf_size(&plain, limits)?;
    let Contexts { contexts, strings } =
        Contexts::decode(&*plain).map_err(|error| damaged(&error.to_string()))?;
    let mut room = limits.decompressed_bytes;
    let mut text = |key: i64| {
        let bytes = strings.get(&key).ok_or_else(|| damaged(&format!("it has no string {key}")))?;
        take(&mut room, bytes.len() + size_of::<String>())?;
        Ok::<_, FormatError>(String::from_utf8_lossy(bytes).into_owned())
    };
    let labelled = contexts.into_iter().map(|(id, Context { labels })| {
        let pairs = labels.into_iter().map(|(name, value)| Ok((text(name)?, text(value)?)));
        Ok((id, pairs.collect::<Result<_, FormatError>>()?))
    });
    let contexts = labelled.collect::<Result<_, FormatError>>()?;
    let span_names = strings.iter().map(|(&key, name)| (key, String::from_utf8_lossy(name).into_owned()));
    Ok(JfrOptions { contexts, span_names: span_names.collect(), rate_hz: None })
}
