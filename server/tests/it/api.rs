//! The HTTP surface of the real binary.

use serde_json::{Value, json};

use crate::support::server::{Query, Server, now};

const SHOP: Query = &[("service", "shop"), ("type", "cpu")];

fn with<'a>(more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    [SHOP, more].concat()
}

fn collector_upload(sequence: u32, start: i64, sections: &[(&str, &str, &str)]) -> Vec<u8> {
    let mut text =
        format!("# flamekeep 1\n# stream abc {sequence}\n# collector host=web-1\n# trouble No symbols.\n");
    for (service, profile_type, rest) in sections {
        let (from, to) = (start * 1000, start * 1000 + 10_000);
        text += &format!(
            "# profile {service}\n# type {profile_type}\n# window {from} {to}\n# label host=web-1\n{rest}\n"
        );
    }
    zstd::encode_all(format!("{text}# end\n").as_bytes(), 1).unwrap()
}

#[test]
fn a_misspelt_parameter_is_refused() {
    let server = Server::start();
    assert!(server.upload(&with(&[("lable", "a=b")]), "main 1").refusal(400).contains("\"lable\""));
    for (name, cause) in [("mtach", "no parameter \"mtach\""), ("label", "selects with match")] {
        assert!(server.get("top", &with(&[(name, "a=\"b\"")])).refusal(400).contains(cause));
    }
    assert!(server.get("top", &with(&[("service", "cart")])).refusal(400).contains("more than once"));
    assert_eq!(server.folded(&with(&[("_", "1"), ("limit", "5")])), "");
}

#[test]
fn a_filter_that_a_route_would_ignore_is_refused() {
    let server = Server::start();
    server.upload(&with(&[]), "main 1").json();
    let one_version = [("service", "shop"), ("match", r#"version="1""#)];
    let deleted = server.request("DELETE", "/api/v1/services", &one_version, &[], b"");
    assert!(deleted.refusal(400).contains("DELETE /api/v1/services has no parameter \"match\""));
    assert_eq!(server.folded(&with(&[])), "main 1");
    for (route, name) in [("top", "base_version"), ("timeline", "process"), ("fleet/top", "service")] {
        assert!(server.get(route, &[(name, "a")]).refusal(400).contains("cannot be narrowed"));
    }
}

#[test]
fn the_names_of_captures_and_of_hosts_counters_are_not_for_uploads() {
    let server = Server::start();
    for name in ["shop@capture-0123456789ab", "[host]"] {
        assert!(server.upload(&[("service", name)], "main 1").refusal(400).contains("choose another name"));
    }
    server.upload(&[("service", "shop@capture-service")], "main 1").json();
}

#[test]
fn a_later_retry_of_a_relative_time_gets_the_same_reply() {
    let server = Server::start();
    let send = |key: &str, times: Query| {
        server
            .request("POST", "/api/v1/profiles", &with(times), &[("Idempotency-Key", key)], b"main 5")
            .json()
    };
    let cases: [(&str, Query); 2] = [
        ("both", &[("from", "now-1m"), ("to", "now")]),
        ("end", &[("from", &(now() - 99).to_string()), ("to", "now")]),
    ];
    let first = cases.map(|(key, times)| send(key, times));
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(cases.map(|(key, times)| send(key, times)), first);
}

#[test]
fn a_folded_file_comes_back_through_every_route() {
    let server = Server::start();
    let start = now() / 10 * 10 - 100;
    let (from, later, to) = (start.to_string(), (start + 20).to_string(), (start + 30).to_string());
    let first = with(&[("rate", "100"), ("label", "version=1"), ("label", "host=a"), ("from", &from)]);
    assert_eq!(
        server.upload(&first, "main;parse 3\nmain;<b>draw 1\n").json(),
        json!({
            "profiles": [{"type": "cpu", "unit": "nanoseconds", "samples": 4, "weight": 40_000_000,
                          "range": {"from": start, "to": start + 10}}],
            "range": {"from": start, "to": start + 10},
            "warnings": [],
        })
    );
    let second = with(&[("rate", "100"), ("label", "version=2"), ("label", "host=b"), ("from", &later)]);
    server.upload(&second, "main;parse 5\n").json();

    assert_eq!(server.folded(SHOP), "main;<b>draw 10000000, main;parse 80000000");
    let typed = server.get("flamegraph", &with(&[("format", "folded"), ("type_header", "true")])).text();
    assert_eq!(typed, "# type nanoseconds cpu 0\nmain;<b>draw 10000000\nmain;parse 80000000\n");
    assert_eq!(server.folded(&with(&[("match", r#"{host="b"}"#)])), "main;parse 50000000");
    assert_eq!(
        server.folded(&with(&[("from", &from), ("to", &later), ("invert", "true")])),
        "<b>draw;main 10000000, parse;main 30000000"
    );

    let top = server.get("top", &with(&[("limit", "1"), ("from", &from), ("to", &to)])).json();
    assert_eq!(top["total"], json!({"samples": 9, "weight": 90_000_000}));
    assert_eq!(top["range"], json!({"from": start, "to": start + 30, "resolution_seconds": 10}));
    assert_eq!(top["quality"]["statement"], "9 samples in 2 profiles from 2 hosts");
    assert_eq!(
        (&top["functions"][0]["name"], &top["functions"][0]["self_samples"]),
        (&json!("parse"), &json!(8))
    );

    let timeline =
        |more: Query| server.get("timeline", &[&with(&[("from", &from), ("to", &to)]), more].concat()).json();
    assert_eq!(timeline(&[])["series"][0]["weights"], json!([40_000_000, 0, 50_000_000]));
    assert_eq!(timeline(&[("function", "<b>draw")])["series"][0]["samples"], json!([1, 0, 0]));
    let by_host = timeline(&[("by", "host"), ("limit", "1")]);
    assert_eq!((&by_host["series"][0]["value"], &by_host["series"][1]["other"]), (&json!("b"), &json!(true)));

    let svg = server.get("flamegraph", &with(&[("format", "svg"), ("from", &from)]));
    assert!(svg.text().contains("&lt;b&gt;draw") && !svg.text().contains("<b>"));
    assert_eq!(svg.headers["flamekeep-from"], from);

    let services = server.get("services", &[]).json();
    let types = json!([{"name": "cpu", "unit": "nanoseconds"}]);
    assert_eq!(
        services["services"],
        json!([{"name": "shop", "types": types, "first_seen": start, "last_seen": start + 30}])
    );
    let labels = server.get("labels", &[("service", "shop"), ("from", &later)]).json();
    assert_eq!(
        labels["labels"][0],
        json!({"name": "host", "instance": true, "values": ["b"], "truncated": false})
    );
    assert_eq!(server.get("status", &[]).json()["services"][0]["name"], "shop");

    assert_eq!(server.request("DELETE", "/api/v1/services", &[("service", "shop")], &[], b"").status, 204);
    assert_eq!(server.folded(SHOP), "");
}

#[test]
fn trimming_keeps_totals_and_focus_opens_what_was_trimmed() {
    let server = Server::start();
    server.upload(SHOP, "main;big 100\nmain;small;a 2\nmain;small;b 1\n").json();
    let nodes = |more: Query| {
        let graph = server
            .get("flamegraph", &[&with(&[("max_nodes", "3"), ("search", "^[ab]$")]), more].concat())
            .json();
        assert_eq!((&graph["total"]["weight"], &graph["matched"]["weight"]), (&json!(103), &json!(3)));
        let name = |frame: &Value| graph["frames"][frame.as_u64().unwrap() as usize]["name"].clone();
        let names: Value = graph["nodes"]["frame"].as_array().unwrap().iter().map(name).collect();
        json!([names, graph["nodes"]["total"], graph["nodes"]["trimmed"]])
    };
    assert_eq!(nodes(&[]), json!([["all", "main", "big"], [103, 103, 100], [0, 3, 0]]));
    assert_eq!(
        nodes(&[("focus", "main;small")]),
        json!([["all", "main", "small", "a", "b"], [3, 3, 3, 2, 1], [0, 0, 0, 0, 0]])
    );
}

#[test]
fn a_search_can_keep_only_its_matches() {
    let server = Server::start();
    server.upload(SHOP, "main;big 100\nmain;small;new;x;new 2\nmain;small;new 4\nmain;tiny;new 1\n").json();
    let ask = |more: Query| server.get("flamegraph", &[&with(&[("only_matches", "true")]), more].concat());
    let graph = ask(&[("search", "^new$")]).json();
    assert_eq!(
        (&graph["nodes"]["self"], &graph["matched"]["weight"]),
        (&json!([0, 0, 0, 6, 0, 1]), &json!(7))
    );
    assert_eq!(graph["quality"]["thinned_weight"], 0);
    let sampled = ask(&[("search", "^new$"), ("max_nodes", "4")]).json();
    assert_eq!(sampled["matched"]["weight"], 7);
    assert_ne!(sampled["quality"]["thinned_weight"], 0);
    assert!(ask(&[]).refusal(400).contains("needs `search`"));
}

#[test]
fn self_stays_with_the_function_that_ran_in_an_inverted_view() {
    let server = Server::start();
    server.upload(SHOP, "main;read 5\nmain;read;copy 2\nmain 1\n").json();
    for (view, total) in [(("function", "read"), 7), (("focus", "read"), 5)] {
        let top = server.get("top", &with(&[("invert", "true"), view])).json();
        let rows = top["functions"].as_array().unwrap().iter();
        let rows: Value = rows.map(|row| json!([row["name"], row["self"], row["total"]])).collect();
        assert_eq!(rows, json!([["read", 5, total], ["main", 0, total]]));
    }
}

#[test]
fn sums_pass_64_bits_and_names_are_any_text() {
    let server = Server::start();
    let (service, value) = ("商店'; DROP TABLE series; --", "a\"b\\c\0=é");
    for _ in 0..3 {
        server
            .upload(
                &[("service", service), ("type", "cpu"), ("label", &format!("k={value}"))],
                format!("main {}", u64::MAX),
            )
            .json();
    }
    let top = server.get("top", &[("service", service), ("match", r#"{k="a\"b\\c\x00=é"}"#)]).text();
    assert!(
        top.contains(&format!(r#""total":{{"samples":null,"weight":{}}}"#, 3 * u128::from(u64::MAX))),
        "{top}"
    );
    assert_eq!(server.get("labels", &[("service", service)]).json()["labels"][0]["values"][0], value);
}

#[test]
fn a_retry_counts_once() {
    let server = Server::start();
    let keyed = |query: Query, body: &str| {
        server.request("POST", "/api/v1/profiles", query, &[("Idempotency-Key", "k")], body.as_bytes())
    };
    assert!(keyed(SHOP, "main -1").refusal(400).contains("line 1"));
    let replies: Vec<Value> = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| keyed(SHOP, "main 5").json()))
            .map(|thread| thread.join().unwrap())
            .into()
    });
    assert!(replies.iter().all(|reply| *reply == replies[0]));
    keyed(SHOP, "main 6").refusal(409);
    assert_eq!(server.folded(SHOP), "main 5");

    // The first attempt at upload 3 got through for one service only.
    let cpu = "nanoseconds cpu";
    let both = [("a", cpu, "# follows 1\nmain 1 10"), ("b", cpu, "main 1 20")];
    for (sequence, sections) in [(3, &both[..1]), (3, &both), (1, &[("a", cpu, "main 1 100")]), (3, &both)] {
        server.upload(&[], collector_upload(sequence, now() - 60, sections)).json();
    }
    assert_eq!(
        [server.folded(&[("service", "a")]), server.folded(&[("service", "b")])],
        ["main 110", "main 20"]
    );
    let ranges = server.database.as_ref().unwrap().sql("SELECT sequences FROM receipts ORDER BY service_id");
    assert!(ranges.contains(&"{[1,4)}".to_owned()), "{ranges:?}");
}

#[test]
fn cycles_and_cpu_clock_hosts_give_one_cpu_graph() {
    let server = Server::start();
    let cycles = "# label source=collector\n# quality charged_ns=100\nmain;a 1 1000\nmain;b 1 2000";
    let clock = "# label source=collector\n# quality charged_ns=50\n# quality lost_samples=1\n# quality truncated_weight=7\nmain;a 2 40\n`[unattributed]`m 0 10";
    server
        .upload(
            &[],
            collector_upload(
                1,
                now() - 60,
                &[("shop", "count cycles", cycles), ("shop", "nanoseconds cpu", clock)],
            ),
        )
        .json();
    assert_eq!(server.folded(SHOP), "[unattributed] 10, main;a 73, main;b 67");
    assert_eq!(server.folded(&[("service", "shop"), ("type", "cycles")]), "main;a 1000, main;b 2000");
    assert_eq!(
        server.get("top", SHOP).json()["quality"]["statement"],
        "4 samples in 2 profiles from 1 host; 80.0% of the 50 ns that the kernel charged; 20.0% of samples lost; \
         66.7% estimated from cycles; 4.7% truncated"
    );
}

#[test]
fn a_wrong_clock_is_corrected_and_reported() {
    let server = Server::start();
    let wrong_now = now() + 86_400;
    let body = collector_upload(1, wrong_now - 60, &[("shop", "nanoseconds cpu", "main 1 10")]);
    assert!(server.upload(&[], &body).refusal(422).contains("ahead of the server's clock"));
    server
        .request(
            "POST",
            "/api/v1/profiles",
            &[],
            &[("Flamekeep-Clock", &(wrong_now * 1000).to_string())],
            &body,
        )
        .json();
    assert_eq!(server.folded(&with(&[("from", "now-5m")])), "main 10");
    let collector = &server.get("collectors", &[]).json()["collectors"][0];
    assert_eq!((&collector["host"], &collector["troubles"][0]), (&json!("web-1"), &json!("No symbols.")));
    assert!(collector["troubles"][1].as_str().unwrap().contains("ahead of the server's"));
}

#[test]
fn snapshots_are_averaged_and_units_never_mix() {
    let server = Server::start();
    let heap = [("service", "shop"), ("type", "inuse_space"), ("unit", "bytes")];
    server.upload(&heap, "a 10\nb 1").json();
    server.upload(&heap, "a 20\nb 1").json();
    assert_eq!(server.folded(&heap), "a 15, b 1");
    let timeline = server.get("timeline", &[&heap[..], &[("step", "4000000000")]].concat()).json();
    assert_eq!((&timeline["aggregation"], &timeline["series"][0]["weights"]), (&json!("mean"), &json!([16])));

    server.upload(&[("service", "shop"), ("type", "io"), ("unit", "bytes")], "a 1").json();
    let reply = server.upload(&[("service", "shop"), ("type", "io"), ("unit", "nanoseconds")], "a 2").json();
    assert_eq!(reply["profiles"][0]["type"], "io:nanoseconds");
    assert_eq!(server.folded(&[("service", "shop"), ("type", "io")]), "a 1");
}

#[test]
fn bad_requests_name_their_cause_and_store_nothing() {
    let server = Server::start();
    let good = ("shop", "nanoseconds cpu", "main 1 10");
    for (query, body, status, cause) in [
        (vec![], b"main 1".to_vec(), 400, "?service=NAME"),
        (with(&[]), b"main 1\nmain;a -3\n".to_vec(), 400, "line 2"),
        (with(&[]), vec![], 400, "no samples"),
        (with(&[("label", "oops")]), b"main 1".to_vec(), 400, "NAME=VALUE"),
        (with(&[("rate", "fast")]), b"main 1".to_vec(), 400, "`rate`"),
        (with(&[("from", "yesterday")]), b"main 1".to_vec(), 400, "not a time"),
        (with(&[("from", "now-401d")]), b"main 1".to_vec(), 422, "beyond retention"),
        (with(&[("from", "now+11m")]), b"main 1".to_vec(), 422, "ten minutes ahead"),
        (with(&[("from", "now"), ("to", "now-1m")]), b"main 1".to_vec(), 400, "runs forward"),
        (vec![], collector_upload(1, now(), &[good, ("b", "nanoseconds cpu", "main 1 x")]), 400, "line 14"),
        (vec![], collector_upload(1, now(), &[good, ("b", "bytes cpu", "main 1 1")]), 400, "in nanoseconds"),
    ] {
        let message = server.upload(&query, body).refusal(status);
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(server.get("services", &[]).json()["services"], json!([]));

    assert!(server.get("top", &[]).refusal(400).contains("missing parameter `service`"));
    for (query, cause) in [
        (("match", "{version=1}"), "bad label matchers"),
        (("max_nodes", "0"), "`max_nodes` is from 1"),
        (("format", "png"), "`format`"),
        (("search", "("), "`search`"),
        (("from", "now+1h"), "is after `to`"),
    ] {
        assert!(server.get("flamegraph", &with(&[query])).refusal(400).contains(cause), "{cause}");
    }
    server.get("nothing", &[]).refusal(404);
    server.get("profiles", &[]).refusal(405);
}

#[test]
fn an_empty_answer_says_why_and_where_the_data_is() {
    let server = Server::start();
    let start = now() / 10 * 10 - 7200;
    server.upload(&with(&[("from", &start.to_string()), ("to", &(start + 10).to_string())]), "main 1").json();
    for (query, why, nearest) in [
        (vec![("service", "shoq")], "there is no service \"shoq\"", Value::Null),
        (
            vec![("service", "shop"), ("type", "wall")],
            "the service has no type \"wall\"; it has cpu: give one of those as the type",
            Value::Null,
        ),
        (with(&[("match", r#"{a="b"}"#)]), "the matchers select none of the service's series", Value::Null),
        (with(&[]), "there is no data in this range", json!({"from": start, "to": start + 10})),
    ] {
        let top = server.get("top", &query).json();
        assert_eq!(top["total"], json!({"samples": 0, "weight": 0}));
        assert_eq!((&top["warnings"][0], &top["nearest"]), (&json!(why), &nearest));
    }
}

#[test]
fn the_backlog_shows_what_is_due_until_it_is_rolled_up() {
    let server = Server::start();
    server.upload(&with(&[("from", "now-3d")]), "main 1").json();
    assert!(server.metric("flamekeep_rollup_backlog") > 0.0);
    crate::support::server::eventually("the inbox is rolled up", || {
        server.metric("flamekeep_inbox_rows") == 0.0
    });
    assert_eq!(server.folded(&with(&[("from", "now-4d")])), "main 1");
    assert_eq!(server.metric(r#"flamekeep_uploads_total{outcome="stored"}"#), 1.0);
}

#[test]
fn the_range_of_a_reply_finds_a_profile_of_any_age() {
    let server = Server::start();
    for days in [0, 3, 20, 100] {
        let (service, from) =
            (format!("aged-{days}"), (now() / 86_400 * 86_400 - days * 86_400 - 4017).to_string());
        let query = [("service", &*service), ("type", "cpu"), ("label", "host=a"), ("from", &from)];
        let range = &server.upload(&query, "main 7").json()["range"];
        let [from, to] = ["from", "to"].map(|end| range[end].to_string());
        for matchers in ["", r#"host="a""#] {
            let query = [("service", &*service), ("match", matchers), ("from", &from), ("to", &to)];
            assert_eq!(server.folded(&query), "main 7", "{days} days, {matchers}");
        }
    }
}

#[test]
fn a_mean_is_not_diluted_by_hosts_that_lack_the_matched_label() {
    let server = Server::start();
    let heap = [("service", "shop"), ("type", "inuse_space"), ("unit", "bytes")];
    server
        .upload(&[&heap[..], &[("label", "host=a"), ("label", "track=canary")]].concat(), "main 1000")
        .json();
    server.upload(&[&heap[..], &[("label", "host=b")]].concat(), "main 3000").json();
    assert_eq!(server.folded(&[heap[0], heap[1], ("match", r#"track="canary""#)]), "main 1000");
}
