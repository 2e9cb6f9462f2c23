//! Times a flame graph, and checks its total.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::fleet::Fleet;
use crate::report::{Figure, quantile};
use crate::stores::{PprofStore, Server, Store, unless_refused};

/// A slow query is repeated less often, so that it does not hold up the run.
const TIMING_SECONDS: u64 = 5;
const REPEATS: std::ops::RangeInclusive<usize> = 3..=25;

/// The milliseconds of the flame graph of a fleet's one service, over its span.
pub fn time_once(store: &dyn Store, fleet: &Fleet) -> Result<Figure> {
    let (service, started) = (&fleet.services[0], Instant::now());
    let answer = unless_refused(store.flame_graph(service, fleet.span))?;
    let milliseconds = milliseconds_since(started);
    let weight = answer.or_else(|_| store.weight(service, fleet.span))?;
    check_weight(store, fleet, weight)?;
    Ok(answer.map_or_else(Figure::refused, |_| milliseconds.into()))
}

pub fn time_warm(store: &dyn Store, fleet: &Fleet) -> Result<Figure> {
    warm_median(|| time_once(store, fleet))
}

/// The first flame graph after a restart.
pub struct Cold {
    pub milliseconds: Figure,
    /// By which it raised the server's peak.
    pub megabytes: Figure,
}

pub fn measure_cold(server: Server, fleet: &Fleet) -> Result<(Server, Cold)> {
    let server = server.restart()?;
    let before = server.peak_memory_bytes()?;
    let milliseconds = time_once(&server, fleet)?;
    let grown = (server.peak_memory_bytes()? - before) as f64 / 1e6;
    let megabytes = Figure { value: Some(grown), ..milliseconds.clone() };
    Ok((server, Cold { milliseconds, megabytes }))
}

/// Leaves out the first measurement, and stops at one that is refused.
pub fn warm_median(measure: impl Fn() -> Result<Figure>) -> Result<Figure> {
    let (mut last, mut values, started) = (measure()?, Vec::new(), Instant::now());
    while last.value.is_some() {
        let is_late = started.elapsed().as_secs() >= TIMING_SECONDS;
        if values.len() >= *if is_late { REPEATS.start() } else { REPEATS.end() } {
            return Ok(quantile(&values, 0.5).into());
        }
        last = measure()?;
        values.extend(last.value);
    }
    Ok(last)
}

pub fn check_weight(store: &dyn Store, fleet: &Fleet, weight: u128) -> Result<()> {
    let (service, sent) = (&fleet.services[0], fleet.total().weight);
    ensure!(weight == sent, "{} has {weight} ns for {service}, but was sent {sent}", store.name());
    Ok(())
}

pub fn milliseconds_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e3
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use anyhow::bail;

    use super::*;
    use crate::stores::Named;
    use crate::time::Span;
    use crate::workload::Workload;

    /// Has this weight, whatever it was sent.
    struct Fixed(u128);

    impl Named for Fixed {
        fn name(&self) -> &'static str {
            "Fixed"
        }
    }

    impl Store for Fixed {
        fn settle(&self) -> Result<()> {
            Ok(())
        }

        fn flame_graph(&self, _: &str, _: Span) -> Result<u128> {
            Ok(self.0)
        }

        fn cpu_seconds(&self) -> Result<f64> {
            bail!("it has no process")
        }
    }

    #[test]
    fn a_total_that_is_off_by_one_fails_the_run() {
        let fleet = Fleet::of_one_service("shop", &Arc::new(Workload::daemon()), 1, Span::starting(0, 10));
        assert!(time_warm(&Fixed(10_000_000_000), &fleet).unwrap().value.is_some());
        let error = time_warm(&Fixed(9_999_999_999), &fleet).unwrap_err().to_string();
        assert_eq!(error, "Fixed has 9999999999 ns for shop, but was sent 10000000000");
    }
}
