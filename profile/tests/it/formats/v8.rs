//! What Node.js and Chrome write. The totals of the recorded files are those that DevTools gives.

use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::{FrameKind, Limits};

use super::{
    check_refusal, fixture, fixture_text, frame_named, read, read_with, self_weight, stacks_of, summaries,
};

/// One function below the root, and the rest of a file.
fn profile(call_frame: &str, rest: &str) -> String {
    format!(
        r#"{{"nodes": [{{"id": 1, "callFrame": {{"functionName": "(root)"}}, "children": [2, 3]}},
            {{"id": 2, "callFrame": {call_frame}, "hitCount": 3}},
            {{"id": 3, "callFrame": {{"functionName": "(idle)"}}, "hitCount": 1}}],
            "startTime": 5000, "endTime": 13000 {rest}}}"#
    )
}

fn timed(rest: &str) -> String {
    profile(r#"{"functionName": "price", "url": "cart.js"}"#, rest)
}

#[test]
fn a_cpu_profile_is_wall_time_and_without_idle_samples_cpu_time() {
    let parsed = read(fixture("node.cpuprofile"));
    assert_eq!(summaries(&parsed), ["cpu nanoseconds 49 111575000", "wall nanoseconds 98 171452515"]);
    assert_eq!(self_weight(&parsed, "wall", "[idle]"), 171_452_515 - 111_575_000);
    assert_eq!(parsed.profiles[0].window.unwrap().duration_ms(), 172);
    let timer =
        "node!internal/timers.processTimers;node!internal/timers.listOnTimeout;app!cart.<anonymous:4>";
    let stacks = stacks_of(&parsed, "cpu");
    for stack in [format!("{timer};app!cart.price 54748000"), format!("{timer};qs!lib/parse.parse 4421000")] {
        assert!(stacks.contains(&stack), "{stacks:#?}");
    }
    let source = frame_named(&parsed, "cart.price").source.as_ref().unwrap();
    assert_eq!((&*source.file, source.start_line), ("cart.js", 2));
    assert_eq!(frame_named(&parsed, "[gc]").kind, FrameKind::Marker);
}

#[test]
fn functions_are_named_as_the_collector_names_them() {
    for (name, url, line, wanted) in [
        ("exports.parse", "file:///srv/node_modules/@a/qs/lib/parse.js", 4, "@a/qs!lib/parse.parse"),
        ("Cart.price", "/srv/release-7/cart.mjs", 4, "app!Cart.price"),
        ("", "file:///srv/cart.js", 0, "app!cart.<module>"),
        ("", "node:internal/timers", 4, "node!internal/timers.<anonymous:5>"),
        ("parse", r"C:\\shop\\node_modules\\qs\\index.js", 4, "qs!index.parse"),
        (
            "price",
            "https://shop.example:8443/js/my%20cart.js?v=3#top",
            4,
            "shop.example:8443!js/my cart.price",
        ),
        ("price", "webpack-internal:///src/cart.ts", 4, "app!src/cart.price"),
        ("price", "data:text/javascript,fetch('https://a/b')", 4, "app!<eval>.price"),
        ("price", "", 4, "app!<eval>.price"),
        ("sort", "", -1, "v8!<builtin>.sort"),
        ("RegExp: ^secret$", "", -1, "v8!<regexp>"),
        ("(BYTECODE_COMPILER)", "", -1, "[compile]"),
    ] {
        let call_frame = format!(
            r#"{{"functionName": "{name}", "url": "{url}", "lineNumber": {line}, "columnNumber": 0}}"#
        );
        assert_eq!(stacks_of(&read(profile(&call_frame, "")), "cpu"), [format!("{wanted} 6000000")]);
    }
}

#[test]
fn a_sample_lasts_until_the_next_in_time() {
    let parsed = read(timed(r#", "samples": [2, 2, 3, 2], "timeDeltas": [100, 1000, -400, 600.5]"#));
    // At 100, 700 (idle), 1100 and 1300.5, of which the last lasts as long as the mean.
    assert_eq!(stacks_of(&parsed, "wall"), ["[idle] 400000", "app!cart.price 1200666"]);
}

#[test]
fn samples_with_no_times_share_the_length() {
    assert_eq!(summaries(&read(timed(""))), ["cpu nanoseconds 3 6000000", "wall nanoseconds 4 8000000"]);
    assert_eq!(
        summaries(&read_with(timed(r#", "samples": [2, 3]"#), "type=cpu")),
        ["cpu nanoseconds 1 4000000"]
    );
}

#[test]
fn the_older_form_is_nested() {
    let parsed = read(
        r#"{"head": {"functionName": "(root)", "url": "", "lineNumber": 0, "id": 1, "children": [
            {"children": [], "functionName": "", "url": "/srv/cart.js", "lineNumber": 8, "id": 2}]},
            "startTime": 17, "endTime": 17, "samples": [2, 2], "timestamps": [17000100, 17001100]}"#,
    );
    assert_eq!(stacks_of(&parsed, "cpu"), ["app!cart.<anonymous:8> 2000000"]);
}

#[test]
fn a_trace_s_chunks_are_joined_in_time_for_each_thread() {
    let trace = fixture_text("chrome-trace.json");
    let wanted = [
        "[idle] 400000",
        "shop.example!index.<anonymous:12> 80000",
        "shop.example!js/cart.price 300000",
        "shop.example!js/cart.price;qs!lib/parse.parse 100000",
    ];
    assert_eq!(stacks_of(&read(&trace), "wall"), wanted);
    let events = &trace[trace.find('[').unwrap()..=trace.rfind(']').unwrap()];
    assert_eq!(stacks_of(&read(events), "wall"), wanted);
}

#[test]
fn what_a_trace_has_lost_is_reported() {
    let trace = fixture_text("chrome-trace.json");
    let parsed = read(trace.replace(r#""id": 3, "#, r#""id": 9, "#));
    assert_eq!(
        stacks_of(&parsed, "cpu")[..2],
        ["[truncated] 300000", "[truncated];qs!lib/parse.parse 100000"]
    );
    assert!(parsed.warnings[0].contains("count as [truncated]"));
    let parsed = read(trace.replace(r#""0x1", "name": "Profile","#, r#""0x1", "name": "Other","#));
    assert_eq!(summaries(&parsed)[0], "cpu nanoseconds 2 80000");
    assert!(parsed.warnings[0].starts_with("4 samples were left out"));
}

#[test]
fn a_heap_profile_is_a_snapshot_of_bytes() {
    let parsed = read(fixture("node.heapprofile"));
    assert_eq!(summaries(&parsed), ["inuse_space bytes 0 9751432"]);
    assert_eq!(self_weight(&parsed, "inuse_space", "lib/parse.parse"), 9_220_296);
    assert_eq!(parsed.profiles[0].quality.snapshots, 1);
}

#[test]
fn nesting_is_bounded_only_by_the_depth_of_a_stack() {
    let nested = |depth: usize| {
        let node = r#"{"callFrame": {"functionName": "sort"}, "selfSize": 8, "children": ["#;
        format!(r#"{{"head": {}{}}}"#, node.repeat(depth), "]}".repeat(depth))
    };
    let depth = Limits::default().depth;
    assert_eq!(summaries(&read(nested(depth))), [format!("inuse_space bytes 0 {}", 8 * depth)]);
    check_refusal(nested(depth + 1), "", "a stack has at most 16384 frames");
}

#[test]
fn a_damaged_profile_is_refused_with_the_cause() {
    let whole = fixture_text("node.cpuprofile");
    check_refusal(&whole[..whole.len() - 9], "", "the JSON is truncated or damaged: EOF");
    check_refusal(timed(r#", "samples": [2, 2, 2], "timeDeltas": [1, 1]"#), "", "3 samples but 2 times");
    check_refusal(timed("").replace("[2, 3]", "[1, 2]"), "", "must not form a circle");
    check_refusal(r#"{"head": {"selfSize": -8}}"#, "", "a weight is negative");
    check_refusal(r#"{"head": {"selfSize": "8"}}"#, "", "expected f64, in the value at byte 22");
    check_refusal(r#"{"head": 8}"#, "", "it has no call tree");
}

#[test]
fn memory_is_counted_for_what_is_kept() {
    let limits = Limits { decompressed_bytes: 100_000, ..Limits::default() };
    let read = |json: String| formats::read(json.as_bytes(), &ReadOptions::default(), &limits);
    let empty = ["{}"; 30_000].join(",");
    for json in [
        format!(r#"{{"nodes": [{empty}], "startTime": 0}}"#),
        format!(r#"{{"head": {{"children": [{empty}]}}}}"#),
        format!(r#"[{}]"#, [r#"{"name":"ProfileChunk"}"#; 4000].join(",")),
        format!(r#"{{"threads": [{empty}]}}"#),
    ] {
        let error = read(json).unwrap_err();
        assert!(error.is_too_large() && error.to_string().contains("once decoded"), "{error}");
    }
    assert!(read(timed(&format!(r#", "other": [{empty}]"#))).is_ok());
}
