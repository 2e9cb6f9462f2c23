//! Frames get the right names, wherever the symbols are and whatever has become of the file.

use std::collections::BTreeSet;

use flamekeep_profile::FrameKind;

use crate::support::{Running, Scratch, assert_near, has_namespaces, source, succeeds};

const SPLIT_OFF_SYMBOLS: &str = "objcopy --only-keep-debug split split.debug; strip split";

#[test]
fn a_stripped_function_is_one_frame_with_its_start_and_build_id() {
    require!(perf events);
    let scratch = Scratch::with("split");
    let start = u64::from_str_radix(&scratch.shell("nm split | grep ' sixty'")[..16], 16).unwrap();
    let build_id = scratch.shell("readelf -n split | sed -n 's/.*Build ID: //p'");
    scratch.shell("strip split");
    let recording = scratch.record(&["./split", "600"]);

    let name = format!("split+{start:#x}");
    assert_near("its share", recording.share(&format!(";{name};")), 0.6, 0.1);
    let frames = recording.stacks.iter().flat_map(|stack| &stack.frames);
    let frames: BTreeSet<_> = frames.filter(|frame| *frame.name == name).collect();
    let [frame] = Vec::from_iter(frames)[..] else { panic!("{recording:?}") };
    assert_eq!(
        (frame.kind, &*frame.address.as_ref().unwrap().build_id),
        (FrameKind::Unnamed, build_id.trim())
    );
    assert!(recording.quality().unnamed_weight > recording.amount("").weight / 2);
    assert_eq!(recording.sections[0].labels["version"], build_id[..12]);
}

#[test]
fn a_debug_link_is_followed_but_not_to_another_build() {
    require!(perf events);
    let scratch = Scratch::with("split");
    scratch.shell(&format!("{SPLIT_OFF_SYMBOLS}; objcopy --add-gnu-debuglink=split.debug split; mkdir .debug; mv split.debug .debug"));
    scratch.record(&["./split", "300"]).assert_share(";main;sixty;", 0.4);

    scratch.shell(&format!("cc -O1 -pthread -Wl,--build-id -o .debug/split.debug '{}'", source("split.c")));
    assert_eq!(scratch.record(&["./split", "300"]).share(";sixty;"), 0.0);
}

#[test]
fn mini_debug_info_is_read() {
    require!(perf events);
    require!(succeeds(&["xz", "--version"]), "xz");
    let scratch = Scratch::with("split");
    scratch.shell(&format!(
        "{SPLIT_OFF_SYMBOLS}; xz split.debug; objcopy --add-section .gnu_debugdata=split.debug.xz split"
    ));
    scratch.record(&["./split", "300"]).assert_share(";main;sixty;", 0.4);
}

#[test]
fn a_binary_and_its_debug_file_are_found_in_another_mount_namespace() {
    require!(has_namespaces(), "the right to make namespaces");
    let scratch = Scratch::with("split");
    scratch.shell(&format!("{SPLIT_OFF_SYMBOLS}; mkdir private"));
    let script = r#"mount -t tmpfs none private; mkdir private/upper private/work; cp split private/app
        mount -t overlay none -o lowerdir=/usr/lib,upperdir=private/upper,workdir=private/work /usr/lib
        id=$(readelf -n split | sed -n 's/.*Build ID: \(..\)/\1\//p')
        install -D split.debug /usr/lib/debug/.build-id/$id.debug
        private/app 600; sleep 2"#;
    let recording = scratch.record(&["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script]);
    recording.assert_share(";main;sixty;", 0.4);
}

#[test]
fn a_binary_that_a_deploy_has_replaced_keeps_its_own_names() {
    require!(perf events);
    let scratch = Scratch::with("waiting");
    let mut old = Running::ready(scratch.command(scratch.path("waiting")).arg("200"));
    scratch.shell(&format!("rm waiting; cc -O2 -pthread -o waiting '{}'", source("split.c")));
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", old.0.id())));
    old.finish();
    collector.finish();
    scratch.recording().assert_share(";main;in_first_thread;", 0.2);
}

#[test]
fn a_binary_overwritten_in_place_does_not_lend_its_names_to_the_next() {
    require!(perf events);
    let scratch = Scratch::with("split");
    scratch.shell(&format!("cc -O2 -o awkward '{}'", source("awkward.c")));
    let recording =
        scratch.record(&["sh", "-ec", "./split 300; sleep 3; cat awkward > split; ./split realigned 300"]);
    recording.assert_share(";main;sixty;", 0.2);
    recording.assert_share(";main;realigned;bottom;", 0.4);
}

#[test]
fn processes_that_live_fifty_milliseconds_are_named_and_charged() {
    require!(perf events);
    let recording = Scratch::with("split").record(&["sh", "-c", "for run in $(seq 30); do ./split 50; done"]);
    let named: f64 = [";main;sixty;", ";second_thread;thirty;", ";main;ten;"]
        .map(|part| recording.share(part))
        .iter()
        .sum();
    assert!(named > 0.9, "{named} of {recording:?}");
    assert_near("the charged time", recording.quality().charged_ns as f64 / 1.5e9, 1.05, 0.1);
}

fn check_jit(wrapper: &[&str]) {
    let recording = Scratch::with("jit").record(&[wrapper, &["./jit"]].concat());
    for name in ["first", "second"] {
        assert_near(name, recording.share(&format!(";main;run;{name};")), 0.5, 0.12);
    }
}

#[test]
fn a_perf_map_is_followed_as_it_reuses_an_address() {
    require!(perf events);
    check_jit(&[]);
}

#[test]
fn a_function_keeps_its_name_however_many_follow_it_in_a_perf_map() {
    require!(perf events);
    let recording = Scratch::with("jit").record(&["./jit", "large"]);
    // How long writing the map takes depends on the machine.
    recording.assert_share(";main;run;first;", 0.9 * recording.share(";main;run;").max(0.3));
}

#[test]
fn a_fork_has_the_names_that_its_parent_gave_before_it() {
    require!(perf events);
    let scratch = Scratch::with("jit");
    scratch.record(&["./jit", "fork"]).assert_share(";main;run;first;", 0.9);

    let mut parent = Running::ready(scratch.command(scratch.path("jit")).arg("waiting-fork"));
    let child = parent.line();
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {child}")));
    parent.finish();
    collector.finish();
    scratch.recording().assert_share(";main;run;first;", 0.9);
}

#[test]
fn a_perf_map_is_found_inside_a_container() {
    require!(has_namespaces(), "the right to make namespaces");
    check_jit(&["unshare", "--mount", "--pid", "--fork", "sh", "-ec", "mount -t tmpfs none /tmp; exec $0"]);
}
