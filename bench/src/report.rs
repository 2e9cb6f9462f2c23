//! Prints each figure as soon as it is known, as a row of a Markdown table.

use std::fmt::Display;

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// A measurement. One that rests on a refused query meets no target, whatever its value.
#[derive(Clone, Debug)]
pub struct Figure {
    pub value: Option<f64>,
    pub fault: Option<String>,
}

impl Figure {
    pub fn refused(status: u16) -> Self {
        Self { value: None, fault: Some(format!("refused with {status}")) }
    }

    pub fn over(&self, other: &Self) -> Self {
        let value = self.value.zip(other.value).map(|(this, other)| this / other);
        Self { value, fault: self.fault.clone().or(other.fault.clone()) }
    }

    /// `unit` follows the number directly.
    pub fn text(&self, unit: &str) -> String {
        let value = self.value.map(|value| format!("{}{unit}", rounded(value)));
        Vec::from_iter(value.into_iter().chain(self.fault.clone())).join(", ")
    }

    fn meets(&self, target: &Target) -> bool {
        self.fault.is_none()
            && self.value.is_some_and(|value| match *target {
                Target::AtLeast(limit) => value >= limit,
                Target::AtMost(limit) => value <= limit,
            })
    }
}

impl From<f64> for Figure {
    fn from(value: f64) -> Self {
        Self { value: Some(value), fault: None }
    }
}

pub fn heading(title: &str) {
    println!("\n### {title}\n\n| Measure | Result | Target |\n| --- | --- | --- |");
}

pub fn fact(measure: &str, result: impl Display) {
    println!("| {measure} | {result} | |");
}

pub fn judged(measure: &str, figure: impl Into<Figure>, unit: &str, target: Target) {
    let figure = figure.into();
    let outcome = if figure.meets(&target) { "met" } else { "**missed**" };
    let (bound, limit) = match target {
        Target::AtLeast(limit) => ("at least", limit),
        Target::AtMost(limit) => ("at most", limit),
    };
    println!("| {measure} | {} | {bound} {limit}{unit}: {outcome} |", figure.text(unit));
}

/// To three digits, or to a whole number.
pub fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value.abs() < bound && value != 0.0).count();
    format!("{value:.decimals$}")
}

/// The value below which `share` of them lie; NaN where there are none.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() as f64 * share).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_a_miss_if_either_side_was_refused() {
        let (target, answered, refused) = (Target::AtMost(2.0), Figure::from(10.0), Figure::refused(422));
        assert!(answered.over(&answered).meets(&target));
        assert!(!Figure::from(21.0).over(&answered).meets(&target));
        for ratio in [answered.over(&refused), refused.over(&answered)] {
            assert_eq!((ratio.meets(&target), ratio.text("×").as_str()), (false, "refused with 422"));
        }
    }
}
