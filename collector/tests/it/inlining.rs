//! Inlined calls are frames, with their lines. To try another release of Go, put it first on the `PATH`.

use std::collections::BTreeSet;
use std::fs;

use flamekeep_profile::Frame;

use crate::annotation::{shares, upload_symbols};
use crate::stacks::assert_whole;
use crate::support::{Recording, Scratch, Server, line_of, run, source, succeeds};

const C_PATH: &str = ";main;recur;outer;middle;inner;work;spin;";
const GO_PATH: &str = ";main.main;main.outer;main.middle;main.large;";

fn with_c() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("cc -O2 -g -Wl,--build-id -o inlined '{}'", source("inlined.c")));
    scratch
}

fn with_go(options: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("go build {options} -o inlined '{}'", source("inlined.go")));
    scratch
}

fn frames<'a>(recording: &'a Recording, name: &str) -> BTreeSet<&'a Frame> {
    recording.stacks.iter().flat_map(|stack| &stack.frames).filter(|frame| *frame.name == *name).collect()
}

/// That the function has a frame at the line that holds `call`, and starts at the one with `start`.
#[track_caller]
fn check_call(recording: &Recording, program: &str, name: &str, [start, call]: [&str; 2], is_inlined: bool) {
    let expected = (&*source(program), line_of(program, call), line_of(program, start), is_inlined);
    let sources = frames(recording, name).into_iter().filter_map(|frame| frame.source.as_ref());
    let found = Vec::from_iter(sources.map(|it| (&*it.file, it.line, it.start_line, it.is_inlined)));
    assert!(found.contains(&expected), "{found:?} lack {expected:?}");
}

#[track_caller]
fn check_c(scratch: &Scratch) {
    let recording = scratch.record(&["./inlined", "300"]);
    assert_whole(&recording);
    recording.assert_share(C_PATH, 0.9);
    check_call(&recording, "inlined.c", "outer", ["void outer(", "outer calls middle"], false);
    check_call(&recording, "inlined.c", "middle", ["void middle(", "middle calls inner"], true);
    check_call(&recording, "inlined.c", "inner", ["void inner(", "inner calls work"], true);
    check_call(&recording, "spin.h", "spin", ["void spin(", "volatile int step"], true);
}

#[test]
fn dwarf_is_read_from_a_binary_and_from_its_debug_file_compressed_or_not() {
    require!(perf events);
    let scratch = with_c();
    check_c(&scratch);
    scratch.shell("mv inlined built");
    for (packing, stripping) in [("none", "debug"), ("zlib", "all"), ("zlib-gnu", "all"), ("zstd", "all")] {
        // Before binutils 2.40 there is no zstd.
        if packing == "zstd" && !scratch.shell("objcopy --help").contains("zstd") {
            continue;
        }
        println!("{packing}");
        scratch.shell(&format!(
            "objcopy --only-keep-debug --compress-debug-sections={packing} built it.debug
             objcopy --strip-{stripping} --add-gnu-debuglink=it.debug built inlined"
        ));
        check_c(&scratch);
    }
}

#[test]
fn names_that_dwz_has_moved_to_a_shared_file_are_found_and_never_guessed() {
    require!(perf events);
    require!(succeeds(&["dwz", "--version"]), "dwz");
    let scratch = with_c();
    scratch.shell(r#"cp inlined other; dwz -m shared.debug -M "$PWD/shared.debug" inlined other"#);
    check_c(&scratch);
    scratch.shell("cp other shared.debug");
    scratch.record(&["./inlined", "300"]).assert_share(";main;recur;outer;work;", 0.9);
}

#[test]
fn a_recursion_that_inlined_calls_make_too_deep_loses_its_outer_frames_only() {
    require!(perf events);
    // The recording is read with a server's limits.
    let recording = with_c().record(&["./inlined", "100", "3000"]);
    recording.assert_share(";recur;first;second;third;fourth;fifth;sixth;seventh;recur;outer;middle;", 0.7);
    assert!(recording.quality().truncated_weight >= recording.amount(";outer;").weight);
    recording.assert_share(";inlined;[truncated];", 0.7);
}

#[test]
fn debug_information_that_is_too_large_leaves_plain_frames_and_is_reported() {
    require!(perf events);
    let scratch = with_c();
    scratch.shell(
        "truncate -s 65M zeros; objcopy --update-section .debug_str=zeros inlined
         objcopy --compress-debug-sections=zlib inlined",
    );
    let log = run(&mut scratch.collector("--output out -- ./inlined 300")).stderr;
    scratch.recording().assert_share(";main;recur;outer;work;", 0.9);
    let log = String::from_utf8_lossy(&log);
    assert!(
        log.contains("Frames in inlined lack lines and inlined calls: its debug information is too"),
        "{log}"
    );
}

#[test]
fn an_inlined_function_has_hot_lines_and_the_one_that_holds_it_its_instructions() {
    require!(perf events);
    let (scratch, server) = (with_c(), Server::start());
    run(&mut scratch.collector(&format!("--server {} --service shop -- ./inlined 500", server.url)));
    let annotate = |name: &str| server.get(&format!("annotate?service=shop&function={name}&to=now%2B1m"));
    let (spin, hot) = (annotate("spin"), line_of("spin.h", "volatile int step"));
    let is_hot = |line: &serde_json::Value| line["line"] == hot && line["weight"].as_u64() > Some(0);
    assert!(spin["lines"].as_array().unwrap().iter().any(is_hot), "{spin}");

    upload_symbols(&scratch, &server, &["inlined"]);
    let work = annotate("work");
    assert!(shares(&work, "instructions").map(|(_, share)| share).sum::<f64>() > 0.99, "{work}");
    assert!(shares(&work, "lines").any(|(line, share)| line["line"] == hot && share > 0.8), "{work}");
}

#[test]
fn rusts_inlined_functions_have_their_full_names() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(&format!("rustc -O -g -o inlined '{}'", source("inlined.rs")));
    let recording = scratch.record(&["./inlined"]);
    assert_whole(&recording);
    let path =
        ";inlined::checkout;inlined::orders::Cart::price;core::iter::traits::iterator::Iterator::fold;";
    recording.assert_share(path, 0.8);
    check_call(&recording, "inlined.rs", "inlined::checkout", ["fn checkout", "checkout calls price"], false);
    check_call(&recording, "inlined.rs", "inlined::orders::Cart::price", ["fn price", ".fold("], true);
}

#[test]
fn a_stripped_go_program_has_the_frames_of_gos_own_profile() {
    require!(perf events);
    require!(succeeds(&["go", "list", "-pgo=off", "runtime"]), "Go 1.20 or later");
    let scratch = with_go("-ldflags='-s -w'");
    let recording = scratch.record(&["./inlined", "1000", "own.pprof"]);
    recording.assert_share(GO_PATH, 0.8);
    recording.assert_share(";main.large;main.scramble;", 0.3);
    check_call(&recording, "inlined.go", "main.outer", ["func outer(", "outer calls middle"], false);
    check_call(&recording, "inlined.go", "main.middle", ["func middle(", "middle calls large"], true);

    let own = scratch.shell("go tool pprof -raw own.pprof");
    for name in ["main.outer", "main.middle", "main.large", "main.scramble"] {
        let is_in_own = |frame: &&Frame| {
            let source = frame.source.as_ref().unwrap();
            let (place, start) =
                (format!(" {name} {}:{}", source.file, source.line), format!(" s={}", source.start_line));
            own.lines().any(|line| line.contains(&place) && line.contains(&start))
        };
        assert!(frames(&recording, name).iter().any(is_in_own), "{name} in {own}");
    }
}

#[test]
fn the_go_compiler_inlines_the_hot_call_of_an_exported_profile() {
    require!(perf events);
    require!(succeeds(&["go", "list", "-pgo=off", "runtime"]), "Go 1.20 or later");
    let (scratch, server) = (with_go("-ldflags='-s -w'"), Server::start());
    run(&mut scratch.collector(&format!("--server {} --service shop -- ./inlined 1000", server.url)));
    let url = format!("{}/api/v1/flamegraph?service=shop&format=pprof&to=now%2B1m", server.url);
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let profile = agent.get(url).call().unwrap().body_mut().read_to_vec().unwrap();
    fs::write(scratch.path("shop.pgo"), profile).unwrap();

    let decisions = |profile: &str| {
        scratch
            .shell(&format!("go build -pgo={profile} -gcflags=-m -o rebuilt '{}' 2>&1", source("inlined.go")))
    };
    let site = format!("inlined.go:{}:", line_of("inlined.go", "middle calls large"));
    let inlines_the_call = |text: &str| {
        text.lines().any(|line| line.contains(&site) && line.ends_with("inlining call to large"))
    };
    assert!(!inlines_the_call(&decisions("off")));
    let guided = decisions("shop.pgo");
    assert!(inlines_the_call(&guided), "{guided}");
}
