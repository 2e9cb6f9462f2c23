//! The figures by which a workload is set beside a real profile.

use std::collections::HashSet;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::Workload;

#[derive(Debug, PartialEq)]
pub struct Shape {
    pub stacks: usize,
    /// Of the call tree.
    pub nodes: usize,
    pub functions: usize,
    /// The samples whose stack occurs once.
    pub once_percent: f64,
    pub mean_depth: f64,
    /// A frame's mean length in an upload.
    pub frame_bytes: f64,
}

impl Shape {
    pub fn of(workload: &Workload, samples: u32) -> Self {
        let mut stacks = Vec::from_iter(workload.draw(samples, &mut SmallRng::seed_from_u64(2)));
        stacks.sort_unstable();
        let (mut nodes, mut frames, mut bytes, mut previous) = (0, 0, 0, &[][..]);
        for (stack, count) in &stacks {
            // In sorted order, no earlier stack shares more with this one than the last does.
            nodes += stack.len() - stack.iter().zip(previous).take_while(|(a, b)| a == b).count();
            frames += stack.len() * *count as usize;
            bytes += workload.spell(stack).map(str::len).sum::<usize>() * *count as usize;
            previous = stack;
        }
        let once = stacks.iter().filter(|(_, count)| *count == 1).count();
        let seen: HashSet<u32, foldhash::fast::RandomState> =
            stacks.iter().flat_map(|(stack, _)| stack).copied().collect();
        let functions: HashSet<_> =
            seen.iter().map(|&frame| workload.frames[frame as usize].function()).collect();
        Self {
            stacks: stacks.len(),
            nodes,
            functions: functions.len(),
            once_percent: 100.0 * once as f64 / f64::from(samples),
            mean_depth: frames as f64 / f64::from(samples),
            frame_bytes: bytes as f64 / frames as f64,
        }
    }
}
