//! Memory that requests share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Debug)]
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum OverBudget {
    #[error("the server's memory is taken by other requests; try again shortly")]
    ForNow,
    #[error(
        "the answer needs more than the {} MiB that queries may use: narrow the range or the matchers, \
         or raise --query-memory",
        limit >> 20
    )]
    Always { limit: usize },
}

/// A share of a budget, given back on drop.
#[derive(Debug)]
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    /// Of this and its siblings.
    request_bytes: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0, request_bytes: Arc::default() }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

impl Reservation {
    /// Another for the same request. With an unrelated one, a request that can never fit would take
    /// its own memory for that of others, and be told to try again.
    pub fn sibling(&self) -> Self {
        Self { budget: self.budget.clone(), bytes: 0, request_bytes: self.request_bytes.clone() }
    }

    pub fn grow(&mut self, bytes: usize) -> Result<(), OverBudget> {
        let limit = self.budget.limit;
        if self.request_bytes.load(Relaxed).saturating_add(bytes) > limit {
            return Err(OverBudget::Always { limit });
        }
        let take = |used: usize| Some(used + bytes).filter(|&total| total <= limit);
        self.budget.used.fetch_update(Relaxed, Relaxed, take).map_err(|_| OverBudget::ForNow)?;
        self.bytes += bytes;
        self.request_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// From now on, `other`'s bytes are given back with its own.
    pub fn take_over(&mut self, mut other: Self) {
        other.request_bytes.fetch_sub(other.bytes, Relaxed);
        self.request_bytes.fetch_add(other.bytes, Relaxed);
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Of the whole budget.
    pub fn limit(&self) -> usize {
        self.budget.limit
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<(), OverBudget> {
        if bytes > self.bytes { self.grow(bytes - self.bytes) } else { Ok(()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.request_bytes.fetch_sub(self.bytes, Relaxed);
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
