//! Stacks reach their thread's entry point, or say that they do not.

use crate::support::{Recording, Scratch, Stack, run, source, succeeds};

const ENTRY_POINTS: [&str; 7] = [
    "_start",
    "_dl_start_user",
    "runtime.goexit",
    "runtime.mstart",
    "runtime.mcall",
    "runtime.morestack",
    "runtime.rt0_go",
];

/// Samples in an exec or on a new page of stack cannot be whole, and weigh more in a short run.
#[track_caller]
pub fn assert_whole(recording: &Recording) {
    assert!(recording.amount("").samples > 30, "{recording:?}");
    let cut: Vec<_> = recording.stacks.iter().filter(|stack| stack.path.contains("[truncated]")).collect();
    assert!(recording.share("[truncated]") < 0.05, "{cut:?}");
    for stack in &recording.stacks {
        let Some(root) = stack.frames.get(1) else { continue };
        // In a stripped file, an entry point has no name, and is known by what it calls.
        let is_in_c_library = root.name.starts_with("libc.so")
            || root.name.trim_start_matches('[').starts_with("ld-linux")
            || stack.frames.get(2).is_some_and(|next| next.name.starts_with("__libc_start_main"));
        let is_entry = ENTRY_POINTS.contains(&&*root.name)
            || root.name.contains("clone")
            || root.name.contains("thread_start");
        assert!(
            is_entry || is_in_c_library || matches!(&*root.module, "" | "[kernel]"),
            "a false root: {stack:?}"
        );
    }
}

fn awkward(kind: &str) -> Recording {
    Scratch::with("awkward").record(&["./awkward", kind, "400"])
}

#[test]
fn through_a_signal_handler() {
    require!(perf events);
    let recording = awkward("signal");
    assert_whole(&recording);
    recording.assert_share(";main;interrupted;raise;", 0.9);
    recording.assert_share(";[signal];handler;", 0.9);
}

/// On aarch64, the code that makes that system call has no unwind table.
#[test]
fn from_the_system_call_that_ends_a_signal_handler() {
    require!(root);
    let recording = Scratch::with("awkward").record(&["./awkward", "many-signals", "1500"]);
    let is_whole_return =
        |it: &&Stack| it.path.contains("sys_rt_sigreturn;") && !it.path.contains("[truncated]");
    // It shows `[signal]` until the kernel has put the interrupted registers back.
    let is_right = |it: &Stack| {
        it.path.contains(";main;keep_raising;raise;")
            && it.frames.iter().all(|frame| &*frame.module != "[vdso]")
    };
    let stacks: Vec<_> = recording.stacks.iter().filter(is_whole_return).collect();
    assert!(!stacks.is_empty() && stacks.iter().copied().all(is_right), "{recording:?}");
}

#[test]
#[cfg(target_arch = "aarch64")]
fn through_signed_return_addresses() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(&format!("cc -O2 -mbranch-protection=standard -o awkward '{}'", source("awkward.c")));
    for (kind, inner) in [("signal", ";[signal];handler;"), ("realigned", ";main;realigned;bottom;")] {
        let recording = scratch.record(&["./awkward", kind, "400"]);
        assert_whole(&recording);
        recording.assert_share(inner, 0.9);
    }
}

#[test]
fn through_the_vdso() {
    require!(perf events);
    let recording = awkward("vdso");
    assert_whole(&recording);
    let in_vdso = |stack: &&Stack| stack.frames.iter().any(|frame| &*frame.module == "[vdso]");
    let has_callers = |stack: &Stack| stack.path.contains(";main;ask_the_time;clock");
    let stacks: Vec<_> = recording.stacks.iter().filter(in_vdso).collect();
    assert!(!stacks.is_empty() && stacks.iter().copied().all(has_callers), "{recording:?}");
}

#[test]
fn through_a_realigned_frame() {
    require!(perf events);
    awkward("realigned").assert_share(";main;realigned;bottom;", 0.9);
}

#[test]
fn through_two_thousand_frames() {
    require!(perf events);
    awkward("recursion").assert_share(&format!(";main;{}bottom;", "recurse;".repeat(2000)), 0.9);
}

#[test]
fn what_lies_outside_the_copy_is_marked_as_cut() {
    require!(perf events);
    for (kind, inner) in [("too-deep", ";recurse;bottom;"), ("signal-on-other-stack", ";[signal];handler;")] {
        let recording = awkward(kind);
        recording.assert_share(inner, 0.9);
        let mut stacks = recording.stacks.iter().filter(|stack| stack.path.contains(inner));
        assert!(stacks.all(|stack| stack.path.starts_with(";awkward;[truncated];") || stack.path.contains(";main;")));
        assert_eq!(recording.quality().truncated_weight, recording.amount("[truncated]").weight);
    }
}

#[test]
fn code_without_unwind_tables_gets_no_false_root() {
    require!(perf events);
    let scratch = Scratch::new();
    let flags = "-O2 -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables";
    scratch.shell(&format!("cc {flags} -o awkward '{}'", source("awkward.c")));
    scratch.record(&["./awkward", "recursion", "300"]).assert_share(";awkward;[truncated];", 0.9);
}

#[test]
fn a_fiber_is_whole_at_its_first_function() {
    require!(perf events);
    let scratch = Scratch::with("fibers");
    // With frame pointers, a fiber's lead on to the function that made it, which is not its caller.
    scratch.shell(&format!("cc -O2 -fno-omit-frame-pointer -o framed '{}'", source("fibers.c")));
    for (program, kind, roots) in [("fibers", "context", 1), ("framed", "context", 1), ("fibers", "zero", 0)]
    {
        let recording = scratch.record(&[&format!("./{program}"), kind, "300"]);
        recording.assert_share(";fiber;work;", 0.9);
        let in_fiber = recording.stacks.iter().filter(|stack| stack.path.contains(";fiber;work;"));
        let is_right =
            |stack: &&Stack| &*stack.frames[1 + roots].name == "fiber" && !stack.path.contains("[truncated]");
        let right: u128 = in_fiber.filter(is_right).map(|stack| stack.amount.weight).sum();
        assert!(right as f64 > 0.9 * recording.amount("").weight as f64, "{kind}: {recording:?}");
    }
}

#[test]
fn code_without_tables_is_a_root_only_where_it_starts_a_thread() {
    require!(perf events);
    let scratch = Scratch::with("bare_clone");
    let recording = scratch.record(&["./bare_clone"]);
    recording.assert_share(";bare_clone;start_child;work;", 0.4);
    recording.assert_share(";bare_clone;[truncated];after_system_call;work;", 0.4);
}

#[test]
fn in_a_static_program() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(&format!("cc -O2 -static -pthread -o split '{}'", source("split.c")));
    assert_whole(&scratch.record(&["./split", "400"]));
}

#[test]
fn from_the_kernel_into_user_space() {
    require!(root);
    let recording = Scratch::new().record(&["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]);
    let in_read = |stack: &&Stack| {
        let kernel = stack.frames.iter().position(|frame| frame.kind == flamekeep_profile::FrameKind::Kernel);
        stack.path.contains("random") && kernel.is_some_and(|at| stack.frames[at - 1].name.contains("read"))
    };
    assert!(recording.stacks.iter().filter(in_read).count() > 0, "{recording:?}");
}

#[test]
fn in_the_python_interpreter_itself() {
    require!(perf events);
    require!(succeeds(&["/usr/bin/python3", "-V"]), "the system's python3");
    let scratch = Scratch::new();
    let mut collector = scratch.collector("--native-only --frequency 199 --output out -- /usr/bin/python3");
    run(collector.args([&source("orders.py"), "800"]));
    let recording = scratch.recording();
    recording.assert_share(";Py_BytesMain;", 0.9);
    assert!(recording.share("[truncated]") < 0.05, "{recording:?}");
}

#[test]
fn in_a_rust_release_build() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(&format!("rustc -C opt-level=3 --edition 2021 '{}'", source("orders.rs")));
    let recording = scratch.record(&["./orders", "4000"]);
    assert_whole(&recording);
    recording.assert_share(";orders::sort_orders;", 0.8);
}

#[test]
fn in_a_stripped_go_program() {
    require!(perf events);
    require!(succeeds(&["go", "version"]), "Go");
    let scratch = Scratch::new();
    scratch.shell(&format!("go build -ldflags='-s -w' -o orders '{}'", source("orders.go")));
    let recording = scratch.record(&["./orders", "1000"]);
    assert_whole(&recording);
    recording.assert_share(";main.main.func1;main.sortOrders;", 0.5);
}

#[test]
fn in_node() {
    require!(perf events);
    require!(succeeds(&["node", "--version"]), "Node.js");
    let script = format!(
        "echo $$ > pid; exec node --perf-basic-prof --interpreted-frames-native-stack '{}' 1200",
        source("orders.js")
    );
    let scratch = Scratch::new();
    run(scratch.collector("--native-only --frequency 199 --output out -- sh -c").arg(script));
    let recording = scratch.recording();
    scratch.shell("rm /tmp/perf-$(cat pid).map");
    assert_whole(&recording);
    recording.assert_share(";sortOrders ", 0.5);
}

#[test]
fn in_java() {
    require!(perf events);
    require!(
        succeeds(&["java", "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpPerfMapAtExit", "-version"]),
        "Java 17 or later"
    );
    require!(succeeds(&["javac", "-version"]), "a JDK");
    let scratch = Scratch::new();
    scratch.shell(&format!("javac -d . '{}'", source("Orders.java")));
    let java = "echo $$ > pid; exec java -XX:+PreserveFramePointer Orders 1500";
    run(scratch.collector("--native-only --frequency 199 --output out --").args(["sh", "-c", java]));
    let recording = scratch.recording();
    scratch.shell("rm /tmp/perf-$(cat pid).map");
    assert_whole(&recording);
    recording.assert_share("java.util.stream.", 0.05);
}
