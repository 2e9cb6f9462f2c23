//! Comparisons, deployments and the fleet, through the real binary.

mod cli;
mod costs;
mod fleet;
mod routes;
mod rules;
mod sides;
mod stored;

use std::ops::Range;

use crate::support::server::{Server, now};

/// Samples of `fn1` to `fn12` in a minute at 100 Hz. They add up to one core.
const SAMPLES: [u32; 12] = [1500, 900, 600, 600, 480, 420, 360, 300, 300, 240, 180, 120];

/// Uploads profiles of a minute each, counted from some hours ago.
struct Uploader<'a> {
    server: &'a Server,
    start: i64,
}

impl<'a> Uploader<'a> {
    fn new(server: &'a Server) -> Self {
        Self { server, start: now() / 3600 * 3600 - 3 * 3600 }
    }

    fn time(&self, minute: i64) -> i64 {
        self.start + 60 * minute
    }

    /// `fn3` costs `factor` times its tenth of a core.
    fn deploy(&self, service: &str, version: &str, hosts: Range<u32>, minutes: Range<i64>, factor: f64) {
        self.deploy_with(service, version, hosts, minutes, |rank| if rank == 3 { factor } else { 1.0 });
    }

    fn deploy_with(
        &self,
        service: &str,
        version: &str,
        hosts: Range<u32>,
        minutes: Range<i64>,
        factor: impl Fn(u32) -> f64,
    ) {
        let line = |(rank, samples): (u32, u32)| {
            format!("main;fn{rank} {}\n", (f64::from(samples) * factor(rank)).round())
        };
        let body: String = (1..).zip(SAMPLES).map(line).collect();
        let upload = |host: u32, minute: i64| {
            let (from, to) = (self.time(minute).to_string(), self.time(minute + 1).to_string());
            let (version, host) = (format!("version={version}"), format!("host=web-{host}"));
            let query = [
                ("service", service),
                ("rate", "100"),
                ("label", &version),
                ("label", &host),
                ("from", &from),
                ("to", &to),
            ];
            self.server.upload(&query, &body).json();
        };
        std::thread::scope(|scope| {
            for host in hosts {
                let (minutes, upload) = (minutes.clone(), &upload);
                scope.spawn(move || minutes.for_each(|minute| upload(host, minute)));
            }
        });
    }

    /// 1.9 runs on four hosts. Then 1.10, whose `fn3` costs three times as much, takes two of them.
    fn canary(&self, service: &str) {
        self.deploy(service, "1.9", 0..4, 0..4, 1.0);
        self.deploy(service, "1.9", 0..2, 4..12, 1.0);
        self.deploy(service, "1.10", 2..4, 4..12, 3.0);
    }
}

#[track_caller]
fn assert_near(value: &serde_json::Value, wanted: f64) {
    assert!((value.as_f64().unwrap() - wanted).abs() <= 0.005 * wanted.abs(), "{value} is not {wanted}");
}
