//! Disk for each core of a 100-core service, once retention is full.
//!
//! A day of such a service is 864 million samples, which is too much to send. So two parts of it are sent
//! with all their samples: five minutes of every host, and a day of one host. They fill real buckets of every
//! tier, except for the sums over all hosts of an hour and of a day. Those, and whatever is no tier, are
//! extrapolated from how the one host's sum grows between an hour and a day.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Setup;
use super::query::check_weight;
use crate::fleet::{Fleet, SAMPLES, WINDOW};
use crate::load::fill;
use crate::report::{Figure, Target, fact, heading, judged, rounded};
use crate::stores::{Server, Store, Total};
use crate::time::{DAY, HOUR, MINUTE, Span, round_down, yesterday_evening};
use crate::workload::Workload;

pub fn run(setup: &Setup) -> Result<()> {
    let server = setup.start_server()?;
    let measured = [(&setup.repetitive, "repetitive", 150.0), (&setup.workload, "main", 1_000.0)]
        .map(|(workload, name, target)| (Parts::of(setup, workload, name), target));
    for (parts, _) in &measured {
        fill(&server, &parts.all_hosts)?;
        fill(&server, &parts.one_host)?;
    }
    server.settle()?;
    measured.iter().try_for_each(|(parts, target)| parts.report(&server, *target))
}

struct Parts {
    all_hosts: Fleet,
    one_host: Fleet,
}

impl Parts {
    fn of(setup: &Setup, workload: &Arc<Workload>, name: &str) -> Self {
        let minutes = Span::starting(yesterday_evening(), 5 * MINUTE);
        let day = Span::ending(round_down(minutes.from, DAY), DAY);
        let one_host = Fleet::of_one_service(&format!("{name}-day"), workload, 1, day);
        Self {
            all_hosts: Fleet::of_one_service(&format!("{name}-minutes"), workload, setup.hosts(100), minutes),
            one_host: Fleet { window: MINUTE, samples: SAMPLES * (MINUTE / WINDOW) as u32, ..one_host },
        }
    }

    fn report(&self, server: &Server, target_mb: f64) -> Result<()> {
        let cores = self.all_hosts.hosts as f64;
        let bytes_per_second = |fleet: &Fleet, tier: &str| -> Result<f64> {
            let bytes = server.api.stored_bytes(&fleet.services[0])?.remove(tier);
            Ok(bytes.with_context(|| format!("the status has no tier {tier}"))? / fleet.span.seconds() as f64)
        };
        let of_all = |tier| bytes_per_second(&self.all_hosts, tier).map(|bytes| bytes / cores);
        let of_one = |tier| bytes_per_second(&self.one_host, tier);
        // A bucket's bytes grow as its samples to this power: 1 if no stack repeats, and 0 if none is new.
        let exponent = 1.0 + (of_one("cohort_1d")? / of_one("cohort_1h")?).ln() / ((DAY / HOUR) as f64).ln();
        let shared = |of_one_host: f64| of_one_host * cores.powf(exponent) / cores;
        let is_tier = |part: &str| part.starts_with("cohort_") || part.starts_with("series_");
        let parts = server.api.stored_bytes(&self.one_host.services[0])?;
        let others = parts.iter().filter(|(part, _)| !is_tier(part)).map(|(_, bytes)| bytes).sum::<f64>();

        heading(&format!("Disk for each of {cores} cores: {}", self.one_host.workload.name));
        let mut sum = 0.0;
        for (name, bucket, bytes_per_second) in [
            ("10-second buckets", WINDOW, of_all("series_10s")? + of_all("cohort_10s")?),
            ("5-minute buckets", 5 * MINUTE, of_all("cohort_5m")?),
            ("Each host's hours", HOUR, of_one("series_1h")?),
            ("Each host's days", DAY, of_one("series_1d")?),
            ("Hours of all hosts, extrapolated", HOUR, shared(of_one("cohort_1h")?)),
            ("Days of all hosts, extrapolated", DAY, shared(of_one("cohort_1d")?)),
            ("Dictionaries and series, extrapolated", DAY, shared(others / DAY as f64)),
        ] {
            let megabytes = bytes_per_second * server.api.retention_seconds(bucket)? / 1e6;
            fact(name, format!("{} MB", rounded(megabytes)));
            sum += megabytes;
        }
        fact("The exponent of the extrapolation", rounded(exponent));
        let total = |fleet: &Fleet| -> Result<Total> {
            let total = server.api.timeline_total(&fleet.services[0], fleet.span)?;
            check_weight(server, fleet, total.weight).map(|()| total)
        };
        let figure = Figure::of(sum, total(&self.one_host)? + total(&self.all_hosts)?);
        judged("In all", figure, " MB", Target::AtMost(target_mb));
        Ok(())
    }
}
