use std::ops::{Add, Sub};

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::joint::Pair;
use super::quantity::{Quantity, heaviest_sample};
use super::{BASE, Estimate, Side, TARGET};
use crate::{Amount, ProfileType};

/// The variance of a log ratio beyond what sampling explains, and how well it is known.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Excess {
    pub variance: f64,
    /// The sum of each part's squared variance over its degrees of freedom, as Satterthwaite's rule needs.
    doubt: f64,
}

impl Excess {
    pub fn new(variance: f64, freedom: f64) -> Self {
        Self { variance, doubt: variance * variance / freedom }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { variance: self.variance * factor, doubt: self.doubt * factor * factor }
    }
}

impl Add for Excess {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { variance: self.variance + other.variance, doubt: self.doubt + other.doubt }
    }
}

impl Sub for Excess {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self { variance: self.variance - part.variance, doubt: (self.doubt - part.doubt).max(0.0) }
    }
}

/// The weight of one sample on each side.
#[derive(Clone, Copy, Debug)]
pub(super) struct Periods {
    /// For amounts that do not tell.
    typical: [f64; 2],
    /// How often one sample is counted. A sampled object is in each snapshot that its process takes.
    repeats: [f64; 2],
}

impl Periods {
    /// Where nobody counted samples, the lightest weight that is known is taken for one. That can only
    /// understate their number.
    pub fn new(sides: [&Side; 2], totals: Pair, profile_type: &ProfileType) -> Self {
        let typical = [BASE, TARGET].map(|side| match totals[side].samples {
            0 => (lightest_weight(sides[side]).unwrap_or(1) as f64).min(heaviest_sample(profile_type)),
            samples => totals[side].weight as f64 / samples as f64,
        });
        let snapshots = |side: &Side| (side.exposure / side.instance_count.max(1) as f64).max(1.0);
        Self { typical, repeats: if profile_type.is_snapshot() { sides.map(snapshots) } else { [1.0; 2] } }
    }

    /// For a variance that includes sampling already.
    pub fn negligible(self) -> Self {
        Self { repeats: [1e-6; 2], ..self }
    }

    /// As far as sampling makes slices differ. Snapshots mostly hold the same samples.
    pub fn in_slices(self, quantity: Quantity) -> Self {
        if quantity == Quantity::Snapshot { self.negligible() } else { self }
    }

    /// For the instances, which may have been read over only some of the time.
    pub fn in_instances(self, sides: [&Side; 2], quantity: Quantity) -> Self {
        let snapshots = |side: &Side| {
            let all: f64 = side.instances.iter().map(|instance| instance.exposure).sum();
            (all / side.instances.len().max(1) as f64).max(1.0)
        };
        if quantity == Quantity::Snapshot { Self { repeats: sides.map(snapshots), ..self } } else { self }
    }

    pub fn of(self, amounts: Pair) -> [f64; 2] {
        [BASE, TARGET].map(|side| {
            let Amount { samples, weight } = amounts[side];
            let period =
                if samples > 0 && weight > 0 { weight as f64 / samples as f64 } else { self.typical[side] };
            period * self.repeats[side]
        })
    }

    /// `scale` brings the base to the target's load.
    pub fn contrast(self, amounts: Pair, scale: f64, excess: Excess) -> Contrast {
        let periods = self.of(amounts);
        Contrast {
            expected: scale * amounts[BASE].weight as f64,
            target: amounts[TARGET].weight as f64,
            expected_period: scale * periods[BASE],
            target_period: periods[TARGET],
            excess,
            factor: Excess::default(),
        }
    }
}

/// Of a stack, or of a function in one slice. A drawn stack weighs a whole interval, so beside a sample the
/// lightest function tells more.
fn lightest_weight(side: &Side) -> Option<u128> {
    let stacks = side.stacks.stacks().map(|(_, amount)| amount.weight);
    let in_all = side.sampled.iter().flat_map(|sampled| &sampled.functions).map(|cost| cost.own.weight);
    let in_slices = side.slices.iter().flat_map(|slice| &slice.functions).map(|&(_, [own, _])| own as u128);
    stacks.chain(in_all).chain(in_slices).filter(|&weight| weight > 0).min()
}

/// A weight on the target beside what the base leads one to expect.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contrast {
    pub expected: f64,
    pub target: f64,
    expected_period: f64,
    target_period: f64,
    excess: Excess,
    /// The part of `excess` that multiplies a cost, as a shift in the mix of work does. A burst adds to it instead.
    factor: Excess,
}

impl Contrast {
    pub fn change(&self) -> f64 {
        self.target - self.expected
    }

    /// Allows for a known `variance` of the change, besides the rest.
    pub fn with_variance(mut self, variance: f64) -> Self {
        if variance > 0.0 && self.mean() > 0.0 {
            self.excess = self.excess + Excess::new(variance / self.mean().powi(2), f64::INFINITY);
        }
        self
    }

    pub fn with_excess(self, more: Excess) -> Self {
        Self { excess: self.excess + more, ..self }
    }

    pub fn with_factor(self, factor: Excess) -> Self {
        Self { factor, ..self }
    }

    /// With half a sample more on each side, which removes the bias of small counts.
    pub fn log_ratio(&self) -> f64 {
        ((self.target + self.target_period / 2.0) / (self.expected + self.expected_period / 2.0)).ln()
    }

    pub fn log_ratio_variance(&self) -> f64 {
        self.sampling_log_variance() + self.excess.variance
    }

    pub fn sampling_log_variance(&self) -> f64 {
        self.samples().into_iter().map(|samples| 1.0 / (samples + 0.5)).sum()
    }

    /// Whether chance gives so large a change less often than `level`.
    pub fn is_significant(&self, level: f64) -> bool {
        let statistic = |contrast: &Self| contrast.change().abs() / contrast.null_variance().sqrt();
        let is_rare = |contrast: &Self| 2.0 * contrast.distribution().sf(statistic(contrast)) < level;
        // No level in use is reached below this, and the distribution is costly.
        statistic(self) > 1.9
            && (is_rare(self) || (is_rare(&self.on_log_scale()) && !self.change_estimate().contains(0.0)))
    }

    /// A change is at most twice the mean, so a factor's noise would hide even a thousandfold rise. On the log
    /// scale, where a factor belongs, it does not. Intervals stay on the plain scale.
    fn on_log_scale(&self) -> Self {
        let part = (self.change() / self.log_ratio() / self.mean()).powi(2).min(1.0);
        Self { excess: self.excess - self.factor + self.factor.times(part), ..*self }
    }

    /// The change in weight that a test at `level` finds nine times in ten.
    pub fn detectable(&self, level: f64) -> f64 {
        const NINE_IN_TEN: f64 = 1.2816;
        (self.critical_value(level) + NINE_IN_TEN) * self.null_variance().sqrt()
    }

    pub fn change_variance(&self) -> f64 {
        let sampling = self.target * self.target_period + self.expected * self.expected_period;
        sampling + self.excess.variance * (self.target.powi(2) + self.expected.powi(2)) / 2.0
    }

    pub fn change_estimate(&self) -> Estimate {
        Estimate::around(self.change(), self.critical_value(0.05) * self.change_variance().sqrt())
    }

    /// The interval holds every ratio that the test would not reject, as in Fieller's method.
    pub fn percent_estimate(&self) -> Option<Estimate> {
        if self.expected <= 0.0 {
            return None;
        }
        let ratio = self.target / self.expected;
        let critical_squared = self.critical_value(0.05).powi(2);
        let spread = critical_squared * self.excess.variance / 4.0;
        let sampling = critical_squared * self.score_variance() / self.expected.powi(2);
        // The roots in r of (ratio - r)^2 = r * sampling + spread * (ratio + r)^2.
        let middle = ratio * (1.0 + spread) + sampling / 2.0;
        let reach = (middle.powi(2) - (ratio * (1.0 - spread)).powi(2)).max(0.0).sqrt();
        let root = |sign: f64| (spread < 1.0).then(|| (middle + sign * reach) / (1.0 - spread));
        let ratios = Estimate { value: ratio, low: root(-1.0).or(Some(0.0)), high: root(1.0) };
        Some(ratios.map(|ratio| 100.0 * (ratio - 1.0)))
    }

    fn samples(&self) -> [f64; 2] {
        [self.expected / self.expected_period, self.target / self.target_period]
    }

    /// The sampling variance of the change, if there is none.
    fn score_variance(&self) -> f64 {
        self.target * self.expected_period + self.expected * self.target_period
    }

    /// The variance of the change, if there is none. A small canary's few samples have a longer tail
    /// than the score test allows for, so the likelihood ratio is heard too.
    fn null_variance(&self) -> f64 {
        let samples = self.samples();
        let rates = [1.0 / self.expected_period, 1.0 / self.target_period];
        let pooled = (samples[BASE] + samples[TARGET]) / (rates[BASE] + rates[TARGET]);
        let deviance: f64 = [BASE, TARGET]
            .into_iter()
            .filter(|&side| samples[side] > 0.0)
            .map(|side| 2.0 * samples[side] * (samples[side] / (pooled * rates[side])).ln())
            .sum();
        let by_likelihood = if deviance > 1.0 { self.change().powi(2) / deviance } else { 0.0 };
        self.score_variance().max(by_likelihood) + self.excess.variance * self.mean().powi(2)
    }

    fn mean(&self) -> f64 {
        (self.target + self.expected) / 2.0
    }

    fn critical_value(&self, level: f64) -> f64 {
        self.distribution().inverse_cdf(1.0 - level / 2.0)
    }

    fn distribution(&self) -> StudentsT {
        let relative_variance = self.score_variance() / self.mean().powi(2) + self.excess.variance;
        students_t(relative_variance, self.excess)
    }
}

/// The distribution of an estimate whose whole `variance` includes `excess`.
pub(super) fn students_t(variance: f64, excess: Excess) -> StudentsT {
    let freedom = variance.powi(2) / excess.doubt;
    let freedom = if freedom.is_nan() { 1000.0 } else { freedom.clamp(1.0, 1000.0) };
    StudentsT::new(0.0, 1.0, freedom).expect("the degrees of freedom are positive")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Frame;
    use crate::compare::Sampled;
    use crate::view::FunctionCost;

    fn counts(base: u128, target: u128, scale: f64, excess: Excess) -> Contrast {
        let periods = Periods { typical: [1.0; 2], repeats: [1.0; 2] };
        periods.contrast([Amount::new(base, base), Amount::new(target, target)], scale, excess)
    }

    #[test]
    fn the_interval_of_a_sample_is_not_taken_for_a_period() {
        let mut side = Side::default();
        let [common, rare] = ["common", "rare"].map(|name| side.stacks.intern(Frame::named(name)));
        side.stacks.add_stack([common], Amount::new(0, 5000));
        let cost = |(frame, weight)| FunctionCost {
            frame,
            own: Amount::new(0, weight),
            total: Amount::new(0, weight),
        };
        side.sampled =
            Some(Sampled { interval: 5000, functions: [(common, 4990), (rare, 10)].map(cost).into() });
        assert_eq!(
            Periods::new([&side; 2], [side.stacks.total(); 2], &ProfileType::cpu()).typical,
            [10.0; 2]
        );
    }

    #[test]
    fn plain_counts_get_wilsons_interval() {
        // 60 of 100 gives 0.5020 to 0.6906, which as odds are 1.008 to 2.232.
        let percent = counts(40, 60, 1.0, Excess::default()).percent_estimate().unwrap();
        assert!((percent.low.unwrap() - 0.8).abs() < 0.2, "{percent:?}");
        assert!((percent.high.unwrap() - 123.2).abs() < 0.3, "{percent:?}");
    }

    #[test]
    fn a_few_samples_on_a_small_canary_prove_little() {
        // Five where 0.5 are expected: the exact one-sided chance is 2 in 10,000.
        let contrast = counts(500, 5, 0.001, Excess::default());
        assert!(contrast.is_significant(1e-3));
        assert!(!contrast.is_significant(1e-4));
    }

    #[test]
    fn a_factor_cannot_hide_a_huge_rise_but_bursts_that_are_poorly_known_can() {
        let factor = Excess::new(0.12, 10.0);
        let rise = |bursts: Excess| counts(1000, 1_000_000, 1.0, bursts + factor).with_factor(factor);
        assert!(!counts(1000, 1_000_000, 1.0, factor).is_significant(1e-5));
        assert!(rise(Excess::default()).is_significant(1e-5));
        assert!(!rise(Excess::new(0.04, 4.0)).is_significant(1e-5));
    }

    #[test]
    fn a_ratio_has_no_upper_bound_under_enough_noise() {
        let percent = counts(1000, 3000, 1.0, Excess::new(2.0, 5.0)).percent_estimate().unwrap();
        assert_eq!((percent.value, percent.low, percent.high), (200.0, Some(-100.0), None));
    }
}
