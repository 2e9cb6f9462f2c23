use std::process::Command;

use flamekeep_profile::{Frame, SourceLine};

use super::{line_of, program};
use crate::support::{
    COLLECTOR, Recording, Running, Scratch, as_user, assert_near, has_namespaces, run, source,
};

const SHAPES: &str = "hotspot/Shapes.java";
const MAIN: &str = ";java;shop.Shapes.main;shop.Shapes.run;";
const SPLIT: &str = ";shop.Shapes$Cart.price;shop.Shapes.spin;";

const INTERPRETER: &str = "-Xint";
const C1: &str = "-XX:TieredStopAtLevel=1 -Xbatch";
const C2: &str = "-XX:-TieredCompilation -Xbatch";

macro_rules! require_java {
    () => {
        require!(perf events);
        require!(cfg!(target_arch = "x86_64"), "x86-64");
        require!(crate::support::succeeds(&[&program("javac"), "-version"]), "a JDK");
    };
}

struct Shapes(Scratch);

impl Shapes {
    fn new() -> Self {
        let scratch = Scratch::new();
        run(scratch.command(program("javac")).args([
            "-J-XX:TieredStopAtLevel=1",
            "-d",
            ".",
            &source(SHAPES),
        ]));
        Self(scratch)
    }

    fn record(&self, options: &str, case: &str) -> Recording {
        let command = format!("{} {options} shop.Shapes {case}", program("java"));
        self.0.record(&Vec::from_iter(command.split_whitespace()))
    }
}

fn property(name: &str) -> String {
    let settings = run(Command::new(program("java")).args(["-XshowSettings:properties", "-version"])).stderr;
    let settings = String::from_utf8(settings).unwrap();
    settings.split_once(&format!(" {name} = ")).unwrap().1.lines().next().unwrap().to_owned()
}

fn version() -> u32 {
    property("java.specification.version").parse().unwrap()
}

fn line(frame: &Frame) -> &SourceLine {
    frame.source.as_ref().unwrap()
}

/// Of all samples, those that are whole and named. In 25, the frame that starts the virtual machine has pages
/// that are never touched, and the kernel's copy of the stack ends there.
fn sound_share(recording: &Recording) -> f64 {
    let is_starting = |path: &str| path.contains("create_vm;") || path.contains(".System.initPhase");
    let started = recording.stacks.iter().filter(|stack| !is_starting(&stack.path));
    let is_sound = |path: &str| !["[truncated]", "[java]", "[jit]"].iter().any(|flaw| path.contains(flaw));
    let sound: u128 = started.clone().filter(|it| is_sound(&it.path)).map(|it| it.amount.samples).sum();
    sound as f64 / started.map(|it| it.amount.samples).sum::<u128>() as f64
}

/// No sample has `method` under anything but `callers`. A frame without a name is not a wrong one.
#[track_caller]
fn assert_only_under(recording: &Recording, method: &str, callers: &[&str]) {
    for stack in &recording.stacks {
        for pair in stack.frames.windows(2).filter(|pair| &*pair[1].name == method) {
            let caller = &*pair[0].name;
            assert!(callers.contains(&caller) || ["[java]", "[truncated]"].contains(&caller), "{stack:?}");
        }
    }
}

#[test]
fn methods_have_their_names_files_and_lines_in_each_tier() {
    require_java!();
    let shapes = Shapes::new();
    for options in [INTERPRETER, C1, "-XX:CompileCommand=dontinline,*::spin -XX:+PreserveFramePointer"] {
        let recording = shapes.record(options, "split 1.2");
        recording.assert_within(";shop.Shapes.spin;", &format!("{MAIN}{}", &SPLIT[1..]), 0.97);
        let frames = recording.frames_named("shop.Shapes$Cart.price");
        let found = (&*frames[0].module, &*line(frames[0]).file, line(frames[0]).start_line);
        assert_eq!(found, ("shop", "shop/Shapes.java", line_of(SHAPES, "// varies")));
        for (text, share) in [("// three quarters", 0.75), ("// one quarter", 0.25)] {
            let wanted = line_of(SHAPES, text);
            let on_line = frames.iter().filter(|frame| line(frame).line == wanted).count();
            assert_near(text, on_line as f64 / frames.len() as f64, share, 0.12);
        }
    }
}

#[test]
fn inlined_methods_are_frames() {
    require_java!();
    let shapes = Shapes::new();
    // By default only calls and safepoints are described, and a short loop has neither.
    for options in
        ["-XX:CompileCommand=dontinline,*::spin", "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"]
    {
        let recording = shapes.record(&format!("{C2} {options}"), "inlined 1");
        let inlined = format!("{MAIN}shop.Shapes.inlined;");
        recording.assert_within(
            &inlined,
            "inlined;shop.Shapes.outer;shop.Shapes.inner;shop.Shapes.spin;",
            0.7,
        );
        let frames = recording.frames_named("shop.Shapes.inner");
        let wanted = line_of(SHAPES, "// inlined twice");
        let inlined = frames.iter().filter(|frame| line(frame).is_inlined && line(frame).line == wanted);
        assert!(inlined.count() > 30, "{recording:?}");
        assert!(recording.frames_named("shop.Shapes.main").iter().all(|frame| !line(frame).is_inlined));
    }
}

#[test]
fn prologues_epilogues_and_adapters_lead_to_the_true_caller() {
    require_java!();
    let shapes = Shapes::new();
    let mixed = "-XX:CompileCommand=exclude,*::take";
    for options in [INTERPRETER, C1, C2, mixed] {
        let recording = shapes.record(&format!("{options} -XX:-Inline"), "calls 1");
        assert!(sound_share(&recording) > 0.95, "{options}: {recording:?}");
        recording.assert_within(".take;", &format!("{MAIN}shop.Shapes.calls;"), 0.97);
        for (method, caller) in [
            ("shop.Shapes.one", "shop.Shapes$One.take"),
            ("shop.Shapes.two", "shop.Shapes$Two.take"),
            ("shop.Shapes.three", "shop.Shapes$$Lambda.take"),
            ("shop.Shapes$One.take", "shop.Shapes.calls"),
            ("shop.Shapes$Two.take", "shop.Shapes.calls"),
            ("shop.Shapes.calls", "shop.Shapes.run"),
        ] {
            assert_only_under(&recording, method, &[caller]);
        }
    }
}

#[test]
fn a_stub_is_under_the_method_that_called_it() {
    require_java!();
    let shapes = Shapes::new();
    for options in [C1, C2] {
        let recording =
            shapes.record(&format!("{options} -XX:CompileCommand=dontinline,*::shift"), "copy 0.7");
        recording.assert_within("_arraycopy", &format!("{MAIN}shop.Shapes.copy;shop.Shapes.shift;"), 0.9);
    }
}

#[test]
fn an_exception_keeps_its_callers_while_it_is_thrown() {
    require_java!();
    let shapes = Shapes::new();
    for options in [INTERPRETER, C1, C2] {
        let recording = shapes.record(&format!("{options} -XX:-Inline"), "throwing 0.8");
        assert!(sound_share(&recording) > 0.9, "{options}: {recording:?}");
        assert_only_under(&recording, "shop.Shapes.fail", &["shop.Shapes.pass"]);
        assert_only_under(&recording, "shop.Shapes.pass", &["shop.Shapes.throwing"]);
    }
}

#[test]
fn native_code_stands_between_the_methods_that_it_links() {
    require_java!();
    let shapes = Shapes::new();
    let headers = format!("{}/include", property("java.home"));
    let library = source("hotspot/shapes.c");
    shapes
        .0
        .shell(&format!("cc -O2 -shared -fPIC -I{headers} -I{headers}/linux -o libshapes.so '{library}'"));
    for options in [INTERPRETER, "-Xbatch"] {
        let recording = shapes.record(&format!("{options} -Djava.library.path=."), "jni 1.5");
        let in_c = format!("{MAIN}shop.Shapes.jni;shop.Shapes.viaC;Java_shop_Shapes_viaC;");
        recording.assert_within(";Java_shop_Shapes_viaC;", &in_c, 0.97);
        recording.assert_within(";shop.Shapes.spin;", &format!("{in_c}shop.Shapes.calledBack;"), 0.97);
        assert_only_under(&recording, "churn", &["Java_shop_Shapes_viaC"]);
    }
}

#[test]
fn each_garbage_collector_is_marked_and_does_not_disturb_the_stacks() {
    require_java!();
    let shapes = Shapes::new();
    for name in ["Serial", "Parallel", "G1", "Z"] {
        let options = format!("-XX:+UnlockExperimentalVMOptions -XX:+Use{name}GC -Xmx160m");
        let recording = shapes.record(&options, "collect 0.5");
        let marked = recording.stacks.iter().filter(|stack| stack.path.contains(";[gc];"));
        assert!(marked.clone().all(|stack| !stack.path.contains(";shop.")), "{name}: {recording:?}");
        assert!(marked.map(|stack| stack.amount.samples).sum::<u128>() > 10, "{name}: {recording:?}");
        assert!(sound_share(&recording) > 0.9, "{name}: {recording:?}");
        assert_only_under(&recording, "shop.Shapes.replace", &["shop.Shapes.collect"]);
    }
}

#[test]
fn a_real_program_is_whole_and_named_and_its_compilation_is_marked() {
    require_java!();
    let recording = Shapes::new().record("", "compiler 2");
    assert!(sound_share(&recording) > 0.97, "{recording:?}");
    recording.assert_within(";com.sun.tools.javac.", &format!("{MAIN}shop.Shapes.compiler;"), 0.97);
    recording.assert_within(" CompilerThre;", " CompilerThre;[compile];", 0.95);
}

#[test]
fn a_deoptimised_frame_keeps_its_line_and_its_callers() {
    require_java!();
    let options =
        format!("{C1} -XX:CompileCommand=dontinline,*::invalidate -XX:CompileCommand=dontinline,*::waitFor");
    let recording = Shapes::new().record(&options, "deoptimise 1");
    let callers =
        "shop.Shapes.deoptimise;shop.Shapes.waitFor;shop.Shapes$Base.hook;shop.Shapes$Base.invalidate;";
    recording.assert_within(";shop.Shapes.afterwards;", &format!("{MAIN}{callers}"), 0.97);
    let frames = recording.frames_named("shop.Shapes$Base.hook");
    let wanted = line_of(SHAPES, "? invalidate()");
    let in_place = frames.iter().filter(|frame| line(frame).is_inlined && line(frame).line == wanted);
    assert!(in_place.count() > 50, "{recording:?}");
}

#[test]
fn a_method_never_gets_the_name_of_another_that_had_its_address() {
    require_java!();
    let shapes = Shapes::new();
    let small_cache = "-Xbatch -XX:-Inline -XX:ReservedCodeCacheSize=3m -XX:TieredStopAtLevel=1";
    for options in [INTERPRETER, small_cache] {
        let recording = shapes.record(&format!("{options} -XX:+UseSerialGC -Xmx32m"), "reuse 2");
        for (own, other) in [("Red", "Tan"), ("Tan", "Red")] {
            let caller = format!(";shop.Shapes.as{own};shop.Shapes.use;");
            recording.assert_within(&caller, &format!("{caller}shop.Shapes${own}.applyAsLong;"), 0.1);
            assert_eq!(recording.amount(&format!("{caller}shop.Shapes${other}")).samples, 0, "{recording:?}");
        }
    }
}

#[test]
fn a_virtual_thread_is_under_its_carrier_or_says_that_it_is_cut() {
    require_java!();
    if version() < 21 {
        return;
    }
    let recording = Shapes::new().record("-XX:CompileCommand=dontinline,*::spin", "virtual 0");
    let before = format!(";shop.Shapes.task{SPLIT}");
    recording.assert_within(&before, "ForkJoinWorkerThread.run;", 0.95);
    assert_only_under(&recording, "shop.Shapes.resumed", &["shop.Shapes.task"]);
    let resumed = recording.stacks.iter().filter(|stack| stack.path.contains(";shop.Shapes.resumed;"));
    let is_honest = |path: &str| path.contains(";[truncated];") || path.contains("VirtualThread.run;");
    assert!(
        resumed.clone().count() > 0 && resumed.into_iter().all(|it| is_honest(&it.path)),
        "{recording:?}"
    );
}

#[test]
fn a_process_that_was_already_running_is_read_from_its_first_sample() {
    require_java!();
    let Shapes(scratch) = Shapes::new();
    let mut java = Running::ready(scratch.command(program("java")).args(["shop.Shapes", "waiting", "0"]));
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {}", java.0.id())));
    java.finish();
    collector.finish();
    let recording = scratch.recording();
    recording.assert_within(";Thread;", ";Thread;java.lang.Thread.run;", 0.95);
    assert_eq!(recording.amount(";[jit];").samples, 0, "{recording:?}");
}

#[test]
fn it_is_read_in_a_container_and_without_bpf() {
    require_java!();
    require!(root);
    require!(has_namespaces(), "namespaces");
    let Shapes(scratch) = Shapes::new();
    let java = format!("{} -XX:-UsePerfData -Xint shop.Shapes split 0.4", program("java"));
    let contained = format!("unshare --mount --pid --fork --mount-proc {java}");
    let in_container = scratch.record(&Vec::from_iter(contained.split(' ')));
    scratch.shell(&format!("cp '{COLLECTOR}' . && mkdir -m 777 own"));
    let profile = format!("./flamekeep-collector --event cpu-clock -o own/out -- {java}");
    run(&mut as_user(&scratch, 61_017, "+perfmon", &profile));
    for recording in [in_container, Recording::of(&std::fs::read(scratch.path("own/out")).unwrap())] {
        recording.assert_within(SPLIT, MAIN, 0.95);
    }
}
