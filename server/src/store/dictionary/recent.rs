use std::hash::Hash;

use flamekeep_profile::NodeId;
use hashbrown::HashMap;

/// Marks a node that was asked for. Postgres holds node ids as `integer`, so the bit is free.
const USED: u32 = 1 << 31;

/// Nodes by key, of which those that nobody asks for can be forgotten.
#[derive(Debug)]
pub struct Recent<Key> {
    nodes: HashMap<Key, u32>,
    /// How many were left after the last forgetting.
    kept: usize,
}

impl<Key> Default for Recent<Key> {
    fn default() -> Self {
        Self { nodes: HashMap::new(), kept: 0 }
    }
}

impl<Key: Eq + Hash> Recent<Key> {
    #[inline]
    pub fn get(&mut self, key: Key) -> Option<NodeId> {
        let node = self.nodes.get_mut(&key)?;
        *node |= USED;
        Some(NodeId(*node & !USED))
    }

    pub fn insert(&mut self, key: Key, node: NodeId) {
        self.nodes.insert(key, node.0);
    }

    /// Waits until it has grown by half since the last time, so that what is in use has had time to
    /// be asked for. Says whether it forgot any.
    pub fn forget_unused(&mut self) -> bool {
        let before = self.nodes.len();
        if before <= self.kept + self.kept / 2 {
            return false;
        }
        self.nodes.retain(|_, node| std::mem::replace(node, *node & !USED) & USED != 0);
        self.nodes.shrink_to_fit();
        self.kept = self.nodes.len();
        self.kept < before
    }

    pub fn bytes(&self) -> usize {
        self.nodes.allocation_size()
    }
}
