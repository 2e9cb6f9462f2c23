//! pprof's text forms: Go's profiles with `?debug=1`, and the heap files of gperftools and jemalloc.
//!
//! ```text
//! heap profile: 18: 737280 [54: 847872] @ heap/1048576
//! 18: 737280 [18: 737280] @ 0x4dc9c6 0x4dcc54
//! #   0x4dc9c5    main.cache+0x25    shop/main.go:9
//! #   0x4dcc53    main.main+0x53     shop/main.go:16
//! ```

mod header;
mod mappings;
mod records;

use super::text::{Line, Text, head_lines, with_plain_spaces};
use super::{FormatError, Parsed, ProfileSet, Work};
use crate::{Counted, Limits};
use header::{Header, Kind};
use mappings::Mappings;
use records::{Records, parse_numbers, split_record};

/// A title or a command may come before the header.
const TELLING_LINES: usize = 20;

const NO_NAMES: &str = "the file has addresses and no names: for names, convert it where the program is, with \
                        `go tool pprof -proto PROGRAM FILE`";
const NO_JEMALLOC_NAMES: &str = "the file has addresses and no names: for names, convert it where the program is, \
                                 with `jeprof --collapsed PROGRAM FILE`, and upload that as the type inuse_space";

pub(super) fn is_recognised(head: &[u8]) -> bool {
    head_lines(head).take(TELLING_LINES).any(|line| with_text(&line, |text| Header::parse(text).is_some()))
}

pub(super) fn read(bytes: &[u8], limits: &Limits) -> Result<Parsed, FormatError> {
    let outline = Outline::read(bytes, limits)?;
    let mut work = Work::new(limits);
    let mut records = Records::new(ProfileSet::new(limits, &mut work), &outline, limits)?;
    for_each_line(bytes, limits, |text, line| {
        if line.number > outline.header_end && outline.mappings_start.is_none_or(|start| line.number < start)
        {
            records.line(text, line)?;
        } else if line.number < outline.header_start && !text.is_empty() && !text.starts_with('#') {
            records.skipped.add(line, "is not part of a profile");
        }
        Ok(())
    })?;
    records.close()?;

    let Header { kind, total } = &outline.header;
    let mut parsed = records.set.finish(None)?;
    if !matches!(kind, Kind::Count(_)) {
        for profile in parsed.profiles.iter_mut().filter(|profile| !profile.profile_type.is_snapshot()) {
            profile.counted = Counted::SinceProcessStart { process: outline.mappings.vdso(), read_at_ns: 0 };
        }
    }
    if let Some(total) = total.filter(|&total| u128::from(total) > records.total) {
        let found = records.total;
        parsed
            .warnings
            .push(format!("the header counts {total} but the stacks only {found}: the file may be cut off"));
    } else if kind.is_jemalloc() && outline.mappings_start.is_none() {
        parsed.warnings.push("the file has no MAPPED_LIBRARIES: it may be cut off".to_owned());
    }
    if !records.has_names && parsed.profiles.iter().any(|profile| profile.quality.unnamed_weight > 0) {
        parsed.warnings.push(if kind.is_jemalloc() { NO_JEMALLOC_NAMES } else { NO_NAMES }.to_owned());
    }
    parsed.warnings.extend(records.skipped.into_warnings());
    Ok(parsed)
}

/// What must be known before the first record is read, though some of it comes after the last.
struct Outline {
    header: Header,
    /// The numbers of the header's first line and of its last setting.
    header_start: usize,
    header_end: usize,
    mappings: Mappings,
    mappings_start: Option<usize>,
}

impl Outline {
    fn read(bytes: &[u8], limits: &Limits) -> Result<Self, FormatError> {
        let mut found: Option<Self> = None;
        let (mut has_records, mut is_scaled) = (false, true);
        for_each_line(bytes, limits, |text, line| {
            match (Header::parse(text), &mut found) {
                (Some(header), None) => {
                    let (header, mappings) = (header?, Mappings::default());
                    found = Some(Self {
                        header,
                        header_start: line.number,
                        header_end: line.number,
                        mappings,
                        mappings_start: None,
                    });
                }
                (Some(_), Some(_)) => {
                    return Err(FormatError::new(
                        "a second profile starts here: keep each in a file of its own",
                    ));
                }
                (None, None) => {}
                (None, Some(outline)) if outline.mappings_start.is_some() => {
                    outline.mappings.add(text, limits)?
                }
                (None, Some(outline)) if Mappings::is_title(text) => {
                    outline.mappings_start = Some(line.number)
                }
                (None, Some(outline)) => {
                    let record = split_record(text);
                    has_records |= record.is_some();
                    if !has_records && outline.header.takes_setting(text)? {
                        outline.header_end = line.number;
                    }
                    if let (Some((numbers, _)), Kind::Contention { period, .. }) =
                        (record, &outline.header.kind)
                    {
                        is_scaled &= parse_numbers(numbers, 2)?.iter().all(|it| it.is_multiple_of(*period));
                    }
                }
            }
            Ok(())
        })?;
        let mut outline = found.ok_or_else(|| {
            FormatError::new(
                "the file has no header such as `heap profile:`, `heap_v2/` or `goroutine profile:`",
            )
        })?;
        outline.mappings.sort();
        // Newer releases of Go multiply by the period as they count, and still state it.
        if let Kind::Contention { period, .. } = &mut outline.header.kind
            && is_scaled
        {
            *period = 1;
        }
        Ok(outline)
    }
}

fn for_each_line(
    bytes: &[u8],
    limits: &Limits,
    mut visit: impl FnMut(&str, Line<'_>) -> Result<(), FormatError>,
) -> Result<(), FormatError> {
    Text::open(bytes, None)?.for_each_line(limits, |line| with_text(line.text, |text| visit(text, line)))
}

fn with_text<T>(line: &[u8], visit: impl FnOnce(&str) -> T) -> T {
    visit(String::from_utf8_lossy(with_plain_spaces(line).as_deref().unwrap_or(line)).trim())
}
