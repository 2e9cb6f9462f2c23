use flamekeep_profile::Limits;
use flamekeep_profile::formats::pprof::proto as pprof;
use flamekeep_profile::formats::pyroscope::querier::SelectMergeProfileRequest;
use flamekeep_profile::formats::wire::Encoding;
use serde_json::{Value, json};

use super::check_refusal;
use crate::support::server::{Query, Reply, Server, now};

pub const CPU: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";

/// A collector's `shop` in two versions for a minute from `start`, and an SDK's `till` for a tenant.
pub struct Fleet {
    pub server: Server,
    pub start: i64,
}

impl Fleet {
    pub fn new() -> Self {
        let (server, start) = (Server::start(), now() / 3600 * 3600 - 7200);
        for window in 0..6 {
            let from = (start + 10 * window) * 1000;
            let section = |version: u8, stacks: &str| {
                format!(
                    "# profile shop\n# type nanoseconds cpu\n# window {from} {}\n# label host=web-{version}\n\
                     # label source=collector\n# label version={version}\n{stacks}\n",
                    from + 10_000
                )
            };
            let (old, new) = (section(1, "main;pay 1 20\nmain 1 10"), section(2, "main;pay 5 50"));
            server.upload(&[], format!("# flamekeep 1\n{old}{new}# end\n")).json();
        }
        for (name, second, body) in [
            ("till.cpu{otel.scope=x}", 3, "scan 1"),
            ("till.inuse_space", 3, "cache 100"),
            ("till.inuse_space", 13, "cache 300"),
        ] {
            let query = [("name", name), ("from", &(start + second).to_string()), ("sampleRate", "1000000")];
            server.ingest(&query, &[("x-scope-orgid", "team.a")], body);
        }
        Self { server, start }
    }

    /// `fields` over those of a query for the minute's CPU time.
    fn query(&self, fields: Value) -> Value {
        let mut query =
            json!({"profileTypeID": CPU, "start": self.start * 1000, "end": (self.start + 60) * 1000});
        query.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        query
    }

    fn reply(&self, method: &str, headers: Query, fields: Value) -> Reply {
        self.server.post_json(&format!("/querier.v1.QuerierService/{method}"), headers, &self.query(fields))
    }

    #[track_caller]
    fn ask(&self, method: &str, fields: Value) -> Value {
        self.reply(method, &[], fields).json()
    }

    #[track_caller]
    fn total(&self, fields: Value) -> Value {
        self.ask("SelectMergeStacktraces", fields)["flamegraph"]["total"].clone()
    }

    /// A line each: label values, then `seconds after the start:value`.
    #[track_caller]
    fn lines(&self, fields: Value) -> Vec<String> {
        let point = |point: &Value| {
            let second = point["timestamp"].as_str().unwrap().parse::<i64>().unwrap() / 1000 - self.start;
            format!("{second}:{}", point["value"].as_f64().unwrap_or_default())
        };
        let line = |series: &Value| {
            let labels =
                list(&series["labels"]).iter().map(|label| label["value"].as_str().unwrap().to_owned());
            Vec::from_iter(labels.chain(list(&series["points"]).iter().map(point))).join(" ")
        };
        list(&self.ask("SelectSeries", fields)["series"]).iter().map(line).collect()
    }
}

fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

#[test]
fn types_labels_and_series_are_listed_across_services() {
    let fleet = Fleet::new();
    let types = fleet.ask("ProfileTypes", json!({}));
    let ids: Vec<&Value> = list(&types["profileTypes"]).iter().map(|it| &it["ID"]).collect();
    assert_eq!(ids, ["memory:inuse_space:bytes:space:bytes", CPU]);
    assert_eq!(fleet.ask("ProfileTypes", json!({"start": 1000, "end": 4000})), json!({}));

    let values = |name: &str, matchers: &[&str]| {
        fleet.ask("LabelValues", json!({"name": name, "matchers": matchers, "start": 0, "end": 0}))["names"]
            .clone()
    };
    assert_eq!(values("service_name", &[]), json!(["shop", "till"]));
    assert_eq!(values("service_name", &[r#"{host=~"web-.*"}"#]), json!(["shop"]));
    assert_eq!(values("service_name", &[r#"{__name__="memory"}"#]), json!(["till"]));
    assert_eq!(values("host", &[&format!(r#"{CPU}{{version="2"}}"#)]), json!(["web-2"]));
    assert_eq!(
        values("source", &[r#"{version="1"}"#, r#"{"otel.scope"="x"}"#]),
        json!(["collector", "pyroscope"])
    );

    let names = |headers: Query| fleet.reply("LabelNames", headers, json!({"matchers": ["{}"]})).text();
    assert!(names(&[]).contains(r#""host","service_name","source","tenant","version""#), "{}", names(&[]));
    assert!(names(&[("accept", "*/*; allow-utf8-labelnames=true")]).contains("otel.scope"));

    let series =
        fleet.reply("Series", &[("x-scope-orgid", "b|team.a")], json!({"labelNames": ["__type__"]})).json();
    let set = |value: &str| json!({"labels": [{"name": "__type__", "value": value}]});
    assert_eq!(series, json!({"labelsSet": [set("cpu"), set("inuse_space")]}));
}

#[test]
fn graphs_hold_the_selected_stacks_in_every_form() {
    let fleet = Fleet::new();
    let shop = r#"{service_name="shop"}"#;
    assert_eq!(fleet.total(json!({})), "1480");
    assert_eq!(fleet.total(json!({"labelSelector": shop, "end": (fleet.start + 10) * 1000})), "80");
    assert_eq!(fleet.total(json!({"profileTypeID": "process_cpu:samples:count:cpu:nanoseconds"})), "43");
    assert_eq!(fleet.total(json!({"profileTypeID": "memory:inuse_space:bytes:inuse_space:bytes"})), "200");
    let pay = json!({"callSite": [{"name": "main"}, {"name": "pay"}]});
    assert_eq!(fleet.total(json!({"stackTraceSelector": pay})), "420");
    assert_eq!(
        fleet.ask("SelectMergeStacktraces", json!({"labelSelector": r#"{service_name="x"}"#})),
        json!({})
    );
    let of_tenant = fleet.reply("SelectMergeStacktraces", &[("x-scope-orgid", "team.a")], json!({})).json();
    assert_eq!(of_tenant["flamegraph"]["names"], json!(["total", "scan"]));

    let side = |version: u8| fleet.query(json!({"labelSelector": format!(r#"{{version="{version}"}}"#)}));
    let diff = fleet.ask("Diff", json!({"left": side(1), "right": side(2)}))["flamegraph"].clone();
    assert_eq!([&diff["leftTicks"], &diff["rightTicks"]], ["180", "300"]);
    assert_eq!(diff["levels"][2]["values"], json!(["60", "120", "120", "0", "300", "300", "2"]));

    let request = SelectMergeProfileRequest {
        profile_type_id: CPU.into(),
        label_selector: shop.into(),
        ..Default::default()
    };
    let (path, headers) =
        ("/querier.v1.QuerierService/SelectMergeProfile", [("content-type", "application/proto")]);
    let reply = fleet.server.request("POST", path, &[], &headers, &Encoding::Protobuf.encode(&request));
    let profile: pprof::Profile = Encoding::Protobuf.decode(&reply.body, &Limits::default()).unwrap();
    assert_eq!(Vec::from_iter(profile.sample.into_iter().map(|sample| sample.value)), [[60], [420]]);
    let pruned =
        fleet.ask("SelectMergeStacktraces", json!({"labelSelector": shop, "format": 4, "maxNodes": 1}));
    assert!(list(&pruned["pprof"]["profile"]["stringTable"]).contains(&json!("other")), "{pruned}");

    let graph = |fields: Value| fleet.reply("SelectMergeStacktraces", &[], fields);
    check_refusal(&graph(json!({"labelSelector": "{host"})), 400, "invalid_argument", "matchers");
    check_refusal(&graph(json!({"profileTypeID": "cpu"})), 400, "invalid_argument", "not a profile type");
    check_refusal(&graph(json!({"end": 5})), 400, "invalid_argument", "is after `end`");
    check_refusal(&graph(json!({"profileIdSelector": ["a1"]})), 501, "unimplemented", "no single profile");
    check_refusal(&fleet.reply("AnalyzeQuery", &[], json!({})), 501, "unimplemented", "no route");
}

#[test]
fn points_add_up_to_the_graph_and_a_steady_load_is_flat() {
    let fleet = Fleet::new();
    let shop = |mut fields: Value| {
        fields["labelSelector"] = json!(r#"{service_name="shop"}"#);
        fleet.lines(fields)
    };
    assert_eq!(shop(json!({"step": 30})), ["30:240 60:240"]);
    assert_eq!(shop(json!({"step": 15})), ["15:120 30:120 45:120 60:120"]);
    assert_eq!(shop(json!({"step": 3600, "groupBy": ["host"]})), ["web-2 3600:300", "web-1 3600:180"]);
    assert_eq!(
        shop(json!({"step": 3600, "groupBy": vec!["host"; 9000]})),
        ["web-2 3600:300", "web-1 3600:180"]
    );
    let many = Vec::from_iter((0..65).map(|label| format!("l{label}")));
    assert!(fleet.reply("SelectSeries", &[], json!({"groupBy": many})).text().contains("at most 64 labels"));
    assert_eq!(shop(json!({"step": 3600, "aggregation": 1})), ["3600:40"]);
    let pay = json!({"callSite": [{"name": "main"}, {"name": "pay"}]});
    assert_eq!(shop(json!({"step": 3600, "stackTraceSelector": pay})), ["3600:420"]);
    assert_eq!(fleet.lines(json!({"step": 10, "groupBy": ["service_name"], "limit": 1})), ["till 10:1000"]);
    assert_eq!(
        fleet.lines(json!({"step": 60, "profileTypeID": "memory:inuse_space:bytes:space:bytes"})),
        ["60:200"]
    );
}

#[test]
fn series_by_host_take_memory_only_for_those_within_the_limit() {
    let fleet =
        Fleet { server: Server::start_with(&["--query-memory", "16MiB"]), start: now() / 3600 * 3600 - 7200 };
    let mut text = "# flamekeep 1\n".to_owned();
    for (service, host) in (1..=200).map(|host| ("shop", host)).chain([("till", 150)]) {
        let (from, to, weight) = (fleet.start * 1000, (fleet.start + 3600) * 1000, host * 3600);
        text += &format!("# profile {service}\n# type nanoseconds cpu\n# window {from} {to}\n");
        text += &format!("# label host={host}\nmain 1 {weight}\n");
    }
    fleet.server.upload(&[], text + "# end\n").json();
    // A point for each host and second would take twelve times as much.
    let lines =
        fleet.lines(json!({"end": (fleet.start + 3600) * 1000, "step": 1, "groupBy": ["host"], "limit": 2}));
    let starts = lines.iter().map(|line| Vec::from_iter(line.split(' ').take(2)));
    assert_eq!(Vec::from_iter(starts), [["150", "1:300"], ["200", "1:200"]]);
}

#[test]
fn every_query_of_the_dashboard_finds_data() {
    let fleet = Fleet::new();
    let mut text = include_str!("../../../../deploy/grafana/deployments.json").to_owned();
    for (variable, value) in [("type", CPU), ("service", "shop"), ("base", "1"), ("target", "2")] {
        text = text.replace(&format!("${{{variable}}}"), value);
    }
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let variables = list(&dashboard["templating"]["list"]).iter().map(|variable| &variable["query"]);
    let choices = variables.filter(|query| query["type"] == "labelValue").map(|query| {
        let matchers = [format!("{}{{}}", query["profileTypeId"].as_str().unwrap())];
        fleet.ask("LabelValues", json!({"name": query["labelName"], "matchers": matchers}))["names"]
            .to_string()
    });
    assert_eq!(Vec::from_iter(choices), [r#"["shop","till"]"#, r#"["1","2"]"#, r#"["1","2"]"#]);

    let answers = list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"])).map(|target| {
        let fields = json!({"profileTypeID": target["profileTypeId"], "labelSelector": target["labelSelector"],
                            "groupBy": target["groupBy"], "step": 3600});
        if target["queryType"] == "metrics" { json!(fleet.lines(fields)) } else { fleet.total(fields) }
    });
    assert_eq!(Value::from_iter(answers), json!([["2 3600:300", "1 3600:180"], "180", "300"]));
}
