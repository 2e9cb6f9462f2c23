use super::common::Common;
use super::contrast::{Contrast, Excess, Periods};
use super::joint::{Joint, Pair};
use super::measures::Measures;
use super::moves::{self, Move};
use super::noise::Noise;
use super::sums::Sums;
use super::{MATERIAL_SHARE, Scope, Side};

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
    pub noise: Noise,
    pub common: Common,
}

impl<'a> Evidence<'a> {
    /// `neutral` brings base weights to the target's load if traffic is as the caller supposes.
    pub fn new(sides: [&'a Side; 2], periods: Periods, neutral: f64) -> Self {
        let joint = Joint::new(sides.map(|side| &side.stacks));
        let sums = Sums::new(&joint);
        let material = sums.own.iter().filter(|&&own| sums.share(own) >= MATERIAL_SHARE);
        let guess = Excess::new(0.01, 1.0);
        let rough = Common::new(material.map(|&own| (own, guess)), sums.service, periods, neutral).scale;

        let moves = moves::find(&joint, &sums, rough);
        let (recorded, joint, sums) = if moves.is_empty() {
            (None, joint, sums)
        } else {
            let undone = moves::undo(&joint, &moves);
            let undone_sums = Sums::new(&undone);
            (Some((joint, sums)), undone, undone_sums)
        };

        let measures = Measures::new(sides, &joint, &sums);
        let noise = Noise::new(sides, &measures, periods, rough);
        let own =
            measures.list.iter().zip(&noise.measures).filter(|(measure, _)| measure.scope == Scope::Own);
        let own = own.map(|(measure, &excess)| (measure.amounts, excess));
        let common = Common::new(own, sums.service, periods, neutral);
        Self { recorded, moves, joint, sums, measures, periods, noise, common }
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
        let scatter = match measure {
            Some(Measures::SERVICE) => self.common.scatter.times(self.measures.concentration),
            _ => self.common.scatter,
        };
        own + scatter + self.common.doubt
    }

    /// Sets some or all of a measure's amounts against what the common factor leads one to expect.
    pub fn contrast(&self, measure: usize, amounts: Pair) -> Contrast {
        self.periods.contrast(amounts, self.common.scale, self.excess(Some(measure)))
    }

    pub fn whole_contrast(&self, measure: usize) -> Contrast {
        self.contrast(measure, self.measures.list[measure].amounts)
    }
}
