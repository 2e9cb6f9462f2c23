//! Call trees: the heaviest nodes for a graph, and whole stacks for a file.

use std::sync::Arc;

use flamekeep_profile::view::{MatchingSum, View};
use flamekeep_profile::{Amount, CallTree, Frame};
use regex::Regex;

use super::walk::{NODE_BYTES, Pass, StackSet};
use super::{Engine, Selection, Summary};
use crate::budget::Reservation;
use crate::store::{Result, Totals};

pub struct Answer {
    pub summary: Summary,
    pub tree: CallTree,
    /// Keep it as long as the tree.
    pub memory: Reservation,
}

/// How much of a tree is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// At least this many of the heaviest nodes, with the rest under `[trimmed]`.
    Heaviest(usize),
    /// Whole stacks. Where all of them would not fit the memory for queries, an unbiased sample.
    Whole,
}

impl Extent {
    pub const SAMPLE_WARNING: &str = "rare stacks are a sample, in which each stands for others too";
}

impl Engine {
    /// For a snapshot type, the weights are means.
    pub async fn stacks(&self, selection: &Selection, view: &View, extent: Extent) -> Result<Answer> {
        Ok(self.searched_stacks(selection, view, extent, None).await?.0)
    }

    /// With the sum of the view's stacks in which `search` finds a name, in the tree or not.
    pub async fn searched_stacks(
        &self,
        selection: &Selection,
        view: &View,
        extent: Extent,
        search: Option<Regex>,
    ) -> Result<(Answer, Option<Amount>)> {
        let measured = self.measure(selection, &[]).await?;
        let set = StackSet::of(&measured);
        let matched = async {
            let Some(search) = search else { return Ok(None) };
            let sum = MatchingSum::new(move |frame: &Frame| search.is_match(&frame.name));
            let pass = set.walk(Pass::new(view.clone(), sum, self.memory.reservation()), |_, _| 0).await?;
            Ok(Some(Amount { weight: set.mean(&pass.totals).scale(pass.sink.sum.weight), ..pass.sink.sum }))
        };
        let (([(tree, totals)], memory), matched) =
            tokio::try_join!(self.trees([&set], view, &[], extent), matched)?;
        let mut summary = self.summary(&measured, &totals).await?;
        if matches!(extent, Extent::Whole) && totals.quality.thinned_weight > 0 {
            summary.warnings.push(Extent::SAMPLE_WARNING.to_owned());
        }
        Ok((Answer { summary, tree, memory }, matched))
    }

    /// The view's stacks in which `search` finds a name, each up to the first such frame. Beyond `max_nodes`, a sample.
    pub async fn matching_stacks(
        &self,
        selection: &Selection,
        view: &View,
        search: &Regex,
        max_nodes: usize,
    ) -> Result<Answer> {
        let measured = self.measure(selection, &[]).await?;
        let pass = Pass::new(view.clone(), (), self.memory.reservation());
        let (tree, totals, memory) = StackSet::of(&measured).matching(pass, search, max_nodes).await?;
        Ok(Answer { summary: self.summary(&measured, &totals).await?, tree, memory })
    }

    /// One for each set. A node that is among the heaviest of one has its exact figures in all. Threads that
    /// have the first name of a pair in `renamed_threads` get the second.
    pub async fn trees<const N: usize>(
        &self,
        sets: [&StackSet; N],
        view: &View,
        renamed_threads: &[[Arc<str>; 2]],
        extent: Extent,
    ) -> Result<([(CallTree, Totals); N], Reservation)> {
        let mut memory = self.memory.reservation();
        let new_pass = |memory: &Reservation| {
            let mut pass = Pass::new(view.clone(), (), memory.sibling());
            pass.viewer.viewer.renamed_threads = renamed_threads.to_vec();
            pass
        };
        if let Extent::Heaviest(max_nodes) = extent {
            return StackSet::heaviest(sets, new_pass(&memory), max_nodes).await;
        }
        // Some room is left for names and for the file, and two trees are joined into a third.
        let max_nodes = memory.limit() / (NODE_BYTES * 4 / 3) / (N * N);
        let mut trees = std::array::from_fn(|_| Default::default());
        for (set, into) in sets.into_iter().zip(&mut trees) {
            let (tree, totals, reserved) = set.whole(new_pass(&memory), max_nodes).await?;
            *into = (tree, totals);
            memory.take_over(reserved);
        }
        Ok((trees, memory))
    }
}
