//! Finds out what may be sampled, by trying.

use std::io;

use anyhow::{Result, anyhow, bail};
use perf_event_open_sys::bindings::perf_event_attr;

use super::attributes::{Settings, base_attributes, sample_attributes};
use super::cpus::OnlineCpus;
use super::{Event, Rate};
use crate::{advice, sys};

/// What the kernel lets this process sample.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub kernel: bool,
    pub whole_host: bool,
}

impl Access {
    pub fn probe() -> Result<Self> {
        let cpu = OnlineCpus::read()?.numbers[0];
        let open = |pid, with_kernel: bool| {
            let mut attributes = base_attributes(Event::DUMMY);
            attributes.set_disabled(1);
            attributes.set_exclude_kernel((!with_kernel).into());
            sys::open_event(attributes, pid, cpu, 0)
        };
        open(0, false)
            .map_err(|error| anyhow!("perf events are refused ({error}). {}", advice::no_events(&error)))?;
        Ok(Self { kernel: open(0, true).is_ok(), whole_host: open(-1, false).is_ok() })
    }

    /// Whether `event` can be sampled on every CPU. Where cores are of two kinds, a generic hardware
    /// event may exist on one kind only, and the other's time would be missing.
    pub fn check(self, event: Event) -> Result<()> {
        if event.needs_kernel() && !self.kernel {
            bail!("{} happen in the kernel, which may not be sampled. {}", event.name, advice::KERNEL);
        }
        let attributes = self.trial_attributes(event, Rate::Frequency(1), 0);
        for cpu in OnlineCpus::read()?.numbers {
            if let Err(error) = sys::open_event(attributes, if self.whole_host { -1 } else { 0 }, cpu, 0) {
                let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
                let why = if event.is_hardware() && !is_denied { advice::NO_PMU } else { advice::KERNEL };
                bail!("CPU {cpu} cannot sample {} ({error}). {why}", event.name);
            }
        }
        Ok(())
    }

    /// The best precision at which every CPU samples `event`. The highest, 3, is not asked for: it needs
    /// one particular counter, which may be in use. AMD's offers it only at a period that 16 divides.
    pub fn precision(self, event: Event, rate: Rate) -> u8 {
        let is_offered = |&precision: &u8| {
            let attributes = self.trial_attributes(event, rate, precision);
            // On this process, since a PMU that serves one process serves a whole CPU too.
            let opens = |&cpu: &u32| sys::open_event(attributes, 0, cpu, 0).is_ok();
            event.is_hardware() && OnlineCpus::read().is_ok_and(|online| online.numbers.iter().all(opens))
        };
        [2, 1].into_iter().find(is_offered).unwrap_or(0)
    }

    fn trial_attributes(self, event: Event, rate: Rate, precision: u8) -> perf_event_attr {
        let settings = Settings {
            event,
            rate,
            precision,
            with_kernel: self.kernel,
            with_runtimes: false,
            ring_budget: 0,
        };
        let mut attributes = sample_attributes(settings, 8);
        attributes.set_disabled(1);
        attributes
    }
}
