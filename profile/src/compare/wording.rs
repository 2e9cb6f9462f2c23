//! A report in words.

use super::evidence::Evidence;
use super::{
    BASE, CommonCause, Estimate, FunctionChange, FunctionVerdict, Load, Options, Presence, Report, Side,
    TARGET, Verdict,
};

/// What a verdict rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// A side is one profile.
    Unreplicated,
    /// All functions changed alike under a known load.
    Everything,
    /// All functions rose alike, and the load is unknown.
    OpenRise,
    /// Under a known load, some functions changed one way and all others the other.
    Offset,
    Functions,
    /// The total changed, but no one function did.
    Diffuse,
    Nothing,
}

/// Three significant digits: `0.0312 cores`, `1.24 M bytes/s`.
pub fn cost_text(cost: f64, unit: &str) -> String {
    let prefixes = [(1e12, "T "), (1e9, "G "), (1e6, "M "), (1e4, "k ")];
    let (number, prefix) = match prefixes.into_iter().find(|&(size, _)| cost.abs() >= size) {
        Some((_, "k ")) => (cost / 1e3, "k "),
        Some((size, prefix)) => (cost / size, prefix),
        None => (cost, ""),
    };
    let decimals = if number == 0.0 { 0.0 } else { (2.0 - number.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{number:.*} {prefix}{unit}", decimals as usize).trim_end().to_owned()
}

/// With its sign: `+25%`, `-0.4%`.
pub fn percent_text(percent: f64) -> String {
    format!("{}{}", if percent < 0.0 { '-' } else { '+' }, size_text(percent))
}

fn size_text(percent: f64) -> String {
    format!("{:.*}%", usize::from(percent.abs() < 9.95), percent.abs())
}

/// `+12% to +40%`.
pub fn interval_text(percent: Estimate) -> String {
    let low = percent_text(percent.low.unwrap_or(-100.0));
    percent.high.map_or_else(|| format!("at least {low}"), |high| format!("{low} to {}", percent_text(high)))
}

fn more_or_less(change: f64) -> &'static str {
    if change > 0.0 { "more" } else { "less" }
}

pub(super) fn no_data(is_empty: [bool; 2], options: &Options) -> String {
    match (is_empty, &options.names) {
        ([true, true], [base, target]) => {
            format!("Inconclusive: there is no data for {base} or for {target}.")
        }
        ([true, _], [name, _]) | (_, [_, name]) => format!("Inconclusive: there is no data for {name}."),
    }
}

pub(super) fn sentence(report: &Report, reason: Reason, options: &Options) -> String {
    let [base, target] = &options.names;
    let found: Vec<&FunctionChange> =
        report.functions.iter().filter(|function| function.significant).collect();
    let main = found.iter().find(|function| function.change.value * report.blamed_percent > 0.0);
    let main = main.map(|function| function_clause(function, &report.cost_unit));
    let common = report.common.map_or(0.0, |common| common.change_percent.value);
    let everything = format!("every function costs about {} {}", size_text(common), more_or_less(common));
    let overall = format!("{} {}", size_text(report.blamed_percent), more_or_less(report.blamed_percent));
    let interval = report.change_percent.map(interval_text).unwrap_or_default();
    let detectable = size_text(report.detectable_percent.unwrap_or(100.0));
    let body = match reason {
        Reason::Unreplicated => format!(
            "one profile cannot show how much profiles vary by themselves. {}",
            main.map_or_else(
                || format!("No difference stands out; one below {detectable} of the total would not."),
                |main| format!("What stands out is that {main}."),
            ),
        ),
        Reason::Everything => {
            format!("{target} costs {overall} than {base} for the same load ({interval}): {everything}.")
        }
        Reason::OpenRise => format!(
            "{everything} per instance in {target} than in {base} ({}). That is more traffic or a slowdown of \
             everything; request counts would tell which.",
            report.common.map(|common| interval_text(common.change_percent)).unwrap_or_default(),
        ),
        Reason::Offset => format!(
            "{target} does not clearly differ from {base} for the same load ({interval}): {}, while the rest costs \
             about {} {}.",
            (found.iter().find(|function| function.change.value * common < 0.0)).map_or_else(
                || "some functions changed".to_owned(),
                |it| function_clause(it, &report.cost_unit)
            ),
            size_text(common),
            more_or_less(common),
        ),
        Reason::Functions => {
            let others = match found.len() - 1 {
                0 => String::new(),
                1 => " One other function changed.".to_owned(),
                others => format!(" {others} other functions changed."),
            };
            let whole =
                report.change_percent.filter(|whole| (whole.value - report.blamed_percent).abs() >= 2.0);
            let whole = whole
                .map(|whole| format!(" With the noise in the rest, it is {}.", percent_text(whole.value)));
            format!(
                "{target} costs {overall} than {base} for the same load: {}.{others}{}",
                main.unwrap_or_default(),
                whole.unwrap_or_default()
            )
        }
        Reason::Diffuse => {
            format!(
                "{target} costs {overall} than {base} for the same load ({interval}), spread over many functions."
            )
        }
        Reason::Nothing => {
            let finding = match found.len() {
                0 => format!("no function differs beyond noise between {base} and {target}"),
                count => {
                    format!("{count} functions differ between {base} and {target}, but their changes cancel")
                }
            };
            format!(
                "{finding} (in all, {interval}). A change of {detectable} of the service's cost would have shown."
            )
        }
    };
    let risen = report.instance_change_percent.filter(|&risen| risen > options.tolerance_percent);
    let despite = match (report.verdict, risen, options.load) {
        (Verdict::Improved, Some(risen), Load::Estimate) => {
            format!(" An instance still costs {} more, which is taken for traffic.", size_text(risen))
        }
        _ => String::new(),
    };
    let (initial, rest) = report.verdict.name().split_at(1);
    format!("{}{rest}: {body}{despite}", initial.to_uppercase())
}

fn function_clause(function: &FunctionChange, unit: &str) -> String {
    let (name, cost) = (&function.name, cost_text(function.change.value.abs(), unit));
    match (function.presence, function.change_percent, &function.counterpart) {
        (Presence::Gone, ..) => format!("{name} is gone, which saves {cost}"),
        (Presence::New, None, _) => format!("{name} is new and costs {cost}"),
        (_, None, _) => format!("{name} had no cost of its own, and now has {cost}"),
        (_, Some(percent), former) => format!(
            "{name} costs {cost} {}{} ({}; 95% interval {})",
            more_or_less(percent.value),
            former.as_ref().map(|former| format!(" than {former}, which it replaces")).unwrap_or_default(),
            percent_text(percent.value),
            interval_text(percent),
        ),
    }
}

pub(super) fn caveats(
    report: &Report,
    evidence: &Evidence,
    sides: [&Side; 2],
    options: &Options,
) -> Vec<String> {
    let mut caveats = Vec::new();
    if sides.iter().all(|side| side.instances.len() < 2) {
        caveats.push(
            "With one instance a side, how much instances differ is assumed (5% a function), not measured."
                .to_owned(),
        );
    }
    for side in
        [BASE, TARGET].into_iter().filter(|&side| sides[side].stacks.total().known_samples().is_none())
    {
        caveats.push(format!(
            "Samples were not counted in {}, so its lightest stack is taken for one. If its numbers are \
             counts of samples, upload it with their rate.",
            options.names[side]
        ));
    }
    if evidence.common.voters < 3 {
        caveats.push("Too few functions agree to tell a change in traffic from a change in code.".to_owned());
    }
    let scatter = 100.0 * evidence.common.scatter.variance.sqrt();
    if scatter >= 5.0 {
        caveats.push(format!(
            "Most functions differ by about {} more than their noise explains, as when the mix of requests shifts. \
             The intervals allow for that.",
            size_text(scatter),
        ));
    }
    let open = report.common.filter(|common| common.significant && common.cause == CommonCause::Unknown);
    if let Some(common) = open.map(|common| common.change_percent.value) {
        if report.verdict != Verdict::Inconclusive || common < 0.0 {
            caveats.push(format!(
                "Every function costs about {} {} per instance. That is taken for traffic, but a change in the speed \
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
        if let Some(function) = report.functions.iter().find(is_steady) {
            caveats.push(format!(
                "{} costs as much per instance as before. If its work does not follow traffic, it has not changed.",
                function.name,
            ));
        }
    }
    caveats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_keep_three_digits() {
        let costs = [0.0, 0.031_24, -1.5, 1234.0, 56_700.0, 1.24e9].map(|cost| cost_text(cost, "cores"));
        assert_eq!(
            costs,
            ["0 cores", "0.0312 cores", "-1.50 cores", "1234 cores", "56.7 k cores", "1.24 G cores"]
        );
    }
}
