use std::str::FromStr;

use super::frame_text::{decode_frame, unescape};
use super::{MAGIC, SENT_QUALITY, SectionHead, StreamPosition, UploadHead, VERSION, addresses};
use crate::counters::{Counter, Counters, Reading};
use crate::{
    Amount, CallTree, HotAddresses, Labels, Limits, Profile, ProfileType, Quality, Unit, UnixMillis, Window,
};

#[derive(Debug)]
pub struct Upload<'a> {
    pub head: UploadHead,
    pub sections: Vec<Section<'a>>,
}

#[derive(Debug)]
pub struct Section<'a> {
    pub head: SectionHead,
    /// See [`UploadWriter::follows`](super::UploadWriter::follows).
    pub follows: Option<u32>,
    pub lines: Vec<StackLine<'a>>,
    pub addresses: HotAddresses,
}

/// A stack that is within the limits, left as text: a server knows most stacks by their hash and
/// never looks at their frames.
#[derive(Clone, Copy, Debug)]
pub struct StackLine<'a> {
    pub text: &'a [u8],
    pub amount: Amount,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("line {line}: {cause}")]
pub struct UploadError {
    pub line: usize,
    pub cause: String,
}

impl<'a> StackLine<'a> {
    /// Each frame's text, root first, for [`decode_frame`].
    pub fn frames(self) -> impl Iterator<Item = &'a [u8]> {
        pieces(self.text, b';').filter(|frame| !frame.is_empty())
    }
}

impl Section<'_> {
    pub fn to_profile(&self) -> Profile {
        let mut stacks = CallTree::default();
        for line in &self.lines {
            stacks.add_frames(line.frames().map(decode_frame), line.amount);
        }
        let SectionHead { profile_type, labels, window, quality, .. } = self.head.clone();
        Profile { labels, window: Some(window), quality, ..Profile::new(profile_type, stacks) }
    }
}

pub fn is_upload(text: &[u8]) -> bool {
    text.strip_prefix(MAGIC.as_bytes()).and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit)
}

/// Reads an upload that has been decompressed.
pub fn read_upload<'a>(text: &'a [u8], limits: &Limits) -> Result<Upload<'a>, UploadError> {
    let mut reader =
        Reader { limits, head: UploadHead::default(), sections: Vec::new(), stacks: 0, ended: false };
    let mut last_line = 1;
    for (line, number) in pieces(text, b'\n').zip(1..) {
        let line = line.trim_ascii_end();
        let outcome = match line {
            _ if number == 1 => check_version(line),
            [] => continue,
            _ if reader.ended => Err("there is text after `# end`".to_owned()),
            [b'#', header @ ..] => reader.header(header.trim_ascii_start(), number),
            _ => reader.stack(line),
        };
        outcome.map_err(|cause| UploadError { line: number, cause })?;
        last_line = number;
    }
    if !reader.ended {
        return Err(UploadError {
            line: last_line,
            cause: "the upload is cut off: `# end` is missing".into(),
        });
    }
    let sections = reader.sections.into_iter().map(Draft::finish).collect::<Result<_, _>>()?;
    Ok(Upload { head: reader.head, sections })
}

struct Reader<'a, 'l> {
    limits: &'l Limits,
    head: UploadHead,
    sections: Vec<Draft<'a>>,
    stacks: usize,
    ended: bool,
}

#[derive(Default)]
struct Draft<'a> {
    first_line: usize,
    follows: Option<u32>,
    service: String,
    profile_type: Option<ProfileType>,
    window: Option<Window>,
    labels: Labels,
    quality: Quality,
    readings: Vec<(Counter, Reading)>,
    lines: Vec<StackLine<'a>>,
    addresses: addresses::Draft,
}

impl<'a> Reader<'a, '_> {
    fn header(&mut self, header: &[u8], line: usize) -> Result<(), String> {
        let (name, value) = split_at_first(header, b' ');
        match name {
            b"end" => self.ended = true,
            b"stream" => {
                let (stream, sequence) = split_at_first(value, b' ');
                let stream = u128::from_str_radix(&unescape(stream), 16)
                    .map_err(|_| "a stream id is up to 32 hex digits")?;
                self.head.position = Some(StreamPosition { stream, sequence: number(sequence, "sequence")? });
            }
            b"collector" => add_pair(&mut self.head.collector, value, self.limits)?,
            b"trouble" if self.head.troubles.len() < self.limits.labels => {
                self.head.troubles.push(unescape(&value[..value.len().min(self.limits.label_bytes)]).into());
            }
            b"profile" if self.sections.len() >= self.limits.profiles => {
                return Err(format!("an upload holds at most {} profiles", self.limits.profiles));
            }
            b"profile" => {
                self.sections.push(Draft {
                    first_line: line,
                    service: unescape(value).into(),
                    ..Draft::default()
                });
            }
            b"type" => {
                let (unit, name) = split_at_first(value, b' ');
                let unit = unescape(unit);
                let unit = Unit::from_name(&unit).ok_or_else(|| format!("{unit:?} is not a unit"))?;
                set_once(&mut self.section()?.profile_type, ProfileType::new(unescape(name), unit), "type")?;
            }
            b"window" => {
                let (start, end) = split_at_first(value, b' ');
                let (start, end) = (number(start, "window's start")?, number(end, "window's end")?);
                let window = Window { start: UnixMillis(start), end: UnixMillis(end) };
                set_once(&mut self.section()?.window, window, "window")?;
            }
            b"follows" => self.section()?.follows = Some(number(value, "sequence")?),
            b"label" => {
                let limits = self.limits;
                add_pair(&mut self.section()?.labels, value, limits)?;
            }
            b"quality" => {
                let (name, figure) = split_at_first(value, b'=');
                let is_meant = |known: &&str| known.as_bytes() == name && SENT_QUALITY.contains(known);
                if let Some(index) = Quality::NAMES.iter().position(is_meant) {
                    *self.section()?.quality.figures_mut()[index] = count(figure, "quality figure")?;
                }
            }
            b"code" | b"at" if self.stacks >= self.limits.nodes => {
                return Err(format!("an upload holds at most {} stacks and addresses", self.limits.nodes));
            }
            b"code" | b"at" => {
                self.stacks += 1;
                let addresses = &mut self.section()?.addresses;
                if name == b"code" { addresses.code(value)? } else { addresses.at(value)? }
            }
            b"counter" => add_reading(&mut self.section()?.readings, value)?,
            // A header of a later release.
            _ => {}
        }
        Ok(())
    }

    fn stack(&mut self, line: &'a [u8]) -> Result<(), String> {
        let mut fields = line.rsplitn(3, |&byte| byte == b' ');
        let (Some(weight), Some(samples), Some(text)) = (fields.next(), fields.next(), fields.next()) else {
            return Err("a stack ends in two numbers, its samples and its weight".to_owned());
        };
        let line = StackLine {
            text,
            amount: Amount::new(count(samples, "sample count")?, count(weight, "weight")?),
        };
        let Limits { depth, name_bytes, nodes, .. } = *self.limits;
        if text.len() > depth && line.frames().count() > depth {
            return Err(format!("a stack has at most {depth} frames"));
        }
        if text.len() > name_bytes && line.frames().any(|frame| frame.len() > name_bytes) {
            return Err(format!("a frame has at most {name_bytes} bytes"));
        }
        self.stacks += 1;
        if self.stacks > nodes {
            return Err(format!("an upload holds at most {nodes} stacks"));
        }
        self.section()?.lines.push(line);
        Ok(())
    }

    fn section(&mut self) -> Result<&mut Draft<'a>, String> {
        self.sections.last_mut().ok_or_else(|| "this belongs after a `# profile` line".to_owned())
    }
}

impl<'a> Draft<'a> {
    fn finish(self) -> Result<Section<'a>, UploadError> {
        let Self {
            first_line,
            follows,
            service,
            profile_type,
            window,
            labels,
            quality,
            readings,
            lines,
            addresses,
        } = self;
        let missing =
            |header| UploadError { line: first_line, cause: format!("the profile has no `# {header}`") };
        let profile_type = profile_type.ok_or_else(|| missing("type"))?;
        let window = window.ok_or_else(|| missing("window"))?;
        let addresses = (addresses.finish(|| lines.iter().map(|line| line.amount).sum()))
            .map_err(|cause| UploadError { line: first_line, cause })?;
        Ok(Section {
            addresses,
            head: SectionHead {
                service,
                profile_type,
                window,
                labels,
                quality,
                counters: Counters::of(readings),
            },
            follows,
            lines,
        })
    }
}

fn check_version(line: &[u8]) -> Result<(), String> {
    let version = line.strip_prefix(MAGIC.as_bytes()).ok_or("an upload begins with `# flamekeep 1`")?;
    match number(version, "format version")? {
        VERSION => Ok(()),
        other => Err(format!("this release reads upload format {VERSION}, not {other}: upgrade it")),
    }
}

/// A second one would change the meaning of the stacks above it.
fn set_once<T>(slot: &mut Option<T>, value: T, header: &str) -> Result<(), String> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(format!("a profile has one `# {header}`: start another with `# profile`")),
    }
}

fn add_pair(pairs: &mut Labels, text: &[u8], limits: &Limits) -> Result<(), String> {
    let (name, value) = split_at_first(text, b'=');
    let (name, value) = (unescape(name), unescape(value));
    if name.len().max(value.len()) > limits.label_bytes {
        return Err(format!("a label's name or value has at most {} bytes", limits.label_bytes));
    }
    pairs.insert(name.into(), value.into());
    if pairs.len() > limits.labels {
        return Err(format!("there can be at most {} labels", limits.labels));
    }
    Ok(())
}

/// `page-faults=1200`, or `cycles=41000000 estimated`. A counter of a later release is skipped.
fn add_reading(readings: &mut Vec<(Counter, Reading)>, text: &[u8]) -> Result<(), String> {
    let (name, rest) = split_at_first(text, b'=');
    let Ok(counter) = unescape(name).parse() else { return Ok(()) };
    let (value, remarks) = split_at_first(rest, b' ');
    let is_estimated = pieces(remarks, b' ').any(|remark| remark == b"estimated");
    readings.retain(|&(known, _)| known != counter);
    readings.push((counter, Reading { value: number(value, "counter's value")?, is_estimated }));
    if readings.len() > Counters::MOST {
        return Err(format!("a profile has at most {} counters", Counters::MOST));
    }
    Ok(())
}

/// Like `split`, at the speed of `memchr`: lines run to kilobytes.
fn pieces(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(separator, text).chain([text.len()]).map(move |end| {
        let piece = &text[start..end];
        start = end + 1;
        piece
    })
}

pub(super) fn split_at_first(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    memchr::memchr(separator, text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

fn number<N: FromStr>(text: &[u8], what: &str) -> Result<N, String> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
        let shown = String::from_utf8_lossy(&text[..text.len().min(48)]);
        format!("the {what} {shown:?} is not a whole number in range")
    })
}

pub(super) fn count(text: &[u8], what: &str) -> Result<u128, String> {
    // Two of these end every line, and parsing 128 bits from a string is slow.
    if (1..20).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
        return Ok(text.iter().fold(0, |count, digit| 10 * count + u64::from(digit - b'0')).into());
    }
    Some(number(text, what)?)
        .filter(|&count| count <= Amount::MAX_INPUT)
        .ok_or_else(|| format!("the {what} is above 2^96"))
}
