//! The files, lines and inlined calls of Go's functions, read as `runtime/symtabinl.go` does.

use std::sync::Arc;

use flamekeep_profile::SourceLine;
use flamekeep_profile::symbols::{shorten_inlined_calls, shortened};

use super::inline_tree::{CallSite, InlineTrees};
use super::{Function, GoTable, Version, field};
use crate::binary::steps::Steps;
use crate::binary::{Binary, FileAddress, Place, text_at};

/// Of a function's entry, after its first.
const FILES_FIELD: usize = 16;
const LINES_FIELD: usize = 20;
const UNIT_FIELD: usize = 28;
const START_LINE_FIELD: usize = 32;
/// A crafted tree can have a cycle.
pub(super) const DEEPEST_TREE: usize = 256;

pub struct GoLines(InlineTrees);

impl GoLines {
    /// `None` if the inline trees are of an unknown form. Without them, lines would go to the wrong function.
    pub fn load(binary: &Binary, steps: &Steps) -> Option<Self> {
        InlineTrees::find(binary, steps).map(Self)
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    pub fn places(&self, binary: &Binary, address: FileAddress, steps: &Steps) -> Option<Vec<Place>> {
        let (table, file) = (binary.go.as_ref()?, binary.bytes());
        let function = table.function(file, address)?;
        let position = |offset| {
            let value = |at| table.value_at(file, field(function.fields, at, 4)?, offset, steps);
            value(FILES_FIELD).zip(value(LINES_FIELD))
        };
        let offset = address.0 - function.start;
        let (mut file_number, mut line) = position(offset)?;
        let mut index = self.0.index_at(binary, &function, offset, steps)?;
        // The name, file, line and first line of each, from the innermost.
        let mut calls = Vec::new();
        while index >= 0 {
            let call = self.0.call(binary, &function, index).filter(|_| calls.len() < DEEPEST_TREE)?;
            calls.push((call.name, file_number, line, call.start_line));
            (index, (file_number, line)) = match call.site {
                CallSite::At(offset) => {
                    (self.0.index_at(binary, &function, offset, steps)?, position(offset)?)
                }
                CallSite::Stated { parent, file, line } => (parent, (file, line)),
            };
        }
        let start_line =
            field(function.fields, START_LINE_FIELD, 4).filter(|_| table.version == Version::V1_20);
        calls.push((
            field(function.fields, 0, 4)? as usize,
            file_number,
            line,
            start_line.unwrap_or(0) as u32,
        ));
        calls.reverse();
        shorten_inlined_calls(&mut calls);

        let text = |bytes: &[u8]| {
            steps.take(bytes.len())?;
            Some(Arc::from(shortened(String::from_utf8_lossy(bytes).into_owned())))
        };
        let place = |(depth, (name, file_number, line, start_line)): (usize, (usize, i32, i32, u32))| {
            let source = SourceLine {
                file: text(table.file_name(file, &function, file_number).unwrap_or_default())?,
                line: line.max(0) as u32,
                start_line,
                is_inlined: depth > 0,
            };
            Some(Place { function: text(text_at(file, table.names + name)?)?, source })
        };
        calls.into_iter().enumerate().map(place).collect()
    }
}

impl GoTable {
    fn file_name<'a>(&self, file: &'a [u8], function: &Function<'_>, number: i32) -> Option<&'a [u8]> {
        let first = if self.version == Version::V1_2 { 0 } else { field(function.fields, UNIT_FIELD, 4)? };
        let offset =
            field(file, self.file_offsets + 4 * (first as usize + usize::try_from(number).ok()?), 4)?;
        text_at(file, self.file_names + offset as usize)
    }
}
