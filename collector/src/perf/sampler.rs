//! Opens the events of a target on every CPU, and opens them again when the rate or the CPUs change.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use anyhow::{Result, anyhow, bail};
use foldhash::{HashMap, HashSet};
use nix::errno::Errno;
use nix::libc;
use perf_event_open_sys::bindings::{PERF_FLAG_PID_CGROUP, PERF_SAMPLE_PERIOD, perf_event_attr};

use super::cpus::OnlineCpus;
use super::record::{ID_FIELDS, Record, SAMPLE_FIELDS};
use super::rings::{self, CpuRings, RingPlan};
use super::{Event, Rate};
use crate::process::procfs;
use crate::{advice, arch, clock, sys};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub event: Event,
    pub rate: Rate,
    /// perf's `precise_ip`.
    pub precision: u8,
    pub with_kernel: bool,
    pub ring_budget: usize,
}

pub enum Scope<'a> {
    Host,
    Cgroup(&'a File),
    /// With all their threads, and whatever those start from now on.
    Processes(&'a [u32]),
    /// The next program that this thread starts, from its exec on.
    NextCommand,
}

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
        let settings = Settings {
            event,
            rate: Rate::Frequency(1),
            precision: 0,
            with_kernel: self.kernel,
            ring_budget: 0,
        };
        let mut attributes = sample_attributes(settings, 8);
        attributes.set_disabled(1);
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
    /// one particular counter, which may be in use.
    pub fn precision(self, event: Event) -> u8 {
        let is_offered = |&precision: &u8| {
            let settings = Settings {
                event,
                rate: Rate::Frequency(1),
                precision,
                with_kernel: self.kernel,
                ring_budget: 0,
            };
            let mut attributes = sample_attributes(settings, 8);
            attributes.set_disabled(1);
            // On this process, since a PMU that serves one process serves a whole CPU too.
            let opens = |&cpu: &u32| sys::open_event(attributes, 0, cpu, 0).is_ok();
            event.is_hardware() && OnlineCpus::read().is_ok_and(|online| online.numbers.iter().all(opens))
        };
        [2, 1].into_iter().find(is_offered).unwrap_or(0)
    }
}

pub struct Sampler {
    settings: Settings,
    plan: RingPlan,
    online: OnlineCpus,
    rings: Vec<CpuRings>,
    sampling: Vec<OwnedFd>,
    tracking: Vec<OwnedFd>,
    /// A thread that starts while we attach may both inherit events and get its own. Where that can have
    /// happened, only the first event heard from counts for each thread and CPU.
    first_events: Option<HashMap<(u32, u32), u64>>,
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
            tracking: Vec::new(),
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

    pub fn cpus_changed(&self) -> bool {
        OnlineCpus::read().is_ok_and(|online| online != self.online)
    }

    /// Until the next `attach`.
    pub fn stop_sampling(&mut self) {
        self.sampling.clear();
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
            for tid in pids.iter().flat_map(|&pid| procfs::threads(pid)).filter(|&tid| attached.insert(tid)) {
                match self.open_on_each_cpu(tid as i32, scope) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => refusal = Some(error),
                    outcome => outcome?,
                }
            }
            if attached.len() == before {
                break;
            }
            if pass > 0 || pids.len() > 1 {
                self.first_events = Some(HashMap::default());
            }
        }
        refusal.filter(|_| self.sampling.is_empty()).map_or(Ok(()), Err)
    }

    fn open_on_each_cpu(&mut self, target: i32, scope: &Scope<'_>) -> io::Result<()> {
        let flags = if matches!(scope, Scope::Cgroup(_)) { PERF_FLAG_PID_CGROUP } else { 0 };
        let waits_for_exec = matches!(scope, Scope::NextCommand);
        let sampling = sample_attributes(self.settings, self.plan.stack_bytes);
        for rings in self.rings.iter().filter(|rings| self.online.numbers.contains(&rings.cpu)) {
            for (mut attributes, ring, events) in [
                (tracking_attributes(), &rings.tracking, &mut self.tracking),
                (sampling, &rings.samples, &mut self.sampling),
            ] {
                attributes.set_inherit((waits_for_exec || matches!(scope, Scope::Processes(_))).into());
                attributes.set_disabled(waits_for_exec.into());
                attributes.set_enable_on_exec(waits_for_exec.into());
                let event = sys::open_event(attributes, target, rings.cpu, flags)?;
                ring.attach(&event)?;
                events.push(event);
            }
        }
        Ok(())
    }

    /// Hands over every record up to now, oldest first.
    pub fn drain(&mut self, mut take: impl FnMut(Record<'_>)) {
        let fixed_period = match self.settings.rate {
            Rate::Period(events) => Some(events),
            Rate::Frequency(_) => None,
        };
        let first_events = &mut self.first_events;
        rings::drain(&mut self.rings, clock::monotonic(), fixed_period, |cpu, record| {
            if let (Some(first_events), Record::Sample(sample)) = (first_events.as_mut(), &record) {
                // Forgetting is harmless: whichever event is heard from next serves as well.
                if first_events.len() > 1 << 16 {
                    first_events.clear();
                }
                if *first_events.entry((sample.tid, cpu)).or_insert(sample.event_id) != sample.event_id {
                    return;
                }
            }
            take(record);
        });
    }

    /// Readable when a ring of samples is filling up.
    pub fn sample_fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|rings| rings.samples.as_fd())
    }

    /// Readable when a process has started, ended or mapped code.
    pub fn tracking_fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|rings| rings.tracking.as_fd())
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

fn tracking_attributes() -> perf_event_attr {
    let mut attributes = base_attributes(Event::DUMMY);
    attributes.set_task(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes
}

fn sample_attributes(settings: Settings, stack_bytes: u32) -> perf_event_attr {
    let mut attributes = base_attributes(settings.event);
    attributes.sample_type = SAMPLE_FIELDS;
    attributes.set_precise_ip(settings.precision.into());
    attributes.sample_regs_user = arch::SAMPLED_MASK;
    attributes.sample_stack_user = stack_bytes;
    attributes.set_exclude_kernel((!settings.with_kernel).into());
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
