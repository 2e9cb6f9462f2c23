//! Why threads wait, and with which stacks.

use flamekeep_profile::FrameKind;

use super::{has, in_namespace, watch, watch_with};
use crate::runtimes::program;
use crate::support::{
    COLLECTOR, Recording, Running, Scratch, as_user, is_root, paranoia, run, source, succeeds,
};

fn assert_states(recording: &Recording) {
    for (state, part) in [
        ("lock", ";on_mutex;"),
        ("lock", ";on_result;render;await_result;"),
        ("lock", ";on_pool;take_connection;"),
        ("sleep", ";on_timer;"),
        ("sleep", ";on_select_as_timer;"),
        ("network", ";on_socket;"),
        ("network", ";on_reply;await_reply;"),
        ("network", ";on_sized_frame;"),
        ("other", ";on_pipe;"),
        ("idle", ";on_accept;"),
        ("idle", ";on_listener;"),
        ("idle", ";on_epoll;"),
        ("idle", ";on_queue;next_job;"),
    ] {
        recording.assert_waits(state, part);
    }
}

#[test]
fn each_kind_of_wait_has_its_state_and_its_whole_stack() {
    require!(bpf);
    let scratch = Scratch::with("wall/states");
    let recording = watch(&scratch, &mut scratch.command("./states"), has(";on_sized_frame;", 10));
    assert_states(&recording);
    for stack in recording.waits("sleep", ";on_timer;") {
        assert!(stack.path.starts_with(";waiter;") && stack.path.contains("nanosleep;"), "{stack:?}");
        assert_eq!(stack.frames.last().unwrap().kind, FrameKind::Kernel, "{stack:?}");
    }
    // They all live equally long, and none has run while the collector did.
    assert_eq!(recording.wall_amount("", ";on_mutex;"), recording.wall_amount("", ";on_epoll;"));
}

#[test]
fn a_user_without_privileges_sees_the_waits_of_a_command_and_is_told_what_is_missing() {
    require!(root);
    require!(paranoia() == 2, "kernel.perf_event_paranoid at 2");
    let (scratch, user) = (Scratch::with("wall/states"), 54_017);
    scratch.shell(&format!("cp '{COLLECTOR}' collector; chown {user} ."));
    let words = "./collector --event cpu-clock --interval 200ms --wall-frequency 50 --output out";
    let mut collector = Running::ready(&mut as_user(&scratch, user, "-all", &format!("{words} -- ./states")));
    crate::support::wait_until("all threads have been seen waiting", || {
        let recording = Recording::try_of(&std::fs::read(scratch.path("out")).unwrap());
        recording.is_ok_and(|it| it.wall_amount("network", ";await_reply;").samples >= 50)
    });
    assert!(collector.finish().success());
    assert_states(&scratch.recording());

    let report = run(&mut as_user(&scratch, user, "-all", &format!("{words} doctor"))).stdout;
    let report = String::from_utf8(report).unwrap();
    assert!(
        report.lines().any(|line| line.starts_with("warn  wall") && line.contains("CAP_BPF")),
        "{report}"
    );
}

#[test]
fn code_with_frame_pointers_is_unwound_without_bpf() {
    require!(perf events);
    require!(is_root() || !std::path::Path::new("/proc/sys/kernel/yama").exists(), "root, or no Yama");
    let scratch = Scratch::new();
    scratch.shell(&format!("cc -O0 -pthread -o states '{}'", source("wall/states.c")));
    let program = Running::ready(&mut scratch.command("./states"));
    let mut collector = scratch.collector(&format!("--native-only --pid {}", program.0.id()));
    assert_states(&watch_with(&scratch, &mut collector, has(";on_sized_frame;", 10)));
}

#[test]
fn the_packaged_capabilities_are_enough_and_a_pid_namespace_is_no_obstacle() {
    require!(root);
    require!(crate::support::has_namespaces(), "the right to make namespaces");
    let (scratch, user) = (Scratch::with("wall/states"), 54_018);
    scratch.shell(&format!("cp '{COLLECTOR}' collector; chown {user} ."));
    let capabilities = "+perfmon,+bpf,+sys_ptrace,+dac_read_search,+syslog";
    // The shell stays the first process: one that changes its user would no longer end with `unshare`.
    let script = format!(
        "sleep 600 | ./states > /dev/null & setpriv --reuid {user} --regid {user} --clear-groups \
         --inh-caps {capabilities} --ambient-caps {capabilities} ./collector --event cpu-clock --pid $! \
         \"$@\"; exit"
    );
    let recording = watch_with(&scratch, &mut in_namespace(&scratch, &script), has(";on_sized_frame;", 10));
    assert_states(&recording);
}

#[test]
fn a_write_through_to_the_disk_is_disk() {
    require!(bpf);
    let scratch = Scratch::with("wall/shares");
    // The folder of temporary files may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut program =
        scratch.script(&format!("echo ready; exec '{}' writing 600", scratch.path("shares").display()));
    let has_waited = |it: &Recording| it.wall_amount("disk", "").samples >= 10;
    watch(&scratch, program.current_dir(&folder), has_waited).assert_waits("disk", ";write_through;");
}

#[test]
fn ruby_waits_in_its_own_functions() {
    require!(bpf);
    require!(succeeds(&[&program("ruby"), "-v"]), "ruby");
    let scratch = Scratch::new();
    let recording =
        watch(&scratch, scratch.command(program("ruby")).arg(source("wall/waits.rb")), has("", 50));
    recording.assert_waits("lock", ";Object#on_mutex;Thread::Mutex#synchronize;");
    recording.assert_waits("sleep", ";Object#on_timer;Kernel#sleep;");
    recording.assert_waits("network", ";Object#on_socket;IO#read;");
    recording.assert_waits("idle", ";Object#on_queue;Thread::Queue#pop;");
}

#[test]
fn php_waits_in_its_own_functions() {
    require!(bpf);
    require!(succeeds(&[&program("php"), "-v"]), "php");
    let scratch = Scratch::new();
    let has_both = |it: &Recording| has(";on_timer;", 20)(it) && has(";on_socket;", 20)(it);
    let recording = watch(&scratch, scratch.command(program("php")).arg(source("wall/waits.php")), has_both);
    recording.assert_waits("sleep", ";on_timer;usleep;");
    recording.assert_waits("network", ";on_socket;fread;");
}

#[test]
fn node_is_idle_in_its_event_loop_but_not_in_a_call_that_blocks_it() {
    require!(bpf);
    require!(cfg!(target_arch = "x86_64") && succeeds(&[&program("node"), "-v"]), "node");
    let scratch = Scratch::new();
    let has_both = |it: &Recording| has("Report.await;", 20)(it) && has("Report.convert;", 20)(it);
    let recording = watch(&scratch, scratch.command(program("node")).arg(source("wall/waits.js")), has_both);
    recording.assert_waits("lock", "onTimer;Report.await;");
    recording.assert_waits("other", "onTimer;Report.convert;");
    let is_own = |path: &str| path.starts_with(";sleep;") || path.contains("onTimer");
    let shown = recording.wall.iter().filter(|it| it.state != "idle" && !it.state.starts_with("run"));
    let strays = Vec::from_iter(shown.filter(|stack| !is_own(&stack.path)));
    let stray_weight: u128 = strays.iter().map(|stack| stack.amount.weight).sum();
    assert!(stray_weight < recording.wall_amount("idle", "").weight / 20, "{strays:?}");
}

#[test]
fn go_shows_system_calls_and_its_spare_threads_are_idle() {
    require!(bpf);
    require!(succeeds(&["go", "version"]), "Go");
    let scratch = Scratch::new();
    scratch.shell(&format!("go build -o waits '{}'", source("wall/waits.go")));
    let recording = watch(&scratch, &mut scratch.command("./waits"), has(";main.onSocket;", 20));
    recording.assert_waits("network", ";main.onSocket;");
    recording.assert_waits("idle", ";runtime.futexsleep;");
    assert_eq!(recording.wall_amount("", "onChannel").samples, 0);
}
