//! Reads the profile files that people already have, recognised by content.
//!
//! `docs/formats.md` says what each format becomes. Input never causes a panic, and what it may
//! cost is bounded by [`Limits`].

mod compression;
mod decimal;
mod detect;
mod error;
mod folded;
pub(crate) mod measure;
mod names;
mod options;
pub mod pprof;
mod skipped;
mod text;

use std::io::Read;

use crate::{Limits, Profile, upload};

pub use compression::decompress;
pub use error::FormatError;
pub use names::demangle;
pub use options::{Format, ReadOptions};

use text::Text;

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

/// Reads a file or a pipe. Folded and `perf script` text may be of any length, since only its
/// distinct stacks are kept.
pub fn read_stream(input: impl Read, options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    read_plain(compression::decompressing(input)?, options, limits)
}

fn read_plain(input: impl Read, options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    let text = Text::open(input, options.format)?;
    let format = match options.format {
        Some(format) => format,
        None => detect::format_of(text.head())?,
    };
    let mut parsed = match format {
        Format::Folded => folded::read(text, options, limits)?,
        Format::Upload => measure::choose_type(read_upload(&text.into_bytes(limits)?, limits)?, options)?,
        other => return Err(FormatError::new(format!("this build does not read {other}"))),
    };
    count_snapshots(&mut parsed.profiles);
    if parsed
        .profiles
        .iter()
        .all(|profile| profile.stacks.total().is_zero() && profile.quality.snapshots == 0)
    {
        return Err(FormatError::no_samples());
    }
    Ok(parsed)
}

fn read_upload(text: &[u8], limits: &Limits) -> Result<Parsed, FormatError> {
    let upload = upload::read_upload(text, limits)
        .map_err(|error| FormatError::new(error.cause).at_line(error.line))?;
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

/// Makes each snapshot type of one input count as one snapshot, however sample labels split it:
/// the count goes on the profile with no labels, which is made if there is none.
pub fn count_snapshots(profiles: &mut Vec<Profile>) {
    let mut seen = std::collections::BTreeSet::new();
    for index in 0..profiles.len() {
        let Profile { profile_type, window, .. } = &profiles[index];
        if !profile_type.is_snapshot() || !seen.insert(profile_type.clone()) {
            continue;
        }
        let mut bare = Profile { window: *window, ..Profile::new(profile_type.clone(), Default::default()) };
        bare.quality.snapshots = 1;
        match profiles
            .iter_mut()
            .find(|other| other.profile_type == bare.profile_type && other.labels.is_empty())
        {
            Some(unlabelled) => unlabelled.quality.snapshots = 1,
            None => profiles.push(bare),
        }
    }
}
