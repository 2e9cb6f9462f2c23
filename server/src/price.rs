//! What a core costs, so that cores can be shown as money.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The only unit of cost that has a price.
pub const CORES: &str = "cores";

/// A twelfth of a year, as cloud providers count it.
const HOURS_IN_A_MONTH: f64 = 730.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CorePrice {
    /// For one core that is busy all month.
    pub per_month: f64,
    /// As it was given: a sign such as `$`, or a code such as `EUR`.
    pub currency: String,
}

/// The answer of the route `price`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Price {
    /// Null without `--core-price`.
    #[schema(required)]
    pub core: Option<CorePrice>,
}

impl FromStr for CorePrice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const WANTED: &str = "it is a price above 0, such as 0.04, €0.04/hour or 29.50CHF/month";
        let (price, period) = text.split_once('/').unwrap_or((text, "hour"));
        let periods = match period.trim() {
            "h" | "hour" => HOURS_IN_A_MONTH,
            "mo" | "month" => 1.0,
            _ => return Err(WANTED),
        };
        let number = price.trim_matches(|it: char| !it.is_ascii_digit() && !".,-".contains(it));
        let amount =
            number.parse::<f64>().ok().filter(|amount| (1e-9..1e12).contains(amount)).ok_or(WANTED)?;
        let currency = match price.split_once(number).map(|(before, after)| (before.trim(), after.trim())) {
            Some(("", "")) => "$",
            Some((currency, "") | ("", currency)) if currency.chars().count() <= 3 => currency,
            _ => return Err(WANTED),
        };
        Ok(Self { per_month: amount * periods, currency: currency.to_owned() })
    }
}

impl CorePrice {
    /// What `cores` cost in a month: `$4.20`, `-$1,250` or `310 EUR`.
    pub fn text(&self, cores: f64) -> String {
        let amount = (cores * self.per_month).abs();
        let mut number = format!("{amount:.*}", if amount < 99.995 { 2 } else { 0 });
        if !number.contains('.') {
            (1..number.len()).rev().skip(2).step_by(3).for_each(|at| number.insert(at, ','));
        }
        let sign = if cores < 0.0 && amount >= 0.005 { "-" } else { "" };
        if self.currency.chars().all(char::is_alphabetic) {
            format!("{sign}{number} {}", self.currency)
        } else {
            format!("{sign}{}{number}", self.currency)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_for_an_hour_unless_it_says_otherwise() {
        for (price, cores, shown) in [
            ("0.04", 1.0, "$29.20"),
            ("€0.04/h", -100.0, "-€2,920"),
            ("30 CHF / month", 40_000.0, "1,200,000 CHF"),
            ("EUR30/mo", 10.0, "300 EUR"),
            ("$30/month", -1e-9, "$0.00"),
        ] {
            assert_eq!(price.parse::<CorePrice>().unwrap().text(cores), shown);
        }
        for price in ["", "0", "-3", "0,04", "cheap", "4/day", "$4 USD", "4 cents", "inf"] {
            assert!(price.parse::<CorePrice>().is_err(), "{price}");
        }
    }
}
