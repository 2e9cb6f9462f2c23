use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Amount, CallTree, Frame, FrameKind};

/// A frame's module is the first letter of its name.
fn tree(stacks: &[(&str, u128)]) -> CallTree {
    let mut tree = CallTree::default();
    for &(stack, weight) in stacks {
        let frames = stack.split(';').map(|name| Frame::new(FrameKind::Function, name, &name[..1]));
        tree.add_frames(frames, Amount::new(1, weight));
    }
    tree
}

fn sample() -> CallTree {
    tree(&[("main", 1), ("main;a1;a1;b", 2), ("main;a1;a2", 4), ("main;b", 8), ("gc;b;a1;b", 16)])
}

fn folded(tree: &CallTree) -> String {
    let line = |(leaf, amount): (_, Amount)| {
        let names: Vec<&str> = tree.stack(leaf).iter().map(|frame| &*frame.name).collect();
        format!("{} {}", names.join(";"), amount.weight)
    };
    let mut lines: Vec<String> = tree.stacks().map(line).collect();
    lines.sort();
    lines.join(", ")
}

#[test]
fn reshaping() {
    let is_b = |frame: &Frame| &*frame.name == "b";
    assert_eq!(folded(&grouped(sample(), Grouping::Process)), "gc 16, main 15");
    assert_eq!(folded(&grouped(sample(), Grouping::Module)), "g;b;a;b 16, m 1, m;a 4, m;a;b 2, m;b 8");
    assert!(folded(&without_recursion(&sample())).contains("main;a1;b 2"));
    assert_eq!(folded(&callees(&sample(), is_b)), "b 10, b;a1;b 16");
    assert_eq!(folded(&callers(&sample(), is_b, &[], 99)), "b;a1;a1;main 2, b;gc 16, b;main 8");
    assert_eq!(folded(&focused(&sample(), &["main", "a1"])), "main;a1;a1;b 2, main;a1;a2 4");
    assert_eq!(folded(&inverted(&sample(), &["b", "a1"], 99)), "b;a1;a1;main 2, b;a1;b;gc 16");
    assert_eq!(folded(&inverted(&sample(), &[], 2)), "a2;[trimmed] 4, b;[trimmed] 26, main 1");
}

#[test]
fn a_recursive_function_counts_each_stack_once() {
    let tree = sample();
    let costs: Vec<_> = function_costs(&tree)
        .iter()
        .map(|cost| (&*tree.frame(cost.frame).name, cost.own.weight, cost.total.weight))
        .collect();
    assert_eq!(costs, [("b", 26, 26), ("a2", 4, 4), ("main", 1, 15), ("a1", 0, 22), ("gc", 0, 16)]);
    assert_eq!(matching_total(&tree, |frame| frame.name.starts_with('a')), Amount::new(3, 22));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn trimming_keeps_totals_and_the_heaviest_nodes(
        stacks in prop::collection::vec(("[a-c](;[a-c]){0,5}", 1..9u128), 1..30),
        max_nodes in 1..40usize,
    ) {
        let tree = tree(&stacks.iter().map(|(stack, weight)| (stack.as_str(), *weight)).collect::<Vec<_>>());
        let bars = flame(&tree, max_nodes);
        let mut heaviest: Vec<u128> = tree.totals().iter().map(|total| total.weight).collect();
        heaviest.sort_by(|a, b| b.cmp(a));
        heaviest.truncate(max_nodes);
        assert_eq!(bars.iter().map(|bar| bar.total.weight).sum::<u128>(), heaviest.iter().sum::<u128>());
        for bars in [bars, flame(&inverted(&tree, &[], max_nodes), max_nodes)] {
            assert_eq!(bars.iter().map(|bar| bar.own.weight + bar.trimmed).sum::<u128>(), tree.total().weight);
        }
    }
}
