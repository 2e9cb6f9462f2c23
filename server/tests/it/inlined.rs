//! `inlined=fold` in each route and command, through the real binary.

use serde_json::Value;

use crate::support::server::{Query, Server, flamekeep, now};

const SHOP: (&str, &str) = ("service", "shop");
const FOLD: (&str, &str) = ("inlined", "fold");

/// `round` is inlined into `price`, and called by `main`. The store sees its inlined frame first.
fn upload(version: &str, minutes_ago: i64, inlined_samples: u64) -> String {
    let (start, main) = ((now() / 60 - minutes_ago) * 60_000, "`web`t;shop`main`l3");
    let stacks = [
        (format!("{main};shop`price`l7;math`round`l2`i"), inlined_samples),
        (format!("{main};shop`price`l7;math`round`l2`i;`[gc]`m;libjvm.so`sweep"), 200),
        (format!("{main};shop`price`l8"), 400),
        (format!("{main};math`round`l2"), 800),
        (format!("{main};shop`draw"), 1600),
        (format!("{main};shop`parse"), 3200),
    ];
    let lines: String = stacks.map(|(stack, samples)| format!("{stack} {samples} {samples}\n")).concat();
    format!(
        "# flamekeep 1\n# profile shop\n# type nanoseconds cpu\n# window {start} {}\n# label version={version}\n{lines}# end\n",
        start + 60_000
    )
}

const FOLDED: &str = "web;main;draw 1600, web;main;parse 3200, web;main;price 500, web;main;price;[gc];sweep 200, web;main;round 800";

fn with_shop() -> Server {
    let server = Server::start();
    server.upload(&[], upload("1", 10, 100)).json();
    server
}

fn cost(top: &Value, name: &str) -> [u64; 2] {
    let row = top["functions"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    ["self", "total"].map(|field| row[field].as_u64().unwrap())
}

#[test]
fn a_function_keeps_only_its_real_calls_in_every_route() {
    let server = with_shop();
    assert_eq!(server.folded(&[SHOP, FOLD]), FOLDED);
    assert!(server.folded(&[SHOP, ("inlined", "show")]).contains("web;main;price;round 100"));
    assert_eq!(server.folded(&[SHOP, FOLD, ("function", "round"), ("invert", "true")]), "round;main;web 800");
    assert_eq!(
        server.folded(&[SHOP, FOLD, ("group", "module")]),
        "web;shop 5300, web;shop;[gc];libjvm.so 200, web;shop;math 800"
    );

    let get = |route, more: Query| server.get(route, &[&[SHOP], more].concat()).json();
    let costs = |more| ["round", "price"].map(|name| cost(&get("top", more), name));
    assert_eq!([costs(&[]), costs(&[FOLD])], [[[900, 1100], [400, 700]], [[800, 800], [500, 700]]]);
    assert_eq!(cost(&get("top", &[FOLD, ("group", "module")]), "math"), [800, 800]);
    assert_eq!(get("flamegraph", &[FOLD, ("search", "^round$")])["matched"]["weight"], 800);
    let over_time = |more: Query| -> u64 {
        let timeline = get("timeline", &[&[("function", "round")], more].concat());
        timeline["series"][0]["weights"].as_array().unwrap().iter().filter_map(Value::as_u64).sum()
    };
    assert_eq!([over_time(&[]), over_time(&[FOLD])], [1100, 800]);

    let pprof = server.get("flamegraph", &[SHOP, FOLD, ("format", "pprof")]).body;
    server.upload(&[("service", "copy")], pprof).json();
    assert_eq!(server.folded(&[("service", "copy")]), FOLDED);
    assert!(server.get("top", &[SHOP, ("inlined", "yes")]).refusal(400).contains("`show` or `fold`"));
}

#[test]
fn a_diff_marks_the_caller_of_an_inlined_function_that_changed() {
    let server = Server::start();
    for minute in 0..6 {
        server.upload(&[], upload("1", 20 - minute, 100)).json();
        server.upload(&[], upload("2", 10 - minute, 3000)).json();
    }
    let diff = server.get("diff", &[SHOP, FOLD]).json();
    let nodes = &diff["nodes"];
    let named = |name: &'static str| {
        let frames = nodes["frame"].as_array().unwrap().iter().enumerate();
        let found =
            frames.filter(|(_, frame)| diff["frames"][frame.as_u64().unwrap() as usize]["name"] == name);
        let figures =
            |node: usize| ["base_self", "target_self", "significant"].map(|it| nodes[it][node].to_string());
        Vec::from_iter(found.map(|(node, _)| figures(node).join(" ")))
    };
    assert_eq!(named("price"), ["3000 20400 true"]);
    assert_eq!(named("round"), ["4800 4800 false"]);
}

#[test]
fn commands_fold_with_a_server_and_without() {
    let (server, folder) = (with_shop(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("recording"), upload("1", 10, 100)).unwrap();
    let run = |words: &str| {
        let mut command = flamekeep();
        command.env("FLAMEKEEP_SERVER", &server.url).current_dir(&folder).args(words.split(' '));
        let output = command.args(["--inlined", "fold"]).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    for words in ["flamegraph -s shop", "fold --no-header recording"] {
        assert_eq!(Vec::from_iter(run(words).1.lines()).join(", "), FOLDED, "{words}");
    }
    assert_eq!(cost(&serde_json::from_str(&run("top -s shop --json").1).unwrap(), "round"), [800, 800]);
    assert_eq!(run("top").0, 2, "the fleet's figures cannot be folded");
    let svg = run("render recording").1;
    assert!(svg.matches("<title>round (").count() == 1 && svg.contains("<title>round (800 ns"), "{svg}");
}
