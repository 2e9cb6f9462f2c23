//! A window's wall time by stack. Thousands of threads share a few stacks, and keep them for many looks.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::location::Location;
use crate::sample::{SampleType, State};
use crate::unwind::{Batch, RawSample};

/// An unwound stack. Its sample's type, range, count and period mean nothing.
pub(super) struct Stack {
    pub sample: RawSample,
    pub frames: Vec<Location>,
}

#[derive(Default)]
pub(super) struct Sum {
    looks: Cell<u64>,
    time: Cell<Duration>,
}

/// A thread that a look has found on a CPU, where only a sample can tell its stack.
struct Run {
    state: State,
    stack: Rc<Stack>,
    sum: Rc<Sum>,
}

#[derive(Default)]
pub(super) struct Sums {
    waits: HashMap<(State, Rc<Stack>), Rc<Sum>>,
    runs: Vec<Run>,
    /// By thread, those of `runs` that await its next sample.
    unsampled: HashMap<u32, Vec<usize>>,
    /// By thread, its last sample of this window. It stands in if no other follows.
    last_samples: HashMap<u32, Rc<Stack>>,
    /// One for each thread of the latest look.
    latest: Vec<Rc<Sum>>,
}

impl Sums {
    pub fn of_wait(&mut self, state: State, stack: Rc<Stack>) -> (Rc<Stack>, Rc<Sum>) {
        let entry = self.waits.entry((state, stack));
        (entry.key().1.clone(), entry.or_default().clone())
    }

    /// `unknown` is for a thread that never has a sample.
    pub fn of_run(&mut self, tid: u32, state: State, unknown: impl FnOnce() -> Stack) -> Rc<Sum> {
        let stack = self.last_samples.get(&tid).cloned().unwrap_or_else(|| unknown().into());
        let sum = Rc::<Sum>::default();
        self.unsampled.entry(tid).or_default().push(self.runs.len());
        self.runs.push(Run { state, stack, sum: sum.clone() });
        sum
    }

    pub fn sampled(&mut self, tid: u32, sample: &RawSample, frames: &[Location]) {
        let stack = Rc::new(Stack { sample: sample.clone(), frames: frames.to_vec() });
        for index in self.unsampled.remove(&tid).into_iter().flatten() {
            self.runs[index].stack = stack.clone();
        }
        self.last_samples.insert(tid, stack);
    }

    pub fn exited(&mut self, tid: u32) {
        self.unsampled.remove(&tid);
        self.last_samples.remove(&tid);
    }

    /// Gives the look before it the rest of its time.
    pub fn begin_look(&mut self, rest: Duration) {
        self.weigh(rest);
        self.latest.clear();
    }

    pub fn count(&mut self, sum: Rc<Sum>) {
        sum.looks.update(|looks| looks + 1);
        self.latest.push(sum);
    }

    /// Gives this time to each thread of the latest look.
    pub fn weigh(&self, time: Duration) {
        self.latest.iter().for_each(|sum| sum.time.update(|so_far| so_far + time));
    }

    /// Returns the number of samples.
    pub fn move_into(&mut self, batch: &mut Batch) -> u64 {
        let waits = self.waits.iter().map(|((state, stack), sum)| (*state, stack, sum));
        let mut samples = 0;
        for (state, stack, sum) in waits.chain(self.runs.iter().map(|run| (run.state, &run.stack, &run.sum)))
        {
            if sum.time.get().is_zero() {
                continue;
            }
            let (count, period, first) =
                (sum.looks.take(), sum.time.take().as_nanos() as u64, batch.frames.len());
            batch.frames.extend_from_slice(&stack.frames);
            let (sample_type, frames) = (SampleType::Wall(state), first..batch.frames.len());
            batch.samples.push(RawSample { sample_type, frames, count, period, ..stack.sample.clone() });
            samples += count;
        }
        // Threads and the latest look hold on to what they may still add to.
        self.waits.retain(|_, sum| Rc::strong_count(sum) > 1);
        self.runs.retain(|run| Rc::strong_count(&run.sum) > 1);
        self.unsampled.clear();
        self.last_samples.clear();
        samples
    }
}

impl Stack {
    pub fn in_user_space(&self) -> Self {
        let frames = self.frames.iter().filter(|frame| !matches!(frame, Location::Kernel(_)));
        Self { sample: self.sample.clone(), frames: frames.cloned().collect() }
    }

    fn head(&self) -> impl Hash + Eq {
        let RawSample { identity, thread, jit, is_whole, .. } = &self.sample;
        (identity, thread, jit.as_ref().map(Arc::as_ptr), is_whole)
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        let (own, others) = (self.frames.iter(), other.frames.iter());
        own.map(Location::key).eq(others.map(Location::key)) && self.head() == other.head()
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.head().hash(hasher);
        self.frames.iter().for_each(|frame| frame.key().hash(hasher));
    }
}
