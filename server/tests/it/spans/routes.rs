use flamekeep_profile::formats::pprof::proto::{Function, Label, Line, Location, Profile, Sample, ValueType};
use flamekeep_profile::formats::pyroscope::querier::{
    SelectMergeSpanProfileRequest, SelectMergeStacktracesResponse,
};
use flamekeep_profile::formats::wire::Encoding;
use serde_json::{Value, json};

use crate::support::server::{Query, Server, flamekeep, now};

const CPU: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CART: &str = "00f067aa0ba902b7";
const PAY: &str = "f00000000000000b";
const LOOKUP: &str = "000000000000000c";

/// Of CPU time, with a sample for each stack.
fn pprof(start: i64, samples: &[(&str, i64, Query)]) -> Vec<u8> {
    let mut file =
        Profile { time_nanos: start * 1_000_000_000, duration_nanos: 60_000_000_000, ..Profile::default() };
    let mut strings: Vec<Vec<u8>> = vec![Vec::new()];
    let mut string = |text: &str| {
        strings.push(text.into());
        strings.len() as i64 - 1
    };
    file.sample_type.push(ValueType { r#type: string("cpu"), unit: string("nanoseconds") });
    for &(stack, weight, labels) in samples {
        let mut sample = Sample { value: vec![weight], ..Sample::default() };
        for name in stack.rsplit(';') {
            let id = file.location.len() as u64 + 1;
            file.function.push(Function { id, name: string(name), ..Function::default() });
            let line = vec![Line { function_id: id, ..Line::default() }];
            file.location.push(Location { id, line, ..Location::default() });
            sample.location_id.push(id);
        }
        let label = |&(name, value)| Label { key: string(name), str: string(value), ..Label::default() };
        sample.label = labels.iter().map(label).collect();
        file.sample.push(sample);
    }
    Encoding::Protobuf.encode(&Profile { string_table: strings, ..file })
}

/// Two minutes of `shop` from the time that it returns. `CART` has samples in both.
fn shop(flags: &[&str]) -> (Server, i64) {
    let (server, start) = (Server::start_with(flags), now() / 60 * 60 - 600);
    let cart: Query = &[("span_id", CART), ("trace_id", TRACE), ("endpoint", "/cart")];
    let first = pprof(
        start,
        &[
            ("main;parse", 10, cart),
            ("main;draw", 200, cart),
            ("main;parse", 40, &[("span_id", PAY), ("trace_id", TRACE), ("endpoint", "/pay")]),
            ("main;parse", 5, &[("profile_id", LOOKUP), ("endpoint", "/pay")]),
            ("main;gc", 1000, &[]),
        ],
    );
    // The first is sent again, as after a lost reply.
    for body in [&first, &first, &pprof(start + 60, &[("main;parse", 20, cart)])] {
        let query = [("name", "shop{host=web-1}"), ("format", "pprof"), ("spyName", "gospy")];
        let reply = server.request("POST", "/ingest", &query, &[], body);
        assert_eq!((reply.status, reply.text().as_str()), (200, ""));
    }
    (server, start)
}

fn of_shop<'a>(more: Query<'a>) -> Vec<(&'a str, &'a str)> {
    [&[("service", "shop")], more].concat()
}

fn rows(list: &Value, columns: &[&str]) -> Value {
    let row = |row: &Value| Value::from_iter(columns.iter().map(|column| row[column].clone()));
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_span_or_a_trace_narrows_each_query_and_makes_no_series() {
    let (server, start) = shop(&[]);
    let folded = |more: Query| server.folded(&of_shop(more));
    assert_eq!(folded(&[]), "main;draw 200, main;gc 1000, main;parse 75");
    assert_eq!(folded(&[("span", CART)]), "main;draw 200, main;parse 30");
    assert_eq!(folded(&[("span", "F067AA0BA902B7,c")]), "main;draw 200, main;parse 35");
    assert_eq!(folded(&[("trace", TRACE)]), "main;draw 200, main;parse 70");
    assert_eq!(folded(&[("trace", TRACE), ("match", r#"{endpoint="/pay",host="web-1"}"#)]), "main;parse 40");
    assert_eq!(folded(&[("trace", TRACE), ("span", LOOKUP)]), "main;parse 5");
    // The span's own second, long after the start of its profile.
    let (from, to) = ((start + 55).to_string(), (start + 56).to_string());
    assert_eq!(folded(&[("span", PAY), ("from", &from), ("to", &to)]), "main;parse 40");

    let get = |route: &str, more: Query| server.get(route, &of_shop(more));
    let top = get("top", &[("span", CART)]).json();
    assert_eq!(
        rows(&top["functions"], &["name", "total"]),
        json!([["draw", 200], ["parse", 30], ["main", 230]])
    );
    assert_eq!((&top["quality"]["profiles"], &top["rate"]), (&json!(2), &Value::Null));
    let timeline = get("timeline", &[("span", CART), ("function", "parse")]).json();
    let weights = timeline["series"][0]["weights"].as_array().unwrap().iter().filter(|&weight| weight != 0);
    assert_eq!(Vec::from_iter(weights), [10, 20]);
    assert_eq!(get("annotate", &[("span", PAY), ("function", "parse")]).json()["total"]["weight"], 40);
    assert_eq!(
        rows(&get("labels", &[]).json()["labels"], &["name"]),
        json!([["endpoint"], ["host"], ["pyroscope_spy"], ["source"]])
    );
    assert_eq!(get("labels", &[("span", PAY)]).json()["labels"][0]["values"], json!(["/pay"]));

    let absent = get("top", &[("span", "99")]).json();
    assert!(
        absent["warnings"][0].as_str().unwrap().contains("no sample in this range has that id"),
        "{absent}"
    );
    assert!(get("top", &[("span", TRACE)]).refusal(400).contains("1 to 16 hexadecimal digits"));
    for route in ["compare", "counters"] {
        assert!(get(route, &[("trace", TRACE)]).refusal(400).contains("cannot be narrowed"), "{route}");
    }
}

#[test]
fn a_collector_on_the_same_host_hides_no_span() {
    let (server, start) = shop(&[]);
    let window = format!("{} {}", start * 1000, (start + 120) * 1000);
    let upload = format!(
        "# flamekeep 1\n# profile shop\n# type nanoseconds cpu\n# window {window}\n# label host=web-1\n\
         # label source=collector\nnative 1 7\n# end\n"
    );
    server.upload(&[], upload).json();
    assert_eq!(server.folded(&of_shop(&[])), "native 7");
    assert_eq!(server.folded(&of_shop(&[("span", CART)])), "main;draw 200, main;parse 30");
}

#[test]
fn a_functions_costliest_spans_link_to_their_traces() {
    let (server, start) =
        shop(&["--trace-url", "https://traces.example/{trace}?at={span}&of={service}&from={from}"]);
    let list = server.get("spans", &of_shop(&[("function", "parse")])).json();
    let wanted = json!([
        [PAY, TRACE, 40, 40, start + 60],
        [CART, TRACE, 30, 230, start + 120],
        [LOOKUP, null, 5, 5, start + 60]
    ]);
    assert_eq!(rows(&list["spans"], &["span", "trace", "weight", "whole_weight", "to"]), wanted);
    assert_eq!(
        (&list["total"]["weight"], &list["spans"][0]["labels"]["endpoint"]),
        (&json!(275), &json!("/pay"))
    );
    let url = format!("https://traces.example/{TRACE}?at={PAY}&of=shop&from={start}000");
    assert_eq!([&list["spans"][0]["url"], &list["spans"][2]["url"]], [&json!(url), &Value::Null]);
    let of_trace = server.get("spans", &of_shop(&[("trace", TRACE)])).json();
    assert_eq!(rows(&of_trace["spans"], &["span", "weight"]), json!([[CART, 230], [PAY, 40]]));

    let refused = flamekeep().args(["serve", "--trace-url", "javascript:{trace}"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("holds {trace} or {span}"), "{refused:?}");
}

#[test]
fn grafanas_link_from_a_trace_finds_the_span() {
    let (server, start) = shop(&[]);
    let (start, end) = ((start + 25) * 1000, (start + 85) * 1000);
    let request = SelectMergeSpanProfileRequest {
        profile_type_id: CPU.into(),
        label_selector: r#"{service_name="shop"}"#.into(),
        span_selector: vec![CART.into()],
        start,
        end,
        ..Default::default()
    };
    let (path, headers) =
        ("/querier.v1.QuerierService/SelectMergeSpanProfile", [("content-type", "application/proto")]);
    let reply = server.request("POST", path, &[], &headers, &Encoding::Protobuf.encode(&request));
    let reply: SelectMergeStacktracesResponse =
        Encoding::Protobuf.decode(&reply.body, &Default::default()).unwrap();
    let graph = reply.flamegraph.unwrap();
    assert_eq!((graph.total, graph.names.join(" ").as_str()), (230, "total main draw parse"));

    let ask = |method: &str, selector: &str, id: &[&str]| {
        let body =
            json!({"profileTypeID": CPU, "labelSelector": "{}", "start": start, "end": end, selector: id});
        server.post_json(&format!("/querier.v1.QuerierService/{method}"), &[], &body)
    };
    assert_eq!(
        ask("SelectMergeStacktraces", "traceIdSelector", &[TRACE]).json()["flamegraph"]["total"],
        "270"
    );
    assert_eq!(
        ask("SelectMergeStacktraces", "spanSelector", &[PAY, LOOKUP]).json()["flamegraph"]["total"],
        "45"
    );
    assert_eq!(ask("SelectMergeProfile", "traceIdSelector", &["7"]).json()["sample"], Value::Null);
    assert_eq!(ask("SelectMergeSpanProfile", "spanSelector", &["7"]).json(), json!({}));
    for ids in [&[][..], &["cart"]] {
        assert_eq!(ask("SelectMergeSpanProfile", "spanSelector", ids).status, 400);
    }
}

#[test]
fn top_ranks_the_values_of_any_label() {
    let (server, start) = shop(&[]);
    let top = |more: Query| server.get("top/labels", &of_shop(more)).json();
    let values = |more: Query| rows(&top(more)["values"], &["value", "weight"]);
    assert_eq!(values(&[("by", "endpoint")]), json!([[null, 1000], ["/cart", 230], ["/pay", 45]]));
    assert_eq!(values(&[("by", "endpoint"), ("function", "parse")]), json!([["/pay", 45], ["/cart", 30]]));
    assert_eq!(values(&[("by", "host"), ("trace", TRACE)]), json!([["web-1", 270]]));
    assert_eq!(top(&[("by", "endpoint"), ("limit", "1")])["other_weight"], 275);
    assert_eq!(top(&[("by", "route")])["warnings"], json!([r#"none of this weight has the label "route""#]));

    for (host, second, bytes) in [("a", 0, 100), ("a", 10, 300), ("b", 0, 50), ("b", 10, 50)] {
        let query =
            [("name", &*format!("shop.inuse_space{{host={host}}}")), ("from", &(start + second).to_string())];
        assert_eq!(
            server.request("POST", "/ingest", &query, &[], format!("cache {bytes}").as_bytes()).status,
            200
        );
    }
    let (from, to) = (start.to_string(), (start + 20).to_string());
    let held = values(&[("by", "host"), ("type", "inuse_space"), ("from", &from), ("to", &to)]);
    assert_eq!(held, json!([["a", 200], ["b", 50]]));
}

#[test]
fn the_commands_take_spans_and_rank_by_label() {
    let (server, _) = shop(&[]);
    let run = |arguments: &str| {
        let output =
            flamekeep().env("FLAMEKEEP_SERVER", &server.url).args(arguments.split(' ')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), Vec::from_iter(text.split_whitespace()).join(" "))
    };
    for (arguments, succeeds, words) in [
        (&*format!("flamegraph -s shop --span {PAY}"), true, "main;parse 40"),
        (&format!("top -s shop --trace {TRACE}"), true, "200 ns 74.1% 200 ns 74.1% draw"),
        ("top -s shop --by endpoint", true, "230 ns 18.0%"),
        ("spans -s shop --function parse -n 1", true, &format!("{PAY} {TRACE}")),
        ("spans -s shop --function gc", false, "no span has a sample in gc"),
        ("flamegraph -s shop --span 99", false, "no sample in this range has that id"),
        ("top --span 99", false, "--service"),
    ] {
        let (has_succeeded, text) = run(arguments);
        assert!(has_succeeded == succeeds && text.contains(words), "{arguments}: {text}");
    }
}
