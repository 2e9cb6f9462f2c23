//! The text that a collector uploads and spools: one host's window, as folded stacks.
//!
//! `docs/upload-format.md` has the grammar. Spools outlive upgrades, so it only ever grows.
//!
//! ```text
//! # flamekeep 1
//! # stream 6f1c0d5e8a7b4c3d9e2f1a0b5c4d3e2f 17
//! # collector host=web-1
//! # profile checkout
//! # type nanoseconds cpu
//! # window 1798170130000 1798170140000
//! # label version=1.4
//! # quality charged_ns=30500000
//! `worker`t;libc.so.6`start_thread;shop`price_cart 3 30303030
//! # end
//! ```

mod addresses;
mod frame_text;
mod parts;
mod reader;
mod writer;

use crate::counters::Counters;
use crate::{Labels, ProfileType, Quality, Window};

pub use frame_text::{decode_frame, encode_frame};
pub use parts::split_recording;
pub use reader::{Section, StackLine, Upload, UploadError, is_upload, read_upload};
pub use writer::UploadWriter;

const MAGIC: &str = "# flamekeep ";
const VERSION: u32 = 1;
/// The quality figures that only a sender knows. The server works out the others.
const SENT_QUALITY: [&str; 6] =
    ["charged_ns", "lost_samples", "truncated_weight", "unnamed_weight", "throttles", "snapshots"];

/// The request header in which a collector gives the present, in Unix milliseconds, on the clock
/// that timed the body's windows. The server corrects the windows by the difference to its own.
pub const CLOCK_HEADER: &str = "flamekeep-clock";

/// What an upload says before its first profile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UploadHead {
    /// Lets the server count a retry once.
    pub position: Option<StreamPosition>,
    /// Facts about the collector, for the list of collectors: `host`, `version`, `event`, ….
    pub collector: Labels,
    /// What the collector's operator should know, one sentence each, with the fix.
    pub troubles: Vec<String>,
}

/// An upload's place among those of one run of one collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamPosition {
    /// Random, and new at each start.
    pub stream: u128,
    pub sequence: u32,
}

/// What an upload says about one profile, before its stacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SectionHead {
    pub service: String,
    pub profile_type: ProfileType,
    pub window: Window,
    pub labels: Labels,
    pub quality: Quality,
    pub counters: Counters,
}

#[cfg(test)]
mod tests;
