//! How much each measure varies when nothing changes.
//!
//! Time slices and instances are two ways of clustering the same samples. Each gives a variance, from
//! which the sampling variance is taken out so that it counts once. A replicate that both sides share
//! enters as a difference, so the same hosts before and after, or a canary beside its base, need no
//! case of their own.

use std::collections::BTreeMap;

use super::contrast::{Excess, Periods};
use super::measures::Measures;
use super::spread::{Deviation, drift_inflation, mean_square_quantile, weighted_quantile};
use super::{BASE, Replicate, Scope, Side, TARGET};

/// How far a function's cost is assumed to vary until the data says otherwise.
const ASSUMED_INSTANCE_SPREAD: f64 = 0.05;
const ASSUMED_SLICE_SPREAD: f64 = 0.03;
const ASSUMED_CORRELATION: f64 = 0.5;

/// An assumption, or what other functions show, is worth this many replicates.
const PRIOR_FREEDOM: f64 = 4.0;

pub(super) struct Noise {
    pub measures: Vec<Excess>,
    /// Of a function that has no measure.
    pub typical: Excess,
    /// Of the load on an instance, as the replicates show it.
    pub load: Excess,
    /// Of the cost of a known load, which profiles cannot show.
    pub assumed: Excess,
}

impl Noise {
    /// `scale` brings the base roughly to the target's load.
    pub fn new(sides: [&Side; 2], measures: &Measures, periods: Periods, scale: f64) -> Self {
        let table = |side: usize, replicates: &[Replicate], population: usize| {
            Table::new(measures, periods, side, replicates, population)
        };
        let slices = [BASE, TARGET].map(|side| table(side, &sides[side].slices, 0));
        let instances =
            [BASE, TARGET].map(|side| table(side, &sides[side].instances, sides[side].instance_count));
        let slices = Dimension::new(&slices, measures, scale, ASSUMED_SLICE_SPREAD).with_drift();
        let instances = Dimension::new(&instances, measures, scale, ASSUMED_INSTANCE_SPREAD);
        let both = |excess: &dyn Fn(&Dimension) -> Excess| excess(&slices) + excess(&instances);
        Self {
            measures: (0..measures.list.len())
                .map(|index| {
                    let part = if index == Measures::SERVICE { measures.concentration } else { 1.0 };
                    both(&|way| way.excess(way.scatters[index], part * way.typical_spread))
                })
                .collect(),
            typical: both(&|way| way.excess(None, way.typical_spread)),
            load: both(&|way| way.excess(way.load, way.assumed_spread)),
            assumed: both(&|way| way.excess(None, way.assumed_spread)),
        }
    }
}

/// One side's replicates along one dimension.
struct Table {
    /// By key: each measure's share in the replicate less the replicate's share of the load, and last
    /// that share of the load less its share of the exposure. Empty where there are fewer than two.
    residuals: BTreeMap<u64, Vec<f64>>,
    /// The samples behind each measure.
    samples: Vec<f64>,
    /// What a replicate's variance is multiplied by in the variance of the side's mean.
    reach: f64,
    /// The part of all replicates that were read.
    sampled: f64,
}

impl Table {
    fn new(
        measures: &Measures,
        periods: Periods,
        side: usize,
        replicates: &[Replicate],
        population: usize,
    ) -> Self {
        let mut rows: Vec<(&Replicate, Vec<f64>)> =
            replicates.iter().map(|replicate| (replicate, measures.read(side, replicate))).collect();
        rows.retain(|(_, weights)| weights[Measures::SERVICE] > 0.0);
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
            return Self { residuals: BTreeMap::new(), samples, reach: 1.0 / population, sampled: 1.0 };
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
        let mut residuals = BTreeMap::new();
        for (replicate, weights) in rows {
            let load = votes.iter().map(|&(index, vote)| vote * weights[index] / sums[index]).sum::<f64>()
                / all_votes;
            let residual = |(weight, &sum): (&f64, &f64)| if sum > 0.0 { weight / sum - load } else { 0.0 };
            let load_residual = if exposure > 0.0 { load - replicate.exposure / exposure } else { 0.0 };
            let row = weights.iter().zip(&sums).map(residual).chain([load_residual]);
            residuals.insert(replicate.key, row.map(|residual| residual * correction).collect());
            reach += sampled * load * load;
        }
        Self { residuals, samples, reach, sampled }
    }
}

/// How one measure scatters over the replicates.
#[derive(Clone, Copy)]
struct Scatter {
    deviation: Deviation,
    /// The sum of each residual times the one before.
    lagged: f64,
}

/// Both sides' replicates along one dimension. A spread is the relative variance of one replicate.
struct Dimension {
    scatters: Vec<Option<Scatter>>,
    load: Option<Scatter>,
    /// The scatters of functions' own costs.
    peers: Vec<Scatter>,
    assumed_spread: f64,
    typical_spread: f64,
    reach: f64,
    freedom: f64,
    /// The replicates of the side that has more.
    count: usize,
    /// What an assumed spread is worth where no replicate checks it. The scatter between functions
    /// corrects the assumption, the better the more of them are well sampled.
    assumed_freedom: f64,
    /// The part of `freedom` that correlation leaves.
    independence: f64,
}

impl Dimension {
    fn new(tables: &[Table; 2], measures: &Measures, scale: f64, assumed: f64) -> Self {
        let mut pairs: BTreeMap<u64, [Option<&[f64]>; 2]> = BTreeMap::new();
        for side in [BASE, TARGET] {
            for (key, row) in &tables[side].residuals {
                pairs.entry(*key).or_default()[side] = Some(row);
            }
        }
        let scatter = |column: usize, measure: usize, sizes: [f64; 2]| {
            let mut deviation = Deviation { squared: 0.0, known: 0.0, reach: 0.0 };
            for (table, size) in tables.iter().zip(sizes) {
                if !table.residuals.is_empty() && table.samples[measure] > 0.0 {
                    deviation.known += size * size * table.sampled / table.samples[measure];
                    deviation.reach += size * size * table.reach;
                }
            }
            let (mut lagged, mut before) = (0.0, 0.0);
            for pair in pairs.values() {
                let part = |side: usize| pair[side].map_or(0.0, |row| sizes[side] * row[column]);
                let residual = part(TARGET) - part(BASE);
                deviation.squared += residual * residual;
                lagged += residual * before;
                before = residual;
            }
            (deviation.reach > 0.0).then_some(Scatter { deviation, lagged })
        };
        let scatters: Vec<Option<Scatter>> = (measures.list.iter().enumerate())
            .map(|(index, measure)| {
                let sizes = [
                    scale * measure.figure.amounts[BASE].weight as f64,
                    measure.figure.amounts[TARGET].weight as f64,
                ];
                scatter(index, index, sizes.map(|size| size / sizes[BASE].hypot(sizes[TARGET])))
            })
            .collect();
        let is_own = |index: &usize| measures.list[*index].scope == Scope::Own;
        let counts = tables.each_ref().map(|table| table.residuals.len());
        let is_paired = pairs.len() < counts[BASE] + counts[TARGET];
        let means = if is_paired { 1 } else { counts.iter().filter(|&&count| count > 0).count() };
        let is_well_sampled =
            |index: &usize| tables.iter().all(|table| table.samples[*index] * assumed * assumed > 1.0);
        let well_sampled = (0..scatters.len()).filter(is_own).filter(is_well_sampled).count();
        let mut dimension = Self {
            peers: (0..scatters.len()).filter(is_own).filter_map(|index| scatters[index]).collect(),
            load: scatter(scatters.len(), Measures::SERVICE, [1.0; 2]),
            scatters,
            assumed_spread: assumed * assumed,
            typical_spread: 0.0,
            reach: tables[BASE].reach + tables[TARGET].reach,
            freedom: (pairs.len() - means) as f64,
            count: counts[BASE].max(counts[TARGET]),
            assumed_freedom: PRIOR_FREEDOM + well_sampled as f64 / 4.0,
            independence: 1.0,
        };
        dimension.typical_spread = dimension.median_spread();
        dimension
    }

    /// How much a scatter says about the spread: 1 where sampling noise is nothing beside it.
    fn information(&self, scatter: &Scatter) -> f64 {
        let Deviation { known, reach, .. } = scatter.deviation;
        (self.assumed_spread / (self.assumed_spread + known / reach)).powi(2)
    }

    fn median_spread(&self) -> f64 {
        let median = mean_square_quantile((self.freedom * self.independence).max(1.0), 0.0);
        let mut spreads: Vec<(f64, f64)> = self
            .peers
            .iter()
            .map(|peer| (peer.deviation.spread_at(median), self.information(peer)))
            .collect();
        let freedom = self.freedom * spreads.iter().map(|&(_, information)| information).sum::<f64>();
        let seen = weighted_quantile(&mut spreads, 0.5).unwrap_or(0.0).max(0.0);
        (freedom * seen + PRIOR_FREEDOM * self.assumed_spread) / (freedom + PRIOR_FREEDOM)
    }

    /// Allows for slices that resemble the one before. One function's slices are too few to show by how
    /// much, so all functions are pooled.
    fn with_drift(mut self) -> Self {
        let count = self.count.max(2) as f64;
        let (mut lagged, mut excess) = (ASSUMED_CORRELATION, 1.0);
        // Two or three slices, less their mean, always alternate.
        for peer in self.peers.iter().filter(|_| self.count > 3) {
            let Deviation { squared, known, reach } = peer.deviation;
            let spread = self.typical_spread * reach;
            let weight = spread / (known + spread) / squared.max(known + spread);
            lagged += weight * (peer.lagged + squared / count);
            excess += weight * (squared - known);
        }
        // Kendall's correction for the bias of a short series.
        let correlation = (lagged / excess.max(1.0) * (1.0 + 3.0 / count.max(8.0))).clamp(0.0, 0.9);
        self.reach *= drift_inflation(correlation, self.count);
        self.independence = (1.0 - correlation.powi(2)) / (1.0 + correlation.powi(2));
        self.typical_spread = self.median_spread();
        self
    }

    /// A measure's own scatter is drawn towards `prior`, which lets a handful of replicates suffice,
    /// unless it is plainly wilder: periodic jobs and garbage collection are.
    fn excess(&self, scatter: Option<Scatter>, prior: f64) -> Excess {
        let Some(Scatter { deviation, .. }) = scatter else {
            return Excess::new(prior * self.reach, self.assumed_freedom);
        };
        let (own, freedom) = (deviation.spread_at(1.0), self.freedom * self.independence);
        let is_wild = deviation.spread_at(mean_square_quantile(self.freedom, 3.0)) > prior;
        if is_wild {
            return Excess::new(own * self.reach, freedom + 1.0);
        }
        let spread = (freedom * own + PRIOR_FREEDOM * prior) / (freedom + PRIOR_FREEDOM);
        Excess::new(spread.max(prior / 2.0) * self.reach, freedom + PRIOR_FREEDOM)
    }
}
