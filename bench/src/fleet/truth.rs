//! What a fleet really sent, worked out with none of the server's code.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::Fleet;
use super::host::HostWindow;

/// Self and total weight, by module and name.
pub type FunctionWeights = HashMap<(String, String), [u128; 2]>;

#[derive(Default)]
pub struct Truth {
    pub functions: FunctionWeights,
    stack_hashes: HashSet<u64>,
}

impl Truth {
    /// Draws the fleet's stacks again. All fleets must have the same workload.
    pub fn add(&mut self, fleet: &Fleet) {
        // Frames that differ only in their source line are one function, which the first of them stands for.
        let (frames, mut firsts) = (&fleet.workload.frames, HashMap::default());
        let function_of = Vec::from_iter(
            frames
                .iter()
                .enumerate()
                .map(|(at, frame)| *firsts.entry((&frame.module, &frame.name)).or_insert(at)),
        );
        let mut samples = vec![[0, 0]; frames.len()];
        let (mut last_counted_in, mut stack_number) = (vec![0; frames.len()], 0_u64);
        for number in 0..fleet.uploads() {
            for (stack, count) in HostWindow::draw(fleet, number).stacks {
                self.stack_hashes.insert(FixedState::default().hash_one(&stack));
                stack_number += 1;
                samples[function_of[stack[stack.len() - 1] as usize]][0] += u64::from(count);
                for function in stack.iter().map(|&frame| function_of[frame as usize]) {
                    if std::mem::replace(&mut last_counted_in[function], stack_number) != stack_number {
                        samples[function][1] += u64::from(count);
                    }
                }
            }
        }
        for (frame, [own, total]) in frames.iter().zip(samples).filter(|(_, [_, total])| *total > 0) {
            let weights =
                self.functions.entry((frame.module.to_string(), frame.name.to_string())).or_default();
            weights[0] += fleet.amount(own).weight;
            weights[1] += fleet.amount(total).weight;
        }
    }

    pub fn distinct_stacks(&self) -> usize {
        self.stack_hashes.len()
    }
}
