//! The line that starts a sample. `perf script -F` makes every field optional:
//!
//! ```text
//! thread name   pid/tid  [cpu] misc  time:        period event:     arguments, or the only frame
//! pool 1: io 2  210/211  [003] U     1703.011980:   1000 cycles:ppp:      4011b9 touch+0x17 (/srv/shop)
//! ```
//!
//! A thread's name may hold anything, so the line is read outwards from the time or the event.

use super::event::is_generic;
use super::field::{Field, fields, last_field};

const LONGEST_THREAD_NAME: usize = 15;
/// A thread's name has up to 8 words, and the other fields add 7. Other tools write longer names.
const MOST_LEADING_FIELDS: usize = 32;

/// The field by which a file's headers are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Anchor {
    Time,
    Event,
    /// Neither, so any short line may be a header.
    None,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Header<'a> {
    pub thread: &'a [u8],
    /// `tid` or `pid/tid`.
    pub ids: &'a [u8],
    pub period: Option<u64>,
    /// With its modifiers.
    pub event: &'a [u8],
    pub rest: &'a [u8],
}

impl<'a> Header<'a> {
    pub fn parse(line: &'a [u8], anchor: Anchor) -> Option<Self> {
        match anchor {
            Anchor::Time => Self::around_time(line),
            Anchor::Event => Self::around_event(line),
            Anchor::None => {
                let address = fields(line).find(Field::is_padded_address);
                let (before, rest) = line.split_at(address.map_or(line.len(), |address| address.gap_start));
                Some(Self { rest, ..Self::leading(before) }).filter(|header| {
                    header.thread.len() <= LONGEST_THREAD_NAME && !header.thread.ends_with(b":")
                })
            }
        }
    }

    /// The frame of a sample that was recorded without its stack.
    pub fn own_frame(&self) -> Option<&'a [u8]> {
        // A data address comes before the code's, and pasted text may have lost its padding.
        let padded = fields(self.rest).filter(Field::is_padded_address).last();
        let address = padded.or_else(|| fields(self.rest).next().filter(|_| self.rest.ends_with(b")")))?;
        address.is_hex().then(|| &self.rest[address.start..])
    }

    /// Whether it says too much to be a comment or a frame, whatever the thread's name looks like.
    pub fn is_complete(&self) -> bool {
        (1..=LONGEST_THREAD_NAME).contains(&self.thread.len())
            && !self.ids.is_empty()
            && !self.event.is_empty()
    }

    fn around_time(line: &'a [u8]) -> Option<Self> {
        let mut leading = fields(line).take(MOST_LEADING_FIELDS);
        let mut time = leading.find(Field::is_time)?;
        // In `tick 1.000: 4410 1703.011980:`, the first is part of the thread's name.
        if may_be_in_name(line, time) {
            time = leading.find(|it| it.text.ends_with(b":")).filter(Field::is_time).unwrap_or(time);
        }
        let mut header = Self::leading(&line[..time.start]);
        let after = &line[time.end..];
        let mut following = fields(after);
        let (mut next, second) = (following.next(), following.next());
        let mut rest_start = 0;
        if let Some(field) =
            next.filter(|it| !it.is_padded_address() || second.is_some_and(|it| it.is_event()))
            && let Some(period) = field.number()
        {
            (header.period, rest_start, next) = (Some(period), field.end, second);
        }
        if let Some(event) = next.filter(Field::is_event) {
            (header.event, rest_start) = (event.without_colon(), event.end);
        }
        Some(Self { rest: &after[rest_start..], ..header })
    }

    fn around_event(line: &'a [u8]) -> Option<Self> {
        let mut before = None::<Field<'_>>;
        let event = fields(line).take(MOST_LEADING_FIELDS).find(|&field| {
            let follows_number = before.replace(field).is_some_and(|it| it.is_ids() || it.is_cpu());
            // In `job 7 io: 2 4410 cycles:`, the first candidate is part of the thread's name.
            let may_be_name = || may_be_in_name(line, field) && fields(&line[field.end..]).next().is_some();
            field.is_event() && (is_generic(field.without_colon()) || (follows_number && !may_be_name()))
        })?;
        Some(Self {
            event: event.without_colon(),
            rest: &line[event.end..],
            ..Self::leading(&line[..event.start])
        })
    }

    /// Takes the fields after the thread's name off the end of `text`.
    fn leading(text: &'a [u8]) -> Self {
        let mut text = text.trim_ascii_end();
        let mut take = |is_wanted: fn(Field<'a>, Option<Field<'a>>) -> bool| {
            let last =
                last_field(text).filter(|&last| is_wanted(last, last_field(&text[..last.gap_start])))?;
            text = &text[..last.gap_start];
            Some(last)
        };
        let period = take(|last, before| {
            let follows_ids =
                before.is_some_and(|it| it.is_cpu() || (it.is_ids() && it.text.contains(&b'/')));
            last.is_padded_period() || (follows_ids && last.number().is_some())
        });
        if take(|_, before| before.is_some_and(|it| it.is_date())).is_some() {
            take(|_, _| true);
        }
        take(|last, before| last.is_mode() && before.is_some_and(|it| it.is_ids() || it.is_cpu()));
        take(|last, _| last.is_cpu());
        let ids = take(|last, _| last.is_ids()).map_or(&b""[..], |ids| ids.text);
        Self {
            thread: text.trim_ascii_start(),
            ids,
            period: period.and_then(|it| it.number()),
            ..Self::default()
        }
    }
}

fn may_be_in_name(line: &[u8], field: Field<'_>) -> bool {
    line[..field.end].trim_ascii_start().len() <= LONGEST_THREAD_NAME
}
