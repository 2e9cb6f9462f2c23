//! An interactive flame graph, drawn by inferno.
//!
//! inferno takes folded text with 64-bit counts, and labels every frame in one whole unit. So the
//! text is prepared for it and the labels are rewritten afterwards, by way of two control
//! characters, which no name holds by then.

use std::io::ErrorKind;

use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{self, Direction, Options, TextTruncateDirection};

use super::by_name::{for_each_stack, merge_by_name};
use super::{Annotations, ExportInfo};
use crate::{CallTree, Frame, ProfileType, display};

pub use inferno::flamegraph::Palette;
pub use inferno::flamegraph::color::BackgroundColor;

/// Stands where inferno writes the unit, after each count.
const UNIT_MARK: &str = "\u{1}";
/// Shields a name that inferno would trim, or take for a comment or a second count.
const GUARD: &str = "\u{2}";
/// The graph's script does its sums in doubles.
const EXACT_BITS: u32 = f64::MANTISSA_DIGITS;
/// inferno subtracts its margins from the width without a check.
const LEAST_WIDTH_PX: usize = 100;

#[derive(Clone, Debug)]
pub struct SvgStyle {
    /// The type and the total, unless given.
    pub subtitle: Option<String>,
    /// `None` fills the window.
    pub width_px: Option<usize>,
    pub frame_height_px: usize,
    pub font_size_px: usize,
    /// Frames narrower than this share of the whole are left out.
    pub least_width_percent: f64,
    /// Wider ones are left out too while the stacks, as folded text, would take more than this.
    pub most_text_bytes: usize,
    pub palette: Palette,
    /// `None` goes with the palette.
    pub background: Option<BackgroundColor>,
    /// Hangs the graph from the top.
    pub icicle: bool,
}

impl Default for SvgStyle {
    fn default() -> Self {
        Self {
            subtitle: None,
            width_px: None,
            frame_height_px: 16,
            font_size_px: 12,
            least_width_percent: 0.01,
            most_text_bytes: 64 << 20,
            palette: Palette::default(),
            background: None,
            icicle: false,
        }
    }
}

pub fn svg(tree: &CallTree, info: &ExportInfo) -> Vec<u8> {
    styled_svg(tree, info, &SvgStyle::default())
}

pub fn styled_svg(tree: &CallTree, info: &ExportInfo, style: &SvgStyle) -> Vec<u8> {
    painted_svg(tree, info, style, &[])
}

/// `colors` overrides the palette for the frames that it names.
pub(super) fn painted_svg(
    tree: &CallTree,
    info: &ExportInfo,
    style: &SvgStyle,
    colors: &[(Frame, Color)],
) -> Vec<u8> {
    let total = tree.total().weight;
    let shift = (u128::BITS - total.leading_zeros()).saturating_sub(EXACT_BITS);
    // Only the palettes for a language colour by these.
    let is_annotated = matches!(style.palette, Palette::Multi(_));
    let spell =
        |frame: &Frame| guarded(&Annotations { kernel: is_annotated, jit: is_annotated }.spell(frame));
    let least_weight = (total as f64 * style.least_width_percent / 100.0) as u128;
    let lines = lines(&merge_by_name(tree, spell), least_weight, shift, style.most_text_bytes);
    if lines.is_empty() {
        return EMPTY_GRAPH.into();
    }

    let mut palette = PaletteMap::default();
    for (frame, color) in colors {
        palette.insert(spell(frame), *color);
    }
    let mut options = options(info, style, total);
    options.palette_map = Some(&mut palette);
    let mut drawn = Vec::new();
    // A flame chart is drawn in reverse order of its lines, and is not sorted as text, which would
    // put `a::b` between `a` and `a;c` and so cut `a` in two.
    if flamegraph::from_lines(&mut options, lines.iter().rev().map(String::as_str), &mut drawn).is_err() {
        return EMPTY_GRAPH.into();
    }
    relabel(&String::from_utf8_lossy(&drawn), shift, &info.profile_type).replace(GUARD, "").into()
}

/// Each line repeats its callers, so the text of a deep tree grows with the square of its depth.
fn lines(tree: &CallTree, mut least_weight: u128, shift: u32, most_bytes: usize) -> Vec<String> {
    let total = tree.total().weight;
    loop {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        let written = for_each_stack(tree, least_weight, |stack, weight| {
            bytes += stack.len();
            lines.push(format!("{stack} {}", weight >> shift));
            if bytes > most_bytes && least_weight <= total {
                Err(ErrorKind::OutOfMemory.into())
            } else {
                Ok(())
            }
        });
        if written.is_ok() {
            return lines;
        }
        // Doubling, but near the end half of what is left, so that a graph remains.
        least_weight += least_weight.min((total - least_weight) / 2).max(1);
    }
}

const EMPTY_GRAPH: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="60">
<text x="50%" y="36" text-anchor="middle" font-family="monospace">No samples</text>
</svg>
"#;

fn options<'a>(info: &ExportInfo, style: &SvgStyle, total: u128) -> Options<'a> {
    let summary = || format!("{}: {}", info.profile_type.name, display::weight(total, &info.profile_type));
    let mut options = Options::default();
    options.title = display::printable(&info.title).into();
    options.subtitle = Some(display::printable(&style.subtitle.clone().unwrap_or_else(summary)).into());
    options.count_name = UNIT_MARK.into();
    options.image_width = style.width_px.map(|width| width.max(LEAST_WIDTH_PX));
    options.frame_height = style.frame_height_px.max(2);
    options.font_size = style.font_size_px.max(1);
    options.min_width = style.least_width_percent;
    options.colors = style.palette;
    options.bgcolors = style.background;
    options.direction = if style.icicle { Direction::Inverted } else { Direction::Straight };
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.deterministic = true;
    options.flame_chart = true;
    options
}

fn guarded(name: &str) -> String {
    let name = display::printable(name);
    let before = if name.starts_with(|c: char| c == '#' || c.is_whitespace()) { GUARD } else { "" };
    let ends_in_space =
        name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).ends_with(char::is_whitespace);
    format!("{before}{name}{}", if ends_in_space { GUARD } else { "" })
}

/// Turns each `(1,240,000 MARK, 5.00%)` into `(1.24 ms, 5.00%)`.
fn relabel(drawn: &str, shift: u32, profile_type: &ProfileType) -> String {
    let mut labelled = String::with_capacity(drawn.len());
    let mut rest = drawn;
    while let Some((before, after)) = rest.split_once(UNIT_MARK) {
        let (start, count) = before.split_at(before.rfind('(').map_or(0, |at| at + 1));
        let count =
            count.chars().filter_map(|c| c.to_digit(10)).fold(0, |sum, digit| sum * 10 + u128::from(digit));
        labelled.push_str(start);
        let label = display::weight(count.saturating_mul(1 << shift), profile_type);
        // The script finds the end of a name at the last parenthesis.
        let label = display::printable(&label).replace('(', "[").replace(')', "]");
        labelled.push_str(&label.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
        rest = after;
    }
    labelled + rest
}
