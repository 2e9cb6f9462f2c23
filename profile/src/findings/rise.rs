//! Tests each function for a rise that is real, lasts, and is neither traffic nor a habit.

use super::fit::{Fit, Fitted, fit};
use super::{DAY, Label, Series, Shape, mean, median};
use crate::{Frame, FrameId, FrameKind, SOURCE_LABEL, VERSION_LABEL};

/// In standard errors. Thousands of functions are tested many times a day, so chance reaches five.
const SIGNIFICANCE: f64 = 6.0;

/// A function must rise by this much of itself; or by the second figure, if that is the third of its service.
const LEAST_FACTOR: f64 = 0.15;
const LEAST_FACTOR_OF_LARGE: f64 = 0.05;
const LARGE_SHARE: f64 = 0.01;

/// The median of a squared standard normal variable.
const MEDIAN_SQUARE: f64 = 0.455;

/// How much faster than the load a function is allowed to grow, as a power, until its past shows otherwise.
const STEEPEST: f64 = 0.25;

/// A rise in one function's self or total cost. Costs are at the usual load.
#[derive(Clone, Debug)]
pub struct Rise {
    pub function: FrameId,
    /// Whether its callees count.
    pub is_total: bool,
    pub shape: Shape,
    pub began: i64,
    pub before: f64,
    pub rise: f64,
    /// The standard error of `rise`.
    pub error: f64,
    /// Of what the service costs now.
    pub share: f64,
    /// The mean load since it began.
    pub load: f64,
    /// The version, or else another label, that came when it began.
    pub label: Option<Label>,
    /// Its first step in the window.
    pub(super) start: usize,
    /// How long its cost has to be back for that to be more than one of its usual dips.
    pub(super) proof_seconds: i64,
}

impl Series<'_> {
    /// Heaviest function first. One cause is in many of them, from the function to blame up to its last caller.
    pub fn rises(&self) -> Vec<Rise> {
        let count = self.window().len();
        if count < self.scale.least_before + self.scale.least_after {
            return Vec::new();
        }
        let recent = self.steps.len() - self.scale.least_after..self.steps.len();
        let whole = mean(&Vec::from_iter(recent.map(|index| self.steps[index].1.cost() / self.loads[index])));
        let mut rises = Vec::new();
        for (place, &function) in self.functions.iter().enumerate() {
            if can_be_blamed(self.names.frame(function)) {
                rises.extend(self.rise(place, false, whole));
                if self.raw(place, true) != self.raw(place, false) {
                    rises.extend(self.rise(place, true, whole));
                }
            }
        }
        rises
    }

    /// `whole` is what the service costs now.
    fn rise(&self, place: usize, is_total: bool, whole: f64) -> Option<Rise> {
        let least = whole * self.scale.least_share.max(self.watched.least_share);
        let size = |fit: &Fit| {
            let factor = if fit.rise >= LARGE_SHARE * whole { LEAST_FACTOR_OF_LARGE } else { LEAST_FACTOR };
            fit.rise / least.max(factor * fit.before)
        };
        let all = self.levels(place, is_total);
        let series = Some(&all[self.first..]).filter(|series| series.iter().any(|&level| level > least))?;
        let fitted =
            fit(series, &self.samples[self.first..], &self.slots, self.scale, |fit| size(fit) > 0.7)?;
        let Fitted { fit, ref levels, error } = fitted;
        let before = fit.before.max(0.0);
        let rise = fit.before + fit.rise - before;
        let load = mean(&self.loads[self.first + fit.start..]);
        // Student's correction, to the first order.
        let needed = SIGNIFICANCE * (1.0 + (SIGNIFICANCE.powi(2) + 1.0) / (4.0 * (fit.steps - 3) as f64));
        let least_cost = 4.0 * (self.watched.grain * load * (2.0 * before + rise)).sqrt();
        let is_large = size(&fit) >= 1.0 && rise * load >= self.watched.least_cost.max(least_cost);
        if !is_large || fit.rise < needed * error || !self.lasts(&fit, levels) {
            return None;
        }
        let weights = fit.weights();
        let shift = self.shift_of_others(&weights);
        let label = self.new_label(fit.start);
        let is_explained = (rise / before).ln_1p() < SIGNIFICANCE * shift
            || before * self.effect_of_traffic(&fit, series, &weights) > (rise / 2.0).min(fit.rise - SIGNIFICANCE * error)
            || self.happened_before(&fit, &[&all[..self.first], &levels[..]].concat())
            // Another profiler has other names for everything.
            || self.came(fit.start).any(|(label, _)| label.name == SOURCE_LABEL);
        (!is_explained).then(|| Rise {
            function: self.functions[place],
            is_total,
            shape: fit.shape,
            began: self.window()[fit.start].0,
            before,
            rise,
            error: error.max(shift * before),
            share: rise / whole,
            load,
            label,
            start: fit.start,
            proof_seconds: self.proof_seconds(&fit, &all),
        })
    }

    /// Whether it is old enough, is more than a few peaks, and is still there.
    fn lasts(&self, fit: &Fit, levels: &[f64]) -> bool {
        let after = fit.steps - fit.start;
        let (least, [low, high]) = match fit.shape {
            Shape::Jump if fit.start < self.scale.least_before => return false,
            Shape::Jump => (self.scale.least_after, [fit.start, after]),
            Shape::Growth => (self.scale.least_growth, [fit.start + after / 6, after / 6]),
        };
        let last = |count: usize| median(levels[fit.steps - count..].iter().copied());
        let floor = fit.before.max(median(levels[..low].iter().copied()));
        after >= least && [high, 3, 1].into_iter().all(|count| last(count) >= floor + 0.6 * fit.rise)
    }

    /// How far the typical function moved at the same time, beyond its sampling noise, as a part of its cost.
    /// New hosts or another mix of requests move them all.
    fn shift_of_others(&self, weights: &[f64]) -> f64 {
        let samples = weights.iter().zip(&self.samples[self.first..]);
        let sampling: f64 = samples.map(|(weight, sample)| weight * weight * sample).sum();
        let variance = |levels: &Vec<f64>| {
            let usual = mean(levels);
            let known = Some(sampling / usual).filter(|known| (0.0..0.01).contains(known))?;
            Some((dot(weights, levels) / usual).powi(2) / MEDIAN_SQUARE - known)
        };
        let variances = Vec::from_iter(self.reference_levels().iter().filter_map(variance));
        if variances.len() < 8 { 0.0 } else { median(variances).max(0.0).sqrt() }
    }

    /// The largest rise, as a part of the cost, that the change in load could fake. A timer does not follow the
    /// load, so it seems to rise when that falls, and a lock may grow faster than the load.
    fn effect_of_traffic(&self, fit: &Fit, series: &[f64], weights: &[f64]) -> f64 {
        let loads = Vec::from_iter(self.loads[self.first..].iter().map(|load| load.ln()));
        let instances = Vec::from_iter(self.window().iter().map(|(_, step)| step.instances.max(1.0).ln()));
        let (middle, count) = (mean(&loads[..fit.start]), fit.start as f64);
        let spread = Vec::from_iter(loads[..fit.start].iter().map(|load| load - middle));
        let changes = Vec::from_iter(series[..fit.start].iter().map(|level| level / fit.before - 1.0));
        let slope = dot(&spread, &changes) / dot(&spread, &spread);
        let left = dot(&changes, &changes) - slope * dot(&spread, &changes);
        let margin = 5.0 * (left.max(0.0) / (count - 2.0) / dot(&spread, &spread)).sqrt();
        let (low, high) = if fit.start >= self.scale.least_before && margin.is_finite() {
            ((slope - margin).clamp(-1.0, 0.0), (slope + margin).clamp(0.0, STEEPEST.max(slope - margin)))
        } else {
            (-1.0, STEEPEST)
        };
        let change = dot(weights, &loads);
        (high * change).max(low * change.min(change - dot(weights, &instances))).exp_m1()
    }

    /// Whether it has risen about this far before, for half as long, as a nightly job or a weekend does.
    fn happened_before(&self, fit: &Fit, levels: &[f64]) -> bool {
        let after = (fit.steps - fit.start) as i64 * self.scale.step_seconds;
        let seconds = if fit.shape == Shape::Jump { after / 2 } else { after / 6 };
        let part = |level: &f64| ((level - fit.before) / fit.rise).clamp(-1.0, 1.0);
        let parts = Vec::from_iter(levels[..self.first + fit.start].iter().map(part));
        self.running_means(&parts, seconds).skip_while(|&part| part > 0.3).any(|part| part >= 0.6)
    }

    fn proof_seconds(&self, fit: &Fit, levels: &[f64]) -> i64 {
        let part = |(index, level): (usize, &f64)| {
            let expected = index.checked_sub(self.first).map_or(fit.before, |step| fit.at(step));
            if expected > 0.1 * fit.rise { level / expected } else { 1.0 }
        };
        let parts = Vec::from_iter(levels.iter().enumerate().map(part));
        let halfway = (fit.before + fit.rise / 2.0) / (fit.before + fit.rise);
        // A restart sets a leak back, and does not mend it.
        let shortest = (3 * self.scale.step_seconds).max(if fit.shape == Shape::Growth { DAY } else { 0 });
        let holds = |&seconds: &i64| self.running_means(&parts, seconds).all(|part| part > halfway);
        [shortest, DAY.max(shortest)].into_iter().find(holds).unwrap_or(7 * DAY)
    }

    /// Over each run of steps that lasts `seconds`, oldest first.
    fn running_means(&self, values: &[f64], seconds: i64) -> impl Iterator<Item = f64> {
        (0..values.len()).filter_map(move |start| {
            let (mut sum, mut length) = (0.0, 0);
            for (value, (_, step)) in values[start..].iter().zip(&self.steps[start..]) {
                (sum, length) = (sum + value * step.seconds as f64, length + step.seconds);
                if length >= seconds {
                    return Some(sum / length as f64);
                }
            }
            None
        })
    }

    fn new_label(&self, start: usize) -> Option<Label> {
        let stays = |label: &Label| self.window()[start + 1..].iter().all(|(_, it)| it.share_of(label) > 0.0);
        let came = self.came(start).filter(|(label, _)| label.name == VERSION_LABEL || stays(label));
        let rank = |(label, gain): &(&Label, f64)| gain + f64::from(label.name == VERSION_LABEL);
        came.max_by(|a, b| rank(a).total_cmp(&rank(b))).map(|(label, _)| label.clone())
    }

    /// The labels that are new around a step of the window and were still spreading, with the share they gained.
    fn came(&self, start: usize) -> impl Iterator<Item = (&Label, f64)> {
        let window = self.window();
        let (earlier, around) = (&window[start.saturating_sub(8)..start], &window[start..=start + 1]);
        around.iter().flat_map(|(_, step)| step.labels.keys().map(|it| (it, step.share_of(it)))).filter_map(
            move |(label, share)| {
                let gain = share - window[start.saturating_sub(2)].1.share_of(label);
                let is_new = earlier.iter().any(|(_, step)| step.share_of(label) == 0.0);
                (is_new && gain >= share / 4.0).then_some((label, gain))
            },
        )
    }
}

/// Threads come and go, and Node's profiler charges the time in which it has no work to `(idle)`.
fn can_be_blamed(frame: &Frame) -> bool {
    !matches!(frame.kind, FrameKind::Thread | FrameKind::Marker) && &*frame.name != "(idle)"
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}
