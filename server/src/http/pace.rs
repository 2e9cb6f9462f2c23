//! How slow a client may be.

use std::time::Duration;

use tokio::time::Instant;

/// Below any real link, yet enough that a trickle cannot hold memory for ever.
pub const LEAST_BYTES_PER_SECOND: u32 = 4096;

/// A deadline that each byte pushes back, but only so far from now.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub deadline: Instant,
    furthest: Duration,
}

impl Pace {
    pub fn new(patience: Duration) -> Self {
        Self { deadline: Instant::now() + patience, furthest: patience }
    }

    /// For bytes that are counted as they enter buffers of this size, long before the client gets to them.
    pub fn through_buffers(patience: Duration, bytes: usize) -> Self {
        Self { furthest: patience + time_for(bytes), ..Self::new(patience) }
    }

    pub fn credit(&mut self, bytes: usize) {
        self.deadline = (self.deadline + time_for(bytes)).min(Instant::now() + self.furthest);
    }
}

fn time_for(bytes: usize) -> Duration {
    Duration::from_secs(bytes as u64) / LEAST_BYTES_PER_SECOND
}
