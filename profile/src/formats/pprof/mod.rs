//! pprof: the protocol buffer that Go, and most profiling SDKs, write.

mod columns;
mod go;
pub mod proto;
mod tables;

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::wire::check_memory;
use super::{FormatError, Parsed, ProfileSet, Work};
use crate::{Limits, NodeId, UnixMillis, Window};
use columns::Column;
pub(super) use columns::measured_type;
use go::Values;
pub(super) use go::name_contention;
use tables::Tables;
pub(super) use tables::binary_address;

/// A time within a year of 1970 was never set, or not in nanoseconds.
const EARLIEST_TIME_NS: i64 = 366 * 86_400 * 1_000_000_000;

/// What to do with a negative value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Negatives {
    /// For a file, where it marks the difference of two profiles.
    Refuse,
    /// For an SDK's deltas, where a counter may have been reset.
    Skip,
}

/// Whether the sender has turned counts from the start of a process into those of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subtracted {
    /// The file is as its runtime wrote it.
    No,
    ByClient,
}

/// Decodes a message that has been decompressed.
pub(super) fn decode(bytes: &[u8], limits: &Limits) -> Result<proto::Profile, FormatError> {
    check_memory(memory_to_decode(bytes, None), limits)?;
    proto::Profile::decode(bytes).map_err(|error| damaged(&error.to_string()))
}

/// A profile for each sample type and set of string labels. An idle program gives none.
pub fn convert(
    message: &proto::Profile,
    negatives: Negatives,
    limits: &Limits,
) -> Result<Parsed, FormatError> {
    let mut parsed = convert_within(message, negatives, Subtracted::No, limits, &mut Work::new(limits))?;
    name_contention(&mut parsed);
    Ok(parsed)
}

/// For one of several messages that share a request's `work`.
pub(super) fn convert_within(
    message: &proto::Profile,
    negatives: Negatives,
    subtracted: Subtracted,
    limits: &Limits,
    work: &mut Work,
) -> Result<Parsed, FormatError> {
    let mut set = ProfileSet::new(limits, work);
    let mut tables = Tables::new(message)?;
    let values = Values::of(message, &tables, subtracted)?;
    let columns = Column::all(message, values, &tables, &mut set)?;
    let mut skipped = 0;
    let mut leaf_first = Vec::new();
    for (sample, number) in message.sample.iter().zip(1..) {
        if sample.value.len() != message.sample_type.len() {
            let (values, types) = (sample.value.len(), message.sample_type.len());
            return Err(damaged(&format!("sample {number} has {values} values for {types} sample types")));
        }
        if columns.iter().any(|column| column.is_negative(&sample.value)) {
            if negatives == Negatives::Refuse {
                return Err(FormatError::new(format!(
                    "sample {number} is negative, as in the difference of two pprof files: upload the two \
                     profiles apart and compare them"
                )));
            }
            skipped += 1;
        }
        if sample.value.iter().all(|&value| value <= 0) {
            continue;
        }
        leaf_first.clear();
        for &location in &sample.location_id {
            leaf_first.extend_from_slice(tables.frames(location, &mut set)?);
            if leaf_first.len() > limits.depth {
                return Err(FormatError::too_deep(limits));
            }
        }
        let stack = set.stack(NodeId::ROOT, leaf_first.iter().rev().copied())?;
        let labels = (sample.label.iter())
            .map(|label| Ok((tables.string(label.key)?, tables.string(label.str)?)))
            .collect::<Result<Vec<_>, FormatError>>()?;
        let labels = set.labels_id(labels)?;
        for column in &columns {
            set.add(column.type_id, labels, stack, column.amount(&sample.value)?)?;
        }
    }
    let window = window_of(message.time_nanos, message.duration_nanos).map(|stated| values.window(stated));
    let mut parsed = set.finish(window)?;
    let counted = values.counted(message, &tables);
    for profile in parsed.profiles.iter_mut().filter(|profile| !profile.profile_type.is_snapshot()) {
        profile.counted = counted;
    }
    if skipped > 0 {
        parsed.warnings.push(format!("the negative values of {skipped} samples were left out"));
    }
    Ok(parsed)
}

pub(super) fn window_of(time_nanos: i64, duration_nanos: i64) -> Option<Window> {
    let millis = |nanos: i64| UnixMillis(nanos / 1_000_000);
    (time_nanos >= EARLIEST_TIME_NS).then(|| Window {
        start: millis(time_nanos),
        end: millis(time_nanos.saturating_add(duration_nanos.max(0))),
    })
}

/// Two bytes can stand for a message that takes a hundred in memory, and one for a number that takes eight.
/// `within` is the profile's field that holds `bytes`. Counts up to the first fault, which the decoder then reports.
fn memory_to_decode(mut bytes: &[u8], within: Option<u32>) -> usize {
    const SAMPLE: u32 = 2;
    const LOCATION: u32 = 4;
    const COMMENT: u32 = 13;
    let mut memory = 0;
    while let Ok((tag, wire_type)) = decode_key(&mut bytes) {
        let mut field = bytes;
        if skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
        if wire_type != WireType::LengthDelimited {
            memory += size_of::<u64>();
            continue;
        }
        let length = decode_varint(&mut field).unwrap_or(0) as usize;
        let field = &field[..length];
        memory += match (within, tag) {
            (None, SAMPLE | LOCATION) => 96 + memory_to_decode(field, Some(tag)),
            (None, COMMENT) | (Some(SAMPLE), 1 | 2) => 8 * field.iter().filter(|&&byte| byte < 0x80).count(),
            (None, _) => 96 + 2 * length,
            (Some(_), _) => 32,
        };
    }
    memory
}

fn damaged(detail: &str) -> FormatError {
    FormatError::new(format!("the pprof data is truncated or damaged: {detail}"))
}
