use super::common::Common;
use super::contrast::{Contrast, Excess, Periods};
use super::joint::Joint;
use super::measures::Measures;
use super::moves::{self, Move};
use super::noise::Noise;
use super::quantity::Quantity;
use super::sums::{Figure, Sums};
use super::{BASE, MATERIAL_SHARE, Scope, Side, TARGET};

/// The chance of blaming any function when nothing changed. It is shared among all the measures.
const FALSE_ALARM_RATE: f64 = 0.02;

/// Everything that is estimated from two sides, before anything is concluded.
pub(super) struct Evidence<'a> {
    /// The tree as it was recorded, where `moves` has changed it.
    recorded: Option<(Joint<'a>, Sums)>,
    pub moves: Vec<Move>,
    pub joint: Joint<'a>,
    pub sums: Sums,
    pub measures: Measures,
    pub periods: Periods,
    pub quantity: Quantity,
    pub noise: Noise,
    pub common: Common,
}

impl<'a> Evidence<'a> {
    /// `neutral` brings base weights to the target's load if traffic is as the caller supposes.
    pub fn new(sides: [&'a Side; 2], periods: Periods, neutral: f64, quantity: Quantity) -> Self {
        let joint = Joint::new(sides.map(|side| &side.stacks));
        let sums = Sums::new(sides, &joint);
        let material =
            sums.own.iter().map(|own| own.amounts).filter(|&own| sums.share(own) >= MATERIAL_SHARE);
        let guess = Excess::new(0.01, 1.0);
        let rough =
            Common::new(material.map(|own| (own, guess)), sums.service, periods, neutral, quantity).scale;

        let moves = moves::find(&joint, &sums, periods, rough);
        let (recorded, joint, sums) = if moves.is_empty() {
            (None, joint, sums)
        } else {
            let undone = moves::undo(&joint, &moves);
            let undone_sums = Sums::new(sides, &undone);
            (Some((joint, sums)), undone, undone_sums)
        };

        let measures = Measures::new(&joint, &sums);
        let noise = Noise::new(sides, &measures, periods, rough, quantity);
        let own =
            measures.list.iter().zip(&noise.measures).filter(|(measure, _)| measure.scope == Scope::Own);
        let own = own.map(|(measure, &excess)| (measure.figure.amounts, excess));
        let common = Common::new(own, sums.service, periods, neutral, quantity);
        Self { recorded, moves, joint, sums, measures, periods, quantity, noise, common }
    }

    pub fn recorded(&self) -> (&Joint<'a>, &Sums) {
        self.recorded.as_ref().map_or((&self.joint, &self.sums), |(joint, sums)| (joint, sums))
    }

    /// The level at which one measure is tested, after Bonferroni.
    pub fn level(&self) -> f64 {
        FALSE_ALARM_RATE / self.measures.list.len() as f64
    }

    /// All the noise in a measure's ratio but sampling; for `None`, in that of a typical function.
    pub fn excess(&self, measure: Option<usize>) -> Excess {
        let own = measure.map_or(self.noise.typical, |measure| self.noise.measures[measure]);
        own + self.shift(measure)
    }

    /// The part of that which comes from a shift in the mix of work, and from the common factor.
    fn shift(&self, measure: Option<usize>) -> Excess {
        let part = if measure == Some(Measures::SERVICE) { self.measures.concentration } else { 1.0 };
        self.common.scatter.times(part) + self.common.doubt
    }

    /// Sets some or all of a measure's amounts against what the common factor leads one to expect.
    pub fn contrast(&self, measure: usize, figure: Figure) -> Contrast {
        self.contrast_at(self.common.scale, Some(measure), figure)
    }

    /// `scale` brings base weights to the target's load.
    pub fn contrast_at(&self, scale: f64, measure: Option<usize>, figure: Figure) -> Contrast {
        // If nothing changed, the difference is what a sample missed. So few drawn stacks prove little.
        let [base, target] = figure.amounts.map(|amount| amount.weight as f64);
        let difference = (target - scale * base).abs();
        let missed = |side: usize, scale: f64| {
            difference.min(scale * figure.unseen[side]) * scale * self.sums.intervals[side]
        };
        let drawn = scale * scale * figure.variance[BASE] + figure.variance[TARGET];
        let variance = drawn + missed(BASE, scale).max(missed(TARGET, 1.0));
        let contrast = self.periods.contrast(figure.amounts, scale, self.excess(measure));
        contrast.with_variance(variance).with_factor(self.shift(measure))
    }

    pub fn whole_contrast(&self, measure: usize) -> Contrast {
        self.contrast(measure, self.measures.list[measure].figure)
    }
}
