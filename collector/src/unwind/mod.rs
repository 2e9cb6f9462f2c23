//! Turns a sample's registers and copy of the stack into code addresses.
//!
//! A stack counts as whole only when the walk reaches code that is known to have no caller. That is why
//! the rules are applied here, on gimli, and not by an unwinder that also reports success when a frame
//! pointer happens to be zero.

mod batch;
mod chain;
mod prologue;
mod roots;
mod rule;
mod step;
#[cfg(test)]
mod tests;
mod walk;

pub use batch::{Batch, RawSample};
#[cfg(test)]
pub use rule::Rule;
pub use walk::Unwinder;
