//! Counters from an upload to the answers that show them.

use flamekeep::clock::{Clock, DAY, TimeRange};
use flamekeep::query::Selection;
use flamekeep::store::{Entry, StoreOptions};
use flamekeep_profile::counters::{Counter, Counters, Reading};
use serde_json::{Value, json};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Server, flamekeep, now};
use crate::support::store::{Node, entry, stacks};

/// A profile of ten seconds, of which `headers` say more.
fn section(start: i64, host: &str, version: &str, headers: &str) -> String {
    let (from, to) = (start * 1000, start * 1000 + 10_000);
    let headers: String = headers.split(", ").map(|header| format!("# {header}\n")).collect();
    format!(
        "# profile shop\n# window {from} {to}\n# label host={host}\n# label version={version}\n{headers}main 1 500\n"
    )
}

const VIRTUAL: &str =
    "type nanoseconds cpu, counter task-clock=15000000000, counter page-faults=0, counter from-the-future=1";
const METAL: &str = "type count cycles, quality charged_ns=5000000000, counter task-clock=5000000000, \
    counter page-faults=4000, counter cycles=15000000000, counter instructions=30000000000 estimated, counter r1a8=9";

fn upload(server: &Server, sections: &[String]) {
    server.upload(&[], format!("# flamekeep 1\n{}# end\n", sections.concat())).json();
}

fn reading<'a>(answer: &'a Value, name: &str) -> &'a Value {
    answer["readings"].as_array().unwrap().iter().find(|it| it["name"] == name).expect(name)
}

fn printed(server: &Server, arguments: &str) -> String {
    let output =
        flamekeep().env("FLAMEKEEP_SERVER", &server.url).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let lines = String::from_utf8(output.stdout).unwrap();
    lines.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n").collect()
}

#[test]
fn a_mixed_fleet_counts_once_and_says_what_it_lacks() {
    let server = Server::start();
    let start = now() / 10 * 10 - 60;
    upload(&server, &[section(start, "vm", "1", VIRTUAL), section(start, "metal", "1", METAL)]);
    upload(&server, &[section(start + 20, "vm", "1", VIRTUAL)]);
    let (from, to) = (start.to_string(), (start + 10).to_string());
    let first = [("service", "shop"), ("from", &from), ("to", &to)];

    let both = server.get("counters", &first).json();
    let expected = json!({
        "task-clock": 20_000_000_000_u64, "page-faults": 4000, "cycles": 15_000_000_000_u64,
        "instructions": 30_000_000_000_u64, "r1a8": 9, "context-switches": null, "cpu-migrations": null,
        "branches": null, "branch-misses": null, "cache-references": null, "cache-misses": null,
    });
    assert_eq!((&both["counters"], &both["warnings"]), (&expected, &json!([])));
    let figures = |name| ["rate", "share", "estimated"].map(|field| reading(&both, name)[field].clone());
    assert_eq!(figures("task-clock"), [json!(2.0), json!(1.0), json!(false)]);
    assert_eq!(figures("cycles"), [json!(3.0), json!(0.25), json!(false)]);
    assert_eq!(figures("instructions"), [json!(2.0), json!(0.25), json!(true)]);

    let of_cycles = server.get("counters", &[&first[..], &[("type", "cycles")]].concat()).json();
    assert_eq!(of_cycles["counters"]["task-clock"], 5_000_000_000_u64);
    let of_vm = server.get("counters", &[&first[..], &[("match", r#"host="vm""#)]].concat()).json();
    assert_eq!([&of_vm["counters"]["page-faults"], &of_vm["counters"]["cycles"]], [&json!(0), &Value::Null]);

    let to = (start + 30).to_string();
    let over_time =
        server.get("counters", &[("service", "shop"), ("from", &from), ("to", &to), ("step", "10")]).json();
    assert_eq!(over_time["series"][0]["rates"], json!([2.0, null, 1.5]));
    assert_eq!(
        over_time["series"][2],
        json!({"name": "cycles", "values": [15_000_000_000_u64, null, null], "rates": [3.0, null, null]})
    );
    assert_eq!(over_time["elapsed_seconds"], 20.0, "a pause does not dilute the rates");

    let text = printed(&server, "stat -s shop --step 10");
    for line in [
        "35 s task-clock 1.750 CPUs utilized\n",
        "30,000,000,000 instructions 2.000 per cycle estimated; covers 14.2% of the CPU time\n",
        "not supported branches\n",
        "Z 15 s task-clock 1.500 CPUs utilized\n",
    ] {
        assert!(text.contains(line), "{line} in {text}");
    }
}

#[test]
fn the_step_has_no_say_in_the_rates() {
    let server = Server::start();
    let start = now() / 600 * 600 - 1200;
    for time in [start, start + 200] {
        upload(&server, &["a", "b", "c"].map(|host| section(time, host, "1", VIRTUAL)));
    }
    for step in ["", "10", "70", "10m", "1h", "1d"] {
        let answer = server.get("counters", &[("service", "shop"), ("step", step)]).json();
        assert_eq!(
            (&answer["elapsed_seconds"], &reading(&answer, "task-clock")["rate"]),
            (&json!(20.0), &json!(4.5))
        );
        let rates = answer["series"][0]["rates"].as_array().unwrap();
        assert!(rates.iter().all(|rate| rate.is_null() || rate == 4.5), "{step}: {rates:?}");
    }
    assert!(server.get("counters", &[("service", "shop"), ("step", "soon")]).refusal(400).contains("`step`"));
}

#[test]
fn the_statement_sets_an_events_samples_against_its_exact_count() {
    let server = Server::start();
    let faults =
        |host, counters: &str| section(now() - 60, host, "1", &format!("type count page-faults{counters}"));
    let sections = [
        faults("exact", ", counter task-clock=9, counter page-faults=2000"),
        faults("estimated", ", counter task-clock=9, counter page-faults=0 estimated"),
        faults("other", ", counter task-clock=9"),
        faults("none", ""),
    ];
    upload(&server, &sections);
    let statement = |hosts: &str| {
        let query = [("service", "shop"), ("type", "page-faults"), ("match", &format!("host=~{hosts:?}"))];
        server.get("flamegraph", &query).json()["quality"]["statement"].clone()
    };
    assert_eq!(
        statement("exact"),
        "1 sample in 1 profile from 1 host; 25.0% of the 2000 page-faults that were counted"
    );
    for hosts in ["exact|estimated", "exact|other", "exact|none"] {
        assert_eq!(statement(hosts), "2 samples in 2 profiles from 2 hosts");
    }
}

#[test]
fn compare_sets_the_counters_side_by_side() {
    let server = Server::start();
    let start = now() / 10 * 10 - 60;
    upload(&server, &[section(start, "a", "1", VIRTUAL), section(start + 10, "a", "2", METAL)]);
    let answer = server.get("compare", &[("service", "shop")]).json();
    assert_eq!(["base", "target"].map(|side| answer[side]["counters"]["page-faults"].clone()), [0, 4000]);
    let text = printed(&server, "compare -s shop");
    assert!(text.contains("task-clock 15 s 5 s 1.500 CPUs utilized 0.500 CPUs utilized -67%\n"), "{text}");
    assert!(
        text.contains("cycles not supported 15,000,000,000 3.000 GHz\n") && !text.contains("branches"),
        "{text}"
    );
}

#[test]
fn a_canarys_counters_compare_with_those_of_one_host() {
    let server = Server::start();
    let start = now() / 10 * 10 - 60;
    let hosts = [("a", "1"), ("b", "1"), ("c", "1"), ("d", "1"), ("e", "2")];
    upload(&server, &hosts.map(|(host, version)| section(start, host, version, VIRTUAL)));
    let text = printed(&server, "compare -s shop --base-version 1 --target-version 2");
    assert!(text.contains("1.500 CPUs utilized 1.500 CPUs utilized +0.0%\n"), "{text}");
}

#[test]
fn profiles_without_counters_and_bad_counters_are_named() {
    let server = Server::start();
    let start = now() - 60;
    upload(&server, &[section(start, "a", "1", "type nanoseconds cpu")]);
    let none = server.get("counters", &[("service", "shop")]).json();
    assert_eq!((&none["counters"]["task-clock"], &none["readings"]), (&Value::Null, &json!([])));
    assert!(none["warnings"][0].as_str().unwrap().contains("carry no counters"));
    upload(&server, &[section(start, "b", "1", VIRTUAL)]);
    let some = server.get("counters", &[("service", "shop")]).json();
    assert!(some["warnings"][0].as_str().unwrap().contains("only 1 of the 2 profiles"));

    let many = Vec::from_iter((0..33).map(|code| format!("counter r{code}=1"))).join(", ");
    for (headers, cause) in [
        ("counter cycles=-1", "line 6: the counter's value \"-1\""),
        ("counter cycles=18446744073709551616", "not a whole number in range"),
        (&many, "at most 32 counters"),
    ] {
        let body = format!("# flamekeep 1\n{}# end\n", section(start, "a", "1", headers));
        let message = server.upload(&[], body).refusal(400);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn counters_stay_exact_through_every_rollup() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let profile = |index: u64| {
        let cycles = index
            .is_multiple_of(4)
            .then_some((Counter::CYCLES, Reading { value: u64::MAX, is_estimated: true }));
        let host = format!("h{}", index % 4);
        Entry {
            counters: Counters::of([(Counter::TASK_CLOCK, Reading::exact(1000))].into_iter().chain(cycles)),
            ..entry(clock.now() - 700 * index as i64, &[("host", &host)], &stacks(&[("main", 1)]))
        }
    };
    node.write("shop", (0..40).map(profile).collect());
    for seconds in [60, 3 * DAY, 100 * DAY, 0] {
        for (matchers, task_clock, share) in [("", 40_000, 0.25), (r#"host=~"h0|h1""#, 20_000, 0.5)] {
            let (service, type_name, matchers) = ("shop".into(), "cpu".into(), matchers.parse().unwrap());
            let selection = Selection { service, type_name, matchers, range: TimeRange::EVER, spans: None };
            let report = RUNTIME.block_on(node.engine.counters(&selection, None)).unwrap().report;
            let cycles = report.readings.iter().find(|reading| reading.name == "cycles").unwrap();
            assert_eq!(report.counters["task-clock"], Some(task_clock));
            assert_eq!(
                (cycles.value, cycles.share, cycles.estimated),
                (Some(10 * u128::from(u64::MAX)), share, true)
            );
        }
        node.pass(seconds);
    }
}
