//! The traffic: signed orders from made-up customers.

use std::fmt::Write;

use crate::pricing::PRODUCTS;
use crate::session;

pub struct Request {
    pub customer: u64,
    pub signature: u64,
    /// A line of `product,quantity` for each item.
    pub body: String,
}

#[inline(never)]
pub fn next_request(random: &mut Random) -> Request {
    let customer = random.below(1_000_000);
    let mut body = String::new();
    for _ in 0..40 + random.below(40) {
        let _ = writeln!(body, "{},{}", random.below(PRODUCTS), 1 + random.below(4));
    }
    Request { customer, signature: session::sign(session::issue_key(customer), body.as_bytes()), body }
}

/// A linear congruential generator, with Knuth's constants. Its inlined steps leave no frames.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, end: u64) -> u64 {
        (self.fraction() * end as f64) as u64
    }
}
