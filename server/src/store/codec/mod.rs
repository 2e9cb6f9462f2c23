//! The bytes in the database's `bytea` columns. `docs/architecture.md` describes them.

mod block;
mod bytes;
mod chunk;
mod stacks;
mod totals;

pub use block::{Block, EncodedBlock, Member};
pub use chunk::{Chunk, EncodedChunk};
pub use stacks::{PackedStacks, StackSums, pack};
pub use totals::{SeriesSet, Totals};
