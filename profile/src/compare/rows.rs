//! The list of functions in a report.

use super::blame::{self, Blamed};
use super::contrast::{Contrast, Excess};
use super::evidence::Evidence;
use super::joint::Pair;
use super::paths::telling_calls;
use super::quantity::Quantity;
use super::sums::Figure;
use super::{BASE, FunctionChange, FunctionVerdict, Options, Presence, Scope, Side, TARGET};
use crate::{FrameId, FrameKind};

pub(super) struct Rows {
    pub functions: Vec<FunctionChange>,
    /// The sum of the significant changes, in weight, and its variance.
    pub net: f64,
    pub net_variance: f64,
    /// What the functions that changed were expected to weigh.
    pub expected: f64,
}

pub(super) struct RowWriter<'a> {
    pub evidence: &'a Evidence<'a>,
    pub sides: [&'a Side; 2],
    pub options: &'a Options,
    /// Brings base weights to the target's load. It is the common factor only where that is taken for traffic.
    pub scale: f64,
    /// Of the common factor around `scale`, where they are not the same.
    pub load_noise: Excess,
}

impl RowWriter<'_> {
    pub fn rows(&self) -> Rows {
        let measures = &self.evidence.measures;
        let mut blamed = blame::blame(self.evidence);
        // When most functions slow down under a known load, the others have not improved.
        blamed.retain(|&Blamed { measure, figure }| {
            let shown = self.evidence.contrast_at(self.scale, Some(measure), figure);
            shown.change() * self.evidence.contrast(measure, figure).change() > 0.0
                && shown.is_significant(self.evidence.level())
                && shown.with_excess(self.load_noise).is_significant(0.05)
        });
        let mut found = self.measured_rows(blamed.iter().map(|it| (it.measure, it.figure)));
        found.sort_by(|a, b| b.1.change().abs().total_cmp(&a.1.change().abs()));
        // A thread that waits longer in a callee has less of its life left for the caller. That is no inlining.
        if self.evidence.quantity != Quantity::Wall {
            pair_off_inlining(&mut found);
        }

        let mut rows = Rows { functions: Vec::new(), net: 0.0, net_variance: 0.0, expected: 0.0 };
        let mut moved = self.moved_rows();
        let is_unreplicated = self.sides.iter().any(|side| side.is_unreplicated());
        for (mut row, contrast) in found {
            if row.verdict == FunctionVerdict::Moved {
                moved.push(row);
                continue;
            }
            row.significant = true;
            row.verdict = if is_unreplicated {
                FunctionVerdict::Inconclusive
            } else {
                FunctionVerdict::of_change(contrast.change())
            };
            rows.net += contrast.change();
            rows.net_variance += contrast.change_variance();
            rows.expected += contrast.expected;
            rows.functions.push(row);
        }
        moved.sort_by(|a, b| b.change.value.abs().total_cmp(&a.change.value.abs()));
        rows.functions.append(&mut moved);

        // What is significant but not blamed is part of a row above.
        let mut others: Vec<usize> = (0..measures.list.len())
            .filter(|&index| measures.list[index].scope == Scope::Own)
            .filter(|&index| {
                blamed.iter().all(|b| measures.list[b.measure].function != measures.list[index].function)
            })
            .filter(|&index| {
                blamed.is_empty()
                    || !self.evidence.whole_contrast(index).is_significant(self.evidence.level())
            })
            .collect();
        let size = |&index: &usize| self.contrast(Some(index), measures.list[index].figure).change().abs();
        others.sort_by(|a, b| size(b).total_cmp(&size(a)));
        others.truncate(self.options.limit.saturating_sub(rows.functions.len()));
        let others = self.measured_rows(others.into_iter().map(|index| (index, measures.list[index].figure)));
        let callers = rows.functions.iter().filter(|it| it.significant && it.scope == Scope::Total);
        let callers = Vec::from_iter(callers.map(|it| it.name.clone()));
        let went_along = |row: &FunctionChange| {
            row.change_percent.is_none_or(|percent| !percent.contains(0.0))
                && row.path.iter().any(|name| callers.contains(name))
        };
        rows.functions.extend(others.into_iter().map(|(row, _)| row).filter(|row| !went_along(row)));
        rows
    }

    fn contrast(&self, measure: Option<usize>, figure: Figure) -> Contrast {
        self.evidence.contrast_at(self.scale, measure, figure).with_excess(self.load_noise)
    }

    /// Takes measures, each with some or all of its amounts.
    fn measured_rows(&self, parts: impl Iterator<Item = (usize, Figure)>) -> Vec<(FunctionChange, Contrast)> {
        let Evidence { measures, joint, .. } = self.evidence;
        let (wanted, figures): (Vec<usize>, Vec<Figure>) = parts.unzip();
        let calls = telling_calls(self.evidence, &wanted);
        (wanted.into_iter().zip(figures).zip(calls))
            .map(|((measure, figure), call)| {
                let (measured, contrast) = (measures.list[measure], self.contrast(Some(measure), figure));
                (
                    self.row(measured.function, measured.scope, figure.amounts, contrast, joint.path(call)),
                    contrast,
                )
            })
            .collect()
    }

    fn moved_rows(&self) -> Vec<FunctionChange> {
        let (joint, sums) = self.evidence.recorded();
        let moves = self.evidence.moves.iter();
        let moves = moves.filter(|moved| joint.functions[moved.function.index()].kind != FrameKind::Thread);
        moves
            .filter_map(|moved| {
                let total = sums.total[moved.function.index()];
                let contrast = self.contrast(None, total);
                // A function of three samples comes and goes by chance.
                contrast.is_significant(self.evidence.level()).then(|| FunctionChange {
                    verdict: FunctionVerdict::Moved,
                    presence: moved.presence,
                    counterpart: (moved.counterpart != FrameId(0))
                        .then(|| joint.functions[moved.counterpart.index()].name.to_string()),
                    ..self.row(moved.function, Scope::Total, total.amounts, contrast, joint.path(moved.node))
                })
            })
            .collect()
    }

    fn row(
        &self,
        function: FrameId,
        scope: Scope,
        amounts: Pair,
        contrast: Contrast,
        path: Vec<String>,
    ) -> FunctionChange {
        let (joint, sums) = self.evidence.recorded();
        let frame = &joint.functions[function.index()];
        let cost = |weight: f64| weight * self.sides[TARGET].cost_per_weight;
        let service = self.scale * sums.service[BASE].weight as f64;
        let change = contrast.change_estimate();
        let change_percent = contrast.percent_estimate();
        // Unchanged means known to twice the tolerance in itself, or to a tenth of it as part of the service.
        let tolerance = self.options.tolerance_percent;
        let is_settled = change.contains(0.0)
            && (change_percent.is_some_and(|percent| percent.is_within(2.0 * tolerance))
                || change.is_within(service * tolerance / 1000.0));
        let former =
            self.evidence.moves.iter().find(|moved| moved.is_rename && moved.counterpart == function);
        let samples =
            |side: usize| amounts[side].known_samples().map(|samples| samples.try_into().unwrap_or(u64::MAX));
        FunctionChange {
            name: frame.name.to_string(),
            module: frame.module.to_string(),
            shares_name: !joint.shape.frame(function).module.is_empty(),
            kind: frame.kind,
            verdict: if is_settled { FunctionVerdict::Unchanged } else { FunctionVerdict::Inconclusive },
            significant: false,
            scope,
            presence: match sums.total[function.index()].amounts.map(|amount| amount.weight) {
                [0, _] => Presence::New,
                [_, 0] => Presence::Gone,
                _ => Presence::Both,
            },
            base: amounts[BASE].weight as f64 * self.sides[BASE].cost_per_weight,
            expected: cost(contrast.expected),
            target: cost(contrast.target),
            change: change.map(cost),
            change_percent,
            service_percent: 100.0 * contrast.change() / service,
            base_samples: samples(BASE),
            target_samples: samples(TARGET),
            counterpart: former.map(|moved| joint.functions[moved.function.index()].name.to_string()),
            path,
        }
    }
}

/// Marks as moved a function and its direct caller whose changes cancel, as when a compiler inlines
/// some of the calls.
fn pair_off_inlining(found: &mut [(FunctionChange, Contrast)]) {
    for callee in 0..found.len() {
        let (row, contrast) = &found[callee];
        let Some(caller_name) = row.path.iter().nth_back(1).filter(|_| row.verdict != FunctionVerdict::Moved)
        else {
            continue;
        };
        let caller = found.iter().position(|(other, offset)| {
            let rest = (contrast.change() + offset.change()).abs();
            other.name == *caller_name
                && other.verdict != FunctionVerdict::Moved
                && rest < contrast.change().abs().min(offset.change().abs()) / 2.0
                && rest.powi(2) < 9.0 * (contrast.change_variance() + offset.change_variance())
        });
        for (one, other) in caller.into_iter().flat_map(|caller| [(callee, caller), (caller, callee)]) {
            found[one].0.verdict = FunctionVerdict::Moved;
            found[one].0.counterpart = Some(found[other].0.name.clone());
        }
    }
}
