//! Drives Parca over gRPC-Web, which is protobuf on HTTP/1.1 and what its own page speaks.

use anyhow::{Context, Result, bail};
use prost::Message;
use ureq::Agent;

use super::http::{agent, successful_body};
use super::series::{Label, RawProfile, series_labels};
use super::{Named, PprofStore, Store};
use crate::fleet::PprofFile;
use crate::process::{family_cpu_seconds, peak_memory_bytes, wait_until_quiet};
use crate::time::Span;

const CPU_TYPE: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds:delta";
const MODE_MERGE: i32 = 2;
const REPORT_FLAMEGRAPH_ARROW: i32 = 5;
/// Parca's page asks for no node below a pixel. This is a window 1,920 pixels wide.
const TRIM_PERCENT: f32 = 100.0 / 1_880.0;

pub struct Parca {
    agent: Agent,
    url: String,
    pid: u32,
}

impl Parca {
    pub fn new(url: &str, pid: u32) -> Self {
        Self { agent: agent(), url: url.to_owned(), pid }
    }

    fn call(&self, method: &str, request: &impl Message) -> Result<Vec<u8>> {
        let url = format!("{}/{method}", self.url);
        let body =
            [&[0][..], &(request.encoded_len() as u32).to_be_bytes(), &request.encode_to_vec()].concat();
        let response = self.agent.post(&url).content_type("application/grpc-web+proto").send(body);
        let response = response.with_context(|| format!("cannot call {url}"))?;
        // A call that fails before its first message says why in a header.
        let cause = response.headers().get("grpc-message").cloned();
        let body = successful_body(response)?;
        let message = only_message(&body).with_context(|| format!("{url} failed: {cause:?}"))?;
        Ok(message.to_vec())
    }
}

/// An answer is frames of a flag, a length and content: one with the message, then one with the status as text.
fn only_message(body: &[u8]) -> Result<&[u8]> {
    if let Some((&[0, a, b, c, d], rest)) = body.split_first_chunk()
        && let Some((message, trailer)) = rest.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)
        && String::from_utf8_lossy(trailer).contains("grpc-status: 0\r\n")
    {
        return Ok(message);
    }
    bail!("the answer is {:?}", String::from_utf8_lossy(&body[body.len().saturating_sub(200)..]))
}

impl Named for Parca {
    fn name(&self) -> &'static str {
        "Parca"
    }
}

impl PprofStore for Parca {
    /// It never waits for a disk.
    fn pprof_connections(&self) -> usize {
        4
    }

    fn send_pprof(&self, file: &PprofFile) -> Result<()> {
        let series = Series {
            labels: Some(LabelSet { labels: series_labels(file) }),
            samples: vec![RawProfile { pprof: file.gzipped.clone() }],
        };
        let request = WriteRaw { series: vec![series], normalized: true };
        self.call("parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw", &request).map(drop)
    }

    fn peak_memory_bytes(&self) -> Result<u64> {
        peak_memory_bytes(self.pid)
    }
}

impl Store for Parca {
    fn settle(&self) -> Result<()> {
        wait_until_quiet(self.pid)
    }

    fn flame_graph(&self, service: &str, span: Span) -> Result<u128> {
        let merge = Merge {
            query: format!("{CPU_TYPE}{{service_name=\"{service}\"}}"),
            start: Some(Timestamp { seconds: span.from }),
            end: Some(Timestamp { seconds: span.to - 1 }),
        };
        let request = Query {
            mode: MODE_MERGE,
            merge: Some(merge),
            report_type: REPORT_FLAMEGRAPH_ARROW,
            node_trim_threshold: TRIM_PERCENT,
            group_by: Some(GroupBy { fields: vec!["function_name".to_owned()] }),
        };
        let answer = Report::decode(&self.call("parca.query.v1alpha1.QueryService/Query", &request)?[..])?;
        Ok(answer.total.into())
    }

    fn cpu_seconds(&self) -> Result<f64> {
        family_cpu_seconds(self.pid)
    }
}

#[derive(Message)]
struct WriteRaw {
    #[prost(message, repeated, tag = "2")]
    series: Vec<Series>,
    #[prost(bool, tag = "3")]
    normalized: bool,
}

#[derive(Message)]
struct Series {
    #[prost(message, optional, tag = "1")]
    labels: Option<LabelSet>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawProfile>,
}

#[derive(Message)]
struct LabelSet {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Query {
    #[prost(int32, tag = "1")]
    mode: i32,
    #[prost(message, optional, tag = "3")]
    merge: Option<Merge>,
    #[prost(int32, tag = "5")]
    report_type: i32,
    #[prost(float, tag = "7")]
    node_trim_threshold: f32,
    #[prost(message, optional, tag = "8")]
    group_by: Option<GroupBy>,
}

#[derive(Message)]
struct Merge {
    #[prost(string, tag = "1")]
    query: String,
    #[prost(message, optional, tag = "2")]
    start: Option<Timestamp>,
    /// Inside the range.
    #[prost(message, optional, tag = "3")]
    end: Option<Timestamp>,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
}

#[derive(Message)]
struct GroupBy {
    #[prost(string, repeated, tag = "1")]
    fields: Vec<String>,
}

#[derive(Message)]
struct Report {
    #[prost(uint64, tag = "9")]
    total: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_counts_only_if_it_is_whole_and_its_status_is_ok() {
        assert_eq!(only_message(b"\0\0\0\0\x02hi\x80\0\0\0\x10grpc-status: 0\r\n").unwrap(), b"hi");
        assert!(only_message(b"\0\0\0\0\x02hi\x80\0\0\0\x11grpc-status: 13\r\n").is_err());
        assert!(only_message(b"\0\0\0\0\x09hi").is_err());
        assert!(only_message(b"").is_err());
    }
}
