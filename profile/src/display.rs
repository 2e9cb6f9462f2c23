//! Figures and foreign text as people read them.

use std::borrow::Cow;

use crate::{ProfileType, Unit};

const TIME_STEPS: &[(f64, &str)] =
    &[(1.0, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s"), (60e9, "min"), (3600e9, "h"), (86_400e9, "d")];
const BYTE_STEPS: &[(f64, &str)] = &[
    (1.0, "B"),
    (1024.0, "KiB"),
    ((1_u64 << 20) as f64, "MiB"),
    ((1_u64 << 30) as f64, "GiB"),
    ((1_u64 << 40) as f64, "TiB"),
    ((1_u64 << 50) as f64, "PiB"),
    ((1_u64 << 60) as f64, "EiB"),
];
const COUNT_STEPS: &[(f64, &str)] =
    &[(1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T"), (1e15, "P"), (1e18, "E")];

/// Counts below this are short enough to show in full.
const EXACT_COUNTS: f64 = 10_000.0;

/// A weight in its unit, to three digits: `1.24 s`, `3.1 MiB`, `4.2 G cycles`.
pub fn weight(weight: u128, profile_type: &ProfileType) -> String {
    let value = match profile_type.unit {
        Unit::Nanoseconds => return scaled(weight as f64, TIME_STEPS),
        Unit::Bytes => return scaled(weight as f64, BYTE_STEPS),
        Unit::Count => weight as f64,
        Unit::Millionths => weight as f64 / 1e6,
    };
    let figure = if value < EXACT_COUNTS { value.to_string() } else { scaled(value, COUNT_STEPS) };
    format!("{figure} {}", counted_thing(&profile_type.name))
}

/// Text with its control characters replaced, so that it cannot steer a terminal or break XML.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    if text.contains(is_unprintable) {
        text.replace('\t', " ").replace(is_unprintable, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// What a type of counts is a count of, in the plural.
pub fn counted_thing(type_name: &str) -> &str {
    match type_name.strip_suffix(":millionths").unwrap_or(type_name) {
        name if name.ends_with(":samples") => "samples",
        name if name.ends_with("_objects") => "objects",
        "goroutine" => "goroutines",
        name => name,
    }
}

fn scaled(value: f64, steps: &[(f64, &str)]) -> String {
    // What rounds up to a step is shown in that step: `1 s`, not `1000 ms`.
    let (size, symbol) = steps.iter().rfind(|(size, _)| value >= size * 0.9995).unwrap_or(&steps[0]);
    let figure = value / size;
    let precision = if figure < 10.0 {
        100.0
    } else if figure < 100.0 {
        10.0
    } else {
        1.0
    };
    format!("{} {symbol}", (figure * precision).round() / precision)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_shown_in_their_unit() {
        for (value, name, unit, shown) in [
            (0, "cpu", Unit::Nanoseconds, "0 ns"),
            (1_243_000_000, "cpu", Unit::Nanoseconds, "1.24 s"),
            (999_999_999, "cpu", Unit::Nanoseconds, "1 s"),
            (5_400_000_000_000, "wall", Unit::Nanoseconds, "1.5 h"),
            (3_250_586, "alloc_space", Unit::Bytes, "3.1 MiB"),
            (4_200_000_000, "cycles", Unit::Count, "4.2 G cycles"),
            (1315, "cycles:samples", Unit::Count, "1315 samples"),
            (74_172, "inuse_objects", Unit::Count, "74.2 k objects"),
            (2_500_000, "samples:millionths", Unit::Millionths, "2.5 samples"),
        ] {
            assert_eq!(weight(value, &ProfileType::new(name, unit)), shown);
        }
    }

    #[test]
    fn control_characters_are_replaced() {
        assert_eq!(printable("a\x1b[2J\tb\u{9b}"), "a\u{fffd}[2J b\u{fffd}");
    }
}
