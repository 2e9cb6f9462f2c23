//! What a watcher remembers between looks, to skip those that would show nothing new. Losing it costs only time.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::{History, Rise, Scale, Series};
use crate::{CallTree, FrameId};

/// Limits are kept for functions with this share of the service, and a function must pass its limit by as much.
const LEAST_SHARE: f64 = 0.003;

/// Limits leave out the newest steps, so a rise stays above them until it is old enough to be found.
const UNSETTLED_STEPS: usize = 6;
const LEAST_STEPS: usize = 12;

/// A rise is found in its fourth step, and the first glance at it may come in its second.
const GLANCES_BEFORE_LOOK: usize = 3;

#[derive(Default)]
pub struct Memo {
    /// In a row.
    unusual_glances: usize,
    /// By ascending hash of the function: the highest self and total share that it has had lately.
    limits: Option<Vec<(u64, [f32; 2])>>,
    /// By length of step, function and whether its callees count: the share of a rise that has been judged, and
    /// when to judge it again.
    judged: HashMap<(i64, u64, bool), (f64, i64)>,
}

impl Memo {
    /// Takes the newest step of [`Scale::MINUTES`], and says whether it calls for a look.
    pub fn glance(&mut self, newest: &History, names: &CallTree) -> bool {
        self.unusual_glances = if self.passes_limits(newest, names) { self.unusual_glances + 1 } else { 0 };
        self.unusual_glances >= GLANCES_BEFORE_LOOK || (self.limits.is_none() && !newest.steps.is_empty())
    }

    /// While this holds, every step needs a glance. Otherwise every other one does.
    pub fn is_unusual(&self) -> bool {
        self.unusual_glances > 0
    }

    fn passes_limits(&self, newest: &History, names: &CallTree) -> bool {
        let Some(limits) = &self.limits else { return !newest.steps.is_empty() };
        newest.steps.values().filter(|step| step.cost() > 0.0).any(|step| {
            let (whole, mut shares) = (step.cost(), vec![[0.0; 2]; names.frames().len()]);
            for (function, [own, total]) in step.costs() {
                let sums = &mut shares[function.index()];
                *sums = [sums[0] + own / whole, sums[1] + total / whole];
            }
            let is_over = |(share, limit): (&f64, f32)| {
                let limit = f64::from(limit).max(LEAST_SHARE);
                let noise = 2.0 * (limit * step.sample_cost() / whole).sqrt();
                *share > limit + LEAST_SHARE.max(0.03 * limit * (1.0 - limit)).max(noise)
            };
            (0..).zip(&shares).filter(|(_, shares)| shares[1] > LEAST_SHARE).any(|(id, shares)| {
                let found = limits.binary_search_by_key(&hash(names, FrameId(id)), |it| it.0);
                shares.iter().zip(found.map_or([0.0; 2], |at| limits[at].1)).any(is_over)
            })
        })
    }

    /// For when profiles have come late, which may change what was judged.
    pub fn forget(&mut self, scale: Scale) {
        self.judged.retain(|key, _| key.0 != scale.step_seconds);
    }

    /// Takes note of a look and its rises, and says whether any of them is worth reading older steps and stacks for.
    /// One that has been judged is judged again when it is twice as old, or half as large again.
    pub fn has_news(&mut self, series: &Series<'_>, rises: &[Rise], end: i64) -> bool {
        if series.scale == Scale::MINUTES {
            self.limits = limits(series);
        }
        let step = series.scale.step_seconds;
        let key = |rise: &Rise| (step, hash(series.names, rise.function), rise.is_total);
        self.judged.retain(|key, (_, until)| key.0 != step || *until > end);
        let is_new = |rise: &Rise| self.judged.get(&key(rise)).is_none_or(|it| rise.share > 1.5 * it.0);
        let has_news = rises.iter().any(is_new);
        if has_news {
            self.judged.extend(rises.iter().map(|rise| (key(rise), (rise.share, 2 * end - rise.began))));
        }
        has_news
    }
}

fn limits(series: &Series<'_>) -> Option<Vec<(u64, [f32; 2])>> {
    let count = series.window().len().checked_sub(UNSETTLED_STEPS).filter(|&count| count >= LEAST_STEPS)?;
    let highest = |place: usize, is_total: bool| {
        let costs = series.raw(place, is_total)[series.first..].iter().zip(&series.window()[..count]);
        costs.map(|(cost, (_, step))| cost / step.cost() as f32).fold(0.0, f32::max)
    };
    let mut limits = Vec::new();
    for (place, &function) in series.functions.iter().enumerate() {
        let total = highest(place, true);
        if f64::from(total) > LEAST_SHARE {
            limits.push((hash(series.names, function), [highest(place, false), total]));
        }
    }
    limits.sort_unstable_by_key(|it| it.0);
    limits.shrink_to_fit();
    Some(limits)
}

fn hash(names: &CallTree, function: FrameId) -> u64 {
    FixedState::default().hash_one(names.frame(function))
}
