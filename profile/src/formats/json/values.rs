//! Lists and strings that count the memory they take. Most of a Firefox profile or a Chrome trace
//! is passed over, so an estimate from the whole text would refuse files that need little.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(super) const TOO_LARGE: &str = "the input is too large once decoded: record for a shorter time";
/// What an allocation takes besides its content.
const OVERHEAD_BYTES: usize = 32;

thread_local! {
    /// Derived deserializers cannot pass state to their fields.
    static MEMORY_LEFT: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn allow(bytes: usize) {
    MEMORY_LEFT.set(bytes);
}

pub(in crate::formats) fn charge<E: Error>(bytes: usize) -> Result<(), E> {
    MEMORY_LEFT.set(MEMORY_LEFT.get().checked_sub(bytes).ok_or_else(|| E::custom(TOO_LARGE))?);
    Ok(())
}

/// `null` is an empty one.
pub(in crate::formats) struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = List<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a list")
            }

            fn visit_unit<E: Error>(self) -> Result<List<T>, E> {
                Ok(List::default())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
                charge(OVERHEAD_BYTES)?;
                let mut list = Vec::new();
                while let Some(item) = items.next_element()? {
                    charge(size_of::<T>())?;
                    list.push(item);
                }
                list.shrink_to_fit();
                Ok(List(list))
            }
        }
        deserializer.deserialize_any(Items(PhantomData))
    }
}

/// `null` is an empty one. It may hold bytes that are not UTF-8 or half a surrogate pair, as
/// JavaScript's strings do: those become U+FFFD.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::formats) struct Str(Box<str>);

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Str {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Str;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_none<E: Error>(self) -> Result<Str, E> {
                Ok(Str::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Str, D::Error> {
                deserializer.deserialize_bytes(self)
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Str, E> {
                let growth = if str::from_utf8(bytes).is_ok() { 1 } else { '\u{fffd}'.len_utf8() };
                charge(OVERHEAD_BYTES + growth * bytes.len())?;
                Ok(Str(String::from_utf8_lossy(bytes).into()))
            }
        }
        deserializer.deserialize_option(Bytes)
    }
}

/// A cell of a table: a number, a flag as 0 or 1, or nothing. To JavaScript `2.0` is `2`, so any may be an index.
#[derive(Clone, Copy)]
pub(in crate::formats) struct Number(f64);

impl Number {
    pub fn get(self) -> Option<f64> {
        Some(self.0).filter(|number| !number.is_nan())
    }

    /// `None` for `null` and for -1, which both stand for no entry.
    pub fn index(self) -> Option<u32> {
        (self.0 >= 0.0).then_some(self.0 as u32)
    }
}

impl From<f64> for Number {
    fn from(number: f64) -> Self {
        Self(number)
    }
}

impl Default for Number {
    fn default() -> Self {
        Self(f64::NAN)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any;
        impl<'de> Visitor<'de> for Any {
            type Value = Number;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a number")
            }

            fn visit_f64<E: Error>(self, number: f64) -> Result<Number, E> {
                Ok(Number(number))
            }

            fn visit_i64<E: Error>(self, number: i64) -> Result<Number, E> {
                Ok(Number(number as f64))
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<Number, E> {
                Ok(Number(number as f64))
            }

            fn visit_bool<E: Error>(self, is_true: bool) -> Result<Number, E> {
                Ok(Number(u8::from(is_true).into()))
            }

            fn visit_unit<E: Error>(self) -> Result<Number, E> {
                Ok(Number::default())
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Number, A::Error> {
                IgnoredAny.visit_map(map).map(|_| Number::default())
            }
        }
        deserializer.deserialize_any(Any)
    }
}
