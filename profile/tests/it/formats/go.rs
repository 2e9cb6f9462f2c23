//! Files from one Go program's `/debug/pprof`. The figures are those of `go tool pprof`.

use flamekeep_profile::formats::pprof::proto;
use flamekeep_profile::formats::pyroscope::IngestFormat;
use flamekeep_profile::formats::pyroscope::push::{
    self, LabelPair, PushRequest, RawProfileSeries, RawSample,
};
use flamekeep_profile::formats::wire::Delivery;
use flamekeep_profile::formats::{self, Parsed};
use flamekeep_profile::{Counted, Limits, Profile, Unit, export};
use prost::Message;

use super::export::info;
use super::pyroscope::{parts, request};
use super::{check_refusal, fixture, read, read_with, summaries};

fn message(name: &str) -> proto::Profile {
    proto::Profile::decode(&*formats::decompress(&fixture(name), &Limits::default()).unwrap()).unwrap()
}

fn profiles_of(delivery: Delivery) -> Parsed {
    Parsed {
        profiles: delivery.profiles.into_iter().map(|(_, it)| it).collect(),
        warnings: delivery.warnings,
    }
}

fn pushed(labels: &[(&str, &str)], file: Vec<u8>) -> Parsed {
    let labels = labels.iter().map(|&(name, value)| LabelPair { name: name.into(), value: value.into() });
    let samples = vec![RawSample { raw_profile: file.into(), id: String::new() }];
    let request = PushRequest { series: vec![RawProfileSeries { labels: labels.collect(), samples }] };
    profiles_of(push::read(&request, &Limits::default()).unwrap())
}

fn ingested(name: &str, file: Vec<u8>) -> Parsed {
    profiles_of(request(name, IngestFormat::Pprof).read(&parts(file), &Limits::default()).unwrap())
}

fn by_every_route(name: &str) -> [Parsed; 3] {
    [read(fixture(name)), ingested("shop", fixture(name)), pushed(&[], fixture(name))]
}

fn of_type<'p>(parsed: &'p Parsed, name: &str) -> &'p Profile {
    parsed.profiles.iter().find(|it| it.profile_type.name == name).unwrap()
}

#[test]
fn allocations_count_from_the_start_unless_a_client_has_subtracted() {
    let heap = || fixture("go-heap-1.pb.gz");
    let since_start = Counted::SinceProcessStart {
        process: 0x7f05_e133_0000,
        read_at_ns: message("go-heap-1.pb.gz").time_nanos,
    };
    let counted = |parsed: Parsed| ["alloc_space", "inuse_space"].map(|name| of_type(&parsed, name).counted);
    assert_eq!(by_every_route("go-heap-1.pb.gz").map(counted), [[since_start, Counted::InWindow]; 3]);

    assert_eq!(counted(ingested("shop{pyroscope_spy=gospy}", heap())), [Counted::InWindow; 2]);
    for label in [("__delta__", "false"), ("__name__", "godeltaprof_memory")] {
        assert_eq!(counted(pushed(&[label], heap())), [Counted::SinceLastProfile, Counted::InWindow]);
    }
}

#[test]
fn an_interval_gives_its_allocations_and_no_snapshot_and_ends_at_its_time() {
    let end_ms = message("go-allocs-seconds.pb.gz").time_nanos / 1_000_000;
    for parsed in by_every_route("go-allocs-seconds.pb.gz") {
        assert_eq!(summaries(&parsed), ["alloc_objects count 0 15", "alloc_space bytes 0 20485948"]);
        let Profile { window, counted, .. } = parsed.profiles[0];
        assert_eq!((window.unwrap().end.0, window.unwrap().duration_ms() / 1000), (end_ms, 2));
        assert_eq!((counted, parsed.warnings.len()), (Counted::InWindow, 0));
    }
    let idle = proto::Profile { sample: vec![], function: vec![], ..message("go-allocs-seconds.pb.gz") };
    check_refusal(idle.encode_to_vec(), "", "no samples");
    check_refusal(fixture("go-goroutine-seconds.pb.gz"), "", "fetch it without ?seconds");

    let mut backwards = message("go-allocs-seconds.pb.gz");
    backwards.sample[0].value[1] = -1;
    check_refusal(backwards.encode_to_vec(), "", "sample 1 is negative");
}

/// Alloy subtracts only the allocations, and sets the duration.
#[test]
fn a_clients_interval_keeps_its_snapshots() {
    let scraped = proto::Profile { duration_nanos: 15_000_000_000, ..message("go-heap-1.pb.gz") };
    let parsed = pushed(&[("__name__", "memory"), ("__delta__", "false")], scraped.encode_to_vec());
    assert_eq!(of_type(&parsed, "inuse_space").stacks.total().weight, 42_467_340);
    let window = of_type(&parsed, "alloc_space").window.unwrap();
    assert_eq!((window.end.0, window.duration_ms()), (scraped.time_nanos / 1_000_000, 15_000));
}

#[test]
fn an_export_of_goroutines_is_no_interval() {
    let file =
        export::pprof(&read(fixture("go-heap-1.pb.gz")).profiles[0].stacks, &info("goroutine", Unit::Count));
    assert_eq!(summaries(&read(file)), ["goroutine count 0 32773"]);
}

#[test]
fn mutex_and_block_files_get_the_names_of_the_sdks_data() {
    for parsed in by_every_route("go-mutex.pb.gz") {
        assert_eq!(summaries(&parsed), ["mutex_count count 0 10", "mutex_duration nanoseconds 0 71993094"]);
        assert!(parsed.profiles.iter().all(|it| matches!(it.counted, Counted::SinceProcessStart { .. })));
    }
    for parsed in by_every_route("go-block.pb.gz") {
        assert_eq!(summaries(&parsed), ["block_count count 0 44", "block_duration nanoseconds 0 9215091203"]);
    }
    assert_eq!(
        summaries(&read_with(fixture("go-mutex.pb.gz"), "type=mutex_count")),
        ["mutex_count count 0 10"]
    );
}
