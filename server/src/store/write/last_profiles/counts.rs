//! Takes from a profile that counts from the start of its process what earlier ones have stored.
//!
//! Such counts only grow. So two profiles are of one process only if the later one covers the earlier:
//! it has every stack of that, with no less weight.
//!
//! Stored for each process are its newest file's time, its window, the number of stacks, and by ascending hash
//! of the stack, the step from the last hash and the weight.

use std::collections::BTreeMap;

use flamekeep_profile::{Amount, CallTree, NodeId, UnixMillis, Window};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::store::Result;
use crate::store::codec::{Cursor, open, put, put_signed, seal};

/// Where files do not tell processes apart, this many may take turns under one set of labels.
const MOST_PROCESSES: usize = 16;

/// By the hash of the stack.
type Weights = BTreeMap<u64, u128>;

/// The newest counts of each process, those that came last at the end.
#[derive(Default)]
pub struct Processes(Vec<Process>);

struct Process {
    /// By the file's own clock, which the request cannot overrule.
    read_at_ns: i64,
    /// Where its first profile starts, and its last one ends.
    stored: Window,
    weights: Weights,
}

/// How a profile stands to those that were stored of its process. `first` is when the first of them starts.
#[derive(Debug, PartialEq, Eq)]
pub enum Relation {
    First,
    Later { previous: UnixMillis, first: UnixMillis },
    Earlier { first: UnixMillis },
}

impl Processes {
    /// Leaves in the tree of a later profile only what it adds.
    pub fn subtract(&mut self, tree: &mut CallTree, read_at_ns: i64, window: Window) -> Relation {
        let stacks = hashed_stacks(tree);
        let mut weights = Weights::new();
        stacks.iter().for_each(|&(_, hash, amount)| *weights.entry(hash).or_default() += amount.weight);

        let is_ahead = |it: &&Process| it.read_at_ns >= read_at_ns && covers(&it.weights, &weights);
        if let Some(process) = self.0.iter().find(is_ahead) {
            return Relation::Earlier { first: process.stored.start };
        }
        let behind = (self.0.iter().enumerate())
            .filter(|(_, it)| it.read_at_ns <= read_at_ns && covers(&weights, &it.weights));
        let nearest = behind.max_by_key(|(_, it)| it.weights.values().sum::<u128>()).map(|(index, _)| index);
        let Some(Process { stored, weights: mut left, .. }) = nearest.map(|index| self.0.remove(index))
        else {
            if self.0.len() >= MOST_PROCESSES {
                self.0.remove(0);
            }
            self.0.push(Process { read_at_ns, stored: window, weights });
            return Relation::First;
        };
        for (node, hash, amount) in stacks {
            let Some(left) = left.get_mut(&hash) else { continue };
            let known = amount.weight.min(*left);
            *left -= known;
            tree.clear_amount(node);
            tree.add(node, Amount::new(0, amount.weight - known));
        }
        let first = stored.start.min(window.start);
        self.0.push(Process { read_at_ns, stored: Window { start: first, end: window.end }, weights });
        Relation::Later { previous: stored.end, first }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for Process { read_at_ns, stored, weights } in &self.0 {
            [*read_at_ns, stored.start.0, stored.end.0].into_iter().for_each(|it| put_signed(&mut out, it));
            put(&mut out, weights.len() as u64);
            let mut last = 0;
            for (&hash, &weight) in weights {
                put(&mut out, hash - std::mem::replace(&mut last, hash));
                put(&mut out, weight);
            }
        }
        seal(&out)
    }

    pub fn decode(sealed: &[u8]) -> Result<Self> {
        let content = open(sealed)?;
        let (mut cursor, mut processes) = (Cursor(&content), Vec::new());
        while !cursor.0.is_empty() {
            let read_at_ns = cursor.signed()?;
            let stored = Window { start: UnixMillis(cursor.signed()?), end: UnixMillis(cursor.signed()?) };
            let (mut weights, mut hash) = (Weights::new(), 0_u64);
            for _ in 0..cursor.number::<usize>()? {
                hash = hash.wrapping_add(cursor.number()?);
                weights.insert(hash, cursor.wide()?);
            }
            processes.push(Process { read_at_ns, stored, weights });
        }
        Ok(Self(processes))
    }
}

fn covers(later: &Weights, earlier: &Weights) -> bool {
    earlier.iter().all(|(hash, weight)| later.get(hash).is_some_and(|later| later >= weight))
}

/// The hashes are stored, so they must never change. They leave out the module, which Go reads anew
/// for each file, from a binary that may have been moved since.
fn hashed_stacks(tree: &CallTree) -> Vec<(NodeId, u64, Amount)> {
    let frames: Vec<u64> = (tree.frames())
        .map(|it| xxh3_64_with_seed(it.name.as_bytes(), it.source.as_ref().map_or(0, |at| at.line.into())))
        .collect();
    let mut hashes = vec![0];
    for node in tree.nodes() {
        let frame = frames[tree.frame_id(node).index()];
        hashes.push(xxh3_64_with_seed(&frame.to_le_bytes(), hashes[tree.parent(node).index()]));
    }
    tree.stacks().map(|(node, amount)| (node, hashes[node.index()], amount)).collect()
}
