//! DTrace's aggregations of stacks, and BCC's tools, which print theirs the same way.
//!
//! ```text
//! Sampling at 49 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.
//!     vfs_read
//!     read
//!     -                shop (9036)
//!         12
//! ```

use super::{Unfinished, frame, is_digits, parse_count, telling_lines, text_of};
use crate::formats::measure::Measure;
use crate::formats::skipped::Skipped;
use crate::formats::text::{Line, Text, head_lines};
use crate::formats::{FormatError, LabelsId, Parsed, ProfileSet, ReadOptions, Work};
use crate::{Frame, Limits};

/// Stands between a thread that waits and the one that woke it, as in the folded form of `offwaketime`.
const WAKER_MARKER: &str = "--";

/// Whether the input has a title of these tools, and a stack or nothing else.
pub(in crate::formats) fn has_title(head: &[u8]) -> bool {
    let is_title = |line: &str| stated_in_title(line).is_some();
    let is_idle = || {
        head_lines(head).all(|line| {
            let text = text_of(&line);
            is_title(&text) || is_passed_over(text.trim_start())
        })
    };
    telling_lines(head).any(|line| is_title(&line)) && (has_count_after(head, |_| true) || is_idle())
}

/// Much other text has an indented number, so the line above must be spelt as only these tools do.
pub(in crate::formats) fn has_stacks(head: &[u8]) -> bool {
    has_count_after(head, |text| text.contains('`') || text.contains("0x") || thread_in(text).is_some())
}

fn has_count_after(head: &[u8], is_frame: fn(&str) -> bool) -> bool {
    let is_indented = |line: &str| line.starts_with([' ', '\t']);
    let mut follows_frame = false;
    telling_lines(head).any(|line| {
        let text = line.trim_start();
        let ends_stack =
            follows_frame && is_indented(&line) && (is_digits(text) || split_row(text).is_some());
        follows_frame = is_indented(&line) && is_frame(text);
        ends_stack
    })
}

pub(in crate::formats) fn read(
    text: Text<'_>,
    options: &ReadOptions,
    limits: &Limits,
) -> Result<Parsed, FormatError> {
    let mut work = Work::new(limits);
    let mut reader = Reader {
        set: ProfileSet::new(limits, &mut work),
        options,
        limits,
        measure: Measure::new(options, None)?,
        stack: Unfinished::default(),
        frame_indent: 0,
        skipped: Skipped::default(),
    };
    text.for_each_line(limits, |line| reader.line(line))?;
    reader.stack.abandon(&mut reader.skipped);
    let mut parsed = reader.set.finish(None)?;
    parsed.warnings.extend(reader.skipped.into_warnings());
    Ok(parsed)
}

struct Reader<'l> {
    set: ProfileSet<'l>,
    options: &'l ReadOptions,
    limits: &'l Limits,
    measure: Measure,
    stack: Unfinished,
    /// Of the last frame. DTrace indents its other keys less.
    frame_indent: usize,
    skipped: Skipped,
}

impl Reader<'_> {
    fn line(&mut self, line: Line<'_>) -> Result<(), FormatError> {
        let whole = text_of(line.text);
        let text = whole.trim_start();
        let indent = whole[..whole.len() - text.len()].chars().map(|it| if it == '\t' { 8 } else { 1 }).sum();
        let is_open = !self.stack.leaf_first.is_empty();
        let is_number = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b',' | b'.'));
        if let Some(stated) = stated_in_title(text) {
            self.stack.abandon(&mut self.skipped);
            let type_name =
                self.options.type_name.clone().filter(|it| !it.is_empty()).or(stated.type_name.clone());
            let unit = if self.options.states_unit() { self.options.clone() } else { stated };
            self.measure = Measure::new(&ReadOptions { type_name, ..unit }, None)?;
        } else if is_passed_over(text) {
            return Ok(());
        } else if is_number && text.contains(|it: char| it.is_ascii_digit()) && (indent > 0 || is_open) {
            self.count(text)?;
        } else if is_open && text.contains("- Distribution -") {
            return Err(FormatError::new("a stack has a histogram: aggregate stacks with count() or sum()"));
        } else if indent == 0 {
            self.skipped.add(line, "is not part of a stack");
        } else if let Some(name) = thread_in(text) {
            let is_marker = matches!(name, "-" | WAKER_MARKER);
            let frame = if is_marker { Frame::marker(WAKER_MARKER) } else { Frame::thread(name) };
            self.frame_indent = indent;
            self.stack.leaf_first.push(frame);
            self.stack.note(line, self.limits)?;
        } else if let Some((key, count)) = split_row(text) {
            if is_open && indent < self.frame_indent {
                self.stack.keys.push(Frame::thread(key));
                self.count(count)?;
            } else {
                self.skipped.add(line, "is not part of a stack");
            }
        } else {
            if self.stack.leaf_first.len() == 1 && indent > self.frame_indent {
                self.stack.keys.extend(self.stack.leaf_first.pop().map(|key| Frame::thread(key.name)));
            }
            self.frame_indent = indent;
            self.stack.leaf_first.push(frame::parse(text, self.options.detail, self.set.work)?);
            self.stack.note(line, self.limits)?;
        }
        Ok(())
    }

    fn count(&mut self, text: &str) -> Result<(), FormatError> {
        let amount = self.measure.amount(parse_count(text)?.into())?;
        // A waker's frames are the other way round.
        let waiter = self.stack.leaf_first.rsplit_mut(|frame| &*frame.name == WAKER_MARKER).next();
        frame::mark_kernel(waiter.unwrap_or_default());
        let type_id = self.set.type_id(self.measure.profile_type.clone())?;
        let stack = self.stack.finish(&mut self.set)?;
        self.set.add(type_id, LabelsId::NONE, stack, amount)
    }
}

/// What the counts below a tool's title are. `None` if it is no title.
fn stated_in_title(text: &str) -> Option<ReadOptions> {
    let words = Vec::from_iter(text.split_ascii_whitespace().take(4));
    let waiting =
        || ReadOptions { type_name: Some("off_cpu".into()), unit: Some("us".into()), ..Default::default() };
    match words[..] {
        ["Sampling", "at", rate, "Hertz"] => {
            Some(ReadOptions { rate_hz: rate.parse().ok(), ..Default::default() })
        }
        ["Tracing", "off-CPU" | "blocked", "time", "(us)"] => Some(waiting()),
        ["Sampling", "at", "every", _]
        | ["Tracing", _, "functions", "for"]
        | ["CPU", "ID", "FUNCTION:NAME"] => Some(ReadOptions::default()),
        _ => None,
    }
}

/// BCC can put dashes between the kernel's frames and the program's.
fn is_passed_over(text: &str) -> bool {
    matches!(text, "" | "-" | "--" | "Detaching...") || text.starts_with("# ") || is_probe(text)
}

/// DTrace's line for a probe that fired: `0  64091  :tick-60s`.
fn is_probe(text: &str) -> bool {
    let mut words = text.split_ascii_whitespace();
    words.next().is_some_and(is_digits)
        && words.next().is_some_and(is_digits)
        && words.next().is_some_and(|it| it.contains(':'))
}

/// The name in BCC's `-  shop (9036)`, `target:  shop 9036`, `waker:  shop 9036` or `shop [9036]`.
fn thread_in(text: &str) -> Option<&str> {
    let (first, rest) = text.split_once([' ', '\t'])?;
    let rest = rest.trim_start();
    let without_id = || {
        rest.rsplit_once(' ').filter(|(_, id)| is_digits(id.trim_matches(['(', ')']))).map_or(rest, |it| it.0)
    };
    match first {
        "-" | WAKER_MARKER | "target:" | "waker:" => Some(without_id()),
        _ => text.strip_suffix(']')?.rsplit_once(" [").filter(|(_, id)| is_digits(id)).map(|(name, _)| name),
    }
}

/// DTrace prints a key that comes after the stack on the line of the count.
fn split_row(text: &str) -> Option<(&str, &str)> {
    let at = text.rfind([' ', '\t'])?;
    let (key, count) = (&text[..at], &text[at + 1..]);
    (is_digits(count) && (key.ends_with([' ', '\t']) || text.as_bytes()[at] == b'\t'))
        .then(|| (key.trim_end(), count))
}
