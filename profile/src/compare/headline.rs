//! The one figure of a comparison. The verdict, the sentence and the gate all follow from its interval.

use super::contrast::Contrast;
use super::evidence::Evidence;
use super::quantity::Quantity;
use super::rows::Rows;
use super::{CommonChange, Estimate, Load, MATERIAL_SHARE, Verdict};

/// The level at which the total is tested. With the functions' tests, under 1% of verdicts are false.
const TOTAL_LEVEL: f64 = 0.005;

/// What a headline rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// The whole service.
    Total,
    /// The functions that plainly changed, where the total is too noisy to show them.
    Functions,
    /// A side is one profile.
    Unreplicated,
    /// All functions changed alike, and the load is unknown.
    MaybeTraffic,
    /// The load is said to be equal, but a function seems to have taken its time from all the others.
    MaybeLessWork,
    /// The side that costs more is still compiling its code.
    WarmingUp,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Headline {
    pub percent: Estimate,
    /// The weight that it is a percent of.
    pub expected: f64,
    pub reason: Reason,
}

/// All that a headline is drawn from.
pub(super) struct Findings<'a> {
    pub evidence: &'a Evidence<'a>,
    pub rows: &'a Rows,
    /// The total against the load that the caller states, or else against an equal one.
    pub direct: Contrast,
    /// The total against what all functions share.
    pub adjusted: Contrast,
    pub common: CommonChange,
    pub load: Load,
    pub tolerance: f64,
    pub is_unreplicated: bool,
    pub is_warming_up: [bool; 2],
}

impl Headline {
    pub fn verdict(&self, tolerance: f64) -> Verdict {
        match self.percent {
            Estimate { low: Some(low), .. } if low > 0.0 => Verdict::Regressed,
            Estimate { high: Some(high), .. } if high < 0.0 => Verdict::Improved,
            percent if percent.is_within(tolerance) => Verdict::Unchanged,
            _ => Verdict::Inconclusive,
        }
    }

    fn of(contrast: Contrast) -> Self {
        let percent = contrast.percent_estimate().expect("the base has weight");
        Self { percent, expected: contrast.expected, reason: Reason::Total }
    }

    /// No change is tested more strictly than the other values of the interval, so it may have to be let in.
    fn undecided(self, reason: Reason) -> Self {
        Self { percent: self.percent.spanning(Estimate::around(0.0, 0.0)), reason, ..self }
    }

    fn spanning(self, other: Self) -> Self {
        Self { percent: self.percent.spanning(other.percent), ..self }
    }
}

impl Findings<'_> {
    pub fn headline(&self) -> Headline {
        let direct = Headline::of(self.direct);
        if self.is_unreplicated {
            let percent = Estimate { low: None, high: None, ..direct.percent };
            return Headline { percent, reason: Reason::Unreplicated, ..direct };
        }
        let headline = self.for_the_same_load();
        let verdict = headline.verdict(self.tolerance);
        let [base_warms_up, target_warms_up] = self.is_warming_up;
        match verdict {
            Verdict::Regressed if target_warms_up => headline.undecided(Reason::WarmingUp),
            Verdict::Improved if base_warms_up => headline.undecided(Reason::WarmingUp),
            Verdict::Regressed => headline,
            Verdict::Improved if self.has_fallen_in_fact() => headline,
            _ if self.may_be_traffic(direct) => direct.spanning(headline).undecided(Reason::MaybeTraffic),
            _ => headline,
        }
    }

    fn for_the_same_load(&self) -> Headline {
        let (total, is_significant) = self.total();
        let as_percent = |weight: f64| 100.0 * weight / total.expected;
        let net = Estimate::around(self.rows.net, 2.0 * self.rows.net_variance.sqrt()).map(as_percent);
        let is_material = |percent: f64| percent.abs() >= 100.0 * MATERIAL_SHARE;
        let has_net = !net.contains(0.0) && is_material(net.value);
        let agrees = has_net && net.value * total.percent.value > 0.0;
        let is_offset = has_net
            && !total.percent.contains(net.value)
            && total.percent.value.abs() < net.value.abs() / 2.0;

        let has_rest_fallen = self.common.significant && self.common.change_percent.value < 0.0;
        if self.load == Load::Equal && is_offset && net.value > 0.0 && has_rest_fallen {
            return total.spanning(Headline::of(self.adjusted)).undecided(Reason::MaybeLessWork);
        }
        if (is_significant && is_material(total.percent.value)) || (agrees && !total.percent.contains(0.0)) {
            return total;
        }
        // A heap that has shrunk as a whole has not regressed, whatever its traffic was.
        let is_relative =
            self.evidence.quantity.follows_traffic() || self.evidence.quantity == Quantity::Wall;
        if has_net && ((self.load == Load::Estimate && is_relative) || (agrees && !is_offset)) {
            // The other functions may add to it, as far as the total allows.
            let both = net.spanning(total.percent);
            if net.value > 0.0 {
                return Headline {
                    percent: Estimate { high: both.high, ..net },
                    reason: Reason::Functions,
                    ..total
                };
            } else if self.highest_total(total, net).is_some_and(|high| high <= self.tolerance) {
                let low = both.low.map(|low| low.max(-100.0));
                return Headline { percent: Estimate { low, ..net }, reason: Reason::Functions, ..total };
            }
        }
        let mut headline = total.undecided(Reason::Total);
        if self.evidence.quantity == Quantity::Wall {
            // Threads live as long whatever they do, so changes that cancel may still be real.
            for function in self.rows.functions.iter().filter(|function| function.significant) {
                headline.percent = headline.percent.spanning(Estimate::around(function.service_percent, 0.0));
            }
        }
        headline
    }

    /// The most that the total can have changed by. Much of its noise is that of the functions in `net`, and
    /// their change is known better.
    fn highest_total(&self, total: Headline, net: Estimate) -> Option<f64> {
        let Estimate { value, high, .. } = total.percent;
        let rest = (1.0 - self.rows.expected / total.expected).max(0.0);
        Some(high?.min(value + (net.high? - net.value).hypot((high? - value) * rest.sqrt())))
    }

    /// The change of the whole service, and whether it is beyond noise.
    fn total(&self) -> (Headline, bool) {
        let (direct, adjusted) = (Headline::of(self.direct), Headline::of(self.adjusted));
        if self.load != Load::Estimate {
            (direct, self.direct.is_significant(TOTAL_LEVEL))
        } else if self.evidence.quantity.follows_traffic() {
            (adjusted, self.adjusted.is_significant(self.evidence.level()))
        } else {
            // Some of it follows traffic and some does not, so a change must show either way.
            let both = direct.spanning(adjusted);
            let is_significant = [self.direct, self.adjusted].iter().all(|it| it.is_significant(TOTAL_LEVEL));
            (both, is_significant && !both.percent.contains(0.0))
        }
    }

    /// A rise of everything may be traffic or a slowdown, so it is never called unchanged.
    fn may_be_traffic(&self, direct: Headline) -> bool {
        self.load == Load::Estimate
            && self.common.change_percent.value > self.tolerance
            && direct.percent.high.is_none_or(|high| high > self.tolerance)
    }

    /// When most functions slow down, the others seem to improve while they cost what they did.
    fn has_fallen_in_fact(&self) -> bool {
        let is_adjusted = self.evidence.quantity.follows_traffic();
        let load = 1.0 + if is_adjusted { self.common.change_percent.value / 100.0 } else { 0.0 };
        let found = self.rows.functions.iter().filter(|function| function.significant);
        found
            .filter_map(|function| function.change_percent?.high)
            .any(|high| (1.0 + high / 100.0) * load < 0.95)
    }
}
