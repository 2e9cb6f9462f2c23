//! The lists in the API's answers, as CSV. The server and the command line both make it of the JSON, so the figures
//! are the same in every form.

mod list;

use std::collections::HashMap;

use csv::{QuoteStyle, WriterBuilder};
use serde_json::value::RawValue;

use crate::budget::Reservation;
use crate::clock::rfc3339;
use crate::price::{CORES, CorePrice};
pub use list::TABLES;

/// The fields that hold Unix seconds, which no spreadsheet takes for a time.
const TIMES: &[&str] = &[
    "began",
    "created_at",
    "first_seen",
    "from",
    "last_heard",
    "last_seen",
    "last_used",
    "oldest",
    "resolved",
    "times",
    "to",
];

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

/// What an answer says besides its tables.
#[derive(serde::Deserialize)]
pub struct Warnings {
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// Numbers stay as they are written, since sums may pass 2^64.
type Object<'a> = HashMap<&'a str, &'a RawValue>;

struct Row<'a> {
    own: Object<'a>,
    answer: &'a Object<'a>,
}

impl Table {
    /// Without a name, the route's first.
    pub fn of(route: &str, name: Option<&str>) -> Option<&'static Self> {
        TABLES.iter().find(|table| table.route == route && name.is_none_or(|name| name == table.name))
    }

    pub fn has_cores(&self) -> bool {
        !self.cores.is_empty()
    }

    /// Rows repeat what the JSON has once, so they are charged to `memory`.
    pub fn csv(
        &self,
        json: &str,
        price: Option<&CorePrice>,
        mut memory: Option<&mut Reservation>,
    ) -> anyhow::Result<Vec<u8>> {
        let answer: Object<'_> = serde_json::from_str(json)?;
        let price = price.filter(|_| self.has_cores());
        let mut headings = Vec::from_iter(self.columns.split_whitespace().map(str::to_owned));
        if price.is_some() {
            headings.extend(self.cores.split_whitespace().map(|path| format!("{path}_per_month")));
            headings.push("currency".to_owned());
        }
        let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
        writer.write_record(headings.iter().map(|heading| heading.replace('.', "_")))?;
        for row in find(&answer, self.name) {
            let row = Row { own: serde_json::from_str(row.get())?, answer: &answer };
            let cells =
                Vec::from_iter(self.columns.split_whitespace().map(|path| cells(path, &row.find(path))));
            if self.has_steps {
                for step in 0..cells[0].len() {
                    let at_step = cells.iter().map(|items| items.get(step).or(items.first()));
                    writer.write_record(at_step.map(|cell| cell.map_or("", String::as_str)))?;
                }
            } else {
                let money = price.map(|price| row.money(self.cores, price)).unwrap_or_default();
                writer.write_record(cells.iter().map(|items| items.join("; ")).chain(money))?;
            }
            memory.iter_mut().try_for_each(|memory| memory.grow_to(writer.get_ref().len()))?;
        }
        Ok(writer.into_inner()?)
    }
}

impl<'a> Row<'a> {
    fn find(&self, path: &str) -> Vec<&'a RawValue> {
        find(if self.own.contains_key(first_name(path)) { &self.own } else { self.answer }, path)
    }

    /// What each of `paths` costs in a month, and the currency. They are empty unless the row is in cores.
    fn money(&self, paths: &str, price: &CorePrice) -> Vec<String> {
        let in_cores =
            ["cost_unit", "rate.unit"].iter().flat_map(|path| self.find(path)).any(|it| text(it) == CORES);
        let amount = |path: &str| {
            let cores: f64 = self.find(path).first()?.get().parse().ok()?;
            Some(format!("{:.4}", cores * price.per_month))
        };
        let cells = paths.split_whitespace().map(amount).chain([Some(as_text(&price.currency))]);
        cells.map(|cell| cell.filter(|_| in_cores).unwrap_or_default()).collect()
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
