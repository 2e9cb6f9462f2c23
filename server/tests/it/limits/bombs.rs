//! Small bodies that stand for much.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::support::server::{Query, Server, now};

/// Far above the limit of 8 MiB, since the allocator keeps what each thread has freed.
const MAX_GROWTH: usize = 256 << 20;
const FILE: (&str, Query) = ("/api/v1/profiles", &[("service", "shop")]);

fn server() -> Server {
    let server = Server::start_with(&["--max-profile-size", "8MiB", "--upload-memory", "32MiB"]);
    server.upload(FILE.1, "main 1").json();
    server
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[track_caller]
fn check_unharmed(server: &Server, memory_before: usize) {
    let grown = server.peak_memory() - memory_before;
    assert!(grown < MAX_GROWTH, "the server grew by {} MiB", grown >> 20);
    assert_eq!(server.folded(&[("service", "shop"), ("type", "samples")]), "main 1");
}

#[test]
fn a_gibibyte_of_gzip_or_zstd_is_refused_on_every_route() {
    let server = server();
    let before = server.peak_memory();
    let mebibyte = vec![b'a'; 1 << 20];
    let (gzipped, zstded) = (gzip(&mebibyte).repeat(1024), zstd(&mebibyte).repeat(1024));
    let of_stated_size = zstd::bulk::compress(&mebibyte.repeat(100), 1).unwrap();
    let routes: [(&str, Query); 5] = [
        FILE,
        ("/ingest", &[("name", "shop")]),
        ("/push.v1.PusherService/Push", &[]),
        ("/v1development/profiles", &[]),
        ("/querier.v1.QuerierService/Series", &[]),
    ];
    for bomb in [zstd(&gzipped), gzip(&zstded), gzipped, zstded, of_stated_size] {
        for (path, query) in routes {
            let reply = server.request("POST", path, query, &[("content-type", "application/json")], &bomb);
            let names_the_cause =
                ["once decompressed", "at most 256 KiB"].iter().any(|it| reply.text().contains(it));
            assert!([400, 413].contains(&reply.status) && names_the_cause, "{path}: {}", reply.text());
        }
    }
    check_unharmed(&server, before);
}

#[test]
fn a_bomb_is_refused_without_being_kept_and_a_large_file_is_read_whole() {
    let server = Server::start();
    server.upload(FILE.1, "main 1").json();
    let before = server.peak_memory();
    let bomb = zstd(&vec![b'a'; 1 << 20]).repeat(1024);
    for _ in 0..3 {
        assert!(server.upload(FILE.1, &bomb).refusal(413).contains("once decompressed"));
    }
    assert!(server.peak_memory() - before < 128 << 20, "that is half of the default limit");
    let large = zstd(format!("{} 1\n", "a".repeat(1000)).repeat(1000).as_bytes()).repeat(20);
    assert_eq!(server.upload(FILE.1, large).json()["profiles"][0]["weight"], 20_000);
}

#[test]
fn text_within_the_limit_that_would_swell_in_memory_is_refused() {
    let server = server();
    let before = server.peak_memory();
    let filled =
        |start: &[u8], unit: &[u8], end: &[u8]| [start, &unit.repeat(7_000_000 / unit.len()), end].concat();
    let speedscope = |field: &str, unit: &str| {
        let start = format!(r#"{{"shared":{{"frames":[]}},"profiles":[{{"unit":"none","{field}":["#);
        filled(start.as_bytes(), format!("{unit},").as_bytes(), format!("{unit}]}}]}}").as_bytes())
    };
    let section = format!("# profile shop\n# type count a\n# window {0}000 {0}000\n", now());
    for (format, plain, words) in [
        // Empty samples, then 7,000,000 packed comments.
        ("pprof", filled(b"", b"\x12\0", b""), "too large once decoded"),
        ("pprof", filled(b"\x6a\xc0\x9f\xab\x03", b"\x01", b""), "too large once decoded"),
        ("speedscope", speedscope("samples", "[]"), "too large once decoded"),
        ("speedscope", speedscope("weights", "0"), "too large once decoded"),
        ("folded", filled(b"", b"a;", b"a 1"), "at most 16384 frames"),
        ("folded", filled(b"", b"a", b" 1"), "at most 262144 bytes"),
        (
            "",
            filled(format!("# flamekeep 1\n{section}").as_bytes(), b"a 1 1\n", b"# end\n"),
            "at most 125000 stacks",
        ),
    ] {
        let reply = server.upload(&[("service", "shop"), ("format", format)], zstd(&plain));
        assert!(
            [400, 413].contains(&reply.status) && reply.text().contains(words),
            "{format}: {}",
            reply.text()
        );
    }
    let labels = Vec::from_iter((0..20).map(|name| format!("l{name}={}", "a".repeat(2000))));
    let query = Vec::from_iter(labels.iter().map(|label| ("label", label.as_str())));
    let sections = format!("# flamekeep 1\n{}# end\n", section.repeat(20_000));
    assert!(server.upload(&query, zstd(sections.as_bytes())).refusal(413).contains("labels"));
    check_unharmed(&server, before);
}

/// A client that writes all before it reads would see a broken pipe if the server just closed.
#[test]
fn a_client_that_is_still_sending_reads_why_it_was_refused() {
    let server = Server::start_with(&["--upload-memory", "2MiB"]);
    let body = vec![b'a'; 20 << 20];
    assert!(server.upload(FILE.1, &body).refusal(413).contains("--upload-memory"));
    assert!(server.request("POST", "/api/v1/session", &[], &[], &body).refusal(413).contains("4 KiB"));
}

/// A stack at each depth of one path is few nodes, and the square of that once spelled out.
#[test]
fn an_export_that_would_swell_is_a_sample_or_drawn_coarser() {
    let server = Server::start_with(&["--query-memory", "64MiB"]);
    let events = |kind: &str, times: &mut dyn Iterator<Item = usize>| {
        Vec::from_iter(times.map(|at| format!(r#"{{"type":"{kind}","frame":0,"at":{at}}}"#))).join(",")
    };
    let (opens, closes) = (events("O", &mut (0..4000)), events("C", &mut (0..4000).map(|_| 4000)));
    let profile = format!(
        r#"{{"shared":{{"frames":[{{"name":"{}"}}]}},"profiles":[{{"type":"evented","unit":"nanoseconds","startValue":0,"endValue":4000,"events":[{opens},{closes}]}}]}}"#,
        "f".repeat(1000)
    );
    let stored = server.upload(FILE.1, profile).json();
    let export = |format| {
        let type_name = stored["profiles"][0]["type"].as_str().unwrap();
        server.get("flamegraph", &[("service", "shop"), ("type", type_name), ("format", format)])
    };
    for format in ["pprof", "speedscope"] {
        assert!(export(format).headers["flamekeep-warning"].to_str().unwrap().contains("a sample"));
    }
    let before = server.peak_memory();
    assert!(export("svg").text().contains("all (4 µs, 100%)"));
    assert!(server.peak_memory() - before < MAX_GROWTH, "its folded text alone has 8 GB");
}
