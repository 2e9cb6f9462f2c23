//! The first stage: follows processes through their records, and unwinds their samples.
//!
//! It never loads symbols, so the rings keep being drained while a large binary is indexed.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::Quality;
use foldhash::HashMap;

use super::Wall;
use crate::discovery::{Discovery, Identity};
use crate::fold::Tally;
use crate::host::procfs::{self, MappedName, MapsLine};
use crate::location::{Location, UserStack};
use crate::process::{CpuAccounting, ProcessTable};
use crate::runtimes::Runtimes;
use crate::sample::Sample;
use crate::sources::bpf::Walkers;
use crate::sources::counters::Counting;
use crate::sources::perf::{Event, Record};
use crate::unwind::{Batch, RawSample, Unwinder};

pub struct Tracker {
    pub accounting: CpuAccounting,
    pub batch: Batch,
    pub counting: Counting,
    pub processes: ProcessTable,
    pub runtimes: Runtimes,
    /// In a capture, the samples of other services are dropped before they cost an unwinding.
    pub only_service: Option<String>,
    /// Since the start, less those that were dropped.
    pub samples_taken: u64,
    /// How long samples may wait in the rings, for the sake of runtimes.
    pub patience: Duration,
    pub wall: Option<Wall>,
    /// In a capture of `wall`, samples only give running threads their stacks.
    pub is_only_wall: bool,
    /// Records up to this time have been taken.
    pub(super) drained_at: Duration,
    unwinder: Unwinder,
    user_stack: UserStack,
    event: Event,
    lost_samples: u64,
    throttles: HashMap<Arc<Identity>, u64>,
    saw_process_records: bool,
}

impl Tracker {
    pub fn new(discovery: Discovery, event: Event) -> Self {
        Self {
            accounting: CpuAccounting::default(),
            batch: Batch::default(),
            counting: Counting::default(),
            only_service: None,
            processes: ProcessTable::new(discovery),
            samples_taken: 0,
            patience: Duration::MAX,
            runtimes: Runtimes::default(),
            wall: None,
            is_only_wall: false,
            drained_at: Duration::ZERO,
            unwinder: Unwinder::new(),
            user_stack: UserStack::default(),
            event,
            lost_samples: 0,
            throttles: HashMap::default(),
            saw_process_records: false,
        }
    }

    pub fn take(&mut self, record: Record<'_>, now: Duration) {
        self.saw_process_records |= !matches!(record, Record::Sample(_));
        self.wall.iter_mut().for_each(|wall| wall.follow(&record));
        match record {
            // The idle task, and anything outside our pid namespace.
            Record::Sample(Sample { pid: 0, .. })
            | Record::Throttle { pid: 0 }
            | Record::Fork { pid: 0, .. } => {}
            Record::Sample(sample) => self.sample(&sample),
            Record::Map { pid, start, length, offset, device, inode, generation, path } => {
                let name = MappedName { path: procfs::file_path(path), device, inode, generation };
                self.runtimes.mapped(pid, &name.path);
                self.processes
                    .mapped(pid, MapsLine { range: start..start.saturating_add(length), offset, name });
            }
            Record::Name { pid, tid, name, is_exec } => {
                self.processes.named(pid, tid, name, is_exec);
                if is_exec {
                    self.runtimes.forget(pid);
                }
            }
            Record::Fork { pid, tid, parent_pid, parent_tid } => {
                self.processes.forked(pid, tid, parent_pid, parent_tid);
                if pid != parent_pid {
                    self.accounting.born(pid, Some(parent_pid));
                    self.counting.forked(pid, parent_pid);
                    self.runtimes.forked(pid, parent_pid);
                }
            }
            Record::Exit { pid, tid, parent_pid } => {
                self.accounting.exited(pid, parent_pid);
                self.counting.exited(pid, &mut self.processes);
                self.processes.exited(pid, tid, now);
            }
            Record::LostSamples(count) => self.lost_samples += count,
            Record::LostTrack => self.lost_track(),
            Record::Throttle { pid } => {
                if let Some(identity) = self.processes.identity(pid) {
                    *self.throttles.entry(identity).or_default() += 1;
                }
            }
        }
    }

    /// Reads the runtimes of these processes from their first sample on, and of all that come.
    pub fn read_runtimes(&mut self, walkers: Option<Result<Rc<Walkers>, String>>, running: &[u32]) {
        self.runtimes = Runtimes::new(walkers);
        self.runtimes.only_service = self.only_service.clone();
        self.runtimes.adopt(running, &mut self.processes);
        // No event tells of their execs and mappings yet.
        self.processes.lost_track();
    }

    fn lost_track(&mut self) {
        self.processes.lost_track();
        self.runtimes.lost_track();
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        let &Sample { sample_type, pid, tid, period, .. } = sample;
        // A process's last instants, after its pid has been released, come with none.
        if pid == u32::MAX {
            return;
        }
        let identity = self.identity(pid);
        if sample_type == self.event.sample_type() {
            self.accounting.sampled(pid, identity.as_ref(), period);
        }
        let Some(identity) = identity else { return self.runtimes.forget(pid) };
        let unwound = self.unwind(sample, identity);
        if let Some(wall) = &mut self.wall {
            wall.sampled(pid, tid, &unwound, &self.batch.frames[unwound.frames.clone()]);
        }
        if self.is_only_wall {
            return self.batch.frames.truncate(unwound.frames.start);
        }
        self.samples_taken += 1;
        self.batch.has_jit_code |= unwound.jit.is_some();
        self.batch.samples.push(unwound);
    }

    /// `None` for a process that is not profiled.
    pub(super) fn identity(&mut self, pid: u32) -> Option<Arc<Identity>> {
        self.processes.identity(pid).filter(|it| is_wanted(it, self.only_service.as_deref()))
    }

    /// Adds its frames to the batch, but not the sample.
    pub(super) fn unwind(&mut self, sample: &Sample<'_>, identity: Arc<Identity>) -> RawSample {
        let &Sample { sample_type, pid, tid, period, .. } = sample;
        let frames = &mut self.batch.frames;
        let first = frames.len();
        for (depth, &bytes) in sample.kernel_chain.iter().enumerate() {
            frames.push(Location::Kernel(u64::from_ne_bytes(bytes).wrapping_sub(u64::from(depth > 0))));
        }
        self.runtimes.prepare(pid, &mut self.processes);
        let is_whole = sample.user.as_ref().is_none_or(|user| {
            let Some(mut code_at) = self.processes.code_of(pid, tid) else { return false };
            let runtime = self.runtimes.sampled(sample, user);
            self.unwinder.unwind(user, &mut code_at, runtime, &mut self.user_stack);
            frames.append(&mut self.user_stack.frames);
            self.user_stack.is_whole
        });
        let has_jit_code = frames[first..].iter().any(|frame| matches!(frame, Location::Jit(_)));
        RawSample {
            sample_type,
            identity,
            thread: self.processes.thread_name(pid, if tid == u32::MAX { pid } else { tid }),
            jit: has_jit_code.then(|| self.processes.jit(pid)).flatten(),
            has_runtime: self.runtimes.is_read(pid) || self.runtimes.is_starting(pid),
            frames: first..frames.len(),
            is_whole,
            is_exact: sample.is_exact,
            count: 1,
            period,
        }
    }

    /// Looks at all threads if that is due, for at most about `patience`.
    pub(super) fn look(&mut self, patience: Duration) {
        if let Some(mut wall) = self.wall.take() {
            wall.look(self, patience);
            self.wall = Some(wall);
        }
    }

    /// Says whether processes have been starting, ending or mapping code.
    pub fn finish_drain(&mut self, now: Duration) -> bool {
        self.drained_at = now;
        self.processes.look_at_new_code();
        self.counting.drain(&mut self.processes);
        self.processes.forget_exited(now, |pid| self.runtimes.forget(pid));
        self.patience = self.runtimes.finish_drain(now, &mut self.processes);
        std::mem::take(&mut self.saw_process_records)
    }

    pub fn close_window(&mut self, now: Duration) -> Tally {
        let nanoseconds_per_weight = |among_the_living| match self.event {
            event if event.is_clock() => 1.0,
            Event::CYCLES => among_the_living,
            _ => 0.0,
        };
        let identify =
            |pid| self.processes.identity(pid).filter(|it| is_wanted(it, self.only_service.as_deref()));
        let usage = self.accounting.close_window(identify, nanoseconds_per_weight);
        let counted = self.counting.close_window(&usage, &self.accounting, &mut self.processes);
        // The server shares the time out over the stacks of `cycles`, so there it has to wait for a stack.
        let charged = if self.event == Event::CYCLES { &usage.sampled_times } else { &usage.times };
        let mut by_identity: HashMap<Arc<Identity>, Quality> = HashMap::default();
        for (identity, time) in charged {
            by_identity.entry(identity.clone()).or_default().charged_ns = time.as_nanos();
        }
        for (identity, count) in self.throttles.drain() {
            by_identity.entry(identity).or_default().throttles = count.into();
        }
        self.processes.start_window(now);
        let troubles = self.runtimes.close_window(&mut self.processes);
        let zeros = self.counting.zeros();
        let lost_samples = std::mem::take(&mut self.lost_samples);
        let mut weights: HashMap<Arc<Identity>, u64> = HashMap::default();
        for (identity, weight) in usage.active.into_iter().filter_map(|it| Some((it.identity?, it.weight))) {
            let sum = weights.entry(identity).or_default();
            *sum = sum.saturating_add(weight);
        }
        Tally {
            sample_type: self.event.sample_type(),
            by_identity,
            counted,
            times: usage.times,
            has_uncharged_children: usage.has_uncharged_children,
            weights,
            zeros,
            lost_samples,
            troubles,
            is_only_wall: self.is_only_wall,
            ..Tally::default()
        }
    }
}

fn is_wanted(identity: &Identity, only_service: Option<&str>) -> bool {
    only_service.is_none_or(|only| only == identity.service)
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::upload::{SectionHead, UploadHead, read_upload};
    use flamekeep_profile::{Limits, Window};

    use super::*;
    use crate::discovery::{Naming, Rules};
    use crate::fold::Folder;
    use crate::host::clock;
    use crate::sample::SampleType;
    use crate::sources::perf::{SampleFormat, decode, testing};

    const CYCLES: SampleFormat = SampleFormat { sample_type: SampleType::Cycles, fixed_period: None };

    /// Under a frequency the kernel starts `cycles` at a period of 1, and takes several samples to reach the
    /// real one. Counting samples would give that start a third of this run.
    #[test]
    fn the_ramp_up_of_a_cycles_run_weighs_next_to_nothing() {
        let mut tracker =
            Tracker::new(Discovery::new(Naming::default(), Rules::default(), "/".as_ref()), Event::CYCLES);
        let own = std::process::id();
        let ramp_up = [1, 1, 14, 330, 8_900].map(|period| testing::kernel_sample(own, period, &[0x10]));
        let steady = [30_000_000; 10].map(|period| testing::kernel_sample(own, period, &[0x20, 0x30]));
        let idle = testing::kernel_sample(0, 30_000_000, &[0x40]);
        for bytes in ramp_up.iter().chain(&steady).chain([&idle, &testing::throttle(own), &testing::lost(3)])
        {
            tracker.take(decode(bytes, CYCLES).unwrap(), Duration::ZERO);
        }

        let mut folder = Folder::new(true);
        folder.add(&tracker.batch);
        let folded = folder.close(Window::default(), tracker.close_window(Duration::ZERO));
        let text = folded.write(Vec::new(), &UploadHead::default(), &Default::default()).unwrap();
        let upload = read_upload(&text, &Limits::default()).unwrap();
        let [section] = &upload.sections[..] else { panic!("{upload:?}") };
        let amounts: Vec<_> =
            section.lines.iter().map(|line| (line.amount.samples, line.amount.weight)).collect();
        assert_eq!(amounts, [(5, 9_246), (10, 300_000_000)]);
        assert_eq!(section.head.profile_type.name, "cycles");
        let quality = section.head.quality;
        assert_eq!((quality.throttles, quality.lost_samples), (1, 3));
        assert!(quality.charged_ns > 0, "the server needs it to estimate CPU time");
    }

    #[test]
    fn under_cycles_every_window_has_its_counts_and_the_charged_time_waits_for_a_stack() {
        let mut tracker =
            Tracker::new(Discovery::new(Naming::default(), Rules::default(), "/".as_ref()), Event::CYCLES);
        tracker.counting = Counting::of_cpu_time();
        let mut folder = Folder::new(true);
        let own = std::process::id();
        tracker.accounting.adopt(own);
        let mut window = |is_sampled: bool| {
            let end = clock::own_cpu() + Duration::from_millis(5);
            while clock::own_cpu() < end {}
            if is_sampled {
                let sample = testing::kernel_sample(own, 30_000_000, &[0x10]);
                tracker.take(decode(&sample, CYCLES).unwrap(), Duration::ZERO);
            }
            folder.add(&std::mem::take(&mut tracker.batch));
            let folded = folder.close(Window::default(), tracker.close_window(Duration::ZERO));
            let text = folded.write(Vec::new(), &UploadHead::default(), &Default::default()).unwrap();
            let figures = |head: SectionHead| {
                (head.profile_type.name, head.quality.charged_ns, head.counters.task_clock_ns())
            };
            let sections = read_upload(&text, &Limits::default()).unwrap().sections;
            sections.into_iter().map(|section| figures(section.head)).collect::<Vec<_>>()
        };
        let (unsampled, sampled) = (window(false), window(true));
        let (first, second) = (unsampled[0].2, sampled[0].2);
        assert!(first >= 5_000_000 && second >= 5_000_000, "{first} and {second}");
        assert_eq!(unsampled, [("cpu".into(), 0, first), ("cycles".into(), 0, first)]);
        assert_eq!(sampled, [("cycles".into(), first + second, second)]);
    }

    #[test]
    fn samples_of_two_types_make_two_profiles_and_the_tally_goes_with_the_sessions_own() {
        let mut tracker =
            Tracker::new(Discovery::new(Naming::default(), Rules::default(), "/".as_ref()), Event::CYCLES);
        let sample = testing::kernel_sample(std::process::id(), 7, &[0x10]);
        let faults = SampleFormat { sample_type: SampleType::Event("page-faults"), ..CYCLES };
        for format in [CYCLES, faults, faults] {
            tracker.take(decode(&sample, format).unwrap(), Duration::ZERO);
        }
        tracker.take(Record::LostSamples(3), Duration::ZERO);

        let mut folder = Folder::new(true);
        folder.add(&tracker.batch);
        let folded = folder.close(Window::default(), tracker.close_window(Duration::ZERO));
        let text = folded.write(Vec::new(), &UploadHead::default(), &Default::default()).unwrap();
        let sections = read_upload(&text, &Limits::default()).unwrap().sections;
        let figures = sections.iter().map(|it| {
            (it.head.profile_type.name.as_str(), it.lines[0].amount.weight, it.head.quality.lost_samples)
        });
        assert_eq!(Vec::from_iter(figures), [("cycles", 7, 3), ("page-faults", 14, 0)]);
    }
}
