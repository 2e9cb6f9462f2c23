//! One service on 100 hosts for an hour, in a collector's own windows: its flame graph and its size.

use anyhow::Result;

use super::{Question, Setup};
use crate::fleet::{Fleet, WINDOW};
use crate::load::fill;
use crate::report::{Target, fact, heading, judged, rounded};
use crate::stores::{Baseline, Server, Store};
use crate::time::{HOUR, MINUTE, Span, yesterday_evening};

const SERVICE: &str = "hour";

pub struct Hour {
    fleet: Fleet,
    baseline: Option<Baseline>,
    server: Server,
}

impl Hour {
    pub fn store(setup: &Setup) -> Result<Self> {
        // "The last hour" is seldom a bucket, so this one is cut off the edges of every tier.
        let span = Span::starting(yesterday_evening() + 17 * MINUTE + 3 * WINDOW, HOUR);
        let program = setup.program(&setup.workloads[0], WINDOW)?;
        let fleet = Fleet::of_one_service(SERVICE, &program, setup.hosts(100), span);
        let server = setup.start_server()?;
        fill(&server, &fleet)?;
        server.settle()?;
        server.postgres.vacuum()?;
        let baseline = setup.with_baseline.then(|| Baseline::create(&server.postgres)).transpose()?;
        if let Some(baseline) = &baseline {
            fill(baseline, &fleet)?;
            baseline.postgres.vacuum()?;
            baseline.settle()?;
        }
        Ok(Self { fleet, baseline, server })
    }

    pub fn report_disk(&self) -> Result<()> {
        heading(&format!("Disk: {}", self.description()));
        let per_sample = |bytes: i64| bytes as f64 / self.fleet.total().samples as f64;
        let sum = |tables: &[(String, i64)]| per_sample(tables.iter().map(|(_, bytes)| bytes).sum());
        let tables = self.server.postgres.table_bytes()?;
        judged("Flamekeep, bytes a sample", sum(&tables), "", Target::AtMost(3.0));
        for (table, bytes) in tables.iter().take(6) {
            fact(&format!("… in `{table}`"), rounded(per_sample(*bytes)));
        }
        if let Some(baseline) = &self.baseline {
            let theirs = sum(&baseline.postgres.table_bytes()?);
            fact("Baseline, bytes a sample", rounded(theirs));
            judged("Smaller than the baseline", theirs / sum(&tables), "×", Target::AtLeast(20.0));
        }
        Ok(())
    }

    pub fn report_flame_graph(self, setup: &Setup) -> Result<()> {
        let question =
            Question { service: SERVICE, span: self.fleet.span, weight: self.fleet.total().weight };
        heading(&format!("Flame graph: {}", self.description()));
        let ours = question.time_warm(&self.server, 15)?;
        fact("Flamekeep, warm", &ours);
        let compare = |store: &dyn Store, target| -> Result<()> {
            let theirs = question.time_warm(store, 3)?;
            fact(&format!("{}, warm", store.name()), &theirs);
            let measure = format!("Faster than {}", store.name());
            judged(&measure, theirs.median_ms / ours.median_ms, "×", Target::AtLeast(target));
            Ok(())
        };
        if let Some(baseline) = self.baseline {
            compare(&baseline, 100.0)?;
        }
        if let Some(pyroscope) = &setup.pyroscope {
            fill(pyroscope, &self.fleet)?;
            pyroscope.settle()?;
            compare(pyroscope, 10.0)?;
        }
        let server = self.server.restart()?;
        fact("Flamekeep, cold", format!("{} ms", rounded(question.ask(&server)?)));
        fact("Distinct stacks", server.api.distinct_stacks(SERVICE, question.span)?);
        Ok(())
    }

    fn description(&self) -> String {
        format!("{} hosts for an hour, {}", self.fleet.hosts, self.fleet.services[0].1.workload.name)
    }
}
