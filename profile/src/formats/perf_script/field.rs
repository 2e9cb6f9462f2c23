//! The words of a header, and which of perf's fields each could be.

/// perf pads a period to 10 columns and an address to 16, after a space. Ids take fewer.
const PERIOD_COLUMNS: usize = 10;
const ADDRESS_COLUMNS: usize = 16;

/// A run of bytes between white space.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub text: &'a [u8],
    /// Where the white space before it begins.
    pub gap_start: usize,
    pub start: usize,
    pub end: usize,
}

pub(super) fn fields(line: &[u8]) -> impl Iterator<Item = Field<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let gap_start = end;
        let start = gap_start + line[gap_start..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        end = line[start..]
            .iter()
            .position(u8::is_ascii_whitespace)
            .map_or(line.len(), |length| start + length);
        Some(Field { text: &line[start..end], gap_start, start, end })
    })
}

/// Of text that does not end in white space.
pub(super) fn last_field(text: &[u8]) -> Option<Field<'_>> {
    let start = text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |at| at + 1);
    let gap_start = text[..start].trim_ascii_end().len();
    (start < text.len()).then(|| Field { text: &text[start..], gap_start, start, end: text.len() })
}

impl<'a> Field<'a> {
    pub fn number(&self) -> Option<u64> {
        str::from_utf8(self.text).ok().filter(|_| is_digits(self.text))?.parse().ok()
    }

    pub fn is_padded_period(&self) -> bool {
        self.end - self.gap_start >= PERIOD_COLUMNS + usize::from(self.gap_start > 0) && is_digits(self.text)
    }

    pub fn is_hex(&self) -> bool {
        self.text.len() <= ADDRESS_COLUMNS && self.text.iter().all(u8::is_ascii_hexdigit)
    }

    /// A thread's name is padded as well where it starts a line, but by one column less.
    pub fn is_padded_address(&self) -> bool {
        self.end - self.gap_start > ADDRESS_COLUMNS && self.is_hex()
    }

    /// `tid` or `pid/tid`. A thread that has exited has the id -1.
    pub fn is_ids(&self) -> bool {
        self.text.splitn(2, |&byte| byte == b'/').all(|id| id == b"-1" || is_digits(id))
    }

    pub fn is_cpu(&self) -> bool {
        let [b'[', cpu @ .., b']'] = self.text else { return false };
        cpu.len() >= 3 && is_digits(cpu.strip_prefix(b"-").unwrap_or(cpu))
    }

    /// The letters of `-F +misc`.
    pub fn is_mode(&self) -> bool {
        self.text.iter().all(|letter| b"KUHGgMESp".contains(letter))
    }

    /// The first half of `-F +tod`.
    pub fn is_date(&self) -> bool {
        self.text.len() == "2025-01-31".len() && self.text[4] == b'-' && self.is_made_of(b"-")
    }

    pub fn is_time(&self) -> bool {
        let [time @ .., b':'] = self.text else { return false };
        let point = time.iter().position(|&byte| byte == b'.');
        point.is_some_and(|at| is_digits(&time[..at]) && time.len() - at > 3 && is_digits(&time[at + 1..]))
    }

    pub fn is_event(&self) -> bool {
        matches!(self.text, [_, .., b':']) && !self.is_made_of(b".:")
    }

    pub fn without_colon(&self) -> &'a [u8] {
        &self.text[..self.text.len() - 1]
    }

    fn is_made_of(&self, besides_digits: &[u8]) -> bool {
        self.text.iter().all(|byte| byte.is_ascii_digit() || besides_digits.contains(byte))
    }
}

fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}
