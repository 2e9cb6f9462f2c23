//! A frequency for the events that the kernel counts itself, such as page faults.
//!
//! The kernel's own would misweigh them: it sets their period a sample late, so where the rate jumps the
//! period overshoots a thousandfold. Instead there is an event for each of a few fixed periods, and each
//! CPU has one of them switched on. A new period would not reach inherited events, but a switch does.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use foldhash::HashMap;
use perf_event_open_sys::bindings::perf_event_attr;

use super::Record;
use super::pacer::{PERIODS, Pacer, Wish};
use super::period_limit::PeriodLimit;
use super::scope::Scope;
use crate::host::clock;
use crate::sys;

#[derive(Default)]
pub(super) struct PeriodSelector {
    hertz: u64,
    cpus: HashMap<u32, CpuEvents>,
    index_of_event: HashMap<u64, usize>,
    command: Option<Command>,
    limit: Option<PeriodLimit>,
}

/// A command inherits the events from our own thread. `enable_on_exec` would leave that out, but would
/// also switch the first period on again at each later exec. So samples are dropped instead.
#[derive(Default)]
struct Command {
    has_started: bool,
}

struct CpuEvents {
    /// For each period, those of all targets.
    events: [Vec<OwnedFd>; PERIODS.len()],
    pacer: Pacer,
    samples: u64,
    index: usize,
    /// Both periods are on during a switch, and this tells whose samples count.
    switched: Duration,
    earlier_index: usize,
}

impl PeriodSelector {
    /// Makes ready for `open`. Each CPU goes on at the period that it had.
    pub fn prepare(&mut self, hertz: u64, scope: &Scope<'_>) {
        self.hertz = hertz;
        self.index_of_event.clear();
        self.command = matches!(scope, Scope::NextCommand).then(Command::default);
        if scope.is_inherited() {
            self.limit.get_or_insert_with(|| PeriodLimit::new(clock::monotonic()));
        }
    }

    /// Adds one target's events on one CPU. `attributes` are those of any fixed period.
    pub fn open(
        &mut self,
        cpu: u32,
        mut attributes: perf_event_attr,
        open: impl Fn(perf_event_attr) -> io::Result<OwnedFd>,
    ) -> io::Result<()> {
        let on_cpu = self.cpus.entry(cpu).or_insert_with(CpuEvents::new);
        attributes.set_enable_on_exec(0);
        for (index, period) in PERIODS.into_iter().enumerate() {
            attributes.sample_period = period;
            attributes.set_disabled((index != on_cpu.index).into());
            let event = open(attributes)?;
            self.index_of_event.insert(sys::event_id(&event)?, index);
            on_cpu.events[index].push(event);
        }
        Ok(())
    }

    pub fn events(&self) -> impl Iterator<Item = &OwnedFd> {
        self.cpus.values().flat_map(|on_cpu| &on_cpu.events).flatten()
    }

    /// The samples that are already in the rings can still be weighed.
    pub fn close(&mut self) {
        self.cpus.values_mut().flat_map(|on_cpu| &mut on_cpu.events).for_each(Vec::clear);
    }

    /// Gives a sample its period, and says whether the record counts.
    pub fn weigh(&mut self, cpu: u32, record: &mut Record<'_>) -> bool {
        match (&mut *record, self.cpus.get_mut(&cpu), &mut self.command) {
            (Record::Name { is_exec: true, .. }, _, Some(command)) => command.has_started = true,
            (Record::LostSamples(count), Some(on_cpu), _) => on_cpu.samples += *count,
            (Record::Sample(sample), Some(on_cpu), command) => {
                let index = if sample.time < on_cpu.switched { on_cpu.earlier_index } else { on_cpu.index };
                let is_ours = |it: &Command| !it.has_started || sample.pid == std::process::id();
                if self.index_of_event.get(&sample.event_id) != Some(&index)
                    || command.as_ref().is_some_and(is_ours)
                {
                    return false;
                }
                on_cpu.samples += 1;
                sample.period = PERIODS[index];
            }
            _ => {}
        }
        self.limit.iter_mut().for_each(|limit| limit.follow(cpu, record));
        true
    }

    /// Call it once every record before `now` has been weighed.
    pub fn steer(&mut self, now: Duration) {
        let longest_period = self.limit.as_mut().map_or(u64::MAX, |limit| limit.longest_period(now));
        let wish = Wish { hertz: self.hertz, longest_period };
        for on_cpu in self.cpus.values_mut() {
            let index = on_cpu.pacer.index_after(std::mem::take(&mut on_cpu.samples), wish, now);
            if index != on_cpu.index {
                on_cpu.switch_to(index);
            }
        }
    }
}

impl CpuEvents {
    fn new() -> Self {
        Self {
            events: Default::default(),
            pacer: Pacer::new(clock::monotonic()),
            samples: 0,
            index: 0,
            switched: Duration::ZERO,
            earlier_index: 0,
        }
    }

    fn switch_to(&mut self, index: usize) {
        self.events[index].iter().for_each(|event| sys::switch_event(event, true));
        self.switched = clock::monotonic();
        self.earlier_index = std::mem::replace(&mut self.index, index);
        self.events[self.earlier_index].iter().for_each(|event| sys::switch_event(event, false));
    }
}
