//! A bound on work that depends on the file alone, and not on how busy the host is.

use std::cell::Cell;

/// How many are left. A step is about a byte read, or a few nanoseconds.
#[derive(Debug, Default)]
pub struct Steps(Cell<u64>);

impl Steps {
    /// `None` once they have run out.
    pub fn take(&self, count: usize) -> Option<()> {
        self.0.set(self.0.get().saturating_sub(count as u64));
        (self.0.get() > 0).then_some(())
    }

    /// Runs `work` with this many, and says how many it took.
    pub fn allow<T>(&self, count: u64, work: impl FnOnce() -> T) -> (T, u64) {
        self.0.set(count);
        let result = work();
        (result, count - self.0.get())
    }

    /// The same within other work, which goes on with the rest.
    pub fn at_most<T>(&self, count: u64, work: impl FnOnce() -> T) -> (T, u64) {
        let before = self.0.get();
        let (result, taken) = self.allow(count.min(before), work);
        self.0.set(before - taken);
        (result, taken)
    }
}
