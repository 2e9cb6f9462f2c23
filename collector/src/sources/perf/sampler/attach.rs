//! Opens the events of a target on every CPU, and opens them again when the rate or the CPUs change.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use foldhash::HashSet;
use nix::errno::Errno;
use nix::libc;
use perf_event_open_sys::bindings::PERF_FLAG_PID_CGROUP;
use tracing::warn;

use super::Sampler;
use super::first_events::FirstEvents;
use crate::host::{clock, procfs};
use crate::sources::bpf::Walkers;
use crate::sources::perf::attributes::{sample_attributes, tracking_attributes};
use crate::sources::perf::cpus::OnlineCpus;
use crate::sources::perf::period_selector::PeriodSelector;
use crate::sources::perf::rings::CpuRings;
use crate::sources::perf::short_threads::ShortThreads;
use crate::sources::perf::walked::WalkerOutput;
use crate::sources::perf::{Rate, Scope, Settings};
use crate::{advice, sys};

impl Sampler {
    /// Replaces all events. A rate cannot be changed in place, since inherited copies would keep the old.
    pub fn attach(&mut self, scope: &Scope<'_>, rate: Rate) -> Result<()> {
        if std::mem::replace(&mut self.online, OnlineCpus::read()?) != self.online {
            // A CPU's events end when it goes offline.
            self.rings.iter_mut().for_each(|rings| rings.walked = None);
        }
        for &cpu in &self.online.numbers {
            if self.rings.iter().all(|rings| rings.cpu != cpu) {
                self.rings.push(CpuRings::new(cpu, self.plan).map_err(|error| explain(error, scope))?);
            }
        }
        if let Err(error) = self.open_walker_outputs() {
            warn!("on some CPUs, the functions of runtimes have no names: {error:#}");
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
        // A copy that a thread has inherited cannot be given them later.
        self.runs_walkers = self.is_inherited || self.usable_walkers().is_some_and(|it| it.are_needed());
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

    /// Where an event has a BPF program, the kernel drops the samples that interrupt another tool's. So a host
    /// runs ours only from its first process that needs a walker.
    pub fn run_walkers_if_needed(&mut self) {
        let Some(walkers) = self.usable_walkers().filter(|it| !self.runs_walkers && it.are_needed()) else {
            return;
        };
        let mut events = self.sampling.iter().chain(self.selector.iter().flat_map(PeriodSelector::events));
        if let Err(error) = events.try_for_each(|event| walkers.run_at(event)) {
            warn!("on some CPUs, the functions of runtimes have no names: {error}");
        }
        self.runs_walkers = true;
    }

    pub(super) fn usable_walkers(&self) -> Option<Rc<Walkers>> {
        self.walkers.clone()?.ok()
    }

    pub(super) fn open_walker_outputs(&mut self) -> Result<()> {
        let Some(Ok(walkers)) = &self.walkers else { return Ok(()) };
        for rings in
            self.rings.iter_mut().filter(|it| it.walked.is_none() && self.online.numbers.contains(&it.cpu))
        {
            rings.walked = Some(WalkerOutput::open(walkers, rings.cpu, &rings.samples)?);
        }
        Ok(())
    }

    /// A security module may allow BPF and refuse this, which must not keep us from sampling.
    pub(super) fn try_walkers(&self) -> Result<()> {
        let mut attributes = sample_attributes(Settings { rate: Rate::Period(1 << 30), ..self.settings }, 8);
        attributes.set_disabled(1);
        let Some(walkers) = self.usable_walkers() else { return Ok(()) };
        Ok(walkers.run_at(&sys::open_event(attributes, 0, self.online.numbers[0], 0)?)?)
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
                self.first_events = Some(FirstEvents::default());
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
        let walkers = self.usable_walkers().filter(|_| self.runs_walkers);
        for rings in self.rings.iter().filter(|rings| self.online.numbers.contains(&rings.cpu)) {
            let open = |attributes, ring: &sys::Ring| {
                let event = sys::open_event(attributes, target, rings.cpu, flags)?;
                ring.attach(&event).map(|()| event)
            };
            self.tracking.push(open(tracking, &rings.tracking)?);
            let open_sampling = |attributes| with_walkers(open(attributes, &rings.samples)?, &walkers);
            match &mut self.selector {
                Some(selector) => selector.open(rings.cpu, sampling, open_sampling)?,
                None => self.sampling.push(open_sampling(sampling)?),
            }
        }
        Ok(())
    }

    /// Replaces the threads' sampling events if short threads call for it, and the kernel allows it.
    pub(super) fn sample_whole_cpus_if_needed(&mut self, now: Duration) {
        let walkers = self.usable_walkers();
        let is_needed = |it: &&mut ShortThreads| it.cpu_events.is_empty() && it.need_whole_cpus(now);
        let Some(short_threads) = self.short_threads.as_mut().filter(is_needed) else { return };
        let mut attributes = sample_attributes(self.settings, self.plan.stack_bytes);
        // Until all are open, their samples could not be told from the target's.
        attributes.set_disabled(1);
        let open = |rings: &CpuRings| {
            let event = with_walkers(sys::open_event(attributes, -1, rings.cpu, 0)?, &walkers)?;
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
}

fn with_walkers(event: OwnedFd, walkers: &Option<Rc<Walkers>>) -> io::Result<OwnedFd> {
    walkers.iter().try_for_each(|walkers| walkers.run_at(&event)).map(|()| event)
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
