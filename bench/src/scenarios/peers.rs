//! Flamekeep beside other servers, on the same pprof files.

use anyhow::Result;

use super::Setup;
use super::query::time_warm;
use crate::fleet::{Fleet, PprofFile};
use crate::load::{in_parallel, progress};
use crate::report::{Figure, Target, fact, heading, judged, rounded};
use crate::stores::PprofStore;
use crate::time::{HOUR, MINUTE, Span, now, yesterday_evening};

pub fn run(setup: &Setup) -> Result<()> {
    // Each with the targets for the flame graph and for uploads.
    let mut peers: Vec<(&dyn PprofStore, f64, f64)> = Vec::new();
    peers.extend(setup.parca.iter().map(|parca| (parca as _, 150.0, 5.0)));
    peers.extend(setup.pyroscope.iter().map(|pyroscope| (pyroscope as _, 10.0, 5.0)));
    if peers.is_empty() {
        println!("\nNo other server was measured: that takes --parca or --pyroscope.");
        return Ok(());
    }
    // Parca needs gigabytes to draw even two minutes of diverse stacks.
    for (workload, seconds) in [(&setup.repetitive, HOUR), (&setup.workload, 2 * MINUTE)] {
        // The name keeps this run apart from what a peer holds already.
        let (service, span) = (format!("bench-{}", now()), Span::starting(yesterday_evening(), seconds));
        let fleet = Fleet::of_one_service(&service, workload, setup.hosts(10), span);
        let files = Vec::from_iter((0..fleet.uploads()).map(|number| fleet.pprof_file(number)));
        heading(&format!("{} pprof files of {} hosts: {}", files.len(), fleet.hosts, workload.name));
        let (our_rate, our_ms) = measure(&setup.start_server()?, &fleet, &files)?;
        for &(peer, flame_graph_target, upload_target) in &peers {
            let (rate, ms) = measure(peer, &fleet, &files)?;
            let name = peer.name();
            judged(
                &format!("More uploads than {name}"),
                our_rate.over(&rate),
                "×",
                Target::AtLeast(upload_target),
            );
            judged(
                &format!("Faster than {name}"),
                ms.over(&our_ms),
                "×",
                Target::AtLeast(flame_graph_target),
            );
        }
    }
    Ok(())
}

/// Gives the uploads stored for each CPU second, and the flame graph's milliseconds.
fn measure(store: &dyn PprofStore, fleet: &Fleet, files: &[PprofFile]) -> Result<(Figure, Figure)> {
    let (name, before) = (store.name(), store.cpu_seconds()?);
    let bar = progress(format!("{name}: storing"), files.len() as u64);
    in_parallel(store.pprof_connections(), files.len() as u64, |number| {
        store.send_pprof(&files[number as usize]).inspect(|()| bar.inc(1))
    })?;
    drop(bar);
    store.settle()?;
    let rate = files.len() as f64 / (store.cpu_seconds()? - before);
    let milliseconds = time_warm(store, fleet)?;
    let rate = Figure::from(rate);
    fact(&format!("{name}: uploads for each CPU second"), rate.text(""));
    fact(&format!("{name}: flame graph"), milliseconds.text(" ms"));
    let megabytes = rounded(store.peak_memory_bytes()? as f64 / 1e6);
    fact(&format!("{name}: peak memory since it started"), format!("{megabytes} MB"));
    Ok((rate, milliseconds))
}
