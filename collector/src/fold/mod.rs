//! Sums equal stacks into each window's profiles.

mod addresses;
mod folded;
mod scraped;
mod stack;
mod state;
mod tally;
mod unattributed;
mod versions;
mod window;

pub use folded::Folded;
pub use tally::{Span, Tally};
pub use window::Folder;
