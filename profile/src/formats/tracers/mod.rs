//! The stacks that bpftrace, BCC and DTrace print: a frame on each line, leaf first, and then a count.

pub(super) mod bpftrace;
pub(super) mod dtrace;
mod frame;

use std::borrow::Cow;

use super::error::quoted;
use super::folded::stack_and_count;
use super::skipped::Skipped;
use super::text::{Line, head_lines, with_plain_spaces};
use super::{FormatError, ProfileSet};
use crate::{Amount, Frame, Limits, NodeId};

const TELLING_LINES: usize = 2000;

/// The start of an input, up to any line that shows it to be folded stacks.
fn telling_lines(head: &[u8]) -> impl Iterator<Item = String> {
    let is_folded = |line: &[u8]| line[0] != b'#' && line.contains(&b';') && stack_and_count(line).is_some();
    head_lines(head)
        .take(TELLING_LINES)
        .take_while(move |line| !is_folded(line))
        .map(|line| text_of(&line).into_owned())
}

/// A terminal echoes the Ctrl-C that ends these tools.
fn text_of(line: &[u8]) -> Cow<'_, str> {
    let line = line.strip_prefix(b"^C").unwrap_or(line);
    match with_plain_spaces(line) {
        Some(plain) => String::from_utf8_lossy(plain.trim_ascii_end()).into_owned().into(),
        None => String::from_utf8_lossy(line.trim_ascii_end()),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn parse_count(text: &str) -> Result<u128, FormatError> {
    if !is_digits(text) {
        return Err(FormatError::new(format!(
            "the value {} is not a count: aggregate stacks with count(), or with sum() of what is not negative",
            quoted(text)
        )));
    }
    text.parse().ok().filter(|&count| count <= Amount::MAX_INPUT).ok_or_else(FormatError::too_heavy)
}

/// A stack whose count is yet to come.
#[derive(Default)]
struct Unfinished {
    /// The keys that are not stacks, such as a thread's name. They go first.
    keys: Vec<Frame>,
    leaf_first: Vec<Frame>,
    /// Its number and text.
    first_line: Option<(usize, Vec<u8>)>,
}

impl Unfinished {
    fn note(&mut self, line: Line<'_>, limits: &Limits) -> Result<(), FormatError> {
        self.first_line.get_or_insert_with(|| (line.number, line.text.to_owned()));
        if self.leaf_first.len() + self.keys.len() > limits.depth {
            return Err(FormatError::too_deep(limits));
        }
        Ok(())
    }

    fn finish(&mut self, set: &mut ProfileSet<'_>) -> Result<NodeId, FormatError> {
        let Self { keys, leaf_first, .. } = std::mem::take(self);
        let frames = keys.into_iter().chain(leaf_first.into_iter().rev()).map(|frame| set.frame_id(frame));
        let frames = frames.collect::<Result<Vec<_>, _>>()?;
        set.stack(NodeId::ROOT, frames)
    }

    fn abandon(&mut self, skipped: &mut Skipped) {
        if let Some((number, text)) = std::mem::take(self).first_line {
            let line = Line { text: &text, number, is_unfinished: false };
            skipped.add(line, "starts a stack that has no count: the file may be cut off");
        }
    }
}
