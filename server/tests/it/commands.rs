//! Commands fail when they are given a wrong name, or have nothing to show.

use std::process::Output;

use serde_json::{Value, json};

use crate::support::server::{Server, flamekeep, now};

const STACKS: &str = "main;parse 300\nmain;draw 100\n";

/// Each takes a service and a type.
const OF_A_SELECTION: [&str; 9] = [
    "top",
    "stat",
    "flamegraph",
    "diff",
    "compare",
    "compare --fail-above 5",
    "deployments",
    "annotate parse",
    "symbols missing",
];

/// The arguments are split at spaces.
fn run(server: &Server, arguments: &str) -> Output {
    flamekeep().env("FLAMEKEEP_SERVER", &server.url).args(arguments.split(' ')).output().unwrap()
}

/// Returns what it said.
#[track_caller]
fn check_error(server: &Server, arguments: &str, words: &str) -> String {
    let output = run(server, arguments);
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.code() == Some(1) && said.contains(words), "{arguments}: {output:?}");
    said
}

fn with_checkout() -> Server {
    let server = Server::start();
    for (version, minutes_ago) in [("version=1", 20), ("version=2", 10)] {
        let [from, to] = [minutes_ago, minutes_ago - 1].map(|minutes| (now() - 60 * minutes).to_string());
        let query =
            [("service", "checkout"), ("rate", "100"), ("label", version), ("from", &from), ("to", &to)];
        server.upload(&query, STACKS).json();
    }
    server
}

#[test]
fn an_unknown_service_or_type_is_an_error_that_suggests_near_names() {
    let server = with_checkout();
    let near = r#"there is no service "chekout"; did you mean "checkout"?"#;
    for command in OF_A_SELECTION {
        for json in ["", " --json"] {
            check_error(&server, &format!("{command} -s chekout{json}"), near);
            let wrong_type = format!("{command} -s checkout -t cpuu{json}");
            check_error(&server, &wrong_type, r#"has no type "cpuu"; did you mean "cpu"?"#);
        }
    }
    for command in ["captures -s", "capture -s", "capture --host a --no-wait -s", "delete-service --yes"] {
        check_error(&server, &format!("{command} chekout"), near);
    }
    for command in ["top", "symbols missing"] {
        check_error(&server, &format!("{command} -t wall"), r#"type "wall"; give --type one of cpu"#);
    }
    check_error(&server, "top -s billing", "`flamekeep services` lists");
    assert_eq!(server.get("captures", &[]).json()["captures"], json!([]));
    assert_eq!(server.get("top", &[("service", "chekout")]).json()["total"]["weight"], 0);
}

#[test]
fn only_names_that_the_token_may_see_are_suggested() {
    let server = Server::start_with(&["--admin-token", "sesame"]);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("stacks.folded");
    std::fs::write(&file, STACKS).unwrap();
    for what in ["-s shop-eu --rate 100", "-s shop-us --type wall --unit ms"] {
        assert!(run(&server, &format!("upload --token sesame {what} {}", file.display())).status.success());
    }
    let token = run(&server, "token create eu --scope read --service shop-eu --token sesame").stdout;
    let token = String::from_utf8(token).unwrap().trim().to_owned();

    check_error(&server, "top -s shop-e --token sesame", r#"did you mean "shop-eu" or "shop-us"?"#);
    let said = |name: &str| check_error(&server, &format!("top -s {name} --token {token}"), "is limited to");
    assert!(said("shop-u").ends_with("did you mean \"shop-eu\"?\n"));
    assert_eq!(said("shop-us").replace("shop-us", "shop-uk"), said("shop-uk"));
    assert!(!check_error(&server, &format!("top -t wal --token {token}"), "one of cpu").contains("wall"));
}

#[test]
fn an_empty_export_fails_and_leaves_the_file_alone() {
    let server = with_checkout();
    let folder = tempfile::tempdir().unwrap();
    let of_graph = [
        ("--to now-1d", "the nearest data is at --from"),
        ("-m zone=\"a\"", "the matchers select none"),
        ("--function pars", "no stack of the selection"),
        ("--function pars --invert", "no stack of the selection"),
        ("--focus main;pars", "no stack of the selection"),
    ];
    let of_diff = [
        ("--target-version 3", "no data for version 3"),
        ("--base zone=\"a\" --target version=\"2\"", "there are not two sides"),
        ("--function pars", "no stack of the selection"),
    ];
    for (command, endings, cases) in [
        ("flamegraph", &["folded", "svg", "json", "pgo", "speedscope.json"][..], &of_graph[..]),
        ("diff", &["folded", "svg", "json"], &of_diff),
    ] {
        for ending in endings {
            let file = folder.path().join(format!("{command}.{ending}"));
            let save = format!("{command} -s checkout -o {}", file.display());
            assert!(run(&server, &format!("{save} --function parse")).status.success(), "{save}");
            let saved = std::fs::read(&file).unwrap();
            for (flags, why) in cases {
                check_error(&server, &format!("{save} {flags}"), why);
            }
            assert!(!saved.is_empty() && std::fs::read(&file).unwrap() == saved, "{save}");
        }
    }
}

#[test]
fn a_file_with_nothing_in_it_is_an_error() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    std::fs::write(&input, "main;parse 0\n").unwrap();
    for command in ["fold", "render"] {
        check_error(&server, &format!("{command} {} -o {}", input.display(), output.display()), "no samples");
        assert!(!output.exists());
    }
    std::fs::write(&input, "# flamekeep 1\n# end\n").unwrap();
    check_error(&server, &format!("upload {}", input.display()), "nothing was stored");
}

#[test]
fn nothing_to_show_is_an_error_but_an_empty_list_or_a_waiting_gate_is_not() {
    let server = with_checkout();
    for command in ["top", "stat", "annotate parse"] {
        check_error(&server, &format!("{command} -s checkout --to now-1d"), "no data in this range");
    }
    check_error(&server, "top --to now-1d", "no service has data");
    check_error(&server, "stat -s checkout", "carry no counters");
    check_error(&server, "annotate -s checkout pars", "No stack of this selection ends in");
    let as_json = run(&server, "top -s checkout --to now-1d --json");
    assert_eq!(as_json.status.code(), Some(1));
    assert!(serde_json::from_slice::<Value>(&as_json.stdout).unwrap()["nearest"].is_object());

    for command in ["captures", "deployments --to now-1d", "symbols missing", "compare --target-version 3"] {
        assert!(run(&server, &format!("{command} -s checkout")).status.success(), "{command}");
    }
    for flags in ["--target-version 3", "--to now-1d", "--base zone=\"a\" --target zone=\"b\""] {
        let gate = run(&server, &format!("compare -s checkout --fail-above 5 {flags}"));
        assert_eq!(gate.status.code(), Some(4), "{flags}: {gate:?}");
    }
}

#[test]
fn a_service_that_is_in_no_list_is_still_known() {
    let server = with_checkout();
    let start = now() - 60;
    let (from, to) = (1000 * start, 1000 * start + 10_000);
    let section = format!("# profile [host]\n# type nanoseconds cpu\n# window {from} {to}\n# label host=a\n");
    server.upload(&[], format!("# flamekeep 1\n{section}# counter task-clock=5000000000\n# end\n")).json();
    assert!(String::from_utf8_lossy(&run(&server, "stat -s [host]").stdout).contains("task-clock"));
    check_error(&server, "compare -s [host] -t cpuu --fail-above 5", r#"no type "cpuu"; it has cpu"#);
    check_error(&server, "top -s checkout@capture-000000000000", r#"did you mean "checkout"?"#);
}

#[test]
fn versions_are_in_the_order_of_their_first_profiles_however_close() {
    let server = Server::start();
    let start = now() / 600 * 600 - 3600;
    // They overlap. Neither their names nor their uploads are in order, and the last two share a second.
    for (version, second) in [("b", 1), ("d", 0), ("c", 2), ("a", 2)] {
        let (label, from, to) = (format!("version={version}"), start + second, start + 60);
        let (from, to) = (from.to_string(), to.to_string());
        let query = [("service", "shop"), ("rate", "100"), ("label", &label), ("from", &from), ("to", &to)];
        server.upload(&query, STACKS).json();
    }
    let list = server.get("deployments", &[("service", "shop")]).json();
    let newest_first =
        list["deployments"].as_array().unwrap().iter().map(|it| it["version"].as_str().unwrap());
    assert_eq!(Vec::from_iter(newest_first), ["a", "c", "b", "d"]);
    let latest = server.get("compare", &[("service", "shop")]).json();
    assert_eq!([&latest["base"]["version"], &latest["target"]["version"]], ["c", "a"]);
}
