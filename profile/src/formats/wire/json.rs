//! Protobuf's JSON mapping, by way of the messages' descriptors.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor};
use serde_path_to_error::{Deserializer, Track};

use super::Message;
use crate::display::printable;

/// An error may quote a value, which can be as long as the request.
const LONGEST_CAUSE: usize = 300;

static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let bytes: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    DescriptorPool::decode(bytes).expect("the build script has checked them")
});

pub(super) fn read<T: Message>(bytes: &[u8]) -> Result<T, String> {
    let text = String::from_utf8_lossy(bytes);
    let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let (options, mut track) = (DeserializeOptions::new().deny_unknown_fields(false), Track::new());
    let tracked = Deserializer::new(&mut json, &mut track);
    let message = DynamicMessage::deserialize_with_options(descriptor::<T>(), tracked, &options);
    let message = message.map_err(|error| {
        let cause: String = serde_path_to_error::Error::new(track.path(), error).to_string();
        printable(&cause[..cause.floor_char_boundary(LONGEST_CAUSE)]).to_string()
    })?;
    json.end().map_err(|error| error.to_string())?;
    message.transcode_to().map_err(|error| error.to_string())
}

pub(super) fn write<T: Message>(message: &T) -> Vec<u8> {
    let mut dynamic = DynamicMessage::new(descriptor::<T>());
    dynamic.transcode_from(message).expect("the strings of our own messages are UTF-8");
    serde_json::to_vec(&dynamic).expect("every message has a JSON form")
}

/// An upper bound on what the [`DynamicMessage`] of this text takes.
pub(super) fn memory_to_read(text: &[u8]) -> usize {
    let cost = |byte: &u8| match byte {
        b'{' => 768,
        b':' | b',' | b'[' => 128,
        _ => 2,
    };
    text.iter().map(cost).sum()
}

fn descriptor<T: Message>() -> MessageDescriptor {
    DESCRIPTORS.get_message_by_name(&T::full_name()).expect("each message is made from its descriptor")
}
