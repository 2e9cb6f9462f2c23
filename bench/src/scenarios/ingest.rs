//! Uploads stored for each CPU second, workload by workload, from an empty dictionary to the
//! last rollup.

use anyhow::Result;

use super::{Question, Setup};
use crate::fleet::{Fleet, WINDOW};
use crate::load::fill_and_settle;
use crate::report::{Target, fact, heading, judged, rounded};
use crate::stores::{Baseline, Store};
use crate::time::{MINUTE, Span, yesterday_evening};

pub fn run(setup: &Setup) -> Result<()> {
    let server = setup.start_server()?;
    let baseline = setup.with_baseline.then(|| Baseline::create(&server.postgres)).transpose()?;
    let peers = [
        baseline.as_ref().map(|store| (store as &dyn Store, 3.0)),
        setup.pyroscope.as_ref().map(|store| (store as &dyn Store, 5.0)),
    ];
    let hosts = setup.hosts(100);
    heading(&format!("Uploads for each CPU second: {hosts} hosts for 10 minutes"));
    for (number, workload) in setup.workloads.iter().enumerate() {
        let (service, program) = (format!("ingest-{number}"), setup.program(workload, WINDOW)?);
        let fleet = Fleet::of_one_service(
            &service,
            &program,
            hosts,
            Span::starting(yesterday_evening(), 10 * MINUTE),
        );
        let measure = |store: &dyn Store| -> Result<f64> {
            let rate = fleet.uploads() as f64 / fill_and_settle(store, &fleet)?;
            Question { service: &service, span: fleet.span, weight: fleet.total().weight }.ask(store)?;
            fact(&format!("{}: {}", workload.name, store.name()), rounded(rate));
            Ok(rate)
        };
        let text_bytes = zstd::decode_all(&fleet.upload(0)?[..])?.len();
        fact(&format!("{}: one upload's text", workload.name), format!("{} kB", text_bytes / 1_000));
        let ours = measure(&server)?;
        for (store, target) in peers.into_iter().flatten() {
            let ratio = ours / measure(store)?;
            judged(
                &format!("{}: against {}", workload.name, store.name()),
                ratio,
                "×",
                Target::AtLeast(target),
            );
        }
    }
    Ok(())
}
