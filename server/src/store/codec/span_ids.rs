//! The column `span_blocks.ids`: for each member its span id and its trace id, each after its length.

use flamekeep_profile::{SpanContext, SpanId, TraceId};

use super::bytes::{Cursor, open, put_slice, seal_plain};
use crate::store::{Result, StoreError};

pub fn span_bytes(id: SpanId) -> Vec<u8> {
    id.0.get().to_be_bytes().to_vec()
}

pub fn trace_bytes(id: TraceId) -> Vec<u8> {
    id.0.get().to_be_bytes().to_vec()
}

pub fn encode_span_ids(contexts: impl Iterator<Item = SpanContext>) -> Vec<u8> {
    let mut out = Vec::new();
    for SpanContext { span, trace } in contexts {
        put_slice(&mut out, &span.map(span_bytes).unwrap_or_default());
        put_slice(&mut out, &trace.map(trace_bytes).unwrap_or_default());
    }
    seal_plain(&out)
}

pub fn decode_span_ids(sealed: &[u8]) -> Result<Vec<SpanContext>> {
    let content = open(sealed)?;
    let (mut cursor, mut contexts) = (Cursor(&content), Vec::new());
    while !cursor.0.is_empty() {
        let (span, trace) = (id(&mut cursor)?, id(&mut cursor)?);
        contexts.push(SpanContext::new(u64::from_be_bytes(span), u128::from_be_bytes(trace)));
    }
    Ok(contexts)
}

/// Zeros for none.
fn id<const N: usize>(cursor: &mut Cursor<'_>) -> Result<[u8; N]> {
    match cursor.slice()? {
        [] => Ok([0; N]),
        bytes => bytes.try_into().map_err(|_| StoreError::damaged("an id has the wrong length")),
    }
}
