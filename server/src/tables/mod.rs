//! The lists in the API's answers, as CSV. The server and the command line both make it of the JSON, so the figures
//! are the same in every form.

mod list;

use std::collections::HashMap;

use csv::{QuoteStyle, WriterBuilder};
use serde_json::value::RawValue;

use crate::clock::rfc3339;
use crate::price::{CORES, CorePrice};
pub use list::TABLES;

/// The fields that hold Unix seconds, which no spreadsheet takes for a time.
const TIMES: [&str; 8] =
    ["began", "created_at", "first_seen", "last_heard", "last_seen", "last_used", "oldest", "times"];

/// What begins a formula, also in the wide forms that some spreadsheets accept.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub struct Table {
    /// Below `/api/v1/`.
    pub route: &'static str,
    /// Of the list in the answer.
    pub name: &'static str,
    /// Paths such as `change.low`, in a row or else in the answer, with spaces between them.
    columns: &'static str,
    /// The columns that are also given as money, if they are in cores.
    cores: &'static str,
    /// Whether each row holds lists with an item for each of the answer's `times`, and becomes as many rows.
    has_steps: bool,
}

/// Numbers stay as they are written, since sums may pass 2^64.
type Object<'a> = HashMap<&'a str, &'a RawValue>;

impl Table {
    /// Without a name, the route's first.
    pub fn of(route: &str, name: Option<&str>) -> Option<&'static Self> {
        TABLES.iter().find(|table| table.route == route && name.is_none_or(|name| name == table.name))
    }

    pub fn has_cores(&self) -> bool {
        !self.cores.is_empty()
    }

    pub fn csv(&self, json: &str, price: Option<&CorePrice>) -> anyhow::Result<Vec<u8>> {
        let answer: Object<'_> = serde_json::from_str(json)?;
        let unit = ["cost_unit", "rate.unit"].into_iter().flat_map(|path| find(&answer, path)).next();
        let price = price.filter(|_| self.has_cores() && unit.is_some_and(|unit| text(unit) == CORES));
        let columns = Vec::from_iter(self.columns.split_whitespace());
        let priced = Vec::from_iter(self.cores.split_whitespace().filter(|_| price.is_some()));

        let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
        let money = priced.iter().map(|path| format!("{path}_per_month"));
        let headings = columns.iter().map(|path| path.to_string()).chain(money);
        writer
            .write_record(headings.chain(price.map(|_| "currency".into())).map(|it| it.replace('.', "_")))?;
        for row in find(&answer, self.name) {
            let row: Object<'_> = serde_json::from_str(row.get())?;
            let values =
                |path: &str| find(if row.contains_key(first_name(path)) { &row } else { &answer }, path);
            let cells = Vec::from_iter(columns.iter().map(|path| cells(path, &values(path))));
            let money = Vec::from_iter(price.into_iter().flat_map(|price| {
                let amount =
                    |path: &&str| Some(values(path).first()?.get().parse::<f64>().ok()? * price.per_month);
                let amounts =
                    priced.iter().map(|path| amount(path).map(|it| format!("{it:.4}")).unwrap_or_default());
                Vec::from_iter(amounts.chain([as_text(&price.currency)]))
            }));
            if self.has_steps {
                for step in 0..cells[0].len() {
                    writer.write_record(
                        cells.iter().map(|it| it.get(step).or(it.first()).map_or("", String::as_str)),
                    )?;
                }
            } else {
                writer.write_record(cells.iter().map(|items| items.join("; ")).chain(money))?;
            }
        }
        Ok(writer.into_inner()?)
    }
}

/// What lies at `path`. A list on the way stands for each of its items.
fn find<'a>(object: &Object<'a>, path: &str) -> Vec<&'a RawValue> {
    let Some(&value) = object.get(first_name(path)) else { return Vec::new() };
    let items = if value.get().starts_with('[') { serde_json::from_str(value.get()).ok() } else { None };
    let items: Vec<&RawValue> = items.unwrap_or_else(|| vec![value]);
    let Some((_, rest)) = path.split_once('.') else { return items };
    let objects = items.into_iter().filter_map(|item| serde_json::from_str::<Object<'a>>(item.get()).ok());
    objects.flat_map(|object| find(&object, rest)).collect()
}

fn first_name(path: &str) -> &str {
    path.split_once('.').map_or(path, |(name, _)| name)
}

fn cells(path: &str, values: &[&RawValue]) -> Vec<String> {
    let cell = |value: &&RawValue| match value.get() {
        "null" => String::new(),
        string if string.starts_with('"') => as_text(&text(value)),
        time if TIMES.contains(&path) => time.parse().map(rfc3339).unwrap_or_default(),
        other => other.to_owned(),
    };
    values.iter().map(cell).collect()
}

fn text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_default()
}

/// Puts an apostrophe where a formula could begin. Depending on its language, a spreadsheet also starts a cell
/// after a semicolon, a tab or a line end, whatever the quotes say.
fn as_text(text: &str) -> String {
    let guard = |part: &str| {
        let apostrophe =
            if part.trim_start_matches([' ', '"']).starts_with(FORMULA_SIGNS) { "'" } else { "" };
        format!("{apostrophe}{part}")
    };
    text.split_inclusive([';', '\t', '\r', '\n']).map(guard).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn no_name_becomes_a_formula() {
        for (name, cell) in [
            ("=1+1", "'=1+1"),
            ("-[NSView draw]", "'-[NSView draw]"),
            (" @a", "' @a"),
            ("\t+a;＝b", "\t'+a;'＝b"),
            ("operator=, a-b", "operator=, a-b"),
        ] {
            assert_eq!(as_text(name), cell);
        }
    }

    /// The schema of `path` within `schema`, through references, lists and alternatives.
    fn field<'a>(document: &'a Value, schema: &'a Value, path: &str) -> Option<&'a Value> {
        if let Some(reference) = schema["$ref"].as_str() {
            return field(document, document.pointer(&reference[1..])?, path);
        }
        let Some(found) = schema["properties"].get(first_name(path)) else {
            let parts = ["allOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
            return parts.chain(schema.get("items")).find_map(|part| field(document, part, path));
        };
        path.split_once('.').map_or(Some(found), |(_, rest)| field(document, found, rest))
    }

    #[test]
    fn every_column_is_a_field_of_its_answer() {
        let document = serde_json::to_value(crate::http::openapi()).unwrap();
        for table in TABLES {
            let operation = &document["paths"][format!("/api/v1/{}", table.route)]["get"];
            let answer = &operation["responses"]["200"]["content"]["application/json"]["schema"];
            let row = field(&document, answer, table.name).expect(table.route);
            for path in table.columns.split_whitespace().chain(table.cores.split_whitespace()) {
                let found = field(&document, row, path).or_else(|| field(&document, answer, path));
                assert!(found.is_some(), "{} has no {path}", table.route);
            }
        }
    }
}
