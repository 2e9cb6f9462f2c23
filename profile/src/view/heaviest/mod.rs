//! The heaviest nodes of a call tree that is too large to hold, with exact totals.
//!
//! A first pass over the stacks, the survey, makes a node for every frame until there are too many. From
//! then on it makes nodes for a sample of the stacks that leave the tree, and drops the lightest nodes when
//! it is full. A node may miss weight that way, or through a stack that was cut above it. Such a node is left
//! out if it is about as light as the lightest that is wanted. Otherwise another pass counts on the heaviest
//! nodes alone.

mod choose;

use super::shape::Shape;
use super::{Stack, StackSink};
use crate::{Amount, CallTree, Frame, NodeId};
use choose::heaviest;

/// A survey has at least this much room, whatever is asked for.
const LEAST_ROOM: usize = 1 << 16;
/// Past this many nodes, room grows no faster than it must.
const AMPLE_ROOM: usize = 1 << 19;
/// How many stacks are drawn for each node that is asked for, while the weight that has left the tree grows e-fold.
const DRAWS_PER_NODE: f64 = 3.0;
/// How many frames of a drawn stack get nodes. Most go on where no other stack does, so they get few. One that
/// has followed an earlier one to its last node gets more.
const NEW_FRAMES: [usize; 2] = [4, 24];

#[derive(Clone, Debug)]
pub struct HeaviestNodes {
    max_nodes: usize,
    shape: Shape<Marks>,
    /// Only for the nodes at which some stack ends or leaves the tree. The first is never used.
    sums: Vec<Sums>,
    growth: Growth,
    reviewed_weight: u128,
    /// The nodes of the last stack, and whether its next frame is known to have none.
    path: Vec<NodeId>,
    has_left: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    sums: u32,
    /// Stacks may have come through here before the node was made.
    is_late: bool,
    /// A cut stack that ends here is refused.
    opens_cuts: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    own: Amount,
    /// Of the stacks that go on without nodes, and of the cut ones.
    rest: Amount,
    cut: Option<f32>,
}

#[derive(Clone, Copy, Debug)]
enum Growth {
    Free,
    /// The weight that has left the tree, in all and since the last draw.
    Sampled {
        left: f64,
        since_draw: f64,
    },
    None,
}

impl HeaviestNodes {
    pub fn new(max_nodes: usize) -> Self {
        let (shape, path, has_left) = Default::default();
        Self {
            max_nodes,
            shape,
            sums: vec![Sums::default()],
            growth: Growth::Free,
            reviewed_weight: 0,
            path,
            has_left,
        }
    }

    /// What has no node is under a child `[trimmed]`. `names` has the frames, and no nodes.
    pub fn into_tree(self, names: &CallTree) -> CallTree {
        let mut tree = names.clone();
        let trimmed = tree.intern(Frame::trimmed());
        tree.reserve(self.shape.nodes.len() + self.sums.len());
        for node in &self.shape.nodes[1..] {
            tree.append(node.parent, node.frame);
        }
        let with_sums =
            || (0..).map(NodeId).zip(self.shape.nodes.iter().map(|it| &self.sums[it.data.sums as usize]));
        let rests = with_sums().filter(|(_, sums)| !sums.rest.is_zero()).map(|(node, sums)| {
            (self.shape.find(node, trimmed).unwrap_or_else(|| tree.append(node, trimmed)), sums.rest)
        });
        let rests: Vec<(NodeId, Amount)> = rests.collect();
        let own = with_sums().map(|(node, sums)| (node, sums.own));
        own.chain(rests).for_each(|(node, amount)| tree.add(node, amount));
        tree
    }

    pub fn bytes(&self) -> usize {
        self.shape.bytes() + self.sums.capacity() * size_of::<Sums>()
    }

    fn room(&self) -> usize {
        (12 * self.max_nodes).clamp(LEAST_ROOM, AMPLE_ROOM).max(3 * self.max_nodes)
    }

    /// A survey's weights fall short for late nodes, so it keeps more nodes than are asked for.
    fn candidates(&self) -> usize {
        self.max_nodes + self.max_nodes / 2 + 100
    }

    /// The weight of the other nodes goes to their nearest ancestor that is kept.
    fn keep(&mut self, kept: &[bool]) {
        if kept.iter().all(|&kept| kept) {
            return;
        }
        let old = std::mem::replace(
            self,
            Self { growth: self.growth, reviewed_weight: self.reviewed_weight, ..Self::new(self.max_nodes) },
        );
        let mut places = vec![NodeId::ROOT; kept.len()];
        for (index, node) in old.shape.nodes.iter().enumerate() {
            places[index] = places[node.parent.index()];
            if index > 0 && kept[index] {
                places[index] = self.shape.append(places[index], node.frame, Marks { sums: 0, ..node.data });
            }
            if node.data.sums != 0 {
                let (from, into) = (old.sums[node.data.sums as usize], self.sums_at(places[index]));
                if kept[index] {
                    *into = from;
                } else {
                    into.rest += from.own + from.rest;
                }
            }
        }
    }

    #[inline]
    fn sums_at(&mut self, node: NodeId) -> &mut Sums {
        let marks = &mut self.shape.nodes[node.index()].data;
        if marks.sums == 0 {
            marks.sums = self.sums.len() as u32;
            self.sums.push(Sums::default());
        }
        &mut self.sums[marks.sums as usize]
    }

    /// How many nodes a stack gets that leaves the tree at `node`.
    #[inline(always)]
    fn allowance(&mut self, node: NodeId, amount: Amount) -> usize {
        match &mut self.growth {
            Growth::Free => usize::MAX,
            Growth::None => 0,
            Growth::Sampled { left, since_draw } => {
                *left += rough(amount);
                *since_draw += rough(amount);
                let interval = *left / (DRAWS_PER_NODE * self.max_nodes.max(1000) as f64);
                if *since_draw < interval {
                    return 0;
                }
                let draws = (*since_draw / interval).floor();
                *since_draw -= draws * interval;
                (draws as usize)
                    .saturating_mul(NEW_FRAMES[usize::from(self.shape.nodes[node.index()].is_leaf())])
            }
        }
    }

    #[cold]
    fn make_room(&mut self) {
        if self.shape.nodes.len() >= self.room() {
            let (kept, _) = heaviest(&self.totals(), self.candidates().max(self.room() / 5));
            self.keep(&kept);
        }
        self.draw_from_now_on();
    }

    fn draw_from_now_on(&mut self) {
        if matches!(self.growth, Growth::Free) {
            let left = self.sums.iter().map(|sums| rough(sums.own + sums.rest)).sum();
            self.growth = Growth::Sampled { left, since_draw: 0.0 };
        }
    }
}

/// Samples of no weight still rank above nothing.
#[inline]
fn rough(amount: Amount) -> f64 {
    if amount.is_zero() { 0.0 } else { f64::from(amount.rough_weight()).max(0.5) }
}

impl StackSink for HeaviestNodes {
    #[inline(always)]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        if stack.shared() <= self.path.len() {
            self.path.truncate(stack.shared());
            self.has_left = false;
        }
        let mut node = self.path.last().copied().unwrap_or(NodeId::ROOT);
        while !self.has_left
            && let Some(frame) = stack.get(self.path.len())
        {
            match self.shape.find(node, frame) {
                Some(child) => {
                    node = child;
                    self.path.push(child);
                }
                None => self.has_left = true,
            }
        }
        let allowance = if self.has_left { self.allowance(node, amount) } else { 0 };
        if allowance > 0 {
            let Marks { sums, is_late, .. } = self.shape.nodes[node.index()].data;
            let marks =
                Marks { is_late: is_late || !self.sums[sums as usize].rest.is_zero(), ..Marks::default() };
            let end = self.path.len().saturating_add(allowance);
            while self.path.len() < end
                && let Some(frame) = stack.get(self.path.len())
            {
                node = self.shape.append(node, frame, marks);
                self.path.push(node);
            }
            self.has_left = stack.get(self.path.len()).is_some();
        }

        if self.has_left {
            self.sums_at(node).rest += amount;
        } else if !stack.is_cut() {
            self.sums_at(node).own += amount;
        } else if self.shape.nodes[node.index()].data.opens_cuts {
            return false;
        } else {
            let sums = self.sums_at(node);
            sums.rest += amount;
            *sums.cut.get_or_insert(0.0) += rough(amount) as f32;
        }
        let is_free = matches!(self.growth, Growth::Free);
        if allowance > 0 && self.shape.nodes.len() >= if is_free { self.room() / 4 * 3 } else { self.room() }
        {
            self.make_room();
        }
        true
    }
}
