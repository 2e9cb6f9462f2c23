//! Protobuf's JSON mapping: names in lowerCamelCase, 64-bit integers as strings, bytes in base64, and
//! defaults left out. The reader also takes numbers, null and the fields' own names.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use prost::bytes::Bytes;
use serde_json::{Map, Value};

use crate::formats::error::quoted;

pub trait Json: Default + PartialEq {
    fn read(json: Value) -> Result<Self, String>;
    fn write(&self, out: &mut String);
}

/// Declares messages, a field a line: `tag name: Type [prost's attributes]`, then an enum's names.
macro_rules! messages {
    ($(
        $(#[$doc:meta])*
        $name:ident {
            $($(#[$field_doc:meta])* $tag:literal $field:ident: $type:ty [$($kind:tt)*] $(= $names:expr)?,)*
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $($(#[$field_doc])* #[prost($($kind)*, tag = $tag)] pub $field: $type,)*
        }

        $crate::formats::wire::json_fields!($name { $($field $(= $names)?),* });
    )*};
}

/// Gives a message its JSON form.
macro_rules! json_fields {
    ($name:ty { $($field:ident $(= $names:expr)?),* }) => {
        // A message may have no fields.
        #[allow(unused_mut, unused_variables)]
        impl $crate::formats::wire::Json for $name {
            fn read(json: serde_json::Value) -> Result<Self, String> {
                let mut object = $crate::formats::wire::Object::new(json)?;
                Ok(Self { $($field: object.take(stringify!($field), &[$(&$names)?])?,)* })
            }

            fn write(&self, out: &mut String) {
                out.push('{');
                $($crate::formats::wire::Object::put(stringify!($field), &self.$field, out);)*
                out.push('}');
            }
        }
    };
}

pub(in crate::formats) use {json_fields, messages};

pub(in crate::formats) struct Object(Map<String, Value>);

impl Object {
    pub fn new(json: Value) -> Result<Self, String> {
        match json {
            Value::Object(fields) => Ok(Self(fields)),
            other => Err(unfit(&other, "an object")),
        }
    }

    pub fn take<T: Json>(&mut self, field: &str, enum_names: &[&[&str]]) -> Result<T, String> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.trim_start_matches("r#").bytes().filter(|&c| c != b'_').map(|c| c.to_ascii_lowercase())
        }
        let found =
            self.0.iter_mut().find(|(key, value)| !value.is_null() && letters(key).eq(letters(field)));
        let Some((key, value)) = found else { return Ok(T::default()) };
        let number = enum_names.iter().find_map(|names| names.iter().position(|name| value == name));
        T::read(number.map_or_else(|| value.take(), Value::from)).map_err(|cause| format!("{key}: {cause}"))
    }

    pub fn put<T: Json>(field: &str, value: &T, out: &mut String) {
        if *value == T::default() {
            return;
        }
        out.push_str(if out.ends_with('{') { "\"" } else { ",\"" });
        let mut words = field.trim_start_matches("r#").split('_');
        out.extend(words.next());
        for word in words {
            out.extend([&word[..1].to_ascii_uppercase(), &word[1..]]);
        }
        out.push_str("\":");
        value.write(out);
    }
}

/// An upper bound on what a [`Value`] of this text takes.
pub(super) fn memory_to_read(text: &[u8]) -> usize {
    let cost = |byte: &u8| match byte {
        b'{' => 768,
        b':' | b',' | b'[' => 128,
        _ => 2,
    };
    text.iter().map(cost).sum()
}

fn unfit(json: &Value, wanted: &str) -> String {
    format!("{} is not {wanted}", quoted(json.as_str().map_or_else(|| json.to_string(), str::to_owned)))
}

macro_rules! numbers {
    ($($type:ty: $form:literal, $wanted:literal;)*) => {$(
        impl Json for $type {
            fn read(json: Value) -> Result<Self, String> {
                let number = match &json {
                    Value::String(text) => text.parse().ok(),
                    // Some writers spell a whole number as `1.7e12`.
                    Value::Number(number) => {
                        (number.to_string().parse().ok()).or_else(|| number.as_f64()?.to_string().parse().ok())
                    }
                    Value::Bool(truth) => truth.to_string().parse().ok(),
                    _ => None,
                };
                number.ok_or_else(|| unfit(&json, $wanted))
            }

            fn write(&self, out: &mut String) {
                write!(out, $form, self).expect("a string takes any write");
            }
        }
    )*};
}

numbers! {
    i32: "{}", "a 32-bit integer";
    i64: "\"{}\"", "a 64-bit integer";
    u64: "\"{}\"", "an unsigned 64-bit integer";
    f64: "{}", "a number";
    bool: "{}", "true or false";
}

impl Json for String {
    fn read(json: Value) -> Result<Self, String> {
        match json {
            Value::String(text) => Ok(text),
            other => Err(unfit(&other, "a string")),
        }
    }

    fn write(&self, out: &mut String) {
        out.push_str(&Value::from(self.as_str()).to_string());
    }
}

/// A string that a sender may not have kept to UTF-8.
impl Json for Vec<u8> {
    fn read(json: Value) -> Result<Self, String> {
        String::read(json).map(String::into_bytes)
    }

    fn write(&self, out: &mut String) {
        String::from_utf8_lossy(self).into_owned().write(out);
    }
}

impl Json for Bytes {
    fn read(json: Value) -> Result<Self, String> {
        let standard = String::read(json)?.replace('-', "+").replace('_', "/");
        let bytes = STANDARD_NO_PAD.decode(standard.trim_end_matches('='));
        bytes.map(Bytes::from).map_err(|error| format!("it is not base64: {error}"))
    }

    fn write(&self, out: &mut String) {
        STANDARD.encode(self).write(out);
    }
}

impl<T: Json> Json for Option<T> {
    fn read(json: Value) -> Result<Self, String> {
        T::read(json).map(Some)
    }

    fn write(&self, out: &mut String) {
        self.iter().for_each(|value| value.write(out));
    }
}

impl<T: Json> Json for Vec<T> {
    fn read(json: Value) -> Result<Self, String> {
        match json {
            Value::Array(items) => items.into_iter().map(T::read).collect(),
            other => Err(unfit(&other, "a list")),
        }
    }

    fn write(&self, out: &mut String) {
        out.push('[');
        for (index, item) in self.iter().enumerate() {
            out.push_str(if index == 0 { "" } else { "," });
            item.write(out);
        }
        out.push(']');
    }
}
