//! Two sides of a comparison in one file.

use std::io::{self, Write};

use inferno::flamegraph::color::Color;
use serde::Deserialize;

use super::svg::painted_svg;
use super::{ExportInfo, NO_STACK, SvgStyle};
use crate::compare::{DiffNode, DiffTree, percent_text};
use crate::{Amount, CallTree, Frame, NodeId};

// Orange and blue stay apart under every common kind of colour blindness.
const MORE: [f64; 3] = [235.0, 104.0, 52.0];
const LESS: [f64; 3] = [66.0, 146.0, 226.0];
const SAME: [f64; 3] = [218.0; 3];

const GONE: &str = "gone";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum DiffColoring {
    /// Only what changed beyond noise.
    #[default]
    Significant,
    All,
}

/// Every stack as `a;b;c base target`, which `flamegraph.pl` and inferno draw as a differential graph.
pub fn diff_folded(tree: &DiffTree, mut output: impl Write) -> io::Result<()> {
    let mut path = String::new();
    let mut path_lengths = vec![0; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        if index > 0 {
            path.truncate(path_lengths[node.parent as usize]);
            path.push_str(if node.parent == 0 { "" } else { ";" });
            path.push_str(&tree.frames[node.frame as usize].folded_name());
            path_lengths[index] = path.len();
        }
        let [base, target] = [0, 1].map(|side| node.own[side] + node.trimmed[side]);
        if base > 0 || target > 0 {
            writeln!(output, "{} {base} {target}", if index == 0 { NO_STACK } else { &path })?;
        }
    }
    Ok(())
}

/// Each frame is coloured and labelled by its change from `scale` times the base. It is as wide as that and the
/// target together, so that code which is gone shows too.
pub fn diff_svg(
    tree: &DiffTree,
    scale: f64,
    coloring: DiffColoring,
    info: &ExportInfo,
    subtitle: &str,
) -> Vec<u8> {
    let mut drawn = CallTree::default();
    let mut colors = vec![(Frame::named(NO_STACK), shade(SAME, 0.0))];
    let mut places = vec![NodeId::ROOT; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        if index > 0 {
            let mut frame = tree.frames[node.frame as usize].clone();
            let mut color = shade(SAME, 0.0);
            if node.significant || coloring == DiffColoring::All {
                let label;
                (label, color) = describe(node, scale, coloring);
                frame.name = format!("{} [{label}]", frame.name).into();
            } else if node.total[1].weight == 0 {
                frame.name = format!("{} [{GONE}]", frame.name).into();
            }
            let id = drawn.intern(frame.clone());
            places[index] = drawn.child(places[node.parent as usize], id);
            colors.push((frame, color));
        }
        let [base, target] = [0, 1].map(|side| node.own[side] + node.trimmed[side]);
        let expected = (scale * base as f64).round() as u128;
        drawn.add(places[index], Amount::new(0, expected.saturating_add(target)));
    }
    painted_svg(
        &drawn,
        info,
        &SvgStyle { subtitle: Some(subtitle.to_owned()), ..SvgStyle::default() },
        &colors,
    )
}

fn describe(node: &DiffNode, scale: f64, coloring: DiffColoring) -> (String, Color) {
    let (expected, target) = (scale * node.total[0].weight as f64, node.total[1].weight as f64);
    let label = match (expected > 0.0, target > 0.0) {
        (true, true) => percent_text(100.0 * (target / expected - 1.0)),
        (false, true) => "new".to_owned(),
        (_, false) => GONE.to_owned(),
    };
    let size = ((target - expected).abs() / target.max(expected)).sqrt();
    let strength = match coloring {
        DiffColoring::All => size,
        DiffColoring::Significant if node.blamed => 0.7 + 0.3 * size,
        DiffColoring::Significant => 0.15 + 0.3 * size,
    };
    (label, shade(if target > expected { MORE } else { LESS }, strength))
}

fn shade(full: [f64; 3], strength: f64) -> Color {
    let [r, g, b] =
        [0, 1, 2].map(|channel| (SAME[channel] + (full[channel] - SAME[channel]) * strength) as u8);
    Color { r, g, b }
}
