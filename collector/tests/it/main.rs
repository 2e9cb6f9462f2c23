//! The collector's binary on real perf events, cgroups and namespaces, and with the real server.

/// Ends a test that cannot run here.
macro_rules! require {
    (perf events) => {
        require!(crate::support::can_sample(), "root, or kernel.perf_event_paranoid at 2 or below")
    };
    (hardware counters) => {
        require!(crate::support::has_hardware_counters(), "hardware counters")
    };
    (bpf) => {
        require!(crate::support::is_root(), "root, for BPF")
    };
    (root) => {
        require!(crate::support::is_root(), "root")
    };
    ($condition:expr, $what:expr) => {
        if !$condition {
            return crate::support::skip($what);
        }
    };
}

mod annotation;
mod binaries;
mod captures;
mod counters;
mod counters_at_ends;
mod counters_when_idle;
mod cycles;
mod delivery;
mod discovery;
mod faults;
mod go;
mod goodbye;
mod import_order;
mod inlining;
mod interpreters;
mod names;
mod operating;
mod periods;
mod processes;
mod runtimes;
mod scraping;
mod stacks;
mod stalls;
mod support;
mod targets;
mod tls;
mod totals;
mod upgrades;
mod wall;
mod whole_path;
