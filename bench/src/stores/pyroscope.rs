//! Drives any server that speaks Pyroscope's push and query protocol: unary Connect calls, in protobuf.

use anyhow::{Context, Result};
use prost::Message;
use ureq::Agent;

use super::http::{agent, successful_body};
use super::series::{Label, RawProfile, series_labels};
use super::{MAX_NODES, Named, PprofStore, Store};
use crate::fleet::PprofFile;
use crate::process::{family_cpu_seconds, peak_memory_bytes, wait_until_quiet};
use crate::time::Span;

const CPU_TYPE: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";

pub struct Pyroscope {
    agent: Agent,
    url: String,
    pid: u32,
}

impl Pyroscope {
    pub fn new(url: &str, pid: u32) -> Self {
        Self { agent: agent(), url: url.to_owned(), pid }
    }

    fn call(&self, method: &str, request: &impl Message) -> Result<Vec<u8>> {
        let url = format!("{}/{method}", self.url);
        let response = self.agent.post(&url).content_type("application/proto").send(request.encode_to_vec());
        successful_body(response.with_context(|| format!("cannot call {url}"))?)
    }
}

impl Named for Pyroscope {
    fn name(&self) -> &'static str {
        "Pyroscope"
    }
}

impl PprofStore for Pyroscope {
    /// It answers when it flushes, twice a second, so few connections would starve it.
    fn pprof_connections(&self) -> usize {
        256
    }

    fn send_pprof(&self, file: &PprofFile) -> Result<()> {
        let samples = vec![RawProfile { pprof: file.gzipped.clone() }];
        let series = vec![Series { labels: series_labels(file), samples }];
        self.call("push.v1.PusherService/Push", &Push { series }).map(drop)
    }

    fn peak_memory_bytes(&self) -> Result<u64> {
        peak_memory_bytes(self.pid)
    }
}

impl Store for Pyroscope {
    fn settle(&self) -> Result<()> {
        wait_until_quiet(self.pid)
    }

    fn flame_graph(&self, service: &str, span: Span) -> Result<u128> {
        let request = Select {
            profile_type: CPU_TYPE.to_owned(),
            selector: format!("{{service_name=\"{service}\"}}"),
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
