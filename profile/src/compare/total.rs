//! How much the total of an instance varies when nothing changes.
//!
//! A timer samples the total far more evenly than it samples any one function. So the scatter of the slices
//! is taken as it is, sampling included, and sample counts only stand in where slices are few.

use std::collections::BTreeMap;

use super::contrast::{Excess, Periods};
use super::noise::{ASSUMED_CORRELATION, ASSUMED_INSTANCE_SPREAD, SHARED_SPREAD, assumed_variance};
use super::quantity::Quantity;
use super::spread::drift_inflation;
use super::{BASE, Replicate, Side, TARGET};

/// How far the speed of a machine is assumed to drift from slice to slice.
const ASSUMED_SLICE_SPREAD: f64 = 0.02;

/// An assumption is worth this many replicates.
const PRIOR_FREEDOM: f64 = 2.0;
/// What it is worth where no replicate can check it.
const UNCHECKED_FREEDOM: f64 = 30.0;
/// The assumed correlation is worth this many slices.
const PRIOR_SLICES: f64 = 8.0;

/// The variance of the log ratio of the totals, sampling included. With `is_counted`, request counts account
/// for the ups and downs of the load, so the slices cannot show how much the cost of a request varies.
pub(super) fn total_noise(
    sides: [&Side; 2],
    periods: Periods,
    quantity: Quantity,
    is_counted: bool,
) -> Excess {
    let totals = sides.map(|side| side.stacks.total());
    let sampling_of = |periods: Periods| {
        let periods = periods.of(totals);
        [BASE, TARGET].map(|side| periods[side] / totals[side].weight as f64).iter().sum::<f64>()
    };
    let spreads = |apart: f64| [apart, SHARED_SPREAD].map(|spread| spread * quantity.assumed_spread());

    let slices = sides.map(|side| &side.slices[..]);
    let scatter = Scatter::new(slices, slices.map(<[_]>::len), [0.0; 2]);
    let assumed = assumed_variance(slices, spreads(ASSUMED_SLICE_SPREAD)) * scatter.reach;
    let in_slices = sampling_of(periods.in_slices(quantity));
    let over_time = if is_counted {
        let count = slices[BASE].len().max(slices[TARGET].len());
        Excess::new(assumed * drift_inflation(ASSUMED_CORRELATION, count), UNCHECKED_FREEDOM)
            + Excess::new(in_slices, f64::INFINITY)
    } else {
        scatter.over_time(assumed, in_slices)
    };
    let unseen_sampling = Excess::new(sampling_of(periods) - in_slices, f64::INFINITY);

    let instances = sides.map(|side| &side.instances[..]);
    let periods = periods.in_instances(sides, quantity).of(totals);
    let scatter = Scatter::new(instances, sides.map(|side| side.instance_count), periods);
    let assumed = assumed_variance(instances, spreads(ASSUMED_INSTANCE_SPREAD)) * scatter.reach;
    over_time + unseen_sampling + scatter.drawn_towards(assumed)
}

/// How the cost of the replicates scatters. Those that both sides have enter as differences.
struct Scatter {
    /// The variance of the log ratio that they show.
    variance: f64,
    freedom: f64,
    /// What the variance of one replicate is multiplied by in that of the log ratio.
    reach: f64,
    /// In the order of their keys.
    residuals: Vec<f64>,
    /// Of the side that has more.
    count: usize,
    is_paired: bool,
}

impl Scatter {
    /// What sampling with `periods` explains is left out.
    fn new(sides: [&[Replicate]; 2], populations: [usize; 2], periods: [f64; 2]) -> Self {
        let mut by_key: BTreeMap<u64, f64> = BTreeMap::new();
        let (mut reach, mut seen_reach, mut sampling, mut counts) = (0.0, 0.0, 0.0, [0; 2]);
        for (side, sign) in [(BASE, -1.0), (TARGET, 1.0)] {
            let watched = Vec::from_iter(sides[side].iter().filter(|it| it.exposure > 0.0));
            let weight: f64 = watched.iter().map(|it| it.weight).sum();
            let exposure: f64 = watched.iter().map(|it| it.exposure).sum();
            let population = populations[side].max(watched.len()).max(1) as f64;
            if watched.len() < 2 || weight == 0.0 {
                reach += 1.0 / population;
                continue;
            }
            let (count, read) = (watched.len() as f64, watched.len() as f64 / population);
            for replicate in &watched {
                let share = replicate.exposure / exposure;
                let residual = (replicate.weight / weight - share) * (read * count / (count - 1.0)).sqrt();
                *by_key.entry(replicate.key).or_default() += sign * residual;
                reach += read * share * share;
                seen_reach += read * share * share;
            }
            sampling += read * periods[side] / weight;
            counts[side] = watched.len();
        }
        let is_paired = by_key.len() < counts[BASE] + counts[TARGET];
        let means = if is_paired { 1 } else { counts.iter().filter(|&&count| count > 0).count() };
        let squared: f64 = by_key.values().map(|residual| residual * residual).sum();
        Self {
            variance: if seen_reach > 0.0 { (squared - sampling).max(0.0) * reach / seen_reach } else { 0.0 },
            freedom: (by_key.len() - means) as f64,
            reach,
            residuals: by_key.into_values().collect(),
            count: counts[BASE].max(counts[TARGET]),
            is_paired,
        }
    }

    /// A few replicates may agree by chance, so a scatter below the assumed one is not fully believed.
    fn drawn_towards(&self, assumed: f64) -> Excess {
        let freedom = self.freedom + PRIOR_FREEDOM;
        if self.variance > assumed {
            return Excess::new(self.variance, freedom);
        }
        let variance = (self.freedom * self.variance + PRIOR_FREEDOM * assumed) / freedom;
        Excess::new(variance, (freedom * freedom / self.freedom).min(UNCHECKED_FREEDOM.max(freedom)))
    }

    /// Allows for slices that resemble the one before. Sampling noise does not, and pairs share their drift.
    fn over_time(&self, assumed: f64, sampling: f64) -> Excess {
        let independent = self.drawn_towards(assumed + sampling);
        let drifting = (1.0 - sampling / independent.variance).max(0.0);
        let mut correlation = if self.is_paired { 0.0 } else { ASSUMED_CORRELATION * drifting };
        let squared: f64 = self.residuals.iter().map(|residual| residual * residual).sum();
        // Two or three slices, less their mean, always alternate.
        if self.count > 3 && squared > 0.0 {
            let (count, all) = (self.count as f64, self.residuals.len() as f64);
            let lagged: f64 = self.residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
            // Kendall's correction, less a standard error where sampling explains the scatter.
            let seen = (lagged / squared + 1.0 / count) * (1.0 + 3.0 / count.max(8.0))
                - (1.0 - drifting) / all.sqrt();
            correlation = (all * seen + PRIOR_SLICES * correlation) / (all + PRIOR_SLICES);
        }
        independent.times(drift_inflation(correlation.clamp(0.0, 0.9), self.count))
    }
}
