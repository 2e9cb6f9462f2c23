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
use super::crowd::Crowd;
use super::pacer::{PERIODS, Pacer, Wish};
use super::sampler::Scope;
use crate::{clock, sys};

#[derive(Default)]
pub(super) struct Ladder {
    hertz: u64,
    cpus: HashMap<u32, CpuLadder>,
    rung_of_event: HashMap<u64, usize>,
    command: Option<Command>,
    crowd: Option<Crowd>,
}

/// A command inherits the events from our own thread. `enable_on_exec` would leave that out, but would
/// also switch the first rung on again at each later exec. So samples are dropped instead.
#[derive(Default)]
struct Command {
    has_started: bool,
}

struct CpuLadder {
    /// For each rung, those of all targets.
    events: [Vec<OwnedFd>; PERIODS.len()],
    pacer: Pacer,
    samples: u64,
    rung: usize,
    /// Both rungs are on during a switch, and this tells whose samples count.
    switched: Duration,
    earlier_rung: usize,
}

impl Ladder {
    /// Makes ready for `open`. Each CPU goes on at the rung that it had.
    pub fn prepare(&mut self, hertz: u64, scope: &Scope<'_>) {
        self.hertz = hertz;
        self.rung_of_event.clear();
        self.command = matches!(scope, Scope::NextCommand).then(Command::default);
        if scope.is_inherited() {
            self.crowd.get_or_insert_with(|| Crowd::new(clock::monotonic()));
        }
    }

    /// Adds one target's events on one CPU. `attributes` are those of any fixed period.
    pub fn open(
        &mut self,
        cpu: u32,
        mut attributes: perf_event_attr,
        open: impl Fn(perf_event_attr) -> io::Result<OwnedFd>,
    ) -> io::Result<()> {
        let ladder = self.cpus.entry(cpu).or_insert_with(CpuLadder::new);
        attributes.set_enable_on_exec(0);
        for (rung, period) in PERIODS.into_iter().enumerate() {
            attributes.sample_period = period;
            attributes.set_disabled((rung != ladder.rung).into());
            let event = open(attributes)?;
            self.rung_of_event.insert(sys::event_id(&event)?, rung);
            ladder.events[rung].push(event);
        }
        Ok(())
    }

    /// The samples that are already in the rings can still be weighed.
    pub fn close(&mut self) {
        self.cpus.values_mut().flat_map(|ladder| &mut ladder.events).for_each(Vec::clear);
    }

    /// Gives a sample its period, and says whether the record counts.
    pub fn weigh(&mut self, cpu: u32, record: &mut Record<'_>) -> bool {
        match (&mut *record, self.cpus.get_mut(&cpu), &mut self.command) {
            (Record::Name { is_exec: true, .. }, _, Some(command)) => command.has_started = true,
            (Record::LostSamples(count), Some(ladder), _) => ladder.samples += *count,
            (Record::Sample(sample), Some(ladder), command) => {
                let rung = if sample.time < ladder.switched { ladder.earlier_rung } else { ladder.rung };
                let is_ours = |it: &Command| !it.has_started || sample.pid == std::process::id();
                if self.rung_of_event.get(&sample.event_id) != Some(&rung)
                    || command.as_ref().is_some_and(is_ours)
                {
                    return false;
                }
                ladder.samples += 1;
                sample.period = PERIODS[rung];
            }
            _ => {}
        }
        self.crowd.iter_mut().for_each(|crowd| crowd.follow(cpu, record));
        true
    }

    /// Call it once every record before `now` has been weighed.
    pub fn steer(&mut self, now: Duration) {
        let longest_period = self.crowd.as_mut().map_or(u64::MAX, |crowd| crowd.longest_period(now));
        let wish = Wish { hertz: self.hertz, longest_period };
        for ladder in self.cpus.values_mut() {
            let rung = ladder.pacer.rung_after(std::mem::take(&mut ladder.samples), wish, now);
            if rung != ladder.rung {
                ladder.switch_to(rung);
            }
        }
    }
}

impl CpuLadder {
    fn new() -> Self {
        Self {
            events: Default::default(),
            pacer: Pacer::new(clock::monotonic()),
            samples: 0,
            rung: 0,
            switched: Duration::ZERO,
            earlier_rung: 0,
        }
    }

    fn switch_to(&mut self, rung: usize) {
        self.events[rung].iter().for_each(|event| sys::switch_event(event, true));
        self.switched = clock::monotonic();
        self.earlier_rung = std::mem::replace(&mut self.rung, rung);
        self.events[self.earlier_rung].iter().for_each(|event| sys::switch_event(event, false));
    }
}
