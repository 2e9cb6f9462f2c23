use serde_json::json;

use super::{Uploader, assert_near};
use crate::support::server::{Server, eventually};

#[test]
fn the_fleet_ranks_services_and_the_functions_that_they_share() {
    let server = Server::start();
    assert_eq!(server.get("fleet", &[]).json()["services"], json!([]));
    let uploader = Uploader::new(&server);
    uploader.canary("shop");
    uploader.deploy("search", "7", 0..1, 0..12, 21.0);
    let [from, to] = [0, 24].map(|minute| uploader.time(minute).to_string());
    let range = [("from", &*from), ("to", &*to)];

    let verdict = || server.get("fleet", &range).json()["services"][0]["comparison"]["verdict"].clone();
    eventually("the deployment is judged", || verdict() == "regressed");
    let fleet = server.get("fleet", &range).json();
    let [shop, search] = &fleet["services"].as_array().unwrap()[..] else { panic!("{fleet}") };
    assert_eq!(
        (&shop["name"], &shop["hosts"], &shop["version"]),
        (&json!("shop"), &json!(4), &json!("1.10"))
    );
    assert_eq!((&shop["comparison"]["verdict"], &search["comparison"]), (&json!("regressed"), &json!(null)));
    // Both ran for half of the range.
    assert_near(&search["cost"], 3.0 / 2.0);
    assert_near(&fleet["cost"], (3.0 + 4.0 + 0.4 * 8.0 / 12.0) / 2.0);
    assert_near(&shop["sparkline"][0], 4.0);
    assert_near(&shop["sparkline"][23], 4.4);
    assert_eq!(shop["sparkline"][24], 0.0);

    let closer = [("from", &*from), ("to", &uploader.time(4).to_string())];
    let steps = server.get("fleet", &closer).json();
    assert!(steps["step_seconds"].as_i64().unwrap() < 60, "each profile spans several steps");
    steps["services"][0]["sparkline"].as_array().unwrap().iter().for_each(|cores| assert_near(cores, 4.0));

    let top = server.get("fleet/top", &range).json();
    assert_eq!(top["seconds"], 24 * 60);
    let function = &top["functions"][0];
    assert_eq!((&function["name"], &function["service_count"]), (&json!("fn3"), &json!(2)));
    assert_eq!(function["services"][0]["name"], "search");
    assert_near(&function["services"][0]["self_cost"], 2.1 / 2.0);
    assert_near(&function["self_cost"], (2.1 + 0.4 + 0.4 * 8.0 / 12.0) / 2.0);

    let one_host = server.get("fleet", &[&range[..], &[("match", r#"host="web-3""#)]].concat()).json();
    assert_eq!(one_host["services"].as_array().unwrap().len(), 1);
}

#[test]
fn a_library_adds_up_over_services() {
    let server = Server::start();
    let sample = |binary: &str, leaf: &str| {
        format!(
            "{binary} 100 12.000000:       1000 cpu-clock:\n\t10 {leaf} (/lib/libz.so.1)\n\t20 main (/bin/{binary})\n\n"
        )
    };
    server.upload(&[("service", "a")], sample("a", "inflate")).json();
    server.upload(&[("service", "b")], sample("b", "deflate")).json();
    let top = server.get("fleet/top", &[("group", "module")]).json();
    let library = &top["functions"][0];
    assert_eq!(
        (&library["name"], &library["self"], &library["service_count"]),
        (&json!("libz.so.1"), &json!(2000), &json!(2))
    );
}

#[test]
fn a_name_counts_once_for_a_stack_and_lists_its_ten_costliest_services() {
    let server = Server::start();
    for number in 1..=12 {
        // The costlier a service is in all, the less it spends in `read`.
        let sample = |period: u32, frames: &str| format!("app 1 12.000000: {period} cpu-clock:\n{frames}\n");
        let nested = sample(number, "\t10 read (/lib/libc.so.6)\n\t20 read (/bin/app)\n");
        server
            .upload(
                &[("service", &format!("s{number}"))],
                nested + &sample(100 - 2 * number, "\t30 main (/bin/app)\n"),
            )
            .json();
    }
    let read = &server.get("fleet/top", &[]).json()["functions"][1];
    assert_eq!(
        (&read["name"], &read["module"], &read["service_count"]),
        (&json!("read"), &json!(""), &json!(12))
    );
    assert_eq!((&read["self"], &read["total"]), (&json!(78), &json!(78)));
    let listed = Vec::from_iter(read["services"].as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(listed, Vec::from_iter((3..=12).rev().map(|number| json!(format!("s{number}")))));
}

#[test]
fn a_file_of_no_duration_counts_at_once_and_another_unit_is_told() {
    let server = Server::start();
    server.upload(&[("service", "shop"), ("type", "cpu"), ("rate", "100")], "main 1000").json();
    assert_near(&server.get("fleet", &[]).json()["cost"], 10.0 / 3600.0);
    assert_near(&server.get("fleet/top", &[]).json()["functions"][0]["self_cost"], 10.0 / 3600.0);

    for (service, unit) in [("cart", "bytes"), ("shop", "count")] {
        server.upload(&[("service", service), ("type", "waste"), ("unit", unit)], "main 1").json();
    }
    let warnings = &server.get("fleet", &[("type", "waste")]).json()["warnings"];
    assert_eq!(warnings, &json!(["\"shop\" is left out: it has this type in count"]));
}
