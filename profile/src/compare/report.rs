use serde::{Deserialize, Serialize};

use crate::FrameKind;

/// The outcome of a comparison. Costs are in `cost_unit`; percents are changes, so 25 is a quarter more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ComparisonReport))]
pub struct Report {
    pub verdict: Verdict,
    /// The verdict and its main reason, for people.
    pub sentence: String,
    /// What limits this verdict.
    pub caveats: Vec<String>,
    pub cost_unit: String,
    /// `change_percent` as a cost.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub change: Option<Estimate>,
    /// The change of the whole service, for the same load. The verdict follows from its interval: above zero,
    /// below zero, within the tolerance, or none of these.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub change_percent: Option<Estimate>,
    /// The value of `change_percent` if the service regressed or improved, and otherwise 0.
    pub blamed_percent: f64,
    /// A change of this percent of the service, in any one function, is found nine times in ten.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub detectable_percent: Option<f64>,
    /// The change in cost per instance, with no allowance for traffic.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub instance_change_percent: Option<f64>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub common: Option<CommonChange>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub per_request: Option<PerRequest>,
    /// Significant changes by size, those that went the verdict's way first; then cost that only moved; then the
    /// largest other differences.
    pub functions: Vec<FunctionChange>,
}

impl Report {
    /// The function that did most to make the service regress or improve.
    pub fn blamed_function(&self) -> Option<&FunctionChange> {
        self.functions.iter().find(|it| it.significant && it.change.value * self.blamed_percent > 0.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Regressed,
    Improved,
    Unchanged,
    #[default]
    Inconclusive,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Regressed, Self::Improved, Self::Unchanged, Self::Inconclusive];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::Improved => "improved",
            Self::Unchanged => "unchanged",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// A figure with its 95% confidence interval. A null bound is no bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Estimate {
    pub value: f64,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub low: Option<f64>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub high: Option<f64>,
}

impl Estimate {
    pub(super) fn around(value: f64, margin: f64) -> Self {
        Self { value, low: Some(value - margin), high: Some(value + margin) }
    }

    /// `change` must keep the order of its inputs.
    pub(super) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), low: self.low.map(&change), high: self.high.map(&change) }
    }

    /// The same value, with an interval that holds `other`'s too.
    pub(super) fn spanning(self, other: Self) -> Self {
        let low = self.low.zip(other.low).map(|(own, other)| own.min(other));
        Self { low, high: self.high.zip(other.high).map(|(own, other)| own.max(other)), ..self }
    }

    pub fn contains(self, value: f64) -> bool {
        self.low.is_none_or(|low| low <= value) && self.high.is_none_or(|high| value <= high)
    }

    pub(super) fn is_within(self, limit: f64) -> bool {
        self.low.is_some_and(|low| low >= -limit) && self.high.is_some_and(|high| high <= limit)
    }
}

/// The change that all functions share: per request where requests are given, else per instance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CommonChange {
    pub change_percent: Estimate,
    pub significant: bool,
    pub cause: CommonCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum CommonCause {
    /// Traffic, or a slowdown of everything: profiles alone cannot tell.
    Unknown,
    /// The load is known, so this is not traffic.
    Code,
}

/// Weight per request, in the unit of the profile's type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PerRequest {
    pub base: f64,
    pub target: f64,
    pub change_percent: f64,
}

/// One function's cost on both sides. No stack counts towards two significant changes, so they add up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FunctionChange {
    pub name: String,
    pub module: String,
    /// Whether it takes `module` to tell it from another function of the same name.
    pub shares_name: bool,
    pub kind: FrameKind,
    pub verdict: FunctionVerdict,
    /// Whether it changed beyond noise, and more than the other functions did. Between two single profiles that
    /// is not enough for a verdict.
    pub significant: bool,
    pub scope: Scope,
    pub presence: Presence,
    pub base: f64,
    /// What the base would cost under the target's load.
    pub expected: f64,
    pub target: f64,
    /// `target` less `expected`.
    pub change: Estimate,
    /// Null where the base has none of it.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub change_percent: Option<Estimate>,
    /// The change as a percent of the whole service.
    pub service_percent: f64,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub base_samples: Option<u64>,
    #[cfg_attr(feature = "openapi", schema(required))]
    pub target_samples: Option<u64>,
    /// The function that this one replaces, or that its cost moved to or from.
    #[cfg_attr(feature = "openapi", schema(required))]
    pub counterpart: Option<String>,
    /// The call path, root first, on which it changed most.
    pub path: Vec<String>,
}

impl FunctionChange {
    /// Its name, with its module where that is needed to tell it from another.
    pub fn label(&self) -> String {
        if self.shares_name { format!("{} in {}", self.name, self.module) } else { self.name.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum FunctionVerdict {
    Regressed,
    Improved,
    Unchanged,
    Inconclusive,
    /// The cost has another name now: a rename, or inlining.
    Moved,
}

impl FunctionVerdict {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::Improved => "improved",
            Self::Unchanged => "unchanged",
            Self::Inconclusive => "inconclusive",
            Self::Moved => "moved",
        }
    }

    pub(super) fn of_change(change: f64) -> Self {
        if change > 0.0 { Self::Regressed } else { Self::Improved }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = ChangeScope))]
pub enum Scope {
    /// The function's own code.
    #[serde(rename = "self")]
    Own,
    /// The function with all that it calls.
    #[serde(rename = "total")]
    Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Both,
    New,
    Gone,
}

/// What a base weight is multiplied by before it is set against a target weight, in each view.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = DiffScales))]
pub struct Scales {
    /// For equal traffic.
    pub adjusted: f64,
    /// For equal totals.
    pub share: f64,
    /// For equal time on one instance.
    pub absolute: f64,
}
