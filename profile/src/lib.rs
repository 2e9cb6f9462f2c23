//! What a profile is, and everything that can be computed from one.
//!
//! This crate knows no clock, file, socket, runtime or database. The collector and the server fetch
//! the input, call it, and deliver the result.

#![forbid(unsafe_code)]

mod addresses;
mod amount;
pub mod capture;
pub mod compare;
pub mod counters;
pub mod display;
#[cfg(feature = "formats")]
pub mod export;
pub mod findings;
#[cfg(feature = "formats")]
pub mod formats;
mod frame;
mod labels;
mod limits;
mod package;
mod profile;
mod profile_type;
mod quality;
pub mod script;
mod span;
pub mod symbols;
mod tree;
pub mod upload;
pub mod view;

pub use addresses::{AddressAmounts, Code, HotAddresses, is_build_id};
pub use amount::{Amount, Rescale};
pub use frame::{CodeAddress, Frame, FrameKind, SourceLine};
pub use labels::{HOST_SERVICE, INSTANCE_LABELS, Labels, SOURCE_LABEL, SPAN_NAME_LABEL, VERSION_LABEL};
pub use limits::Limits;
pub use profile::{Counted, Profile, UnixMillis, Window};
pub use profile_type::{ProfileType, Unit};
pub use quality::Quality;
pub use span::{IdError, SpanContext, SpanId, SpanSample, TraceId};
pub use tree::{CallTree, FrameId, NodeId};
