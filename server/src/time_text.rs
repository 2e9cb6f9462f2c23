//! Times and durations as people write them.

use flamekeep_profile::UnixMillis;

use crate::clock::TimeRange;

/// RFC 3339, Unix seconds, `now`, or `now` plus or minus a duration.
pub fn parse_time(text: &str, now: UnixMillis) -> Result<UnixMillis, String> {
    // A `+` that was not escaped in a URL arrives as a space.
    let restored = text.trim().replace(' ', "+");
    let millis = if let Some(offset) = restored.strip_prefix("now") {
        let seconds = match offset.split_at_checked(1) {
            None if offset.is_empty() => Some(0),
            Some(("-", duration)) => parse_seconds(duration).ok().map(|seconds| -seconds),
            Some(("+", duration)) => parse_seconds(duration).ok(),
            _ => None,
        };
        seconds.map(|seconds| now.0.saturating_add(seconds.saturating_mul(1000)).max(0))
    } else if let Ok(seconds) = restored.parse::<f64>() {
        seconds.is_finite().then(|| (seconds * 1000.0).round() as i64)
    } else {
        let timestamp = text.trim().parse().or_else(|_| restored.parse());
        timestamp.ok().map(jiff::Timestamp::as_millisecond)
    };
    match millis {
        Some(millis) if (0..=TimeRange::EVER.to * 1000).contains(&millis) => Ok(UnixMillis(millis)),
        Some(_) => Err(format!("{text:?} is not between 1970 and 9999; a number is taken as Unix seconds")),
        None => {
            Err(format!("{text:?} is not a time: write 2026-03-01T12:00:00Z, Unix seconds, now or now-1h"))
        }
    }
}

/// Seconds, or what [`parse_seconds`] takes.
pub fn parse_duration(text: &str) -> Result<u32, String> {
    text.parse().or_else(|_| parse_seconds(text).map(|seconds| u32::try_from(seconds).unwrap_or(u32::MAX)))
}

/// Whole seconds, in the collector's spelling too: `90s`, `1h30m`, `14d`.
pub fn parse_seconds(text: &str) -> Result<i64, String> {
    let whole = humantime::parse_duration(text).ok().filter(|duration| duration.subsec_nanos() == 0);
    // It means months, and is more often a slip for minutes.
    (whole.filter(|_| !text.contains('M')))
        .and_then(|duration| duration.as_secs().try_into().ok())
        .ok_or_else(|| format!("{text:?} is not a duration such as 90s, 1h30m or 14d"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_time_is_read() {
        let time = |text| parse_time(text, UnixMillis(1_000_000_000)).map(|time| time.0);
        assert_eq!(time("now"), Ok(1_000_000_000));
        assert_eq!(time("now-1h30m"), Ok(994_600_000));
        assert_eq!(time("now 10s"), Ok(1_000_010_000));
        assert_eq!(time("1700000000.25"), Ok(1_700_000_000_250));
        assert_eq!(time("1970-01-01T02:00:01 02:00"), Ok(1000));
        assert_eq!(time("1970-01-01 00:00:02Z"), Ok(2000));
        for bad in [
            "now-5M",
            "",
            "yesterday",
            "now-",
            "now-1",
            "now-500ms",
            "now-1é",
            "nowé",
            "NaN",
            "-5",
            "1700000000000",
            "2026-01-01",
        ] {
            assert!(time(bad).is_err(), "{bad}");
        }
    }
}
