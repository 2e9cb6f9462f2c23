use std::io::{self, Write};

use super::by_name::{for_each_stack, merge_by_name};
use crate::formats::folded::{TYPE_HEADER, is_comment};
use crate::{CallTree, Frame, FrameKind, ProfileType, display};

/// The suffixes by which `flamegraph.pl` and inferno colour frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Annotations {
    /// `_[k]`
    pub kernel: bool,
    /// `_[j]`
    pub jit: bool,
}

impl Annotations {
    pub(super) fn spell(self, frame: &Frame) -> String {
        let name = frame.folded_name();
        let suffix = match (frame.kind, name.as_bytes()) {
            (_, [.., b'_', b'[', _, b']']) => "",
            (FrameKind::Kernel, _) if self.kernel => "_[k]",
            (FrameKind::Jit, _) if self.jit => "_[j]",
            _ => "",
        };
        name.into_owned() + suffix
    }
}

/// Every stack as `a;b;c weight`, sorted by name.
pub fn write_folded(tree: &CallTree, annotations: Annotations, mut output: impl Write) -> io::Result<()> {
    let merged = merge_by_name(tree, |frame| annotations.spell(frame));
    for_each_stack(&merged, 0, |stack, weight| {
        writeln!(output, "{}{stack} {weight}", if is_comment(stack.as_bytes()) { ";" } else { "" })
    })
}

/// A first line from which our reader takes the type. It ends in a count of 0, so that tools which
/// know no comments pass over it.
pub fn folded_type_header(profile_type: &ProfileType) -> String {
    format!("{TYPE_HEADER}{} {} 0", profile_type.unit, display::printable(&profile_type.name))
}
