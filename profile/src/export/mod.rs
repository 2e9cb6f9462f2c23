//! Writes a call tree in the formats that other tools open.

mod by_name;
mod diff;
mod dot;
mod folded;
mod pprof;
mod speedscope;
mod svg;

use crate::{ProfileType, Window};

pub use diff::{DiffColoring, diff_folded, diff_svg};
pub use dot::dot;
pub use folded::{Annotations, folded_type_header, write_folded};
pub use pprof::{pprof, pprof_message};
pub use speedscope::speedscope;
pub use svg::{BackgroundColor, Palette, SvgStyle, styled_svg, svg};

/// What a file says about its stacks.
#[derive(Clone, Debug)]
pub struct ExportInfo {
    pub title: String,
    pub profile_type: ProfileType,
    pub window: Option<Window>,
}

/// Stands for the stack of samples that came with none, in formats that need a frame.
const NO_STACK: &str = "[no stack]";
