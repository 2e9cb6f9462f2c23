//! Drives Flamekeep's HTTP API.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::StatusCode;

use super::http::{agent, successful_body};
use super::{MAX_NODES, Named, Sink};
use crate::fleet::{FunctionWeights, PprofFile};
use crate::load::progress;
use crate::time::Span;

/// How long a server may refuse an upload, or leave its backlog as it is, before the run fails.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Api {
    agent: Agent,
    url: String,
    authorization: Option<String>,
    refusals: AtomicU64,
}

impl Api {
    pub fn new(url: &str, token: Option<&str>) -> Self {
        Self {
            agent: agent(),
            url: url.to_owned(),
            authorization: token.map(|token| format!("Bearer {token}")),
            refusals: AtomicU64::new(0),
        }
    }

    /// How often the server has asked for an upload to be sent again later.
    pub fn refusals(&self) -> u64 {
        self.refusals.load(Ordering::Relaxed)
    }

    /// Rows that are due to be rolled up, and rows that are still in the inbox.
    pub fn waiting_rows(&self) -> Result<(f64, f64)> {
        let [backlog, inbox] = self.gauges(["flamekeep_rollup_backlog", "flamekeep_inbox_rows"])?;
        Ok((backlog, inbox))
    }

    pub fn gauges<const COUNT: usize>(&self, names: [&str; COUNT]) -> Result<[f64; COUNT]> {
        let metrics = String::from_utf8(self.get("metrics", &[])?)?;
        let mut values = [0.0; COUNT];
        for (name, value) in names.into_iter().zip(&mut values) {
            let found =
                metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
            *value = found.with_context(|| format!("/metrics has no {name}"))?;
        }
        Ok(values)
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://").trim_end_matches('/')
    }

    pub fn start_capture(&self, service: &str, hosts: &[String]) -> Result<()> {
        let request = self.authorized(self.agent.post(format!("{}/api/v1/captures", self.url)));
        let body = serde_json::json!({"service": service, "hosts": hosts}).to_string();
        successful_body(request.content_type("application/json").send(body)?).map(drop)
    }

    pub fn settle(&self) -> Result<()> {
        let bar = progress("Flamekeep: rolling up".to_owned(), 0);
        let (mut last, mut changed) = (f64::NAN, Instant::now());
        loop {
            let (backlog, inbox) = self.waiting_rows()?;
            let waiting = backlog + inbox;
            if waiting == 0.0 {
                return Ok(());
            }
            if waiting != last {
                (last, changed) = (waiting, Instant::now());
            }
            ensure!(changed.elapsed() < PATIENCE, "rollups have stopped with {waiting} rows to go");
            let most = bar.length().unwrap_or(0).max(waiting as u64);
            bar.set_length(most);
            bar.set_position(most - waiting as u64);
            // Asking costs the server CPU time too.
            sleep(Duration::from_secs(3));
        }
    }

    pub fn flame_graph(&self, service: &str, span: Span) -> Result<u128> {
        total(&self.query(
            "flamegraph",
            span,
            &[("service", service), ("max_nodes", &MAX_NODES.to_string())],
        )?)
    }

    /// A timeline reads no stacks, so it is answered however many there are.
    pub fn timeline_total(&self, service: &str, span: Span) -> Result<u128> {
        total(&self.query("timeline", span, &[("service", service)])?)
    }

    pub fn top(&self, service: &str, span: Span) -> Result<FunctionWeights> {
        let answer = self.query("top", span, &[("service", service), ("limit", "1000000")])?;
        let mut weights = FunctionWeights::default();
        for row in answer["functions"].as_array().context("the answer has no functions")? {
            let text = |field: &str| row[field].as_str().map(str::to_owned).context("a function has no name");
            let sums = weights.entry((text("module")?, text("name")?)).or_default();
            sums[0] += number(&row["self"])?;
            sums[1] += number(&row["total"])?;
        }
        Ok(weights)
    }

    /// Gives the total of the base and of the target.
    pub fn compare(&self, service: &str, [base, target]: [Span; 2]) -> Result<[u128; 2]> {
        let times = [base.from, base.to, target.from, target.to].map(|time| time.to_string());
        let names = ["base_from", "base_to", "target_from", "target_to"];
        let parameters: Vec<_> =
            names.into_iter().zip(times.iter().map(String::as_str)).chain([("service", service)]).collect();
        let answer: Value = serde_json::from_slice(&self.get("api/v1/compare", &parameters)?)?;
        Ok([total(&answer["base"])?, total(&answer["target"])?])
    }

    /// Asks `fleet` or `fleet/top`, and gives the cores of the whole fleet.
    pub fn fleet_cores(&self, route: &str, span: Span) -> Result<f64> {
        self.query(route, span, &[("verdicts", "false")])?["cost"].as_f64().context("the answer has no cost")
    }

    /// What a service takes in each tier, and in each other part of the store.
    pub fn stored_bytes(&self, service: &str) -> Result<BTreeMap<String, f64>> {
        let status: Value = serde_json::from_slice(&self.get("api/v1/status", &[])?)?;
        let parts = || {
            let found = status["services"].as_array()?.iter().find(|it| it["name"] == service)?;
            let part = |it: &Value| Some((it["name"].as_str()?.to_owned(), it["bytes"].as_f64()?));
            found["parts"].as_array()?.iter().map(part).collect::<Option<_>>()
        };
        parts().with_context(|| format!("the status says nothing of {service}"))
    }

    /// How long the buckets of this length are kept.
    pub fn retention_seconds(&self, bucket: i64) -> Result<f64> {
        let status: Value = serde_json::from_slice(&self.get("api/v1/status", &[])?)?;
        let tiers = status["retention"].as_array().context("the status has no retention")?;
        let tier = tiers.iter().find(|tier| tier["resolution_seconds"] == bucket);
        tier.and_then(|it| it["keep_seconds"].as_f64()).with_context(|| format!("no tier of {bucket} s"))
    }

    pub fn send_pprof(&self, file: &PprofFile) -> Result<()> {
        let own = [
            ("service", file.service.clone()),
            ("from", file.span.from.to_string()),
            ("to", file.span.to.to_string()),
        ];
        let labels = file.labels.iter().map(|(name, value)| ("label", format!("{name}={value}")));
        self.upload(&file.gzipped, &Vec::from_iter(own.into_iter().chain(labels)))
    }

    fn query(&self, route: &str, span: Span, parameters: &[(&str, &str)]) -> Result<Value> {
        let (from, to) = (span.from.to_string(), span.to.to_string());
        let parameters = [&[("from", from.as_str()), ("to", to.as_str())], parameters].concat();
        Ok(serde_json::from_slice(&self.get(&format!("api/v1/{route}"), &parameters)?)?)
    }

    pub fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Result<Vec<u8>> {
        let request = self.agent.get(format!("{}/{path}", self.url)).query_pairs(parameters.iter().copied());
        successful_body(self.authorized(request).call()?)
    }

    fn upload(&self, body: &[u8], parameters: &[(&str, String)]) -> Result<()> {
        let started = Instant::now();
        loop {
            let request = self.authorized(self.agent.post(format!("{}/api/v1/profiles", self.url)));
            let request = request.query_pairs(parameters.iter().map(|(name, value)| (*name, value.as_str())));
            let response = request.send(body).with_context(|| format!("cannot upload to {}", self.url))?;
            if response.status() != StatusCode::TOO_MANY_REQUESTS || started.elapsed() > PATIENCE {
                return successful_body(response).map(drop);
            }
            self.refusals.fetch_add(1, Ordering::Relaxed);
            let seconds =
                response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
            sleep(Duration::from_secs(seconds.unwrap_or(1)));
        }
    }

    fn authorized<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        match &self.authorization {
            Some(authorization) => request.header("authorization", authorization),
            None => request,
        }
    }
}

impl Named for Api {
    fn name(&self) -> &'static str {
        "Flamekeep"
    }
}

impl Sink for Api {
    fn connections(&self) -> usize {
        32
    }

    fn send(&self, bodies: &[Vec<u8>]) -> Result<()> {
        bodies.iter().try_for_each(|body| self.upload(body, &[]))
    }
}

fn total(answer: &Value) -> Result<u128> {
    number(&answer["total"]["weight"])
}

fn number(value: &Value) -> Result<u128> {
    Ok(value.as_u64().context("the answer lacks a weight")?.into())
}
