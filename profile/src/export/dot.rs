//! A call graph for Graphviz: the costliest functions, and who calls whom among them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use hashbrown::HashMap;

use super::ExportInfo;
use crate::view::function_costs;
use crate::{CallTree, FrameId, display};

/// Keeps the `max_functions` with the highest totals. A dotted edge passes through others.
pub fn dot(tree: &CallTree, info: &ExportInfo, max_functions: usize) -> String {
    let mut costs = function_costs(tree);
    costs.sort_by_key(|cost| Reverse(cost.total.weight));
    costs.truncate(max_functions);
    let numbers: HashMap<FrameId, usize> = costs.iter().map(|cost| cost.frame).zip(1..).collect();

    let mut edges = BTreeMap::<(usize, usize, bool), u128>::new();
    for (leaf, amount) in tree.stacks() {
        let frames = tree.ancestry(leaf).enumerate();
        let kept =
            Vec::from_iter(frames.filter_map(|(up, node)| Some((up, *numbers.get(&tree.frame_id(node))?))));
        // A stack counts once for an edge, however often it recurs.
        let calls =
            kept.array_windows().map(|[callee, caller]| (caller.1, callee.1, caller.0 > callee.0 + 1));
        for call in BTreeSet::from_iter(calls) {
            *edges.entry(call).or_default() += amount.weight;
        }
    }

    let total = tree.total().weight;
    let cost = |weight: u128| {
        let percent = 100.0 * weight as f64 / total.max(1) as f64;
        format!("{} ({percent:.1}%)", display::weight(weight, &info.profile_type))
    };
    let title = escaped(&format!("{}: {} of {}", info.title, cost(total), info.profile_type.name));
    let mut text = format!("digraph profile {{\nlabel=\"{title}\"\nnode [shape=box]\n");
    for (function, number) in costs.iter().zip(1..) {
        let (name, own, total) = (escaped(&tree.frame(function.frame).name), function.own, function.total);
        let (own, total) = (escaped(&cost(own.weight)), escaped(&cost(total.weight)));
        let _ = writeln!(text, "N{number} [label=\"{name}\\nself {own}\\ntotal {total}\"]");
    }
    for ((caller, callee, is_indirect), weight) in edges {
        let style = if is_indirect { " style=dotted" } else { "" };
        let _ = writeln!(text, "N{caller} -> N{callee} [label=\"{}\"{style}]", escaped(&cost(weight)));
    }
    text + "}\n"
}

/// Graphviz reads both backslashes and HTML's entities in a label.
fn escaped(text: &str) -> String {
    display::printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
