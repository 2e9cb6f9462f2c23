//! How far each measure is from its usual share, in each replicate.

use std::collections::BTreeMap;

use super::contrast::Periods;
use super::measures::Measures;
use super::paths::largest;
use super::quantity::Quantity;
use super::{Replicate, Scope, TARGET};

/// Fewer slices do not show a trend.
const MIN_FOR_TREND: usize = 6;
const MIN_FOR_RISE: usize = 8;

/// A lasting rise adds this part of a measure's mean, and explains this part of its scatter.
const RISE_SIZE: f64 = 0.5;
const RISE_FIT: f64 = 0.8;

/// One side's replicates along one dimension.
pub(super) struct Table {
    /// By key: each measure's share in the replicate less the replicate's share of the load, and last
    /// that share of the load less its share of the exposure. Empty where there are fewer than two.
    pub residuals: BTreeMap<u64, Vec<f64>>,
    /// The samples behind each measure.
    pub samples: Vec<f64>,
    /// What a replicate's variance is multiplied by in the variance of the side's mean.
    pub reach: f64,
    /// The part of all replicates that were read.
    pub sampled: f64,
    /// Each measure in each replicate, as a multiple of its mean for that load.
    levels: Vec<Vec<f64>>,
}

impl Table {
    pub fn new(
        measures: &Measures,
        (periods, quantity): (Periods, Quantity),
        side: usize,
        replicates: &[Replicate],
        population: usize,
    ) -> Self {
        let mut rows: Vec<(&Replicate, Vec<f64>)> =
            replicates.iter().map(|replicate| (replicate, measures.read(side, replicate))).collect();
        // A slice in which nothing waited says as much about waits as any other.
        let exposure: f64 = replicates.iter().map(|replicate| replicate.exposure).sum();
        let is_by_exposure = !quantity.follows_traffic() && exposure > 0.0;
        rows.retain(
            |(it, weights)| if is_by_exposure { it.exposure > 0.0 } else { weights[Measures::SERVICE] > 0.0 },
        );
        let sums: Vec<f64> = (0..measures.list.len())
            .map(|index| rows.iter().map(|(_, weights)| weights[index]).sum())
            .collect();
        let samples: Vec<f64> = measures
            .list
            .iter()
            .zip(&sums)
            .map(|(measure, sum)| sum / periods.of(measure.figure.amounts)[side])
            .collect();
        let count = rows.len() as f64;
        let population = (population as f64).max(count).max(1.0);
        if rows.len() < 2 {
            let (residuals, levels) = Default::default();
            return Self { residuals, samples, reach: 1.0 / population, sampled: 1.0, levels };
        }

        // A replicate's load is the mean of its shares of the functions, so that no one function sets it.
        let mut votes: Vec<(usize, f64)> = (0..sums.len())
            .filter(|&index| measures.list[index].scope == Scope::Own && sums[index] > 0.0)
            .map(|index| (index, 1.0 / (count / samples[index] + 0.01)))
            .collect();
        if votes.is_empty() {
            votes.push((Measures::SERVICE, 1.0));
        }
        let all_votes: f64 = votes.iter().map(|&(_, vote)| vote).sum();
        let exposure: f64 = rows.iter().map(|(replicate, _)| replicate.exposure).sum();
        let sampled = count / population;
        let correction = (sampled * count / (count - 1.0)).sqrt();
        let mut reach = 0.0;
        let (mut residuals, mut levels) = (BTreeMap::new(), Vec::new());
        for (replicate, weights) in rows {
            let load = if is_by_exposure {
                replicate.exposure / exposure
            } else {
                votes.iter().map(|&(index, vote)| vote * weights[index] / sums[index]).sum::<f64>()
                    / all_votes
            };
            let residual = |(weight, &sum): (&f64, &f64)| if sum > 0.0 { weight / sum - load } else { 0.0 };
            let load_residual = if exposure > 0.0 { load - replicate.exposure / exposure } else { 0.0 };
            let row = weights.iter().zip(&sums).map(residual).chain([load_residual]);
            residuals.insert(replicate.key, row.map(|residual| residual * correction).collect());
            levels.push(
                weights.iter().zip(&sums).map(|(weight, sum)| weight / (sum * load).max(1e-9)).collect(),
            );
            reach += sampled * load * load;
        }
        Self { residuals, samples, reach, sampled, levels }
    }

    /// The level that a measure reaches in seven replicates of eight, and its highest.
    pub fn extent(&self, measure: usize) -> Option<[f64; 2]> {
        let mut levels = Vec::from_iter(self.levels.iter().map(|row| row[measure]));
        levels.sort_by(f64::total_cmp);
        (levels.len() >= MIN_FOR_TREND).then(|| [levels[levels.len() / 8], levels[levels.len() - 1]])
    }

    /// Steady growth is what a leak looks like, so it is no noise.
    pub fn remove_growth(&mut self) {
        if self.residuals.len() < MIN_FOR_TREND {
            return;
        }
        let middle = (self.residuals.len() - 1) as f64 / 2.0;
        let times = Vec::from_iter((0..self.residuals.len()).map(|index| index as f64 - middle));
        let squares: f64 = times.iter().map(|time| time * time).sum();
        for column in 0..self.samples.len() {
            let products = self.residuals.values().zip(&times).map(|(row, time)| row[column] * time);
            let slope = (products.sum::<f64>() / squares).max(0.0);
            self.residuals.values_mut().zip(&times).for_each(|(row, time)| row[column] -= slope * time);
        }
    }

    /// If a function jumped and stayed up for at least the last quarter of the slices, the noise is what is left
    /// before the jump and after it.
    pub fn remove_lasting_rise(&mut self, measures: &Measures) {
        let count = self.residuals.len();
        if count < MIN_FOR_RISE {
            return;
        }
        // The first slice of each, and how much of the service's scatter it explains.
        let mut rises: Vec<(usize, f64)> = Vec::new();
        for (column, measure) in measures.list.iter().enumerate() {
            let residuals = Vec::from_iter(self.residuals.values().map(|row| row[column]));
            let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
            // Residuals add up to zero.
            let mut later = 0.0;
            for first in 1..=count - (count / 4).max(3) {
                later -= residuals[first - 1];
                let step = later * count as f64 / (first * (count - first)) as f64;
                if step * count as f64 > RISE_SIZE && step * later > RISE_FIT * squares {
                    rises
                        .push((first, step * later * (measure.figure.amounts[TARGET].weight as f64).powi(2)));
                }
            }
        }
        let Some(first) = largest(rises) else { return };
        let mut rows = Vec::from_iter(self.residuals.values_mut());
        for part in <[_; 2]>::from(rows.split_at_mut(first)) {
            for column in 0..self.samples.len() {
                let mean = part.iter().map(|row| row[column]).sum::<f64>() / part.len() as f64;
                part.iter_mut().for_each(|row| row[column] -= mean);
            }
        }
    }
}
