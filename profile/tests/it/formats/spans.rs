//! The ids of spans and traces, in each format that has them.

use std::collections::BTreeMap;

use flamekeep_profile::formats::otlp::{self, proto};
use flamekeep_profile::formats::pyroscope::{IngestFormat, Parts};
use flamekeep_profile::formats::wire::{Delivery, Encoding};
use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::{Limits, Profile, SpanContext};
use serde_json::{Value, json};

use super::pprof::{label, message};
use super::pyroscope::{parts, request};
use super::{fixture, read, read_with, summaries};

const TRACE: &str = "cbf92f3577b34da6a3ce929d0e0e4736";
const SPAN: &str = "f0f067aa0ba902b7";

/// `trace/span leaf weight`, then the profile's labels.
fn spans<'p>(profiles: impl IntoIterator<Item = &'p Profile>) -> Vec<String> {
    let mut sums = BTreeMap::<_, u128>::new();
    for Profile { spans, stacks, labels, .. } in profiles {
        for sample in spans {
            assert!(sample.amount.weight <= stacks.self_amount(sample.stack).weight);
            let SpanContext { span, trace } = sample.context;
            let ids = [trace.map(|id| id.to_string()), span.map(|id| id.to_string())]
                .map(Option::unwrap_or_default);
            let labels = String::from_iter(labels.values().map(|value| format!(" {value}")));
            *sums.entry((ids.join("/"), &stacks.frame_at(sample.stack).name, labels)).or_default() +=
                sample.amount.weight;
        }
    }
    sums.into_iter().map(|((ids, leaf, labels), weight)| format!("{ids} {leaf} {weight}{labels}")).collect()
}

fn delivered(delivery: &Delivery) -> Vec<String> {
    spans(delivery.profiles.iter().map(|(_, profile)| profile))
}

#[test]
fn pprofs_labels_give_ids_and_an_unreadable_one_loses_no_weight() {
    let mut file = message(&["samples/count"], &[&[1], &[2], &[4], &[8], &[16]]);
    file.sample[1].location_id.remove(0);
    for (sample, name, value) in [
        (0, "span_id", SPAN),
        (0, "trace_id", TRACE),
        (1, "profile_id", "2A"),
        (1, "route", "pay"),
        (2, "span_id", "request-7"),
        (3, "span_id", "0000000000000000"),
        (4, "trace_id", "7"),
    ] {
        label(&mut file, sample, name, value);
    }
    let bytes = Encoding::Protobuf.encode(&file);
    let parsed = read(&bytes);
    let wanted = [
        "/000000000000002a mix 2 pay".to_owned(),
        format!("{:032}/ libz.so+0x120 16", 7),
        format!("{TRACE}/{SPAN} libz.so+0x120 1"),
    ];
    assert_eq!(spans(&parsed.profiles), wanted);
    assert_eq!(parsed.profiles.iter().map(|it| it.stacks.total().weight).sum::<u128>(), 31);
    assert!(parsed.warnings.concat().contains("not hexadecimal"), "{:?}", parsed.warnings);
    assert_eq!(spans(&read_with(&bytes, "rate=100").profiles)[0], "/000000000000002a mix 20000000 pay");

    let small =
        formats::read(&bytes, &ReadOptions::default(), &Limits { nodes: 20, ..Limits::default() }).unwrap();
    assert_eq!((spans(&small.profiles).len(), summaries(&small)), (0, summaries(&parsed)));
    assert!(small.warnings.concat().contains("too many spans"), "{:?}", small.warnings);
}

#[test]
fn an_id_in_a_requests_name_is_that_of_all_its_samples() {
    let delivery =
        request("shop{profile_id=7}", IngestFormat::Folded).read(&parts("a;b 2"), &Limits::default());
    assert_eq!(delivered(&delivery.unwrap()), ["/0000000000000007 b 20000000"]);
}

/// From Pyroscope's agent 2.9.2. The counts are those of the JDK's `jfr print`.
#[test]
fn the_java_agents_events_give_ids_and_the_spans_name() {
    let labels = fixture("pyroscope-spans.labels.gz").into();
    let parts = Parts { labels, ..parts(fixture("pyroscope-spans.jfr.gz")) };
    let delivery = request("shop", IngestFormat::Jfr).read(&parts, &Limits::default()).unwrap();
    let wanted = [
        "/000000000000002a Shop.lookup 90000000".to_owned(),
        format!("{TRACE}/{SPAN} Shop.checkout 170000000 GET /cart"),
    ];
    assert_eq!(delivered(&delivery), wanted);
}

#[test]
fn otlps_links_are_bytes_in_protobuf_and_hexadecimal_in_json() {
    let mut batch: Value = serde_json::from_slice(&fixture("batch.otlp.json")).unwrap();
    batch["resourceProfiles"][0]["scopeProfiles"][0]["profiles"][0]["samples"][0]["linkIndex"] = json!(1);
    let read = |bytes: &[u8], encoding| otlp::read(bytes, encoding, &Limits::default());
    let refusal = read(batch.to_string().as_bytes(), Encoding::Json).unwrap_err().to_string();
    assert!(refusal.contains("refers to link 1"), "{refusal}");

    batch["dictionary"]["linkTable"] = json!([{}, {"traceId": TRACE, "spanId": SPAN}]);
    let (text, wanted) = (batch.to_string(), [format!("{TRACE}/{SPAN} inlined 150 eu ebpf")]);
    assert_eq!(delivered(&read(text.as_bytes(), Encoding::Json).unwrap()), wanted);

    let mut message: proto::ExportRequest =
        Encoding::Json.decode(text.as_bytes(), &Limits::default()).unwrap();
    message.dictionary.as_mut().unwrap().link_table[1] = proto::Link {
        trace_id: u128::from_str_radix(TRACE, 16).unwrap().to_be_bytes().into(),
        span_id: u64::from_str_radix(SPAN, 16).unwrap().to_be_bytes().into(),
    };
    assert_eq!(delivered(&read(&Encoding::Protobuf.encode(&message), Encoding::Protobuf).unwrap()), wanted);
}
