//! V8's tables from an offset in code to a place in the source.

/// A place in a script, and the inlined call that it is in.
#[derive(Clone, Copy)]
pub struct Position(pub u64);

impl Position {
    /// In characters.
    pub fn offset(self) -> Option<u32> {
        let is_in_v8 = self.0 & 1 != 0;
        (self.0 as u32 >> 1 & 0x3fff_ffff).checked_sub(1).filter(|_| !is_in_v8)
    }

    pub fn inlining(self) -> Option<usize> {
        usize::from((self.0 >> 31) as u16).checked_sub(1)
    }
}

/// Each entry holds from its offset in the code on.
pub fn entries(node: u8, table: &[u8]) -> impl Iterator<Item = (i64, Position)> {
    let signed = |number: u64| (number >> 1) as i64 ^ -((number & 1) as i64);
    // That of a function's entry is before its first bytecode.
    let (mut numbers, mut offset, mut position) = (numbers(table), -1i64, 0u64);
    std::iter::from_fn(move || {
        let first = numbers.next()?;
        // Flags are in the lowest bits, or else in the sign.
        offset = offset.wrapping_add(if node >= 25 { first >> 2 } else { first >> 1 } as i64);
        position = position.wrapping_add_signed(signed(numbers.next()?));
        Some((offset, Position(position)))
    })
}

pub fn position_at(node: u8, table: &[u8], offset: u32) -> Option<Position> {
    entries(node, table).take_while(|&(start, _)| start <= offset.into()).last().map(|(_, it)| it)
}

/// Baseline code has the length of its prologue, and then of each bytecode's instructions. This gives where
/// those start, and the bytecode's own offset. `sizes` are the bytecodes' at each of their three widths.
pub fn baseline_offsets(table: &[u8], bytecodes: &[u8], sizes: &[u8]) -> impl Iterator<Item = (u32, u32)> {
    let (mut start, mut offset) = (0u32, 0);
    numbers(table).map_while(move |length| {
        start = start.checked_add(length.try_into().ok()?)?;
        let own = offset as u32;
        // The first four are prefixes, which widen the next.
        let first = usize::from(*bytecodes.get(offset)?);
        let width = if first < 4 { 1 + first % 2 } else { 0 };
        offset += width.min(1);
        offset += usize::from(*sizes.get(width * (sizes.len() / 3) + usize::from(*bytecodes.get(offset)?))?);
        Some((start, own))
    })
}

/// Seven bits a byte, the lowest first.
fn numbers(table: &[u8]) -> impl Iterator<Item = u64> {
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
    table.split_inclusive(|byte| byte & 0x80 == 0).map(number)
}
