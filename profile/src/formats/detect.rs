//! Tells formats apart by how an input starts, and names what is not a profile.

use super::compression::Compression;
use super::text::head_lines;
use super::{Format, FormatError, json, perf_script, pprof_text, tracers};
use crate::upload;

pub(super) const FORMATS_WE_READ: &str = "folded stacks (`main;parse 12`), `perf script` text, pprof, JFR, \
    a profile of Chrome, Node.js, Firefox, samply or speedscope, the stacks of bpftrace, BCC or DTrace, \
    or a heap file of gperftools or jemalloc";

const SCANNED_BYTES: usize = 1024;

const PERF_DATA: &str = "the file is a binary perf.data: run `perf script -i perf.data > perf.txt` on the host \
                         that recorded it and send that text, or let `flamekeep upload perf.data` do both";

pub(super) const CONVERT_PPROF: &str = "the file is in one of pprof's older forms, such as a CPU profile of \
    gperftools: convert it with `go tool pprof -proto PROGRAM FILE > profile.pb.gz`";

const LEGACY_PPROF: [&[u8]; 4] =
    [b"\0\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0", b"--- heapz", b"--- threadz", b"--- symbol"];

const GOROUTINE_DUMP: &str =
    "the file is a dump of goroutines, not a profile: fetch it with ?debug=1, or with no ?debug";

/// The start of a file, and what that makes it.
const OTHER_FILES: [(&[u8], &str); 13] = [
    (b"\x7fELF", "a program or a library"),
    (b"PK\x03\x04", "a zip archive, which needs unpacking"),
    (b"7z\xbc\xaf", "a 7z archive, which needs unpacking"),
    (b"\xfd7zXZ", "compressed with xz, not gzip or zstd"),
    (b"BZh91AY", "compressed with bzip2, not gzip or zstd"),
    (b"\x04\x22\x4d\x18", "compressed with lz4, not gzip or zstd"),
    (b"\x89PNG", "a picture"),
    (b"\xff\xd8\xff", "a picture"),
    (b"%PDF", "a PDF document"),
    (b"JAVA PROFILE", "a Java heap dump"),
    (b"go 1.", "a Go execution trace, which `go tool trace -pprof` converts"),
    (b"\xff\xfe\0\0", "in UTF-32, not UTF-8 or UTF-16"),
    (b"\0\0\xfe\xff", "in UTF-32, not UTF-8 or UTF-16"),
];

/// Whether an input starts as the binary file that `perf record` writes.
pub fn is_perf_data(head: &[u8]) -> bool {
    [b"PERFILE2", b"2ELIFREP", b"PERFFILE"].iter().any(|magic| head.starts_with(*magic))
}

/// Of JSON, `head` is the whole.
pub(super) fn format_of(head: &[u8], stated: Option<Format>) -> Result<Format, FormatError> {
    if is_perf_data(head) {
        return Err(FormatError::new(PERF_DATA));
    }
    if let Some(format) = stated {
        return Ok(format);
    }
    let other = OTHER_FILES.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, what)| what);
    let is_tar = head.get(257..262) == Some(b"ustar") && head[..257].contains(&0);
    if let Some(what) = other.or(is_tar.then_some("a tar archive, which needs unpacking")) {
        return Err(not_a_profile(what));
    }
    let text = head.trim_ascii_start();
    match () {
        _ if head.starts_with(b"FLR\0") => Ok(Format::Jfr),
        _ if upload::is_upload(head) => Ok(Format::Upload),
        _ if Compression::of(head).is_some() => Err(not_a_profile("compressed too many times over")),
        _ if LEGACY_PPROF.iter().any(|start| text.starts_with(start)) => Err(FormatError::new(CONVERT_PPROF)),
        _ if is_pprof(head) => Ok(Format::Pprof),
        _ if control_bytes(head) * 16 > head.len().min(SCANNED_BYTES) => {
            Err(not_a_profile("binary data, or UTF-16 without a byte-order mark"))
        }
        _ if json::is_start(head) => json::format_of(head),
        _ if is_markup(text) => Err(not_a_profile("a web page or a drawn graph, not the stacks behind one")),
        _ if is_goroutine_dump(text) => Err(FormatError::new(GOROUTINE_DUMP)),
        _ if pprof_text::is_recognised(head) => Ok(Format::PprofText),
        _ if tracers::bpftrace::is_recognised(head) => Ok(Format::Bpftrace),
        // With addresses, the frames of these tools pass for perf's.
        _ if tracers::dtrace::has_title(head) => Ok(Format::Dtrace),
        _ if perf_script::is_recognised(head) => Ok(Format::PerfScript),
        _ if tracers::dtrace::has_stacks(head) => Ok(Format::Dtrace),
        _ => Ok(Format::Folded),
    }
}

/// Those that text never holds. Escapes are left out for a terminal's colours.
fn control_bytes(head: &[u8]) -> usize {
    let is_control =
        |byte: &&u8| **byte < b' ' && !byte.is_ascii_whitespace() && !matches!(byte, 0x1a | 0x1b);
    head.iter().take(SCANNED_BYTES).filter(is_control).count()
}

/// pprof has no magic number, but starts with the key of one of its 15 fields, and soon has the
/// small numbers of its first records.
fn is_pprof(head: &[u8]) -> bool {
    let is_key = |key: &u8| matches!((key >> 3, key & 7), (1..=6 | 11 | 13, 2) | (7..=10 | 12..=15, 0));
    head.first().is_some_and(is_key) && control_bytes(&head[..head.len().min(32)]) >= 2
        || head.starts_with(b"\x32\0")
}

fn is_goroutine_dump(text: &[u8]) -> bool {
    text.starts_with(b"goroutine ") && head_lines(text).next().is_some_and(|line| line.ends_with(b"]:"))
}

fn is_markup(text: &[u8]) -> bool {
    let starts_with =
        |tag: &&[u8]| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    [&b"<?xml"[..], b"<!doctype", b"<html", b"<svg"].iter().any(starts_with)
}

pub(super) fn not_a_profile(what: &str) -> FormatError {
    FormatError::new(format!("the file is {what}: send {FORMATS_WE_READ}"))
}
