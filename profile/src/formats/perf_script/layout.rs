//! Recognises `perf script` text, and which fields its headers have.

use super::frame::as_frame;
use super::header::{Anchor, Header};
use crate::formats::folded::stack_and_count;
use crate::formats::text::head_lines;

const TELLING_LINES: usize = 2000;

/// `None` if the start of the input has more folded stacks than lines of `perf script`.
pub(super) fn anchor_of(head: &[u8]) -> Option<Anchor> {
    let (mut timed, mut untimed, mut frames, mut folded) = (0_usize, 0_usize, 0, 0);
    for line in head_lines(head).filter(|line| !line.starts_with(b"# ")).take(TELLING_LINES) {
        let has_count = stack_and_count(&line).is_some();
        let header = |anchor| Header::parse(&line, anchor);
        let is_flat_sample =
            || line[0] == b' ' && header(Anchor::None).is_some_and(|it| it.own_frame().is_some());
        if has_count && line.contains(&b';') {
            folded += 1;
        } else if header(Anchor::Time).is_some() {
            timed += 1;
        } else if line.starts_with(b"\t ") && as_frame(&line).is_some() {
            frames += 1;
        } else if has_count {
            folded += 1;
        } else if header(Anchor::Event).is_some() {
            untimed += 1;
        } else if as_frame(&line).is_some() || is_flat_sample() {
            frames += 1;
        }
    }
    match (timed, untimed) {
        _ if timed + untimed + frames < folded.max(1) => None,
        (1.., _) => Some(Anchor::Time),
        (0, 1..) => Some(Anchor::Event),
        (0, 0) => Some(Anchor::None),
    }
}
