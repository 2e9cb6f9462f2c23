//! The three forms of a code object's table of lines.

/// `offset` is in bytes from the first instruction. `None` for one that has no line.
pub fn line_at(minor: u8, table: &[u8], first_line: u32, offset: u64) -> Option<u32> {
    let steps = match minor {
        9 => Some(in_lnotab(table, offset)),
        10 => in_line_table(table, offset),
        _ => in_location_table(table, offset),
    };
    u32::try_from(i64::from(first_line) + steps?).ok()
}

/// Pairs of the bytes up to a change of line, and that change.
fn in_lnotab(table: &[u8], offset: u64) -> i64 {
    let mut start = 0;
    let passed = table.as_chunks().0.iter().take_while(|[bytes, _]| {
        start += u64::from(*bytes);
        start <= offset
    });
    passed.map(|&[_, step]| i64::from(step as i8)).sum()
}

/// Pairs of the length of a range, and the change of line at its start.
fn in_line_table(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, step] in table.as_chunks().0 {
        let step = Some(step as i8).filter(|&step| step != i8::MIN);
        end += u64::from(bytes);
        line += i64::from(step.unwrap_or(0));
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// Only an entry's first byte has its top bit set. It holds the entry's form, and its length in instructions.
fn in_location_table(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        end += 2 * (u64::from(entry[0] & 7) + 1);
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits a byte, the lowest first. The lowest of all is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let length = 1 + bytes.iter().take(5).take_while(|&byte| byte & 0x40 != 0).count();
    let value = bytes.iter().take(length).rev().fold(0, |value, byte| value << 6 | i64::from(byte & 0x3f));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
