//! A frame's line, and the source line that `-F +srcline` puts under it.
//!
//! ```text
//!     7f3a10083126 flush_queue(int)+0x23e (/srv/lib (x64)/libqueue.so (deleted))
//!   queue.c:118
//! ```

use crate::formats::names::{KERNEL_ADDRESSES, frame_name, is_jit_file, module_name};
use crate::formats::text::with_plain_spaces;
use crate::formats::{FormatError, Work};
use crate::{CodeAddress, Frame, FrameKind, SourceLine};

/// What a frame's line says.
pub(super) struct FrameLine {
    /// Innermost first. Only a JIT's names hold more than one.
    pub frames: Vec<Frame>,
    /// If so, it has no module of its own.
    pub is_inlined: bool,
}

/// The address and the rest of a line that looks like a frame. perf indents frames with a tab, but
/// editors and mail change that, and a warning may start with a word such as `12` or `bad`.
#[inline]
pub(super) fn as_frame(line: &[u8]) -> Option<(u64, &[u8])> {
    let (address, digits, text) = split_address(line)?;
    let is_frame = line[0].is_ascii_whitespace() || (digits >= 3 && text.ends_with(b")")) || digits >= 12;
    is_frame.then_some((address, text))
}

/// A line's address, its number of digits, and the text after it.
#[inline]
pub(super) fn split_address(line: &[u8]) -> Option<(u64, usize, &[u8])> {
    let text = line.trim_ascii_start();
    let mut address = 0_u64;
    for (digits, &byte) in text.iter().enumerate() {
        let digit = match byte {
            b'0'..=b'9' => byte - b'0',
            b'a'..=b'f' => byte - b'a' + 10,
            b' ' | b'\t' if digits <= 16 => return Some((address, digits, &text[digits + 1..])),
            _ => return None,
        };
        address = address << 4 | u64::from(digit);
    }
    (1..=16).contains(&text.len()).then_some((address, text.len(), b""))
}

pub(super) fn parse_frame(
    address: u64,
    text: &[u8],
    wants_addresses: bool,
    work: &mut Work,
) -> Result<FrameLine, FormatError> {
    let plain = with_plain_spaces(text);
    let text = String::from_utf8_lossy(plain.as_deref().unwrap_or(text).trim_ascii());
    let (symbol, path) = split_module(&text);
    let file = module_name(path);
    let is_jit = is_jit_file(&file);
    let module = match path {
        "inlined" | "[unknown]" | "unknown" => "",
        // Its name holds the pid, which would keep two runs of one function apart.
        _ if is_jit => Frame::JIT_MODULE,
        _ => &file,
    };
    let kind = match module {
        _ if is_jit => FrameKind::Jit,
        _ if module.starts_with("[kernel") || module.starts_with("vmlinux") => FrameKind::Kernel,
        _ if address >= KERNEL_ADDRESSES && module != "[vsyscall]" => FrameKind::Kernel,
        _ => FrameKind::Function,
    };
    let frames = match without_offset(symbol) {
        "" | "[unknown]" => {
            let is_address_wanted = wants_addresses || (symbol.is_empty() && module.is_empty());
            let address = is_address_wanted.then(|| CodeAddress { offset: address, ..Default::default() });
            vec![Frame::unnamed(module, address)]
        }
        // perf-map-agent's inlined methods: `Lshop/Cart;::total->Lshop/Item;::price`.
        chain
            if is_jit && chain.split("->").all(|method| method.starts_with('L') && method.contains(';')) =>
        {
            let frame = |method| Ok(Frame::new(kind, frame_name(method, work)?, module));
            chain.rsplit("->").map(frame).collect::<Result<_, FormatError>>()?
        }
        name => vec![Frame::new(kind, frame_name(name, work)?, module)],
    };
    Ok(FrameLine { frames, is_inlined: path == "inlined" })
}

/// The source line, if perf knew it, and whether the frame above is inlined.
pub(super) fn parse_source(line: &[u8]) -> Option<(Option<SourceLine>, bool)> {
    let text = String::from_utf8_lossy(line.trim_ascii());
    if !line.first()?.is_ascii_whitespace() && text.contains(' ') && !text.ends_with(')') {
        return None;
    }
    let place = text.strip_suffix("(inlined)").unwrap_or(&text).trim_end();
    let is_inlined = place.len() < text.len();
    // Where perf knows no line, it prints `libc.so.6[237b3]` or `flush_queue+574`.
    let offset =
        (place.strip_suffix(']').and_then(|place| place.rsplit_once('['))).or_else(|| place.rsplit_once('+'));
    if offset.is_some_and(|(_, offset)| u64::from_str_radix(offset, 16).is_ok()) {
        return Some((None, is_inlined));
    }
    let (file, line) = place.split(" (discriminator").next()?.rsplit_once(':')?;
    let line = if line == "?" { 0 } else { line.parse().ok()? };
    let source = SourceLine { file: file.into(), line, ..SourceLine::default() };
    Some(((!matches!(file, "" | "??")).then_some(source), is_inlined))
}

/// Both a symbol and a path may hold spaces and parentheses, and either may be missing.
fn split_module(text: &str) -> (&str, &str) {
    let Some(inside) = text.strip_suffix(')') else { return (text, "") };
    let mut depth = 0_usize;
    let balanced = inside.bytes().rposition(|byte| {
        let is_opening = byte == b'(' && depth == 0;
        depth = (depth + usize::from(byte == b')')).saturating_sub(usize::from(byte == b'('));
        is_opening
    });
    let starts_field = |at: usize| at == 0 || text.as_bytes()[at - 1] == b' ';
    let is_path = |at: &usize| starts_field(*at) && inside[at + 1..].starts_with(['/', '[']);
    // A bare file name, as against the parameters in `operator new (unsigned long)`.
    let is_name = |at: &usize| {
        let (symbol, name) = (&text[..*at], &inside[at + 1..]);
        let follows_symbol = symbol.contains("+0x") || symbol == "[unknown] ";
        starts_field(*at) && (follows_symbol || name.contains('.') || matches!(name, "inlined" | "unknown"))
    };
    let opening =
        balanced.filter(is_path).or_else(|| inside.rfind("(/").filter(is_path)).or(balanced.filter(is_name));
    opening.map_or((text, ""), |at| (text[..at].trim_end(), without_offset(&inside[at + 1..])))
}

fn without_offset(text: &str) -> &str {
    match text.rsplit_once("+0x") {
        Some((name, offset)) if offset.bytes().all(|byte| byte.is_ascii_hexdigit()) => name,
        _ => text,
    }
}
