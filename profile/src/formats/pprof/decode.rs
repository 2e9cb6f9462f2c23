//! Decodes a pprof file into a few flat vectors, so that no sample or location needs an allocation.

use std::ops::Range;
use std::sync::Arc;

use prost::encoding::{
    DecodeContext, WireType, check_wire_type, decode_key, decode_varint, message, skip_field,
};
use prost::{DecodeError, Message};

use super::{damaged, proto};
use crate::Limits;
use crate::formats::FormatError;
use crate::formats::wire::check_memory;

const SAMPLE: u32 = 2;
const LOCATION: u32 = 4;
const STRING: u32 = 6;
const COMMENT: u32 = 13;

/// What a message is taken to need in memory, besides its content. It may be two bytes long.
const MESSAGE_BYTES: usize = 96;

#[derive(Default)]
pub(in crate::formats) struct Decoded {
    /// Without its samples, locations and strings.
    pub(super) header: proto::Profile,
    pub(super) strings: Vec<Arc<str>>,
    pub(super) locations: Vec<Location>,
    /// Protobuf merges messages by joining their lists, so these hold those of all samples and locations.
    all_samples: proto::Sample,
    all_locations: proto::Location,
    /// Where each sample's location ids, values and labels end.
    sample_ends: Vec<[usize; 3]>,
}

pub(super) struct Sample<'d> {
    /// Leaf first.
    pub location_ids: &'d [u64],
    pub values: &'d [i64],
    pub labels: &'d [proto::Label],
}

pub(super) struct Location {
    pub id: u64,
    /// Zero for none.
    pub mapping_id: u64,
    pub address: u64,
    lines: Range<usize>,
}

impl Decoded {
    /// Takes a message that has been decompressed.
    pub fn new(mut bytes: &[u8], limits: &Limits) -> Result<Self, FormatError> {
        // Most files are too short to pass the limit whatever they hold, and need no counting.
        check_memory(bytes.len().saturating_mul(MESSAGE_BYTES / 2), limits)
            .or_else(|_| check_memory(memory_to_decode(bytes, None), limits))?;
        let mut decoded = Self::default();
        while !bytes.is_empty() {
            decoded.add_field(&mut bytes).map_err(|error| damaged(&error.to_string()))?;
        }
        Ok(decoded)
    }

    pub(super) fn has_samples(&self) -> bool {
        !self.sample_ends.is_empty()
    }

    pub(super) fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        let proto::Sample { location_id, value, label } = &self.all_samples;
        let starts = [&[0; 3]].into_iter().chain(&self.sample_ends);
        starts.zip(&self.sample_ends).map(|(start, end)| Sample {
            location_ids: &location_id[start[0]..end[0]],
            values: &value[start[1]..end[1]],
            labels: &label[start[2]..end[2]],
        })
    }

    /// The innermost inlined function first. Empty where the address has no symbol.
    pub(super) fn lines(&self, location: &Location) -> &[proto::Line] {
        &self.all_locations.line[location.lines.clone()]
    }

    fn add_field(&mut self, bytes: &mut &[u8]) -> Result<(), DecodeError> {
        let (tag, wire_type) = decode_key(bytes)?;
        let (name, outcome) = match tag {
            SAMPLE => ("sample", self.add_sample(wire_type, bytes)),
            LOCATION => ("location", self.add_location(wire_type, bytes)),
            STRING => ("string_table", self.add_string(wire_type, bytes)),
            _ => return self.header.merge_field(tag, wire_type, bytes, DecodeContext::default()),
        };
        outcome.map_err(|mut error| {
            error.push("Profile", name);
            error
        })
    }

    fn add_sample(&mut self, wire_type: WireType, bytes: &mut &[u8]) -> Result<(), DecodeError> {
        let all = &mut self.all_samples;
        message::merge(wire_type, all, bytes, DecodeContext::default())?;
        self.sample_ends.push([all.location_id.len(), all.value.len(), all.label.len()]);
        Ok(())
    }

    fn add_location(&mut self, wire_type: WireType, bytes: &mut &[u8]) -> Result<(), DecodeError> {
        let all = &mut self.all_locations;
        let first_line = all.line.len();
        message::merge(wire_type, all, bytes, DecodeContext::default())?;
        self.locations.push(Location {
            id: std::mem::take(&mut all.id),
            mapping_id: std::mem::take(&mut all.mapping_id),
            address: std::mem::take(&mut all.address),
            lines: first_line..all.line.len(),
        });
        Ok(())
    }

    /// A name that is not UTF-8 is no reason to lose a profile.
    fn add_string(&mut self, wire_type: WireType, bytes: &mut &[u8]) -> Result<(), DecodeError> {
        check_wire_type(WireType::LengthDelimited, wire_type)?;
        let mut field = *bytes;
        skip_field(wire_type, STRING, bytes, DecodeContext::default())?;
        let length = decode_varint(&mut field)? as usize;
        let text = &field[..length];
        // The lossy conversion alone would check valid text a byte at a time.
        self.strings
            .push(str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text).into(), Arc::from));
        Ok(())
    }
}

/// Two bytes can stand for a message that takes a hundred in memory, and one for a number that takes eight.
/// `within` is the profile's field that holds `bytes`. Counts up to the first fault, which the decoder then reports.
fn memory_to_decode(mut bytes: &[u8], within: Option<u32>) -> usize {
    let mut memory = 0;
    while let Ok((tag, wire_type)) = decode_key(&mut bytes) {
        let mut field = bytes;
        if skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
        if wire_type != WireType::LengthDelimited {
            memory += size_of::<u64>();
            continue;
        }
        let length = decode_varint(&mut field).unwrap_or(0) as usize;
        let field = &field[..length];
        memory += match (within, tag) {
            (None, SAMPLE | LOCATION) => MESSAGE_BYTES + memory_to_decode(field, Some(tag)),
            (None, COMMENT) | (Some(SAMPLE), 1 | 2) => 8 * field.iter().filter(|&&byte| byte < 0x80).count(),
            (None, _) => MESSAGE_BYTES + 2 * length,
            (Some(_), _) => 32,
        };
    }
    memory
}
