//! Takes the payments of accepted orders, on a pool of threads that mostly wait.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::Version;

const WORKERS: usize = 8;
/// The others pay by invoice. At the usual rate, the gateway then has a call three quarters of the time.
const ONE_CARD_IN: u64 = 4;
const GATEWAY_TIME: Duration = Duration::from_millis(15);
const NO_PANIC: &str = "no thread panics with a lock";

pub struct Payments {
    version: Version,
    queue: Mutex<VecDeque<u64>>,
    has_work: Condvar,
    reserved_orders: Mutex<u64>,
}

impl Payments {
    pub fn start(version: Version) -> Arc<Self> {
        let (queue, has_work, reserved_orders) = Default::default();
        let payments = Arc::new(Self { version, queue, has_work, reserved_orders });
        for _ in 0..WORKERS {
            let (payments, worker) = (payments.clone(), thread::Builder::new().name("payments".into()));
            worker.spawn(move || work(&payments)).expect("a thread can be started");
        }
        payments
    }

    /// With a full queue the customer gets an invoice, so that checkout never waits.
    pub fn request(&self, customer: u64) {
        let mut queue = self.queue.lock().expect(NO_PANIC);
        if customer.is_multiple_of(ONE_CARD_IN) && queue.len() < WORKERS {
            queue.push_back(customer);
            self.has_work.notify_one();
        }
    }
}

#[inline(never)]
fn work(payments: &Payments) {
    loop {
        let queue = payments.queue.lock().expect(NO_PANIC);
        let next = payments.has_work.wait_while(queue, |queue| queue.is_empty()).expect(NO_PANIC).pop_front();
        if let Some(customer) = next {
            take_payment(payments, customer);
        }
    }
}

#[inline(never)]
fn take_payment(payments: &Payments, customer: u64) {
    let stock = reserve_stock(payments);
    // Version 1.1 holds the lock across the slow call.
    let _held = matches!(payments.version, Version::Regressed).then_some(stock);
    charge_card(customer);
}

#[inline(never)]
fn reserve_stock(payments: &Payments) -> MutexGuard<'_, u64> {
    let mut reserved = payments.reserved_orders.lock().expect(NO_PANIC);
    *reserved += 1;
    reserved
}

#[inline(never)]
fn charge_card(customer: u64) {
    thread::sleep(GATEWAY_TIME);
    std::hint::black_box(customer);
}
