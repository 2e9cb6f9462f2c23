//! Files as people save them, and files that are no profile.

use std::io::{Read, Write};

use flamekeep_profile::Limits;
use flamekeep_profile::formats::{self, ReadOptions};

use super::{TEXT_FIXTURES, check_refusal, dump, fixture, fixture_text, read, summaries};

const FOLDED: &str = "main;größe 40\nmain;保存 7\nmain 6\n";
const SPEEDSCOPE: &str = r#"{"shared": {"frames": [{"name": "größe"}]},
"profiles": [{"type": "sampled", "unit": "bytes", "samples": [[0]], "weights": [3]}]}
"#;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf_16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let (with_bom, crlf) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
    let (first, second) = text.as_bytes().split_at(text.len() / 2);
    let zstd = |bytes: &[u8]| zstd::bulk::compress(bytes, 1).unwrap();
    vec![
        ("BOM", with_bom.clone().into()),
        ("CRLF", crlf.clone().into()),
        ("CRLF twice over", text.replace('\n', "\r\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("no last line end", text.trim_end().into()),
        ("blank lines around", format!("\n\n{text}\n \n").into()),
        ("trailing spaces", text.replace('\n', "  \n").into()),
        ("tabs as spaces", text.replace('\t', "    ").into()),
        ("UTF-16LE", utf_16(&format!("\u{feff}{crlf}"), u16::to_le_bytes)),
        ("UTF-16BE", utf_16(&with_bom, u16::to_be_bytes)),
        ("gzip", gzip(text.as_bytes())),
        ("joined gzip", [gzip(first), gzip(second)].concat()),
        ("zstd", zstd(text.as_bytes())),
        ("zstd of unknown size", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("joined zstd", [zstd(first), zstd(second)].concat()),
        ("gzip in zstd", zstd(&gzip(text.as_bytes()))),
    ]
}

/// Hands out a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = buffer.len().min(3);
        self.0.read(&mut buffer[..length])
    }
}

#[test]
fn every_way_of_saving_gives_the_same_profile() {
    let recorded = TEXT_FIXTURES.map(fixture_text);
    for text in [FOLDED, SPEEDSCOPE].into_iter().chain(recorded.iter().map(String::as_str)) {
        let clean = read(text);
        assert!(clean.warnings.iter().all(|warning| warning.contains("no name")), "{:?}", clean.warnings);
        for (how, bytes) in savings(text) {
            let streamed = formats::read_stream(Trickle(&bytes), &ReadOptions::default(), &Limits::default());
            for parsed in [read(&bytes), streamed.unwrap()] {
                assert_eq!((dump(&parsed), parsed.warnings), (dump(&clean), clean.warnings.clone()), "{how}");
            }
        }
    }
}

#[test]
fn colours_and_invalid_utf_8_lose_no_sample() {
    assert_eq!(
        dump(&read(b"\x1b[1;31mmain\x1b[0m;caf\xe9 4\x1b[K\n")),
        "samples count 0 4\nmain;caf\u{fffd} 4\n"
    );
}

#[test]
fn lines_are_whole_and_numbered_across_reads() {
    let text =
        format!("{}oops here\n{} 1", "main;work 1\n".repeat(50_000), vec!["x".repeat(200_000); 4].join(";"));
    let parsed = read(text);
    assert_eq!(summaries(&parsed), ["samples count 0 50001"]);
    assert!(parsed.warnings[0].starts_with("line 50001 was skipped"));
}

#[test]
fn what_is_not_a_profile_is_named_with_the_way_out() {
    for (input, words) in [
        (&b""[..], "no samples"),
        (b"# ========\n# hostname : build-7\n#\n", "no samples"),
        (b"a;b 0\n", "no samples"),
        (b"Attaching 1 probe...\n^C\n\n", "no samples"),
        (b"CPU     ID     FUNCTION:NAME\n  0  70412    :tick-30s\n", "no samples"),
        (b"sizes:\n  small\n    4\n  large\n    9\n", "not a profile"),
        (b"PERFILE2h\0\0\0\0\0\0\0", "run `perf script"),
        (b"\x7fELF\x02\x01\x01\0", "a program or a library"),
        (b"PK\x03\x04\x14\0", "a zip archive"),
        (b"\xfd7zXZ\0\0", "compressed with xz"),
        (b"\x01\x02\x03\x04\x05\x06\x07\x08\x80", "binary data"),
        (b"m\0a\0i\0n\0 \x001\0\n\0", "UTF-16 without a byte-order mark"),
        (b"<?xml version=\"1.0\"?>\n<svg>", "a drawn graph"),
        (br#"{"nodes": [], "samples": []}"#, "JSON, but not a profile"),
        (br#"[{"ph": "X"}]"#, "JSON, but not a profile"),
        (br#"{"profile": {"name": "Ada"}}"#, "JSON, but not a profile"),
        (br#"{"snapshot": {"meta": {}}, "nodes": [9, 1]}"#, "node --heap-prof"),
        (br#"{"type": "attached_probes", "data": {"probes": 1}}"#, "without `-f json`"),
        (b"\0\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\0\0\0\0", "go tool pprof -proto"),
        (b"goroutine 7 [running]:\nmain.main()\n\t/src/main.go:9 +0x6b\n", "with ?debug=1"),
        (b"Top callers\n     12 read\n      7 write\n", "not a profile"),
        (b"Dear team,\nsee you at 10\nKind regards\n", "line 1: \"Dear team,\" is not a stack"),
    ] {
        check_refusal(input, "", words);
    }
}

#[test]
fn cut_compressed_data_is_refused() {
    let text = fixture("two-events.perf.txt");
    for (name, packed) in [("gzip", gzip(&text)), ("zstd", zstd::bulk::compress(&text, 1).unwrap())] {
        let cut = &packed[..packed.len() - 5];
        check_refusal(cut, "", &format!("the {name} data is truncated"));
        let streamed = formats::read_stream(cut, &ReadOptions::default(), &Limits::default());
        assert!(streamed.unwrap_err().to_string().starts_with(&format!("the {name} data is truncated")));
    }
}

#[test]
fn decompression_stops_at_the_limit() {
    let limits = Limits { decompressed_bytes: 1000, ..Limits::default() };
    for (size, is_too_large) in [(1000, false), (1001, true)] {
        let plain = vec![b'a'; size];
        for packed in
            [gzip(&plain), zstd::bulk::compress(&plain, 1).unwrap(), zstd::encode_all(&*plain, 1).unwrap()]
        {
            let outcome = formats::decompress(&packed, &limits).map(|bytes| bytes.len());
            assert_eq!(
                outcome.map_err(|error| error.is_too_large()),
                if is_too_large { Err(true) } else { Ok(size) }
            );
        }
    }
}

#[test]
fn a_collector_s_upload_is_a_readable_file() {
    let text = "# flamekeep 1\n# profile shop\n# type nanoseconds cpu\n# window 1000 2000\n# label version=1.4\n\
                `worker`t;shop`price 3 30\n# end\n";
    assert_eq!(dump(&read(text)), "cpu nanoseconds 3 30 version=1.4\nworker;price 30\n");
    check_refusal(text.replace(" 3 30", " 3 -30"), "", "line 6: the weight");
}
