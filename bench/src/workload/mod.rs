//! The stacks that a simulated service runs, and how often it runs each.

mod graph;
mod shape;
mod synthetic;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::upload::encode_frame;
use flamekeep_profile::{Amount, CallTree, Frame, Limits};
use foldhash::fast::FixedState;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use graph::CallGraph;
pub use graph::Stack;
pub use shape::Shape;

/// So many give the repetitive workload about 4,000 stacks, as a real profile of Postgres has.
const REPETITIVE_SAMPLES: u32 = 70_000;
/// Bounds the time that fitting takes.
const MOST_FITTED_SAMPLES: u32 = 100_000;

/// How often each stack was drawn. The fixed hash makes their order repeat.
pub type Counts = HashMap<Stack, u32, FixedState>;

/// What to take from a real profile.
#[derive(Clone, Copy, PartialEq)]
pub enum StackSource {
    /// Only its own stacks.
    Replayed,
    /// Also new ones, made of its calls.
    Recombined,
}

pub struct Workload {
    pub name: String,
    pub frames: Vec<Frame>,
    /// The frames as an upload spells them.
    frame_texts: Vec<String>,
    graph: CallGraph,
}

impl Workload {
    /// Like a JVM: new stacks never stop coming.
    pub fn diverse() -> Self {
        Self::synthetic("diverse", &synthetic::DIVERSE)
    }

    /// Like Postgres: a few thousand stacks, over and over.
    pub fn repetitive() -> Self {
        let endless = Self::synthetic("repetitive", &synthetic::REPETITIVE);
        let mut tree = CallTree::default();
        for (stack, count) in endless.draw(REPETITIVE_SAMPLES, &mut SmallRng::seed_from_u64(1)) {
            let frames = stack.iter().map(|&frame| endless.frames[frame as usize].clone());
            tree.add_frames(frames, Amount::new(count.into(), count.into()));
        }
        Self::from_tree(&endless.name, &tree)
    }

    pub fn daemon() -> Self {
        Self::synthetic("daemon", &synthetic::DAEMON)
    }

    /// Any profile that Flamekeep reads; of a file with several, the first.
    pub fn read(path: &Path, stacks: StackSource) -> Result<Self> {
        let limits = Limits::default();
        let read = || -> Result<Self> {
            let bytes = fs::read(path)?;
            let parsed =
                formats::read(&formats::decompress(&bytes, &limits)?, &ReadOptions::default(), &limits)?;
            let tree = &parsed.profiles.first().context("it has no stacks")?.stacks;
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut workload = Self::from_tree(file_name.split('.').next().unwrap_or_default(), tree);
            ensure!(workload.graph.calls[0].next.total() > 0.0, "it has no stacks");
            if stacks == StackSource::Recombined {
                workload.fit_diversity(tree);
            }
            Ok(workload)
        };
        read().with_context(|| format!("cannot use {} as a workload", path.display()))
    }

    pub fn draw(&self, samples: u32, random: &mut SmallRng) -> Counts {
        let (mut counts, mut stack) = (Counts::default(), Stack::new());
        for _ in 0..samples {
            self.graph.draw(random, &mut stack);
            match counts.get_mut(&stack) {
                Some(count) => *count += 1,
                None => drop(counts.insert(stack.clone(), 1)),
            }
        }
        counts
    }

    pub fn spell<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = &'a str> {
        stack.iter().map(|&frame| self.frame_texts[frame as usize].as_str())
    }

    /// Switches so often that a draw of the profile's size has as many stacks that occur once as the
    /// profile has. Their share of the samples estimates the chance that the next stack is new.
    /// A profile whose stacks share few calls may fall short of that even if every step switches.
    fn fit_diversity(&mut self, tree: &CallTree) {
        // A file that counts no samples is taken to have one in its lightest stack.
        let weights = || tree.stacks().map(|(_, amount)| amount.weight).filter(|&weight| weight > 0);
        let period = tree.total().weight.checked_div(tree.total().samples).or(weights().min());
        let period = period.unwrap_or(1).max(1) as f64;
        let samples = tree.total().weight as f64 / period;
        let wanted = weights().filter(|&weight| (weight as f64) < 1.5 * period).count() as f64 / samples;
        let drawn = (samples as u32).clamp(1, MOST_FITTED_SAMPLES);
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..10 {
            self.graph.switch_chance = f64::midpoint(low, high);
            let counts = self.draw(drawn, &mut SmallRng::seed_from_u64(1));
            let once = counts.values().filter(|&&count| count == 1).count() as f64 / f64::from(drawn);
            *(if once < wanted { &mut low } else { &mut high }) = self.graph.switch_chance;
        }
    }

    fn synthetic(name: &str, threads: &[synthetic::Thread]) -> Self {
        let (frames, graph) = synthetic::program(threads);
        Self::new(name, frames, graph)
    }

    fn from_tree(name: &str, tree: &CallTree) -> Self {
        Self::new(name, tree.frames().cloned().collect(), CallGraph::from_tree(tree))
    }

    fn new(name: &str, frames: Vec<Frame>, graph: CallGraph) -> Self {
        Self { name: name.to_owned(), frame_texts: frames.iter().map(encode_frame).collect(), frames, graph }
    }
}

#[cfg(test)]
mod tests;
