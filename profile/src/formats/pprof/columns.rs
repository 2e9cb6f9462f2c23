//! Which types a pprof file's sample types become.

use super::decode::Decoded;
use super::go::Values;
use super::tables::Tables;
use super::{damaged, proto};
use crate::formats::error::quoted;
use crate::formats::measure::{SAMPLES, unit_named, unit_of_type};
use crate::formats::{FormatError, ProfileSet, TypeIndex};
use crate::{Amount, ProfileType, Unit};

/// Where one type's figures are among a sample's values.
pub(super) struct Column {
    pub type_id: TypeIndex,
    weight: usize,
    /// The weight of a value of 1.
    factor: u128,
    samples: Option<usize>,
}

impl Column {
    pub fn all(
        file: &Decoded,
        values: Values,
        tables: &Tables<'_>,
        set: &mut ProfileSet<'_>,
    ) -> Result<Vec<Self>, FormatError> {
        let header = &file.header;
        if header.sample_type.is_empty() && file.has_samples() {
            return Err(damaged("it has samples but no sample type"));
        }
        let mut described = Vec::new();
        for value_type in &header.sample_type {
            let (profile_type, factor) = describe(value_type, tables)?;
            set.spend(profile_type.name.len() + 64)?;
            described.push((profile_type, factor));
        }
        let is_count =
            |(of, factor): &(ProfileType, u128)| of.name == SAMPLES && of.unit == Unit::Count && *factor == 1;
        let counts = described.iter().position(is_count);

        // Counts alone, with the time between samples, say as much as a time column.
        if let (Some(0), 1, Some(period_type)) = (counts, described.len(), &header.period_type) {
            let (profile_type, size) = describe(period_type, tables)?;
            if profile_type.unit == Unit::Nanoseconds && header.period > 0 {
                let factor = size * header.period as u128;
                return Ok(vec![Self {
                    type_id: set.type_id(profile_type)?,
                    weight: 0,
                    factor,
                    samples: counts,
                }]);
            }
        }

        let is_counted = |of: &ProfileType| of.unit == Unit::Nanoseconds || described.len() == 2;
        let counts_belong_to_others = described.iter().any(|(of, _)| is_counted(of));
        let mut columns: Vec<Self> = Vec::new();
        for (index, (profile_type, factor)) in described.iter().enumerate() {
            if (counts == Some(index) && counts_belong_to_others) || !values.keeps(profile_type) {
                continue;
            }
            let type_id = set.type_id(profile_type.clone())?;
            if columns.last().is_some_and(|last| last.type_id >= type_id) {
                return Err(damaged(&format!("it has the sample type {} twice", quoted(&profile_type.name))));
            }
            let samples = counts.filter(|&counts| counts == index || is_counted(profile_type));
            columns.push(Self { type_id, weight: index, factor: *factor, samples });
        }
        Ok(columns)
    }

    pub fn is_negative(&self, values: &[i64]) -> bool {
        values[self.weight] < 0 || self.samples.is_some_and(|samples| values[samples] < 0)
    }

    /// A negative value counts as none.
    pub fn amount(&self, values: &[i64]) -> Result<Amount, FormatError> {
        let value = |index: usize| u128::try_from(values[index]).unwrap_or(0);
        let weight = (value(self.weight).checked_mul(self.factor))
            .filter(|&weight| weight <= Amount::MAX_INPUT)
            .ok_or_else(FormatError::too_heavy)?;
        Ok(Amount::new(self.samples.map_or(0, value), weight))
    }
}

fn describe(value_type: &proto::ValueType, tables: &Tables<'_>) -> Result<(ProfileType, u128), FormatError> {
    Ok(measured_type(tables.string(value_type.r#type)?, tables.string(value_type.unit)?))
}

/// What a sample type becomes, and the weight of a value of 1.
pub(in crate::formats) fn measured_type(name: &str, unit_name: &str) -> (ProfileType, u128) {
    let (unit, size) = unit_named(unit_name).unwrap_or((Unit::Count, 1));
    let name = match name {
        "" | "sample" | "cpu_samples" | SAMPLES if unit == Unit::Count => SAMPLES.to_owned(),
        "" | "cpu-clock" | "task-clock" | "cpu-time" | "itimer" | "ctimer" if unit == Unit::Nanoseconds => {
            ProfileType::CPU_NAME.to_owned()
        }
        "" => unit.name().to_owned(),
        // Alloy's name for what the same profiler sends over OTLP as `off_cpu`.
        "offcpu" if unit == Unit::Nanoseconds => "off_cpu".to_owned(),
        // Node's heap profiles.
        name @ ("objects" | "space") => format!("inuse_{name}"),
        // A name such as `cpu` promises its unit.
        name => match unit_of_type(name) {
            Some(promised) if promised != unit && unit == Unit::Count => format!("{name}:{SAMPLES}"),
            Some(promised) if promised != unit => format!("{name}:{unit}"),
            _ => name.to_owned(),
        },
    };
    (ProfileType::new(name, unit), size.into())
}
