//! A random walk from caller to callee, which gives one sample's stack.

use flamekeep_profile::{CallTree, NodeId};
use foldhash::HashMap;
use rand::RngExt;
use rand::rngs::SmallRng;

/// Ends a walk that recursion would carry on.
const DEEPEST: usize = 512;

/// Indexes of frames, root first.
pub type Stack = Vec<u32>;

/// The walk starts at the first call, whose frame is not part of a stack.
pub struct CallGraph {
    pub calls: Vec<Call>,
    /// For each call, its entry in `alternatives`. Only needed where `switch_chance` is above zero.
    alternatives_of: Vec<usize>,
    /// The calls of a real profile that are to the same frame at the same depth.
    alternatives: Vec<Weighted<usize>>,
    /// How often a step goes on from one of its call's alternatives. At zero, no stack is new.
    pub switch_chance: f64,
}

pub struct Call {
    pub frame: u32,
    /// `None` ends the stack.
    pub next: Weighted<Option<usize>>,
}

impl CallGraph {
    pub fn new(calls: Vec<Call>) -> Self {
        Self { calls, alternatives_of: Vec::new(), alternatives: Vec::new(), switch_chance: 0.0 }
    }

    /// A call for each node. Alternatives are chosen by their weight, so switching joins the start of
    /// one real stack to the end of another, and leaves the expected depths and self weights as they are.
    pub fn from_tree(tree: &CallTree) -> Self {
        let (mut graph, totals) = (Self::new(Vec::new()), tree.totals());
        let (mut entries, mut depths) = (HashMap::default(), vec![0; tree.node_count()]);
        for node in [NodeId::ROOT].into_iter().chain(tree.nodes()) {
            let total = totals[node.index()].weight as f64;
            let mut call = Call { frame: 0, next: Weighted::default() };
            // The root's own weight is left out, so that no stack is empty.
            if node != NodeId::ROOT {
                let parent = tree.parent(node).index();
                call.frame = tree.frame_id(node).0;
                call.next.push(None, tree.self_amount(node).weight as f64);
                graph.calls[parent].next.push(Some(node.index()), total);
                depths[node.index()] = depths[parent] + 1;
            }
            let entry = *entries.entry((call.frame, depths[node.index()])).or_insert_with(|| {
                graph.alternatives.push(Weighted::default());
                graph.alternatives.len() - 1
            });
            graph.alternatives[entry].push(node.index(), total);
            graph.alternatives_of.push(entry);
            graph.calls.push(call);
        }
        graph
    }

    pub fn draw(&self, random: &mut SmallRng, stack: &mut Stack) {
        stack.clear();
        let mut at = 0;
        while let Some(callee) = self.calls[at].next.choose(random) {
            stack.push(self.calls[callee].frame);
            let is_switching = self.switch_chance > 0.0 && random.random_bool(self.switch_chance);
            at = if is_switching {
                self.alternatives[self.alternatives_of[callee]].choose(random)
            } else {
                callee
            };
            if stack.len() == DEEPEST {
                break;
            }
        }
    }
}

/// Items, each with the sum of its own weight and of those before it.
pub struct Weighted<T>(Vec<(f64, T)>);

impl<T> Default for Weighted<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Weighted<T> {
    pub fn push(&mut self, item: T, weight: f64) {
        if weight > 0.0 {
            self.0.push((self.total() + weight, item));
        }
    }

    pub fn total(&self) -> f64 {
        self.0.last().map_or(0.0, |&(sum, _)| sum)
    }

    pub fn choose(&self, random: &mut SmallRng) -> T {
        if let [(_, only)] = self.0[..] {
            return only;
        }
        let point = random.random::<f64>() * self.total();
        self.0[self.0[..self.0.len() - 1].partition_point(|&(sum, _)| sum <= point)].1
    }
}
