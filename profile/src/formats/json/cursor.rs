//! Steps through JSON whose syntax has been checked, where serde cannot: it recurses, so it stops at
//! 128 levels, and it must know a value's type before it has seen the value.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{Error, IgnoredAny};
use serde_json::Deserializer;

use super::{FormatError, charge, damaged};

pub(in crate::formats) struct Cursor<'j> {
    json: &'j [u8],
    at: usize,
}

impl<'j> Cursor<'j> {
    /// [`super::parse`] has accepted `json`.
    pub fn new(json: &'j [u8]) -> Self {
        Self { json, at: 0 }
    }

    /// Steps over a bracket, if it is next.
    pub fn takes(&mut self, bracket: u8) -> bool {
        self.pass_separators();
        let is_next = self.json.get(self.at) == Some(&bracket);
        self.at += usize::from(is_next);
        is_next
    }

    pub fn key(&mut self) -> Result<Cow<'j, [u8]>, FormatError> {
        #[derive(Deserialize)]
        struct Key<'j>(#[serde(borrow)] Cow<'j, [u8]>);
        self.value().map(|Key(key)| key)
    }

    /// Goes to the value of one key of the object that is next. `false` if it has no such key.
    pub fn enter(&mut self, wanted: &str) -> Result<bool, FormatError> {
        if self.takes(b'{') {
            while !self.takes(b'}') {
                if self.key()? == wanted.as_bytes() {
                    return Ok(true);
                }
                self.value::<IgnoredAny>()?;
            }
        }
        Ok(false)
    }

    /// The value of one key of the object that is next, as it is written. Empty if it has no such key.
    pub fn peek_at(&self, key: &str) -> Result<&'j [u8], FormatError> {
        let mut ahead = Self { ..*self };
        if !ahead.enter(key)? {
            return Ok(b"");
        }
        ahead.pass_separators();
        let start = ahead.at;
        ahead.value::<IgnoredAny>()?;
        Ok(&self.json[start..ahead.at])
    }

    pub fn value<T: Deserialize<'j>>(&mut self) -> Result<T, FormatError> {
        self.pass_separators();
        let mut values = Deserializer::from_slice(&self.json[self.at..]).into_iter();
        let value = values.next().unwrap_or_else(|| Err(Error::custom("a value is missing")));
        let value = value.map_err(|error| self.located(&error))?;
        self.at += values.byte_offset();
        Ok(value)
    }

    /// For what the caller keeps of the values.
    pub fn charge(&self, bytes: usize) -> Result<(), FormatError> {
        charge(bytes).map_err(damaged)
    }

    /// serde's line and column would count from the cursor.
    fn located(&self, error: &serde_json::Error) -> FormatError {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        damaged(Error::custom(format_args!("{cause}, in the value at byte {}", self.at)))
    }

    fn pass_separators(&mut self) {
        let is_separator = |byte: &&u8| matches!(byte, b',' | b':') || byte.is_ascii_whitespace();
        self.at += self.json[self.at..].iter().take_while(is_separator).count();
    }
}
