use std::sync::{Arc, Mutex, PoisonError};

use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{GaugeVec, Opts};

/// What one pass over the rules found.
pub(super) struct Gauges {
    pub function_cores: GaugeVec,
    pub function_share: GaugeVec,
    pub verdict: GaugeVec,
    pub change: GaugeVec,
    pub healthy: GaugeVec,
}

impl Gauges {
    pub fn new() -> Self {
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            GaugeVec::new(Opts::new(format!("flamekeep_{name}"), help), labels).expect("the names are valid")
        };
        let of_deployment = ["rule", "service", "version", "base_version", "verdict"];
        Self {
            function_cores: gauge(
                "function_cores",
                "Cores used by a rule's functions and what they call.",
                &["rule", "service"],
            ),
            function_share: gauge(
                "function_share_ratio",
                "The same as a share of the service.",
                &["rule", "service"],
            ),
            verdict: gauge(
                "deployment_verdict",
                "1 for the verdict on the current deployment, else 0.",
                &of_deployment,
            ),
            change: gauge(
                "deployment_change_ratio",
                "The net of its significant changes, as a share of the service.",
                &of_deployment[..4],
            ),
            healthy: gauge("rule_healthy", "Whether a rule's last evaluation succeeded.", &["rule"]),
        }
    }

    fn all(&self) -> [&GaugeVec; 5] {
        [&self.function_cores, &self.function_share, &self.verdict, &self.change, &self.healthy]
    }
}

/// Serves the last whole pass, so that a scrape never sees half of one, or a version that has gone.
#[derive(Clone)]
pub(super) struct Published {
    descriptions: Arc<[Desc]>,
    families: Arc<Mutex<Vec<MetricFamily>>>,
}

impl Published {
    pub fn new() -> Self {
        let descriptions = Gauges::new().all().into_iter().flat_map(Collector::desc).cloned().collect();
        Self { descriptions, families: Arc::default() }
    }

    pub fn replace(&self, gauges: &Gauges) {
        let families = gauges.all().into_iter().flat_map(Collector::collect).collect();
        *self.families.lock().unwrap_or_else(PoisonError::into_inner) = families;
    }
}

impl Collector for Published {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.families.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
