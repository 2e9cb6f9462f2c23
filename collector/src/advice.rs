//! The fix for each thing that can stand in the way, for errors, troubles and `doctor` alike.

use std::io;

use nix::libc;

use crate::host::procfs;

pub const KERNEL: &str =
    "Grant CAP_PERFMON, or run `sysctl kernel.perf_event_paranoid=1`, to see time in the kernel.";
pub const KERNEL_NAMES: &str =
    "Grant CAP_SYSLOG, and keep kernel.kptr_restrict below 2 (`sysctl kernel.kptr_restrict=1`).";
pub const WHOLE_HOST: &str =
    "Grant CAP_PERFMON, or run `sysctl kernel.perf_event_paranoid=0`, to sample a whole host or cgroup.";
pub const OTHER_USERS: &str =
    "Grant CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH to profile other users' processes.";
pub const RUNTIME_MEMORY: &str = "its memory cannot be read. Grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
pub const WAITING_STACKS: &str = "kernel.yama.ptrace_scope hides the stacks of waiting threads: at 1, all but \
     those of a command. Grant CAP_SYS_PTRACE, and keep it below 3.";
pub const DELETED_FILES: &str =
    "Grant CAP_CHECKPOINT_RESTORE to read libraries that were deleted or replaced.";
pub const NETWORK_NAMESPACES: &str =
    "To scrape processes in containers, grant CAP_SYS_ADMIN; under systemd, also set RestrictNamespaces=net.";
pub const RINGS: &str = "Grant CAP_IPC_LOCK, or raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb.";
pub const OPEN_FILES: &str = "Each thread takes two descriptors a CPU, or seven for an event like page-faults without \
     --period: raise `ulimit -Hn`, or use --cgroup.";
pub const BINARIES: &str =
    "Raise `ulimit -Hn` and the sysctl vm.max_map_count to 48,000, or ignore some processes by a rule.";
pub const CGROUP: &str = "--cgroup takes a folder of the cgroup v2 hierarchy, or of v1's perf_event one.";
pub const NO_PMU: &str = "Most virtual machines have no hardware counters: use --event cpu-clock.";
pub const LOST_COUNTER: &str = "Samples are missing: another program holds the processor's counters. The collector \
     asks again at each window. Stop that program, or use --event cpu-clock.";
pub const PID_NAMESPACE: &str =
    "Share the host's pid namespace (Docker: --pid=host; Kubernetes: hostPID: true).";

pub fn no_events(error: &io::Error) -> String {
    match (error.raw_os_error(), procfs::sysctl("perf_event_paranoid")) {
        (Some(libc::ENOSYS), _) | (_, None) => {
            "This kernel or sandbox has no perf events (CONFIG_PERF_EVENTS).".into()
        }
        (_, Some(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}: run `sysctl kernel.perf_event_paranoid=2`, or grant CAP_SYS_ADMIN."
        ),
        _ => {
            "A seccomp filter or security module forbids perf_event_open. In Docker, add --cap-add PERFMON. \
              Under CRI-O or Podman, also make the seccomp profile Unconfined."
                .into()
        }
    }
}

/// The flags that make a runtime write the names of the code it compiles.
pub fn jit_flags(executable: &str) -> Option<&'static str> {
    Some(match executable {
        "node" | "nodejs" => "Start it with --perf-basic-prof --interpreted-frames-native-stack.",
        "java" => {
            "Start it with -XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` once it is warm."
        }
        "dotnet" => "Start it with DOTNET_PerfMapEnabled=1.",
        "beam.smp" => "Start it with +JPperf true.",
        _ => return None,
    })
}
