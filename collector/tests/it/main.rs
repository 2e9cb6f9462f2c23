//! The collector's binary on real perf events, cgroups and namespaces, and with the real server.

/// Ends a test that cannot run here, and says so past the capture of its output.
macro_rules! require {
    (perf events) => {
        require!(crate::support::can_sample(), "root, or kernel.perf_event_paranoid at 2 or below")
    };
    (root) => {
        require!(crate::support::is_root(), "root")
    };
    ($condition:expr, $what:expr) => {
        if !$condition {
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let line = format!("SKIPPED {test}: it needs {}\n", $what);
            std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
            return;
        }
    };
}

mod annotation;
mod captures;
mod counters;
mod counters_at_ends;
mod delivery;
mod discovery;
mod faults;
mod names;
mod operating;
mod periods;
mod regression;
mod stacks;
mod support;
mod targets;
mod tls;
mod upgrades;
mod whole_path;
