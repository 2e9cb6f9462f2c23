//! How busy a service is: the factor by which its typical function is above or below its usual cost.

use super::Step;

/// With fewer functions, one that regresses would pass for the traffic.
const LEAST_REFERENCES: usize = 5;

/// Beyond this many samples, a function's drift matters more than its sampling noise.
const AMPLE_SAMPLES: f64 = 400.0;

/// A service that is all but idle says little, and dividing by its load would blow that up.
const LEAST_LOAD: f64 = 0.02;

/// Takes some functions' costs in `step`, each with its usual one. Without enough of them, the load is the
/// number of instances over `usual_instances`.
pub(super) fn load(step: &Step, references: impl Iterator<Item = [f64; 2]>, usual_instances: f64) -> f64 {
    let sample_cost = step.sample_cost();
    let (mut count, mut sums, mut ratios) = (0, [0.0; 2], Vec::new());
    for [cost, usual] in references {
        count += 1;
        sums = [sums[0] + cost, sums[1] + usual];
        // A function that is missing may have another name now.
        if cost > 0.0 {
            ratios.push((cost / usual, (usual / sample_cost).min(AMPLE_SAMPLES)));
        }
    }
    let load = if count < LEAST_REFERENCES || ratios.is_empty() {
        step.instances / usual_instances
    } else if ratios.len() < LEAST_REFERENCES {
        sums[0] / sums[1]
    } else {
        weighted_median(ratios)
    };
    load.max(LEAST_LOAD)
}

fn weighted_median(mut values: Vec<(f64, f64)>) -> f64 {
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let middle = values.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    middle.map_or(1.0, |&(value, _)| value)
}
