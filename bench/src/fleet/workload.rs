//! The stacks that a simulated service runs, and how often it runs each.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::upload::encode_frame;
use flamekeep_profile::{Amount, CallTree, Frame, Limits, NodeId};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub struct Workload {
    pub name: String,
    /// As an upload spells them.
    stacks: Vec<String>,
    /// The weight of each stack and all before it.
    running_weights: Vec<u128>,
}

/// What the kernel may be doing on top of any stack, when an interrupt has arrived.
pub static INTERRUPTS: LazyLock<Workload> =
    LazyLock::new(|| Workload::generate("kernel", Shape { stacks: 2_000, functions: 600, trunk: 3 }));

/// A host's daemons, which are nearly always asleep.
pub static DAEMON: LazyLock<Workload> =
    LazyLock::new(|| Workload::generate("daemon", Shape { stacks: 200, functions: 300, trunk: 6 }));

struct Shape {
    stacks: u32,
    functions: u32,
    /// The frames that all stacks share, from the root.
    trunk: u32,
}

impl Workload {
    /// Any profile that Flamekeep reads; of a file with several, the first.
    pub fn read(path: &Path) -> Result<Self> {
        let limits = Limits::default();
        let read = || -> Result<Self> {
            let bytes = fs::read(path)?;
            let parsed =
                formats::read(&formats::decompress(&bytes, &limits)?, &ReadOptions::default(), &limits)?;
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = file_name.split('.').next().unwrap_or_default();
            let workload =
                Self::from_tree(name, &parsed.profiles.first().context("it has no stacks")?.stacks);
            ensure!(!workload.stacks.is_empty(), "it has no stacks");
            Ok(workload)
        };
        read().with_context(|| format!("cannot use {} as a workload", path.display()))
    }

    /// About as varied and as deep as a database server's profile.
    pub fn builtin() -> Self {
        Self::generate("builtin", Shape { stacks: 4_000, functions: 2_500, trunk: 10 })
    }

    /// Each stack branches off an earlier one, and the weights follow Zipf's law.
    fn generate(name: &str, shape: Shape) -> Self {
        let mut random = SmallRng::seed_from_u64(shape.stacks.into());
        let mut tree = CallTree::default();
        let function = |number: u32| Frame::named(format!("{name}_fn_{number:04}"));
        let mut branches = vec![tree.add_frames((0..shape.trunk).map(function), Amount::ZERO)];
        for rank in 0..shape.stacks {
            let mut node: NodeId = branches[random.random_range(0..branches.len())];
            for _ in 0..random.random_range(1..=2) {
                let frame = tree.intern(function(random.random_range(shape.trunk..shape.functions)));
                node = tree.child(node, frame);
                branches.push(node);
            }
            tree.add(node, Amount::new(0, (1_000_000 / (rank + 3)).into()));
        }
        Self::from_tree(name, &tree)
    }

    fn from_tree(name: &str, tree: &CallTree) -> Self {
        let mut workload = Self { name: name.to_owned(), stacks: Vec::new(), running_weights: Vec::new() };
        let mut running = 0;
        for (leaf, amount) in
            tree.stacks().filter(|(leaf, amount)| *leaf != NodeId::ROOT && amount.weight > 0)
        {
            running += amount.weight;
            workload.running_weights.push(running);
            workload
                .stacks
                .push(tree.stack(leaf).into_iter().map(encode_frame).collect::<Vec<_>>().join(";"));
        }
        workload
    }

    /// One sample, as an index for [`Self::stack`].
    pub fn draw(&self, random: &mut SmallRng) -> usize {
        let point = random.random_range(0..self.running_weights[self.stacks.len() - 1]);
        self.running_weights.partition_point(|&running| running <= point)
    }

    pub fn stack(&self, index: usize) -> &str {
        &self.stacks[index]
    }

    pub fn draw_stack(&self, random: &mut SmallRng) -> &str {
        self.stack(self.draw(random))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_weights_of_a_folded_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "main;rare 1\nmain;common 9\n").unwrap();
        let workload = Workload::read(file.path()).unwrap();
        let mut random = SmallRng::seed_from_u64(1);
        let rare = (0..10_000).filter(|_| workload.draw_stack(&mut random) == "main;rare").count();
        assert!((900..1_100).contains(&rare), "{rare} of 10,000");
    }
}
