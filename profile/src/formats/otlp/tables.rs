//! Follows a request's references into its dictionary, checking each.

use std::cell::Cell;
use std::sync::Arc;

use super::{invalid, proto};
use crate::formats::names::{frame_name, module_name};
use crate::formats::pprof::{binary_address, measured_type};
use crate::formats::span_ids::SpanIds;
use crate::formats::wire::take;
use crate::formats::{FormatError, Work};
use crate::{CodeAddress, Frame, FrameKind, Labels, Limits, ProfileType, SourceLine, SpanContext};

const FRAME_TYPE: &str = "profile.frame.type";
const BUILD_ID: &str = "process.executable.build_id.gnu";
/// The eBPF profiler puts this before the labels that a program set, which an SDK sends as they are.
const OWN_LABEL: &str = "process.context.label.";

pub(super) struct Tables<'r> {
    dictionary: &'r proto::Dictionary,
    strings: Vec<Arc<str>>,
    /// References and bytes that may yet be followed: all of a request's profiles share the
    /// dictionary, so a few bytes can stand for much work.
    work_left: Cell<usize>,
}

impl<'r> Tables<'r> {
    pub fn new(dictionary: &'r proto::Dictionary, limits: &Limits) -> Self {
        let strings =
            dictionary.string_table.iter().map(|text| String::from_utf8_lossy(text).into()).collect();
        Self { dictionary, strings, work_left: Cell::new(limits.decompressed_bytes.saturating_mul(2)) }
    }

    /// A type, and the weight of a value of 1.
    pub fn value_type(&self, of: Option<&proto::ValueType>) -> Result<(ProfileType, u128), FormatError> {
        let (name, unit) = of.map_or((0, 0), |of| (of.type_strindex, of.unit_strindex));
        Ok(measured_type(&self.string(name)?, &self.string(unit)?))
    }

    /// Leaf first.
    pub fn locations(&self, stack: i32) -> Result<&'r [i32], FormatError> {
        let stack = self.entry(&self.dictionary.stack_table, "stack", stack)?;
        let locations = stack.map_or(&[][..], |stack| &stack.location_indices);
        self.spend(locations.len())?;
        Ok(locations)
    }

    /// The frames at one address, innermost first.
    pub fn frames(&self, location: i32, work: &mut Work) -> Result<Vec<Frame>, FormatError> {
        let Some(location) = self.entry(&self.dictionary.location_table, "location", location)? else {
            return Ok(vec![Frame::unnamed("", None)]);
        };
        let unmapped = proto::Mapping::default();
        let mapping = self.entry(&self.dictionary.mapping_table, "mapping", location.mapping_index)?;
        let mapping = mapping.unwrap_or(&unmapped);
        let frame_type = self.attributes(&location.attribute_indices)?.remove(FRAME_TYPE);
        let (kind, module): (_, Arc<str>) = match frame_type.as_deref() {
            Some("kernel") => (FrameKind::Kernel, Frame::KERNEL_MODULE.into()),
            _ => (FrameKind::Function, module_name(&self.string(mapping.filename_strindex)?).into()),
        };

        let mut frames = Vec::new();
        for (line, number) in location.lines.iter().zip(1..) {
            let function = self.entry(&self.dictionary.function_table, "function", line.function_index)?;
            let Some(function) = function else { continue };
            let name = self.string(match function.name_strindex {
                0 => function.system_name_strindex,
                name => name,
            })?;
            let source = SourceLine {
                file: self.string(function.filename_strindex)?,
                line: line.line.try_into().unwrap_or(0),
                start_line: function.start_line.try_into().unwrap_or(0),
                is_inlined: number < location.lines.len(),
            };
            if !name.is_empty() {
                let source = Some(source).filter(|source| *source != SourceLine::default());
                let name = frame_name(&name, work)?;
                self.spend(size_of::<Frame>() + name.len() + module.len())?;
                frames.push(Frame { source, ..Frame::new(kind, name, module.clone()) });
            }
        }
        if frames.is_empty() {
            // The eBPF profiler, which types its frames, sends addresses as the binary has them.
            let (offset, is_file_offset) = match frame_type {
                Some(_) => (location.address, false),
                None => binary_address(location.address, mapping.memory_start, mapping.file_offset),
            };
            let build_id = self.attributes(&mapping.attribute_indices)?.remove(BUILD_ID).unwrap_or_default();
            let address =
                CodeAddress { build_id: build_id.to_ascii_lowercase().into(), offset, is_file_offset };
            frames.push(Frame::unnamed(&module, (location.address != 0).then_some(address)));
        }
        Ok(frames)
    }

    /// Its ids are bytes in protobuf, and hexadecimal text in JSON.
    pub fn link(&self, index: i32, ids: &mut SpanIds) -> Result<SpanContext, FormatError> {
        if index == 0 {
            return Ok(SpanContext::default());
        }
        let Some(proto::Link { trace_id, span_id }) =
            self.entry(&self.dictionary.link_table, "link", index)?
        else {
            return Ok(SpanContext::default());
        };
        self.spend(trace_id.len() + span_id.len())?;
        let (span, trace) = (span_id[..].try_into().ok(), trace_id[..].try_into().ok());
        let as_text = SpanContext {
            span: span.map_or_else(|| ids.id(&String::from_utf8_lossy(span_id)), |_| None),
            trace: trace.map_or_else(|| ids.id(&String::from_utf8_lossy(trace_id)), |_| None),
        };
        Ok(SpanContext::new(span.map_or(0, u64::from_be_bytes), trace.map_or(0, u128::from_be_bytes))
            .or(as_text))
    }

    pub fn attributes(&self, indices: &[i32]) -> Result<Labels, FormatError> {
        let mut labels = Labels::new();
        for &index in indices {
            if let Some(attribute) = self.entry(&self.dictionary.attribute_table, "attribute", index)? {
                self.label(&self.string(attribute.key_strindex)?, attribute.value.as_ref(), &mut labels)?;
            }
        }
        Ok(labels)
    }

    pub fn key_values(&self, pairs: &[proto::KeyValue]) -> Result<Labels, FormatError> {
        let mut labels = Labels::new();
        for pair in pairs {
            let key =
                if pair.key.is_empty() { self.string(pair.key_strindex)? } else { pair.key.as_str().into() };
            self.label(&key, pair.value.as_ref(), &mut labels)?;
        }
        Ok(labels)
    }

    pub fn spend(&self, work: usize) -> Result<(), FormatError> {
        let mut left = self.work_left.get();
        take(&mut left, work)?;
        self.work_left.set(left);
        Ok(())
    }

    fn label(
        &self,
        key: &str,
        value: Option<&proto::AnyValue>,
        labels: &mut Labels,
    ) -> Result<(), FormatError> {
        let text = match value {
            Some(proto::AnyValue { string_value: Some(text), .. }) => {
                String::from_utf8_lossy(text).into_owned()
            }
            Some(proto::AnyValue { string_value_strindex: Some(index), .. }) => {
                self.string(*index)?.to_string()
            }
            Some(proto::AnyValue { int_value: Some(number), .. }) => number.to_string(),
            Some(proto::AnyValue { bool_value: Some(truth), .. }) => truth.to_string(),
            _ => String::new(),
        };
        self.spend(text.len())?;
        let key = key.strip_prefix(OWN_LABEL).unwrap_or(key);
        if !key.is_empty() && !text.is_empty() {
            labels.insert(key.to_owned(), text);
        }
        Ok(())
    }

    fn string(&self, index: i32) -> Result<Arc<str>, FormatError> {
        let text = self.entry(&self.strings, "string", index)?.cloned().unwrap_or_default();
        self.spend(text.len())?;
        Ok(text)
    }

    /// `None` where a sender has left out the first entry, which is empty in any case.
    fn entry<'t, T>(&self, table: &'t [T], what: &str, index: i32) -> Result<Option<&'t T>, FormatError> {
        self.spend(1)?;
        match usize::try_from(index).ok().and_then(|index| table.get(index)) {
            None if index != 0 => {
                Err(invalid(&format!("it refers to {what} {index}, which it does not hold")))
            }
            entry => Ok(entry),
        }
    }
}
