//! What is kept with a finding, to tell later on whether its cost has returned.

use serde::{Deserialize, Serialize};

use super::load::load;
use super::{Function, Rise, Series, mean};
use crate::FrameId;

/// How many functions are kept to say what the load is.
const REFERENCES: usize = 15;

/// The cost has returned once less than this part of the rise is left.
const RETURNED: f64 = 0.3;

/// Its costs are at the load that was usual when it was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub function: Function,
    pub is_total: bool,
    before: f64,
    rise: f64,
    share: f64,
    proof_seconds: i64,
    /// Each with its usual self cost.
    references: Vec<(Function, f64)>,
    instances: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The rise is this many times what the baseline has.
    Raised(f64),
    Returned {
        at: i64,
    },
}

impl Baseline {
    /// Has it take the rise for `factor` times as large from now on.
    pub fn resize(&mut self, factor: f64) {
        self.rise *= factor;
        self.share *= factor;
    }
}

impl Series<'_> {
    pub fn baseline(&self, rise: &Rise) -> Baseline {
        let function = |id: FrameId| Function::of(self.names.frame(id));
        let others = self.references.iter().filter(|&&(place, _)| self.functions[place] != rise.function);
        Baseline {
            function: function(rise.function),
            is_total: rise.is_total,
            before: rise.before,
            rise: rise.rise,
            share: rise.share,
            proof_seconds: rise.proof_seconds,
            references: (others.take(REFERENCES))
                .map(|&(place, usual)| (function(self.functions[place]), usual))
                .collect(),
            instances: self.usual_instances,
        }
    }

    /// `None` where these steps cannot tell: they are too long, too few since `began`, or too coarse in weight.
    pub fn standing(&self, baseline: &Baseline, began: i64) -> Option<Standing> {
        let window = self.window();
        let steps = &window[window.partition_point(|&(start, _)| start < began)..];
        let count = (baseline.proof_seconds / self.scale.step_seconds) as usize;
        if count < 3 || steps.len() < count || baseline.share < self.scale.least_share {
            return None;
        }
        let wanted = baseline.references.iter().map(|(function, _)| function).chain([&baseline.function]);
        let mut places = vec![None; self.names.frames().len()];
        for (place, function) in wanted.enumerate() {
            if let Some(id) = self.id_of(function) {
                places[id.index()] = Some(place);
            }
        }
        let part_left = |(_, step): &(i64, &super::Step)| {
            let mut costs = vec![[0.0; 2]; baseline.references.len() + 1];
            for (function, [own, total]) in step.costs() {
                if let Some(place) = places[function.index()] {
                    costs[place] = [costs[place][0] + own, costs[place][1] + total];
                }
            }
            let references =
                costs.iter().zip(&baseline.references).map(|(cost, (_, usual))| [cost[0], *usual]);
            let cost = costs[baseline.references.len()][usize::from(baseline.is_total)];
            (cost / load(step, references, baseline.instances) - baseline.before) / baseline.rise
        };
        let parts = Vec::from_iter(steps.iter().map(part_left));
        let left = mean(&parts[parts.len() - count..]);
        if left >= RETURNED {
            return Some(Standing::Raised(left));
        }
        // The start from which the steps are furthest below half of the rise, in all.
        let sums = parts.iter().rev().scan(0.0, |sum, part| {
            *sum += part - 0.5;
            Some(*sum)
        });
        let (_, &(at, _)) = sums.zip(steps.iter().rev()).min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Standing::Returned { at })
    }

    pub(super) fn id_of(&self, function: &Function) -> Option<FrameId> {
        let frame = function.frame();
        self.names.frames().position(|known| *known == frame).map(|index| FrameId(index as u32))
    }
}
