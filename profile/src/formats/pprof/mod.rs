//! pprof: the protocol buffer that Go, and most profiling SDKs, write.

mod columns;
mod decode;
mod go;

pub use super::wire::messages::pprof as proto;
mod tables;

use super::{FormatError, Parsed, ProfileSet, Work};
use crate::{Limits, NodeId, UnixMillis, Window};
use columns::Column;
pub(super) use columns::measured_type;
pub(super) use decode::Decoded;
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

/// Reads a file that has been decompressed. Gives a profile for each sample type and set of string
/// labels, and none for an idle program.
pub fn read(bytes: Vec<u8>, negatives: Negatives, limits: &Limits) -> Result<Parsed, FormatError> {
    let file = Decoded::new(&bytes, limits)?;
    drop(bytes);
    let mut parsed = convert(&file, negatives, Subtracted::No, limits, &mut Work::new(limits))?;
    name_contention(&mut parsed);
    Ok(parsed)
}

/// For one of several files that share a request's `work`.
pub(super) fn convert(
    file: &Decoded,
    negatives: Negatives,
    subtracted: Subtracted,
    limits: &Limits,
    work: &mut Work,
) -> Result<Parsed, FormatError> {
    let header = &file.header;
    let mut set = ProfileSet::new(limits, work);
    let mut tables = Tables::new(file)?;
    let values = Values::of(file, &tables, subtracted)?;
    let columns = Column::all(file, values, &tables, &mut set)?;
    let mut skipped = 0;
    let mut leaf_first = Vec::new();
    for (sample, number) in file.samples().zip(1..) {
        if sample.values.len() != header.sample_type.len() {
            let (values, types) = (sample.values.len(), header.sample_type.len());
            return Err(damaged(&format!("sample {number} has {values} values for {types} sample types")));
        }
        if columns.iter().any(|column| column.is_negative(sample.values)) {
            if negatives == Negatives::Refuse {
                return Err(FormatError::new(format!(
                    "sample {number} is negative, as in the difference of two pprof files: upload the two \
                     profiles apart and compare them"
                )));
            }
            skipped += 1;
        }
        if sample.values.iter().all(|&value| value <= 0) {
            continue;
        }
        leaf_first.clear();
        for &location in sample.location_ids {
            // Copying a slice is a call, and most have one frame.
            match tables.frames(location, &mut set)? {
                &[frame] => leaf_first.push(frame),
                frames => leaf_first.extend_from_slice(frames),
            }
            if leaf_first.len() > limits.depth {
                return Err(FormatError::too_deep(limits));
            }
        }
        let stack = set.stack(NodeId::ROOT, leaf_first.iter().rev().copied())?;
        let labels = (sample.labels.iter())
            .map(|label| Ok((tables.string(label.key)?, tables.string(label.str)?)))
            .collect::<Result<Vec<_>, FormatError>>()?;
        let context = set.span_ids.of_labels(labels.iter().copied());
        let labels = set.labels_id(labels)?;
        for column in &columns {
            set.add_in_span((column.type_id, labels), stack, context, column.amount(sample.values)?)?;
        }
    }
    let window = window_of(header.time_nanos, header.duration_nanos).map(|stated| values.window(stated));
    let mut parsed = set.finish(window)?;
    let counted = values.counted(file, &tables);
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

fn damaged(detail: &str) -> FormatError {
    FormatError::new(format!("the pprof data is truncated or damaged: {detail}"))
}
