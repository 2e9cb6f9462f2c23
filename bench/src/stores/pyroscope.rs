//! Drives any server that speaks Pyroscope's push and query protocol: unary Connect calls, in protobuf.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use flamekeep_profile::export::{self, ExportInfo};
use flamekeep_profile::upload::{Section, read_upload};
use flamekeep_profile::{Limits, formats};
use prost::Message;
use ureq::Agent;

use super::http::{agent, successful_body};
use super::{MAX_NODES, Sink, Store};
use crate::process::family_cpu_seconds;
use crate::time::{Span, now};

const CPU_TYPE: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";
/// Longer than the interval at which Pyroscope looks for compaction jobs.
const QUIET_SECONDS: u64 = 10;
const QUIET_CORES: f64 = 0.05;

pub struct Pyroscope {
    agent: Agent,
    url: String,
    pid: u32,
    /// Keeps this run's services apart from what the server holds already.
    service_suffix: String,
}

impl Pyroscope {
    pub fn new(url: &str, pid: u32) -> Self {
        Self { agent: agent(), url: url.to_owned(), pid, service_suffix: format!("-{}", now()) }
    }

    fn call(&self, method: &str, request: &impl Message) -> Result<Vec<u8>> {
        let url = format!("{}/{method}", self.url);
        let response = self.agent.post(&url).content_type("application/proto").send(request.encode_to_vec());
        successful_body(response.with_context(|| format!("cannot call {url}"))?)
    }

    fn series(&self, section: &Section) -> Series {
        let profile = section.to_profile();
        let service = format!("{}{}", section.head.service, self.service_suffix);
        let reserved =
            [("__name__".to_owned(), "process_cpu".to_owned()), ("service_name".to_owned(), service)];
        let info =
            ExportInfo { title: String::new(), profile_type: profile.profile_type, window: profile.window };
        Series {
            labels: reserved
                .into_iter()
                .chain(profile.labels)
                .map(|(name, value)| Label { name, value })
                .collect(),
            samples: vec![RawProfile { pprof: export::pprof(&profile.stacks, &info) }],
        }
    }
}

impl Sink for Pyroscope {
    fn name(&self) -> &'static str {
        "Pyroscope"
    }

    /// It answers when it flushes, twice a second, so few connections would starve it.
    fn connections(&self) -> usize {
        256
    }

    fn send(&self, bodies: &[Vec<u8>]) -> Result<()> {
        let limits = Limits::default();
        for body in bodies {
            let text = formats::decompress(body, &limits)?;
            let series =
                read_upload(&text, &limits)?.sections.iter().map(|section| self.series(section)).collect();
            self.call("push.v1.PusherService/Push", &Push { series })?;
        }
        Ok(())
    }
}

impl Store for Pyroscope {
    /// The protocol says nothing of background work, so this waits for the process to go quiet.
    fn settle(&self) -> Result<()> {
        for _ in 0..600 / QUIET_SECONDS {
            let before = self.cpu_seconds()?;
            sleep(Duration::from_secs(QUIET_SECONDS));
            if self.cpu_seconds()? - before < QUIET_CORES * QUIET_SECONDS as f64 {
                return Ok(());
            }
        }
        anyhow::bail!("process {} is still busy after ten minutes", self.pid)
    }

    fn flame_graph(&self, service: &str, span: Span) -> Result<u128> {
        let request = Select {
            profile_type: CPU_TYPE.to_owned(),
            selector: format!("{{service_name=\"{service}{}\"}}", self.service_suffix),
            start_ms: span.from * 1_000,
            end_ms: span.to * 1_000 - 1,
            max_nodes: MAX_NODES,
        };
        let answer =
            Selected::decode(&self.call("querier.v1.QuerierService/SelectMergeStacktraces", &request)?[..])?;
        Ok(answer.flame_graph.map_or(0, |graph| graph.total.into()))
    }

    fn cpu_seconds(&self) -> Result<f64> {
        family_cpu_seconds(self.pid)
    }
}

#[derive(Message)]
struct Push {
    #[prost(message, repeated, tag = "1")]
    series: Vec<Series>,
}

#[derive(Message)]
struct Series {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawProfile>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RawProfile {
    #[prost(bytes, tag = "1")]
    pprof: Vec<u8>,
}

#[derive(Message)]
struct Select {
    #[prost(string, tag = "1")]
    profile_type: String,
    #[prost(string, tag = "2")]
    selector: String,
    #[prost(int64, tag = "3")]
    start_ms: i64,
    #[prost(int64, tag = "4")]
    end_ms: i64,
    #[prost(int64, tag = "5")]
    max_nodes: i64,
}

#[derive(Message)]
struct Selected {
    #[prost(message, optional, tag = "1")]
    flame_graph: Option<FlameGraph>,
}

#[derive(Message)]
struct FlameGraph {
    #[prost(uint64, tag = "3")]
    total: u64,
}
