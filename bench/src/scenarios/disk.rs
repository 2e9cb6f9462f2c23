//! Disk for each core of a 100-core service, once retention is full.
//!
//! A day of such a service is 864 million samples, which is too much to send. So two parts of it are sent
//! with all their samples: an hour of every host, and a day of one host. They fill real buckets of every tier,
//! except for the sums over all hosts of a day and more. Those are extrapolated from how that sum grows between
//! five minutes and an hour.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Setup;
use super::query::check_weight;
use crate::fleet::{Fleet, SAMPLES, WINDOW};
use crate::load::fill;
use crate::report::{Target, fact, heading, judged, rounded};
use crate::stores::{Server, Store};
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
        let hour = Span::starting(round_down(yesterday_evening(), HOUR), HOUR);
        let day = Span::ending(round_down(hour.from, DAY), DAY);
        let one_host = Fleet::of_one_service(&format!("{name}-day"), workload, 1, day);
        Self {
            all_hosts: Fleet::of_one_service(&format!("{name}-hour"), workload, setup.hosts(100), hour),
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
        // A bucket's bytes grow as its length to this power: 1 if no stack repeats, and 0 if none is new, or
        // if thinning has capped them.
        let exponent = (1.0 + (of_all("cohort_1h")? / of_all("cohort_5m")?).ln() / 12_f64.ln()).max(0.0);
        let longer = |days: i64| {
            of_all("cohort_1h").map(|hours| hours * ((days * DAY / HOUR) as f64).powf(exponent - 1.0))
        };
        let parts = server.api.stored_bytes(&self.all_hosts.services[0])?;
        // A dictionary lasts 90 days. Series are made all the time: pods live six hours.
        let others =
            (parts["dictionaries"] / (90 * DAY) as f64 + parts["series"] / (6 * HOUR) as f64) / cores;

        heading(&format!("Disk for each of {cores} cores: {}", self.one_host.workload.name));
        let mut sum = 0.0;
        for (name, bucket, bytes_per_second) in [
            ("10-second buckets", WINDOW, of_all("series_10s")? + of_all("cohort_10s")?),
            ("5-minute buckets", 5 * MINUTE, of_all("cohort_5m")?),
            ("Each host's hours", HOUR, of_one("series_1h")?),
            ("Each host's days", DAY, of_one("series_1d")?),
            ("Hours of all hosts", HOUR, of_all("cohort_1h")?),
            (
                "1, 2, 8 and 32 days of all hosts, extrapolated",
                DAY,
                longer(1)? + longer(2)? + longer(8)? + longer(32)?,
            ),
            ("Dictionaries and series, extrapolated", DAY, others),
        ] {
            let megabytes = bytes_per_second * server.api.retention_seconds(bucket)? / 1e6;
            fact(name, format!("{} MB", rounded(megabytes)));
            sum += megabytes;
        }
        fact("The exponent of the extrapolation", rounded(exponent));
        for fleet in [&self.one_host, &self.all_hosts] {
            check_weight(server, fleet, server.api.timeline_total(&fleet.services[0], fleet.span)?)?;
        }
        judged("In all", sum, " MB", Target::AtMost(target_mb));
        Ok(())
    }
}
