//! The parameters of `/ingest` that have a grammar.

use std::str::FromStr;

use crate::formats::FormatError;
use crate::formats::error::quoted;
use crate::{Labels, UnixMillis};

const DAY: i64 = 86_400;

/// `shop.cpu{region=eu,version=1.4}`. Values have no quotes and no escapes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    pub app: String,
    pub labels: Labels,
}

impl FromStr for Name {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let bad = |fault: &str| {
            FormatError::new(format!(
                "the name {} {fault}: write it as shop{{region=eu,version=1.4}}",
                quoted(text)
            ))
        };
        let (app, pairs) = text.trim().split_once('{').unwrap_or((text, "}"));
        let pairs = pairs.strip_suffix('}').ok_or_else(|| bad("does not end with `}`"))?;
        if app.trim().is_empty() {
            return Err(bad("names no application"));
        }
        let mut labels = Labels::new();
        for pair in pairs.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, value) = (pair.split_once('=').filter(|(name, _)| !name.trim().is_empty()))
                .ok_or_else(|| bad("has a label that is not NAME=VALUE"))?;
            labels.insert(name.trim().to_owned(), value.trim().to_owned());
        }
        Ok(Self { app: app.trim().to_owned(), labels })
    }
}

/// A date as `20260301`, a Unix time whose length tells its unit, `now` or `now-1h`. Anything else,
/// and zero, is no time.
pub fn parse_time(text: &str, now: UnixMillis) -> Option<UnixMillis> {
    let text = text.trim();
    if let Some(offset) = text.strip_prefix("now") {
        return Some(UnixMillis(now.0.checked_add(offset_seconds(offset)?.checked_mul(1000)?)?));
    }
    let number = text.parse::<i64>().ok().filter(|&number| number > 0)?;
    let date = || {
        let date = jiff::civil::Date::strptime("%Y%m%d", text).ok()?;
        Some(UnixMillis::from_seconds(date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs()))
    };
    Some(match text.len() {
        8 => date().unwrap_or(UnixMillis::from_seconds(number)),
        13 => UnixMillis(number),
        16 => UnixMillis(number / 1000),
        19 => UnixMillis(number / 1_000_000),
        _ => UnixMillis::from_seconds(number),
    })
}

/// Nothing, `-90s` or `+1h30m`.
fn offset_seconds(text: &str) -> Option<i64> {
    // A `+` that was not escaped in a URL arrives as a space.
    let (sign, mut rest) =
        text.strip_prefix('-').map_or((1, text.trim_start_matches(['+', ' '])), |it| (-1, it));
    let mut seconds = 0_i64;
    while !rest.is_empty() {
        let (count, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, tail) = tail.split_at(tail.find(|c: char| c.is_ascii_digit()).unwrap_or(tail.len()));
        let units = [
            ("s", 1),
            ("mon", 30 * DAY),
            ("M", 30 * DAY),
            ("m", 60),
            ("h", 3600),
            ("d", DAY),
            ("w", 7 * DAY),
            ("y", 365 * DAY),
        ];
        let (_, size) = units.into_iter().find(|(name, _)| unit.starts_with(name))?;
        seconds = seconds.checked_add(count.parse::<i64>().ok()?.checked_mul(size)?)?;
        rest = tail;
    }
    Some(sign * seconds)
}
