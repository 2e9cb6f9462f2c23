//! Each function's cost over time, at one and the same load.

use std::cell::OnceCell;

use super::fit::without_pattern;
use super::load::load;
use super::{History, Resource, Scale, Step, Watched, mean, median};
use crate::{CallTree, FrameId};

/// Bounds the memory of a look. Those left out are the lightest.
const MOST_FUNCTIONS: usize = 10_000;

/// How many functions say what the load is, and how far the mix of work has shifted.
const MOST_REFERENCES: usize = 256;

pub struct Series<'a> {
    pub(super) names: &'a CallTree,
    pub(super) watched: Watched,
    pub(super) scale: Scale,
    /// With their starts. Those before `first` only tell what is a habit.
    pub(super) steps: Vec<(i64, &'a Step)>,
    pub(super) first: usize,
    pub(super) loads: Vec<f64>,
    /// What one sample stands for in each step, at the usual load.
    pub(super) samples: Vec<f64>,
    /// The place of each step of the window in its day or week. Empty where there is no such period.
    pub(super) slots: Vec<usize>,
    pub(super) usual_instances: f64,
    /// Heaviest first.
    pub(super) functions: Vec<FrameId>,
    /// For each function, its self cost in every step and then its total.
    costs: Vec<f32>,
    /// Places in `functions`, each with its usual self cost, heaviest first.
    pub(super) references: Vec<(usize, f64)>,
    reference_levels: OnceCell<Vec<Vec<f64>>>,
}

impl<'a> Series<'a> {
    /// For a look that ends at `end`. `names` has the history's functions.
    pub fn new(history: &'a History, names: &'a CallTree, watched: Watched, end: i64) -> Self {
        let scale = history.scale;
        // A service that used no CPU did not run. One that never waited for a lock did.
        let counts =
            |step: &Step| step.cost() > 0.0 || (step.per_weight > 0.0 && watched.resource != Resource::Cpu);
        let steps = history.steps.range(..end).filter(|(_, step)| counts(step));
        let steps = Vec::from_iter(steps.map(|(&start, step)| (start, step)));
        let first = steps.partition_point(|&(start, _)| start < scale.window(end).start);
        let window = &steps[first..];
        let slot =
            |start: i64, period: usize| (start / scale.step_seconds).rem_euclid(period as i64) as usize;
        let slots = scale.period.filter(|period| window.len() >= 2 * period).into_iter();
        let (functions, costs) = columns(&steps, first, names.frames().len());
        let mut series = Self {
            names,
            watched,
            scale,
            slots: slots.flat_map(|period| window.iter().map(move |it| slot(it.0, period))).collect(),
            usual_instances: median(window.iter().map(|(_, step)| step.instances)).max(1.0),
            steps,
            first,
            loads: Vec::new(),
            samples: Vec::new(),
            functions,
            costs,
            references: Vec::new(),
            reference_levels: OnceCell::new(),
        };
        series.references = series.choose_references();
        for (index, (_, step)) in series.steps.iter().enumerate() {
            let references = series.references.iter();
            let costs = references.map(|&(place, usual)| [f64::from(series.raw(place, false)[index]), usual]);
            let load = load(step, costs, series.usual_instances);
            series.loads.push(load);
            series.samples.push(step.sample_cost() / load);
        }
        series
    }

    pub(super) fn window(&self) -> &[(i64, &'a Step)] {
        &self.steps[self.first..]
    }

    /// In every step, at the load of that step.
    pub(super) fn raw(&self, place: usize, is_total: bool) -> &[f32] {
        &self.costs[(2 * place + usize::from(is_total)) * self.steps.len()..][..self.steps.len()]
    }

    /// In every step, at the usual load.
    pub(super) fn levels(&self, place: usize, is_total: bool) -> Vec<f64> {
        self.raw(place, is_total)
            .iter()
            .zip(&self.loads)
            .map(|(&cost, load)| f64::from(cost) / load)
            .collect()
    }

    /// Over the window, without their daily or weekly patterns.
    pub(super) fn reference_levels(&self) -> &[Vec<f64>] {
        self.reference_levels.get_or_init(|| {
            let of_reference = |&(place, _): &(usize, f64)| {
                let levels = self.levels(place, false).split_off(self.first);
                let usual = mean(&levels);
                without_pattern(&levels, &Vec::from_iter(levels.iter().map(|it| it - usual)), &self.slots)
            };
            self.references.iter().map(of_reference).collect()
        })
    }

    /// The functions that spend most in themselves, of those that nearly always run.
    fn choose_references(&self) -> Vec<(usize, f64)> {
        let usual = |place: usize| {
            let costs = &self.raw(place, false)[self.first..];
            let is_steady = 4 * costs.iter().filter(|&&cost| cost > 0.0).count() >= 3 * costs.len();
            is_steady.then(|| (place, f64::from(costs.iter().sum::<f32>()) / costs.len() as f64))
        };
        let mut references = Vec::from_iter((0..self.functions.len()).filter_map(usual));
        references.sort_by(|a, b| b.1.total_cmp(&a.1));
        references.truncate(MOST_REFERENCES);
        references
    }
}

/// The heaviest functions of the steps from `first` on, and their costs in all steps.
fn columns(steps: &[(i64, &Step)], first: usize, frame_count: usize) -> (Vec<FrameId>, Vec<f32>) {
    let mut sums = vec![0.0; frame_count];
    for (function, [_, total]) in steps[first..].iter().flat_map(|(_, step)| step.costs()) {
        sums[function.index()] += total;
    }
    let mut functions =
        Vec::from_iter((0..frame_count as u32).map(FrameId).filter(|it| sums[it.index()] > 0.0));
    functions.sort_by(|a, b| sums[b.index()].total_cmp(&sums[a.index()]));
    functions.truncate(MOST_FUNCTIONS);

    let mut places = vec![None; frame_count];
    functions.iter().enumerate().for_each(|(place, function)| places[function.index()] = Some(place));
    let mut costs = vec![0.0; 2 * functions.len() * steps.len()];
    for (index, (_, step)) in steps.iter().enumerate() {
        for (function, [own, total]) in step.costs() {
            if let Some(place) = places[function.index()] {
                costs[2 * place * steps.len() + index] += own as f32;
                costs[(2 * place + 1) * steps.len() + index] += total as f32;
            }
        }
    }
    (functions, costs)
}
