//! What a profile type measures, as far as that changes how it varies.

use crate::{Frame, FrameKind, ProfileType, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quantity {
    /// CPU time, or events that are sampled like it.
    Work,
    Allocation,
    /// What existed at an instant. The same objects are in one snapshot after another.
    Snapshot,
    /// Time that was spent on locks or off the CPU, or how often that happened.
    Waiting,
    /// The lifetimes of threads, in which one function's gain can be another's loss.
    Wall,
}

impl Quantity {
    pub fn of(profile_type: &ProfileType) -> Self {
        let name = profile_type.name.as_str();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            _ if profile_type.is_snapshot() => Self::Snapshot,
            "wall" => Self::Wall,
            "off_cpu" | "delay" | "contentions" => Self::Waiting,
            _ if starts(&["mutex_", "block_", "lock_"]) => Self::Waiting,
            _ if name.ends_with("_duration") || name.ends_with("_delay") => Self::Waiting,
            _ if starts(&["alloc"]) => Self::Allocation,
            _ => Self::Work,
        }
    }

    /// Whether twice the requests make twice as much of it. A cache or a sleeping thread stays as it is.
    pub fn follows_traffic(self) -> bool {
        matches!(self, Self::Work | Self::Allocation)
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Waiting | Self::Wall)
    }

    /// How many times as far as CPU time it is assumed to vary, until replicates show it.
    pub fn assumed_spread(self) -> f64 {
        match self {
            Self::Work | Self::Allocation => 1.0,
            Self::Snapshot | Self::Wall => 2.0,
            Self::Waiting => 4.0,
        }
    }
}

/// The most that one sample is taken to weigh, where nobody counted samples.
pub(super) fn heaviest_sample(profile_type: &ProfileType) -> f64 {
    match (profile_type.unit, profile_type.name.as_str()) {
        // The default interval of the heap profilers of Go and jemalloc.
        (Unit::Bytes, _) => 512.0 * 1024.0,
        (Unit::Count, "goroutine" | "goroutines" | "threadcreate") => 1.0,
        _ => f64::INFINITY,
    }
}

/// Whether the function only carries out a wait for its caller, who is then the one to name.
pub(super) fn is_wait_primitive(frame: &Frame) -> bool {
    const MODULES: [&str; 7] =
        ["libc.", "libc-", "libpthread", "ld-musl", "libstdc++", "libjvm", "libpython"];
    const PREFIXES: [&str; 20] = [
        "__gthread",
        "std::mutex::",
        "std::lock_guard",
        "futex",
        "__futex",
        "pthread_",
        "__lll_",
        "runtime.",
        "sync.",
        "syscall.",
        "internal/",
        "time.Sleep",
        "std::sys",
        "std::sync::",
        "std::thread::",
        "parking_lot",
        "java.util.concurrent.locks.",
        "jdk.internal.misc.",
        "java.lang.Object.wait",
        "java.lang.Thread.sleep",
    ];
    // With line tables alone, an inlined function has no path.
    const BARE_NAMES: [&str; 8] = ["lock", "wait", "wait_while", "park", "recv", "sleep", "read", "write"];
    let name = frame.name.trim_start_matches('<');
    frame.kind == FrameKind::Kernel
        || name.split('<').next().is_some_and(|name| BARE_NAMES.contains(&name))
        || MODULES.iter().any(|module| frame.module.starts_with(module))
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the function or thread is the JIT compiler of HotSpot, V8 or .NET.
pub(super) fn is_jit_compiler(frame: &Frame) -> bool {
    const PREFIXES: [&str; 6] = [
        "C1 Compiler",
        "C2 Compiler",
        "CompileBroker::",
        "v8::internal::compiler::",
        "v8::internal::OptimizingCompileDispatcher",
        "TieredCompilationManager::",
    ];
    PREFIXES.iter().any(|prefix| frame.name.starts_with(prefix))
}
