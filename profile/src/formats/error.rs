use std::{fmt, io};

use crate::{Limits, display};

/// Why an input was refused, and where. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatError {
    cause: String,
    line: Option<usize>,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Invalid,
    TooLarge,
    NoSamples,
}

impl FormatError {
    pub fn new(cause: impl AsRef<str>) -> Self {
        Self { cause: display::printable(cause.as_ref()).into(), line: None, kind: Kind::Invalid }
    }

    /// For input that may be well formed but passes a limit.
    pub fn too_large(cause: impl AsRef<str>) -> Self {
        Self { kind: Kind::TooLarge, ..Self::new(cause) }
    }

    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub fn is_too_large(&self) -> bool {
        self.kind == Kind::TooLarge
    }

    /// Whether the input is well formed but empty, which is no fault in an idle program's agent.
    pub fn is_no_samples(&self) -> bool {
        self.kind == Kind::NoSamples
    }

    pub(super) fn no_samples() -> Self {
        let cause = "the file holds no samples: check that the program was running while it was profiled";
        Self { kind: Kind::NoSamples, ..Self::new(cause) }
    }

    pub(super) fn too_many_bytes(limits: &Limits) -> Self {
        Self::too_large(format!(
            "the profile has more than {} bytes once decompressed: split it, or shrink it with `flamekeep fold`",
            limits.decompressed_bytes
        ))
    }

    pub(super) fn too_many_nodes(limits: &Limits) -> Self {
        Self::too_large(format!("the profile has more than {} call tree nodes: split it", limits.nodes))
    }

    pub(super) fn name_too_long(limits: &Limits) -> Self {
        Self::new(format!("a frame's name has at most {} bytes", limits.name_bytes))
    }

    pub(super) fn too_heavy() -> Self {
        Self::new("a weight is above 2^96")
    }

    pub(super) fn too_deep(limits: &Limits) -> Self {
        Self::new(format!("a stack has at most {} frames", limits.depth))
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for FormatError {}

impl From<io::Error> for FormatError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(format!("the input cannot be read: {error}")))
    }
}

/// The start of some input, in quotes, for a message.
pub(super) fn quoted(text: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 72;
    let text = text.as_ref().trim_ascii();
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    if text.len() > SHOWN_BYTES {
        format!("\"{}…\"", display::printable(shown.trim_end_matches('\u{fffd}')))
    } else {
        format!("\"{}\"", display::printable(&shown))
    }
}
