//! What the protocols of other systems share: messages in protobuf or JSON, and what a request delivers.

mod json;

/// Made from `proto/` by the build script.
pub(super) mod messages {
    include!(concat!(env!("OUT_DIR"), "/messages.rs"));
}

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::{FormatError, Parsed, Work, decompress};
use crate::{Limits, Profile};

/// No message of ours holds others deeper than this.
const MOST_NESTING: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

pub trait Message: prost::Name + Default + Send + 'static {}

impl<T: prost::Name + Default + Send + 'static> Message for T {}

impl Encoding {
    /// Reads a message, plain or compressed.
    pub fn decode<T: Message>(self, bytes: &[u8], limits: &Limits) -> Result<T, FormatError> {
        let bytes = decompress(bytes, limits)?;
        if self == Self::Protobuf {
            check_protobuf_size(&bytes, limits)?;
            return T::decode(&*bytes).map_err(|error| FormatError::new(error.to_string()));
        }
        check_memory(json::memory_to_read(&bytes), limits)?;
        json::read(&bytes)
            .map_err(|cause| FormatError::new(format!("the JSON is not a valid request: {cause}")))
    }

    pub fn encode(self, message: &impl Message) -> Vec<u8> {
        match self {
            Self::Protobuf => message.encode_to_vec(),
            Self::Json => json::write(message),
        }
    }
}

/// Two bytes can stand for a message that takes a hundred in memory.
pub(super) fn check_protobuf_size(bytes: &[u8], limits: &Limits) -> Result<(), FormatError> {
    check_memory(8 * bytes.len() + 128 * count_nested(bytes, MOST_NESTING), limits)
}

/// `bytes` is an estimate of what decoding would take.
pub(super) fn check_memory(bytes: usize, limits: &Limits) -> Result<(), FormatError> {
    if bytes > limits.decompressed_bytes.saturating_mul(2) {
        return Err(FormatError::too_large(
            "the input is too large once decoded: split it, or send smaller batches",
        ));
    }
    Ok(())
}

/// An upper bound, since text and bytes are taken for messages too.
fn count_nested(mut bytes: &[u8], depth: usize) -> usize {
    let mut count = 0;
    while let Ok((tag, wire_type)) = decode_key(&mut bytes) {
        let mut field = bytes;
        if skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
        if wire_type == WireType::LengthDelimited {
            let length = decode_varint(&mut field).unwrap_or(0) as usize;
            count += 1 + depth.checked_sub(1).map_or(0, |depth| count_nested(&field[..length], depth));
        }
    }
    count
}

/// The profiles of one request.
#[derive(Debug)]
pub struct Delivery {
    /// Each with its service.
    pub profiles: Vec<(String, Profile)>,
    pub warnings: Vec<String>,
    /// Whether all of it bears an id or a time of its own, so that an equal request is a retry.
    pub is_unique: bool,
    /// What the rest of the request may take.
    pub(super) limits: Limits,
    pub(super) work: Work,
}

impl Delivery {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            profiles: Vec::new(),
            warnings: Vec::new(),
            is_unique: true,
            limits: limits.clone(),
            work: Work::new(limits),
        }
    }

    /// `place` completes a profile's labels, and names its service.
    pub(super) fn add(
        &mut self,
        parsed: Parsed,
        mut place: impl FnMut(&mut Profile) -> String,
    ) -> Result<(), FormatError> {
        for mut profile in parsed.profiles {
            let service = place(&mut profile);
            let labels: usize =
                profile.labels.iter().map(|(name, value)| 64 + name.len() + value.len()).sum();
            let Limits { profiles, nodes, decompressed_bytes, .. } = &mut self.limits;
            take(profiles, 1)?;
            take(nodes, profile.stacks.node_count() + profile.spans.len())?;
            take(decompressed_bytes, labels + service.len())?;
            self.profiles.push((service, profile));
        }
        for warning in parsed.warnings {
            if self.warnings.len() < self.limits.labels && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        Ok(())
    }
}

pub(super) fn take(left: &mut usize, amount: usize) -> Result<(), FormatError> {
    *left = (left.checked_sub(amount)).ok_or_else(|| {
        FormatError::too_large("the request's profiles together pass the limits: send smaller batches")
    })?;
    Ok(())
}
