//! What differs between always-on sampling and a capture.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use flamekeep_profile::upload::UploadHead;

use super::{Session, Tracker};
use crate::fold::Tally;
use crate::sources::perf::Rate;
use crate::sources::scrape::ScrapedOf;

pub trait Supervisor {
    /// Asked at each turn of the loop. `was_woken` says whether `wake_fd` is readable.
    fn should_stop(&mut self, session: &Session, was_woken: bool) -> bool;

    fn wake_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// When it has to be asked at the latest, on the monotonic clock.
    fn deadline(&self) -> Duration {
        Duration::MAX
    }

    /// The facts and troubles to send with a window that is closing.
    fn report(&mut self, _session: &Session, _tally: &Tally) -> UploadHead {
        UploadHead::default()
    }

    /// Whether the window should be closed early.
    fn is_full(&self) -> bool {
        false
    }

    /// The scraped profiles to send with a window.
    fn take_scraped(&mut self, _tracker: &mut Tracker) -> Vec<ScrapedOf> {
        Vec::new()
    }

    /// Adds to the head of the last upload.
    fn say_goodbye(&self, _head: &mut UploadHead) {}

    /// The rate for the next window.
    fn next_rate(&mut self, session: &Session, _usage: &Usage) -> Rate {
        session.sampler.settings().rate
    }

    /// By how much that is less than was asked for.
    fn slowdown(&self) -> f64 {
        1.0
    }
}

/// The CPU time of one window.
pub struct Usage {
    pub own: Duration,
    pub profiled: Duration,
    pub elapsed: Duration,
}
