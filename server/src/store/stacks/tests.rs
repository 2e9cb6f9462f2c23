use std::collections::BTreeMap;

use flamekeep_profile::upload::StackLine;
use flamekeep_profile::view::{Detail, HeaviestNodes, StackSample, View, Viewer, flame, function_costs};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, SourceLine};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::store::Dictionary;
use crate::store::codec::Chunk;
use crate::store::dictionary::Interner;

fn pack(trees: &[CallTree]) -> (Vec<PackedStacks>, Dictionary) {
    let (mut interner, mut dictionary) = (Interner::default(), Dictionary::default());
    let packed = trees.iter().map(|tree| interner.pack_tree(tree, |amount| amount)).collect();
    let chunks = Vec::from_iter(interner.take_additions().map(|chunk| Chunk::decode(&chunk.data).unwrap()));
    dictionary.extend(&chunks).unwrap();
    (packed, dictionary)
}

/// Through its stored form.
fn unpack(stacks: &PackedStacks, dictionary: &Dictionary, depth: Depth) -> CallTree {
    let index = Index::decode(&stacks.index.encode()).unwrap();
    let stacks = PackedStacks::split_off(index, &mut stacks.bytes.as_slice()).unwrap();
    let (mut viewer, mut all) =
        (Viewer::new(View { detail: Detail::Lines, ..View::default() }), StackSample::new(usize::MAX));
    StoredStacks::new(&stacks.index, &stacks, dictionary).walk(depth, &mut viewer.feeding(&mut all)).unwrap();
    all.into_tree(&viewer.names)
}

fn by_stack(tree: &CallTree) -> BTreeMap<Vec<&Frame>, Amount> {
    tree.stacks().map(|(leaf, amount)| (tree.stack(leaf), amount)).collect()
}

fn sum(trees: &[CallTree]) -> CallTree {
    let mut sum = CallTree::default();
    trees.iter().for_each(|tree| drop(sum.merge(tree)));
    sum
}

/// Most calls go one way, so there are heavy nodes and a long tail. Some callers have over 127 callees.
fn diverse(seed: u64, samples: usize) -> CallTree {
    let (mut tree, mut random) = (CallTree::default(), StdRng::seed_from_u64(seed));
    let frames: Vec<FrameId> =
        (0..300).map(|number| tree.intern(Frame::named(format!("f{number}")))).collect();
    for _ in 0..samples {
        let mut at = 0;
        let stack: Vec<FrameId> = (0..random.random_range(0..45))
            .map(|_| {
                let callees = if random.random_bool(0.005) { 200 } else { 3 };
                at =
                    (at * 7 + 1 + if random.random_bool(0.75) { 0 } else { random.random_range(0..callees) })
                        % 300;
                frames[at]
            })
            .collect();
        tree.add_stack(stack, Amount::new(1, 10));
    }
    tree
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn packing_and_merging_keep_every_frame_and_amount(
        lists in prop::collection::vec(
            prop::collection::vec((prop::collection::vec((0..3u8, 0..3u32), 0..5), 0..4u128, 0..1u128 << 100), 0..12),
            1..4,
        ),
        period in prop::option::of(0..1u128 << 70),
    ) {
        let frame = |&(name, line): &(u8, u32)| Frame {
            source: (line > 0).then(|| SourceLine { line, ..Default::default() }),
            ..Frame::named(name.to_string())
        };
        let tree = |stacks: &Vec<(Vec<_>, u128, u128)>| {
            let mut tree = CallTree::default();
            for (frames, samples, weight) in stacks {
                tree.add_frames(frames.iter().map(frame), Amount::new(*samples, period.map_or(*weight, |it| samples * it)));
            }
            tree
        };
        let trees: Vec<CallTree> = lists.iter().map(tree).collect();
        let (packed, dictionary) = pack(&trees);
        let (merged, _) = merge(&Vec::from_iter(&packed), None).unwrap();
        assert_eq!(by_stack(&unpack(&merged, &dictionary, Depth::Lines)), by_stack(&sum(&trees)));
    }
}

#[test]
fn lines_share_only_whole_frames_with_the_line_before() {
    let texts = ["a;b", "a;bc;d", "a;bc", "a;;bc;d", "a;b;", "", "ab"];
    let (mut interner, mut dictionary, mut expected) =
        (Interner::default(), Dictionary::default(), CallTree::default());
    let lines = (1..)
        .zip(texts)
        .map(|(weight, text)| StackLine { text: text.as_bytes(), amount: Amount::new(1, weight) });
    let packed = interner.pack_lines(lines.clone());
    lines.for_each(|line| {
        _ = expected.add_frames(line.frames().map(flamekeep_profile::upload::decode_frame), line.amount)
    });
    dictionary.extend(&[Chunk::decode(&interner.take_additions().unwrap().data).unwrap()]).unwrap();
    assert_eq!(by_stack(&unpack(&packed, &dictionary, Depth::Lines)), by_stack(&expected));
}

#[test]
fn the_outline_gives_the_heaviest_nodes_without_a_page_and_every_stack_when_opened() {
    let trees = [diverse(1, 60_000), diverse(2, 60_000)];
    let ((packed, dictionary), whole) = (pack(&trees), sum(&trees));
    let (merged, _) = merge(&Vec::from_iter(&packed), None).unwrap();
    assert!((1..merged.index.pages().len() / 2).contains(&merged.index.outline().len()));
    assert_eq!(by_stack(&unpack(&merged, &dictionary, Depth::Outline)), by_stack(&whole));
    let sample = unpack(&merged, &dictionary, Depth::Sample);
    assert!(sample.total() == whole.total() && sample.stacks().count() < 4096);

    let mut without_pages = merged.clone();
    without_pages.bytes[merged.index.pages()].fill(0);
    let (mut viewer, mut nodes) = (Viewer::new(View::default()), HeaviestNodes::new(100));
    let stored = StoredStacks::new(&merged.index, &without_pages, &dictionary);
    stored.walk(Depth::Outline, &mut viewer.feeding(&mut nodes)).unwrap();
    assert!(!nodes.wants_cuts_opened() && nodes.settle());
    let weights = |tree: &CallTree| {
        let mut weights: Vec<u128> = flame(tree, 100).iter().map(|bar| bar.total.weight).collect();
        weights.sort_unstable();
        weights
    };
    assert_eq!(weights(&nodes.into_tree(&viewer.names)), weights(&whole));
}

#[test]
fn thinning_keeps_totals_and_figures_bounds_each_nodes_error_and_has_no_bias() {
    let trees = [diverse(1, 10_000), diverse(2, 10_000)];
    let ((packed, dictionary), whole) = (pack(&trees), sum(&trees));
    let counted: Vec<_> = packed.into_iter().map(|stacks| stacks.counted(&dictionary).unwrap()).collect();
    let named = |tree: &CallTree| -> BTreeMap<Frame, _> {
        function_costs(tree)
            .iter()
            .map(|cost| (tree.frame(cost.frame).clone(), (cost.own, cost.total)))
            .collect()
    };
    let (share, mut depths) = (2000, Vec::new());
    for seed in 0..50 {
        let (thinned, touched) = merge(&Vec::from_iter(&counted), Some(Thinning { share, seed })).unwrap();
        let kept = unpack(&thinned, &dictionary, Depth::Lines);
        assert!(kept.stacks().count() < 2500 && touched > whole.total().weight / 4);
        assert_eq!(kept.total(), whole.total());

        // Laid over the true tree, it adds no node.
        let mut both = whole.clone();
        both.merge(&kept);
        assert_eq!(both.node_count(), whole.node_count());
        let errors = both
            .totals()
            .into_iter()
            .zip(whole.totals())
            .map(|(sum, truth)| sum.weight.abs_diff(2 * truth.weight));
        assert!(errors.max() < Some(whole.total().weight / share));
        depths.push(
            kept.stacks()
                .map(|(leaf, amount)| kept.ancestry(leaf).count() as u128 * amount.weight)
                .sum::<u128>(),
        );

        let stored =
            StoredStacks::new(&thinned.index, &thinned, &dictionary).figures().unwrap().unwrap().functions;
        let stored = stored.iter().map(|cost| (dictionary.frame(cost.frame).clone(), (cost.own, cost.total)));
        assert_eq!(BTreeMap::from_iter(stored), named(&whole));
    }
    let truth: u128 =
        whole.stacks().map(|(leaf, amount)| whole.ancestry(leaf).count() as u128 * amount.weight).sum();
    // One draw is off by about 0.8%, so this is three standard errors of their mean.
    assert!((depths.iter().sum::<u128>() / 50).abs_diff(truth) < truth / 300, "{depths:?} {truth}");
}
