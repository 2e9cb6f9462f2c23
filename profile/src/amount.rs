use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// How many samples hit something, and the sum of their periods.
///
/// Weight sizes a graph; samples say how sure it is. Both are 128-bit, because 10,000 cores pass
/// 2^64 nanoseconds in three weeks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    /// Zero where the input gave weights alone.
    pub samples: u128,
    /// In the unit of the profile's type.
    pub weight: u128,
}

impl Amount {
    pub const ZERO: Self = Self { samples: 0, weight: 0 };

    /// The largest figure that a reader accepts for one stack. It leaves room for 2^32 such
    /// figures in a sum.
    pub const MAX_INPUT: u128 = 1 << 96;

    pub const fn new(samples: u128, weight: u128) -> Self {
        Self { samples, weight }
    }

    pub const fn is_zero(self) -> bool {
        self.samples == 0 && self.weight == 0
    }

    /// For ranking and for measuring noise, where there are millions of weights.
    #[inline]
    pub fn rough_weight(self) -> f32 {
        // Inlined, it would be computed every time, to save a branch.
        #[inline(never)]
        fn wide(weight: u128) -> f32 {
            weight as f32
        }
        // Converting from 64 bits is one instruction, and from 128 a call.
        i64::try_from(self.weight).map_or_else(|_| wide(self.weight), |weight| weight as f32)
    }

    /// The sample count, or `None` where there is weight that nobody counted.
    pub const fn known_samples(self) -> Option<u128> {
        if self.samples == 0 && self.weight > 0 { None } else { Some(self.samples) }
    }
}

impl Add for Amount {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self::new(self.samples.saturating_add(other.samples), self.weight.saturating_add(other.weight))
    }
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Scales a run of weights that sum to one total so that they sum to another, exactly. Rounding
/// each weight alone would lose up to one unit a stack.
#[derive(Clone, Debug)]
pub struct Rescale {
    from_total: u128,
    to_total: u128,
    /// Low bits that are left out, so that a product fits in 128.
    shift: u32,
    rounds_to_nearest: bool,
    taken: u128,
    given: u128,
}

impl Rescale {
    pub fn new(from_total: u128, to_total: u128) -> Self {
        let shift = 128u32.saturating_sub(from_total.leading_zeros() + to_total.leading_zeros()).min(127);
        Self { from_total, to_total, shift, rounds_to_nearest: false, taken: 0, given: 0 }
    }

    /// For weights that are inexact in their last digits, where rounding down would turn 9,000 into 8,999.
    pub fn to_nearest(self) -> Self {
        Self { rounds_to_nearest: true, ..self }
    }

    pub fn scale(&mut self, weight: u128) -> u128 {
        self.taken = self.taken.saturating_add(weight).min(self.from_total);
        let (product, whole) =
            ((self.taken >> self.shift) * self.to_total, (self.from_total >> self.shift).max(1));
        let due = product / whole + u128::from(self.rounds_to_nearest && product % whole > whole / 2);
        due - std::mem::replace(&mut self.given, due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rescaled_weights_reach_the_new_total() {
        let mut thirds = Rescale::new(3, 100);
        assert_eq!([1, 1, 1].map(|weight| thirds.scale(weight)), [33, 33, 34]);
        let mut thirds = Rescale::new(3, 100).to_nearest();
        assert_eq!([1, 1, 1].map(|weight| thirds.scale(weight)), [33, 34, 33]);
        let mut huge = Rescale::new(3 << 94, (1 << 96) + 1);
        assert_eq!(huge.scale(1 << 94) + huge.scale(2 << 94), (1 << 96) + 1);
    }
}
