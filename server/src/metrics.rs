//! The server's own Prometheus metrics.

use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::{HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry};

pub struct Metrics {
    pub registry: Registry,
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub uploads: IntCounterVec,
    pub samples: IntCounter,
    pub refused_services: IntCounter,
    pub refused_collectors: IntCounter,
    pub background_errors: IntCounterVec,
    pub look_seconds: HistogramVec,
    pub damaged_blocks: IntCounter,
    pub database_up: IntGauge,
    pub rollup_backlog: IntGauge,
    pub inbox_rows: IntGauge,
    pub cache_bytes: IntGauge,
    pub query_bytes: IntGauge,
    pub download_bytes: IntGauge,
    pub waiting_collectors: IntGauge,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        registry.register(Box::new(ProcessCollector::for_self()))?;
        let gauge = |name, help| registered(&registry, IntGauge::new(name, help)?);
        let counter = |name, help| registered(&registry, IntCounter::new(name, help)?);
        let counters =
            |name, help, labels| registered(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let seconds = HistogramOpts::new("flamekeep_http_request_seconds", "Time until a reply's headers.");
        let looks =
            HistogramOpts::new("flamekeep_look_seconds", "Time of one look for findings in a service.");
        Ok(Self {
            requests: counters("flamekeep_http_requests_total", "Requests answered.", &["route", "status"])?,
            request_seconds: registered(&registry, HistogramVec::new(seconds, &["route"])?)?,
            uploads: counters(
                "flamekeep_uploads_total",
                "Uploads acknowledged: stored, or repeated.",
                &["outcome"],
            )?,
            samples: registered(&registry, IntCounter::new("flamekeep_samples_total", "Samples stored.")?)?,
            refused_services: counter(
                "flamekeep_refused_services_total",
                "Times that a new service's profiles were refused at --max-services.",
            )?,
            refused_collectors: counter(
                "flamekeep_refused_collectors_total",
                "Times that a collector was not listed at --max-collectors.",
            )?,
            background_errors: counters(
                "flamekeep_background_errors_total",
                "Failed passes of a task.",
                &["task"],
            )?,
            look_seconds: registered(&registry, HistogramVec::new(looks, &["look"])?)?,
            damaged_blocks: registered(
                &registry,
                IntCounter::new(
                    "flamekeep_damaged_blocks_total",
                    "Times that stored data could not be read.",
                )?,
            )?,
            database_up: gauge("flamekeep_database_up", "Whether Postgres answered during this scrape.")?,
            rollup_backlog: gauge("flamekeep_rollup_backlog", "Blocks that are due to be rolled up.")?,
            inbox_rows: gauge("flamekeep_inbox_rows", "Rows of uploads that are in no rollup yet.")?,
            cache_bytes: gauge("flamekeep_cache_bytes", "Memory taken by dictionaries and series.")?,
            query_bytes: gauge("flamekeep_query_bytes", "Memory reserved by running queries.")?,
            download_bytes: gauge("flamekeep_download_bytes", "Memory taken by large answers on their way.")?,
            waiting_collectors: gauge("flamekeep_waiting_collectors", "Collectors that wait for captures.")?,
            registry,
        })
    }
}

fn registered<Metric: Collector + Clone + 'static>(
    registry: &Registry,
    metric: Metric,
) -> prometheus::Result<Metric> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}
