//! Recognises `perf script` text, and which fields its headers have.

use super::frame::{as_frame, parse_source};
use super::header::{Anchor, Header};
use crate::formats::folded::stack_and_count;
use crate::formats::text::{head_lines, with_plain_spaces};

const TELLING_LINES: usize = 2000;
const DECISIVE_STACKS: usize = 50;

/// `None` if the start of the input is not mainly `perf script`.
pub(super) fn anchor_of(head: &[u8]) -> Option<Anchor> {
    let [mut timed, mut untimed, mut frames, mut folded, mut others] = [0_usize; 5];
    let is_comment = |line: &[u8]| {
        line.starts_with(b"# ") && !Header::parse(line, Anchor::Time).is_some_and(|it| it.is_complete())
    };
    for line in head_lines(head).filter(|line| !is_comment(line)).take(TELLING_LINES) {
        if folded == DECISIVE_STACKS && timed + untimed + frames == 0 {
            break;
        }
        let line = with_plain_spaces(&line).map_or(line, Into::into);
        let has_count = stack_and_count(&line).is_some();
        let header = |anchor| Header::parse(&line, anchor);
        let is_frame = as_frame(&line).is_some_and(|(_, text)| line[0] == b'\t' || text.ends_with(b")"));
        let has_address =
            || line[0] == b' ' && header(Anchor::None).is_some_and(|it| it.own_frame().is_some());
        if has_count && line.contains(&b';') {
            folded += 1;
        } else if header(Anchor::Time).is_some() {
            timed += 1;
        } else if !has_count && line[0] != b'\t' && header(Anchor::Event).is_some() {
            untimed += 1;
        } else if is_frame || has_address() {
            frames += 1;
        } else if has_count {
            folded += 1;
        } else if parse_source(&line).is_none() {
            others += 1;
        }
    }
    match (timed, untimed) {
        _ if timed + untimed + frames < folded.max(1) => None,
        // Many a report has a column of numbers, so with no header to go by, most lines must be frames.
        (0, 0) => (frames >= others + folded).then_some(Anchor::None),
        // `goroutine 7 [running]:` passes for a header, but what follows it is no frame.
        (0, _) if frames == 0 && others > untimed => None,
        // A thread's name may look like a time, and a warning like an event.
        _ if untimed > 2 * timed => Some(Anchor::Event),
        _ => Some(Anchor::Time),
    }
}
