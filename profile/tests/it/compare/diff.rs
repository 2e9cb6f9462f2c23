use flamekeep_profile::compare::{DiffNode, DiffTree, Load, Options, Replicate, Sampled, Side, compare};
use flamekeep_profile::view::function_costs;
use flamekeep_profile::view::{StackSample, View, Viewer, add_tree};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, ProfileType, Unit};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::rollout::{Design, Rollout, charge};

fn diff([base, target]: &[Side; 2], max_nodes: usize) -> DiffTree {
    compare(base, target, &Options::default()).diff(
        [&base.stacks, &target.stacks],
        &View::default(),
        max_nodes,
    )
}

fn names(tree: &DiffTree, wanted: impl Fn(&DiffNode) -> bool) -> Vec<&str> {
    tree.nodes
        .iter()
        .filter(|node| wanted(node))
        .map(|node| &*tree.frames[node.frame as usize].name)
        .collect()
}

#[test]
fn only_the_change_and_its_callers_are_coloured() {
    let rollout = Rollout { traffic: 1.3, ..Rollout::typical(Design::Canary) };
    assert_eq!(names(&diff(&rollout.run(1), 1000), |node| node.significant), [""; 0]);
    let tree = diff(&rollout.changing("fn1", 0.3).run(1), 1000);
    assert_eq!(names(&tree, |node| node.blamed), ["fn1"]);
    assert_eq!(names(&tree, |node| node.significant), ["all", "main", "group1", "fn1"]);
}

#[test]
fn a_renamed_thread_and_binary_still_line_up() {
    let sides = ["shop-1.0", "shop-1.1"].map(|name| {
        let mut stacks = CallTree::default();
        let function = Frame { module: name.into(), ..Frame::named("serve") };
        stacks.add_frames([Frame::thread(name), function], Amount::new(500, 500));
        Side { stacks, ..Side::default() }
    });
    let comparison = compare(&sides[0], &sides[1], &Options::default());
    let (mut viewer, mut base) = (Viewer::new(View::default()), StackSample::new(10));
    viewer.renamed_threads = comparison.renamed_threads().to_vec();
    add_tree(&sides[0].stacks, &mut viewer.feeding(&mut base));
    let base = base.into_tree(&viewer.names);
    let tree = comparison.diff([&base, &sides[1].stacks], &View::default(), 10);
    assert_eq!(names(&tree, |node| node.total[0] == node.total[1]), ["all", "shop-1.1", "serve"]);
}

#[test]
fn functions_of_one_name_in_two_modules_stay_apart() {
    // One grows as much as the other shrinks, and both modules get new names.
    let sides =
        [[("libz.so.1", 1000), ("app-abc", 5000)], [("libz.so.2", 5000), ("app-def", 1000)]].map(|inits| {
            let mut stacks = CallTree::default();
            for (module, samples) in inits {
                stacks.add_frames(
                    [Frame { module: module.into(), ..Frame::named("init") }],
                    Amount::new(samples, samples),
                );
            }
            for name in ["a", "b", "c", "d"] {
                stacks.add_frames([Frame::named(name)], Amount::new(2000, 2000));
            }
            Side { stacks, cost_per_weight: 1.0, ..Side::default() }
        });
    let report = compare(&sides[0], &sides[1], &Options::default()).report;
    let mut found = Vec::from_iter(
        report.functions.iter().filter(|it| it.significant).map(|it| (it.label(), it.base, it.target)),
    );
    found.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(found, [("init in app-def".to_owned(), 5e3, 1e3), ("init in libz.so.2".to_owned(), 1e3, 5e3)]);
    assert_eq!(names(&diff(&sides, 100), |node| node.blamed), ["init", "init"]);
}

/// Each stack has frames, samples, a weight, and the replicate that it falls in. A side with an interval
/// has the first replicate's stacks missing from its tree.
fn any_side() -> impl Strategy<Value = Side> {
    let weight = prop_oneof![0..5u128, 0..100_000u128, Just(Amount::MAX_INPUT)];
    let stack = (prop::collection::vec(0..6u8, 0..5), 0..2000u128, weight, 0..3usize);
    (prop::collection::vec(stack, 0..12), 0..3u8, prop::option::of(0..1000u128)).prop_map(
        |(stacks, exposure, interval)| {
            let mut side = Side { exposure: exposure.into(), cost_per_weight: 1.0, ..Side::default() };
            side.slices = (0..3)
                .map(|key| Replicate { key, exposure: exposure.into(), ..Replicate::default() })
                .collect();
            let mut all = CallTree::default();
            // Two of the frames differ only in the version of their module, and so count as one function.
            for (name, module) in [("a", ""), ("b", ""), ("c", ""), ("d", ""), ("e", "e.1"), ("e", "e.2")] {
                all.intern(Frame { module: module.into(), ..Frame::named(name) });
            }
            side.stacks = all.clone();
            for (frames, samples, weight, slice) in stacks {
                let amount = Amount::new(samples, weight);
                let frames: Vec<FrameId> =
                    frames.into_iter().map(|frame| FrameId(u32::from(frame) + 1)).collect();
                charge(&mut side.slices[slice], &frames, amount);
                all.add_stack(frames.iter().copied(), amount);
                if interval.is_none() || slice > 0 {
                    side.stacks.add_stack(frames, amount);
                }
            }
            side.sampled = interval.map(|interval| Sampled { interval, functions: function_costs(&all) });
            side.instances = side.slices[..exposure.into()].to_vec();
            side
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_two_sides_give_finite_figures_and_a_tree_that_adds_up(base in any_side(), target in any_side(), max_nodes in 1..20usize) {
        let counted = Load::Requests { base: 2.0, target: 3.0 };
        for (name, load) in [("cpu", Load::Estimate), ("cpu", Load::Equal), ("wall", counted), ("inuse_space", Load::Estimate)] {
            let options = Options { load, profile_type: ProfileType::new(name, Unit::Count), ..Options::default() };
            let report = compare(&base, &target, &options).report;
            let figures = format!("{report:?}");
            prop_assert!(!figures.contains("NaN") && !figures.contains("inf"), "{figures}");
            super::assert_consistent(&report, &options);
        }

        let sides = [base, target];
        let tree = diff(&sides, max_nodes);
        prop_assert!(tree.nodes.len() <= max_nodes);
        for (side, stacks) in sides.iter().map(|side| &side.stacks).enumerate() {
            prop_assert_eq!(tree.nodes[0].total[side], stacks.total());
            for (index, node) in tree.nodes.iter().enumerate() {
                let children = tree.nodes[1..].iter().filter(|child| child.parent as usize == index);
                let called: u128 = children.map(|child| child.total[side].weight).sum();
                prop_assert_eq!(node.total[side].weight, node.own[side] + node.trimmed[side] + called);
            }
        }
    }
}
