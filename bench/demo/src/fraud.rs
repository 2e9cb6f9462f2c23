//! Scores an order with a small neural network and by its likeness to known bad orders.

use crate::pricing::Bill;
use crate::shopper::Random;

const WIDTH: usize = 128;
const LAYERS: usize = 8;
const KNOWN_CASES: usize = 700;

type Vector = [f32; WIDTH];

pub struct FraudModel {
    layers: Vec<Vec<Vector>>,
    known_cases: Vec<Vector>,
}

/// Whether the order may go ahead.
#[inline(never)]
pub fn screen_order(model: &FraudModel, customer: u64, bill: &Bill) -> bool {
    let mut features = [0.0; WIDTH];
    features[customer as usize % WIDTH] = 1.0;
    for &(product, charge) in &bill.lines {
        features[product % WIDTH] += charge as f32 / bill.total as f32;
    }
    let risk = score_risk(model, features);
    let likeness = closest_known_case(model, &features).recip();
    risk + likeness < 10.0
}

#[inline(never)]
fn score_risk(model: &FraudModel, mut activations: Vector) -> f32 {
    for layer in &model.layers {
        activations = dense_layer(layer, &activations);
    }
    activations[0]
}

#[inline(never)]
fn dense_layer(weights: &[Vector], input: &Vector) -> Vector {
    let mut output = [0.0; WIDTH];
    for (neuron, row) in output.iter_mut().zip(weights) {
        let sum: f32 = row.iter().zip(input).map(|(weight, value)| weight * value).sum();
        *neuron = sum / (1.0 + sum.abs());
    }
    output
}

#[inline(never)]
fn closest_known_case(model: &FraudModel, features: &Vector) -> f32 {
    let mut closest = f32::MAX;
    for case in &model.known_cases {
        closest = closest.min(case.iter().zip(features).map(|(known, own)| (known - own).powi(2)).sum());
    }
    closest
}

impl FraudModel {
    pub fn generate(random: &mut Random) -> Self {
        let mut vectors = |count| -> Vec<Vector> {
            (0..count).map(|_| std::array::from_fn(|_| random.fraction() as f32 - 0.5)).collect()
        };
        Self { layers: (0..LAYERS).map(|_| vectors(WIDTH)).collect(), known_cases: vectors(KNOWN_CASES) }
    }
}
