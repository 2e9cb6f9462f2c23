//! Picks one function for each cause among many rises, and drops cost that only moved.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::calls::{NO_FUNCTION, Pair};
use super::{Baseline, Calls, Label, Rise, Series, Shape};
use crate::{FrameId, Labels, VERSION_LABEL};

/// The most rises that are weighed against each other, and the most causes that one look gives.
const MOST_RISES: usize = 2000;
const MOST_CAUSES: usize = 20;

/// Stacks are read until the smallest rise has this many samples, from 3 to 24 steps a side.
const WANTED_SAMPLES: f64 = 1000.0;

/// A rise is no cause if more than this part of it is cost that was elsewhere before.
const MOVED: f64 = 0.65;

/// A function, and whether its callees count.
type Measure = (FrameId, bool);

#[derive(Clone, Debug)]
pub struct Cause {
    pub rise: Rise,
    /// From the root, through the caller under which it rose most.
    pub path: Vec<FrameId>,
    /// The part of the rise that was not elsewhere before.
    pub new_part: f64,
    /// The label that came with it, or else the one that has nearly all of it.
    pub label: Option<Label>,
}

/// Takes the stacks of two ranges of time, and then says which rises are causes.
pub struct Inquiry {
    /// Before, then after.
    pub ranges: [Range<i64>; 2],
    /// By the start of a step: its side, and what its weights are multiplied by.
    steps: BTreeMap<i64, (usize, f64)>,
    /// Only this version counts afterwards. Amid a rollout, a rename would otherwise pass for a new cost.
    version: Option<Label>,
    /// What one sample stands for in a side's sums.
    sample: f64,
    rises: Vec<Rise>,
    known: Vec<Measure>,
    calls: Calls,
}

impl Series<'_> {
    /// What the findings in `known` explain is no cause, unless it is their own function. `None` for no rises.
    pub fn inquiry<'k>(
        &self,
        mut rises: Vec<Rise>,
        known: impl Iterator<Item = &'k Baseline>,
    ) -> Option<Inquiry> {
        rises.sort_by(|a, b| b.rise.total_cmp(&a.rise));
        rises.truncate(MOST_RISES);
        let (window, sample) = (self.window(), *self.samples.last()?);
        let room = |rise: &Rise| match rise.shape {
            Shape::Jump => rise.start.min(window.len() - rise.start),
            Shape::Growth => (window.len() - rise.start) / 6,
        };
        let wanted = (WANTED_SAMPLES * sample / rises.last()?.rise).clamp(3.0, 24.0) as usize;
        let count = wanted.min(rises.iter().map(room).min()?);
        let (after, latest) =
            (window.len() - count, rises.iter().map(|it| it.start).min()?.saturating_sub(count));
        let like_after = |&start: &usize| !self.slots.is_empty() && self.slots[start] == self.slots[after];
        let starts = [(0..=latest).rfind(like_after).unwrap_or(latest), after];

        let versions =
            rises.iter().filter_map(|rise| rise.label.as_ref()).filter(|it| it.name == VERSION_LABEL);
        let version =
            versions.into_iter().find(|it| window[after..].iter().all(|step| step.1.share_of(it) > 0.0));
        let mut steps = BTreeMap::new();
        for (side, first) in starts.into_iter().enumerate() {
            for (&(start, step), load) in
                window[first..first + count].iter().zip(&self.loads[self.first + first..])
            {
                let share = version.filter(|_| side == 1).map_or(1.0, |version| step.share_of(version));
                steps.insert(start, (side, step.per_weight / load / share / count as f64));
            }
        }
        let known = Vec::from_iter(known.filter_map(|it| Some((self.id_of(&it.function)?, it.is_total))));
        let suspects = rises.iter().map(|rise| rise.function).chain(known.iter().map(|it| it.0)).collect();
        Some(Inquiry {
            ranges: starts
                .map(|first| window[first].0..window[first + count - 1].0 + self.scale.step_seconds),
            steps,
            version: version.cloned(),
            sample: sample / count as f64,
            rises,
            known,
            calls: Calls::new(suspects),
        })
    }
}

impl Inquiry {
    /// Where the stacks of a step that have these labels go, if they are wanted.
    pub fn sink(&mut self, start: i64, labels: &Labels) -> Option<&mut Calls> {
        let &(side, per_weight) = self.steps.get(&start)?;
        let is_other = |version: &Label| side == 1 && labels.get(&version.name) != Some(&version.value);
        if self.version.as_ref().is_some_and(is_other) {
            return None;
        }
        self.calls.begin(side, per_weight, labels);
        Some(&mut self.calls)
    }

    /// The function whose stacks changed most for their size is blamed first. Any other must have risen on the
    /// stacks that are left. So a slow leaf is blamed without its callers, and a function that is called more often
    /// without its callees.
    pub fn causes(mut self) -> Vec<Cause> {
        self.calls.return_to(0);
        let mut all = Cover::default();
        all.extend(&self.calls, |_, _| true);
        let mut rises = Vec::from_iter(self.rises.iter().map(|rise| (rise, self.path(rise.function))));
        let rank = |(rise, path): &(&Rise, Vec<FrameId>)| {
            let [before, after] = all.sum((rise.function, rise.is_total));
            // Of a chain of calls that all have the same stacks, the last does the work.
            let depth = path.len() + usize::from(!rise.is_total);
            (after - before).powi(2) / (before + after + self.sample) * (1.0 + depth as f64 / 200.0)
        };
        rises.sort_by(|a, b| rank(b).total_cmp(&rank(a)));

        let (mut blamed, mut moved, mut causes) = (Cover::default(), Cover::default(), Vec::<Cause>::new());
        self.known.iter().for_each(|&measure| blamed.add(&self.calls, measure));
        for (rise, path) in rises {
            let measure = (rise.function, rise.is_total);
            let [before, after] = all.sum(measure);
            let change = after - before;
            let covers = |cover: &Cover| gain(cover.sum(measure)) >= change.min(rise.rise) / 2.0;
            let is_known = self.known.iter().any(|known| known.0 == rise.function);
            // What is new under a function that was renamed has most likely been renamed with it.
            if change < rise.rise / 4.0
                || (covers(&blamed) && !is_known)
                || (before < change / 10.0 && covers(&moved))
                || causes.iter().any(|cause| cause.rise.function == rise.function)
            {
                continue;
            }
            let moved_cost =
                self.moved_between_calls(measure, change).max(self.moved_between_callers(measure, &all));
            if moved_cost > MOVED * change {
                moved.add(&self.calls, measure);
                continue;
            }
            blamed.add(&self.calls, measure);
            let label = rise.label.clone().or_else(|| self.label_with_rise(rise.function));
            causes.push(Cause { rise: rise.clone(), path, new_part: 1.0 - moved_cost / change, label });
            if causes.len() == MOST_CAUSES {
                break;
            }
        }
        causes
    }

    fn path(&self, function: FrameId) -> Vec<FrameId> {
        let paths = self.calls.paths.iter().filter(|(edge, _)| edge[1] == function);
        let rises = paths.map(|(edge, (_, path))| (gain(self.calls.edges[edge]), path));
        rises
            .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)))
            .map(|(_, path)| path.clone())
            .unwrap_or_default()
    }

    /// What its callers stopped spending elsewhere, as after a rename, or when a call is inlined or no longer is.
    fn moved_between_calls(&self, (function, is_total): Measure, change: f64) -> f64 {
        let edges = || self.calls.edges.iter();
        let callers = edges().filter(|(edge, pair)| edge[1] == function && gain(**pair) > change / 20.0);
        let mut callers: HashSet<FrameId> = callers.map(|(edge, _)| edge[0]).collect();
        callers.extend((!is_total).then_some(function));
        let beside = edges().filter(|(edge, _)| callers.contains(&edge[0]) && edge[1] != function);
        beside.map(|(edge, &pair)| self.plain_fall(pair, change, edge[1] == NO_FUNCTION)).sum()
    }

    /// What its callees stopped spending under other callers.
    fn moved_between_callers(&self, (function, is_total): Measure, all: &Cover) -> f64 {
        if !is_total {
            return 0.0;
        }
        let mut own = Cover::default();
        own.add(&self.calls, (function, true));
        let leaves = own.sums.iter().filter(|((_, is_total), pair)| !is_total && gain(**pair) > 0.0);
        let moved = |(&leaf, &inside): (&Measure, &Pair)| {
            let outside = [0, 1].map(|side| all.sum(leaf)[side] - inside[side]);
            self.plain_fall(outside, gain(inside), true).min(gain(inside))
        };
        leaves.map(moved).sum()
    }

    /// A fall that noise does not explain and that may have become `rise`; or else zero. With `may_be_part`, a small
    /// part of a large cost counts too if it is about the size of the rise.
    fn plain_fall(&self, [before, after]: Pair, rise: f64, may_be_part: bool) -> f64 {
        let fall = before - after;
        let is_plain = fall > 0.9 * before
            || (fall > 0.25 * before && fall < 3.0 * rise)
            || (may_be_part && fall > 0.08 * before && (0.6..1.6).contains(&(fall / rise)));
        if is_plain && fall > 4.0 * (self.sample * before).sqrt() { fall } else { 0.0 }
    }

    /// One that has nearly all of the function's rise, and not most of the service.
    fn label_with_rise(&self, function: FrameId) -> Option<Label> {
        // The rise, and the cost afterwards.
        let (mut all, mut by_label) = ([0.0; 2], BTreeMap::<(&String, &String), [f64; 2]>::new());
        for (labels, sets) in &self.calls.cohorts {
            let holding = sets.iter().filter(|(set, _)| self.calls.members(**set).any(|it| it == function));
            let own = [holding.map(|(_, &pair)| gain(pair)).sum(), sets.values().map(|pair| pair[1]).sum()];
            add(&mut all, own);
            labels.iter().for_each(|label| add(by_label.entry(label).or_default(), own));
        }
        by_label.retain(|(name, _), [rise, cost]| {
            *name != VERSION_LABEL && *rise >= 0.9 * all[0] && *cost <= 0.75 * all[1]
        });
        let ((name, value), _) = by_label.into_iter().min_by(|a, b| a.1[1].total_cmp(&b.1[1]))?;
        Some(Label { name: name.clone(), value: value.clone() })
    }
}

/// Some of the stacks, and what each measure has in them.
#[derive(Default)]
struct Cover {
    leaves: HashSet<(usize, FrameId)>,
    sums: HashMap<Measure, Pair>,
}

impl Cover {
    fn sum(&self, measure: Measure) -> Pair {
        self.sums.get(&measure).copied().unwrap_or_default()
    }

    fn add(&mut self, calls: &Calls, (function, is_total): Measure) {
        let mut holds = vec![false; calls.sets.len()];
        for (set, &(rest, last)) in calls.sets.iter().enumerate() {
            holds[set] = holds[rest] || last == function;
        }
        self.extend(calls, |set, leaf| if is_total { holds[set] } else { leaf == function });
    }

    fn extend(&mut self, calls: &Calls, is_wanted: impl Fn(usize, FrameId) -> bool) {
        for (&(set, leaf), &pair) in &calls.leaves {
            if is_wanted(set, leaf) && self.leaves.insert((set, leaf)) {
                for measure in calls.members(set).map(|function| (function, true)).chain([(leaf, false)]) {
                    add(self.sums.entry(measure).or_default(), pair);
                }
            }
        }
    }
}

fn gain([before, after]: Pair) -> f64 {
    after - before
}

fn add(sum: &mut Pair, pair: Pair) {
    *sum = [sum[0] + pair[0], sum[1] + pair[1]];
}
