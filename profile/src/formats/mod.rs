//! Reads the profile files that people already have, recognised by content.
//!
//! `docs/formats.md` says what each format becomes. Input never causes a panic, and what it may
//! cost is bounded by [`Limits`].

mod compression;
mod decimal;
mod detect;
mod error;
mod firefox;
pub(crate) mod folded;
mod javascript;
pub mod jfr;
mod json;
mod linked_stacks;
pub(crate) mod measure;
mod names;
mod options;
pub mod otlp;
mod perf_script;
pub mod pprof;
mod pprof_text;
mod profile_set;
pub mod pyroscope;
mod skipped;
mod span_ids;
mod speedscope;
mod subtrees;
mod text;
mod tracers;
mod v8;
pub mod wire;
mod work;

use std::io::Read;

use crate::{Limits, Profile, ProfileType, upload};

pub use compression::{decompress, decompressing};
pub use detect::is_perf_data;
pub use error::FormatError;
pub use measure::unit_named;
pub use options::{Format, PerfDetail, ReadOptions};
pub use perf_script::event_name;

use profile_set::{LabelsId, ProfileSet, REQUEST_LABELS, TypeIndex, count_snapshots};
use text::Text;
use work::Work;

/// What one input holds.
#[derive(Debug, Default)]
pub struct Parsed {
    /// One for each type and set of sample labels.
    pub profiles: Vec<Profile>,
    /// What was skipped or assumed, one sentence each.
    pub warnings: Vec<String>,
}

/// Reads a file that is in memory, plain or compressed.
pub fn read(bytes: &[u8], options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    read_plain(&*decompress(bytes, limits)?, options, limits)
}

/// Reads a file or a pipe. Folded stacks and the text of perf and other tracers may be of any length,
/// since only their distinct stacks are kept.
pub fn read_stream(input: impl Read, options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    read_plain(compression::decompressing(input)?, options, limits)
}

fn read_plain(input: impl Read, options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    let mut text = Text::open(input, options.format)?;
    if options.format.is_none() && json::is_start(text.head()) {
        // The keys that tell one kind of JSON from another may come last.
        text.extend_head_to_end(limits)?;
    }
    let mut parsed = match detect::format_of(text.head(), options.format)? {
        Format::Folded => folded::read(text, options, limits)?,
        Format::Speedscope => speedscope::read(&text.into_bytes(limits)?, options, limits)?,
        Format::PerfScript => measure::apply(perf_script::read(text, options.detail, limits)?, options)?,
        Format::Pprof => {
            measure::apply(pprof::read(text.into_bytes(limits)?, pprof::Negatives::Refuse, limits)?, options)?
        }
        Format::Jfr => {
            measure::apply(jfr::read(&text.into_bytes(limits)?, &Default::default(), limits)?, options)?
        }
        Format::CpuProfile => measure::apply(v8::read_cpu(&text.into_bytes(limits)?, limits)?, options)?,
        Format::HeapProfile => measure::apply(v8::read_heap(&text.into_bytes(limits)?, limits)?, options)?,
        Format::Firefox => measure::apply(firefox::read(&text.into_bytes(limits)?, limits)?, options)?,
        Format::Bpftrace => tracers::bpftrace::read(text, options, limits)?,
        Format::Dtrace => tracers::dtrace::read(text, options, limits)?,
        Format::PprofText => measure::apply(pprof_text::read(&text.into_bytes(limits)?, limits)?, options)?,
        Format::Upload => measure::apply(read_upload(&text.into_bytes(limits)?, limits)?, options)?,
    };
    // `type` may have made snapshots of them.
    let types = parsed.profiles.iter().map(|profile| profile.profile_type.clone());
    let snapshot_types = types.filter(ProfileType::is_snapshot).collect();
    count_snapshots(&mut parsed.profiles, snapshot_types);
    if parsed
        .profiles
        .iter()
        .all(|profile| profile.stacks.stacks().next().is_none() && profile.quality.snapshots == 0)
    {
        return Err(FormatError::no_samples());
    }
    Ok(parsed)
}

fn read_upload(text: &[u8], limits: &Limits) -> Result<Parsed, FormatError> {
    let mut upload = upload::read_upload(text, limits)
        .map_err(|error| FormatError::new(error.cause).at_line(error.line))?;
    upload.sections.retain(|section| section.head.service != crate::HOST_SERVICE);
    let mut parsed = Parsed::default();
    let mut nodes = 0;
    for section in &upload.sections {
        // Frames bound nodes from above, and are known before any is allocated.
        nodes += section.lines.iter().map(|line| line.frames().count()).sum::<usize>();
        if nodes > limits.nodes {
            return Err(FormatError::too_many_nodes(limits));
        }
        parsed.profiles.push(section.to_profile());
    }
    if upload.sections.iter().any(|section| section.head.service != upload.sections[0].head.service) {
        parsed.warnings.push("the upload holds several services, which are read as one".to_owned());
    }
    Ok(parsed)
}
