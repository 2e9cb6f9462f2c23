//! A frame as text: `name`, ``module`name``, or ``module`name`attribute`attribute``.
//!
//! The text holds all that the frame does and refers to nothing outside itself, so equal text is
//! an equal frame in any upload.

use std::borrow::Cow;
use std::fmt::Write;

use crate::{Frame, FrameKind};

const KIND_LETTERS: [(FrameKind, u8); 5] = [
    (FrameKind::Kernel, b'k'),
    (FrameKind::Jit, b'j'),
    (FrameKind::Unnamed, b'u'),
    (FrameKind::Thread, b't'),
    (FrameKind::Marker, b'm'),
];

pub fn encode_frame(frame: &Frame) -> String {
    let field = |text| escape(text, &[';', '`']);
    let mut attributes = String::new();
    if let Some(&(_, letter)) = KIND_LETTERS.iter().find(|(kind, _)| *kind == frame.kind) {
        attributes.extend(['`', char::from(letter)]);
    }
    if let Some(address) = &frame.address {
        let _ = write!(attributes, "`o{:x}`b{}", address.offset, field(&address.build_id));
        attributes.push_str(if address.is_file_offset { "`p" } else { "" });
    }
    if let Some(source) = &frame.source {
        let _ = write!(attributes, "`f{}`l{}`s{}", field(&source.file), source.line, source.start_line);
        attributes.push_str(if source.is_inlined { "`i" } else { "" });
    }
    if frame.module.is_empty() && attributes.is_empty() && !frame.name.is_empty() {
        field(&frame.name).into_owned()
    } else {
        format!("{}`{}{attributes}", field(&frame.module), field(&frame.name))
    }
}

/// Any bytes are a frame: an attribute that is unknown or malformed is skipped.
pub fn decode_frame(text: &[u8]) -> Frame {
    let mut fields = text.split(|&byte| byte == b'`');
    let first = unescape(fields.next().unwrap_or_default());
    let Some(name) = fields.next() else { return Frame::named(first) };
    let mut frame = Frame::new(FrameKind::Function, unescape(name), first);
    for (&letter, value) in fields.filter_map(<[u8]>::split_first) {
        let value = unescape(value);
        match letter {
            b'o' => {
                frame.address.get_or_insert_default().offset = u64::from_str_radix(&value, 16).unwrap_or(0);
            }
            b'b' => frame.address.get_or_insert_default().build_id = value.into(),
            b'p' => frame.address.get_or_insert_default().is_file_offset = true,
            b'f' => frame.source.get_or_insert_default().file = value.into(),
            b'l' => frame.source.get_or_insert_default().line = value.parse().unwrap_or(0),
            b'i' => frame.source.get_or_insert_default().is_inlined = true,
            b's' => frame.source.get_or_insert_default().start_line = value.parse().unwrap_or(0),
            _ => {
                if let Some(&(kind, _)) = KIND_LETTERS.iter().find(|(_, known)| *known == letter) {
                    frame.kind = kind;
                }
            }
        }
    }
    frame
}

/// Writes `\xHH` for backslashes, control characters, `separators`, a leading `#`, which would
/// start a header, and a last space, which a reader drops at the end of a line.
pub(super) fn escape<'a>(text: &'a str, separators: &[char]) -> Cow<'a, str> {
    let is_special = |(at, c): (usize, char)| {
        c == '\\'
            || c.is_ascii_control()
            || separators.contains(&c)
            || (at == 0 && c == '#')
            || (at + 1 == text.len() && c == ' ')
    };
    if !text.char_indices().any(is_special) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for (at, c) in text.char_indices() {
        if is_special((at, c)) {
            let _ = write!(escaped, "\\x{:02x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// A backslash that starts no escape stays, and invalid UTF-8 becomes U+FFFD.
pub(super) fn unescape(text: &[u8]) -> Cow<'_, str> {
    if !text.contains(&b'\\') {
        return String::from_utf8_lossy(text);
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((&byte, after)) = rest.split_first() {
        if let [b'\\', b'x', high, low, after @ ..] = rest
            && let (Some(high), Some(low)) = (digit(*high), digit(*low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = after;
        } else {
            bytes.push(byte);
            rest = after;
        }
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}
