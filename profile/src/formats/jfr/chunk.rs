//! One self-contained part of a recording: a header, then events, among them its metadata and its
//! constants. Values are read where they lie, when they are asked for.

use std::cell::Cell;

use hashbrown::HashMap;

use super::input::{Input, Text, damaged};
use super::metadata::{Class, Field, Layout, read_classes};
use crate::Limits;
use crate::formats::FormatError;

const HEADER_BYTES: usize = 68;
const METADATA_EVENT: i64 = 0;
const CONSTANTS_EVENT: i64 = 1;
/// The JDK's values nest three deep. A type that holds itself would nest for ever.
const DEEPEST_VALUE: usize = 16;
/// Looking a field up means skipping those before it. Real recordings stay below half of this.
const STEPS_PER_BYTE: usize = 16;

pub(super) struct Chunk<'a> {
    pub start_ns: i64,
    pub duration_ns: i64,
    ticks_per_second: i64,
    body: Input<'a>,
    classes: HashMap<i64, Class>,
    /// By class and key.
    constants: HashMap<(i64, i64), Input<'a>>,
    steps_left: Cell<usize>,
}

/// An event, a constant, or a part of one.
#[derive(Clone, Copy)]
pub(super) struct Record<'c> {
    pub class: &'c Class,
    chunk: &'c Chunk<'c>,
    input: Input<'c>,
}

impl<'a> Chunk<'a> {
    /// Takes the first chunk off `recording`.
    pub fn read(recording: &mut &'a [u8], limits: &Limits) -> Result<Self, FormatError> {
        let mut header = Input { rest: recording, is_compressed: false };
        if header.take(4)? != b"FLR\0" {
            return Err(damaged("a chunk does not start with FLR"));
        }
        let (major, _minor) = (header.integer(2)?, header.integer(2)?);
        if !matches!(major, 1 | 2) {
            let cause = format!("the JFR recording has format {major}: record with JDK 8u262 or later");
            return Err(FormatError::new(cause));
        }
        let (size, _constants_offset, metadata_offset) = (header.long()?, header.long()?, header.long()?);
        let (start_ns, duration_ns) = (header.long()?, header.long()?);
        let (_start_ticks, ticks_per_second) = (header.long()?, header.long()?);
        let is_compressed = header.integer(4)? & 1 == 1;
        let bytes = (usize::try_from(size).ok().filter(|&size| size > HEADER_BYTES))
            .and_then(|size| recording.split_off(..size))
            .ok_or_else(|| {
                damaged("a chunk is cut off, as when a recording is copied before it is stopped")
            })?;

        let metadata = usize::try_from(metadata_offset).ok().and_then(|offset| bytes.get(offset..));
        let (METADATA_EVENT, metadata) =
            next_event(&mut Input { rest: metadata.unwrap_or_default(), is_compressed })?
        else {
            return Err(damaged("a chunk has no metadata"));
        };
        let mut chunk = Self {
            start_ns,
            duration_ns,
            ticks_per_second,
            body: Input { rest: &bytes[HEADER_BYTES..], is_compressed },
            classes: read_classes(metadata)?,
            constants: HashMap::new(),
            steps_left: Cell::new(bytes.len().saturating_mul(STEPS_PER_BYTE)),
        };
        let mut events = chunk.body;
        while !events.rest.is_empty() {
            if let (CONSTANTS_EVENT, event) = next_event(&mut events)? {
                chunk.index_constants(event, limits)?;
            }
        }
        Ok(chunk)
    }

    pub fn events(&self) -> impl Iterator<Item = Record<'_>> {
        let mut events = self.body;
        // Their sizes were checked when the constants were indexed.
        std::iter::from_fn(move || (!events.rest.is_empty()).then(|| next_event(&mut events).ok())?)
            .filter(|(id, _)| !matches!(*id, METADATA_EVENT | CONSTANTS_EVENT))
            .filter_map(|(id, input)| Some(Record { class: self.classes.get(&id)?, chunk: self, input }))
    }

    pub fn class_name(&self, id: i64) -> &str {
        self.classes.get(&id).map_or("", |class| &class.name)
    }

    pub fn nanoseconds(&self, ticks: u64) -> u128 {
        u128::from(ticks) * 1_000_000_000 / self.ticks_per_second.max(1) as u128
    }

    fn index_constants(&mut self, mut event: Input<'a>, limits: &Limits) -> Result<(), FormatError> {
        // Its start, its duration, the distance to the one before, and its kind.
        (0..3).try_for_each(|_| event.long().map(drop))?;
        event.byte()?;
        for _ in 0..event.length()? {
            let class = event.long()?;
            for _ in 0..event.length()? {
                let key = event.long()?;
                self.constants.insert((class, key), event);
                self.skip_value(&mut event, self.class(class)?, 0)?;
                if self.constants.len() > limits.nodes {
                    return Err(FormatError::too_many_nodes(limits));
                }
            }
        }
        Ok(())
    }

    fn class(&self, id: i64) -> Result<&Class, FormatError> {
        self.classes.get(&id).ok_or_else(|| damaged("it uses a type that it does not describe"))
    }

    fn skip_value(&self, input: &mut Input<'_>, class: &Class, depth: usize) -> Result<(), FormatError> {
        let length = input.rest.len();
        match class.layout {
            Layout::Integer(width) => input.integer(width).map(drop),
            Layout::Float(width) => input.take(width).map(drop),
            Layout::Text => input.text().and_then(|_| self.step(length - input.rest.len())),
            Layout::Fields if depth == DEEPEST_VALUE => Err(damaged("its values nest too deep")),
            Layout::Fields => {
                class.fields.iter().try_for_each(|field| self.skip_field(input, field, depth + 1))
            }
        }
    }

    fn skip_field(&self, input: &mut Input<'_>, field: &Field, depth: usize) -> Result<(), FormatError> {
        let count = if field.is_array { input.length()? } else { 1 };
        self.step(count + 1)?;
        if field.is_constant {
            return (0..count).try_for_each(|_| input.long().map(drop));
        }
        let class = self.class(field.class)?;
        (0..count).try_for_each(|_| self.skip_value(input, class, depth))
    }

    fn step(&self, steps: usize) -> Result<(), FormatError> {
        let left = self.steps_left.get().checked_sub(steps);
        left.map(|left| self.steps_left.set(left))
            .ok_or_else(|| damaged("its records refer to each other too much"))
    }
}

/// A field that a record lacks, or a constant that its chunk lacks, is `None`.
impl<'c> Record<'c> {
    /// The value of an integer, or the key of a constant.
    pub fn integer(&self, name: &str) -> Result<Option<i64>, FormatError> {
        let Some((field, mut input)) = self.locate(name, false)? else { return Ok(None) };
        match self.chunk.class(field.class)?.layout {
            _ if field.is_constant => input.long().map(Some),
            Layout::Integer(width) => input.integer(width).map(Some),
            _ => Ok(None),
        }
    }

    /// Zero if it is missing or negative.
    pub fn count(&self, name: &str) -> Result<u64, FormatError> {
        Ok(self.integer(name)?.and_then(|value| value.try_into().ok()).unwrap_or(0))
    }

    pub fn record(&self, name: &str) -> Result<Option<Self>, FormatError> {
        let Some((field, mut input)) = self.locate(name, false)? else { return Ok(None) };
        let class = self.chunk.class(field.class)?;
        if field.is_constant {
            Ok(self.constant(class, input.long()?))
        } else {
            Ok(Some(Self { class, input, ..*self }))
        }
    }

    /// The elements of an array of records, up to one more than `most`.
    pub fn records(&self, name: &str, most: usize) -> Result<Vec<Self>, FormatError> {
        let Some((field, mut input)) = self.locate(name, true)?.filter(|(field, _)| !field.is_constant)
        else {
            return Ok(Vec::new());
        };
        let class = self.chunk.class(field.class)?;
        let count = input.length()?.min(most.saturating_add(1));
        self.chunk.step(count)?;
        let element = |_| {
            let record = Self { class, input, ..*self };
            self.chunk.skip_value(&mut input, class, 0).map(|()| record)
        };
        (0..count).map(element).collect()
    }

    /// The string at the end of a path of fields. Empty if any is missing.
    pub fn text(&self, path: &[&str]) -> Result<String, FormatError> {
        let mut record = Some(*self);
        for name in path {
            record = record.map(|record| record.record(name)).transpose()?.flatten();
        }
        let Some(mut record) = record.filter(|record| record.class.layout == Layout::Text) else {
            return Ok(String::new());
        };
        let text = match record.input.text()? {
            Text::Pooled(key) => {
                self.constant(record.class, key).map(|mut pooled| pooled.input.text()).transpose()?
            }
            text => Some(text),
        };
        let text = text.map(Text::decode).unwrap_or_default();
        self.chunk.step(text.len() / 8)?;
        Ok(text)
    }

    fn constant(&self, class: &'c Class, key: i64) -> Option<Self> {
        self.chunk.constants.get(&(class.id, key)).map(|&input| Self { class, input, ..*self })
    }

    fn locate(&self, name: &str, is_array: bool) -> Result<Option<(&'c Field, Input<'c>)>, FormatError> {
        let mut input = self.input;
        for field in &self.class.fields {
            if *field.name == *name && field.is_array == is_array {
                return Ok(Some((field, input)));
            }
            self.chunk.skip_field(&mut input, field, 0)?;
        }
        Ok(None)
    }
}

/// An event's type, and its fields. Its size includes the size itself.
fn next_event<'a>(events: &mut Input<'a>) -> Result<(i64, Input<'a>), FormatError> {
    let size = usize::try_from({ *events }.integer(4)?).unwrap_or(0);
    let mut event = Input { rest: events.take(size)?, ..*events };
    event.integer(4)?;
    Ok((event.long()?, event))
}
