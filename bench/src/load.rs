//! Sends a fleet's uploads over many connections.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::fleet::Fleet;
use crate::stores::Sink;

/// Sends everything, as fast as the store takes it.
pub fn fill(store: &dyn Sink, fleet: &Fleet) -> Result<()> {
    let bar = progress(format!("{}: storing {}", store.name(), fleet.services[0]), fleet.uploads());
    in_parallel(store.connections(), fleet.uploads(), |number| {
        store.send(&[fleet.upload(number)?])?;
        bar.inc(1);
        Ok(())
    })
}

/// Sends uploads that were made ahead, so that making them is no part of what is measured.
pub fn send_all(store: &dyn Sink, bodies: &[Vec<u8>]) -> Result<()> {
    let bar = progress(format!("{}: storing", store.name()), bodies.len() as u64);
    let calls = Vec::from_iter(bodies.chunks(store.uploads_per_call()));
    in_parallel(store.connections(), calls.len() as u64, |call| {
        store.send(calls[call as usize])?;
        bar.inc(calls[call as usize].len() as u64);
        Ok(())
    })
}

/// Runs the jobs `0..jobs` in order of number. The first error stops them all.
pub fn in_parallel(threads: usize, jobs: u64, job: impl Fn(u64) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicU64::new(0);
    let work = || loop {
        let number = next.fetch_add(1, Ordering::Relaxed);
        if number >= jobs {
            return Ok(());
        }
        job(number).inspect_err(|_| next.store(jobs, Ordering::Relaxed))?;
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a sending thread panicked"))
    })
}

/// Drawn only on a terminal, and gone when it is dropped.
pub fn progress(message: String, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}, {eta} left")
        .expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_message(message).with_finish(ProgressFinish::AndClear)
}
