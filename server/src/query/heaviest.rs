//! The top of a call tree, from a few passes over each dictionary and no hashing of the rest.
//!
//! Which nodes are kept is decided on rough weights, a dictionary at a time. What each kept node is
//! then charged is exact.

use std::cmp::Reverse;

use flamekeep_profile::{CallTree, Frame, FrameId, NodeId};
use hashbrown::HashMap;

use super::sums::Stacks;
use crate::budget::Reservation;
use crate::store::{Dictionary, Result};

/// A node of the tree, and its entry among the candidates.
const NODE_BYTES: usize = 150;

/// A tree that has at least the `max_nodes` heaviest nodes of each part. A stack that goes beyond
/// those is charged to a child `[trimmed]` of its last node that is kept.
pub fn heaviest_tree(
    parts: &[(&Dictionary, &Stacks)],
    max_nodes: usize,
    memory: &mut Reservation,
) -> Result<CallTree> {
    let largest = parts.iter().map(|(dictionary, _)| dictionary.node_count() as usize).max().unwrap_or(0);
    memory.grow(largest * size_of::<u32>())?;
    let mut tree = CallTree::default();
    let mut links = HashMap::new();
    let mut functions: Vec<Functions> =
        parts.iter().map(|(dictionary, _)| Functions::new(dictionary)).collect();
    for (&(dictionary, stacks), functions) in parts.iter().zip(&mut functions) {
        // Twice as many, since lines of one function become one node.
        let nodes = heaviest_nodes(dictionary, stacks, 2 * max_nodes);
        memory.grow(nodes.len() * NODE_BYTES)?;
        let mut places: HashMap<NodeId, NodeId> = HashMap::from_iter([(NodeId::ROOT, NodeId::ROOT)]);
        for node in nodes {
            let (parent, frame) = dictionary.node(node);
            let link = (places[&parent], functions.of(frame, &mut tree));
            places.insert(node, *links.entry(link).or_insert_with(|| tree.append(link.0, link.1)));
        }
    }

    let kept = tree.node_count() as u32;
    let mut has_children = vec![false; tree.node_count()];
    links.keys().for_each(|(parent, _)| has_children[parent.index()] = true);
    let trimmed = tree.intern(Frame::trimmed());
    let mut rests = vec![None; tree.node_count()];
    for (&(dictionary, stacks), functions) in parts.iter().zip(&mut functions) {
        // A kept node's id; or, for a node below the last one that is kept, that one's id plus `kept`.
        let places = dictionary.pass_down(0, |above: u32, frame| match has_children.get(above as usize) {
            None => above,
            Some(false) => above + kept,
            Some(true) => links
                .get(&(NodeId(above), functions.of(frame, &mut tree)))
                .map_or(above + kept, |node| node.0),
        });
        for &(node, amount) in stacks {
            let place = match places[node.index()].checked_sub(kept).map(NodeId) {
                None => NodeId(places[node.index()]),
                Some(last) => *rests[last.index()].get_or_insert_with(|| {
                    links.get(&(last, trimmed)).copied().unwrap_or_else(|| tree.append(last, trimmed))
                }),
            };
            tree.add(place, amount);
        }
    }
    Ok(tree)
}

/// In ascending order. No child outweighs its parent and a tie goes to the lower id, so each one's
/// ancestors are among them.
fn heaviest_nodes(dictionary: &Dictionary, stacks: &Stacks, count: usize) -> Vec<NodeId> {
    let mut weights = vec![0f32; dictionary.node_count() as usize];
    for (node, amount) in stacks {
        weights[node.index()] = amount.rough_weight().max(0.5);
    }
    // The bits of positive floats sort as the floats do.
    let mut ranked: Vec<(Reverse<u32>, NodeId)> = Vec::new();
    let mut floor = f32::MIN_POSITIVE;
    for (first, page) in dictionary.node_pages().rev() {
        for (index, (parent, _)) in (first..first + page.len()).zip(page).skip(usize::from(first == 0)).rev()
        {
            let weight = weights[index];
            weights[parent.index()] += weight;
            if weight >= floor {
                ranked.push((Reverse(weight.to_bits()), NodeId(index as u32)));
                if ranked.len() > 2 * count {
                    floor = f32::from_bits(ranked.select_nth_unstable(count).1.0.0);
                    ranked.truncate(count);
                }
            }
        }
    }
    if ranked.len() > count {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
    let mut nodes: Vec<NodeId> = ranked.into_iter().map(|(_, node)| node).collect();
    nodes.sort_unstable();
    nodes
}

/// The function that each of a dictionary's frames is in a tree.
struct Functions<'a> {
    dictionary: &'a Dictionary,
    ids: Vec<Option<FrameId>>,
}

impl<'a> Functions<'a> {
    fn new(dictionary: &'a Dictionary) -> Self {
        Self { dictionary, ids: vec![None; dictionary.frame_count() as usize] }
    }

    #[inline]
    fn of(&mut self, frame: FrameId, tree: &mut CallTree) -> FrameId {
        *self.ids[frame.index()].get_or_insert_with(|| tree.intern(self.dictionary.frame(frame).function()))
    }
}
