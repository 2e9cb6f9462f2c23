//! The Firefox Profiler's JSON, in files that were written from its description.

use flamekeep_profile::{FrameKind, UnixMillis, Window};

use super::{check_refusal, fixture, fixture_text, frame_named, read, stacks_of, summaries};

const NEW_YEAR_MS: i64 = 1_767_225_600_000;

fn window(start: i64, end: i64) -> Option<Window> {
    Some(Window { start: UnixMillis(start), end: UnixMillis(end) }.moved_by(NEW_YEAR_MS))
}

#[test]
fn samply_s_samples_are_wall_time_and_their_deltas_cpu_time() {
    let parsed = read(fixture("samply.json"));
    assert_eq!(summaries(&parsed), ["cpu nanoseconds 3 4050000", "wall nanoseconds 6 12000000"]);
    let wanted = [
        "worker 2000000",
        "worker;shop!shop+0x1130;libc.so.6!libc.so.6+0xfa2ad 8000000",
        "worker;shop!shop+0x1130;shop!shop::Cart::total;shop!shop::Cart::price 2000000",
    ];
    assert_eq!(stacks_of(&parsed, "wall"), wanted);
    assert_eq!(parsed.profiles[0].window, window(10, 22));
    let source = frame_named(&parsed, "shop::Cart::price").source.as_ref().unwrap();
    assert_eq!((&*source.file, source.line, source.is_inlined), ("src/cart.cc", 8, true));
    assert!(parsed.warnings[0].contains("samply load"));
}

#[test]
fn only_a_shared_library_s_addresses_can_be_named_later() {
    let parsed = read(fixture("samply.json"));
    let address = frame_named(&parsed, "libc.so.6+0xfa2ad").nameable_address().unwrap();
    assert_eq!((&*address.build_id, address.offset, address.is_file_offset), ("4e5f6a7b", 0xfa2ad, false));
    assert_eq!(frame_named(&parsed, "shop+0x1130").nameable_address(), None);
}

#[test]
fn threads_may_share_their_tables() {
    let parsed = read(fixture("firefox-70.json"));
    let wanted = [
        "DOM Worker;libxul.so!XRE_Main;shop.example!js/cart.price 1000000",
        "GeckoMain;libxul.so!XRE_Main;Reflow 1000000",
        "GeckoMain;libxul.so!XRE_Main;shop.example!js/cart.price 2000000",
    ];
    assert_eq!((summaries(&parsed).len(), stacks_of(&parsed, "wall")), (1, wanted.map(String::from).into()));
    let source = frame_named(&parsed, "js/cart.price").source.as_ref().unwrap();
    assert_eq!((&*source.file, source.start_line, source.line), ("js/cart.js", 8, 9));
}

#[test]
fn a_file_that_was_not_processed_has_rows_and_other_processes() {
    let file = fixture_text("gecko.json");
    for parsed in [read(&file), read(format!(r#"{{"label": "", "profile": {file}}}"#))] {
        let wanted = [
            "GeckoMain;libxul.so!libxul.so+0x1010;Reflow 1000000",
            "GeckoMain;libxul.so!libxul.so+0x1010;shop.example!js/cart.price 1000000",
            "shop;[kernel]!vfs_read 1000000",
        ];
        assert_eq!(stacks_of(&parsed, "wall"), wanted);
        assert_eq!(stacks_of(&parsed, "cpu"), ["GeckoMain;libxul.so!libxul.so+0x1010;Reflow 700000"]);
        assert_eq!(parsed.profiles[0].window, window(5, 22));
        assert_eq!(frame_named(&parsed, "vfs_read").kind, FrameKind::Kernel);
    }
}

#[test]
fn weights_may_be_times_or_sizes_and_cycles_are_no_time() {
    let file = fixture_text("samply.json")
        .replace("µs", "variable CPU cycles")
        .replace("[1, 1, 3, 1]", "[1, 1, 2.5, 1]");
    let weighed = |kind: &str| summaries(&read(file.replace(r#": "samples""#, &format!(r#": "{kind}""#))));
    assert_eq!(weighed("tracing-ms"), ["wall nanoseconds 0 5500000"]);
    assert_eq!(weighed("bytes"), ["bytes bytes 0 6"]);
}

#[test]
fn a_damaged_file_is_refused_with_the_cause() {
    for (from, to, words) in [
        ("[1, 1, 3, 1]", "[1, -1, 3, 1]", "the difference of two profiles"),
        ("[1, 1, 3, 1]", "[1, 1, 3]", "4 samples but 3 weights"),
        ("[2, 3, 3, null]", "[2, 3, 4, null]", "refers to stack 4"),
        ("[null, 0, 1, 0]", "[2, 0, 1, 0]", "must not form a circle"),
        (r#""func": [0, 1, 2, 3]"#, r#""func": [0, 1, 2, 7]"#, "refers to function 7"),
        (r#""name": [0, 1, 2, 3]"#, r#""name": [0, 1, 2, 9]"#, "refers to string 9"),
        (r#""interval": 2.0,"#, "", "does not state the interval"),
        (r#": "samples""#, r#": "joules""#, "\"joules\" is not a type of weight"),
    ] {
        check_refusal(fixture_text("samply.json").replace(from, to), "", words);
    }
}
