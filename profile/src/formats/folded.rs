//! Folded stacks: frames, root first and joined by `;`, then a count.
//!
//! ```text
//! # type nanoseconds cpu 0
//! main;handle_request;parse (http.py:88) 21
//! ```
//!
//! The first line is optional. `flamekeep fold` and the page's download write it, so that the unit survives.
//!
//! A line that was meant as a stack but has a bad count refuses the file, since the total would be
//! wrong. A line that is something else, such as a profiler's warning, is skipped and reported.

use hashbrown::HashMap;

use super::decimal::Decimal;
use super::detect::FORMATS_WE_READ;
use super::error::quoted;
use super::measure::Measure;
use super::names::frame_name;
use super::skipped::Skipped;
use super::text::{Line, Text, with_plain_spaces};
use super::{Format, FormatError, Parsed, ReadOptions, Work};
use crate::{Amount, CallTree, Frame, FrameId, FrameKind, Limits, NodeId, Profile, ProfileType, Unit};

/// Starts the comment that states the unit and the type.
pub(crate) const TYPE_HEADER: &str = "# type ";

pub(super) fn read(text: Text<'_>, options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    let mut reader = Reader {
        limits,
        options,
        stated_type: None,
        measure: Measure::new(options, None)?,
        tree: CallTree::default(),
        frames: HashMap::new(),
        work: Work::new(limits),
        stacks: 0,
        two_count_stacks: 0,
        first_stack_line: 0,
        has_calls: false,
        skipped: Skipped::default(),
        doubtful_comments: 0,
        warnings: Vec::new(),
    };
    text.for_each_line(limits, |line| reader.line(line))?;
    reader.finish(options.format == Some(Format::Folded))
}

/// A line's stack and its count, if it has both.
pub(super) fn stack_and_count(line: &[u8]) -> Option<(&[u8], Decimal)> {
    let (stack, count) = split_last_field(line)?;
    Some((stack, Decimal::parse(count)?))
}

/// A stack that starts like this is written after a `;`. `#name` is a stack as it stands.
pub(crate) fn is_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [b'#'] | [b'#', b' ' | b'\t' | b'#', ..])
}

struct Reader<'l> {
    limits: &'l Limits,
    options: &'l ReadOptions,
    stated_type: Option<ProfileType>,
    measure: Measure,
    tree: CallTree,
    frames: HashMap<Box<[u8]>, FrameId>,
    work: Work,
    stacks: usize,
    /// Stacks whose leaf ends in a number, which may be a count as well.
    two_count_stacks: usize,
    first_stack_line: usize,
    /// Whether any stack has more than one frame.
    has_calls: bool,
    skipped: Skipped,
    /// Those of the skipped lines that are comments.
    doubtful_comments: usize,
    warnings: Vec<String>,
}

impl Reader<'_> {
    fn line(&mut self, line: Line<'_>) -> Result<(), FormatError> {
        let plain = line.text.starts_with(b"#").then(|| with_plain_spaces(line.text)).flatten();
        let text = plain.as_deref().unwrap_or(line.text).trim_ascii_end();
        match (text.trim_ascii_start(), stack_and_count(text)) {
            (comment, Some((_, count))) if is_comment(comment) && may_be_stack(comment, count) => {
                self.doubtful_comments += 1;
                self.skipped
                    .add(line, "is a comment that ends in a count: if it is a stack, start it with `;`");
            }
            ([b'#', ..], Some((comment, _))) if comment.starts_with(TYPE_HEADER.as_bytes()) => {
                self.type_header(&String::from_utf8_lossy(&comment[TYPE_HEADER.len()..]))?;
            }
            ([], _) | ([b'#', ..], None) => {}
            (comment, _) if is_comment(comment) => {}
            (message, _) if is_message(message) => self.skipped.add(line, "is a message, not a stack"),
            (_, Some((stack, count))) => self.stack(stack, count, line.number)?,
            (text, None) => match bad_count(text) {
                Some(_) if line.is_unfinished && self.stacks > 0 && !text.contains(&b' ') => {
                    self.skipped.add(line, "has no count: the file may be cut off");
                }
                Some(cause) => return Err(FormatError::new(cause)),
                None => self.skipped.add(line, "is not a stack and a count"),
            },
        }
        Ok(())
    }

    /// Joined files repeat it, and the caller's `unit` or `rate` overrules it.
    fn type_header(&mut self, text: &str) -> Result<(), FormatError> {
        let stated = text
            .split_once(' ')
            .and_then(|(unit, name)| Some(ProfileType::new(name, Unit::from_name(unit)?)));
        let Some(stated) = stated.filter(|_| !self.options.states_unit()) else { return Ok(()) };
        if self.stated_type.as_ref().map_or(self.stacks > 0, |earlier| *earlier != stated) {
            return Err(FormatError::new(
                "stacks of another type start here: keep each type in a file of its own",
            ));
        }
        if self.stated_type.is_none() {
            let type_name = self.options.type_name.clone().or_else(|| Some(stated.name.clone()));
            self.measure =
                Measure::new(&ReadOptions { type_name, ..Default::default() }, Some((stated.unit, 1)))?;
            self.stated_type = Some(stated);
        }
        Ok(())
    }

    fn stack(&mut self, stack: &[u8], count: Decimal, line_number: usize) -> Result<(), FormatError> {
        if self.stacks == 0 {
            self.first_stack_line = line_number;
        }
        self.stacks += 1;
        self.two_count_stacks += usize::from(stack_and_count(stack).is_some());

        let (mut node, mut depth, mut start) = (NodeId::ROOT, 0, 0);
        for end in memchr::memchr_iter(b';', stack).chain([stack.len()]) {
            let name = stack[start..end].trim_ascii();
            start = end + 1;
            if name.is_empty() {
                continue;
            }
            depth += 1;
            if depth > self.limits.depth {
                return Err(FormatError::too_deep(self.limits));
            }
            let frame = self.frame(name)?;
            node = self.tree.child(node, frame);
        }
        self.has_calls |= depth > 1;
        if self.tree.node_count() > self.limits.nodes {
            return Err(FormatError::too_many_nodes(self.limits));
        }

        if self.measure.needs_millionths(count) {
            let (warning, factor) = self.measure.use_millionths();
            self.tree.map_amounts(|old| Amount::new(old.samples, old.weight.saturating_mul(factor)));
            self.warnings.push(format!("line {line_number}: {warning}"));
        }
        self.tree.add(node, self.measure.amount(count)?);
        Ok(())
    }

    fn frame(&mut self, text: &[u8]) -> Result<FrameId, FormatError> {
        if let Some(&frame) = self.frames.get(text) {
            return Ok(frame);
        }
        if text.len() > self.limits.name_bytes {
            return Err(FormatError::name_too_long(self.limits));
        }
        let kind = match text {
            [.., b'_', b'[', b'k', b']'] => FrameKind::Kernel,
            [.., b'_', b'[', b'j' | b'i', b']'] => FrameKind::Jit,
            _ => FrameKind::Function,
        };
        let name = String::from_utf8_lossy(text);
        let frame = self.tree.intern(Frame { kind, ..Frame::named(frame_name(&name, &mut self.work)?) });
        self.frames.insert(text.into(), frame);
        Ok(frame)
    }

    fn finish(mut self, is_format_stated: bool) -> Result<Parsed, FormatError> {
        let is_mostly_other_text =
            self.skipped.count() - self.doubtful_comments > self.stacks && !self.has_calls;
        if let Some((number, why)) = self.skipped.first().filter(|_| is_mostly_other_text) {
            let cause = format!("{why}, so the file is not a profile: send {FORMATS_WE_READ}");
            return Err(FormatError::new(cause).at_line(*number));
        }
        // A file with our header is no differential one.
        let is_format_stated = is_format_stated || self.stated_type.is_some();
        if self.stacks > 0 && self.two_count_stacks == self.stacks && !is_format_stated {
            let cause = "every line ends in two counts, as in a differential folded file: upload the two \
                         profiles apart and compare them, or give the format `folded` if the first number is \
                         part of a name";
            return Err(FormatError::new(cause).at_line(self.first_stack_line));
        }
        self.warnings.extend(self.skipped.into_warnings());
        Ok(Parsed {
            profiles: vec![Profile::new(self.measure.profile_type, self.tree)],
            warnings: self.warnings,
        })
    }
}

fn split_last_field(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = memchr::memrchr2(b' ', b'\t', line)?;
    Some((line[..at].trim_ascii_end(), &line[at + 1..]))
}

/// What is wrong with a line that has no valid count, if it was meant as a stack.
fn bad_count(line: &[u8]) -> Option<String> {
    let has_calls = has_calls(line);
    let (stack, field) = split_last_field(line).unwrap_or((line, b""));
    let is_one_name = !stack.contains(&b' ');
    let is_in_groups =
        field.contains(&b',') && field.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.'));
    let shown = quoted(field);
    match field {
        _ if !has_calls && !is_one_name => None,
        [b'-', digits @ ..] if Decimal::parse(digits).is_some() => {
            Some(format!("the count {shown} is negative"))
        }
        _ if is_in_groups => {
            Some(format!("the count {shown} is ambiguous: write it with no comma, as 1234 or 1.5"))
        }
        _ if !has_calls => None,
        [] => {
            Some(format!("the stack {} has no count: end the line with a space and a number", quoted(line)))
        }
        _ => Some(format!("the count {shown} is not a number: end the line with a space and a number")),
    }
}

/// Our header ends in 0, and those of other tools are settings, such as `# interval: 100`.
fn may_be_stack(comment: &[u8], count: Decimal) -> bool {
    let is_setting = comment.windows(2).any(|pair| matches!(pair, [b':' | b'=', b' ' | b'\t']));
    let is_zero = count.is_whole() && count.times(1) == Some(0);
    !is_zero && (has_calls(comment) || !is_setting)
}

/// `Warning: lost 12` and `Samples: 500` end in a number, and must not become stacks.
fn is_message(line: &[u8]) -> bool {
    const LEVELS: [&[u8]; 7] = [b"warning", b"warn", b"error", b"info", b"note", b"debug", b"py-spy"];
    let text = line.strip_prefix(b"[").unwrap_or(line);
    let is_level = |level: &&[u8]| {
        text.split_at_checked(level.len()).is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(level) && matches!(rest, [b':' | b']' | b'>', b' ', ..])
        })
    };
    let is_figure = split_last_field(line).is_some_and(|(label, _)| label.ends_with(b":"));
    (is_figure || LEVELS.iter().any(is_level)) && !has_calls(line)
}

/// Prose has a space after its semicolons.
fn has_calls(line: &[u8]) -> bool {
    memchr::memchr_iter(b';', line).any(|at| line.get(at + 1).is_some_and(|&next| next != b' '))
}
