//! The jump or the growth that describes a series best, and how sure its size is.

use serde::{Deserialize, Serialize};

use super::{Scale, mean, median};

/// A function is taken to drift by at least this much from step to step, however steady it has been.
const LEAST_DRIFT: f64 = 0.02;

/// A few steps understate how long drift lasts, so its correlation is kept within these bounds.
const CORRELATIONS: [f64; 2] = [0.3, 0.95];

/// A step that is more than this many deviations off counts as only that far off.
const OUTLIER: f64 = 4.0;

/// Growth has to leave less than this part of what a jump leaves unexplained.
const GROWTH_ADVANTAGE: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = FindingShape))]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// It rose at once.
    Jump,
    /// It rises steadily, as a leak does.
    Growth,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub shape: Shape,
    /// The first step that is above `before`, and how many there are in all.
    pub start: usize,
    pub steps: usize,
    pub before: f64,
    /// In the last step.
    pub rise: f64,
}

pub(super) struct Fitted {
    pub fit: Fit,
    /// The series without its daily or weekly pattern.
    pub levels: Vec<f64>,
    /// The standard error of the rise.
    pub error: f64,
}

impl Fit {
    /// How much of the rise a step has.
    pub fn part(&self, step: usize) -> f64 {
        match self.shape {
            _ if step < self.start => 0.0,
            Shape::Jump => 1.0,
            Shape::Growth => (step - self.start + 1) as f64 / (self.steps - self.start) as f64,
        }
    }

    pub fn at(&self, step: usize) -> f64 {
        self.before + self.rise * self.part(step)
    }

    /// What each step is multiplied by, for the sum to be the rise.
    pub fn weights(&self) -> Vec<f64> {
        let parts = Vec::from_iter((0..self.steps).map(|step| self.part(step)));
        let middle = mean(&parts);
        let squares: f64 = parts.iter().map(|part| (part - middle).powi(2)).sum();
        parts.iter().map(|part| (part - middle) / squares).collect()
    }
}

/// `samples` has what one sample stands for in each step. Gives up as soon as `is_promising` fails.
pub(super) fn fit(
    series: &[f64],
    samples: &[f64],
    slots: &[usize],
    scale: Scale,
    is_promising: impl Fn(&Fit) -> bool,
) -> Option<Fitted> {
    let usual = mean(series);
    let mut levels = without_pattern(series, &Vec::from_iter(series.iter().map(|it| it - usual)), slots);
    let mut fit = best(&levels, scale).filter(&is_promising)?;
    // Sampling noise is reckoned as if nothing had changed, since a quiet start may be luck.
    let deviation = |fit: &Fit, step: usize| {
        let level = fit.at(step).max(0.0);
        ((level.max(usual) + samples[step]) * samples[step] + (LEAST_DRIFT * level.max(usual / 20.0)).powi(2))
            .sqrt()
    };
    let scores = |fit: &Fit, levels: &[f64]| -> Vec<f64> {
        levels.iter().enumerate().map(|(step, level)| (level - fit.at(step)) / deviation(fit, step)).collect()
    };
    let clip = |fit: &Fit, levels: &[f64]| -> Vec<f64> {
        let scores = scores(fit, levels);
        let limit = OUTLIER * (1.4826 * median(scores.iter().map(|score| score.abs()))).max(1.0);
        let clipped = scores.iter().map(|score| score.clamp(-limit, limit));
        clipped.enumerate().map(|(step, score)| fit.at(step) + score * deviation(fit, step)).collect()
    };
    let mut clipped = clip(&fit, &levels);
    for _ in 0..2 {
        let with_pattern = |step: usize| clipped[step] + series[step] - levels[step] - fit.at(step);
        levels = without_pattern(series, &Vec::from_iter((0..series.len()).map(with_pattern)), slots);
        clipped = clip(&fit, &levels);
        fit = best(&clipped, scale).filter(&is_promising)?;
    }
    let terms = fit.weights().into_iter().enumerate().map(|(step, weight)| weight * deviation(&fit, step));
    Some(Fitted { error: error_of_sum(terms, &scores(&fit, &clipped)), fit, levels })
}

/// Takes from each step what the other steps of its slot have on average in `residuals`. Where that explains
/// nothing there is no pattern, and the series stays as it is.
pub(super) fn without_pattern(series: &[f64], residuals: &[f64], slots: &[usize]) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0_f64); slots.iter().max().map_or(0, |last| last + 1)];
    for (&slot, residual) in slots.iter().zip(residuals) {
        sums[slot] = (sums[slot].0 + residual, sums[slot].1 + 1.0);
    }
    let of_others = |(&slot, own): (&usize, &f64)| (sums[slot].0 - own) / (sums[slot].1 - 1.0).max(1.0);
    let pattern = Vec::from_iter(slots.iter().zip(residuals).map(of_others));
    let gain: f64 = pattern.iter().zip(residuals).map(|(usual, own)| usual * (2.0 * own - usual)).sum();
    if gain > 0.0 {
        series.iter().zip(pattern).map(|(it, usual)| it - usual).collect()
    } else {
        series.to_vec()
    }
}

/// By least squares, over every start.
fn best(levels: &[f64], scale: Scale) -> Option<Fit> {
    let (steps, usual) = (levels.len(), mean(levels));
    // For each shape: how much of the squares it explains, and the fit.
    let mut found: [Option<(f64, Fit)>; 2] = [None; 2];
    let (mut sum, mut ramp_sum, mut squares) = (0.0, 0.0, 0.0);
    for start in (0..steps).rev() {
        let (after, deviation) = ((steps - start) as f64, levels[start] - usual);
        sum += deviation;
        ramp_sum += sum;
        squares += deviation * deviation;
        let mut offer = |shape: Shape, covariance: f64, parts: f64, squared_parts: f64| {
            let (best, variance) = (&mut found[shape as usize], squared_parts - parts * parts / steps as f64);
            if covariance > 0.0 && covariance * covariance > best.map_or(0.0, |it| it.0) * variance {
                let rise = covariance / variance;
                let fit = Fit { shape, start, steps, before: usual - rise * parts / steps as f64, rise };
                *best = Some((covariance * rise, fit));
            }
        };
        // A jump that is too early to be judged must not pass for a later one.
        if start >= scale.least_before / 2 {
            offer(Shape::Jump, sum, after, after);
        }
        let squared_parts = (after + 1.0) * (2.0 * after + 1.0) / (6.0 * after);
        offer(Shape::Growth, ramp_sum / after, (after + 1.0) / 2.0, squared_parts);
    }
    let [jump, growth] = found;
    let left_by_jump = squares - jump.map_or(0.0, |it| it.0);
    let growth = growth.filter(|(explained, fit)| {
        squares - explained < GROWTH_ADVANTAGE * left_by_jump && goes_on(&levels[fit.start..])
    });
    growth.or(jump).map(|(_, fit)| fit)
}

/// A cache that fills, or a rollout, levels off.
fn goes_on(levels: &[f64]) -> bool {
    let third = levels.len() / 3;
    let [first, middle, last] =
        [0, third, levels.len() - third].map(|start| mean(&levels[start..start + third]));
    last - middle >= 0.4 * (middle - first)
}

/// The standard error of a sum of noise, given each term's expected deviation. `scores` show how much larger
/// the noise really is, and how much of it lasts from one step to the next.
fn error_of_sum(terms: impl Iterator<Item = f64>, scores: &[f64]) -> f64 {
    let (count, squares) = (scores.len() as f64, scores.iter().map(|score| score * score).sum::<f64>());
    let seen = scores.array_windows().map(|[one, next]| one * next).sum::<f64>() / squares.max(count / 4.0);
    // Fitting takes some of the correlation away.
    let correlation = (seen + (3.0 + 4.0 * seen) / count).clamp(CORRELATIONS[0], CORRELATIONS[1]);
    let (mut variance, mut carried) = (0.0, 0.0);
    for term in terms {
        variance += term * (term + 2.0 * carried);
        carried = correlation * (carried + term);
    }
    (variance * (squares / (count - 3.0)).max(1.0)).sqrt()
}
