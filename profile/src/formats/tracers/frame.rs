//! One frame's line, in any of the tools' spellings.
//!
//! ```text
//! vfs_read+207                                           bpftrace
//! [inlined] price@/src/shop.c:8                          bpftrace, with DWARF
//! 55ef012b6212 price+19 (/srv/shop)                      bpftrace, with `ustack(perf)`
//! read+0x12 [libc.so.6]                                  BCC
//! #3  0x00007f3a10083126 read+0x12 (libc.so.6+0xf8126)   BCC's libbpf-tools, with `-v`
//! libc.so.1`read+0x8                                     DTrace
//! ```

use super::is_digits;
use crate::formats::names::{KERNEL_ADDRESSES, address_in, is_jit_file, module_name, native_name};
use crate::formats::{FormatError, PerfDetail, Work};
use crate::{CodeAddress, Frame, FrameKind, SourceLine};

/// As Linux, illumos, FreeBSD and macOS name their kernels.
const KERNELS: [&str; 6] = [Frame::KERNEL_MODULE, "vmlinux", "unix", "genunix", "kernel", "mach_kernel"];

/// The starts of the names of Linux's outermost functions, on x86-64 and aarch64.
const KERNEL_ENTRIES: [&str; 12] = [
    "entry_SYSCALL_",
    "entry_SYSENTER_",
    "entry_INT80_",
    "asm_exc_",
    "asm_sysvec_",
    "asm_common_interrupt",
    "ret_from_fork",
    "secondary_startup_64",
    "common_startup_64",
    "el0t_",
    "__primary_switched",
    "__secondary_switched",
];

pub(super) fn parse(text: &str, detail: PerfDetail, work: &mut Work) -> Result<Frame, FormatError> {
    let text = match text.split_once(' ') {
        Some((number, rest)) if number.strip_prefix('#').is_some_and(is_digits) => rest.trim_start(),
        _ => text,
    };
    let (address, text) = match text.split_once(' ') {
        Some((first, rest)) if long_address(first).is_some() => (long_address(first), rest.trim_start()),
        _ => (None, text),
    };
    let (text, source) = split_source(text);
    let (symbol, path) = split_module(text);
    let module = module_name(without_offset(path));
    let (kind, module) = match &*module {
        module if KERNELS.contains(&module) => (FrameKind::Kernel, Frame::KERNEL_MODULE),
        module if is_jit_file(module) => (FrameKind::Jit, Frame::JIT_MODULE),
        "" if address.is_some_and(|it| it >= KERNEL_ADDRESSES) => (FrameKind::Kernel, Frame::KERNEL_MODULE),
        "unknown" | "[unknown]" => (FrameKind::Function, ""),
        module => (FrameKind::Function, module),
    };
    let symbol = without_offset(symbol);
    let in_symbol = address_in(symbol).or_else(|| long_address(symbol));
    if in_symbol.is_some() || matches!(symbol, "" | "[unknown]" | "unknown") {
        // Addresses differ in each run, so they are kept only where nothing else is known.
        let offset = in_symbol.or(address).filter(|_| detail.addresses || module.is_empty());
        return Ok(Frame::unnamed(module, offset.map(|offset| CodeAddress { offset, ..Default::default() })));
    }
    if symbol.starts_with("[Missed ") {
        return Ok(Frame::marker(symbol));
    }
    Ok(Frame { source, ..Frame::new(kind, native_name(symbol, work)?, module) })
}

/// bpftrace and BCC do not say which frames are the kernel's, but those are all that an entry to it calls.
pub(super) fn mark_kernel(leaf_first: &mut [Frame]) {
    let is_entry = |frame: &Frame| KERNEL_ENTRIES.iter().any(|entry| frame.name.starts_with(entry));
    let Some(entry) = leaf_first.iter().rposition(is_entry) else { return };
    for frame in leaf_first[..=entry].iter_mut().filter(|frame| frame.kind == FrameKind::Function) {
        frame.kind = FrameKind::Kernel;
        if frame.module.is_empty() {
            frame.module = Frame::KERNEL_MODULE.into();
        }
    }
}

/// With or without `0x`. A short word such as `add` is a name.
fn long_address(word: &str) -> Option<u64> {
    let digits = word.strip_prefix("0x").unwrap_or(word);
    let is_address = digits.len() >= 6 && digits.contains(|digit: char| digit.is_ascii_digit());
    u64::from_str_radix(digits, 16).ok().filter(|_| is_address)
}

/// What bpftrace adds where it has DWARF.
fn split_source(text: &str) -> (&str, Option<SourceLine>) {
    let place = text.rsplit_once('@').and_then(|(rest, place)| {
        let (file, line) = place.rsplit_once(':')?;
        Some((rest, file, line.parse().ok()?))
    });
    let (text, file, line) = place.unwrap_or((text, "", 0));
    let inlined = text.strip_prefix("[inlined] ").or_else(|| text.strip_suffix(" (inlined)"));
    let is_inlined = inlined.is_some();
    let source =
        (is_inlined || line > 0).then(|| SourceLine { file: file.into(), line, start_line: 0, is_inlined });
    (inlined.unwrap_or(text), source)
}

fn split_module(text: &str) -> (&str, &str) {
    if let Some((module, symbol)) = text.split_once('`') {
        return (symbol, module);
    }
    let bracketed = text.strip_suffix(']').and_then(|text| text.rsplit_once(" ["));
    let in_parentheses = || {
        let text = text.strip_suffix(')')?;
        let at = text.find(" (/").or_else(|| text.rfind(" ("))?;
        let (symbol, path) = (&text[..at], &text[at + 2..]);
        (path.starts_with(['/', '[']) || without_offset(path) != path).then_some((symbol, path))
    };
    bracketed
        .filter(|(_, module)| !module.is_empty() && !module.contains(' '))
        .or_else(in_parentheses)
        .unwrap_or((text, ""))
}

fn without_offset(text: &str) -> &str {
    let is_offset = |(_, offset): &(&str, &str)| is_digits(offset) || address_in(offset).is_some();
    text.rsplit_once('+').filter(is_offset).map_or(text, |(name, _)| name)
}
