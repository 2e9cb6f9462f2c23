//! A report in words.

use super::headline::Reason;
use super::quantity::Quantity;
use super::{
    BASE, CommonCause, Estimate, FunctionChange, Load, Options, Presence, Report, Side, TARGET, Verdict,
};

/// From this percent on, a rise is given as a multiple.
const MANY_TIMES: f64 = 900.0;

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

pub(super) fn size_text(percent: f64) -> String {
    format!("{:.*}%", usize::from(percent.abs() < 9.95), percent.abs())
}

/// `+12% to +40%`.
pub fn interval_text(percent: Estimate) -> String {
    match (percent.low.unwrap_or(-100.0), percent.high) {
        (low, Some(high)) => format!("{} to {}", percent_text(low), percent_text(high)),
        (low, None) if low > -100.0 => format!("{} or more", percent_text(low)),
        (_, None) => "unknown".to_owned(),
    }
}

pub(super) fn more_or_less(change: f64) -> &'static str {
    if change > 0.0 { "more" } else { "less" }
}

/// `version 1`, where a bare `1` would not read as a name.
pub(super) fn version_text(options: &Options, side: usize) -> String {
    let name = &options.names[side];
    if *name == Options::default().names[side] { name.clone() } else { format!("version {name}") }
}

pub(super) fn no_data(sides: [&Side; 2], options: &Options) -> String {
    let [base, target] = [BASE, TARGET].map(|side| version_text(options, side));
    let (empty, name) = match sides.map(|side| side.stacks.total().weight == 0) {
        [true, true] => return format!("Inconclusive: there is no data for {base} or for {target}."),
        [true, _] => (sides[BASE], base),
        _ => (sides[TARGET], target),
    };
    if empty.exposure > 0.0 {
        format!("Inconclusive: the profiles of {name} are empty, so the change is no percent of anything.")
    } else {
        format!("Inconclusive: there is no data for {name}.")
    }
}

/// `voters` is how many functions agree on the common factor.
pub(super) fn sentence(report: &Report, reason: Reason, voters: usize, options: &Options) -> String {
    let quantity = Quantity::of(&options.profile_type);
    let verb = match quantity {
        Quantity::Work => "costs",
        Quantity::Allocation => "allocates",
        Quantity::Snapshot => "holds",
        Quantity::Waiting => "waits",
        Quantity::Wall => "takes",
    };
    let change = report.change_percent.expect("both sides have weight");
    let shared = report.common.filter(|common| common.significant && voters >= 3);
    let shared = shared.map(|common| common.change_percent.value);
    let writer = Writer { report, options, quantity, verb, change, shared };
    let sentences = match report.verdict {
        Verdict::Regressed | Verdict::Improved => writer.changed(),
        Verdict::Unchanged => writer.unchanged(),
        Verdict::Inconclusive => writer.inconclusive(reason),
    };
    let (initial, rest) = report.verdict.name().split_at(1);
    format!("{}{rest}: {}.", initial.to_uppercase(), sentences.join(". "))
}

/// Its methods give sentences without their full stops.
struct Writer<'a> {
    report: &'a Report,
    options: &'a Options,
    quantity: Quantity,
    verb: &'static str,
    change: Estimate,
    /// The percent by which most functions changed alike, if they did.
    shared: Option<f64>,
}

impl Writer<'_> {
    fn changed(&self) -> Vec<String> {
        let report = self.report;
        let mut sentences =
            vec![format!("{} {} ({})", self.difference(), self.basis(), interval_text(self.change))];
        let is_code = report.common.is_some_and(|common| common.cause == CommonCause::Code);
        let everything = self.shared.filter(|&shared| is_code && shared * self.change.value > 0.0);
        sentences.extend(everything.map(most_functions));
        let main = report.blamed_function();
        sentences.extend(main.map(|function| self.function(function)));
        if main.is_none() && everything.is_none() {
            sentences.push("No single function explains it".to_owned());
        }
        match self.found().count() - usize::from(main.is_some()) {
            0 => {}
            1 => sentences.push("One other function changed".to_owned()),
            others => sentences.push(format!("{others} other functions changed")),
        }
        let risen = report.instance_change_percent.filter(|&risen| risen > self.options.tolerance_percent);
        if let Some(risen) = risen.filter(|_| report.verdict == Verdict::Improved && !is_code) {
            let (verb, risen) = (self.verb, size_text(risen));
            sentences.push(format!("An instance still {verb} {risen} more, which is taken for traffic"));
        }
        sentences
    }

    fn unchanged(&self) -> Vec<String> {
        let [base, target] = &self.options.names;
        let mut sentences = vec![format!(
            "{target} {} about as much as {base} {} ({})",
            self.verb,
            self.basis(),
            interval_text(self.change)
        )];
        let first = self.found().next();
        sentences.extend(first.map(|it| format!("{}, but the total does not show it", self.function(it))));
        sentences
    }

    fn inconclusive(&self, reason: Reason) -> Vec<String> {
        let [base, target] = [BASE, TARGET].map(|side| version_text(self.options, side));
        let lead = self.found().next().map(|function| self.function(function));
        let riser = self.found().find(|it| it.change.value > 0.0).map(|function| self.function(function));
        let has_all_risen = self.report.common.is_some_and(|common| common.significant);
        match reason {
            Reason::Unreplicated => {
                let mut sentences = vec![format!(
                    "{} in all, but one profile cannot show how much profiles vary",
                    self.difference()
                )];
                let is_adjusted = self.options.load == Load::Estimate && self.quantity.follows_traffic();
                let shared = self.shared.filter(|_| is_adjusted);
                sentences.extend(shared.map(most_functions));
                sentences.push(match (lead, shared) {
                    (Some(lead), Some(_)) => format!("Measured against that, {lead}"),
                    (Some(lead), None) => format!("What stands out is that {lead}"),
                    (None, _) => "No function stands out".to_owned(),
                });
                sentences
            }
            Reason::MaybeTraffic if has_all_risen && self.quantity == Quantity::Snapshot => vec![
                format!("{} per instance", self.difference()),
                "That may be more traffic; if the load was the same, say so".to_owned(),
            ],
            Reason::MaybeTraffic if has_all_risen => vec![
                format!("{} per instance", self.difference()),
                "That may be more traffic, or a slowdown of everything; request counts would tell which"
                    .to_owned(),
            ],
            Reason::MaybeLessWork => vec![
                format!("{}, while the other functions fell and the total stayed", riser.unwrap_or_default()),
                "If the program runs as fast as it can, it got less done: compare runs, or give request counts"
                    .to_owned(),
            ],
            Reason::WarmingUp => vec![format!(
                "{}, but the JIT compiler of {} was still warming up",
                self.difference(),
                if self.change.value > 0.0 { target } else { base }
            )],
            Reason::Total | Reason::Functions | Reason::MaybeTraffic => {
                let mut sentences = vec![format!("the data cannot tell {target} from {base}")];
                sentences.extend(
                    self.change.high.map(|_| format!("The change may be from {}", interval_text(self.change))),
                );
                let detectable = self.report.detectable_percent.filter(|&percent| percent < 100.0);
                sentences.extend(match riser.or(lead) {
                    Some(lead) => Some(format!("{lead}, but the total does not show it")),
                    None => detectable.map(|percent| {
                        format!("A function that added {} to the total would have shown", size_text(percent))
                    }),
                });
                sentences
            }
        }
    }

    fn found(&self) -> impl Iterator<Item = &FunctionChange> {
        self.report.functions.iter().filter(|function| function.significant)
    }

    /// `1.1 costs 20% more than 1.0`.
    fn difference(&self) -> String {
        let ([base, target], verb) = (&self.options.names, self.verb);
        match self.change.value {
            0.0 => format!("{target} {verb} as much as {base}"),
            percent @ MANY_TIMES.. => {
                format!("{target} {verb} {:.0} times as much as {base}", 1.0 + percent / 100.0)
            }
            percent => {
                format!("{target} {verb} {} {} than {base}", size_text(percent), more_or_less(percent))
            }
        }
    }

    fn basis(&self) -> &'static str {
        match self.options.load_in_effect() {
            Load::Requests { .. } => "per request",
            Load::Runs => "per run",
            _ if self.quantity.follows_traffic() => "for the same load",
            _ => "per instance",
        }
    }

    fn function(&self, function: &FunctionChange) -> String {
        let (name, verb) = (function.label(), self.verb);
        let cost = cost_text(function.change.value.abs(), &self.report.cost_unit);
        match (function.presence, function.change_percent, &function.counterpart) {
            (Presence::Gone, ..) => format!("{name} is gone, which saves {cost}"),
            (Presence::New, None, _) => format!("{name} is new and {verb} {cost}"),
            (_, None, _) => format!("{name} had no cost of its own, and now {verb} {cost}"),
            (_, Some(percent), former) => format!(
                "{name} {verb} {cost} {}{} ({})",
                more_or_less(percent.value),
                former
                    .as_ref()
                    .map(|former| format!(" than {former}, which it replaces"))
                    .unwrap_or_default(),
                percent_text(percent.value),
            ),
        }
    }
}

fn most_functions(percent: f64) -> String {
    format!("Most functions {} by about {}", if percent > 0.0 { "rose" } else { "fell" }, size_text(percent))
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
