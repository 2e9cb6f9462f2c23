//! Tells formats apart by how an input starts, and names what is not a profile.

use super::{Format, FormatError};
use crate::upload;

pub(super) fn format_of(head: &[u8]) -> Result<Format, FormatError> {
    if super::text::head_lines(head).next().is_none() {
        return Err(FormatError::no_samples());
    }
    Ok(if upload::is_upload(head) { Format::Upload } else { Format::Folded })
}
