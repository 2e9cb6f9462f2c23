//! `flamekeep top --by LABEL`.

use anyhow::Result;
use flamekeep_profile::compare::cost_text;
use flamekeep_profile::{ProfileType, Unit, display};
use serde::Deserialize;

use super::client::Json;
use super::table::Align::{Left, Right};
use super::table::{Table, monthly};
use super::{print, warn};
use crate::price::CorePrice;
use crate::query::{LabelCost, Rate, Total};

#[derive(Deserialize)]
struct TopLabels {
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    total: Total,
    rate: Option<Rate>,
    warnings: Vec<String>,
    label: String,
    values: Vec<LabelCost>,
    other_weight: u128,
}

pub fn print_values(answer: &Json, price: Option<&CorePrice>) -> Result<()> {
    let TopLabels { type_name, unit, total, rate, warnings, label, values, other_weight } = answer.parse()?;
    warnings.iter().for_each(|warning| warn(warning));
    let (profile_type, rate) = (ProfileType::new(type_name, unit), rate.filter(|rate| rate.value > 0.0));
    let row = |(name, weight): (String, u128)| {
        [
            display::weight(weight, &profile_type),
            format!("{:.1}%", 100.0 * weight as f64 / total.weight.max(1) as f64),
            rate.as_ref()
                .map(|rate| cost_text(weight as f64 * rate.per_weight, &rate.unit))
                .unwrap_or_default(),
            rate.as_ref()
                .map(|it| monthly(price, &it.unit, weight as f64 * it.per_weight))
                .unwrap_or_default(),
            name,
        ]
    };
    let named = values.into_iter().map(|it| (it.value.unwrap_or_else(|| "[none]".to_owned()), it.weight));
    let others = (other_weight > 0).then(|| ("[others]".to_owned(), other_weight));
    let columns =
        [("Total", Right), ("", Right), ("Mean", Right), ("A month", Right), (label.as_str(), Left)];
    print(&Table::new(columns, named.chain(others).map(row)).optional(&["A month"]).text())
}
