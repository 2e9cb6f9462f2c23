//! Prints each figure as soon as it is known, as a row of a Markdown table.

use std::fmt::Display;

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub fn heading(title: &str) {
    println!("\n### {title}\n\n| Measure | Result | Target |\n| --- | --- | --- |");
}

pub fn fact(measure: &str, result: impl Display) {
    println!("| {measure} | {result} | |");
}

/// `unit` follows the number directly.
pub fn judged(measure: &str, value: f64, unit: &str, target: Target) {
    let (bound, limit, met) = match target {
        Target::AtLeast(limit) => ("at least", limit, value >= limit),
        Target::AtMost(limit) => ("at most", limit, value <= limit),
    };
    let outcome = if met { "met" } else { "**missed**" };
    println!("| {measure} | {}{unit} | {bound} {limit}{unit}: {outcome} |", rounded(value));
}

/// To three digits, or to a whole number.
pub fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value.abs() < bound).count();
    format!("{value:.decimals$}")
}

/// The value below which `share` of them lie; NaN where there are none.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() as f64 * share).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}
