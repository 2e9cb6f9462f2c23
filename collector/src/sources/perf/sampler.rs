//! Opens the events of a target on every CPU, and opens them again when the rate or the CPUs change.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use foldhash::{HashMap, HashSet};
use nix::errno::Errno;
use nix::libc;
use perf_event_open_sys::bindings::PERF_FLAG_PID_CGROUP;

use super::Rate;
use super::attributes::{Settings, sample_attributes, tracking_attributes};
use super::cpus::OnlineCpus;
use super::parents::Parents;
use super::period_selector::PeriodSelector;
use super::record::{Record, SampleFormat};
use super::rings::{self, CpuRings, RingPlan};
use super::short_threads::ShortThreads;
use crate::host::{clock, procfs};
use crate::{advice, sys};

pub enum Scope<'a> {
    Host,
    Cgroup(&'a File),
    /// With all their threads, and whatever those start from now on.
    Processes(&'a [u32]),
    /// The next program that this thread starts, from its exec on.
    NextCommand,
}

impl Scope<'_> {
    /// Whether its events are those of threads, and not of CPUs.
    pub(super) fn is_inherited(&self) -> bool {
        matches!(self, Self::Processes(_) | Self::NextCommand)
    }
}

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
    /// A thread that starts while we attach may both inherit events and get its own. Where that can have
    /// happened, only the first event heard from counts for each thread, CPU and fixed period.
    first_events: Option<HashMap<(u32, u32, u64), u64>>,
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
        Ok(Self {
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
        })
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

    /// Whether time can have gone unsampled since the last call: in short threads, or behind a full ring.
    pub fn take_gaps(&mut self) -> bool {
        std::mem::take(&mut self.has_gaps)
    }

    /// Until the next `attach`.
    pub fn stop_sampling(&mut self) {
        self.sampling.clear();
        self.selector.iter_mut().for_each(PeriodSelector::close);
    }

    /// Replaces all events. A rate cannot be changed in place, since inherited copies would keep the old.
    pub fn attach(&mut self, scope: &Scope<'_>, rate: Rate) -> Result<()> {
        self.online = OnlineCpus::read()?;
        for &cpu in &self.online.numbers {
            if self.rings.iter().all(|rings| rings.cpu != cpu) {
                self.rings.push(CpuRings::new(cpu, self.plan).map_err(|error| explain(error, scope))?);
            }
        }
        // Hearing of a fork twice does no harm, and missing one does. With samples it is the reverse.
        let _until_replaced = std::mem::take(&mut self.tracking);
        self.stop_sampling();
        self.first_events = None;
        self.settings.rate = rate;
        if let Some(hertz) = rate.steered_frequency(self.settings.event) {
            self.selector.get_or_insert_default().prepare(hertz, scope);
        }
        self.is_inherited = scope.is_inherited();
        if self.is_inherited {
            self.parents.get_or_insert_default();
        }
        // Where the rate follows the events, a flood of them elsewhere on the host would drown the target's.
        if self.is_inherited && rate.samples_a_second(self.settings.event).is_some() {
            self.short_threads.get_or_insert_with(ShortThreads::new).forget_cpu_events();
        }
        match scope {
            Scope::Host => self.open_on_each_cpu(-1, scope),
            Scope::Cgroup(folder) => self.open_on_each_cpu(folder.as_raw_fd(), scope),
            Scope::NextCommand => self.open_on_each_cpu(0, scope),
            Scope::Processes(pids) => self.open_on_threads(pids, scope),
        }
        .map_err(|error| explain(error, scope))
    }

    fn open_on_threads(&mut self, pids: &[u32], scope: &Scope<'_>) -> io::Result<()> {
        let mut attached = HashSet::default();
        let mut refusal = None;
        for pass in 0..4 {
            let before = attached.len();
            let threads =
                pids.iter().flat_map(|&pid| procfs::threads(pid).into_iter().map(move |tid| (pid, tid)));
            for (pid, tid) in threads.filter(|&(_, tid)| attached.insert(tid)) {
                match self.open_on_each_cpu(tid as i32, scope) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => refusal = Some(error),
                    Err(error) => return Err(error),
                    Ok(()) => {
                        if let Some(short_threads) = &mut self.short_threads {
                            short_threads.members.add(pid, tid);
                        }
                    }
                }
            }
            if attached.len() == before {
                break;
            }
            if pass > 0 || pids.len() > 1 {
                self.first_events = Some(HashMap::default());
            }
        }
        refusal.filter(|_| self.tracking.is_empty()).map_or(Ok(()), Err)
    }

    fn open_on_each_cpu(&mut self, target: i32, scope: &Scope<'_>) -> io::Result<()> {
        let flags = if matches!(scope, Scope::Cgroup(_)) { PERF_FLAG_PID_CGROUP } else { 0 };
        let waits_for_exec = matches!(scope, Scope::NextCommand);
        let settings = Settings { rate: self.kernel_rate(), ..self.settings };
        let mut attributes = [tracking_attributes(), sample_attributes(settings, self.plan.stack_bytes)];
        for attributes in &mut attributes {
            attributes.set_inherit(scope.is_inherited().into());
            attributes.set_disabled(waits_for_exec.into());
            attributes.set_enable_on_exec(waits_for_exec.into());
        }
        let [tracking, sampling] = attributes;
        for rings in self.rings.iter().filter(|rings| self.online.numbers.contains(&rings.cpu)) {
            let open = |attributes, ring: &sys::Ring| {
                let event = sys::open_event(attributes, target, rings.cpu, flags)?;
                ring.attach(&event).map(|()| event)
            };
            self.tracking.push(open(tracking, &rings.tracking)?);
            match &mut self.selector {
                Some(selector) => {
                    selector.open(rings.cpu, sampling, |attributes| open(attributes, &rings.samples))?
                }
                None => self.sampling.push(open(sampling, &rings.samples)?),
            }
        }
        Ok(())
    }

    /// Replaces the threads' sampling events if short threads call for it, and the kernel allows it.
    fn sample_whole_cpus_if_needed(&mut self, now: Duration) {
        let is_needed = |it: &&mut ShortThreads| it.cpu_events.is_empty() && it.need_whole_cpus(now);
        let Some(short_threads) = self.short_threads.as_mut().filter(is_needed) else { return };
        let mut attributes = sample_attributes(self.settings, self.plan.stack_bytes);
        // Until all are open, their samples could not be told from the target's.
        attributes.set_disabled(1);
        let open = |rings: &CpuRings| {
            let event = sys::open_event(attributes, -1, rings.cpu, 0)?;
            rings.samples.attach(&event)?;
            Ok((sys::event_id(&event)?, event))
        };
        let online = self.rings.iter().filter(|rings| self.online.numbers.contains(&rings.cpu));
        match online.map(open).collect::<io::Result<(HashSet<u64>, Vec<OwnedFd>)>>() {
            Ok((ids, events)) => {
                events.iter().for_each(|event| sys::switch_event(event, true));
                // Closing the events of many threads takes a while, and none must count twice meanwhile.
                short_threads.replace_thread_events(ids, clock::monotonic());
                (self.sampling, self.parents) = (events, None);
            }
            Err(_) => self.short_threads = None,
        }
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
            {
                // Forgetting is harmless: whichever event is heard from next serves as well.
                if first_events.len() > 1 << 16 {
                    first_events.clear();
                }
                let period = fixed_period.map_or(0, |_| sample.period);
                if *first_events.entry((sample.tid, cpu, period)).or_insert(sample.event_id)
                    != sample.event_id
                {
                    return;
                }
            }
            take(record);
        });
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

fn explain(error: io::Error, scope: &Scope<'_>) -> anyhow::Error {
    let fix = match (Errno::from_raw(error.raw_os_error().unwrap_or(0)), scope) {
        (Errno::EACCES | Errno::EPERM, Scope::Processes(_)) => advice::OTHER_USERS,
        (Errno::EACCES | Errno::EPERM, _) => advice::WHOLE_HOST,
        (Errno::EMFILE, _) => advice::OPEN_FILES,
        (Errno::ENOENT | Errno::EBADF, Scope::Cgroup(_)) => advice::CGROUP,
        _ => "Run `flamekeep-collector doctor`.",
    };
    anyhow!("cannot open perf events ({error}). {fix}")
}
