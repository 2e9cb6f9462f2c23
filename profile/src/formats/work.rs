//! In most formats a few bytes can refer to a long name or a deep stack, so size does not bound cost.

use super::FormatError;
use crate::Limits;

/// The frames that may yet be walked and the bytes of names that may yet be spelt out, for one whole
/// input or request.
#[derive(Debug)]
pub(super) struct Work {
    left: usize,
}

impl Work {
    pub fn new(limits: &Limits) -> Self {
        Self { left: limits.decompressed_bytes.saturating_mul(2).max(limits.nodes.saturating_mul(128)) }
    }

    pub fn spend(&mut self, work: usize) -> Result<(), FormatError> {
        self.left = self.left.checked_sub(work).ok_or_else(|| {
            FormatError::too_large("the profile's stacks are too large once spelt out: split it")
        })?;
        Ok(())
    }
}
