//! Real runtimes, started as people start them. `make test-runtimes` runs these for every supported version.

mod hotspot;
mod php;
mod python;
mod ruby;
mod v8;

use std::path::Path;

use flamekeep_profile::{Frame, FrameKind};

use crate::support::{Recording, Running, Scratch, line_of, wait_until};

/// The program in `RUNTIME_BIN`, or else the distribution's, or else the one on the `PATH`.
pub fn program(name: &str) -> String {
    match std::env::var("RUNTIME_BIN") {
        Ok(folder) => format!("{folder}/{name}"),
        Err(_) if Path::new("/usr/bin").join(name).exists() => format!("/usr/bin/{name}"),
        Err(_) => name.to_owned(),
    }
}

/// Samples a fifth of a second of its CPU time, and ends it.
fn record_running(scratch: &Scratch, process: &mut Running) -> Recording {
    let pid = process.0.id();
    let mut collector = scratch.watch(&mut scratch.collector(&format!("--pid {pid}")));
    let cpu_ns = || {
        let figures = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
        figures.split(' ').next().unwrap().parse::<u64>().unwrap()
    };
    let end = cpu_ns() + 200_000_000;
    wait_until("it has run for a while", || cpu_ns() > end);
    collector.terminate();
    process.finish();
    scratch.recording()
}

impl Recording {
    /// Of the stacks that hold `part`, the share that hold `whole`. Starting up takes an unknown part of a run.
    #[track_caller]
    fn assert_within(&self, part: &str, whole: &str, least: f64) {
        let (found, all) = (self.amount(whole), self.amount(part));
        assert!(all.samples >= 10, "{part} has {} samples in {:?}", all.samples, self.stacks);
        let others = self.stacks.iter().filter(|it| it.path.contains(part) && !it.path.contains(whole));
        let share = found.weight as f64 / all.weight as f64;
        assert!(share >= least, "{whole} has {share:.3} of {part}. The rest: {:?}", Vec::from_iter(others));
    }

    /// Once for each sample.
    fn frames_named(&self, name: &str) -> Vec<&Frame> {
        let frames = self.stacks.iter().flat_map(|stack| {
            let named = stack.frames.iter().filter(|frame| &*frame.name == name);
            named.flat_map(|frame| std::iter::repeat_n(frame, stack.amount.samples as usize))
        });
        frames.collect()
    }

    /// Of the stacks that hold `part`, the share that are whole and have no unnamed frame in `module`.
    fn share_without_flaw(&self, part: &str, module: &str) -> f64 {
        let is_flaw = |it: &Frame| {
            &*it.name == "[truncated]" || (it.kind == FrameKind::Unnamed && &*it.module == module)
        };
        let sound = self.stacks.iter().filter(|it| it.path.contains(part) && !it.frames.iter().any(is_flaw));
        sound.map(|stack| stack.amount.weight).sum::<u128>() as f64 / self.amount(part).weight as f64
    }
}
