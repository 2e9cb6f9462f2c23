use flamekeep_profile::export::{self, ExportInfo};
use flamekeep_profile::formats::otlp::proto::{ExportRequest, Status};
use flamekeep_profile::formats::pyroscope::push::{LabelPair, PushRequest, RawProfileSeries, RawSample};
use flamekeep_profile::formats::wire::Encoding;
use flamekeep_profile::{Amount, CallTree, Frame, Limits, ProfileType, Unit, UnixMillis, Window};
use serde_json::{Value, json};

use super::{JSON, check_refusal};
use crate::support::server::{Query, Server, now};

const PUSH: &str = "/push.v1.PusherService/Push";
const OTLP: &str = "/v1development/profiles";
const OTLP_GRPC: &str = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export";
const SHOP: Query = &[("service", "shop")];
const PROTO: (&str, &str) = ("content-type", "application/proto");

/// Nine nanoseconds in `main`.
fn pprof(type_name: &str, start: Option<i64>) -> Vec<u8> {
    let mut tree = CallTree::default();
    tree.add_frames([Frame::named("main")], Amount::new(1, 9));
    let window = start.map(|start| Window::instant(UnixMillis::from_seconds(start)));
    let profile_type = ProfileType::new(type_name, Unit::Nanoseconds);
    export::pprof(&tree, &ExportInfo { title: String::new(), profile_type, window })
}

fn push(encoding: Encoding, family: &str, files: &[Vec<u8>]) -> Vec<u8> {
    let labels = [("__name__", family), ("service_name", "shop"), ("__delta__", "false")];
    let labels = labels.map(|(name, value)| LabelPair { name: name.into(), value: value.into() }).to_vec();
    let samples = files.iter().map(|file| RawSample { raw_profile: file.clone().into(), id: String::new() });
    encoding.encode(&PushRequest { series: vec![RawProfileSeries { labels, samples: samples.collect() }] })
}

fn form(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let part = |(name, bytes): &(&str, &[u8])| {
        let head =
            format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"; filename=\"f\"\r\n\r\n");
        [head.as_bytes(), bytes, b"\r\n"].concat()
    };
    parts.iter().flat_map(part).chain(*b"--edge--\r\n").collect()
}

fn batch(starts: &[i64]) -> Value {
    let profile = |start: &i64| {
        json!({"sampleType": {"typeStrindex": 1, "unitStrindex": 2}, "timeUnixNano": start * 1_000_000_000,
               "samples": [{"stackIndex": 1, "values": [9]}]})
    };
    let attributes = [("service.name", "shop"), ("service.version", "1.4")]
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    json!({
        "resourceProfiles": [{"resource": {"attributes": attributes},
                              "scopeProfiles": [{"profiles": Vec::from_iter(starts.iter().map(profile))}]}],
        "dictionary": {"stringTable": ["", "cpu", "nanoseconds", "main"], "functionTable": [{}, {"nameStrindex": 3}],
                       "locationTable": [{}, {"lines": [{"functionIndex": 1}]}], "stackTable": [{}, {"locationIndices": [1]}]},
    })
}

fn labels(server: &Server) -> String {
    let labels = server.get("labels", SHOP).json()["labels"].as_array().unwrap().clone();
    labels.iter().map(|label| format!("{}={} ", label["name"], label["values"]).replace('"', "")).collect()
}

#[test]
fn ingest_stores_a_bare_body_or_a_form_and_says_what_it_refuses() {
    let server = Server::start();
    let from = format!("{}000000000", now() - 30);
    let query = [("name", "shop.cpu{env=test}"), ("from", &from), ("spyName", "pyspy"), ("sampleRate", "x")];
    let headers = [("content-type", "application/x-www-form-urlencoded"), ("x-scope-orgid", "team-a")];
    // Two replicas may well send the same text.
    (0..2).for_each(|_| server.ingest(&query, &headers, "main;burn (work.py:5) 3\n"));
    assert_eq!(server.folded(SHOP), "main;burn (work.py:5) 60000000");
    assert_eq!(labels(&server), "env=[test] pyroscope_spy=[pyspy] source=[pyspy] tenant=[team-a] ");

    let post = |name: &str, parts: &[(&str, &[u8])]| {
        let headers = [("content-type", "multipart/form-data; boundary=edge")];
        server.request("POST", "/pyroscope/ingest", &[("name", name)], &headers, &form(parts))
    };
    let (delay, config) =
        (pprof("delay", Some(now() - 30)), br#"{"delay": {"display-name": "mutex_duration"}}"#);
    for _ in 0..2 {
        let parts = [("profile", &delay[..]), ("sample_type_config", config), ("padding", &vec![0; 3 << 20])];
        assert_eq!(post("shop", &parts).status, 200);
    }
    assert_eq!(server.folded(&[("service", "shop"), ("type", "mutex_duration")]), "main 9");

    check_refusal(&post("shop{env", &[]), 400, "invalid_argument", "does not end with `}`");
    check_refusal(&post("shop", &[("profile", b"junk")]), 422, "invalid_argument", "damaged");
    check_refusal(&post("shop", &[("file", &delay)]), 422, "invalid_argument", "no part named profile");
    check_refusal(
        &post("shop", &[("profile", &delay), ("prev_profile", &delay)]),
        422,
        "invalid_argument",
        "update",
    );
    let noisy = server.request("POST", "/ingest", &[("name", "shop")], &[], b"main 1\nWarning!\n").json();
    assert!(noisy["warnings"][0].as_str().unwrap().contains("line 2"), "{noisy}");
}

#[test]
fn a_push_counts_once_and_is_stored_whole_or_not_at_all() {
    let server = Server::start();
    let post = |headers: Query, body: &[u8]| server.request("POST", PUSH, &[], headers, body);
    let dated = pprof("cpu", Some(now() - 30));
    let body = push(Encoding::Protobuf, "process_cpu", std::slice::from_ref(&dated));
    for tenant in ["a", "a", "b"] {
        let reply = post(&[PROTO, ("user-agent", "Alloy/v1.9.0 (linux)"), ("x-scope-orgid", tenant)], &body);
        assert_eq!((reply.status, reply.body.len()), (200, 0));
        assert_eq!(reply.headers["content-type"], "application/proto");
    }
    assert_eq!(server.folded(SHOP), "main 18");
    assert_eq!(labels(&server), "source=[alloy] tenant=[a,b] ");

    // With neither an id nor a time, nothing says that it is a retry.
    let undated = push(Encoding::Json, "godeltaprof_block", &[pprof("delay", None)]);
    (0..2).for_each(|_| assert_eq!(post(&[JSON], &undated).json(), json!({})));
    assert_eq!(server.folded(&[("service", "shop"), ("type", "block_duration")]), "main 18");

    let half_good = push(Encoding::Protobuf, "process_cpu", &[dated, pprof("cpu", Some(now() + 3600))]);
    check_refusal(&post(&[PROTO], &half_good), 400, "invalid_argument", "ahead of the server's clock");
    check_refusal(&post(&[], &body), 400, "invalid_argument", "Content-Type");
    check_refusal(
        &post(&[PROTO, ("content-encoding", "snappy")], &body),
        400,
        "invalid_argument",
        "gzip or zstd",
    );
    assert_eq!(server.folded(SHOP), "main 18");
}

#[test]
fn pushes_that_bear_only_their_end_cover_the_time_between_them() {
    let server = Server::start();
    let start = now() - 100;
    for after in [0, 20, 40] {
        let body = push(Encoding::Protobuf, "process_cpu", &[pprof("cpu", Some(start + after))]);
        assert_eq!(server.request("POST", PUSH, &[], &[PROTO], &body).status, 200);
    }
    assert_eq!(server.get("top", SHOP).json()["quality"]["duration_ms"], 15_000 + 20_000 + 20_000);
}

#[test]
fn otlp_keeps_the_good_part_of_a_batch() {
    let server = Server::start();
    let reply = server.post_json(OTLP, &[], &batch(&[now() - 30, now() + 3600])).json();
    assert_eq!(reply["partialSuccess"]["rejectedProfiles"], "1");
    assert_eq!(server.folded(SHOP), "main 9");
    assert_eq!(labels(&server), "service.version=[1.4] source=[otlp] version=[1.4] ");

    let limits = Limits::default();
    let request: ExportRequest =
        Encoding::Json.decode(batch(&[now() - 20]).to_string().as_bytes(), &limits).unwrap();
    let packed = zstd::encode_all(&Encoding::Protobuf.encode(&request)[..], 1).unwrap();
    let framed = [&[1][..], &(packed.len() as u32).to_be_bytes(), &packed].concat();
    let grpc =
        |body: &[u8]| server.request("POST", OTLP_GRPC, &[], &[("content-type", "application/grpc")], body);
    assert_eq!(grpc(&framed).body, [0; 5]);
    assert_eq!(grpc(&framed[..9]).headers["grpc-status"], "3");
    assert_eq!(server.folded(SHOP), "main 18");

    let junk = server.request("POST", OTLP, &[], &[("content-type", "application/x-protobuf")], b"junk");
    let status: Status = Encoding::Protobuf.decode(&junk.body, &limits).unwrap();
    assert_eq!((junk.status, status.code, status.message.contains("1.10")), (400, 3, true));
}

#[test]
fn every_route_of_another_system_is_listed_and_asks_for_the_token() {
    let server = Server::start_with(&["--admin-token", "secret"]);
    let paths = server.get("openapi.json", &[]).json()["paths"].as_object().unwrap().clone();
    let foreign: Vec<&String> =
        (paths.iter().filter(|(path, it)| !path.starts_with("/api/") && it["post"].is_object()))
            .map(|(path, _)| path)
            .collect();
    assert_eq!(foreign.len(), 20);
    for path in foreign {
        assert_eq!(server.post_json(path, &[], &json!({})).status, 401, "{path}");
        let signed = server.post_json(path, &[("authorization", "Basic YW55OnNlY3JldA==")], &json!({}));
        assert!([200, 400, 501].contains(&signed.status), "{path}: {}", signed.text());
    }
    check_refusal(&server.request("POST", PUSH, &[], &[PROTO], b""), 401, "unauthenticated", "token");
    let grpc = server.request("POST", OTLP_GRPC, &[], &[("content-type", "application/grpc")], b"");
    assert_eq!(grpc.headers["grpc-status"], "16");
}
