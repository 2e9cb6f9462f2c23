//! Adds up only some of a piece's stacks.

use flamekeep_profile::{Amount, Frame, FrameId, NodeId};
use hashbrown::HashMap;

use super::FunctionName;
use crate::store::{Generation, Piece, Result};

#[derive(Clone, Debug)]
pub enum StackFilter {
    /// The stacks that pass through a function.
    Function(FunctionName),
    /// Those that begin with these names, spelt as in folded text.
    Prefix(Vec<String>),
}

/// Remembers, for each dictionary, how far each node has met the filter.
pub(super) struct FilteredSums {
    filter: StackFilter,
    dictionaries: HashMap<Generation, Progress>,
}

#[derive(Default)]
struct Progress {
    /// By frame, whether it is the function.
    is_function: Vec<bool>,
    /// By node, how many of the filter's frames lie above it or at it; `None` once it has left the prefix.
    matched: Vec<Option<u16>>,
}

impl FilteredSums {
    pub fn new(filter: StackFilter) -> Self {
        Self { filter, dictionaries: HashMap::new() }
    }

    pub fn amount(&mut self, piece: &Piece<'_>) -> Result<Amount> {
        let dictionary = piece.dictionary;
        let Progress { is_function, matched } = self.dictionaries.entry(piece.generation).or_default();
        if matched.is_empty() {
            matched.push(Some(0));
        }
        if let StackFilter::Function(function) = &self.filter {
            let unseen = (is_function.len() as u32..dictionary.frame_count()).map(FrameId);
            is_function.extend(unseen.map(|frame| function.matches(dictionary.frame(frame))));
        }
        for node in matched.len() as u32..dictionary.node_count() {
            let (parent, frame) = dictionary.node(NodeId(node));
            matched.push(matched[parent.index()].and_then(|count| match &self.filter {
                StackFilter::Function(_) => Some(count.max(is_function[frame.index()].into())),
                StackFilter::Prefix(path) => follow(path, count, dictionary.frame(frame)),
            }));
        }
        let wanted = match &self.filter {
            StackFilter::Function(_) => 1,
            StackFilter::Prefix(path) => path.len(),
        };
        let mut sum = Amount::ZERO;
        piece.stacks.for_each(|node, amount| {
            if matched[node.index()].map(usize::from) == Some(wanted) {
                sum += amount;
            }
        })?;
        Ok(sum)
    }
}

/// How much of `path` a stack has followed after `frame`, if it had followed `count` before.
pub(super) fn follow(path: &[String], count: u16, frame: &Frame) -> Option<u16> {
    let Some(next) = path.get(usize::from(count)) else { return Some(count) };
    count.checked_add(1).filter(|_| frame.folded_name() == *next)
}
