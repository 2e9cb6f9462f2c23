//! The readers and exports, on small texts and on files that real profilers recorded.

mod export;
mod firefox;
mod folded;
mod go;
mod jfr;
mod mutated;
mod names;
mod otlp;
mod perf_script;
mod pprof;
mod pprof_text;
mod properties;
mod pyroscope;
mod saved;
mod spans;
mod speedscope;
mod tracers;
mod v8;
mod wire;

use std::collections::BTreeMap;
use std::path::Path;

use flamekeep_profile::export::{Annotations, write_folded};
use flamekeep_profile::formats::{self, Parsed, ReadOptions};
use flamekeep_profile::{Amount, CallTree, Frame, Limits, Profile};

/// One or more of each text format but folded stacks and speedscope's.
const TEXT_FIXTURES: [&str; 16] = [
    "two-events.perf.txt",
    "inlined-srcline.perf.txt",
    "node.cpuprofile",
    "node.heapprofile",
    "chrome-trace.json",
    "samply.json",
    "firefox-70.json",
    "gecko.json",
    "bpftrace.txt",
    "bcc-profile.txt",
    "dtrace.txt",
    "go-debug-heap.txt",
    "go-debug-mutex.txt",
    "go-debug-goroutine.txt",
    "gperftools.heap",
    "jemalloc.heap",
];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

fn fixture_text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

/// From a query such as `type=cpu&rate=99`.
fn options(query: &str) -> ReadOptions {
    let value = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    ReadOptions {
        format: value("format").map(|format| format.parse().unwrap()),
        type_name: value("type").map(str::to_owned),
        unit: value("unit").map(str::to_owned),
        rate_hz: value("rate").map(|rate| rate.parse().unwrap()),
        ..ReadOptions::default()
    }
}

#[track_caller]
fn read_with(input: impl AsRef<[u8]>, query: &str) -> Parsed {
    formats::read(input.as_ref(), &options(query), &Limits::default()).unwrap()
}

#[track_caller]
fn read(input: impl AsRef<[u8]>) -> Parsed {
    read_with(input, "")
}

#[track_caller]
fn check_refusal(input: impl AsRef<[u8]>, query: &str, words: &str) {
    match formats::read(input.as_ref(), &options(query), &Limits::default()) {
        Ok(parsed) => panic!("wanted {words:?}, but it was read as {}", dump(&parsed)),
        Err(error) => assert!(error.to_string().contains(words), "wanted {words:?}, got: {error}"),
    }
}

fn folded_text(tree: &CallTree) -> String {
    let mut text = Vec::new();
    write_folded(tree, Annotations::default(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// `type unit samples weight`, then any labels.
fn summary(profile: &Profile) -> String {
    let Amount { samples, weight } = profile.stacks.total();
    let labels: String = profile.labels.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    format!("{} {} {samples} {weight}{labels}", profile.profile_type.name, profile.profile_type.unit)
}

fn summaries(parsed: &Parsed) -> Vec<String> {
    let mut summaries: Vec<String> = parsed.profiles.iter().map(summary).collect();
    summaries.sort();
    summaries
}

/// Each profile's summary, with its folded stacks below.
fn dump(parsed: &Parsed) -> String {
    parsed
        .profiles
        .iter()
        .map(|profile| format!("{}\n{}", summary(profile), folded_text(&profile.stacks)))
        .collect()
}

/// The stacks of a type, sorted, with each frame as `module!name` where it has a module.
fn stacks_of(parsed: &Parsed, type_name: &str) -> Vec<String> {
    let spelt = |frame: &Frame| match &*frame.module {
        "" => frame.name.to_string(),
        module => format!("{module}!{}", frame.name),
    };
    let mut weights = BTreeMap::<String, u128>::new();
    for tree in parsed.profiles.iter().filter(|it| it.profile_type.name == type_name).map(|it| &it.stacks) {
        for (leaf, amount) in tree.stacks() {
            *weights.entry(Vec::from_iter(tree.stack(leaf).into_iter().map(spelt)).join(";")).or_default() +=
                amount.weight;
        }
    }
    weights.iter().map(|(stack, weight)| format!("{stack} {weight}")).collect()
}

fn frame_named<'p>(parsed: &'p Parsed, name: &str) -> &'p Frame {
    parsed.profiles.iter().flat_map(|it| it.stacks.frames()).find(|it| &*it.name == name).unwrap()
}

/// The weight, over all profiles of a type, of the stacks that end in `function`.
fn self_weight(parsed: &Parsed, type_name: &str, function: &str) -> u128 {
    let trees = parsed.profiles.iter().filter(|it| it.profile_type.name == type_name).map(|it| &it.stacks);
    trees
        .flat_map(|tree| tree.stacks().filter(|&(leaf, _)| &*tree.frame_at(leaf).name == function))
        .map(|(_, amount)| amount.weight)
        .sum()
}
