//! The same figures over HTTP: for Grafana, for the command line, and in a comparison.

use serde_json::{Value, json};

use crate::support::server::{Server, flamekeep, now};

const CPU: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";

struct Shop {
    server: Server,
    start: i64,
}

impl Shop {
    fn new() -> Self {
        Self { server: Server::start(), start: now() / 600 * 600 - 1200 }
    }

    /// A window of 10 s at each of `starts`.
    fn upload(&self, starts: impl Iterator<Item = i64>, query: &[(&str, &str)], folded: &str) {
        for start in starts {
            let [from, to] = [start, start + 10].map(|second| (self.start + second).to_string());
            self.server
                .upload(&[&[("service", "shop"), ("from", &from), ("to", &to)], query].concat(), folded)
                .json();
        }
    }

    fn get(&self, route: &str, query: &[(&str, &str)]) -> Value {
        let [from, to] = [0, 120].map(|second| (self.start + second).to_string());
        self.server.get(route, &[&[("service", "shop"), ("from", &from), ("to", &to)], query].concat()).json()
    }

    fn grafana(&self, method: &str, type_id: &str, step: i64) -> Value {
        let (start, end) = (self.start * 1000, (self.start + 120) * 1000);
        let query =
            json!({"profileTypeID": type_id, "start": start, "end": end, "step": step, "name": "source"});
        self.server.post_json(&format!("/querier.v1.QuerierService/{method}"), &[], &query).json()
    }

    fn points(&self, type_id: &str, step: i64) -> Vec<f64> {
        let points = &self.grafana("SelectSeries", type_id, step)["series"][0]["points"];
        points.as_array().unwrap().iter().map(|point| point["value"].as_f64().unwrap()).collect()
    }
}

#[test]
fn grafana_and_the_command_line_count_one_profiler_and_still_list_both() {
    let shop = Shop::new();
    for source in ["source=collector", "source=gospy"] {
        let query = [("type", "cpu"), ("rate", "100"), ("label", source)];
        shop.upload((0..120).step_by(10), &query, "main 1000");
    }
    assert_eq!(shop.grafana("SelectMergeStacktraces", CPU, 0)["flamegraph"]["total"], "120000000000");
    assert_eq!(shop.points(CPU, 50), [50e9; 3], "the range cuts the last step, which is no dip");
    assert_eq!(shop.grafana("LabelValues", CPU, 0)["names"], json!(["collector", "gospy"]));

    let [from, to] = [0, 120].map(|second| (shop.start + second).to_string());
    for (command, shown) in [("top", "1.00 cores on average"), ("flamegraph", "main 120000000000")] {
        let arguments = [command, "-s", "shop", "--from", &from, "--to", &to, "--server", &shop.server.url];
        let output = flamekeep().args(arguments).output().unwrap();
        let [printed, warned] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(printed.contains(shown), "{printed}");
        assert!(warned.contains(r#"{source="gospy"}"#), "{warned}");
    }
}

#[test]
fn the_versions_of_a_source_that_is_left_out_can_be_compared_by_name() {
    let shop = Shop::new();
    for (starts, build, release) in
        [(0..60, "version=abc", "version=1.4"), (60..120, "version=def", "version=1.5")]
    {
        for (source, version) in [("source=collector", build), ("source=gospy", release)] {
            let query = [("type", "cpu"), ("rate", "100"), ("label", source), ("label", version)];
            shop.upload(starts.clone().step_by(10), &query, "main 1000");
        }
    }
    let versions = |answer: Value| [answer["base"]["version"].clone(), answer["target"]["version"].clone()];
    assert_eq!(versions(shop.get("compare", &[])), ["abc", "def"]);
    assert_eq!(versions(shop.get("compare", &[("target_version", "1.5")])), ["1.4", "1.5"]);
    let deployments = shop.get("deployments", &[]);
    assert_eq!(deployments["deployments"].as_array().unwrap().len(), 2);
    assert!(deployments["warnings"][0].as_str().unwrap().contains("gospy"), "{deployments}");
}

#[test]
fn grafana_and_a_diff_add_snapshots_up_over_pods() {
    let shop = Shop::new();
    for (starts, version, folded) in
        [(0..60, "version=1", "cache 1000"), (60..120, "version=2", "cache 2000")]
    {
        for pod in ["pod=a", "pod=b", "pod=c"] {
            shop.upload(
                starts.clone().step_by(10),
                &[("type", "inuse_space"), ("label", pod), ("label", version)],
                folded,
            );
        }
    }
    assert_eq!(shop.points("memory:inuse_space:bytes:space:bytes", 60), [3000.0, 6000.0]);
    let diff = shop.get("diff", &[("type", "inuse_space")]);
    assert_eq!([&diff["nodes"]["base"][0], &diff["nodes"]["target"][0]], [3000, 6000]);
    assert_eq!(diff["scales"]["absolute"], 1.0);
}
