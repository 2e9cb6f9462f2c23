//! What a file's numbers mean: the one place where a caller's `type`, `unit` and `rate` and a
//! file's own units become a [`ProfileType`].

use std::collections::BTreeSet;

use super::decimal::Decimal;
use super::error::quoted;
use super::{FormatError, Parsed, ReadOptions};
use crate::{Amount, ProfileType, Unit};

/// The type of values about which nothing is known.
pub(crate) const SAMPLES: &str = "samples";
const MILLION: u64 = 1_000_000;
const LONGEST_UNIT: usize = 32;

/// Each unit's spellings, the usual one first, and its size. Sizes rise within one [`Unit`].
pub(crate) const UNITS: &[(&[&str], Unit, u64)] = &[
    (&["nanoseconds", "ns"], Unit::Nanoseconds, 1),
    (&["microseconds", "us", "µs", "μs"], Unit::Nanoseconds, 1000),
    (&["milliseconds", "ms"], Unit::Nanoseconds, MILLION),
    (&["seconds", "s", "secs"], Unit::Nanoseconds, 1000 * MILLION),
    (&["bytes", "b"], Unit::Bytes, 1),
    (&["kilobytes", "kb", "kib"], Unit::Bytes, 1 << 10),
    (&["megabytes", "mb", "mib"], Unit::Bytes, 1 << 20),
    (&["gigabytes", "gb", "gib"], Unit::Bytes, 1 << 30),
    (&["count", SAMPLES, "objects", "events"], Unit::Count, 1),
    (&["thousands"], Unit::Count, 1000),
    (&["millions"], Unit::Count, MILLION),
    (&["millionths"], Unit::Millionths, 1),
];

/// The unit that `name` is a multiple of, and how many of it.
pub fn unit_named(name: &str) -> Option<(Unit, u64)> {
    // Any number of a file's types can share one huge string.
    let name = Some(name).filter(|name| name.len() <= LONGEST_UNIT)?.to_lowercase();
    let is_spelt = |spelling: &&str| {
        *spelling == name || (spelling.len() > 3 && spelling.strip_suffix('s') == Some(&name))
    };
    UNITS.iter().find(|(spellings, ..)| spellings.iter().any(is_spelt)).map(|&(_, unit, size)| (unit, size))
}

/// Turns the values of a file that states no type into amounts.
#[derive(Clone, Debug)]
pub(super) struct Measure {
    pub profile_type: ProfileType,
    /// The weight of a value of 1.
    factor: u64,
    counts_samples: bool,
}

impl Measure {
    /// `file_unit` is the file's own, which the options cannot overrule.
    pub fn new(options: &ReadOptions, file_unit: Option<(Unit, u64)>) -> Result<Self, FormatError> {
        let name = options.type_name.as_deref().filter(|name| !name.is_empty());
        let unit_name = options.unit.as_deref().filter(|name| !name.is_empty());
        let stated = unit_name.map(parse_unit).transpose()?;
        let period = options.rate_hz.map(period_ns).transpose()?;
        let (unit, factor) = match (file_unit, stated, period) {
            (Some(unit), ..) => unit,
            (None, None | Some((Unit::Count, 1)), Some(period)) => (Unit::Nanoseconds, period),
            (None, Some(_), Some(_)) => {
                return Err(FormatError::new(
                    "`rate` says that the values count samples, so leave out `unit`",
                ));
            }
            (None, Some(unit), None) => unit,
            (None, None, None) => (name.and_then(unit_of_type).unwrap_or(Unit::Count), 1),
        };
        let default_name = match unit {
            Unit::Nanoseconds => ProfileType::CPU_NAME,
            Unit::Bytes => "bytes",
            Unit::Count => SAMPLES,
            Unit::Millionths => "samples:millionths",
        };
        let counts_samples = file_unit.is_none() && (period.is_some() || unit_name == Some(SAMPLES));
        Ok(Self { profile_type: checked_type(name.unwrap_or(default_name), unit)?, factor, counts_samples })
    }

    /// Whether `value` is a fraction of something that is only counted.
    pub fn needs_millionths(&self, value: Decimal) -> bool {
        !value.is_whole() && self.profile_type.unit == Unit::Count && self.factor == 1
    }

    /// Goes over to millionths. Returns the warning, and what to multiply earlier weights by.
    pub fn use_millionths(&mut self) -> (String, u128) {
        self.profile_type =
            ProfileType::new(format!("{}:millionths", self.profile_type.name), Unit::Millionths);
        self.factor = MILLION;
        let warning = format!(
            "the counts have fractions and no unit, so they are kept in millionths, as the type {}: \
             give `unit` if they are times or sizes",
            quoted(&self.profile_type.name)
        );
        (warning, MILLION.into())
    }

    pub fn amount(&self, value: Decimal) -> Result<Amount, FormatError> {
        let weight = value.times(self.factor).ok_or_else(FormatError::too_heavy)?;
        Ok(Amount::new(value.times(self.counts_samples.into()).unwrap_or(0), weight))
    }
}

/// The whole nanoseconds between two samples, as perf reckons them: a constant keeps sums exact.
pub(super) fn period_ns(rate_hz: f64) -> Result<u64, FormatError> {
    if !(1e-6..=1e9).contains(&rate_hz) {
        return Err(FormatError::new(format!(
            "{rate_hz} is not a rate: give the samples a second, such as 99"
        )));
    }
    Ok((1e9 / rate_hz) as u64)
}

/// Applies the options to a file that names its own types. `rate` or `unit` gives a weight to
/// samples that the file only counts.
pub(super) fn apply(mut parsed: Parsed, options: &ReadOptions) -> Result<Parsed, FormatError> {
    if !options.states_unit() {
        return choose_type(parsed, options);
    }
    let measure = Measure::new(&ReadOptions { type_name: None, ..options.clone() }, None)?;
    let names = type_names(&parsed);
    let is_only_counted =
        |name: &&String| names.len() == 1 && (*name == SAMPLES || name.ends_with(":samples"));
    let clock = ["cpu-clock:samples", "task-clock:samples", "cycles:samples"]
        .iter()
        .find_map(|name| names.get(*name));
    match clock.or(names.iter().find(is_only_counted)).filter(|_| !names.contains(&measure.profile_type.name))
    {
        Some(counted) if measure.profile_type.unit != Unit::Count => {
            let factor = u128::from(measure.factor);
            for profile in parsed.profiles.iter_mut().filter(|profile| profile.profile_type.name == *counted)
            {
                profile.profile_type = measure.profile_type.clone();
                let weigh = |old: Amount| Amount::new(old.weight, old.weight.saturating_mul(factor));
                profile.stacks.map_amounts(weigh);
                profile.spans.iter_mut().for_each(|sample| sample.amount = weigh(sample.amount));
                for weight in [&mut profile.quality.unnamed_weight, &mut profile.quality.truncated_weight] {
                    *weight = weight.saturating_mul(factor);
                }
            }
        }
        _ => {
            parsed.warnings.push("`rate` and `unit` were not used: the file says what it measures".to_owned())
        }
    }
    choose_type(parsed, options)
}

fn type_names(parsed: &Parsed) -> BTreeSet<String> {
    parsed.profiles.iter().map(|profile| profile.profile_type.name.clone()).collect()
}

/// Applies `type` to a file that names its own types: it picks one, or renames the only one.
pub(super) fn choose_type(mut parsed: Parsed, options: &ReadOptions) -> Result<Parsed, FormatError> {
    let Some(name) = options.type_name.as_deref().filter(|name| !name.is_empty()) else { return Ok(parsed) };
    let names = type_names(&parsed);
    if names.contains(name) {
        parsed.profiles.retain(|profile| profile.profile_type.name == name);
    } else if names.len() > 1 {
        let names: Vec<String> = names.iter().take(20).map(quoted).collect();
        return Err(FormatError::new(format!(
            "the file has no type {}, but {}",
            quoted(name),
            names.join(", ")
        )));
    } else {
        for profile in &mut parsed.profiles {
            profile.profile_type = checked_type(name, profile.profile_type.unit)?;
        }
    }
    Ok(parsed)
}

/// The unit that a well-known name implies.
pub(super) fn unit_of_type(name: &str) -> Option<Unit> {
    let ends_with_any = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    match name {
        "cpu" | "cpu-clock" | "task-clock" | "wall" | "off_cpu" | "delay" => Some(Unit::Nanoseconds),
        _ if ends_with_any(&["_duration", "_delay"]) => Some(Unit::Nanoseconds),
        _ if name == "bytes" || ends_with_any(&["_space", "_bytes"]) => Some(Unit::Bytes),
        _ if name.ends_with(":millionths") => Some(Unit::Millionths),
        _ if name == SAMPLES || ends_with_any(&["_objects", ":samples"]) => Some(Unit::Count),
        _ => None,
    }
}

fn checked_type(name: &str, unit: Unit) -> Result<ProfileType, FormatError> {
    match unit_of_type(name) {
        Some(expected) if expected != unit => {
            let way_out = match (expected, unit) {
                (Unit::Nanoseconds, Unit::Count) => "give `rate` if they count samples, or name another type",
                _ => "name another type",
            };
            let name = quoted(name);
            Err(FormatError::new(format!(
                "the type {name} has the unit {expected}, but the values have {unit}: {way_out}"
            )))
        }
        _ if matches!(name, "cpu-clock" | "task-clock") => Ok(ProfileType::cpu()),
        _ => Ok(ProfileType::new(name, unit)),
    }
}

fn parse_unit(name: &str) -> Result<(Unit, u64), FormatError> {
    unit_named(name).ok_or_else(|| {
        FormatError::new(format!(
            "{} is not a unit: use nanoseconds, microseconds, milliseconds, seconds, bytes, kilobytes, count or samples",
            quoted(name)
        ))
    })
}
