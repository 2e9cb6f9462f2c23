use crate::{CallTree, Labels, ProfileType, Quality, SpanSample};

/// The stacks of one type and label set over one window, as read from a file or a request.
#[derive(Clone, Debug)]
pub struct Profile {
    pub profile_type: ProfileType,
    pub labels: Labels,
    /// `None` where the input has no wall-clock time.
    pub window: Option<Window>,
    pub counted: Counted,
    pub quality: Quality,
    pub stacks: CallTree,
    /// The parts of `stacks` that carry a span or trace id, in no order.
    pub spans: Vec<SpanSample>,
}

impl Profile {
    pub fn new(profile_type: ProfileType, stacks: CallTree) -> Self {
        Self {
            profile_type,
            labels: Labels::new(),
            window: None,
            counted: Counted::InWindow,
            quality: Quality::default(),
            stacks,
            spans: Vec::new(),
        }
    }
}

/// Over what time a profile's values were counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Counted {
    #[default]
    InWindow,
    /// So it holds all that the process's earlier profiles do.
    SinceProcessStart {
        /// Differs between most processes, and never within one. Zero where the input gives no such thing.
        process: u64,
        /// Orders the profiles of one process.
        read_at_ns: i64,
    },
    /// Since the sender's last profile of the series: its window says only when it ends.
    SinceLastProfile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnixMillis(pub i64);

impl UnixMillis {
    pub const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// Rounded down.
    pub const fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

/// When a profile was taken. It belongs to the instant at which it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub start: UnixMillis,
    /// Equal to `start` where the length is unknown.
    pub end: UnixMillis,
}

impl Window {
    pub const fn instant(at: UnixMillis) -> Self {
        Self { start: at, end: at }
    }

    pub const fn moved_by(self, millis: i64) -> Self {
        Self {
            start: UnixMillis(self.start.0.saturating_add(millis)),
            end: UnixMillis(self.end.0.saturating_add(millis)),
        }
    }

    pub fn duration_ms(self) -> u64 {
        self.end.0.saturating_sub(self.start.0).max(0).unsigned_abs()
    }
}
