use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::ops::Range;

use rand::RngExt;

use super::*;

fn read(folded: &str, stacks: StackSource) -> Result<Workload> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, folded).unwrap();
    Workload::read(file.path(), stacks)
}

fn folded(workload: &Workload, samples: u32) -> Vec<(String, u32)> {
    let name = |&frame: &u32| &*workload.frames[frame as usize].name;
    let counts = workload.draw(samples, &mut SmallRng::seed_from_u64(3));
    counts.iter().map(|(stack, &count)| (Vec::from_iter(stack.iter().map(name)).join(";"), count)).collect()
}

#[track_caller]
fn check(name: &str, value: f64, range: Range<f64>) {
    assert!(range.contains(&value), "{name} is {value}, not in {range:?}");
}

/// A real profile of javac had 14,593 samples and 9,131 stacks, 38.5 frames deep, with 56% of the samples in
/// stacks that occur once. Its calls, recombined, give about 85,000 stacks and 1.8 million nodes in 200,000.
#[test]
fn the_diverse_workload_has_the_shape_of_javac() {
    let (small, large) = (Shape::of(&Workload::diverse(), 14_593), Shape::of(&Workload::diverse(), 200_000));
    check("stacks", small.stacks as f64, 8_200.0..10_000.0);
    check("once", small.once_percent, 51.0..61.0);
    check("depth", small.mean_depth, 35.0..42.0);
    check("stacks", large.stacks as f64, 76_000.0..94_000.0);
    check("nodes", large.nodes as f64, 1.6e6..2.0e6);
    check("functions", large.functions as f64, 4_000.0..5_000.0);
    assert_eq!(small, Shape::of(&Workload::diverse(), 14_593));
}

/// A real profile of Postgres had 4,016 stacks and 7,113 nodes, 18.8 frames deep.
#[test]
fn the_repetitive_workload_has_the_shape_of_postgres() {
    let shape = Shape::of(&Workload::repetitive(), 200_000);
    check("stacks", shape.stacks as f64, 3_500.0..4_700.0);
    check("depth", shape.mean_depth, 17.0..21.0);
    check("nodes", shape.nodes as f64, 6_000.0..8_500.0);
    check("once", shape.once_percent, 0.0..1.0);
}

#[test]
fn a_replay_follows_the_weights_of_a_folded_file() {
    let mut drawn = folded(&read("main;rare 1\nmain;common 9\n", StackSource::Replayed).unwrap(), 10_000);
    drawn.sort();
    assert_eq!(Vec::from_iter(drawn.iter().map(|(stack, _)| stack)), ["main;common", "main;rare"]);
    check("rare", drawn[1].1.into(), 900.0..1_100.0);
}

#[test]
fn recombining_gives_new_stacks_of_real_calls_as_often_as_the_profile_met_new_ones() {
    // Half of the samples are in 50 stacks, and the rest in any of 65,536.
    let mut counts = BTreeMap::new();
    for sample in 0..3_000 {
        let mut random = SmallRng::seed_from_u64(if sample < 1_500 { sample % 50 } else { sample });
        let stack = (0..8).map(|depth| format!("f{depth}_{}", random.random_range(0..4)));
        *counts.entry(Vec::from_iter(stack).join(";")).or_insert(0) += 1;
    }
    let real = Vec::from_iter(counts);
    let mut text = String::new();
    real.iter().for_each(|(stack, count)| writeln!(text, "{stack} {count}").unwrap());
    let drawn = folded(&read(&text, StackSource::Recombined).unwrap(), 3_000);

    let once = |stacks: &[(String, u32)]| stacks.iter().filter(|(_, count)| *count == 1).count() as f64;
    check("once", once(&drawn) / once(&real), 0.93..1.07);
    let replayed = folded(&read(&text, StackSource::Replayed).unwrap(), 3_000);
    check("once in a replay", once(&replayed) / once(&real), 0.3..0.6);
    let known: HashSet<_> = real.iter().map(|(stack, _)| stack).collect();
    assert!(drawn.iter().filter(|(stack, _)| !known.contains(stack)).count() > 300);
    fn calls(stacks: &[(String, u32)]) -> HashSet<(&str, &str)> {
        stacks.iter().flat_map(|(stack, _)| stack.split(';').zip(stack.split(';').skip(1))).collect()
    }
    assert!(calls(&drawn).is_subset(&calls(&real)));
}

#[test]
fn a_file_with_no_weight_is_refused() {
    assert!(read("main 0\n", StackSource::Recombined).is_err());
}
