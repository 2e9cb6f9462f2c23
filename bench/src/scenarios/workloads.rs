//! How diverse the workloads are. It needs no server.

use super::Setup;
use crate::report::{fact, heading, rounded};
use crate::workload::Shape;

/// The first is about the size of a real profile of a minute or two.
const SIZES: [u32; 3] = [15_000, 200_000, 1_000_000];

pub fn run(setup: &Setup) {
    heading("Workloads");
    for workload in [&setup.workload, &setup.repetitive] {
        for samples in SIZES {
            let Shape { stacks, nodes, functions, once_percent, mean_depth, frame_bytes } =
                Shape::of(workload, samples);
            let [once, depth, bytes] = [once_percent, mean_depth, frame_bytes].map(rounded);
            fact(
                &format!("{}, {samples} samples", workload.name),
                format!(
                    "{stacks} stacks, {nodes} nodes, {functions} functions; {once}% occur once; {depth} frames of {bytes} bytes"
                ),
            );
        }
    }
}
