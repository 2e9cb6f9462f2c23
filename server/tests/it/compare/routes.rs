use serde_json::{Value, json};

use super::{Uploader, assert_near};
use crate::support::server::{Query, Server};

pub fn compare(server: &Server, service: &str, more: Query) -> Value {
    server.get("compare", &[&[("service", service)], more].concat()).json()
}

/// The minutes that each side covers.
pub fn minutes(uploader: &Uploader, answer: &Value) -> [[i64; 2]; 2] {
    ["base", "target"].map(|side| {
        ["from", "to"].map(|end| (answer[side]["range"][end].as_i64().unwrap() - uploader.start) / 60)
    })
}

#[test]
fn the_newest_deployment_is_judged_over_the_time_in_which_both_ran() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.canary("shop");

    let answer = compare(&server, "shop", &[]);
    assert_eq!((&answer["verdict"], &answer["concurrent"]), (&json!("regressed"), &json!(true)), "{answer}");
    assert_eq!(minutes(&uploader, &answer), [[4, 12]; 2]);
    assert_eq!(
        (&answer["base"]["match"], &answer["target"]["version"]),
        (&json!(r#"{version="1.9"}"#), &json!("1.10"))
    );
    assert_eq!((&answer["base"]["instances"], &answer["cost_unit"]), (&json!(2), &json!("cores")));
    assert_near(&answer["base"]["cost"], 2.0);
    assert_near(&answer["target"]["instance_cost"], 1.2);
    assert_near(&answer["blamed_percent"], 20.0);
    let function = &answer["functions"][0];
    assert_eq!((&function["name"], &function["path"]), (&json!("fn3"), &json!(["main", "fn3"])));
    assert_near(&function["change"]["value"], 0.4);
    assert_eq!(answer["functions"][1]["significant"], false);

    let page: Vec<(String, String)> =
        serde_html_form::from_str(&answer["page"].as_str().unwrap()[1..]).unwrap();
    let page: Vec<(&str, &str)> = page.iter().map(|(name, value)| (&**name, &**value)).collect();
    assert_eq!(server.get("compare", &page).json()["sentence"], answer["sentence"]);

    let reversed = compare(&server, "shop", &[("base_version", "1.10"), ("target_version", "1.9")]);
    assert_eq!(reversed["verdict"], "improved");
    let from = uploader.time(0).to_string();
    let hosts = compare(
        &server,
        "shop",
        &[("base", r#"host="web-0""#), ("target", r#"host="web-1""#), ("from", &from)],
    );
    assert_eq!((&hosts["blamed_percent"], &hosts["target"]["instances"]), (&json!(0.0), &json!(1)));
}

#[test]
fn versions_that_took_turns_are_each_read_at_their_own_time() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.deploy("shop", "b", 0..4, 0..8, 1.0);
    uploader.deploy("shop", "a", 0..4, 8..16, 1.0);
    let replaced = compare(&server, "shop", &[]);
    assert_eq!(
        (&replaced["verdict"], &replaced["concurrent"]),
        (&json!("unchanged"), &json!(false)),
        "{replaced}"
    );
    assert_eq!(minutes(&uploader, &replaced), [[0, 8], [8, 16]]);

    uploader.deploy("shop", "b", 0..4, 16..20, 1.0);
    assert_eq!(minutes(&uploader, &compare(&server, "shop", &[])), [[0, 8], [8, 16]]);
    let late = compare(&server, "shop", &[("from", &uploader.time(10).to_string())]);
    assert_eq!(late["target"]["version"], "a", "a range does not change the order of versions");
    let list = server.get("deployments", &[("service", "shop")]).json();
    let rolled_back = &list["deployments"][1];
    assert_eq!((&rolled_back["version"], &rolled_back["current"]), (&json!("b"), &json!(true)));
    assert_eq!(list["deployments"][0]["running"], false);
    assert_near(&rolled_back["cost"], 4.0);
}

#[test]
fn request_counts_tell_traffic_from_a_slowdown() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.deploy("shop", "1", 0..4, 0..8, 1.0);
    uploader.deploy_with("shop", "2", 4..8, 0..8, |_| 1.5);
    let verdict = |more: Query| compare(&server, "shop", more)["verdict"].clone();
    assert_eq!(verdict(&[]), "inconclusive");
    assert_eq!(verdict(&[("load", "equal")]), "regressed");
    assert_eq!(verdict(&[("base_requests", "1000"), ("target_requests", "1000")]), "regressed");
    assert_eq!(verdict(&[("base_requests", "1000"), ("target_requests", "1500")]), "unchanged");
}

#[test]
fn deployments_have_their_hosts_cost_rollout_and_verdict() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.canary("shop");
    let list = server.get("deployments", &[("service", "shop")]).json();
    let [new, old] = &list["deployments"].as_array().unwrap()[..] else { panic!("{list}") };
    assert_eq!(
        (&new["version"], &new["first_seen"], &new["last_seen"]),
        (&json!("1.10"), &json!(uploader.time(4)), &json!(uploader.time(12)))
    );
    assert_eq!((&new["hosts"], &old["hosts"], &new["current"]), (&json!(2), &json!(4), &json!(true)));
    assert_eq!((&old["running"], &old["current"]), (&json!(false), &json!(false)));
    let then =
        server.get("deployments", &[("service", "shop"), ("to", &uploader.time(13).to_string())]).json();
    assert_eq!([&new["running"], &then["deployments"][1]["running"]], [false, true]);
    assert_near(&new["cost"], 2.4);
    let rollout = new["rollout"].as_array().unwrap();
    assert_eq!((rollout.first(), rollout.last()), (Some(&json!(0.0)), Some(&json!(0.5))));
    assert_eq!((&new["comparison"]["function"], &old["comparison"]), (&json!("fn3"), &Value::Null));

    // A stored verdict gives way to new data.
    uploader.deploy("shop", "1.9", 0..2, 12..20, 5.0);
    uploader.deploy("shop", "1.10", 2..4, 12..20, 3.0);
    let list = server.get("deployments", &[("service", "shop")]).json();
    assert_ne!(list["deployments"][0]["comparison"]["verdict"], "regressed");
}

#[test]
fn a_diff_adds_up_and_colours_only_the_change() {
    let server = Server::start();
    Uploader::new(&server).canary("shop");
    let diff = |more: Query| server.get("diff", &[&[("service", "shop")], more].concat());
    let names = |answer: &Value, column: &str| -> Vec<String> {
        let nodes = answer["nodes"]["frame"]
            .as_array()
            .unwrap()
            .iter()
            .zip(answer["nodes"][column].as_array().unwrap());
        let marked = nodes.filter(|(_, marked)| **marked != false);
        marked
            .map(|(frame, _)| {
                answer["frames"][frame.as_u64().unwrap() as usize]["name"].as_str().unwrap().to_owned()
            })
            .collect()
    };

    let trimmed = diff(&[("max_nodes", "4")]).json();
    assert_eq!(names(&trimmed, "parent"), ["all", "main", "fn1", "fn3"]);
    assert_eq!(names(&trimmed, "significant"), ["all", "main", "fn3"]);
    assert_eq!(trimmed["nodes"]["target"][0], trimmed["target"]["total"]["weight"]);
    assert_eq!(trimmed["nodes"]["base_trimmed"][1], 16 * 3900 * 10_000_000_u64);
    assert_near(&trimmed["scales"]["share"], 1.2);
    assert_near(&trimmed["scales"]["adjusted"], 1.0);
    assert_eq!(names(&diff(&[("invert", "true")]).json(), "blamed"), ["fn3"]);
    assert_eq!(names(&diff(&[("focus", "main;fn12")]).json(), "parent"), ["all", "main", "fn12"]);
    assert_eq!(names(&diff(&[("group", "process")]).json(), "significant"), ["all", "main"]);

    assert!(diff(&[("format", "folded")]).text().contains("\nmain;fn3 96000000000 288000000000\n"));
    let svg = diff(&[("format", "svg")]).text();
    assert!(svg.contains("<title>fn3 [+200%] (") && svg.contains("<title>fn1 ("), "{svg}");
    assert!(
        diff(&[("format", "svg"), ("view", "share"), ("color", "all")])
            .text()
            .contains("<title>fn1 [-17%] (")
    );
}

#[test]
fn two_files_give_a_lead_and_say_how_little_is_known() {
    let server = Server::start();
    for (version, slow) in [("version=before", 200), ("version=after", 1500)] {
        let stacks = format!("a 900\nb 700\nc 500\nd 1\n<slow> {slow}\n");
        server.upload(&[("service", "files"), ("label", version)], stacks).json();
    }
    let query =
        [("service", "files"), ("type", "samples"), ("base_version", "before"), ("target_version", "after")];
    let answer = server.get("diff", &query).json();
    assert_eq!((&answer["verdict"], &answer["cost_unit"]), (&json!("inconclusive"), &json!("samples")));
    assert!(answer["sentence"].as_str().unwrap().contains("What stands out is that <slow>"), "{answer}");
    assert_eq!(answer["nodes"]["blamed"], json!([false, true, false, false, false, false]));
    assert!(
        server.get("diff", &[&query[..], &[("format", "svg")]].concat()).text().contains("&lt;slow&gt; [+")
    );
}

#[test]
fn an_svg_shows_code_that_is_gone() {
    let server = Server::start();
    for (version, stacks) in [("version=1", "kept 500\nold 500\n"), ("version=2", "kept 500\nyoung 500\n")] {
        server.upload(&[("service", "files"), ("type", "samples"), ("label", version)], stacks).json();
    }
    let sides = [("service", "files"), ("type", "samples"), ("base_version", "1"), ("target_version", "2")];
    let svg = server.get("diff", &[&sides[..], &[("format", "svg"), ("view", "share")]].concat()).text();
    assert!(svg.contains("<title>old [gone] (500 samples, 25.00%)"), "{svg}");
}

#[test]
fn snapshots_are_compared_as_means() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    for (version, minutes, cache) in [("version=1", 0..3, 4000), ("version=2", 3..12, 12_000)] {
        for minute in minutes {
            let from = uploader.time(minute).to_string();
            let query = [
                ("service", "heap"),
                ("type", "inuse_space"),
                ("unit", "bytes"),
                ("label", version),
                ("from", &from),
            ];
            server.upload(&query, format!("a 9000\nb 7000\nc 5000\nd 10\ncache {cache}\n")).json();
        }
    }
    let answer = compare(&server, "heap", &[("type", "inuse_space")]);
    assert_eq!(
        (&answer["verdict"], &answer["cost_unit"]),
        (&json!("regressed"), &json!("bytes")),
        "{answer}"
    );
    assert_near(&answer["functions"][0]["change"]["value"], 8000.0);
    assert_near(&answer["target"]["cost"], 33_010.0);
}

#[test]
fn nothing_to_compare_is_explained_and_bad_parameters_are_refused() {
    let server = Server::start();
    Uploader::new(&server).deploy("shop", "1", 0..1, 0..2, 1.0);
    server.upload(&[("service", "plain"), ("rate", "100")], "main 1").json();
    let cases: [(&str, Query, &str); 5] = [
        ("shop", &[], "1 has no deployment before it"),
        ("shop", &[("target_version", "2")], "no data for version 2"),
        ("plain", &[], "no `version` label"),
        ("absent", &[], "no service"),
        ("plain", &[("base", r#"zone="a""#)], "select none"),
    ];
    for (service, more, why) in cases {
        let answer = server.get("diff", &[&[("service", service)], more].concat()).json();
        assert_eq!((&answer["verdict"], &answer["functions"]), (&json!("inconclusive"), &json!([])));
        assert!(answer["sentence"].as_str().unwrap().contains(why), "{}", answer["sentence"]);
    }
    for (name, value, cause) in [
        ("base", "{zone}", "bad label matchers"),
        ("base_requests", "10", "go together"),
        ("tolerance", "NaN", "`tolerance`"),
        ("target_from", "yesterday", "`target_from`"),
        ("load", "heavy", "`load`"),
    ] {
        let message = server.get("compare", &[("service", "shop"), (name, value)]).refusal(400);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn deployments_whose_stacks_do_not_repeat_are_compared_whole_and_their_diff_is_exact() {
    let server = Server::start_with(&["--query-memory", "32MiB"]);
    let uploader = Uploader::new(&server);
    for (version, minute) in [1, 2].into_iter().flat_map(|version| (0..8).map(move |it| (version, it))) {
        let tail = |number: i64| {
            Vec::from_iter((0..12).map(|digit| format!("f{}", number / 3_i64.pow(digit) % 3))).join(";")
        };
        let rare: String =
            (0..4000).map(|leaf| format!("main;rare;{} 1\n", tail(leaf * 8 + minute))).collect();
        let body = format!("main;a 2000\nmain;b 2000\nmain;c 2000\nmain;hot {version}000\n{rare}");
        let (from, to) = (uploader.time(minute).to_string(), uploader.time(minute + 1).to_string());
        let label = format!("version={version}");
        let query = [("service", "shop"), ("rate", "100"), ("label", &label), ("from", &from), ("to", &to)];
        server.upload(&query, &body).json();
    }
    let answer = compare(&server, "shop", &[]);
    assert_eq!(minutes(&uploader, &answer), [[0, 8], [0, 8]]);
    let blamed = &answer["functions"][0];
    assert_eq!((&answer["verdict"], &blamed["name"]), (&json!("regressed"), &json!("hot")));
    assert_eq!((&blamed["base_samples"], &blamed["target_samples"]), (&json!(8000), &json!(16_000)));

    // The multiples of 729 below 32,000, and the numbers from 19,683 on.
    for (focus, invert, samples) in
        [("main;rare;f0;f0;f0;f0;f0;f0", "false", 44), ("f0;f0;f1", "true", 12_317)]
    {
        let query = [("service", "shop"), ("focus", focus), ("invert", invert), ("max_nodes", "50")];
        let nodes = &server.get("diff", &query).json()["nodes"];
        assert_eq!(
            (&nodes["base_samples"][0], &nodes["target_samples"][0]),
            (&json!(samples), &json!(samples))
        );
        assert_eq!(nodes["base"], nodes["target"]);
    }
}

#[test]
fn deep_stacks_that_never_repeat_are_compared_in_bounded_memory() {
    let server = Server::start_with(&["--query-memory", "128MiB"]);
    let uploader = Uploader::new(&server);
    let tail = Vec::from_iter((0..300).map(|depth| format!("f{depth}"))).join(";");
    for (version, minute) in [(1, 0), (1, 1), (2, 2), (2, 3)] {
        let body: String =
            (0..1500).map(|root| format!("main;r{root};at{};{tail} 1\n", minute % 2)).collect();
        let (from, to) = (uploader.time(minute).to_string(), uploader.time(minute + 1).to_string());
        let label = format!("version={version}");
        let query = [("service", "shop"), ("rate", "100"), ("label", &label), ("from", &from), ("to", &to)];
        server.upload(&query, &body).json();
    }
    let answer = compare(&server, "shop", &[]);
    assert_eq!(answer["target"]["total"]["samples"], 3000);
    assert!(answer["functions"].as_array().unwrap().iter().all(|function| function["significant"] == false));
}

#[test]
fn after_a_rollback_the_base_is_what_ran_last() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    for (version, minutes, factor) in
        [("1", 0..4, 1.0), ("2", 4..8, 3.0), ("1", 8..12, 1.0), ("3", 12..16, 3.0)]
    {
        uploader.deploy("shop", version, 0..3, minutes, factor);
    }
    let answer = compare(&server, "shop", &[]);
    assert_eq!((&answer["base"]["version"], &answer["verdict"]), (&json!("1"), &json!("regressed")));
    let list = server.get("deployments", &[("service", "shop")]).json();
    let bases = [0, 1].map(|index| &list["deployments"][index]["comparison"]["base_version"]);
    assert_eq!(bases, ["1", "1"]);
}

#[test]
fn a_label_that_splits_each_profile_does_not_double_the_time() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.deploy("shop", "1", 0..3, 0..6, 1.0);
    let half: String =
        (1..).zip(super::SAMPLES).map(|(rank, count)| format!("main;fn{rank} {}\n", count / 2)).collect();
    for (host, minute) in (0..3).flat_map(|host| (6..12).map(move |minute| (host, minute))) {
        let (from, to) = (uploader.time(minute).to_string(), uploader.time(minute + 1).to_string());
        let host = format!("host=web-{host}");
        for endpoint in ["endpoint=a", "endpoint=b"] {
            let labels = [("label", "version=2"), ("label", &host), ("label", endpoint)];
            let others = [("service", "shop"), ("rate", "100"), ("from", &from), ("to", &to)];
            server.upload(&[&labels[..], &others].concat(), &half).json();
        }
    }
    let answer = compare(&server, "shop", &[("load", "equal")]);
    assert_near(&answer["target"]["instance_cost"], 1.0);
    assert_ne!(answer["verdict"], "improved");
    let list = server.get("deployments", &[("service", "shop")]).json();
    assert_near(&list["deployments"][0]["instance_cost"], 1.0);
}
