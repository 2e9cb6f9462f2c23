//! The host's clocks.

use std::time::Duration;

use flamekeep_profile::UnixMillis;
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

/// The clock of perf records. It stands still during a suspend.
pub fn monotonic() -> Duration {
    read(ClockId::CLOCK_MONOTONIC)
}

/// Runs on during a suspend, and nobody can set it.
pub fn since_boot() -> Duration {
    read(ClockId::CLOCK_BOOTTIME)
}

pub fn wall() -> UnixMillis {
    UnixMillis(read(ClockId::CLOCK_REALTIME).as_millis() as i64)
}

pub fn own_cpu() -> Duration {
    read(ClockId::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn thread_cpu() -> Duration {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// The CPU time of all of a process's threads, until its parent has waited for it.
pub fn process_cpu(pid: u32) -> Option<Duration> {
    clock_getcpuclockid(Pid::from_raw(pid as i32)).and_then(ClockId::now).ok().map(Duration::from)
}

fn read(clock: ClockId) -> Duration {
    clock.now().expect("Linux has this clock").into()
}
