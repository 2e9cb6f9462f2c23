//! How much each measure varies when nothing changes.
//!
//! Time slices and instances are two ways of clustering the same samples. Each gives a variance, from
//! which the sampling variance is taken out so that it counts once. A replicate that both sides share
//! enters as a difference, so the same hosts before and after, or a canary beside its base, need no
//! case of their own.

use std::collections::BTreeMap;

use super::contrast::{Excess, Periods};
use super::measures::Measures;
use super::quantity::Quantity;
use super::residuals::Table;
use super::spread::{Deviation, drift_inflation, mean_square_quantile, weighted_quantile};
use super::{BASE, Replicate, Scope, Side, TARGET};

/// How far a function's cost is assumed to vary until the data says otherwise.
pub(super) const ASSUMED_INSTANCE_SPREAD: f64 = 0.05;
const ASSUMED_SLICE_SPREAD: f64 = 0.03;
pub(super) const ASSUMED_CORRELATION: f64 = 0.5;

/// What is left of that in a replicate that both sides share, as when a program starts anew on the same host:
/// for the total, and for one function.
pub(super) const SHARED_SPREAD: f64 = 0.01;
const SHARED_FUNCTION_SPREAD: f64 = 0.03;

/// If nearly every slice of one side has this many times the most of the other's, drift did not do that, however
/// wild it is. Its variance is then capped.
const FAR_APART: f64 = 4.0;
const FAR_APART_VARIANCE: f64 = 0.04;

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
    pub fn new(
        sides: [&Side; 2],
        measures: &Measures,
        periods: Periods,
        scale: f64,
        quantity: Quantity,
    ) -> Self {
        let table = |side: usize, periods: Periods, replicates: &[Replicate], population: usize| {
            Table::new(measures, (periods, quantity), side, replicates, population)
        };
        let mut slices =
            [BASE, TARGET].map(|side| table(side, periods.in_slices(quantity), &sides[side].slices, 0));
        if quantity == Quantity::Snapshot {
            slices.iter_mut().for_each(Table::remove_growth);
        }
        slices[TARGET].remove_lasting_rise(measures);
        let instances = [BASE, TARGET].map(|side| {
            let Side { instances, instance_count, .. } = sides[side];
            table(side, periods.in_instances(sides, quantity), instances, *instance_count)
        });
        let factor = quantity.assumed_spread();
        let [of_function, of_load] = [SHARED_FUNCTION_SPREAD, SHARED_SPREAD].map(|shared| {
            let spreads = [factor * ASSUMED_INSTANCE_SPREAD, factor * shared];
            assumed_variance(sides.map(|side| &side.instances[..]), spreads)
        });
        let is_far_apart = |index: usize| {
            let [base, target] = measures.list[index].figure.amounts.map(|amount| amount.weight as f64);
            let extents = slices[BASE].extent(index).zip(slices[TARGET].extent(index));
            extents.is_some_and(|([base_low, base_high], [low, high])| {
                target * low > FAR_APART * scale * base * base_high
                    || scale * base * base_low > FAR_APART * target * high
            })
        };
        let slices = Dimension::new(&slices, measures, scale, factor * ASSUMED_SLICE_SPREAD).with_drift();
        let instances = Dimension::new(&instances, measures, scale, of_function.sqrt());
        let both = |excess: &dyn Fn(&Dimension) -> Excess| excess(&slices) + excess(&instances);
        Self {
            measures: (0..measures.list.len())
                .map(|index| {
                    let part = if index == Measures::SERVICE { measures.concentration } else { 1.0 };
                    let [drift, between] = [&slices, &instances]
                        .map(|way| way.excess(way.scatters[index], part * way.typical_spread));
                    let is_capped = drift.variance > FAR_APART_VARIANCE && is_far_apart(index);
                    between + if is_capped { drift.times(FAR_APART_VARIANCE / drift.variance) } else { drift }
                })
                .collect(),
            typical: both(&|way| way.excess(None, way.typical_spread)),
            load: slices.excess(slices.load, slices.assumed_spread)
                + instances.excess(instances.load, of_load),
            assumed: slices.excess(None, slices.assumed_spread) + instances.excess(None, of_load),
        }
    }
}

/// The part of the replicates that both sides have.
pub(super) fn shared_part([base, target]: [&[Replicate]; 2]) -> f64 {
    let shared = base.iter().filter(|one| target.iter().any(|other| other.key == one.key)).count();
    2.0 * shared as f64 / (base.len() + target.len()).max(1) as f64
}

/// Of one replicate, from the spread of one that a side has alone and of one that both have.
pub(super) fn assumed_variance(replicates: [&[Replicate]; 2], [apart, shared]: [f64; 2]) -> f64 {
    let part = shared_part(replicates);
    (1.0 - part) * apart * apart + part * shared * shared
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
