use std::io::Write;

use flate2::write::GzEncoder;
use hashbrown::HashMap;
use indexmap::IndexSet;
use prost::Message;

use super::ExportInfo;
use crate::formats::measure::{SAMPLES, UNITS};
use crate::formats::pprof::proto;
use crate::{CallTree, Frame, FrameId, NodeId, Unit};

/// Gzipped, as pprof files are.
pub fn pprof(tree: &CallTree, info: &ExportInfo) -> Vec<u8> {
    // Level 1 of zlib-rs is hardly faster, and its output is up to a third larger.
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(2));
    (encoder.write_all(&pprof_message(tree, info).encode_to_vec()))
        .and_then(|()| encoder.finish())
        .expect("a vector takes any write")
}

/// A column of weights, after one of sample counts where those are known.
pub fn pprof_message(tree: &CallTree, info: &ExportInfo) -> proto::Profile {
    let total = tree.total();
    let mut tables = Tables::default();
    tables.string("");
    let mut weights = Column::new(&info.profile_type.name, info.profile_type.unit, total.weight, &mut tables);
    let mut counts = (total.samples > 0 && info.profile_type.name != SAMPLES)
        .then(|| Column::new(SAMPLES, Unit::Count, total.samples, &mut tables));

    let sample = (tree.stacks())
        .map(|(leaf, amount)| proto::Sample {
            location_id: tables.stack(tree, leaf),
            value: (counts.iter_mut().map(|counts| counts.value(amount.samples)))
                .chain([weights.value(amount.weight)])
                .collect(),
            label: Vec::new(),
        })
        .collect();

    let nanos = |millis: i64| millis.saturating_mul(1_000_000);
    let comment = vec![tables.string(&info.title)];
    proto::Profile {
        sample_type: counts.iter().chain([&weights]).map(|column| column.value_type).collect(),
        sample,
        mapping: tables.mappings(),
        function: tables.functions(),
        location: tables.locations,
        string_table: tables.strings.into_iter().map(String::into_bytes).collect(),
        time_nanos: info.window.map_or(0, |window| nanos(window.start.0)),
        duration_nanos: info.window.map_or(0, |window| nanos(window.duration_ms() as i64)),
        period_type: Some(weights.value_type),
        period: (total.weight / weights.size).checked_div(total.samples).map_or(0, |period| period as i64),
        comment,
        default_sample_type: weights.value_type.r#type,
    }
}

/// Values in the finest unit in which their total fits pprof's 63 bits.
struct Column {
    value_type: proto::ValueType,
    size: u128,
    /// What earlier values lost to rounding. It is carried on, so that the total stays right.
    remainder: u128,
}

impl Column {
    fn new(name: &str, unit: Unit, total: u128, tables: &mut Tables) -> Self {
        let fits = |size: u128| total / size <= i64::MAX as u128;
        let named = (UNITS.iter().filter(|(_, base, _)| *base == unit))
            .map(|&(spellings, _, size)| (spellings[0].to_owned(), u128::from(size)));
        let powers = (1..).map(|power| (format!("1e{power} {unit}"), 10_u128.pow(power)));
        let (unit_name, size) =
            named.chain(powers).find(|&(_, size)| fits(size)).expect("10^20 makes any total fit");
        let value_type = proto::ValueType { r#type: tables.string(name), unit: tables.string(&unit_name) };
        Self { value_type, size, remainder: 0 }
    }

    fn value(&mut self, exact: u128) -> i64 {
        let due = self.remainder.saturating_add(exact);
        self.remainder = due % self.size;
        (due / self.size) as i64
    }
}

/// An entry's id is its position plus one.
#[derive(Default)]
struct Tables {
    strings: IndexSet<String>,
    /// File name and build id.
    mappings: IndexSet<(i64, i64)>,
    /// Name, file name and first line.
    functions: IndexSet<(i64, i64, u32)>,
    locations: Vec<proto::Location>,
    location_ids: HashMap<Box<[FrameId]>, u64>,
}

impl Tables {
    fn string(&mut self, text: &str) -> i64 {
        self.strings.get_index_of(text).unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0) as i64
    }

    /// Inlined calls share their caller's location. `go build -pgo` looks only at the two innermost
    /// locations of a sample, and would otherwise miss the call that led to them.
    fn stack(&mut self, tree: &CallTree, leaf: NodeId) -> Vec<u64> {
        let frames: Vec<FrameId> = tree.ancestry(leaf).map(|node| tree.frame_id(node)).collect();
        let is_inlined_into = |&inner: &FrameId, &outer: &FrameId| {
            let (inner, outer) = (tree.frame(inner), tree.frame(outer));
            inner.source.as_ref().is_some_and(|source| source.is_inlined) && inner.module == outer.module
        };
        frames.chunk_by(is_inlined_into).map(|frames| self.location(tree, frames)).collect()
    }

    fn location(&mut self, tree: &CallTree, frames: &[FrameId]) -> u64 {
        if let Some(&id) = self.location_ids.get(frames) {
            return id;
        }
        let Frame { module, address, .. } = tree.frame(frames[0]);
        let address = address.clone().unwrap_or_default();
        let mapping = (self.string(module), self.string(&address.build_id));
        let id = self.locations.len() as u64 + 1;
        let line = frames.iter().map(|&frame| self.line(tree.frame(frame))).collect();
        let mapping_id = self.mappings.insert_full(mapping).0 as u64 + 1;
        self.locations.push(proto::Location { id, mapping_id, address: address.offset, line });
        self.location_ids.insert(frames.into(), id);
        id
    }

    fn line(&mut self, frame: &Frame) -> proto::Line {
        let source = frame.source.clone().unwrap_or_default();
        let function = (self.string(&frame.name), self.string(&source.file), source.start_line);
        proto::Line {
            function_id: self.functions.insert_full(function).0 as u64 + 1,
            line: source.line.into(),
        }
    }

    /// Each says that it is symbolized in full, or pprof goes looking for the binary.
    fn mappings(&self) -> Vec<proto::Mapping> {
        let mapping = |(&(filename, build_id), id)| proto::Mapping {
            id,
            filename,
            build_id,
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
            has_inline_frames: true,
            ..Default::default()
        };
        self.mappings.iter().zip(1..).map(mapping).collect()
    }

    /// With no system name, pprof shows a name as it is and does not shorten it.
    fn functions(&self) -> Vec<proto::Function> {
        let function = |(&(name, filename, start_line), id): (&(i64, i64, u32), u64)| proto::Function {
            id,
            name,
            system_name: 0,
            filename,
            start_line: start_line.into(),
        };
        self.functions.iter().zip(1..).map(function).collect()
    }
}
