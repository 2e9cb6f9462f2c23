//! The events and rings of a target, and the records that count among theirs.

mod attach;
mod first_events;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Rate;
use super::attributes::Settings;
use super::cpus::OnlineCpus;
use super::parents::Parents;
use super::period_selector::PeriodSelector;
use super::record::{Record, SampleFormat};
use super::rings::{self, CpuRings, RingPlan};
use super::short_threads::ShortThreads;
use crate::host::clock;
use crate::sources::bpf::Walkers;
use crate::{advice, sys};
use first_events::FirstEvents;

pub struct Sampler {
    settings: Settings,
    plan: RingPlan,
    online: OnlineCpus,
    rings: Vec<CpuRings>,
    sampling: Vec<OwnedFd>,
    /// Has the events in place of `sampling`.
    selector: Option<PeriodSelector>,
    tracking: Vec<OwnedFd>,
    parents: Option<Parents>,
    is_inherited: bool,
    /// `None` where whole CPUs are sampled anyway, or may not be.
    short_threads: Option<ShortThreads>,
    /// Since `take_gaps`.
    has_gaps: bool,
    /// `None` unless a thread can have two events.
    first_events: Option<FirstEvents>,
    /// `None` where runtimes are not read.
    walkers: Option<Result<Rc<Walkers>, String>>,
    /// Whether the sampling events run them.
    runs_walkers: bool,
}

impl Sampler {
    /// Makes the rings. Nothing is sampled until `attach`.
    pub fn new(settings: Settings) -> Result<Self> {
        let online = OnlineCpus::read()?;
        let mut plan =
            RingPlan::new(online.numbers.len(), settings.event, settings.rate, settings.ring_budget);
        let rings = loop {
            match online.numbers.iter().map(|&cpu| CpuRings::new(cpu, plan)).collect() {
                Ok(rings) => break rings,
                Err(error) => match plan.halved() {
                    Some(smaller) => plan = smaller,
                    None => bail!("no memory can be locked for samples ({error}). {}", advice::RINGS),
                },
            }
        };
        let mut sampler = Self {
            settings,
            plan,
            online,
            rings,
            sampling: Vec::new(),
            selector: None,
            tracking: Vec::new(),
            parents: None,
            is_inherited: false,
            short_threads: None,
            has_gaps: false,
            first_events: None,
            walkers: settings.with_runtimes.then(|| {
                Walkers::load().map(Rc::new).map_err(|error| format!("BPF cannot be used ({error:#})"))
            }),
            runs_walkers: false,
        };
        if let Err(error) = sampler.open_walker_outputs().and_then(|()| sampler.try_walkers()) {
            sampler.walkers = Some(Err(format!("BPF cannot be used with perf events ({error:#})")));
        }
        Ok(sampler)
    }

    pub fn walkers(&self) -> Option<Result<Rc<Walkers>, String>> {
        self.walkers.clone()
    }

    pub fn runs_walkers(&self) -> bool {
        self.runs_walkers && self.usable_walkers().is_some()
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn plan(&self) -> RingPlan {
        self.plan
    }

    pub fn ring_bytes(&self) -> usize {
        self.rings.len() * (self.plan.sample_bytes + self.plan.tracking_bytes)
    }

    /// Whether `attach` would open other events than are open.
    pub fn is_outdated(&self) -> bool {
        let has_calmed =
            |it: &ShortThreads| !it.cpu_events.is_empty() && !it.need_whole_cpus(clock::monotonic());
        self.short_threads.as_ref().is_some_and(has_calmed)
            || OnlineCpus::read().is_ok_and(|online| online != self.online)
    }

    /// Whether the kernel has switched an event off for good, as it does with a pinned one that finds no free
    /// counter. It does not tell of the copies that threads have inherited.
    pub fn has_lost_counter(&self) -> bool {
        self.settings.event.is_hardware() && self.sampling.iter().any(sys::is_in_error_state)
    }

    /// Whether more threads may be about to start, which would be missed until the next `drain`.
    pub fn expects_short_threads(&self) -> bool {
        self.short_threads.as_ref().is_some_and(|it| it.saw_start && it.cpu_events.is_empty())
    }

    /// Those that have inherited events, as far as they are followed. Some may have had no record.
    pub fn processes(&self) -> impl Iterator<Item = u32> {
        self.short_threads.iter().flat_map(|it| it.members.processes())
    }

    /// Whether time can have gone unsampled since the last call: in short threads, or behind a full ring.
    pub fn take_gaps(&mut self) -> bool {
        std::mem::take(&mut self.has_gaps)
    }

    /// Until the next `attach`.
    pub fn stop_sampling(&mut self) {
        self.sampling.clear();
        self.selector.iter_mut().for_each(PeriodSelector::close);
    }

    /// The selector then puts its own periods in place of this one.
    fn kernel_rate(&self) -> Rate {
        if self.selector.is_some() { Rate::Period(1) } else { self.settings.rate }
    }

    /// Hands over every record up to `now`, oldest first.
    pub fn drain(&mut self, now: Duration, mut take: impl FnMut(Record<'_>)) {
        let fixed_period = match self.kernel_rate() {
            Rate::Period(events) => Some(events),
            Rate::Frequency(_) => None,
        };
        let is_by_thread =
            self.is_inherited && self.short_threads.as_ref().is_none_or(|it| it.cpu_events.is_empty());
        self.has_gaps |= is_by_thread || self.rings.iter_mut().any(|rings| rings.is_full(self.plan));
        self.short_threads.iter_mut().for_each(|it| it.saw_start = false);
        let (first_events, selector) = (&mut self.first_events, &mut self.selector);
        let format = SampleFormat { sample_type: self.settings.event.sample_type(), fixed_period };
        rings::drain(&mut self.rings, now, format, |cpu, time, mut record| {
            if self.short_threads.as_mut().is_some_and(|it| !it.follow(time, &mut record)) {
                return;
            }
            self.parents.iter_mut().for_each(|parents| parents.follow(cpu, &record));
            if selector.as_mut().is_some_and(|selector| !selector.weigh(cpu, &mut record)) {
                return;
            }
            if let (Some(first_events), Record::Sample(sample)) = (first_events.as_mut(), &record)
                && is_by_thread
                && first_events.is_duplicate(sample, cpu, fixed_period.is_some())
            {
                return;
            }
            take(record);
        });
        self.short_threads.iter_mut().for_each(|it| it.members.finish_drain(now));
        self.selector.iter_mut().for_each(|selector| selector.steer(now));
        if !self.sampling.is_empty() {
            self.sample_whole_cpus_if_needed(now);
        }
    }

    /// Readable when a ring of samples is filling up. The kernel signals that after every so many bytes,
    /// even if they have been read, so there are none if a ring cannot fill in several times `pause`.
    pub fn sample_fds(&self, pause: Duration) -> impl Iterator<Item = BorrowedFd<'_>> {
        let room = self.plan.sample_bytes / self.plan.stack_bytes as usize;
        let hertz = self.settings.rate.samples_a_second(self.settings.event);
        let can_fill = hertz.is_none_or(|hertz| 4.0 * pause.as_secs_f64() * hertz as f64 > room as f64);
        self.rings.iter().filter(move |_| can_fill).map(|rings| rings.samples.as_fd())
    }

    /// Readable when a process has started, ended or mapped code.
    pub fn tracking_fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|rings| rings.tracking.as_fd())
    }
}
