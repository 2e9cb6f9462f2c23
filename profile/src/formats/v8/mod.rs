//! What V8's profilers write, in Chrome, Node.js and Deno.

mod cpu;
mod trace;
mod tree;

use serde::de::IgnoredAny;

pub(super) use cpu::read as read_cpu;

use super::{FormatError, LabelsId, Parsed, ProfileSet, Work, json};
use crate::{Amount, Limits, ProfileType, Unit};
use tree::Tree;

/// A `.heapprofile`: the bytes that each stack has allocated and that are still live, as V8 estimates them.
///
/// ```json
/// {"head": {"callFrame": {"functionName": "(root)"}, "selfSize": 0, "children": [
///   {"callFrame": {"functionName": "parse", "url": "/srv/cart.js", "lineNumber": 7}, "selfSize": 524304}]}}
/// ```
pub(super) fn read_heap(json: &[u8], limits: &Limits) -> Result<Parsed, FormatError> {
    json::parse::<IgnoredAny>(json, limits)?;
    let mut work = Work::new(limits);
    let mut set = ProfileSet::new(limits, &mut work);
    let in_use = set.type_id(ProfileType::new("inuse_space", Unit::Bytes))?;
    let mut tree = Tree::nested(json, limits)?;
    for position in tree.positions() {
        let bytes = json::weight(tree.node(position).self_size)?;
        if bytes > 0 {
            let stack = tree.stack(position, &mut set)?;
            set.add(in_use, LabelsId::NONE, stack, Amount::new(0, bytes))?;
        }
    }
    set.finish(None)
}

fn invalid(detail: &str) -> FormatError {
    FormatError::new(format!("the JavaScript profile is not valid: {detail}"))
}
