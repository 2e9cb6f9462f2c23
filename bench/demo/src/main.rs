//! A shop's checkout service that answers its own requests, at a steady rate.
//!
//! Version 1.1 differs from 1.0 in two functions: `pricing::best_promotion` takes more CPU, and
//! `payment::take_payment` holds a lock across a slow call. The functions that a reader should find in the
//! flame graph are kept out of line.

#![forbid(unsafe_code)]

mod fraud;
mod order;
mod payment;
mod pricing;
mod receipt;
mod session;
mod shopper;

use std::hint::black_box;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use fraud::FraudModel;
use payment::Payments;
use pricing::Catalog;
use shopper::{Random, Request};

/// A checkout service to profile. Version 1.1 takes more CPU in `best_promotion`, and waits in `reserve_stock`.
#[derive(Parser)]
struct Options {
    /// The version to behave as
    #[arg(env = "FLAMEKEEP_DEMO_VERSION")]
    version: Version,
    /// Requests a second
    #[arg(long, env = "FLAMEKEEP_DEMO_RATE", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Stop after this many seconds [default: never]
    #[arg(long, env = "FLAMEKEEP_DEMO_SECONDS")]
    seconds: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Version {
    #[value(name = "1.0")]
    Original,
    #[value(name = "1.1")]
    Regressed,
}

struct Checkout {
    version: Version,
    catalog: Catalog,
    fraud_model: FraudModel,
    payments: Arc<Payments>,
}

fn main() {
    let options = Options::parse();
    serve(&Checkout::new(options.version), options.rate, options.seconds);
}

#[inline(never)]
fn serve(checkout: &Checkout, rate: u32, seconds: Option<u32>) {
    let mut random = Random::new(std::process::id().into());
    let started = Instant::now();
    let requests = seconds.map_or(u64::MAX, |seconds| u64::from(seconds) * u64::from(rate));
    for served in 0..requests {
        // Arrivals that are evenly spaced would beat against the sampling timer.
        let arrival = Duration::from_secs_f64((served as f64 + random.fraction()) / f64::from(rate));
        thread::sleep(arrival.saturating_sub(started.elapsed()));
        black_box(checkout.handle_request(&shopper::next_request(&mut random)));
    }
}

impl Checkout {
    fn new(version: Version) -> Self {
        let mut random = Random::new(1);
        Self {
            version,
            catalog: Catalog::generate(&mut random),
            fraud_model: FraudModel::generate(&mut random),
            payments: Payments::start(version),
        }
    }

    /// The compressed receipt, or nothing for an order that is refused.
    #[inline(never)]
    fn handle_request(&self, request: &Request) -> Option<Vec<u8>> {
        let customer = session::authenticate(request)?;
        let cart = order::parse_cart(&request.body)?;
        let bill = pricing::price_cart(&self.catalog, &cart, self.version);
        fraud::screen_order(&self.fraud_model, customer, &bill).then_some(())?;
        self.payments.request(customer);
        Some(receipt::write_receipt(customer, &bill))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_give_the_same_receipts() {
        let (original, regressed) = (Checkout::new(Version::Original), Checkout::new(Version::Regressed));
        let mut random = Random::new(7);
        let mut accepted = 0;
        for _ in 0..20 {
            let request = shopper::next_request(&mut random);
            let receipt = original.handle_request(&request);
            assert_eq!(receipt, regressed.handle_request(&request));
            accepted += usize::from(receipt.is_some());
        }
        assert!(accepted >= 15, "only {accepted} of 20 orders went through every step");
    }
}
