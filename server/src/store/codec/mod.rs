//! The bytes in the database's `bytea` columns. `docs/architecture.md` describes them.

mod addresses;
mod block;
mod bytes;
mod chunk;
mod counters;
mod pages;
mod stacks;
mod totals;

pub use addresses::{PackedAddresses, SortedAddresses, pack_addresses, sum_addresses};
pub use block::{Block, EncodedBlock, Member};
pub use bytes::{Cursor, open, put, put_signed, seal};
pub use chunk::{Chunk, EncodedChunk};
pub use pages::{Page, PageWriter, Part, Place, Run};
pub use stacks::{PackedStacks, StackSums, pack};
pub use totals::{SeriesSet, Totals};
