//! A selection's stacks, added up but still in the terms of their dictionaries.
//!
//! A long tail of rare stacks makes a whole call tree millions of nodes. The two usual questions, the
//! heaviest nodes and the heaviest functions, are answered without building one.

use flamekeep_profile::view::{self, FunctionCost};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, NodeId, Rescale};

use super::filter::follow;
use super::heaviest::heaviest_tree;
use super::stacks::SharedTree;
use super::sums::{Part, Stacks, Sums, sum_stacks};
use super::{Answer, Detail, Engine, Measured, Selection, Summary, View};
use crate::budget::Reservation;
use crate::store::{Dictionary, Grain, Result};

/// How much of an inverted tree is summed by function.
const INVERTED_NODES: usize = 200_000;
/// What growing an inverted tree takes for each node that is asked for.
const INVERTED_NODE_BYTES: usize = 300;

pub struct Summed {
    summary: Summary,
    /// Each has one group.
    parts: Vec<Part>,
    memory: Reservation,
}

impl Engine {
    /// For a snapshot type, the weights are means.
    pub async fn summed(&self, selection: &Selection) -> Result<Summed> {
        self.sum_measured(&self.measure(selection, &[]).await?).await
    }

    pub(super) async fn sum_measured(&self, measured: &Measured) -> Result<Summed> {
        let (range, memory) = (measured.coverage.range(), self.memory.reservation());
        let sums = sum_stacks(&measured.selected, range, Grain::STACKS, memory, |_| Some(()));
        let Sums { totals, mut parts, memory, .. } = sums.await?;
        let totals = totals.into_values().next().unwrap_or_default();
        let summary = self.summary(measured, &totals).await?;
        if summary.total.weight != totals.amount.weight {
            let mut mean = Rescale::new(totals.amount.weight, summary.total.weight).to_nearest();
            let stacks = parts.iter_mut().flat_map(|part| &mut part.stacks).flatten();
            stacks.for_each(|(_, amount)| amount.weight = mean.scale(amount.weight));
        }
        Ok(Summed { summary, parts, memory })
    }
}

/// These are CPU work.
impl Summed {
    /// The whole tree.
    pub fn into_answer(self, detail: Detail) -> Result<Answer> {
        let mut shared = SharedTree::new(self.memory, detail);
        for (node, amount) in shared.take_in(self.parts, 1)?.into_iter().flatten() {
            shared.tree.add(node, amount);
        }
        Ok(Answer { summary: self.summary, tree: shared.tree, memory: shared.memory })
    }

    /// At least the `max_nodes` heaviest nodes of a view, with what is left out under `[trimmed]`,
    /// and the sum of the stacks in which `finds` finds a frame.
    pub fn into_view(
        mut self,
        view: &View,
        max_nodes: usize,
        finds: Option<impl Fn(&Frame) -> bool>,
    ) -> Result<(Answer, Option<Amount>)> {
        if view.is_plain() {
            self.keep_focus(&view.focus);
            let matched = finds
                .map(|finds| self.each_part().map(|(names, stacks)| matching(names, stacks, &finds)).sum());
            let parts: Vec<_> = self.parts.iter().map(|part| (&part.dictionary, &part.stacks[0])).collect();
            let tree = heaviest_tree(&parts, max_nodes, &mut self.memory)?;
            return Ok((Answer { summary: self.summary, tree, memory: self.memory }, matched));
        }
        let mut answer = self.into_answer(Detail::Functions)?;
        let matched_in = |tree: &CallTree| finds.as_ref().map(|finds| view::matching_total(tree, finds));
        let merged = view.merge_frames(answer.tree);
        if view.invert {
            // An inverted tree is not built whole, so it cannot be searched.
            let matched = matched_in(&merged);
            answer.memory.grow(INVERTED_NODE_BYTES * max_nodes)?;
            return Ok((Answer { tree: view.turn(merged, 2 * max_nodes), ..answer }, matched));
        }
        let tree = view.turn(merged, max_nodes);
        let matched = matched_in(&tree);
        Ok((Answer { tree, ..answer }, matched))
    }

    /// Each function of a view, heaviest self first. The answer's tree is good only for naming them.
    pub fn into_costs(mut self, view: &View) -> Result<(Answer, Vec<FunctionCost>)> {
        if !view.is_plain() {
            let mut answer = self.into_answer(Detail::Functions)?;
            answer.tree = view.apply(answer.tree, INVERTED_NODES);
            let costs = view::function_costs(&answer.tree);
            return Ok((answer, costs));
        }
        self.keep_focus(&view.focus);
        let (mut tree, mut costs) = (CallTree::default(), Vec::new());
        self.each_part()
            .for_each(|(dictionary, stacks)| add_costs(dictionary, stacks, &mut tree, &mut costs));
        let costs = view::ranked(&tree, costs);
        Ok((Answer { summary: self.summary, tree, memory: self.memory }, costs))
    }

    fn each_part(&self) -> impl Iterator<Item = (&Dictionary, &Stacks)> {
        self.parts.iter().map(|part| (&part.dictionary, &part.stacks[0]))
    }

    /// Keeps the stacks that begin with `path`.
    fn keep_focus(&mut self, path: &[String]) {
        for Part { dictionary, stacks, .. } in self.parts.iter_mut().filter(|_| !path.is_empty()) {
            // How much of the path each node has followed, unless it has left it.
            let followed = dictionary
                .pass_down(Some(0), |followed, frame| follow(path, followed?, dictionary.frame(frame)));
            stacks[0].retain(|(node, _)| followed[node.index()].map(usize::from) == Some(path.len()));
        }
    }
}

fn matching(dictionary: &Dictionary, stacks: &Stacks, finds: impl Fn(&Frame) -> bool) -> Amount {
    let is_found: Vec<bool> =
        (0..dictionary.frame_count()).map(|frame| finds(dictionary.frame(FrameId(frame)))).collect();
    let holds = dictionary.pass_down(false, |above, frame| above || is_found[frame.index()]);
    stacks.iter().filter(|(node, _)| holds[node.index()]).map(|&(_, amount)| amount).sum()
}

/// `costs` is by the frame ids of `names`.
fn add_costs(dictionary: &Dictionary, stacks: &Stacks, names: &mut CallTree, costs: &mut Vec<FunctionCost>) {
    let mut functions: Vec<Option<FrameId>> = vec![None; dictionary.frame_count() as usize];
    // The last stack that each function was charged for, so that recursion counts once.
    let mut charged_for = vec![NodeId::ROOT; costs.len()];
    for &(leaf, amount) in stacks {
        let mut node = leaf;
        while node != NodeId::ROOT {
            let (parent, frame) = dictionary.node(node);
            let function = *functions[frame.index()].get_or_insert_with(|| {
                let function = names.intern(dictionary.frame(frame).function());
                let unseen = (costs.len() as u32..=function.0).map(FrameId);
                costs.extend(unseen.map(|frame| FunctionCost {
                    frame,
                    own: Amount::ZERO,
                    total: Amount::ZERO,
                }));
                charged_for.resize(costs.len(), NodeId::ROOT);
                function
            });
            if node == leaf {
                costs[function.index()].own += amount;
            }
            if std::mem::replace(&mut charged_for[function.index()], leaf) != leaf {
                costs[function.index()].total += amount;
            }
            node = parent;
        }
    }
}
