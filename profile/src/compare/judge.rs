use std::sync::Arc;

use super::contrast::{Contrast, Excess, Periods};
use super::evidence::Evidence;
use super::headline::Findings;
use super::measures::Measures;
use super::quantity::{Quantity, is_jit_compiler};
use super::rows::RowWriter;
use super::total::total_noise;
use super::{
    BASE, CommonCause, CommonChange, FunctionVerdict, Load, Options, PerRequest, Report, Scales, Scope, Side,
    TARGET, Verdict, caveats, wording,
};
use crate::FrameKind;

/// The level at which the one change that all functions share is tested.
const COMMON_LEVEL: f64 = 0.01;

/// A brief side is warming up if its JIT compiler has this much more of it than of the other side.
const WARM_UP_SHARE: f64 = 0.02;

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
    let (sides, quantity) = ([base, target], Quantity::of(&options.profile_type));
    let totals = sides.map(|side| side.stacks.total());
    let weights = totals.map(|total| total.weight as f64);
    let ratio = |[base, target]: [f64; 2]| if base > 0.0 && target > 0.0 { target / base } else { 1.0 };
    let absolute = ratio(sides.map(|side| side.exposure));
    let mut comparison = Comparison {
        report: Report { cost_unit: options.cost_unit.clone(), ..Report::default() },
        scales: Scales { adjusted: absolute, share: ratio(weights), absolute },
        periods: Periods::new(sides, totals, &options.profile_type),
        typical_excess: Excess::default(),
        renamed_threads: Vec::new(),
    };
    if weights.contains(&0.0) {
        comparison.report.sentence = wording::no_data(sides, options);
        return comparison;
    }

    let load = options.load_in_effect();
    let neutral = match load {
        Load::Requests { base, target } => ratio([base, target]),
        Load::Estimate | Load::Equal | Load::Runs => absolute,
    };
    let evidence = Evidence::new(sides, comparison.periods, neutral, quantity);
    let is_counted = matches!(load, Load::Requests { .. });
    // With request counts, the load's ups and downs are accounted for, and so are no noise.
    let load_noise = if is_counted { evidence.noise.assumed } else { evidence.noise.load };
    let common = common_change(&evidence, neutral, load_noise, load);
    let (scale, load_noise) = match load {
        _ if !quantity.follows_traffic() => (neutral, Excess::default()),
        Load::Estimate => (evidence.common.scale, Excess::default()),
        _ => (neutral, load_noise),
    };
    let rows = RowWriter { evidence: &evidence, sides, options, scale, load_noise }.rows();
    let headline = Findings {
        evidence: &evidence,
        rows: &rows,
        direct: direct_contrast(&evidence, sides, neutral, is_counted),
        adjusted: evidence.whole_contrast(Measures::SERVICE),
        common,
        load,
        tolerance: options.tolerance_percent,
        is_unreplicated: sides.iter().any(|side| side.is_unreplicated()),
        is_warming_up: [BASE, TARGET].map(|side| options.is_brief[side] && compiles_more(&evidence, side)),
    }
    .headline();

    let report = &mut comparison.report;
    report.verdict = headline.verdict(options.tolerance_percent);
    report.change_percent = Some(headline.percent);
    report.change = Some(headline.percent.map(|it| it / 100.0 * headline.expected * target.cost_per_weight));
    report.common = Some(common);
    report.instance_change_percent = Some(percent(weights[TARGET] / (absolute * weights[BASE])));
    report.detectable_percent = Some(100.0 * detectable(&evidence) / (evidence.common.scale * weights[BASE]));
    if let Load::Requests { base, target } = load {
        let (base, target) = (weights[BASE] / base, weights[TARGET] / target);
        report.per_request = Some(PerRequest { base, target, change_percent: percent(target / base) });
    }
    report.functions = rows.functions;
    if matches!(report.verdict, Verdict::Regressed | Verdict::Improved) {
        report.blamed_percent = headline.percent.value;
        follow_verdict(report, common);
    }
    report.sentence = wording::sentence(report, headline.reason, evidence.common.voters, options);
    report.caveats = caveats::caveats(report, &evidence, sides, options);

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

/// The common factor against `neutral`.
fn common_change(evidence: &Evidence, neutral: f64, load_noise: Excess, load: Load) -> CommonChange {
    let mut contrast =
        evidence.periods.contrast(evidence.sums.service, neutral, load_noise + evidence.common.doubt);
    contrast.target = contrast.expected * evidence.common.scale / neutral;
    CommonChange {
        change_percent: contrast.percent_estimate().expect("the base has weight"),
        significant: contrast.is_significant(COMMON_LEVEL),
        cause: if load == Load::Estimate { CommonCause::Unknown } else { CommonCause::Code },
    }
}

/// The totals, with nothing taken for traffic.
fn direct_contrast(evidence: &Evidence, sides: [&Side; 2], neutral: f64, is_counted: bool) -> Contrast {
    let mut noise = total_noise(sides, evidence.periods, evidence.quantity, is_counted)
        + evidence.common.scatter.times(evidence.measures.concentration);
    if is_counted {
        // A periodic job is noise that no count accounts for.
        noise = noise + evidence.noise.measures[Measures::SERVICE];
    }
    evidence.periods.negligible().contrast(evidence.sums.service, neutral, noise)
}

fn compiles_more(evidence: &Evidence, side: usize) -> bool {
    let (joint, sums) = evidence.recorded();
    let share = |side: usize| {
        let compilers = joint.functions.iter().zip(&sums.total).filter(|(frame, _)| is_jit_compiler(frame));
        let weight = compilers.map(|(_, total)| total.amounts[side].weight).max().unwrap_or(0);
        weight as f64 / sums.service[side].weight as f64
    };
    let (own, other) = (share(side), share(1 - side));
    own > other + WARM_UP_SHARE && own > 2.0 * other
}

/// Puts the changes that went the verdict's way first. If everything changed under a known load, so did each
/// function that went along.
fn follow_verdict(report: &mut Report, common: CommonChange) {
    let direction = report.blamed_percent;
    report.functions.sort_by_key(|it| !(it.significant && it.change.value * direction > 0.0));
    if common.significant && common.cause == CommonCause::Code {
        for function in report.functions.iter_mut().filter(|it| it.verdict == FunctionVerdict::Inconclusive) {
            if function.change_percent.is_some_and(|it| it.value * direction > 0.0 && !it.contains(0.0)) {
                function.verdict = FunctionVerdict::of_change(direction);
            }
        }
    }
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
