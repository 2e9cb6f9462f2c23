use super::{line_of, program};
use crate::support::{
    COLLECTOR, Recording, Running, Scratch, as_user, assert_near, has_namespaces, run, source, succeeds,
};

const SHAPES: &str = "v8/shapes.js";
const SPLIT: &str = ";shapes.split;Cart.price;shapes.spin;";

/// Debian 12 has one that is too old, and then the set-up puts a newer one on the `PATH`.
fn node() -> String {
    let usual = program("node");
    let is_recent = succeeds(&[&usual, "-e", "process.exit(+(parseInt(process.versions.node) < 20))"]);
    if is_recent { usual } else { "node".into() }
}

/// `flags` are split at spaces.
fn record_in(scratch: &Scratch, flags: &str, case: &str, seconds: &str) -> Recording {
    scratch.shell(&format!("cp '{}' .", source(SHAPES)));
    let node = &node();
    let words = [&**node].into_iter().chain(flags.split_whitespace()).chain(["shapes.js", case, seconds]);
    scratch.record(&Vec::from_iter(words))
}

fn record(flags: &str, case: &str, seconds: &str) -> Recording {
    record_in(&Scratch::new(), flags, case, seconds)
}

macro_rules! require_node {
    () => {
        require!(bpf);
        require!(cfg!(target_arch = "x86_64"), "x86-64");
        require!(succeeds(&[&node(), "--version"]), "Node.js");
    };
}

/// Of the samples of a function, the share on the line that holds `text`.
fn share_on_line(recording: &Recording, name: &str, text: &str) -> f64 {
    let (frames, line) = (recording.frames_named(name), line_of(SHAPES, text));
    frames.iter().filter(|frame| frame.source.as_ref().unwrap().line == line).count() as f64
        / frames.len() as f64
}

/// Returns the share of `spin` that is inlined.
#[track_caller]
fn check_tier(flags: &str) -> f64 {
    let recording = record(flags, "tiers", "1.5");
    let expected = format!(";shapes.<module>;shapes.tiers;shapes.repeat{SPLIT}");
    recording.assert_within(";shapes.spin;", &expected, 0.98);
    assert!(recording.share_without_flaw(";shapes.", "[javascript]") > 0.95, "{recording:?}");
    let price = recording.frames_named("Cart.price")[0];
    let source = price.source.as_ref().unwrap();
    assert_eq!(
        (&*price.module, &*source.file, source.start_line),
        ("app", "shapes.js", line_of(SHAPES, "price(count)"))
    );
    assert_near("most", share_on_line(&recording, "Cart.price", "// three quarters"), 0.75, 0.12);
    assert_near("the rest", share_on_line(&recording, "Cart.price", "// one quarter"), 0.25, 0.12);
    assert!(share_on_line(&recording, "shapes.spin", "// the loop") > 0.9);
    let spins = recording.frames_named("shapes.spin");
    spins.iter().filter(|frame| frame.source.as_ref().unwrap().is_inlined).count() as f64 / spins.len() as f64
}

#[test]
fn interpreted_functions_have_their_names_files_and_lines() {
    require_node!();
    assert_eq!(check_tier("--max-lazy --no-opt --no-maglev --no-sparkplug"), 0.0);
}

#[test]
fn so_have_those_of_baseline_code() {
    require_node!();
    assert_eq!(check_tier("--no-opt --no-maglev --always-sparkplug"), 0.0);
}

/// Where Node is built without Maglev, this is baseline code again.
#[test]
fn so_have_those_of_maglev() {
    require_node!();
    let flags = "--no-turbofan --maglev";
    if run(std::process::Command::new(node()).arg("--version")).stdout.starts_with(b"v24.") {
        // Its Maglev keeps no positions, so what it has inlined counts as the caller's own time.
        record(flags, "tiers", "1").assert_within(";shapes.repeat;", ";shapes.repeat;shapes.split;", 0.9);
    } else {
        check_tier(flags);
    }
}

#[test]
fn so_have_those_that_turbofan_has_inlined() {
    require_node!();
    assert!(check_tier("--no-concurrent-recompilation") > 0.5);
}

#[test]
fn a_stack_starts_with_a_module_of_nodes_own_or_with_what_a_promise_resumed() {
    require_node!();
    let recording = record("", "promises", "0.5");
    recording.assert_within(";shapes.spin;", &format!(";shapes.promises{SPLIT}"), 0.98);
    let mut resumed = recording.stacks.iter().filter(|it| it.path.contains(SPLIT));
    assert!(resumed.all(|stack| stack.frames[1].source.is_some()), "{recording:?}");

    let recording = record("", "tiers", "0.3");
    let first = &recording.stacks.iter().find(|it| it.path.contains(SPLIT)).unwrap().frames[1];
    assert_eq!(
        [&*first.name, &*first.module, &*first.source.as_ref().unwrap().file],
        ["internal/main/run_main_module.<module>", "node", "node:internal/main/run_main_module"]
    );
}

#[test]
fn anonymous_functions_are_told_apart_by_where_they_are() {
    require_node!();
    let recording = record("", "anonymous", "0.7");
    for line in [1, 2] {
        recording.assert_within(
            SPLIT,
            &format!(";anonymous.both;anonymous.<anonymous:+{line}>{SPLIT}"),
            0.25,
        );
    }
}

#[test]
fn each_way_to_declare_a_function_gives_it_a_name() {
    require_node!();
    let scratch = Scratch::new();
    scratch.shell(&format!("cp '{}' .", source("v8/forms.mjs")));
    let recording = scratch.record(&[&node(), "forms.mjs"]);
    let expected = [
        "forms.<module>",
        "forms.start",
        "forms.arrow",
        "<builtin>.next",
        "forms.numbers",
        "Shop.open",
        "forms.Shop",
        "Base.constructor",
        "Base.#secret",
        "Base.get total",
        "Base.handler",
        "Base.handler.inner",
        "Legacy.price",
        "forms.method",
        "<eval>.<anonymous:1>",
        "forms.spin",
    ];
    recording.assert_within(";forms.spin;", &format!(";{};", expected.join(";")), 0.95);
}

#[test]
fn builtins_and_native_code_stand_between_caller_and_callback() {
    require_node!();
    let recording = record("", "builtins", "1.5");
    recording.assert_within(";builtins.compare;", ";builtins.each;<builtin>.sort;builtins.compare;", 0.95);
    recording.assert_within(";<regexp>;", ";builtins.each;", 0.95);
    recording.assert_within(";builtins.revive;", "Internalize", 0.95);
    recording.assert_within(";builtins.revive;", ";builtins.each;v8::internal::Builtin_", 0.95);
    let mut named = recording.stacks.iter().filter(|stack| stack.path.contains(";builtins.each;"));
    assert!(
        named.all(|it| !it.path.contains("::Execution::") && !it.path.contains(";Builtins_")),
        "{recording:?}"
    );
}

#[test]
fn a_sample_in_the_kernel_has_its_functions() {
    require_node!();
    require!(root);
    let recording = record("", "kernel", "1");
    recording.assert_within(";vfs_read;", ";shapes.kernel;fs.readSync;", 0.9);
}

#[test]
fn an_addon_needs_no_frame_pointers() {
    require_node!();
    let scratch = Scratch::new();
    scratch.shell(&format!(
        "cc -O2 -fomit-frame-pointer -shared -fPIC -o addon.node '{}'",
        source("v8/addon.c")
    ));
    let recording = record_in(&scratch, "", "addon", "1");
    for part in [";grind;", SPLIT] {
        recording.assert_within(part, ";shapes.addon;shapes.repeat;addon.outer;", 0.98);
    }
    recording.assert_within(SPLIT, ";crunch;napi_call_function;", 0.98);
}

#[test]
fn each_worker_thread_has_its_own_functions_and_names_need_not_be_ascii() {
    require_node!();
    let recording = record("", "workers", "1.5");
    for start in [";shapes.tiers", ";shapes.unicode;shapes.größe_价格"] {
        recording.assert_within(SPLIT, &format!(";shapes.<module>{start};shapes.repeat{SPLIT}"), 0.15);
    }
    assert!(recording.share_without_flaw(";shapes.", "[javascript]") > 0.95, "{recording:?}");
}

#[test]
fn collection_and_compilation_are_marked() {
    require_node!();
    let recording = record("--expose-gc", "collect", "1");
    recording.assert_within(";collect.churn;", ";[gc];v8::internal::Heap::CollectGarbage", 0.1);
    recording.assert_within(";collect.churn;", ";[compile];", 0.1);
}

#[test]
fn a_deep_stack_is_whole_or_says_that_it_is_not() {
    require_node!();
    let expected =
        format!(";shapes.<module>;shapes.deep{};shapes.repeat{SPLIT}", ";shapes.descend".repeat(2001));
    record("", "deep", "0.4").assert_within(";shapes.spin;", &expected, 0.95);
    record("", "tooDeep", "0.4").assert_within(";shapes.spin;", ";[truncated];shapes.descend;", 0.99);
}

#[test]
fn a_function_never_gets_the_name_of_another_that_had_its_address() {
    require_node!();
    for flags in ["", "--compact-on-every-full-gc --stress-flush-code"] {
        let recording = record(&format!("--expose-gc --no-compilation-cache {flags}"), "reuse", "1.2");
        for (caller, own, other) in [(";shapes.asRed;", "red", "tan"), (";shapes.asTan;", "tan", "red")] {
            recording.assert_within(caller, &format!(";{own}.{own};shapes.spin;"), 0.02);
            let mut stacks = recording.stacks.iter().filter(|stack| stack.path.contains(caller));
            let is_right =
                |path: &str| !path.contains(&format!(";{other}.")) && !path.contains(&format!(".{other};"));
            assert!(stacks.all(|stack| is_right(&stack.path)), "{recording:?}");
        }
    }
}

#[test]
fn names_outlast_moves_and_deoptimisation() {
    require_node!();
    let recording =
        record("--deopt-every-n-times=3000 --stress-compaction --gc-interval=200", "deoptimise", "1.5");
    let expected = ";shapes.deoptimise;shapes.repeat;deoptimise.reshape;shapes.total;shapes.spin;";
    recording.assert_within(";shapes.spin;", expected, 0.95);
    // Everything moves all the time here, so a function is unnamed until it has once stayed put for a read.
    assert!(recording.share_without_flaw(";shapes.repeat;", "[javascript]") > 0.8, "{recording:?}");
}

#[test]
fn a_process_that_was_already_running_is_read() {
    require_node!();
    let scratch = Scratch::new();
    scratch.shell(&format!("cp '{}' .", source(SHAPES)));
    let mut process = Running::ready(scratch.command(node()).args(["shapes.js", "waiting", "0.7"]));
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", process.0.id())));
    assert!(process.finish().success() && collector.finish().success());
    let recording = scratch.recording();
    recording.assert_within(";shapes.spin;", &format!(";waiting.resume;shapes.repeat{SPLIT}"), 0.95);
    assert!(recording.share_without_flaw("", "[jit]") > 0.99, "{recording:?}");
}

#[test]
fn an_applications_package_is_found_in_its_container() {
    require_node!();
    require!(has_namespaces(), "namespaces");
    let scratch = Scratch::new();
    let install = r#"mount -t tmpfs none v1; mkdir v1/src; echo '{"name": "shop"}' > v1/package.json"#;
    let script =
        format!("{install}; cp '{}' v1/src; exec {} v1/src/shapes.js tiers 0.5", source(SHAPES), node());
    scratch.shell("mkdir v1");
    let recording =
        scratch.record(&["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", &script]);
    let spin = recording.frames_named("src/shapes.spin")[0];
    assert_eq!((&*spin.module, &*spin.source.as_ref().unwrap().file), ("shop", "src/shapes.js"));
}

#[test]
fn without_bpf_the_perf_map_gives_the_names() {
    require_node!();
    let scratch = Scratch::new();
    scratch.shell(&format!("cp '{COLLECTOR}' '{}' . && mkdir -m 777 own", source(SHAPES)));
    let command = format!("{} --perf-basic-prof --no-turbo-inlining ../shapes.js tiers 0.7", node());
    std::fs::write(scratch.path("own/run"), format!("cd own; echo $$ > pid; exec {command}")).unwrap();
    let profile = "./flamekeep-collector --event cpu-clock -o own/out -- sh own/run";
    let log = String::from_utf8(run(&mut as_user(&scratch, 61_017, "+perfmon", profile)).stderr).unwrap();
    scratch.shell("rm /tmp/perf-$(cat own/pid).map");
    assert_eq!(log.matches("JavaScript functions have no names: BPF cannot be used").count(), 1, "{log}");
    let recording = Recording::of(&std::fs::read(scratch.path("own/out")).unwrap());
    recording.assert_within(";spin ", ";Builtins_JSEntry;", 0.9);
}

#[test]
fn an_unknown_version_is_reported() {
    require!(bpf);
    let scratch = Scratch::new();
    let future =
        "int v8dbg_SmiTag, _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;";
    let build = format!("cc -O2 -pthread -rdynamic -o node future.c '{}'", source("waiting.c"));
    scratch.shell(&format!("echo '{future}' > future.c; {build}"));
    let process = Running::ready(scratch.command(scratch.path("node")).arg("0"));
    let doctor =
        scratch.collector(&format!("doctor --output none --pid {}", process.0.id())).output().unwrap();
    let report = String::from_utf8(doctor.stdout).unwrap();
    assert!(report.contains("only Node 20, ") && report.contains("node has V8 99.1"), "{report}");
}
