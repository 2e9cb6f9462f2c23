//! orders MILLISECONDS: formats, hashes and sorts on two threads.

use std::collections::HashMap;
use std::time::{Duration, Instant};

#[inline(never)]
fn sort_orders() -> usize {
    let orders: HashMap<String, usize> = (0..5000).map(|index| (format!("order {index}"), index)).collect();
    let mut names: Vec<_> = orders.into_keys().collect();
    names.sort();
    names.len()
}

fn main() {
    let milliseconds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let end = Instant::now() + Duration::from_millis(milliseconds / 2);
    let work = || {
        while Instant::now() < end {
            std::hint::black_box(sort_orders());
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
}
