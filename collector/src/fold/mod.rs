//! Sums equal stacks into each window's profiles.

mod addresses;
mod versions;
mod window;

use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::Quality;
use foldhash::HashMap;

pub use window::{Folded, Folder};

use crate::discovery::Identity;
use crate::sample::SampleType;
use crate::sources::counters::Readings;

/// What the first stage has counted over a window, beside the samples.
#[derive(Default)]
pub struct Tally {
    /// The type of the profiles that carry these figures.
    pub sample_type: SampleType,
    pub by_identity: HashMap<Arc<Identity>, Quality>,
    pub counted: Vec<(Arc<Identity>, Readings)>,
    /// The CPU time of each that gets a profile, with or without a sample.
    pub times: HashMap<Arc<Identity>, Duration>,
    /// What the profile of a service that slept says of each counter.
    pub zeros: Readings,
    pub lost_samples: u64,
}

impl Tally {
    pub fn cpu_time(&self) -> Duration {
        self.times.values().sum()
    }
}
