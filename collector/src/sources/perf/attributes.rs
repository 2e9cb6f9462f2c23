//! What we ask of the kernel when we open an event.

use std::time::Duration;

use nix::libc;
use perf_event_open_sys::bindings::{PERF_SAMPLE_PERIOD, perf_event_attr};

use super::record::{ID_FIELDS, SAMPLE_FIELDS};
use super::{Event, Rate};
use crate::arch;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub event: Event,
    pub rate: Rate,
    /// perf's `precise_ip`.
    pub precision: u8,
    pub with_kernel: bool,
    /// Whether the functions of runtimes are read.
    pub with_runtimes: bool,
    pub ring_budget: usize,
}

impl Settings {
    /// Whether so much CPU time without a sample means that the event has stopped.
    pub fn must_have_sampled(&self, cpu_time: Duration) -> bool {
        let expected =
            self.rate.samples_a_second(self.event).map(|hertz| hertz as f64 * cpu_time.as_secs_f64());
        self.event == Event::CYCLES && expected.is_some_and(|samples| samples >= 100.0)
    }
}

pub(super) fn base_attributes(event: Event) -> perf_event_attr {
    let mut attributes = perf_event_attr {
        type_: event.kind,
        config: event.config.into(),
        sample_type: ID_FIELDS,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}

pub(super) fn tracking_attributes() -> perf_event_attr {
    let mut attributes = base_attributes(Event::DUMMY);
    attributes.set_task(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes
}

pub(super) fn sample_attributes(settings: Settings, stack_bytes: u32) -> perf_event_attr {
    let mut attributes = base_attributes(settings.event);
    attributes.sample_type = SAMPLE_FIELDS;
    attributes.set_precise_ip(settings.precision.into());
    attributes.sample_regs_user = arch::SAMPLED_MASK;
    attributes.sample_stack_user = stack_bytes;
    attributes.set_exclude_kernel((!settings.with_kernel).into());
    // AMD's precise sampling refuses every filter.
    attributes.set_exclude_hv((!settings.with_kernel).into());
    // Newer kernels refuse an unprivileged event that could show their addresses in a call chain.
    attributes.set_exclude_callchain_kernel((!settings.with_kernel).into());
    // Counters may take turns on the processor and be scaled up. Samples cannot.
    attributes.set_pinned(settings.event.is_hardware().into());
    // Some PMUs refuse this filter; their idle samples are dropped later.
    attributes.set_exclude_idle(settings.event.is_clock().into());
    match settings.rate {
        Rate::Frequency(hertz) => {
            attributes.set_freq(1);
            attributes.sample_freq = hertz;
            attributes.sample_type |= u64::from(PERF_SAMPLE_PERIOD);
        }
        // Asked for the period too, the kernel would ignore it and sample every software event.
        Rate::Period(events) => attributes.sample_period = events,
    }
    attributes
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::OwnedFd;

    use super::*;
    use crate::sys;

    const CYCLES: Settings = Settings {
        event: Event::CYCLES,
        rate: Rate::Frequency(99),
        precision: 2,
        with_kernel: true,
        with_runtimes: false,
        ring_budget: 1 << 20,
    };

    #[test]
    fn a_precise_event_has_none_of_the_filters_that_amd_refuses() {
        let it = sample_attributes(CYCLES, 8);
        let filters =
            [it.exclude_user(), it.exclude_kernel(), it.exclude_hv(), it.exclude_idle(), it.exclude_guest()];
        assert_eq!((it.precise_ip(), filters), (2, [0; 5]));
    }

    /// Only a PMU can put an event into its error state, so a file that reads as it does stands in.
    #[test]
    fn an_event_that_has_stopped_is_noticed() {
        let open = |path| OwnedFd::from(File::open(path).unwrap());
        assert_eq!(["/dev/null", "/dev/zero"].map(|path| sys::is_in_error_state(&open(path))), [true, false]);

        let is_missed =
            |settings: Settings, seconds| settings.must_have_sampled(Duration::from_secs_f64(seconds));
        let rare = Settings { event: "cache-misses".parse().unwrap(), ..CYCLES };
        assert_eq!(
            [is_missed(CYCLES, 2.0), is_missed(CYCLES, 0.1), is_missed(rare, 2.0)],
            [true, false, false]
        );
    }
}
