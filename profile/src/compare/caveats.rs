//! What limits a verdict, in words.

use super::evidence::Evidence;
use super::noise::shared_part;
use super::quantity::Quantity;
use super::wording::{more_or_less, size_text, version_text};
use super::{
    BASE, CommonCause, FunctionChange, FunctionVerdict, Load, Options, Report, Side, TARGET, Verdict,
};

/// A cost within this of a whole core is that of a thread which never rests.
const BUSY_MARGIN: f64 = 0.03;

pub(super) fn caveats(
    report: &Report,
    evidence: &Evidence,
    sides: [&Side; 2],
    options: &Options,
) -> Vec<String> {
    let (mut caveats, quantity) = (Vec::new(), evidence.quantity);
    let is_alone = sides.iter().all(|side| side.instance_count < 2);
    if is_alone && shared_part(sides.map(|side| &side.instances[..])) == 0.0 {
        caveats.push(
            "Each side ran on one instance of its own, so how much instances differ is assumed, not measured."
                .to_owned(),
        );
    }
    let is_uncounted = |&side: &usize| sides[side].stacks.total().known_samples().is_none();
    let uncounted = match Vec::from_iter([BASE, TARGET].into_iter().filter(is_uncounted))[..] {
        [] => None,
        [side] => Some(format!("The profiles of {} have", version_text(options, side))),
        _ => Some("The profiles have".to_owned()),
    };
    // Heap and lock profiles seldom have counts, and nothing can be done about it.
    if let Some(subject) = uncounted.filter(|_| quantity == Quantity::Work) {
        caveats.push(format!(
            "{subject} no sample counts, so the margin of error is a guess. If their numbers are samples, \
             upload them with --rate to get a real one."
        ));
    }
    let is_busy =
        |side: &&Side| (side.stacks.total().weight as f64 * side.cost_per_weight - 1.0).abs() < BUSY_MARGIN;
    if matches!(options.load, Load::Equal | Load::Estimate)
        && options.cost_unit == "cores"
        && is_alone
        && sides.iter().all(is_busy)
    {
        caveats.push(
            "Both sides kept one core busy. If the program runs as fast as it can, slower code costs no more a \
             second: compare runs, or give request counts."
                .to_owned(),
        );
    }
    if matches!(options.load, Load::Requests { .. }) && quantity == Quantity::Snapshot {
        caveats.push("Snapshots are compared per instance, so the request counts were not used.".to_owned());
    }
    let scatter = 100.0 * evidence.common.scatter.variance.sqrt();
    if scatter >= 5.0 {
        caveats.push(format!(
            "Most functions differ by about {} more than their noise explains, as when the mix of requests shifts. \
             The intervals allow for that.",
            size_text(scatter),
        ));
    }
    if options.load == Load::Estimate && quantity.follows_traffic() {
        caveats.extend(about_traffic(report, evidence.common.voters));
    }
    caveats
}

fn about_traffic(report: &Report, voters: usize) -> Vec<String> {
    if voters < 3 {
        return vec!["Too few functions agree to tell a change in traffic from a change in code.".to_owned()];
    }
    let open = report.common.filter(|common| common.significant && common.cause == CommonCause::Unknown);
    let Some(common) = open.map(|common| common.change_percent.value) else { return Vec::new() };
    let mut caveats = Vec::new();
    if report.verdict != Verdict::Inconclusive || common < 0.0 {
        caveats.push(format!(
            "Most functions cost about {} {} per instance. That is taken for traffic, but a change in the speed \
             of everything looks the same; request counts would tell which.",
            size_text(common),
            more_or_less(common),
        ));
    }
    let is_steady = |function: &&FunctionChange| {
        let per_instance = |percent: f64| (100.0 + percent) * (100.0 + common) / 100.0 - 100.0;
        matches!(function.verdict, FunctionVerdict::Regressed | FunctionVerdict::Improved)
            && function.change_percent.is_some_and(|percent| percent.map(per_instance).contains(0.0))
    };
    caveats.extend(report.functions.iter().find(is_steady).map(|function| {
        format!(
            "{} costs as much per instance as before. If its work does not follow traffic, it has not changed.",
            function.label(),
        )
    }));
    caveats
}
