//! The factor by which all functions changed alike, taken from the median function so that the few
//! that really changed do not move it.

use super::contrast::{Contrast, Excess, Periods};
use super::joint::Pair;
use super::quantity::Quantity;
use super::spread::{Deviation, mean_square_quantile, weighted_quantile};
use super::{BASE, TARGET};

/// A function has a say if sampling leaves its log ratio less variance than this: about ten samples a side.
const MAX_SAMPLING_VARIANCE: f64 = 0.2;

/// Where fewer than three have that, about two samples a side will do. Else one function that grew would be traffic.
const MAX_THIN_VARIANCE: f64 = 1.0;

/// Of a quantity that follows traffic only loosely, a change beyond this factor is not put down to traffic.
const MAX_LOOSE_FACTOR: f64 = 2.0;

/// Keeps the heaviest function from outvoting all the others.
const VOTE_FLOOR: f64 = 0.15 * 0.15;

/// Fewer functions than this do not show how unchanged ones scatter.
const MIN_FOR_SCATTER: usize = 8;

pub(super) struct Common {
    /// Brings base weights to the target's load.
    pub scale: f64,
    pub doubt: Excess,
    /// How much more the functions scatter around the factor than their replicates explain, as when
    /// the mix of requests shifts.
    pub scatter: Excess,
    /// How many functions agree on it.
    pub voters: usize,
}

impl Common {
    /// Takes the own amounts of functions. Where they are split, the factor leans to `neutral`, which
    /// is no change in traffic.
    pub fn new(
        functions: impl Iterator<Item = (Pair, Excess)>,
        service: Pair,
        periods: Periods,
        neutral: f64,
        quantity: Quantity,
    ) -> Self {
        let all: Vec<(Pair, Contrast)> = functions
            .map(|(amounts, excess)| (amounts, periods.contrast(amounts, neutral, excess)))
            .collect();
        let below =
            |limit: f64| all.iter().copied().filter(move |(_, it)| it.sampling_log_variance() < limit);
        let mut common =
            Self { scale: neutral, doubt: Excess::default(), scatter: Excess::default(), voters: 0 };
        let limit = match below(MAX_SAMPLING_VARIANCE).count() {
            3.. => MAX_SAMPLING_VARIANCE,
            _ if quantity.follows_traffic() => MAX_THIN_VARIANCE,
            _ => return common,
        };
        let (amounts, mut contrasts): (Vec<Pair>, Vec<Contrast>) = below(limit).unzip();
        // A caller into which all else was inlined would pass its own growth off as traffic.
        let is_sliver = |side: usize| {
            amounts.iter().map(|pair| pair[side].weight).sum::<u128>() < service[side].weight / 10
        };
        if contrasts.len() < 3 && (is_sliver(BASE) || is_sliver(TARGET)) {
            contrasts.clear();
        }
        let ratios: Vec<(f64, f64)> =
            contrasts.iter().map(|contrast| (contrast.log_ratio(), contrast.log_ratio_variance())).collect();
        let mut votes: Vec<(f64, f64)> =
            ratios.iter().map(|&(ratio, variance)| (ratio, 1.0 / (variance + VOTE_FLOOR))).collect();
        let (Some(low), Some(high)) =
            (weighted_quantile(&mut votes, 0.4), weighted_quantile(&mut votes, 0.6))
        else {
            let whole = periods.contrast(service, neutral, Excess::default());
            let doubt = Excess::new(whole.log_ratio_variance(), f64::INFINITY);
            return Self { scale: neutral * whole.log_ratio().exp(), doubt, ..common };
        };

        let mut centre = 0f64.clamp(low, high);
        for _ in 0..3 {
            common.scatter = scatter(&ratios, centre);
            let agreeing: Vec<(f64, f64)> = (ratios.iter())
                .map(|&(ratio, variance)| (ratio, variance + common.scatter.variance))
                .filter(|&(ratio, variance)| (ratio - centre).powi(2) < 9.0 * variance)
                .collect();
            if agreeing.is_empty() {
                break;
            }
            let precision: f64 = agreeing.iter().map(|&(_, variance)| 1.0 / variance).sum();
            centre = agreeing.iter().map(|&(ratio, variance)| ratio / variance).sum::<f64>() / precision;
            common.voters = agreeing.len();
            common.doubt = Excess::new(1.0 / precision, 4.0 * agreeing.len() as f64);
        }
        if !quantity.follows_traffic() {
            centre = centre.clamp(-MAX_LOOSE_FACTOR.ln(), MAX_LOOSE_FACTOR.ln());
            // Nor to its mix, at two standard deviations. Among few functions, some that changed can pass for scatter.
            let most = (MAX_LOOSE_FACTOR.ln() / 2.0).powi(2);
            common.scatter = common.scatter.times((most / common.scatter.variance).min(1.0));
        }
        Self { scale: neutral * centre.exp(), ..common }
    }
}

/// Efron's empirical null. The median is capped by the quantile a standard error below it, so that
/// chance alone seldom adds anything.
fn scatter(ratios: &[(f64, f64)], centre: f64) -> Excess {
    if ratios.len() < MIN_FOR_SCATTER {
        return Excess::default();
    }
    let (count, median) = (ratios.len() as f64, mean_square_quantile(1.0, 0.0));
    let mut spreads: Vec<(f64, f64)> = (ratios.iter())
        .map(|&(ratio, known)| Deviation { squared: (ratio - centre).powi(2), known, reach: 1.0 })
        .map(|deviation| (deviation.spread_at(median), 1.0 / (deviation.known + VOTE_FLOOR)))
        .collect();
    let mut quantile = |part: f64| weighted_quantile(&mut spreads, part).unwrap_or(0.0);
    let spread = quantile(0.5).min(2.0 * quantile(0.5 - 0.5 / count.sqrt()));
    // A median is about a third as efficient as a mean. The floor keeps a chance scatter among a few
    // functions from hiding a large change.
    Excess::new(spread.max(0.0), (count / 3.0).max(10.0))
}
