//! Recordings of one small program. The figures are those of the JDK's `jfr print`.

use flamekeep_profile::formats::jfr::{self, JfrOptions};
use flamekeep_profile::{FrameKind, Labels, Limits, formats};

use super::{check_refusal, fixture, read, self_weight, summaries};

fn recording(name: &str) -> Vec<u8> {
    formats::decompress(&fixture(name), &Limits::default()).unwrap().into_owned()
}

#[test]
fn async_profiler_gives_cpu_wall_allocations_and_locks() {
    let parsed = read(fixture("async-profiler-4.jfr.zst"));
    let wanted = [
        "alloc_in_new_tlab_bytes bytes 80 83886080",
        "alloc_in_new_tlab_objects count 80 80",
        "cpu nanoseconds 143 1430000000",
        "mutex_count count 1 1",
        "mutex_duration nanoseconds 1 35203982",
        "wall nanoseconds 682 34100000000",
    ];
    assert_eq!(summaries(&parsed), wanted);
    assert_eq!(self_weight(&parsed, "cpu", "Shop.hash"), 133 * 10_000_000);
    let native =
        parsed.profiles.iter().flat_map(|it| it.stacks.frames()).find(|it| &*it.name == "clone3").unwrap();
    assert_eq!((native.kind, &*native.module), (FrameKind::Function, "libc.so.6"));
}

#[test]
fn the_jdk_s_samples_weigh_their_period() {
    let parsed = read(fixture("jdk-17.jfr.zst"));
    let wanted =
        ["block_count count 1 1", "block_duration nanoseconds 1 30086927", "cpu nanoseconds 69 1380000000"];
    assert_eq!(summaries(&parsed), wanted);
    assert!(parsed.warnings[0].contains("too low"));
}

#[test]
fn samples_of_cpu_time_replace_execution_samples() {
    let parsed = read(fixture("jdk-25.jfr.zst"));
    assert_eq!(summaries(&parsed), ["cpu nanoseconds 108 1080000000"]);
    assert_eq!((parsed.profiles[0].quality.lost_samples, parsed.warnings.len()), (7, 0));
}

#[test]
fn chunks_are_summed_each_with_its_own_constants() {
    let parsed = read([recording("jdk-17.jfr.zst"), recording("jdk-25.jfr.zst")].concat());
    assert_eq!(summaries(&parsed)[2], "cpu nanoseconds 177 2460000000");
    assert!((4000..6000).contains(&parsed.profiles[0].window.unwrap().duration_ms()));
}

#[test]
fn a_context_gives_its_labels() {
    let contexts = [(0, Labels::from([("route".to_owned(), "cart".to_owned())]))].into();
    let options = JfrOptions { contexts, ..JfrOptions::default() };
    let parsed = jfr::read(&recording("async-profiler-4.jfr.zst"), &options, &Limits::default()).unwrap();
    assert_eq!(summaries(&parsed)[2], "cpu nanoseconds 143 1430000000 route=cart");
}

#[test]
fn a_cut_recording_is_refused() {
    let whole = recording("async-profiler-4.jfr.zst");
    for length in [6, 70, whole.len() - 1] {
        check_refusal(&whole[..length], "", "the JFR recording is truncated");
    }
}
