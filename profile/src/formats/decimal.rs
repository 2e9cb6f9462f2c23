use crate::Amount;

/// Digits past these are dropped. A product with any unit's size then fits in 128 bits.
const DECIMALS: u32 = 18;
const ONE: u128 = 10_u128.pow(DECIMALS);

/// A number that is not negative, kept exactly: a float loses the end of a count above 2^53.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Decimal {
    whole: u128,
    /// In units of 10^-18.
    fraction: u64,
}

impl Decimal {
    /// Reads `12`, `0.375` or `1.5e+06`. What passes 128 bits saturates, and so fails in `times`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (digits, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(at) => (&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse::<i16>().ok()?),
            None => (text, 0),
        };
        let point = digits.iter().position(|&byte| byte == b'.').unwrap_or(digits.len());
        let (before, after) = (&digits[..point], digits.get(point + 1..).unwrap_or_default());
        if before.len() + after.len() == 0 {
            return None;
        }
        let mut number = Self::default();
        // The power of ten of the digit last read.
        let mut place = before.len() as i64 + i64::from(exponent);
        for &byte in before.iter().chain(after) {
            let digit = char::from(byte).to_digit(10)?;
            place -= 1;
            if place >= 0 {
                number.whole = number.whole.saturating_mul(10).saturating_add(digit.into());
            } else if let Ok(power) = u32::try_from(place + i64::from(DECIMALS)) {
                number.fraction += u64::from(digit) * 10_u64.pow(power);
            }
        }
        number.whole = number.whole.saturating_mul(10_u128.saturating_pow(place.clamp(0, 64) as u32));
        Some(number)
    }

    pub fn is_whole(self) -> bool {
        self.fraction == 0
    }

    /// Rounded to the nearest. `None` above what a reader accepts.
    pub fn times(self, factor: u64) -> Option<u128> {
        let factor = u128::from(factor);
        let fraction = if self.is_whole() { 0 } else { (u128::from(self.fraction) * factor + ONE / 2) / ONE };
        self.whole.checked_mul(factor)?.checked_add(fraction).filter(|&product| product <= Amount::MAX_INPUT)
    }
}

impl From<u128> for Decimal {
    fn from(whole: u128) -> Self {
        Self { whole, fraction: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_exact() {
        let millionths =
            |text: &str| Decimal::parse(text.as_bytes()).and_then(|number| number.times(1_000_000));
        assert_eq!(millionths("9007199254740993"), Some(9_007_199_254_740_993_000_000));
        assert_eq!(millionths("0.375"), Some(375_000));
        assert_eq!(millionths("1.5e+06"), Some(1_500_000_000_000));
        assert_eq!(millionths("25E-7"), Some(3));
        assert_eq!(millionths("7."), Some(7_000_000));
        assert_eq!(millionths("0e999"), Some(0));
        for bad in ["", ".", "e5", "-1", "1,5", "1.2.3", "0x10", "NaN", "1e", "1e99"] {
            assert_eq!(millionths(bad), None, "{bad}");
        }
    }
}
