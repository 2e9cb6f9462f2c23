//! A simulated service whose stacks seldom repeat, with exact function figures and samples of its stacks.

use flamekeep_profile::compare::{Replicate, Sampled, Side};
use flamekeep_profile::view::FunctionCost;
use flamekeep_profile::{Amount, CallTree, Frame, FrameId};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::rollout::amount;

/// The call graph has this many layers of functions, and each function calls four of the next layer.
const LAYERS: u32 = 16;
const WIDTH: u32 = 20;

/// A tree has 4,096 stacks, each of which stands for this many samples.
const INTERVAL: usize = 32;
const SAMPLES: usize = 4096 * INTERVAL;
const TREES: usize = 8;

/// As many instances, and as many slices.
const REPLICATES: usize = 12;

/// A leaf of 10% and one of 2%, which all functions call, and two functions that nothing calls.
pub const HASH: FrameId = FrameId(2);
pub const COPY: FrameId = FrameId(3);
pub const FRESH: FrameId = FrameId(4);
pub const OTHER_HASH: FrameId = FrameId(5);
const MAIN: FrameId = FrameId(1);

/// The function named `fn{layer}_{index}`.
pub const fn function(layer: u32, index: u32) -> FrameId {
    FrameId(6 + layer * WIDTH + index)
}

/// One run of the service, several times over with different samples of its stacks.
///
/// `edit` may change each stack, and says how often it runs: never, as usual, or twice as often.
pub fn run(seed: u64, edit: impl Fn(&mut Vec<FrameId>) -> u8) -> Vec<Side> {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut trees = vec![frames(); TREES];
    // Own and total samples by frame, for each instance in each slice.
    let mut counts = vec![vec![[0u32; 2]; trees[0].frames().len()]; REPLICATES * REPLICATES];
    let (mut stack, mut walks, mut samples) = (Vec::new(), 0, 0);
    while samples < SAMPLES {
        walk(&mut random, &mut stack);
        walks += 1;
        if edit(&mut stack) <= (walks % 2) as u8 {
            continue;
        }
        let counts = &mut counts[walks / 2 % (REPLICATES * REPLICATES)];
        counts[stack[stack.len() - 1].index()][0] += 1;
        for frame in &stack {
            counts[frame.index()][1] += 1;
        }
        if let Some(tree) = trees.get_mut(samples % INTERVAL) {
            tree.add_stack(stack.iter().copied(), amount(INTERVAL as u128));
        }
        samples += 1;
    }

    let costs = |is_wanted: &dyn Fn(usize) -> bool| -> Vec<FunctionCost> {
        let cells: Vec<usize> = (0..counts.len()).filter(|&cell| is_wanted(cell)).collect();
        let sum = |frame: FrameId, scope: usize| {
            amount(cells.iter().map(|&cell| u128::from(counts[cell][frame.index()][scope])).sum())
        };
        let cost = |frame| FunctionCost { frame, own: sum(frame, 0), total: sum(frame, 1) };
        (0..counts[0].len() as u32).map(FrameId).map(cost).filter(|cost| !cost.total.is_zero()).collect()
    };
    let replicates = |key_of: fn(usize) -> usize| -> Vec<Replicate> {
        (0..REPLICATES).map(|key| replicate(key, &costs(&|cell| key_of(cell) == key))).collect()
    };
    let side = Side {
        stacks: CallTree::default(),
        sampled: Some(Sampled { interval: amount(INTERVAL as u128).weight, functions: costs(&|_| true) }),
        exposure: walks as f64,
        cost_per_weight: 1.0,
        slices: replicates(|cell| cell / REPLICATES),
        instances: replicates(|cell| cell % REPLICATES),
        instance_count: REPLICATES,
    };
    trees.into_iter().map(|stacks| Side { stacks, ..side.clone() }).collect()
}

fn frames() -> CallTree {
    let mut tree = CallTree::default();
    // Two versions of one library.
    for (name, module) in
        [("main", ""), ("hash", "libh.so.1"), ("copy", ""), ("fresh", ""), ("hash", "libh.so.2")]
    {
        tree.intern(Frame { module: module.into(), ..Frame::named(name) });
    }
    for id in 0..LAYERS * WIDTH {
        tree.intern(Frame::named(format!("fn{}_{}", id / WIDTH, id % WIDTH)));
    }
    tree
}

fn walk(random: &mut SmallRng, stack: &mut Vec<FrameId>) {
    let (shape, mut turns) = (random.next_u64(), random.next_u32());
    let [first, depth, leaf] = [0, 16, 32].map(|shift| u32::from((shape >> shift) as u16));
    let mut index = first % WIDTH;
    stack.clear();
    stack.push(MAIN);
    for layer in 0..LAYERS - depth % 10 {
        stack.push(function(layer, index));
        index = (3 * index + [0, 1, 7, 12][turns as usize % 4]) % WIDTH;
        turns /= 4;
    }
    match leaf % 100 {
        0..10 => stack.push(HASH),
        10..12 => stack.push(COPY),
        _ => {}
    }
}

fn replicate(key: usize, costs: &[FunctionCost]) -> Replicate {
    Replicate {
        key: key as u64,
        exposure: 1.0,
        weight: costs.iter().map(|cost| cost.own.weight as f64).sum(),
        functions: costs
            .iter()
            .map(|cost| (cost.frame, [cost.own, cost.total].map(Amount::rough_weight)))
            .collect(),
    }
}
