//! The input: each function's weight in each step of time.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Scale;
use crate::view::FunctionCost;
use crate::{Amount, Frame, FrameId, FrameKind};

/// A function is left out of a step where it has less than the smallest rise divided by this.
const PRECISION: f64 = 30.0;

/// A function as it is stored with a finding, where ids mean nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub name: Arc<str>,
    pub module: Arc<str>,
    pub kind: FrameKind,
}

impl Function {
    pub fn of(frame: &Frame) -> Self {
        Self { name: frame.name.clone(), module: frame.module.clone(), kind: frame.kind }
    }

    pub fn frame(&self) -> Frame {
        Frame::new(self.kind, self.name.clone(), self.module.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = FindingLabel))]
pub struct Label {
    pub name: String,
    pub value: String,
}

/// All of a service's profiles that start in one step of time.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub seconds: i64,
    /// Turns a weight into a cost of all instances together, such as cores or bytes.
    pub per_weight: f64,
    /// How many ran at a time.
    pub instances: f64,
    pub amount: Amount,
    /// The weight that has each label.
    pub labels: BTreeMap<Label, f64>,
    /// Self and total weights. Up to `summed` they are by ascending function, each once.
    functions: Vec<(FrameId, [f32; 2])>,
    summed: usize,
}

#[derive(Clone, Debug)]
pub struct History {
    pub scale: Scale,
    /// By their starts. A step with no profiles is absent.
    pub steps: BTreeMap<i64, Step>,
}

impl History {
    pub fn new(scale: Scale) -> Self {
        Self { scale, steps: BTreeMap::new() }
    }

    /// Adds some profiles, which weigh `amount` in all, to the step that begins at `start`.
    pub fn add(&mut self, start: i64, amount: Amount, costs: &[FunctionCost]) -> &mut Step {
        let least = amount.rough_weight() * (self.scale.least_share / PRECISION) as f32;
        let step = self.steps.entry(start).or_default();
        step.amount += amount;
        let weights = costs.iter().map(|it| (it.frame, [it.own.rough_weight(), it.total.rough_weight()]));
        let is_first = step.functions.is_empty();
        step.functions.extend(weights.filter(|(_, [_, total])| *total > least));
        if !is_first && step.functions.len() > 2 * step.summed {
            step.sum_functions();
        }
        step
    }

    pub fn bytes(&self) -> usize {
        let of_step = |step: &Step| {
            step.functions.capacity() * size_of::<(FrameId, [f32; 2])>()
                + 4 * step.labels.len() * size_of::<Label>()
        };
        self.steps.values().map(of_step).sum()
    }
}

impl Step {
    /// The self and total costs of its functions. One function may come in several parts.
    pub fn costs(&self) -> impl Iterator<Item = (FrameId, [f64; 2])> {
        let cost = |weight: f32| f64::from(weight) * self.per_weight;
        self.functions.iter().map(move |&(function, weights)| (function, weights.map(cost)))
    }

    pub fn cost(&self) -> f64 {
        self.amount.weight as f64 * self.per_weight
    }

    /// Where samples were not counted, they are taken to be many.
    pub(super) fn sample_cost(&self) -> f64 {
        self.cost() / if self.amount.samples > 0 { self.amount.samples as f64 } else { 1e6 }
    }

    pub(super) fn share_of(&self, label: &Label) -> f64 {
        self.labels.get(label).map_or(0.0, |weight| weight / self.amount.weight.max(1) as f64)
    }

    fn sum_functions(&mut self) {
        self.functions.sort_by_key(|&(function, _)| function);
        self.functions.dedup_by(|next, last| {
            let is_same = next.0 == last.0;
            if is_same {
                last.1 = [last.1[0] + next.1[0], last.1[1] + next.1[1]];
            }
            is_same
        });
        self.summed = self.functions.len();
    }
}
