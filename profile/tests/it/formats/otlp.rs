use flamekeep_profile::formats::otlp::{self, proto};
use flamekeep_profile::formats::wire::Encoding;
use flamekeep_profile::{Limits, UnixMillis};
use serde_json::{Value, json};

use super::fixture;
use super::wire::dump;

const PROFILES: &str = "/resourceProfiles/0/scopeProfiles/0/profiles";

fn batch() -> Value {
    serde_json::from_slice(&fixture("batch.otlp.json")).unwrap()
}

/// What the batch becomes once `change` has had its first profile.
fn changed(change: impl FnOnce(&mut Value)) -> String {
    let mut batch = batch();
    change(&mut batch.pointer_mut(PROFILES).unwrap()[0]);
    read(&batch)
}

fn read(batch: &Value) -> String {
    dump(otlp::read(batch.to_string().as_bytes(), Encoding::Json, &Limits::default()))
}

#[test]
fn timestamps_and_counts_weigh_their_period_in_both_encodings() {
    let wanted = "shop: cpu nanoseconds 3 150 region=eu source=ebpf\nworker;main;inlined 150\n\
                  shop: cpu nanoseconds 2 100 endpoint=pay region=eu source=ebpf\nworker;main;inlined;libz.so.1+0x4a10 100\n";
    assert_eq!(read(&batch()), wanted);

    let limits = Limits::default();
    let request: proto::ExportRequest = Encoding::Json.decode(&fixture("batch.otlp.json"), &limits).unwrap();
    let delivery = otlp::read(&Encoding::Protobuf.encode(&request), Encoding::Protobuf, &limits).unwrap();
    let unnamed = &delivery.profiles[1].1;
    assert_eq!(&*unnamed.stacks.frames().find_map(|frame| frame.address.clone()).unwrap().build_id, "ab12");
    assert_eq!(unnamed.quality.unnamed_weight, 100);
    assert_eq!(
        unnamed.window.map(|it| (it.start, it.duration_ms())),
        Some((UnixMillis(1_700_000_000_000), 5000))
    );
    assert_eq!(dump(Ok(delivery)), wanted);
}

#[test]
fn values_with_a_unit_are_not_scaled_by_the_period() {
    let text = changed(|profile| {
        profile["sampleType"] = profile["periodType"].clone();
        profile["samples"] =
            json!([{"stackIndex": 1, "values": [7, 8, -1], "timestampsUnixNano": [1, 2, 3]}]);
    });
    assert_eq!(
        text,
        "shop: cpu nanoseconds 3 15 region=eu source=ebpf\nmain;inlined 15\nnegative values were left out"
    );
}

#[test]
fn the_timers_of_async_profiler_measure_cpu() {
    let mut batch = batch();
    let strings = batch["dictionary"]["stringTable"].as_array_mut().unwrap();
    *strings.iter_mut().find(|text| *text == "cpu").unwrap() = json!("itimer");
    assert!(read(&batch).starts_with("shop: cpu nanoseconds 3 150"));
}

#[test]
fn counts_beside_their_times_add_no_time() {
    let mut batch = batch();
    let profiles = batch.pointer_mut(PROFILES).unwrap().as_array_mut().unwrap();
    profiles.push(profiles[0].clone());
    profiles[1]["sampleType"] = profiles[1]["periodType"].clone();
    profiles[1]["samples"] = json!([{"stackIndex": 1, "values": [260]}]);
    let delivery = otlp::read(batch.to_string().as_bytes(), Encoding::Json, &Limits::default()).unwrap();
    let total: flamekeep_profile::Amount = delivery.profiles.iter().map(|(_, it)| it.stacks.total()).sum();
    assert_eq!((total.samples, total.weight), (5, 260));
}

#[test]
fn a_process_with_no_service_is_named_by_its_executable() {
    let mut batch = batch();
    batch["resourceProfiles"][0]["resource"]["attributes"][0]["key"] = json!("process.executable.name");
    assert!(read(&batch).starts_with("unknown_service:shop: cpu"));
    batch["dictionary"]["stringTable"][13] = json!("service.name");
    assert!(read(&batch).contains("\npay: cpu nanoseconds 2 100"));
}

#[test]
fn a_program_s_own_labels_keep_their_names_and_ids_of_requests_go() {
    let with_attribute = |name: &str| {
        let mut batch = batch();
        batch["dictionary"]["stringTable"][13] = json!(name);
        batch["dictionary"]["stringTable"][9] = json!("trace_id");
        read(&batch)
    };
    let labelled = with_attribute("process.context.label.endpoint");
    assert!(labelled.contains("shop: cpu nanoseconds 2 100 endpoint=pay source=ebpf\n"), "{labelled}");
    let spans = with_attribute("process.context.label.span_id");
    assert!(spans.starts_with("shop: cpu nanoseconds 5 250 source=ebpf\n"), "{spans}");
}

#[test]
fn a_bad_reference_or_an_older_layout_is_refused_with_the_version() {
    let text = changed(|profile| profile["samples"][0]["stackIndex"] = json!(9));
    assert!(text.contains("OTLP 1.10 and 1.11") && text.contains("refers to stack 9"), "{text}");
    let nested = |sample: &[u8]| {
        let field = |tag: u8, inner: Vec<u8>| [vec![tag << 3 | 2, inner.len() as u8], inner].concat();
        [2, 2, 2, 1].into_iter().fold(sample.to_vec(), |inner, tag| field(tag, inner))
    };
    // In 1.9, field 2 of a sample held its values and field 3 its attributes.
    for sample in [&b"\x12\x01\x00"[..], b"\x12\x01\x00\x1a\x01\x00"] {
        let text = dump(otlp::read(&nested(sample), Encoding::Protobuf, &Limits::default()));
        assert!(text.contains("not valid in OTLP 1.10 and 1.11"), "{text}");
    }
}

#[test]
fn the_limits_hold_for_a_whole_batch() {
    let mut batch = batch();
    let profiles = batch.pointer_mut(PROFILES).unwrap();
    *profiles = Value::Array(vec![profiles[0].clone(); 3]);
    let limits = Limits { nodes: 20, ..Limits::default() };
    assert!(otlp::read(batch.to_string().as_bytes(), Encoding::Json, &limits).unwrap_err().is_too_large());
}
