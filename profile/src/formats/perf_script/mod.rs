//! The text of `perf script`: a header for each sample, then its frames, leaf first.
//!
//! ```text
//! shop 21053  1704.139490:   10101010 cpu-clock:ppp:
//!             1192 mix+0x29 (inlined)
//!             1192 hash+0x29 (/srv/shop)
//!             1225 main+0x2c (/srv/shop)
//! ```
//!
//! Each event is a type, each sample weighs its period, and the thread's name is the root frame.

mod event;
mod field;
mod frame;
mod header;
mod layout;
mod stack;

use hashbrown::HashMap;

use super::measure::SAMPLES;
use super::skipped::Skipped;
use super::text::{Line, Text, with_plain_spaces};
use super::{FormatError, LabelsId, Parsed, PerfDetail, ProfileSet, TypeIndex, Work};
use crate::{Amount, Frame, Limits, NodeId, ProfileType, Unit};
pub use event::event_name;
use frame::{as_frame, parse_source, split_address};
use header::{Anchor, Header};
use stack::Stack;

pub(super) fn read(text: Text<'_>, detail: PerfDetail, limits: &Limits) -> Result<Parsed, FormatError> {
    let mut work = Work::new(limits);
    let mut reader = Reader {
        limits,
        detail,
        anchor: layout::anchor_of(text.head()).unwrap_or(Anchor::Time),
        set: ProfileSet::new(limits, &mut work),
        types: Default::default(),
        has_events: false,
        cpu_event: None,
        threads: HashMap::new(),
        sample: None,
        stack: Stack::new(detail.addresses),
        lost_samples: 0,
        skipped: Skipped::default(),
    };
    text.for_each_line(limits, |line| reader.line(line))?;
    reader.finish()
}

pub(super) fn is_recognised(head: &[u8]) -> bool {
    layout::anchor_of(head).is_some()
}

struct Sample {
    type_id: TypeIndex,
    thread: NodeId,
    weight: u64,
    /// Whether the stack holds the header's own frame, which a call chain replaces.
    has_own_frame: bool,
}

struct Reader<'l> {
    limits: &'l Limits,
    detail: PerfDetail,
    anchor: Anchor,
    set: ProfileSet<'l>,
    /// By the event as printed: those without a period, then those with one.
    types: [HashMap<Box<[u8]>, TypeIndex>; 2],
    has_events: bool,
    /// The clock that became the type `cpu`.
    cpu_event: Option<String>,
    threads: HashMap<Box<[u8]>, NodeId>,
    /// It ends at the blank line after its frames, or where the next begins.
    sample: Option<Sample>,
    stack: Stack,
    lost_samples: u128,
    skipped: Skipped,
}

impl Reader<'_> {
    #[inline]
    fn line(&mut self, line: Line<'_>) -> Result<(), FormatError> {
        let text = line.text.trim_ascii_end();
        match (text.first(), as_frame(text)) {
            (None, _) if self.stack.depth() > 0 => self.end_sample(),
            (None, _) => Ok(()),
            (Some(b'\t'), Some((address, rest))) if self.expects_frames() => self.frame(address, rest),
            (_, frame) => match with_plain_spaces(text) {
                Some(text) => self.line(Line { text: &text, ..line }),
                None => self.other_line(Line { text, ..line }, frame),
            },
        }
    }

    fn expects_frames(&self) -> bool {
        self.sample.as_ref().is_some_and(|sample| !sample.has_own_frame)
    }

    fn other_line(&mut self, line: Line<'_>, frame: Option<(u64, &[u8])>) -> Result<(), FormatError> {
        let text = line.text;
        let source = if frame.is_none() && self.stack.depth() > 0 { parse_source(text) } else { None };
        let is_next_frame = self.expects_frames() && frame.is_some();
        // A thread may be called `404` or `dd`, and a function `RegExp: a`.
        let header = Header::parse(text, self.anchor).filter(|header| match self.anchor {
            Anchor::Time => !text.starts_with(b"# ") || header.is_complete(),
            Anchor::Event if text[0] == b'#' => header.is_complete() && header.rest.is_empty(),
            Anchor::Event => !is_next_frame || header.rest.is_empty() || header.is_complete(),
            Anchor::None => !matches!(text[0], b'#' | b'\t') && !is_next_frame && source.is_none(),
        });
        let is_record = (header.is_some() || (!is_next_frame && text[0] != b'#'))
            && memchr::memmem::find(text, b"PERF_RECORD_").is_some();
        match (header, frame, source) {
            _ if is_record => {
                self.end_sample()?;
                self.record(line);
            }
            (Some(header), ..) if header.event.is_empty() && self.has_events => {
                self.end_sample()?;
                self.skipped.add(line, "names no event, unlike the samples before it");
            }
            (Some(header), ..) => self.start_sample(&header)?,
            _ if text[0] == b'#' => {}
            (_, Some((address, rest)), _) if self.sample.is_some() => self.frame(address, rest)?,
            (_, Some((address, rest)), _) if self.anchor == Anchor::None => {
                self.start_sample(&Header::default())?;
                self.frame(address, rest)?;
            }
            (_, Some(_), _) => self.skipped.add(line, "is a frame of no sample"),
            (.., Some((source, is_inlined))) => self.stack.place_last(source, is_inlined, &mut self.set)?,
            _ => self.skipped.add(line, "is neither a sample nor a frame"),
        }
        Ok(())
    }

    /// A record that is not a sample: `shop 11902 78533.251403: PERF_RECORD_LOST lost 214`.
    fn record(&mut self, line: Line<'_>) {
        let text = String::from_utf8_lossy(line.text);
        let lost = text.split_once("PERF_RECORD_LOST").and_then(|(_, rest)| rest.split_once("lost"));
        let lost = lost.and_then(|(_, count)| count.trim_start_matches([' ', ':']).parse::<u64>().ok());
        self.lost_samples += u128::from(lost.unwrap_or(0));
        self.skipped
            .add(line, if lost.is_some() { "reports lost samples" } else { "is a record, but not a sample" });
    }

    fn start_sample(&mut self, header: &Header<'_>) -> Result<(), FormatError> {
        self.end_sample()?;
        self.has_events |= !header.event.is_empty();
        let own_frame = header.own_frame().and_then(split_address);
        if let Some((address, _, text)) = own_frame {
            self.stack.push(address, text, &mut self.set)?;
        }
        self.sample = Some(Sample {
            type_id: self.type_of(header)?,
            thread: self.thread_of(header)?,
            weight: header.period.unwrap_or(1),
            has_own_frame: own_frame.is_some(),
        });
        Ok(())
    }

    #[inline]
    fn frame(&mut self, address: u64, text: &[u8]) -> Result<(), FormatError> {
        if let Some(sample) = self.sample.as_mut().filter(|sample| sample.has_own_frame) {
            sample.has_own_frame = false;
            self.stack.clear();
        }
        self.stack.push(address, text, &mut self.set)?;
        // The thread's name takes one level.
        if self.stack.depth() >= self.limits.depth {
            return Err(FormatError::too_deep(self.limits));
        }
        Ok(())
    }

    fn end_sample(&mut self) -> Result<(), FormatError> {
        let Some(sample) = self.sample.take() else { return Ok(()) };
        let frames = self.stack.root_first(&mut self.set)?;
        let stack = self.set.stack(sample.thread, frames)?;
        self.stack.clear();
        self.set.add(sample.type_id, LabelsId::NONE, stack, Amount::new(1, sample.weight.into()))
    }

    fn type_of(&mut self, header: &Header<'_>) -> Result<TypeIndex, FormatError> {
        let known = &mut self.types[usize::from(header.period.is_some())];
        if let Some(&type_id) = known.get(header.event) {
            return Ok(type_id);
        }
        let name = String::from_utf8_lossy(event_name(header.event));
        let profile_type = match (&*name, header.period) {
            ("", None) => ProfileType::new(SAMPLES, Unit::Count),
            ("", Some(_)) => ProfileType::new("events", Unit::Count),
            (name, None) => ProfileType::new(format!("{name}:{SAMPLES}"), Unit::Count),
            // Two clocks measure the same time, which must not count twice.
            (clock @ ("cpu-clock" | "task-clock"), _)
                if self.cpu_event.get_or_insert(clock.into()) != clock =>
            {
                ProfileType::new(clock, Unit::Nanoseconds)
            }
            (ProfileType::CPU_NAME, _) => ProfileType::new("cpu:events", Unit::Count),
            (name, Some(_)) => ProfileType::of_event(name),
        };
        let type_id = self.set.type_id(profile_type)?;
        known.insert(header.event.into(), type_id);
        Ok(type_id)
    }

    fn thread_of(&mut self, header: &Header<'_>) -> Result<NodeId, FormatError> {
        let with_ids = (self.detail.pid || self.detail.tid).then(|| {
            let slash = header.ids.iter().position(|&byte| byte == b'/');
            let (pid, tid) =
                slash.map_or((&b"?"[..], header.ids), |at| (&header.ids[..at], &header.ids[at + 1..]));
            [header.thread, b"-", pid, b"/", tid][..if self.detail.tid { 5 } else { 3 }].concat()
        });
        let name = with_ids.as_deref().unwrap_or(header.thread);
        if let Some(&node) = self.threads.get(name) {
            return Ok(node);
        }
        let frame =
            (!name.is_empty()).then(|| self.set.frame_id(Frame::thread(String::from_utf8_lossy(name))));
        let node = self.set.stack(NodeId::ROOT, frame.transpose()?)?;
        self.threads.insert(name.into(), node);
        Ok(node)
    }

    fn finish(mut self) -> Result<Parsed, FormatError> {
        self.end_sample()?;
        let mut parsed = self.set.finish(None)?;
        if let (true, Some((number, why))) = (parsed.profiles.is_empty(), self.skipped.first()) {
            return Err(FormatError::new(format!("{why}, and the file holds no samples")).at_line(*number));
        }
        // perf does not say which event lost them, so they go to the likeliest.
        if let Some(busiest) = parsed.profiles.iter_mut().max_by_key(|profile| profile.stacks.total().samples)
        {
            busiest.quality.lost_samples = self.lost_samples;
        }
        if self.lost_samples > 0 {
            let lost = self.lost_samples;
            parsed
                .warnings
                .push(format!("perf lost {lost} samples: record at a lower frequency, or with a larger -m"));
        }
        parsed.warnings.extend(self.skipped.into_warnings());
        Ok(parsed)
    }
}
