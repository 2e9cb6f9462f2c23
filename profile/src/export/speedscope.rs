use serde_json::{Number, json};

use super::{ExportInfo, NO_STACK};
use crate::{CallTree, Frame, NodeId, Unit};

/// One sampled profile, with a sample for each stack.
pub fn speedscope(tree: &CallTree, info: &ExportInfo) -> Vec<u8> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Sampled<'a> {
        r#type: &'a str,
        name: &'a str,
        unit: &'a str,
        start_value: u8,
        end_value: Option<Number>,
        samples: Vec<Vec<usize>>,
        weights: Vec<Option<Number>>,
    }
    #[derive(serde::Serialize)]
    struct File<'a> {
        #[serde(flatten)]
        head: serde_json::Value,
        profiles: [Sampled<'a>; 1],
    }

    let unit = info.profile_type.unit;
    let number = |weight: u128| match unit {
        Unit::Millionths => Number::from_f64(weight as f64 / 1e6),
        _ => Number::from_u128(weight).or_else(|| Number::from_f64(weight as f64)),
    };

    // The viewer would draw each line of a function as a function of its own.
    let mut functions = indexmap::IndexSet::new();
    let no_stack = Frame::marker(NO_STACK);
    let (mut samples, mut weights) = (Vec::new(), Vec::new());
    let mut indices = vec![None; tree.frames().len()];
    for (leaf, amount) in tree.stacks().filter(|(_, amount)| amount.weight > 0) {
        let nodes = tree.ancestry(leaf).chain((leaf == NodeId::ROOT).then_some(leaf));
        let mut stack: Vec<usize> = nodes
            .map(|node| {
                *indices[tree.frame_id(node).index()].get_or_insert_with(|| {
                    let frame = if node == NodeId::ROOT { &no_stack } else { tree.frame_at(node) };
                    let file = frame.source.as_ref().map_or(&frame.module, |source| &source.file);
                    functions.insert_full((&frame.name, file)).0
                })
            })
            .collect();
        stack.reverse();
        samples.push(stack);
        weights.push(number(amount.weight));
    }
    let frames: Vec<_> = (functions.iter())
        .map(
            |(name, file)| {
                if file.is_empty() { json!({"name": name}) } else { json!({"name": name, "file": file}) }
            },
        )
        .collect();

    let file = File {
        head: json!({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "exporter": concat!("flamekeep@", env!("CARGO_PKG_VERSION")),
            "name": info.title,
            "shared": {"frames": frames},
        }),
        profiles: [Sampled {
            r#type: "sampled",
            name: &info.profile_type.name,
            unit: if matches!(unit, Unit::Nanoseconds | Unit::Bytes) { unit.name() } else { "none" },
            start_value: 0,
            end_value: number(tree.total().weight),
            samples,
            weights,
        }],
    };
    serde_json::to_vec(&file).expect("strings and numbers are JSON")
}
