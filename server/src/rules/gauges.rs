use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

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

    /// In Prometheus's text format.
    pub fn text(self) -> String {
        let registry = Registry::new();
        for gauge in [self.function_cores, self.function_share, self.verdict, self.change, self.healthy] {
            registry.register(Box::new(gauge)).expect("the names differ");
        }
        TextEncoder::new().encode_to_string(&registry.gather()).expect("each family has a name and a metric")
    }
}
