//! HotSpot's streams of compressed numbers (`compressedStream.hpp`), and the line tables made of them.

pub(super) struct Stream<'a> {
    bytes: std::slice::Iter<'a, u8>,
    /// How many of the lowest values no byte of a number has.
    excluded: u32,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8], excludes_zero: bool) -> Self {
        Self { bytes: bytes.iter(), excluded: excludes_zero.into() }
    }

    /// Up to five bytes, each worth 64 times the one before. One under 192 is the last.
    pub fn number(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for index in 0..5 {
            let byte = u32::from(*self.bytes.next()?);
            sum = sum.wrapping_add(byte.checked_sub(self.excluded)? << (6 * index));
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    fn signed(&mut self) -> Option<i32> {
        self.number().map(|number| (number >> 1) as i32 ^ -((number & 1) as i32))
    }

    /// Pairs of a bytecode's index and the line that starts there, by index.
    pub fn line_table(mut self) -> Option<Box<[(u16, u16)]>> {
        let (mut table, mut index, mut line) = (Vec::new(), 0u16, 0u16);
        loop {
            let (indexes, lines) = match *self.bytes.next()? {
                0 => break,
                0xff => (self.signed()?, self.signed()?),
                both => (i32::from(both >> 3), i32::from(both & 7)),
            };
            index = i32::from(index).checked_add(indexes)?.try_into().ok()?;
            line = i32::from(line).checked_add(lines)?.try_into().ok()?;
            table.push((index, line));
        }
        table.sort_by_key(|&(index, _)| index);
        Some(table.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_both_encodings() {
        for (bytes, old, new) in [
            (&[1][..], Some(1), Some(0)),
            (&[0], Some(0), None),
            (&[191], Some(191), Some(190)),
            (&[192, 1], Some(256), Some(191)),
            (&[255, 192, 2], Some(255 + 192 * 64 + 2 * 4096), Some(254 + 191 * 64 + 4096)),
            (&[192], None, None),
        ] {
            assert_eq!([false, true].map(|is_new| Stream::new(bytes, is_new).number()), [old, new]);
        }
    }

    #[test]
    fn a_line_table_may_go_back() {
        let bytes = [0xff, 0, 80, 4 << 3 | 2, 0xff, 12, 1, 0];
        assert_eq!(*Stream::new(&bytes, false).line_table().unwrap(), [(0, 40), (4, 42), (10, 41)]);
        assert_eq!(Stream::new(&bytes[..7], false).line_table(), None);
    }
}
