use super::joint::{Joint, Pair, copy_shape};
use super::sums::Sums;
use super::{BASE, MATERIAL_SHARE, Replicate, Scope, Side, TARGET};
use crate::{Amount, CallTree, FrameId, NodeId};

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
    /// Each stack as the measures that count it: the totals of its outermost calls, then its leaf's own
    /// cost. The frame ids are indices into `list`.
    pub skeleton: CallTree,
    /// Of the stacks that end at each of the skeleton's nodes.
    pub skeleton_amounts: Vec<Pair>,
    /// Where each side's stacks end in the skeleton, by node of that side's tree.
    places: [Vec<NodeId>; 2],
}

impl Measures {
    pub const SERVICE: usize = 0;

    pub fn new(sides: [&Side; 2], joint: &Joint, sums: &Sums) -> Self {
        let mut list = vec![Measure { function: FrameId(0), scope: Scope::Total, amounts: sums.service }];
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
        let mut skeleton_amounts = Vec::new();
        let places = [BASE, TARGET].map(|side| {
            let mut places = vec![NodeId::ROOT; joint.sides[side].node_count()];
            // Instances may be read over another range, and so have stacks that the side lacks.
            let of_instances = sides[side].instances.iter().flat_map(|instance| &instance.stacks);
            let of_instances = of_instances.map(|&(leaf, _)| (leaf, Amount::ZERO));
            for (leaf, amount) in joint.sides[side].stacks().chain(of_instances) {
                let node = joint.placed[side][leaf.index()];
                let above = in_skeleton[node.index()];
                let place = own_of[joint.shape.frame_id(node).index()]
                    .map_or(above, |own| skeleton.child(above, FrameId(own as u32)));
                places[leaf.index()] = place;
                skeleton_amounts.resize(skeleton.node_count(), Pair::default());
                skeleton_amounts[place.index()][side] += amount;
            }
            places
        });
        let concentration = sums.own.iter().map(|&own| sums.share(own).powi(2)).sum::<f64>().min(1.0);
        Self { list, own_of, total_of, concentration, skeleton, skeleton_amounts, places }
    }

    /// The replicate's weight in each measure.
    pub fn read(&self, side: usize, replicate: &Replicate) -> Vec<f64> {
        let mut weights = vec![0.0; self.list.len()];
        let mut below = vec![0.0; self.skeleton.node_count()];
        for &(node, weight) in &replicate.stacks {
            below[self.places[side][node.index()].index()] += f64::from(weight);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Frame;

    #[test]
    fn a_stack_that_only_an_instance_has_counts_for_its_functions() {
        let mut side = Side::default();
        let mut add = |stack: [&str; 2], weight| {
            side.stacks.add_frames(stack.map(Frame::named), Amount::new(0, weight))
        };
        add(["main", "work"], 10);
        let stray = add(["timer", "work"], 0);
        side.instances.push(Replicate { stacks: vec![(stray, 3.0)], ..Replicate::default() });
        let joint = Joint::new([&side.stacks; 2]);
        let measures = Measures::new([&side; 2], &joint, &Sums::new(&joint));
        // The service, the total of `main`, and the own cost of `work`.
        assert_eq!(measures.read(BASE, &side.instances[0]), [3.0, 0.0, 3.0]);
    }
}
