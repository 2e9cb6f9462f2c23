//! How slow a client may be.

use std::time::Duration;

use tokio::time::Instant;

/// Below any real link, yet enough that a trickle cannot hold memory for ever.
pub const LEAST_BYTES_PER_SECOND: u32 = 4096;

/// A deadline that each byte pushes back, but never further than `patience` from now.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub deadline: Instant,
    patience: Duration,
}

impl Pace {
    pub fn new(patience: Duration) -> Self {
        Self { deadline: Instant::now() + patience, patience }
    }

    pub fn credit(&mut self, bytes: usize) {
        let earned = Duration::from_secs(bytes as u64) / LEAST_BYTES_PER_SECOND;
        self.deadline = (self.deadline + earned).min(Instant::now() + self.patience);
    }
}
