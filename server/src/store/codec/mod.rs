//! The bytes in the database's `bytea` columns. Each module gives the layout of its own.
//!
//! Numbers are LEB128 varints of up to 128 bits, in zigzag form where they have a sign. A value is sealed: a format
//! byte comes first, and a checksum covers the content.

mod addresses;
mod block;
mod bytes;
mod chunk;
mod counters;
mod pages;
mod span_ids;
mod totals;

pub use addresses::{MAX_ADDRESSES, PackedAddresses, SortedAddresses, pack_addresses, sum_addresses};
pub use block::{Block, EncodedBlock, Member};
pub use bytes::{
    Cursor, Effort, checksum, common_period, open, put, put_signed, put_slice, seal, seal_columns,
};
pub use chunk::{Chunk, EncodedChunk, Link};
pub use pages::{Page, PageWriter, Part, Place, Run};
pub use span_ids::{decode_span_ids, encode_span_ids, span_bytes, trace_bytes};
pub use totals::{SeriesSet, Totals};
