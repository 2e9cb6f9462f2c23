use super::joint::{Joint, Pair, Sums, copy_shape};
use super::{MATERIAL_SHARE, Replicate, Scope};
use crate::{CallTree, FrameId, NodeId};

/// Something that is tested for change: a function's own cost, or its total.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measure {
    pub function: FrameId,
    pub scope: Scope,
    pub amounts: Pair,
}

/// The measures that weigh enough to be judged, and a quick way to read them off a replicate.
pub(super) struct Measures {
    /// The first is the whole service.
    pub list: Vec<Measure>,
    pub own_of: Vec<Option<usize>>,
    pub total_of: Vec<Option<usize>>,
    /// The part of a function's relative variance that is left in the sum of all functions. It is
    /// larger the more one of them dominates.
    pub concentration: f64,
    /// The joint tree cut down to the outermost calls of measured functions. Its frame ids are
    /// indices into `list`.
    skeleton: CallTree,
    /// For each node of each side's tree, its place in the skeleton and the measure of its own cost.
    places: [Vec<(NodeId, Option<u32>)>; 2],
}

impl Measures {
    pub const SERVICE: usize = 0;

    pub fn new(joint: &Joint, sums: &Sums) -> Self {
        let mut list = vec![Measure { function: FrameId(0), scope: Scope::Total, amounts: sums.service() }];
        let mut own_of = vec![None; joint.functions.len()];
        let mut total_of = own_of.clone();
        for index in 1..joint.functions.len() {
            let mut measure = |scope, amounts| {
                (sums.share(amounts) >= MATERIAL_SHARE).then(|| {
                    list.push(Measure { function: FrameId(index as u32), scope, amounts });
                    list.len() - 1
                })
            };
            own_of[index] = measure(Scope::Own, sums.own[index]);
            if sums.total[index] != sums.own[index] {
                total_of[index] = measure(Scope::Total, sums.total[index]);
            }
        }

        let mut skeleton = CallTree::default();
        let in_skeleton = copy_shape(&joint.shape, &mut skeleton, |node, function| {
            total_of[function.index()]
                .filter(|_| sums.outermost[node.index()])
                .map(|index| FrameId(index as u32))
        });
        let place = |&node: &NodeId| {
            (in_skeleton[node.index()], own_of[joint.shape.frame_id(node).index()].map(|index| index as u32))
        };
        let places = joint.placed.each_ref().map(|nodes| nodes.iter().map(place).collect());
        let concentration = sums.own.iter().map(|&own| sums.share(own).powi(2)).sum::<f64>().min(1.0);
        Self { list, own_of, total_of, concentration, skeleton, places }
    }

    /// The replicate's weight in each measure.
    pub fn read(&self, side: usize, replicate: &Replicate) -> Vec<f64> {
        let mut weights = vec![0.0; self.list.len()];
        let mut below = vec![0.0; self.skeleton.node_count()];
        for &(node, weight) in &replicate.stacks {
            let (place, own) = self.places[side][node.index()];
            let weight = f64::from(weight);
            below[place.index()] += weight;
            if let Some(own) = own {
                weights[own as usize] += weight;
            }
        }
        for node in self.skeleton.nodes().rev() {
            let weight = below[node.index()];
            below[self.skeleton.parent(node).index()] += weight;
            weights[self.skeleton.frame_id(node).index()] += weight;
        }
        weights[Self::SERVICE] = below[NodeId::ROOT.index()];
        weights
    }
}
