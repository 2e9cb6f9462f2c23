use std::sync::Arc;

use super::contrast::{Excess, Periods};
use super::evidence::Evidence;
use super::measures::Measures;
use super::rows::{RowWriter, Rows};
use super::wording::{self, Reason};
use super::{
    BASE, CommonCause, CommonChange, Load, MATERIAL_SHARE, Options, PerRequest, Report, Scales, Scope, Side,
    TARGET, Verdict,
};
use crate::FrameKind;

/// The level at which the one change that all functions share is tested.
const COMMON_LEVEL: f64 = 0.01;

/// A report, and what it takes to draw the two sides as one tree.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub report: Report,
    pub scales: Scales,
    pub(super) periods: Periods,
    pub(super) typical_excess: Excess,
    /// The base's name of a thread, and the target's.
    pub(super) renamed_threads: Vec<[Arc<str>; 2]>,
}

pub fn compare(base: &Side, target: &Side, options: &Options) -> Comparison {
    let sides = [base, target];
    let totals = sides.map(|side| side.stacks.total());
    let weights = totals.map(|total| total.weight as f64);
    let ratio = |[base, target]: [f64; 2]| if base > 0.0 && target > 0.0 { target / base } else { 1.0 };
    let absolute = ratio(sides.map(|side| side.exposure));
    let mut comparison = Comparison {
        report: Report { cost_unit: options.cost_unit.clone(), ..Report::default() },
        scales: Scales { adjusted: absolute, share: ratio(weights), absolute },
        periods: Periods::new(sides, totals),
        typical_excess: Excess::default(),
        renamed_threads: Vec::new(),
    };
    if weights.contains(&0.0) {
        comparison.report.sentence = wording::no_data(weights.map(|weight| weight == 0.0), options);
        return comparison;
    }

    let neutral = match options.load {
        Load::Requests { base, target } => ratio([base, target]),
        Load::Estimate | Load::Equal => absolute,
    };
    let evidence = Evidence::new(sides, comparison.periods, neutral);
    let (common, load_doubt) = common_change(&evidence, neutral, options.load);
    let is_slowdown = common.significant && common.cause == CommonCause::Code;
    let scale = if is_slowdown { neutral } else { evidence.common.scale };
    let rows = RowWriter { evidence: &evidence, sides, options, scale }.rows();
    let excess =
        evidence.excess(Some(Measures::SERVICE)) + if is_slowdown { load_doubt } else { Excess::default() };
    let service = evidence.periods.contrast(evidence.sums.service, scale, excess);

    let report = &mut comparison.report;
    report.common = Some(common);
    report.change = Some(service.change_estimate().map(|weight| weight * target.cost_per_weight));
    report.change_percent = service.percent_estimate();
    report.instance_change_percent = Some(percent(weights[TARGET] / (absolute * weights[BASE])));
    report.detectable_percent = Some(100.0 * detectable(&evidence) / (evidence.common.scale * weights[BASE]));
    if let Load::Requests { base, target } = options.load {
        let (base, target) = (weights[BASE] / base, weights[TARGET] / target);
        report.per_request = Some(PerRequest { base, target, change_percent: percent(target / base) });
    }
    let Rows { functions, net, net_variance } = rows;
    report.functions = functions;

    let is_material = |weight: f64| weight.abs() >= MATERIAL_SHARE * service.expected;
    let (reason, blamed) = if sides.iter().any(|side| side.is_unreplicated()) {
        (Reason::Unreplicated, net)
    } else if is_slowdown && service.is_significant(0.05) {
        (Reason::Everything, service.change())
    } else if is_slowdown
        && common.change_percent.value / 100.0 * service.expected / net < -0.5
        && is_material(net)
    {
        // What all functions share makes up for half or more of what the blamed ones did.
        (Reason::Offset, service.change())
    } else if net.powi(2) > 4.0 * net_variance && is_material(net) {
        (Reason::Functions, net)
    } else if service.is_significant(evidence.level()) && is_material(service.change()) {
        (Reason::Diffuse, service.change())
    } else {
        (Reason::Nothing, net)
    };
    report.blamed_percent = 100.0 * blamed / service.expected;
    let (verdict, reason) = verdict(report, reason, options.tolerance_percent);
    report.verdict = verdict;
    report.sentence = wording::sentence(report, reason, options);
    report.caveats = wording::caveats(report, &evidence, sides, options);

    comparison.scales.adjusted = scale;
    comparison.typical_excess = evidence.excess(None);
    comparison.renamed_threads = (evidence.moves.iter().filter(|moved| moved.is_rename))
        .map(|moved| {
            [moved.function, moved.counterpart].map(|function| &evidence.joint.functions[function.index()])
        })
        .filter(|frames| frames[BASE].kind == FrameKind::Thread)
        .map(|frames| frames.map(|frame| frame.name.clone()))
        .collect();
    comparison
}

fn percent(ratio: f64) -> f64 {
    100.0 * (ratio - 1.0)
}

/// The common factor against `neutral`, and the noise in that beyond the factor's own.
fn common_change(evidence: &Evidence, neutral: f64, load: Load) -> (CommonChange, Excess) {
    // With request counts, the load's ups and downs are accounted for, and so are no noise.
    let doubt =
        if matches!(load, Load::Requests { .. }) { evidence.noise.assumed } else { evidence.noise.load };
    let mut contrast =
        evidence.periods.contrast(evidence.sums.service, neutral, doubt + evidence.common.doubt);
    contrast.target = contrast.expected * evidence.common.scale / neutral;
    let change = CommonChange {
        change_percent: contrast.percent_estimate().expect("the base has weight"),
        significant: contrast.is_significant(COMMON_LEVEL),
        cause: if load == Load::Estimate { CommonCause::Unknown } else { CommonCause::Code },
    };
    (change, doubt)
}

/// The weight by which the noisiest function would have to change to be found.
fn detectable(evidence: &Evidence) -> f64 {
    let measures = evidence.measures.list.iter().enumerate();
    let mut contrasts: Vec<_> = (measures
        .filter(|(index, measure)| *index == Measures::SERVICE || measure.scope == Scope::Own))
    .map(|(index, _)| evidence.whole_contrast(index))
    .collect();
    // Quantiles are costly, and the answer is among the few with the most variance.
    contrasts.sort_by(|a, b| b.change_variance().total_cmp(&a.change_variance()));
    contrasts.iter().take(5).map(|contrast| contrast.detectable(evidence.level())).fold(0.0, f64::max)
}

fn verdict(report: &Report, reason: Reason, tolerance: f64) -> (Verdict, Reason) {
    // A rise of everything may be traffic or a slowdown, so it is never waved through.
    let has_open_rise = report.common.is_some_and(|common| common.change_percent.value > tolerance);
    // When most functions slow down, the rest seem to improve while they cost what they did.
    let really_fell = || {
        let load = 1.0 + report.common.map_or(0.0, |common| common.change_percent.value) / 100.0;
        let found = report.functions.iter().filter(|function| function.significant);
        found
            .filter_map(|function| function.change_percent?.high)
            .any(|high| (1.0 + high / 100.0) * load < 0.95)
    };
    let is_settled = report.change_percent.is_some_and(|change| change.is_within(tolerance));
    let direction = Verdict::of_change(report.blamed_percent);
    match reason {
        Reason::Unreplicated => (Verdict::Inconclusive, reason),
        Reason::Everything => (direction, reason),
        Reason::Offset => (if is_settled { Verdict::Unchanged } else { Verdict::Inconclusive }, reason),
        Reason::Functions | Reason::Diffuse
            if direction == Verdict::Regressed || !has_open_rise || really_fell() =>
        {
            (direction, reason)
        }
        // Thin data is the likelier cause of a rise that is not significant.
        Reason::Nothing if !is_settled && !report.common.is_some_and(|common| common.significant) => {
            (Verdict::Inconclusive, reason)
        }
        _ if has_open_rise => (Verdict::Inconclusive, Reason::OpenRise),
        _ if is_settled => (Verdict::Unchanged, reason),
        _ => (Verdict::Inconclusive, reason),
    }
}
