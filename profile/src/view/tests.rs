use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Amount, CallTree, Frame, FrameId, FrameKind, SourceLine};

/// A frame's module is the first letter of its name. A `!` after the name marks an inlined call.
fn tree(stacks: &[(&str, u128)]) -> CallTree {
    let mut tree = CallTree::default();
    for &(stack, weight) in stacks {
        let frames = stack.split(';').map(|name| Frame {
            source: name.ends_with('!').then(|| SourceLine { is_inlined: true, ..SourceLine::default() }),
            ..Frame::new(FrameKind::Function, name.trim_end_matches('!'), &name[..1])
        });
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

fn viewed(view: View, focus: &str) -> String {
    folded(
        &View { focus: focus.split_terminator(';').map(str::to_owned).collect(), ..view }
            .of_tree(&sample(), 99),
    )
}

#[test]
fn reshaping() {
    let plain = View::default;
    let of_b = || View { function: Some(FunctionName { name: "b".into(), module: None }), ..plain() };
    assert_eq!(viewed(View { grouping: Grouping::Process, ..plain() }, ""), "gc 16, main 15");
    assert_eq!(
        viewed(View { grouping: Grouping::Module, ..plain() }, ""),
        "g;b;a;b 16, m 1, m;a 4, m;a;b 2, m;b 8"
    );
    assert!(viewed(View { collapse_recursion: true, ..plain() }, "").contains("main;a1;b 2"));
    assert_eq!(viewed(of_b(), ""), "b 10, b;a1;b 16");
    assert_eq!(viewed(of_b(), "b;a1"), "b;a1;b 16");
    assert_eq!(viewed(View { invert: true, ..of_b() }, ""), "b;a1;a1;main 2, b;gc 16, b;main 8");
    assert_eq!(viewed(plain(), "main;a1"), "main;a1;a1;b 2, main;a1;a2 4");
    assert_eq!(viewed(View { invert: true, ..plain() }, "b;a1"), "b;a1;a1;main 2, b;a1;b;gc 16");
    assert_eq!(
        folded(&View { invert: true, ..plain() }.of_tree(&sample(), 1)),
        "[trimmed] 5, b;[trimmed] 26"
    );
}

#[test]
fn inlined_calls_are_folded_before_every_other_step() {
    let tree = tree(&[("main;a!", 1), ("main;a", 2), ("main;a!;b!;c", 4), ("main;c;a!;c", 8), ("a!;b!", 16)]);
    let fold = || View { inlined: Inlined::Fold, ..View::default() };
    let of_a = || View { function: Some(FunctionName { name: "a".into(), module: None }), ..fold() };
    for (view, expected) in [
        (View::default(), "a;b 16, main;a 3, main;a;b;c 4, main;c;a;c 8"),
        (fold(), "a 16, main 1, main;a 2, main;c 4, main;c;c 8"),
        (View { collapse_recursion: true, ..fold() }, "a 16, main 1, main;a 2, main;c 12"),
        (View { grouping: Grouping::Module, ..fold() }, "a 16, m 1, m;a 2, m;c 12"),
        (View { grouping: Grouping::Process, ..fold() }, "a 16, main 15"),
        (View { focus: vec!["main".into(), "c".into()], ..fold() }, "main;c 4, main;c;c 8"),
        (View { invert: true, ..fold() }, "a 16, a;main 2, c;c;main 8, c;main 4, main 1"),
        (of_a(), "a 18"),
        (View { invert: true, ..of_a() }, "a 16, a;main 2"),
    ] {
        assert_eq!(folded(&view.of_whole_tree(&tree)), expected, "{view:?}");
    }
}

/// Stacks that seldom repeat: each frame has a likely callee and some unlikely ones. Later ones start elsewhere.
fn diverse(count: u64) -> CallTree {
    let (mut tree, mut state) = (CallTree::default(), 1_u64);
    let frames: Vec<_> = (0..500).map(|number| tree.intern(Frame::named(format!("f{number}")))).collect();
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        state >> 33
    };
    for number in 0..count {
        let mut at = number * 10 / count / 9;
        let mut next = |_| {
            at = (at * 7 + 1 + (random() % 64).saturating_sub(52)) % 500;
            frames[at as usize]
        };
        let stack: Vec<_> = (0..20 + number % 20).map(&mut next).collect();
        tree.add_stack(stack, Amount::new(1, 10));
    }
    tree
}

#[test]
fn a_tree_that_is_too_large_to_hold_gives_its_heaviest_nodes_with_exact_figures() {
    let tree = diverse(20_000);
    for invert in [false, true] {
        let view = View { invert, ..View::default() };
        let (whole, top) = (view.of_tree(&tree, 1 << 20), view.of_tree(&tree, 500));
        assert!(whole.node_count() > 200_000 && top.node_count() < 2000);
        let by_stack = |tree: &CallTree, count| -> BTreeMap<Vec<Frame>, _> {
            let stack = |node| tree.stack(node).into_iter().cloned().collect();
            flame(tree, count).iter().map(|bar| (stack(bar.node), (bar.total, bar.own))).collect()
        };
        let (truth, found) = (by_stack(&whole, 2000), by_stack(&top, 500));
        assert!(found.iter().all(|(stack, figures)| truth[stack] == *figures));
        let missed = by_stack(&whole, 400).into_keys().filter(|stack| !found.contains_key(stack)).count();
        assert_eq!(missed, 0);
    }
}

/// Stands for the stacks that begin with it.
struct Cut<'a>(&'a CallTree, &'a [FrameId]);

impl Stack for Cut<'_> {
    fn shared(&self) -> usize {
        0
    }

    fn get(&mut self, depth: usize) -> Option<FrameId> {
        self.1.get(depth).copied()
    }

    fn frame(&self, id: FrameId) -> &Frame {
        self.0.frame(id)
    }

    fn is_cut(&self) -> bool {
        true
    }
}

#[test]
fn a_heavy_trunk_that_was_once_cut_does_not_give_way_to_a_light_one() {
    let mut tree = tree(&[("a;b;c;d;e;f", 91), ("x;b;c;d;e;f", 9)]);
    let cut = [tree.intern(Frame::new(FrameKind::Function, "a", "a"))];
    let mut survey = HeaviestNodes::new(2);
    add_tree(&tree, &mut survey);
    assert!(survey.add(&mut Cut(&tree, &cut), Amount::new(1, 1)));
    assert!(!survey.wants_cuts_opened() && !survey.settle());
    assert!(!HeaviestNodes::recount(&[survey]).add(&mut Cut(&tree, &cut), Amount::new(1, 1)));
}

#[test]
fn a_sample_keeps_the_total_and_whole_stacks_and_is_near_the_truth() {
    let tree = diverse(20_000);
    let (mut viewer, mut sample) = (Viewer::new(View::default()), StackSample::new(50_000));
    add_tree(&tree, &mut viewer.feeding(&mut sample));
    while let Some(sparser) = sample.sparser() {
        sample = sparser;
        add_tree(&tree, &mut viewer.feeding(&mut sample));
    }
    let drawn = sample.into_tree(&viewer.names);
    assert_eq!(drawn.total(), tree.total());
    assert!((20_000..=50_000).contains(&drawn.node_count()));
    assert!(drawn.stacks().all(|(leaf, _)| drawn.stack(leaf).len() >= 20));
    let heaviest = |tree: &CallTree| function_costs(tree).iter().map(|cost| cost.total.weight).max().unwrap();
    assert!(heaviest(&drawn).abs_diff(heaviest(&tree)) < heaviest(&tree) / 20);
}

#[test]
fn a_recursive_function_counts_each_stack_once() {
    let tree = sample();
    let costs: Vec<_> = function_costs(&tree)
        .iter()
        .map(|cost| (&*tree.frame(cost.frame).name, cost.own.weight, cost.total.weight))
        .collect();
    assert_eq!(costs, [("b", 26, 26), ("a2", 4, 4), ("main", 1, 15), ("a1", 0, 22), ("gc", 0, 16)]);
    let mut matching = MatchingSum::new(|frame: &Frame| frame.name.starts_with('a'));
    add_tree(&tree, &mut matching);
    assert_eq!(matching.sum, Amount::new(3, 22));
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
        let inverted = View { invert: true, ..View::default() }.of_tree(&tree, max_nodes);
        for bars in [bars, flame(&inverted, max_nodes)] {
            assert_eq!(bars.iter().map(|bar| bar.own.weight + bar.trimmed).sum::<u128>(), tree.total().weight);
        }
    }
}
