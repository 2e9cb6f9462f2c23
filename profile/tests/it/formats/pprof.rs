use flamekeep_profile::formats::pprof::proto::{
    Function, Label, Line, Location, Mapping, Profile, Sample, ValueType,
};
use flamekeep_profile::formats::pprof::{self, Negatives};
use flamekeep_profile::formats::pyroscope::push::{self, PushRequest, RawProfileSeries, RawSample};
use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::{Limits, UnixMillis, Window};
use prost::Message;

use super::{check_refusal, dump, fixture, read, self_weight, summaries};

fn string(message: &mut Profile, text: &str) -> i64 {
    message.string_table.push(text.into());
    message.string_table.len() as i64 - 1
}

fn value_type(message: &mut Profile, text: &str) -> ValueType {
    let (name, unit) = text.split_once('/').unwrap();
    ValueType { r#type: string(message, name), unit: string(message, unit) }
}

/// Samples of one stack: `main`, which inlines `mix`, which calls an address with no symbol.
pub fn message(types: &[&str], samples: &[&[i64]]) -> Profile {
    let mut message = Profile { string_table: vec![vec![]], ..Profile::default() };
    message.sample_type = types.iter().map(|text| value_type(&mut message, text)).collect();
    for (id, name) in [(70, "main"), (9, "mix")] {
        let name = string(&mut message, name);
        message.function.push(Function { id, name, ..Function::default() });
    }
    let filename = string(&mut message, "/usr/lib/libz.so");
    message.mapping =
        vec![Mapping { id: 3, memory_start: 0x7000, file_offset: 0x100, filename, ..Mapping::default() }];
    let line = [9, 70].map(|function_id| Line { function_id, line: 0 }).into();
    message.location = vec![
        Location { id: u64::MAX, line, ..Location::default() },
        Location { id: 5, mapping_id: 3, address: 0x7020, line: vec![] },
    ];
    let sample =
        |value: &&[i64]| Sample { location_id: vec![5, u64::MAX], value: value.to_vec(), label: vec![] };
    message.sample = samples.iter().map(sample).collect();
    message
}

pub fn label(message: &mut Profile, sample: usize, name: &str, value: &str) {
    let label = Label { key: string(message, name), str: string(message, value), ..Label::default() };
    message.sample[sample].label.push(label);
}

/// The figures are those of `go tool pprof`.
#[test]
fn go_s_profiles_have_their_totals() {
    let cpu = read(fixture("go-cpu.pb.gz"));
    assert_eq!(
        summaries(&cpu),
        ["cpu nanoseconds 15 150000000", "cpu nanoseconds 42 420000000 endpoint=checkout"]
    );
    assert_eq!(self_weight(&cpu, "cpu", "main.mix"), 260_000_000);
    assert!((794..=795).contains(&cpu.profiles[0].window.unwrap().duration_ms()));

    let wanted = [
        "alloc_objects count 0 5475",
        "alloc_space bytes 0 11747155",
        "inuse_objects count 0 5469",
        "inuse_space bytes 0 9013212",
    ];
    assert_eq!(summaries(&read(fixture("go-heap.pb.gz"))), wanted);
}

#[test]
fn inlined_and_unsymbolized_frames_are_kept() {
    let parsed = read(message(&["cpu/nanoseconds"], &[&[4], &[3]]).encode_to_vec());
    assert_eq!(dump(&parsed), "cpu nanoseconds 0 7\nmain;mix;libz.so+0x120 7\n");
}

#[test]
fn sample_types_become_types() {
    for (types, wanted) in [
        (&["samples/count", "cpu/microseconds"][..], &["cpu nanoseconds 2 30000"][..]),
        (
            &["sample/count", "wall/nanoseconds", "cpu/nanoseconds"],
            &["cpu nanoseconds 2 400", "wall nanoseconds 2 30"],
        ),
        (&["samples/count", "cycles/count"], &["cycles count 2 30"]),
        (&["samples/count"], &["samples count 2 2"]),
        (&["cpu/nanoseconds", "cpu_samples/count"], &["cpu nanoseconds 30 2"]),
        (&["offcpu/nanoseconds"], &["off_cpu nanoseconds 0 2"]),
        (&["contentions/count", "delay/nanoseconds"], &["contentions count 0 2", "delay nanoseconds 0 30"]),
        (&["objects/count", "space/kilobytes"], &["inuse_objects count 0 2", "inuse_space bytes 0 30720"]),
        (&["cpu/count", "cpu/bytes"], &["cpu:bytes bytes 0 30", "cpu:samples count 0 2"]),
    ] {
        assert_eq!(summaries(&read(message(types, &[&[2, 30, 400][..types.len()]]).encode_to_vec())), wanted);
    }
}

#[test]
fn counts_and_a_period_give_time() {
    let mut counts = message(&["samples/count"], &[&[3]]);
    (counts.period_type, counts.period) = (Some(value_type(&mut counts, "cpu/milliseconds")), 10);
    assert_eq!(summaries(&read(counts.encode_to_vec())), ["cpu nanoseconds 3 30000000"]);
}

#[test]
fn a_snapshot_split_by_labels_counts_once() {
    let mut goroutines = message(&["goroutine/count"], &[&[2], &[3]]);
    goroutines.time_nanos = 1_700_000_000_000_000_000;
    label(&mut goroutines, 0, "pool", "a");
    label(&mut goroutines, 1, "pool", "b");
    let parsed = read(goroutines.encode_to_vec());
    let counts: Vec<_> =
        parsed.profiles.iter().map(|it| (it.labels.len(), it.quality.snapshots, it.window)).collect();
    let window = Some(Window::instant(UnixMillis(1_700_000_000_000)));
    assert_eq!(counts, [(1, 0, window), (1, 0, window), (0, 1, window)]);
}

#[test]
fn a_label_with_too_many_values_goes_and_its_weight_stays() {
    let mut requests = message(&["cpu/nanoseconds"], &[&[1][..]; 9]);
    for sample in 0..9 {
        label(&mut requests, sample, "route", ["a", "b"][sample % 2]);
        label(&mut requests, sample, "request", &sample.to_string());
    }
    let parsed = pprof::read(
        requests.encode_to_vec(),
        Negatives::Refuse,
        &Limits { profiles: 4, ..Limits::default() },
    )
    .unwrap();
    assert_eq!(summaries(&parsed), ["cpu nanoseconds 0 4 route=b", "cpu nanoseconds 0 5 route=a"]);
    assert_eq!(parsed.warnings, ["the sample label \"request\" has too many values and was left out"]);
}

#[test]
fn negative_values_refuse_a_file_but_not_an_sdk() {
    let difference = message(&["cpu/nanoseconds"], &[&[5], &[-2]]);
    check_refusal(difference.encode_to_vec(), "", "sample 2 is negative");
    let parsed = pprof::read(difference.encode_to_vec(), Negatives::Skip, &Limits::default()).unwrap();
    assert_eq!((summaries(&parsed), parsed.warnings.len()), (vec!["cpu nanoseconds 0 5".to_owned()], 1));
}

#[test]
fn broken_references_are_named() {
    let check = |damage: fn(&mut Profile), words| {
        let mut damaged = message(&["cpu/nanoseconds"], &[&[5]]);
        damage(&mut damaged);
        check_refusal(damaged.encode_to_vec(), "", words);
    };
    check(|it| it.sample[0].location_id[0] = 6, "refers to location 6");
    check(|it| it.location[0].line[0].function_id = 8, "refers to function 8");
    check(|it| it.function[0].name = -1, "refers to string -1");
    check(|it| it.sample[0].value.push(1), "sample 1 has 2 values for 1 sample types");
    check(|it| it.string_table.clear(), "string table is missing");
    check(|it| it.sample.clear(), "no samples");
}

#[test]
fn ids_name_the_same_entries_in_any_order() {
    let mut numbered = message(&["cpu/nanoseconds"], &[&[5]]);
    numbered.location = [(1, 3, 0x7020), (2, 0, 0)]
        .map(|(id, mapping_id, address)| Location { id, mapping_id, address, line: vec![] })
        .into();
    for _ in 0..2 {
        let with_stack = |stack: &[u64]| {
            let sample = vec![Sample { location_id: stack.into(), value: vec![5], label: vec![] }];
            Profile { sample, ..numbered.clone() }.encode_to_vec()
        };
        assert_eq!(dump(&read(with_stack(&[1, 2]))), "cpu nanoseconds 0 5\n[unknown];libz.so+0x120 5\n");
        check_refusal(with_stack(&[0]), "", "refers to location 0");
        check_refusal(with_stack(&[3]), "", "refers to location 3");
        numbered.location.reverse();
    }
}

#[test]
fn labels_split_stacks_that_share_frames() {
    let mut routes = message(&["cpu/nanoseconds"], &[&[1], &[2], &[4], &[8]]);
    routes.sample[1].location_id = vec![u64::MAX];
    routes.sample[2].location_id = vec![5];
    for (sample, route) in ["a", "a", "b", "b"].into_iter().enumerate() {
        label(&mut routes, sample, "route", route);
    }
    assert_eq!(
        dump(&read(routes.encode_to_vec())),
        "cpu nanoseconds 0 3 route=a\nmain;mix 2\nmain;mix;libz.so+0x120 1\n\
         cpu nanoseconds 0 12 route=b\nlibz.so+0x120 4\nmain;mix;libz.so+0x120 8\n"
    );
}

#[test]
fn damage_is_named_as_the_derived_decoder_names_it() {
    let mut whole = message(&["cpu/nanoseconds"], &[&[5], &[300]]);
    label(&mut whole, 0, "route", "a");
    let whole = whole.encode_to_vec();
    for (at, bit) in (0..whole.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << bit;
        let outcome = |bytes| {
            let parsed = pprof::read(bytes, Negatives::Skip, &Limits::default());
            parsed.map(|parsed| dump(&parsed)).map_err(|error| error.to_string())
        };
        let wanted = match Profile::decode(&*damaged) {
            Ok(message) => outcome(message.encode_to_vec()),
            Err(error) => Err(format!("the pprof data is truncated or damaged: {error}")),
        };
        assert_eq!(outcome(damaged), wanted, "bit {bit} of byte {at}");
    }
}

#[test]
fn a_small_file_cannot_ask_for_endless_work() {
    let limits = Limits { decompressed_bytes: 1 << 16, nodes: 2000, ..Limits::default() };
    let mut deep = message(&["cpu/nanoseconds"], &[&[1][..]; 1000]);
    deep.location[0].line = vec![Line { function_id: 9, line: 0 }; 1000];
    let empty_samples = Profile { sample: vec![Sample::default(); 20_000], ..message(&[], &[]) };
    for message in [deep, empty_samples] {
        assert!(
            formats::read(&message.encode_to_vec(), &ReadOptions::default(), &limits)
                .unwrap_err()
                .is_too_large()
        );
    }
}

/// Reading the unit for each type would come to 80 GB.
#[test]
fn types_may_share_a_huge_unit() {
    let mut shared = message(&[], &[&[1; 20_000]]);
    let unit = string(&mut shared, &"É".repeat(2 << 20));
    shared.sample_type =
        (0..20_000).map(|at| ValueType { r#type: string(&mut shared, &format!("t{at}")), unit }).collect();
    let parsed = pprof::read(shared.encode_to_vec(), Negatives::Refuse, &Limits::default()).unwrap();
    assert_eq!((parsed.profiles.len(), summaries(&parsed)[0].as_str()), (20_000, "t0 count 0 1"));
}

#[test]
fn the_files_of_one_push_share_its_work() {
    let limits = Limits { decompressed_bytes: 1 << 16, nodes: 1000, ..Limits::default() };
    let mut busy = message(&["cpu/nanoseconds"], &[&[1][..]; 200]);
    busy.location[0].line = vec![Line { function_id: 9, line: 0 }; 200];
    let pushed = |count| {
        let samples = vec![RawSample { raw_profile: busy.encode_to_vec().into(), id: "1".into() }; count];
        push::read(&PushRequest { series: vec![RawProfileSeries { labels: Vec::new(), samples }] }, &limits)
    };
    assert_eq!(pushed(3).unwrap().profiles.len(), 3);
    assert!(pushed(4).unwrap_err().to_string().contains("too large once spelt out"));
}
