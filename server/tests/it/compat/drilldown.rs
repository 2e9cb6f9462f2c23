//! The requests of Grafana's Profiles Drilldown, each as its source builds it.

use flamekeep_profile::Limits;
use flamekeep_profile::formats::pprof::proto as pprof;
use flamekeep_profile::formats::pyroscope::querier::SelectMergeProfileRequest;
use flamekeep_profile::formats::wire::Encoding;
use serde_json::{Value, json};

use super::check_refusal;
use super::querier::{CPU, Fleet};
use crate::support::server::{Query, Reply};

const WALL: &str = "wall:wall:nanoseconds:wall:nanoseconds";
const SHOP: &str = r#"{service_name="shop",}"#;
/// What the browser adds, and Grafana's proxy passes on.
const HEADERS: [(&str, &str); 2] = [("x-grafana-org-id", "1"), ("sec-fetch-site", "same-origin")];

impl Fleet {
    fn call(&self, method: &str, body: Value) -> Reply {
        self.server.post_json(&format!("/{method}"), &HEADERS, &body)
    }

    /// With the minute as its range.
    fn call_querier(&self, method: &str, mut body: Value) -> Reply {
        [body["start"], body["end"]] = self.minute().map(Value::from);
        self.call(&format!("querier.v1.QuerierService/{method}"), body)
    }

    fn minute(&self) -> [i64; 2] {
        [self.start * 1000, (self.start + 60) * 1000]
    }

    fn render(&self, query: &str, more: Query) -> Reply {
        let [from, until] = self.minute().map(|time| time.to_string());
        let query = [&[("query", query), ("from", &from), ("until", &until)], more].concat();
        self.server.request("GET", "/pyroscope/render", &query, &HEADERS, b"")
    }

    fn render_diff(&self, [left, right]: [&str; 2]) -> Reply {
        let [from, until] = self.minute().map(|time| time.to_string());
        let query = [
            ("leftQuery", left),
            ("leftFrom", &from),
            ("leftUntil", &until),
            ("rightQuery", right),
            ("rightFrom", &from),
            ("rightUntil", &until),
            ("max-nodes", "16384"),
        ];
        self.server.request("GET", "/pyroscope/render-diff", &query, &HEADERS, b"")
    }
}

#[test]
fn its_first_page_lists_services_and_labels() {
    let fleet = Fleet::new();
    let stats = fleet.call("querier.v1.QuerierService/GetProfileStats", json!({})).json();
    assert_eq!(stats["dataIngested"], true);

    let series = json!({"labelNames": ["service_name", "__profile_type__"], "matchers": []});
    let series = fleet.call_querier("Series", series).json();
    let wanted =
        json!([{"name": "__profile_type__", "value": CPU}, {"name": "service_name", "value": "shop"}]);
    assert_eq!((&series["labelsSet"][1]["labels"], series["labelsSet"][3].is_null()), (&wanted, true));

    let matchers = [format!(r#"{{__profile_type__="{CPU}", service_name="shop",}}"#)];
    let names = fleet.call_querier("LabelNames", json!({"matchers": matchers})).json().to_string();
    assert!(names.contains(r#""host","service_name","source","version""#), "{names}");
    for matcher in [matchers[0].clone(), format!(r#"{{__profile_type__="{CPU}", }}"#)] {
        let values = fleet.call_querier("LabelValues", json!({"name": "host", "matchers": [matcher]}));
        assert_eq!(values.json()["names"], json!(["web-1", "web-2"]));
    }
}

#[test]
fn render_gives_a_graph_with_its_timeline_or_a_call_graph() {
    let fleet = Fleet::new();
    let shop = format!("{CPU}{SHOP}");
    let timeline =
        |weight: u64| json!({"startTime": fleet.start, "durationDelta": 10, "samples": vec![weight; 6]});
    let wanted = json!({
        "version": 1,
        "flamebearer": {"names": ["total", "main", "pay"], "numTicks": 480, "maxSelf": 420,
                        "levels": [[0, 480, 0, 0], [0, 480, 60, 1], [60, 420, 420, 2]]},
        "metadata": {"format": "single", "spyName": "", "sampleRate": 1_000_000_000, "units": "samples", "name": "cpu"},
        "timeline": timeline(80),
        "groups": null,
    });
    assert_eq!(fleet.render(&shop, &[("format", "json"), ("max-nodes", "16384")]).json(), wanted);
    let small = fleet.render(&shop, &[("max-nodes", "1"), ("groupBy", "version")]).json();
    assert_eq!(small["flamebearer"]["names"], json!(["total", "main", "other"]));
    assert_eq!(small["groups"], json!({"1": timeline(30), "2": timeline(50)}));
    let heap = fleet.render("memory:inuse_space:bytes:space:bytes{}", &[]).json();
    assert_eq!(
        [&heap["metadata"]["units"], &heap["flamebearer"]["numTicks"]],
        [&json!("bytes"), &json!(200)]
    );
    let nothing = fleet.render(&format!(r#"{CPU}{{service_name="x"}}"#), &[]).json();
    assert_eq!(
        nothing["flamebearer"],
        json!({"names": ["total"], "levels": [[0, 0, 0, 0]], "numTicks": 0, "maxSelf": 0})
    );

    let dot = fleet.render(&shop, &[("format", "dot"), ("max-nodes", "100")]).text();
    assert!(dot.starts_with("digraph") && dot.contains(r#"N1 -> N2 [label="420 ns (87.5%)"]"#), "{dot}");

    check_refusal(&fleet.render(SHOP, &[]), 400, "invalid_argument", "not a profile type");
    let undated =
        fleet.server.request("GET", "/pyroscope/render", &[("query", CPU), ("from", "soon")], &[], b"");
    check_refusal(&undated, 400, "invalid_argument", "is no time");
}

#[test]
fn a_diff_comes_by_either_route_also_with_no_data() {
    let fleet = Fleet::new();
    let side = |version: u8| format!(r#"{CPU}{{service_name="shop",version="{version}"}}"#);
    let diff = fleet.render_diff([&side(1), &side(2)]).json();
    assert_eq!([&diff["leftTicks"], &diff["rightTicks"], &diff["flamebearer"]["numTicks"]], [180, 300, 480]);
    assert_eq!(diff["flamebearer"]["levels"][2], json!([60, 120, 120, 0, 300, 300, 2]));
    assert_eq!(diff["metadata"]["format"], "double");
    assert_eq!(fleet.render_diff([&side(3), &side(4)]).json()["flamebearer"]["numTicks"], 0);
    check_refusal(&fleet.render_diff([&side(1), WALL]), 400, "invalid_argument", "one profile type");

    // Later releases call `Diff`, and fail on a reply that has no graph.
    let [start, end] = fleet.minute();
    let side =
        json!({"profileTypeID": WALL, "labelSelector": SHOP, "start": start, "end": end, "maxNodes": 16384});
    let empty = fleet.call("querier.v1.QuerierService/Diff", json!({"left": side, "right": side})).json();
    assert_eq!(empty["flamegraph"]["names"], json!(["total"]));
}

#[test]
fn function_details_and_the_export_get_pprof() {
    let fleet = Fleet::new();
    let sites = json!({"call_site": [{"name": "main"}, {"name": "pay"}]});
    let body =
        json!({"profile_typeID": CPU, "label_selector": SHOP, "stackTraceSelector": sites, "maxNodes": 1024});
    let details = fleet.call_querier("SelectMergeProfile", body).json();
    assert_eq!((&details["sample"][0]["value"], details["sample"][1].is_null()), (&json!(["420"]), true));
    // The app looks functions up by the ids of each location's lines.
    assert!(details["location"].as_array().unwrap().iter().all(|it| it["line"][0]["functionId"].is_string()));

    let ([start, end], profile_type_id, label_selector) = (fleet.minute(), CPU.into(), SHOP.into());
    let request = SelectMergeProfileRequest {
        profile_type_id,
        label_selector,
        start,
        end,
        max_nodes: 16384,
        ..Default::default()
    };
    let (path, headers) =
        ("/querier.v1.QuerierService/SelectMergeProfile", [("content-type", "application/proto")]);
    let reply = fleet.server.request("POST", path, &[], &headers, &Encoding::Protobuf.encode(&request));
    let file: pprof::Profile = Encoding::Protobuf.decode(&reply.body, &Limits::default()).unwrap();
    assert_eq!(file.sample.iter().map(|sample| sample.value[0]).sum::<i64>(), 480);
}

#[test]
fn what_we_lack_is_answered_so_that_the_app_does_without() {
    let fleet = Fleet::new();
    let setting = &fleet.call("settings.v1.SettingsService/Get", json!({})).json()["settings"][0];
    let value: Value = serde_json::from_str(setting["value"].as_str().unwrap()).unwrap();
    assert_eq!(setting["name"], "pluginSettings");
    assert_eq!([&value["enableMetricsFromProfiles"], &value["enableFlameGraphDotComExport"]], [false; 2]);
    for method in [
        "settings.v1.RecordingRulesService/ListRecordingRules",
        "capabilities.v1.FeatureFlagsService/GetFeatureFlags",
    ] {
        assert_eq!(fleet.call(method, json!({})).json(), json!({}));
    }
    let heatmap = json!({"profileTypeID": CPU, "labelSelector": SHOP, "step": 15, "groupBy": [], "queryType": 2, "exemplarType": 3});
    assert_eq!(fleet.call_querier("SelectHeatmap", heatmap).json(), json!({}));

    // With a graph in place of a table of functions, it makes its own table.
    let table = json!({"profileTypeID": CPU, "labelSelector": SHOP, "format": "PROFILE_FORMAT_FUNCTIONS", "maxNodes": null});
    assert_eq!(fleet.call_querier("SelectMergeStacktraces", table).json()["flamegraph"]["total"], "480");
    let filtered = json!({"profileTypeID": CPU, "stackTraceSelector": {"frameFilter": {"excludeFunctionNames": ["pay"]}}});
    check_refusal(
        &fleet.call_querier("SelectMergeStacktraces", filtered),
        501,
        "unimplemented",
        "frameFilter",
    );

    let saved = fleet.call(
        "settings.v1.SettingsService/Set",
        json!({"setting": {"name": "pluginSettings", "value": "{}"}}),
    );
    check_refusal(&saved, 501, "unimplemented", "does not store");
    for method in [
        "settings.v1.RecordingRulesService/UpsertRecordingRule",
        "settings.v1.RecordingRulesService/DeleteRecordingRule",
        "adhocprofiles.v1.AdHocProfileService/Upload",
        "adhocprofiles.v1.AdHocProfileService/Get",
        "vcs.v1.VCSService/GithubApp",
    ] {
        check_refusal(&fleet.call(method, json!({})), 501, "unimplemented", "no route");
    }
}

#[test]
fn a_collectors_wall_time_is_shown_by_state() {
    let fleet = Fleet::new();
    let [from, to] = fleet.minute();
    let section = |state: &str, stack: &str| {
        format!(
            "# profile shop\n# type nanoseconds wall\n# window {from} {to}\n# label host=web-1\n\
             # label source=collector\n# label state={state}\n{stack}\n"
        )
    };
    let (running, sleeping) = (section("running", "main;pay 1 600"), section("sleeping", "main;read 9 5400"));
    fleet.server.upload(&[], format!("# flamekeep 1\n{running}{sleeping}# end\n")).json();

    assert!(fleet.call_querier("ProfileTypes", json!({})).text().contains(WALL));
    let matchers = [format!(r#"{{__profile_type__="{WALL}", service_name="shop"}}"#)];
    let states = fleet.call_querier("LabelValues", json!({"name": "state", "matchers": matchers})).json();
    assert_eq!(states["names"], json!(["running", "sleeping"]));
    let by_state = json!({"profileTypeID": WALL, "labelSelector": SHOP, "groupBy": ["state"], "step": 60});
    let heaviest = &fleet.call_querier("SelectSeries", by_state).json()["series"][0];
    assert_eq!(
        (&heaviest["labels"][0]["value"], heaviest["points"][0]["value"].as_f64()),
        (&json!("sleeping"), Some(5400.0))
    );
    let asleep = json!({"profileTypeID": WALL, "labelSelector": r#"{service_name="shop",state="sleeping"}"#});
    let graph = fleet.call_querier("SelectMergeStacktraces", asleep).json();
    assert_eq!(graph["flamegraph"]["names"], json!(["total", "main", "read"]));
    let whole = fleet.render(&format!("{WALL}{SHOP}"), &[]).json();
    assert_eq!(
        [&whole["flamebearer"]["numTicks"], &whole["metadata"]["units"]],
        [&json!(6000), &json!("nanoseconds")]
    );
}
