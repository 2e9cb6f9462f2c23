use super::joint::{Joint, Owner};
use super::sums::{Figure, Sums};
use super::{MATERIAL_SHARE, Replicate, Scope};
use crate::FrameId;

/// Something that is tested for change: a function's own cost, or its total.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measure {
    pub function: FrameId,
    pub scope: Scope,
    pub figure: Figure,
}

/// The measures that weigh enough to be judged.
pub(super) struct Measures {
    /// The first is the whole service.
    pub list: Vec<Measure>,
    pub own_of: Vec<Option<usize>>,
    pub total_of: Vec<Option<usize>>,
    /// The part of a function's relative variance that is left in the sum of all functions. It is
    /// larger the more one of them dominates.
    pub concentration: f64,
    /// The measures that a frame's own and total weight count towards, by frame id of each side's tree.
    of_frames: [Vec<[Option<usize>; 2]>; 2],
}

impl Measures {
    pub const SERVICE: usize = 0;

    pub fn new(joint: &Joint, sums: &Sums) -> Self {
        let service = Figure { amounts: sums.service, ..Figure::default() };
        let mut list = vec![Measure { function: FrameId(0), scope: Scope::Total, figure: service }];
        let mut own_of = vec![None; joint.functions.len()];
        let mut total_of = own_of.clone();
        for index in 1..joint.functions.len() {
            let mut measure = |scope, figure: Figure| {
                (sums.share(figure.amounts) >= MATERIAL_SHARE).then(|| {
                    list.push(Measure { function: FrameId(index as u32), scope, figure });
                    list.len() - 1
                })
            };
            own_of[index] = measure(Scope::Own, sums.own[index]);
            if sums.total[index].amounts != sums.own[index].amounts {
                total_of[index] = measure(Scope::Total, sums.total[index]);
            }
        }
        let measures_of = |&Owner { function, is_caller }: &Owner| {
            [own_of[function.index()], total_of[function.index()].filter(|_| !is_caller)]
        };
        let of_frames = joint.owners.each_ref().map(|owners| owners.iter().map(measures_of).collect());
        let concentration = sums.own.iter().map(|own| sums.share(own.amounts).powi(2)).sum::<f64>().min(1.0);
        Self { list, own_of, total_of, concentration, of_frames }
    }

    /// The replicate's weight in each measure.
    pub fn read(&self, side: usize, replicate: &Replicate) -> Vec<f64> {
        let mut weights = vec![0.0; self.list.len()];
        weights[Self::SERVICE] = replicate.weight;
        for &(frame, figures) in &replicate.functions {
            for (measure, weight) in self.of_frames[side][frame.index()].into_iter().zip(figures) {
                if let Some(measure) = measure {
                    weights[measure] += f64::from(weight);
                }
            }
        }
        weights
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::{BASE, Side};
    use crate::{Amount, Frame};

    #[test]
    fn a_replicates_figures_follow_renamed_and_inlined_functions() {
        let mut side = Side::default();
        let [main, old, new, inlined, stray] =
            ["main", "old", "new", "inlined", "stray"].map(|name| side.stacks.intern(Frame::named(name)));
        for leaf in [old, inlined] {
            side.stacks.add_stack([main, leaf], Amount::new(10, 10));
        }
        let joint = Joint::new([&side.stacks; 2]).rewrite(|function| match function {
            _ if function == old => Owner::itself(new),
            _ if function == inlined => Owner { function: main, is_caller: true },
            _ => Owner::itself(function),
        });
        let measures = Measures::new(&joint, &Sums::new([&side; 2], &joint));
        let functions = vec![(main, [0.0, 5.0]), (old, [3.0; 2]), (inlined, [2.0; 2]), (stray, [1.0; 2])];
        let replicate = Replicate { weight: 6.0, functions, ..Replicate::default() };
        // The service, the own cost and the total of `main`, and the own cost of `new`.
        assert_eq!(measures.read(BASE, &replicate), [6.0, 2.0, 5.0, 3.0]);
    }
}
