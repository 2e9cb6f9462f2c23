use super::{line_of, program, record_running};
use crate::support::{
    COLLECTOR, Recording, Running, Scratch, TestCgroup, as_user, assert_near, has_namespaces, run, source,
    wait_until,
};

const SHAPES: &str = "python/shapes.py";

fn record(case: &str, seconds: &str) -> Recording {
    Scratch::new().record(&[&program("python3"), &source(SHAPES), case, seconds])
}

/// Code objects know their class from 3.11 on.
fn price() -> &'static str {
    let is_recent = run(std::process::Command::new(program("python3"))
        .args(["-c", "import sys; print(sys.version_info >= (3, 11), end='')"]));
    if is_recent.stdout == b"True" { "shapes.Cart.price" } else { "shapes.price" }
}

fn split() -> String {
    format!(";shapes.split;shapes.repeat;{};shapes.spin;", price())
}

#[test]
fn functions_have_their_names_files_and_lines_and_no_native_frame_between() {
    require!(bpf);
    let recording = record("split", "2");
    recording.assert_within(";shapes.spin;", &format!(";shapes.<module>{}", split()), 0.99);
    assert!(recording.share_without_flaw(";shapes.", "[python]") > 0.95, "{recording:?}");
    let busy = recording.stacks.iter().filter(|stack| stack.path.contains(&split()));
    assert!(busy.into_iter().all(|stack| &*stack.frames[1].name == "shapes.<module>"), "{recording:?}");

    let frames = recording.frames_named(price());
    let source = frames[0].source.as_ref().unwrap();
    let declared = ("shapes", "shapes.py", line_of(SHAPES, "def price"));
    assert_eq!((&*frames[0].module, &*source.file, source.start_line), declared);
    for (text, share) in [("# three quarters", 0.75), ("# one quarter", 0.25)] {
        let line = line_of(SHAPES, text);
        let on_line = frames.iter().filter(|frame| frame.source.as_ref().unwrap().line == line).count();
        assert_near(text, on_line as f64 / frames.len() as f64, share, 0.1);
    }
}

#[test]
fn each_thread_has_its_own_frames_whichever_holds_the_lock() {
    require!(bpf);
    let recording = record("threads", "0.7");
    recording.assert_within(";shapes.spin;", &format!("run{}", split()), 0.99);
    recording.assert_within(";deflate;", "run;shapes.compress;shapes.repeat;", 1.0);
}

#[test]
fn generators_and_coroutines_are_under_what_resumed_them() {
    require!(bpf);
    let recording = record("generators", "0.5");
    recording.assert_within(";shapes.numbers;", "<lambda>;shapes.numbers;", 0.99);
    recording.assert_within(";shapes.fetch;", "run_forever;", 0.99);
    recording.assert_within(";shapes.fetch;", ";shapes.handle;shapes.fetch;", 0.99);
}

#[test]
fn a_library_that_calls_back_stands_between_the_two_functions() {
    require!(bpf);
    let recording = record("callback", "0.7");
    let called_back = recording.stacks.iter().filter(|stack| stack.path.contains(";shapes.compare;"));
    let in_order = called_back.filter(|stack| {
        let at = |name: &str| stack.frames.iter().position(|frame| frame.name.contains(name));
        let places = ["shapes.callback", "<lambda>", "ffi", "qsort", "shapes.compare"].map(at);
        places[0].is_some() && places.is_sorted()
    });
    let (samples, all) =
        (in_order.map(|it| it.amount.samples).sum::<u128>(), recording.amount(";shapes.compare;").samples);
    assert!(all > 50 && samples * 100 >= all * 98, "{recording:?}");
}

#[test]
fn forked_workers_are_read() {
    require!(bpf);
    record("workers", "1").assert_share(&format!(";shapes.workers{}", split()), 0.6);
}

#[test]
fn collection_and_compilation_are_marked() {
    require!(bpf);
    let recording = record("collect", "0.5");
    recording.assert_share(";shapes.collect;shapes.repeat;[gc];", 0.15);
    recording.assert_share("<lambda>;[compile];", 0.15);
}

#[test]
fn a_deep_stack_is_whole_or_says_that_it_is_not() {
    require!(bpf);
    let expected = format!(";shapes.<module>;shapes.deep{}{}", ";shapes.descend".repeat(601), split());
    record("deep", "0.4").assert_within(";shapes.spin;", &expected, 0.99);
    record("too_deep", "0.4").assert_within(";shapes.spin;", ";[truncated];shapes.descend;", 0.99);
}

#[test]
fn a_function_never_gets_the_name_of_another_that_had_its_address() {
    require!(bpf);
    let recording = record("reuse", "1.5");
    for (own, other) in [("red", "tan"), ("tan", "red")] {
        let caller = format!(";shapes.as_{own};");
        recording.assert_within(&caller, &format!("{own};shapes.spin;"), 0.1);
        let mut stacks = recording.stacks.iter().filter(|stack| stack.path.contains(&caller));
        assert!(stacks.all(|stack| !stack.path.contains(&format!(".{other};"))), "{recording:?}");
    }
}

#[test]
fn names_need_not_be_ascii() {
    require!(bpf);
    record("unicode", "0.3").assert_within(";shapes.spin;", ";shapes.größe_价格;shapes.split;", 0.99);
}

#[test]
fn a_process_that_was_already_running_is_read_from_its_first_sample() {
    require!(bpf);
    let scratch = Scratch::new();
    let mut python =
        Running::ready(scratch.command(program("python3")).args([&source(SHAPES), "waiting", "0"]));
    let recording = record_running(&scratch, &mut python);
    assert_eq!(recording.share(";shapes.<module>;shapes.waiting;"), 1.0, "{recording:?}");
}

#[test]
fn a_package_is_found_in_a_container_and_the_collector_may_be_in_one_too() {
    require!(bpf);
    require!(has_namespaces(), "namespaces");
    let scratch = Scratch::new();
    let (python, shapes) = (program("python3"), source(SHAPES));
    let install =
        format!("mount -t tmpfs none v1; cd v1; mkdir shop; touch shop/__init__.py; cp '{shapes}' shop");
    let script = format!("{install}; exec {python} -m shop.shapes split 0.5");
    scratch.shell("mkdir v1");
    let unshare = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"];
    let from_outside = scratch.record(&[&unshare[..], &["sh", "-ec", &script]].concat());
    let collector = [COLLECTOR, "--event", "cpu-clock", "--output", "out", "--"];
    run(scratch
        .command(unshare[0])
        .args(&unshare[1..])
        .args(collector)
        .args(unshare)
        .args(["sh", "-ec", &script]));
    for recording in [from_outside, scratch.recording()] {
        recording.assert_within(".spin;", ";shop.shapes.spin;", 1.0);
        assert_eq!(&*recording.frames_named("shop.shapes.spin")[0].module, "shop");
    }
}

#[test]
fn a_cgroup_runs_bpf_only_from_its_first_runtime_on_and_then_counts_the_samples_that_it_costs() {
    require!(bpf);
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "root and cgroup v2");
    let (cgroup, scratch) = (cgroup.unwrap(), Scratch::with("lookups"));
    // A gap in a short window may be chance.
    let mut in_long_windows =
        Running::start(scratch.collector("--output long --interval 5m --cgroup").arg(&cgroup.folder));
    let mut collector = scratch.watch(scratch.collector("--frequency 499 --cgroup").arg(&cgroup.folder));
    let python = format!("{} '{}' split 1", program("python3"), source(SHAPES));
    scratch
        .shell(&format!("cp lookups later; {}; ./lookups 1000 </dev/null; {python}", cgroup.enter("below")));
    let script = format!("{}; exec ./later 2000", cgroup.enter("below"));
    let mut later = Running::ready(&mut scratch.script(&script));
    assert!(collector.terminate().success() && in_long_windows.terminate().success());
    later.finish();

    let recording = scratch.recording();
    assert_near("the time in lookups", recording.amount(";lookups;").weight as f64 / 1e9, 1.0, 0.4);
    let long = Recording::of(&std::fs::read(scratch.path("long")).unwrap());
    let stacks = long.stacks.iter().chain(&long.unattributed);
    let of_later: u128 = stacks.filter(|it| it.service == "later").map(|it| it.amount.weight).sum();
    assert_near("the later time", of_later as f64 / 1e9, 2.0, 0.8);
    recording.assert_within(";shapes.spin;", &split(), 0.99);
}

#[test]
fn bpf_takes_its_capability_and_without_it_the_collector_says_so_once() {
    require!(bpf);
    let scratch = Scratch::new();
    scratch.shell(&format!("cp '{COLLECTOR}' '{}' . && mkdir -m 777 own", source(SHAPES)));
    let profile =
        "./flamekeep-collector --event cpu-clock -o own/out -- /usr/bin/python3 shapes.py split 0.5";
    let record = |capabilities| {
        let log =
            String::from_utf8(run(&mut as_user(&scratch, 61_016, capabilities, profile)).stderr).unwrap();
        let warnings = log.matches("Python functions have no names: BPF cannot be used").count();
        (Recording::of(&std::fs::read(scratch.path("own/out")).unwrap()), warnings)
    };
    let (named, warnings) = record("+perfmon,+bpf");
    named.assert_share(";shapes.spin;", 0.5);
    assert_eq!(warnings, 0);
    let (native, warnings) = record("+perfmon");
    native.assert_share(";_PyEval_EvalFrameDefault;", 0.5);
    assert_eq!(warnings, 1);
}

#[test]
fn an_unknown_version_keeps_its_native_stacks_and_is_reported() {
    require!(bpf);
    let scratch = Scratch::new();
    let future =
        "const unsigned long Py_Version = 0x036300f0; char _PyRuntime[4096]; void PyEval_EvalCode(void) {}";
    let build = format!("cc -O2 -pthread -rdynamic -o python3.99 future.c '{}'", source("waiting.c"));
    scratch.shell(&format!("echo '{future}' > future.c; {build}"));
    let mut python = Running::ready(scratch.command(scratch.path("python3.99")).arg("300"));
    let pid = python.0.id();
    let said = "Python functions have no names: only versions 3.9 to";
    let doctor = scratch.collector(&format!("doctor --output none --pid {pid}")).output().unwrap().stdout;
    assert!(String::from_utf8(doctor).unwrap().contains(said));

    let server = crate::support::Server::start();
    let options = format!("--server {} --interval 200ms --pid {pid}", server.url);
    let mut collector = Running::start(&mut scratch.collector(&options));
    wait_until("the collector has attached", || server.get("collectors")["collectors"][0].is_object());
    python.finish();
    collector.finish();
    wait_until("Fleet has it", || server.get("collectors").to_string().contains(said));
}
