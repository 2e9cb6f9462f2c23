//! The parts of a file that are read. Firefox itself writes each table as rows under a schema; the
//! profiler's page and samply write a list for each column.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::formats::json::{List, Number, Str, charge};

/// Those that are read, of any table.
const COLUMNS: [&str; 21] = [
    "stack",
    "time",
    "timeDeltas",
    "weight",
    "threadCPUDelta",
    "frame",
    "prefix",
    "prefixOffset",
    "location",
    "func",
    "address",
    "line",
    "inlineDepth",
    "lib",
    "name",
    "resource",
    "fileName",
    "source",
    "lineNumber",
    "columnNumber",
    "filename",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct File {
    pub meta: Meta,
    pub libs: List<Library>,
    /// Tables have moved here from the threads, in versions 56 and 60.
    pub shared: Thread,
    pub threads: List<Thread>,
    pub processes: List<File>,
}

/// As Firefox's older developer tools saved it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wrapped {
    pub profile: File,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Meta {
    /// Between samples. All times are milliseconds.
    pub interval: f64,
    /// Since 1970. The times of samples count from it.
    pub start_time: f64,
    pub sample_units: SampleUnits,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SampleUnits {
    #[serde(rename = "threadCPUDelta")]
    pub cpu: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Library {
    pub name: Str,
    /// On Linux, its build id.
    pub code_id: Str,
    /// Where it was mapped, if the file's addresses are those of the process.
    pub start: f64,
    pub end: f64,
    pub offset: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Thread {
    pub name: Str,
    pub process_name: Str,
    /// Before version 41.
    pub libs: List<Library>,
    pub samples: Table,
    pub stack_table: Table,
    pub frame_table: Table,
    pub func_table: Table,
    pub resource_table: Table,
    pub sources: Table,
    #[serde(alias = "stringTable")]
    pub string_array: List<Str>,
}

#[derive(Default)]
pub(super) struct Table {
    columns: Vec<(&'static str, List<Number>)>,
    /// Of samples.
    pub weight_type: Str,
}

impl File {
    pub fn is_absent(&self) -> bool {
        self.threads.is_empty() && self.meta.interval == 0.0
    }
}

impl Table {
    pub fn is_absent(&self) -> bool {
        self.columns.is_empty()
    }

    /// Empty if the table has none of that name.
    pub fn column(&self, name: &str) -> &[Number] {
        debug_assert!(COLUMNS.contains(&name));
        self.columns.iter().find(|(own, _)| *own == name).map_or(&[], |(_, column)| column)
    }

    /// `None` where there is no such row, or the cell refers to nothing.
    pub fn index(&self, column: &str, row: u32) -> Option<u32> {
        self.column(column).get(row as usize)?.index()
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Table::default())
    }
}

impl<'de> Visitor<'de> for Table {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        let known = |name: &str| COLUMNS.into_iter().find(|&column| column == name);
        let (mut schema, mut rows) = (BTreeMap::<Str, Number>::new(), List::<List<Number>>::default());
        while let Some(key) = fields.next_key::<Str>()? {
            match (&*key, known(&key)) {
                ("schema", _) => schema = fields.next_value()?,
                ("data", _) => rows = fields.next_value()?,
                ("weightType", _) => self.weight_type = fields.next_value()?,
                (_, Some(name)) if self.columns.iter().all(|(own, _)| *own != name) => {
                    self.columns.push((name, fields.next_value()?));
                }
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        for (name, place) in schema.iter().filter_map(|(name, place)| Some((known(name)?, place.index()?))) {
            charge(rows.len() * size_of::<Number>())?;
            let cells = rows.iter().map(|row| row.get(place as usize).copied().unwrap_or_default());
            self.columns.push((name, List(cells.collect())));
        }
        charge(self.columns.capacity() * size_of::<(&str, List<Number>)>())?;
        Ok(self)
    }
}
