//! Pyroscope's older ways of listing stacks, rewritten as folded text.

use std::io::Write;

use prost::encoding::decode_varint;

use crate::Limits;
use crate::formats::FormatError;

/// A stack a line, each seen once.
pub(super) fn fold_lines(text: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end) {
        folded.extend_from_slice(line);
        folded.extend_from_slice(if line.is_empty() { b"\n" } else { b" 1\n" });
    }
    folded
}

/// Nodes in pre-order, each a length, that many bytes, a value and a number of children. A trie's
/// bytes are any piece of a folded stack; a tree's are one frame, and so take a `separator`.
pub(super) fn fold_nodes(
    mut bytes: &[u8],
    separator: &[u8],
    limits: &Limits,
) -> Result<Vec<u8>, FormatError> {
    let damaged = || FormatError::new("the trie or tree is truncated or damaged");
    let (mut folded, mut path) = (Vec::new(), Vec::new());
    // The length of each ancestor's path, and how many of its children are yet to come.
    let mut ancestors: Vec<(usize, u64)> = vec![(0, 1)];
    while let Some((length, children_left)) = ancestors.pop() {
        if children_left > 1 {
            ancestors.push((length, children_left - 1));
        }
        path.truncate(length);
        let name_length = decode_varint(&mut bytes).ok().and_then(|length| usize::try_from(length).ok());
        let name = name_length.and_then(|length| bytes.split_off(..length)).ok_or_else(damaged)?;
        if !path.is_empty() {
            path.extend_from_slice(separator);
        }
        path.extend(name.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));

        let mut number = || decode_varint(&mut bytes).map_err(|_| damaged());
        let (value, children) = (number()?, number()?);
        if value > 0 {
            folded.extend_from_slice(if path.is_empty() { b"[no stack]" } else { &path });
            writeln!(folded, " {value}")?;
        }
        if children > 0 {
            ancestors.push((path.len(), children));
        }
        if folded.len() + size_of_val(ancestors.as_slice()) > limits.decompressed_bytes {
            return Err(FormatError::too_many_bytes(limits));
        }
    }
    if bytes.is_empty() { Ok(folded) } else { Err(damaged()) }
}
