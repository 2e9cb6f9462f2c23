//! Small estimators that the noise model and the common factor share.

/// A squared deviation, which is expected to be `known + spread * reach`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Deviation {
    pub squared: f64,
    pub known: f64,
    pub reach: f64,
}

impl Deviation {
    /// The spread at which this deviation is `typical` times its expectation. May be negative.
    pub fn spread_at(self, typical: f64) -> f64 {
        (self.squared / typical - self.known) / self.reach
    }
}

/// Wilson and Hilferty's quantile of a chi-squared variable over its degrees of freedom, `z` standard
/// deviations up.
pub(super) fn mean_square_quantile(freedom: f64, z: f64) -> f64 {
    let variance = 2.0 / (9.0 * freedom);
    (1.0 - variance + z * variance.sqrt()).powi(3)
}

/// The value below which `part` of the weight lies. Takes values with their weights.
pub(super) fn weighted_quantile(values: &mut [(f64, f64)], part: f64) -> Option<f64> {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = part * values.iter().map(|&(_, weight)| weight).sum::<f64>();
    let reached = values.iter().find(|&&(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    reached.or(values.last()).map(|&(value, _)| value)
}

/// By how much the variance of the mean of `count` slices exceeds what their scatter suggests, when
/// each is correlated with the one before. Also right for few slices, whose own mean hides part of the drift.
pub(super) fn drift_inflation(correlation: f64, count: usize) -> f64 {
    if count < 2 {
        return 1.0;
    }
    let slices = count as f64;
    let lags = (1..count).map(|lag| (1.0 - lag as f64 / slices) * correlation.powi(lag as i32));
    let widening = 1.0 + 2.0 * lags.sum::<f64>();
    widening * (slices - 1.0) / (slices - widening)
}
