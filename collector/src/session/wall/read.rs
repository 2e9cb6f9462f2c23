//! From what a look finds of one thread to the sum that it counts for.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::Wall;
use super::sums::{Stack, Sum};
use crate::discovery::Identity;
use crate::host::clock;
use crate::location::Location;
use crate::sample::{Sample, SampleType, State};
use crate::session::Tracker;
use crate::sources::wall::{Shares, Thread, Verdict, cause};

/// A thread's waits that are remembered.
const MOST_WAITS: usize = 4;

#[derive(Default)]
pub(super) struct KnownThread {
    pub last_look: u64,
    pid: u32,
    /// The latest is last.
    waits: Vec<Wait>,
    shares: Shares,
}

struct Wait {
    place: Option<[u64; 2]>,
    stack: Rc<Stack>,
    sum: Rc<Sum>,
}

impl KnownThread {
    /// Says whether the stack is cut, unless that of the wait before was too.
    fn remember(&mut self, wait: Wait) -> bool {
        let is_whole = |wait: &Wait| wait.stack.sample.is_whole;
        let is_newly_cut = !is_whole(&wait) && self.waits.last().is_none_or(is_whole);
        self.waits.retain(|earlier| earlier.place != wait.place);
        self.waits.drain(..self.waits.len().saturating_sub(MOST_WAITS - 1));
        self.waits.push(wait);
        is_newly_cut
    }
}

impl Wall {
    pub(super) fn count_unchanged(&mut self, tid: u32) {
        match self.threads.get_mut(&tid).and_then(|known| Some((known.waits.last()?, &mut known.last_look))) {
            Some((wait, last_look)) => {
                *last_look = self.looks;
                self.sums.count(wait.sum.clone());
            }
            None => self.source.forget(tid),
        }
    }

    pub(super) fn count_changed(&mut self, thread: &Thread, slot: Duration, tracker: &mut Tracker) {
        let &Thread { pid, tid, .. } = thread;
        let Some(earlier_identity) = self.identity(pid, tracker) else { return self.source.forget(tid) };
        // Nothing slow comes before the copy, since the thread may wake.
        let (now, was_read) = (clock::monotonic(), tracker.runtimes.is_read(pid));
        let has_held = self.copy.take(thread, tracker.runtimes.walker(pid).as_ref());
        let cause = thread.status.is_blocked().then(|| cause(thread));

        let mut known = self.threads.remove(&tid).filter(|known| known.pid == pid).unwrap_or_default();
        (known.pid, known.last_look) = (pid, self.looks);
        let identity = tracker.identity(pid);
        if identity.as_ref() != Some(&earlier_identity) {
            self.change_identity(pid, identity.clone());
            known.waits.clear();
        }
        let Some(identity) = identity else { return self.source.forget(tid) };

        let verdict = known.shares.judge(thread, now, slot, rand::random());
        let is_blocked = cause.is_some();
        // A wait that was too short to copy is most likely the last one that was seen in its place.
        let remembered = known.waits.iter().rfind(|wait| !has_held && wait.place == thread.place());
        let stack = remembered.map(|wait| wait.stack.clone()).or_else(|| {
            let is_wanted = is_blocked || (has_held && thread.place().is_some());
            is_wanted.then(|| self.unwind(thread, now, &identity, tracker).into())
        });
        let mut is_newly_cut = false;
        if let Some((cause, stack)) = cause.zip(stack.clone()) {
            let (stack, sum) = self.sums.of_wait(cause, stack);
            is_newly_cut = known.remember(Wait { place: thread.place(), stack, sum });
        }

        let sum = match (verdict, stack, known.waits.last()) {
            (Verdict::Blocked, _, Some(wait)) => wait.sum.clone(),
            (Verdict::Runnable, Some(stack), _) => self.sums.of_wait(State::Runnable, stack).1,
            // It stands still only because we look, so its kernel frames are not those of its work.
            (Verdict::Running, Some(stack), _) if !is_blocked => {
                self.sums.of_wait(State::Running, stack.in_user_space().into()).1
            }
            _ => {
                let state = if verdict == Verdict::Runnable { State::Runnable } else { State::Running };
                self.sums.of_run(tid, state, || without_stack(thread, now, &identity, tracker))
            }
        };
        self.sums.count(sum);
        self.threads.insert(tid, known);
        // By the next look we may have heard of its newest code, or have attached to its runtime.
        if is_newly_cut || tracker.runtimes.is_starting(pid) || tracker.runtimes.is_read(pid) != was_read {
            self.source.forget(tid);
        }
    }

    /// The process's sleeping threads are read again at the next look.
    fn change_identity(&mut self, pid: u32, identity: Option<Arc<Identity>>) {
        self.processes.insert(pid, identity);
        let its_own = self.threads.iter().filter(|(_, known)| known.pid == pid);
        its_own.for_each(|(&tid, _)| self.source.forget(tid));
    }

    fn unwind(
        &self,
        thread: &Thread,
        now: Duration,
        identity: &Arc<Identity>,
        tracker: &mut Tracker,
    ) -> Stack {
        let (user, walked) = (self.copy.user_state(thread), self.copy.walked());
        let sample = Sample { kernel_chain: &thread.kernel_chain, user, walked, ..bare_sample(thread, now) };
        let mut sample = tracker.unwind(&sample, identity.clone());
        sample.is_whole &= user.is_some();
        Stack { frames: tracker.batch.frames.split_off(sample.frames.start), sample }
    }
}

fn without_stack(thread: &Thread, now: Duration, identity: &Arc<Identity>, tracker: &mut Tracker) -> Stack {
    let sample = tracker.unwind(&bare_sample(thread, now), identity.clone());
    Stack { sample, frames: vec![Location::Unattributed] }
}

fn bare_sample(&Thread { pid, tid, .. }: &Thread, time: Duration) -> Sample<'static> {
    let (sample_type, kernel_chain, walked) = (SampleType::Wall(State::Other), &[], &[]);
    Sample {
        sample_type,
        pid,
        tid,
        time,
        event_id: 0,
        period: 0,
        is_exact: false,
        kernel_chain,
        user: None,
        walked,
    }
}
