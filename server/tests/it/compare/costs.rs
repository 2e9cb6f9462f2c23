//! A cost review: packages, the order by total, money, and tables as CSV.

use serde_json::{Value, json};

use super::{Uploader, assert_near};
use crate::support::server::{Query, Server, flamekeep, now};

/// Two services that each use one core for a minute. Gives that minute.
fn upload_services(server: &Server) -> [String; 2] {
    let range = [0, 60].map(|second| (now() / 600 * 600 - 1200 + second).to_string());
    for (service, stacks) in [
        (
            "shop",
            "main.serve;encoding/json.Unmarshal;encoding/json.(*decodeState).object 1800\n\
             main.serve;encoding/json.Marshal;reflect.Value.Field;encoding/json.typeFields 1200\n\
             main.serve;encoding/json.Marshal;reflect.Value.Field 600\n\
             main.serve;=cmd|' /C calc'!A0, \"x\" 2400",
        ),
        ("mail", "main.run;encoding/json.Marshal 1200\nmain.run;get (django/db/query.py:7) 4800"),
    ] {
        server
            .upload(&[("service", service), ("rate", "100"), ("from", &range[0]), ("to", &range[1])], stacks)
            .json();
    }
    range
}

/// Each as its name, and its self and total in hundredths of a core.
fn rows(answer: &Value) -> Vec<String> {
    let cores = |cost: &Value| (100.0 * cost.as_f64().unwrap()).round();
    let row = |it: &Value| {
        format!("{} {} {}", it["name"].as_str().unwrap(), cores(&it["self_cost"]), cores(&it["total_cost"]))
    };
    answer["functions"].as_array().unwrap().iter().map(row).collect()
}

fn printed(server: &Server, arguments: &[&str]) -> String {
    let output = flamekeep().args(arguments).args(["--server", &server.url]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn records(text: &str) -> Vec<Vec<String>> {
    let records = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
    records.map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

#[test]
fn packages_add_up_in_a_service_and_over_the_fleet() {
    let server = Server::start();
    let [from, to] = upload_services(&server);
    let query = [("from", &*from), ("to", &*to), ("group", "package")];
    let get = |route, more: Query| server.get(route, &[&query, more].concat()).json();

    let shop = get("top", &[("service", "shop")]);
    assert_eq!(rows(&shop), ["encoding/json 50 60", "[no package] 40 40", "reflect 10 30", "main 0 100"]);
    assert_eq!(
        server.folded(&[&query[..], &[("service", "mail")]].concat()),
        "main;django 48000000000, main;encoding/json 12000000000"
    );
    assert_eq!(rows(&get("fleet/top", &[("limit", "2")])), ["django 80 80", "encoding/json 70 80"]);

    let by_total = get("fleet/top", &[("order", "total"), ("limit", "2")]);
    assert_eq!(rows(&by_total), ["main 0 200", "django 80 80"]);
    assert_near(&by_total["functions"][0]["total_percent"], 100.0);
    let functions = server.get("top", &[query[0], query[1], ("service", "mail")]).json();
    assert_eq!(functions["functions"][0]["package"], "django");
}

#[test]
fn a_function_with_only_a_file_is_in_that_files_package() {
    let server = Server::start();
    let frame =
        |package: &str| json!({"name": "save", "file": format!("/venv/site-packages/{package}/base.py")});
    let file = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [frame("django"), frame("PIL")]},
        "profiles": [{"type": "sampled", "name": "", "unit": "seconds", "startValue": 0, "endValue": 3,
                      "samples": [[0], [0, 1]], "weights": [2, 1]}],
    });
    server.upload(&[("service", "shop"), ("type", "cpu")], file.to_string()).json();
    for (route, query) in [("top", &[("service", "shop")][..]), ("fleet/top", &[])] {
        let top = server.get(route, &[query, &[("group", "package")]].concat()).json();
        let [first, second] = [0, 1].map(|row| &top["functions"][row]);
        assert_eq!((&first["name"], &second["name"]), (&json!("django"), &json!("PIL")), "{route}");
        assert_eq!((&first["self"], &first["total"]), (&json!(2_000_000_000_u64), &json!(3_000_000_000_u64)));
    }
}

#[test]
fn cores_are_money_too_once_they_have_a_price() {
    let server = Server::start_with(&["--core-price", "€0.05/hour"]);
    let plain = Server::beside(server.database.as_ref().unwrap());
    assert_eq!(server.get("price", &[]).json(), json!({"core": {"per_month": 36.5, "currency": "€"}}));
    let [from, to] = upload_services(&server);
    let first_row = |server: &Server, more: &[&str]| {
        let text =
            printed(server, &[&["top", "--group", "package", "--from", &from, "--to", &to], more].concat());
        Vec::from_iter(text.lines().nth(3).unwrap().split_whitespace()).join(" ")
    };
    assert!(
        first_row(&plain, &["-s", "shop"]).starts_with("30 s 50.0% 0.500 36 s 60.0% 0.600 encoding/json")
    );
    assert!(
        first_row(&server, &["-s", "shop"]).starts_with("30 s 50.0% 0.500 €18.25 36 s 60.0% 0.600 €21.90")
    );
    assert!(first_row(&server, &["--order", "total"]).starts_with("0 0.0% €0.00 2.00 100.0% €73.00"));

    server.upload(&[("service", "shop"), ("type", "alloc_space"), ("unit", "bytes")], "main 4096").json();
    for arguments in [&["top", "-t", "alloc_space"][..], &["top", "-t", "alloc_space", "--csv"]] {
        assert!(!printed(&server, arguments).contains('€'));
    }
    Uploader::new(&server).canary("cart");
    assert!(printed(&server, &["compare", "-s", "cart"]).contains("€14.60"));
    assert!(printed(&server, &["deployments", "-s", "cart"]).contains("€87.60"));
}

#[test]
fn a_table_is_the_same_csv_from_the_server_and_the_command_line() {
    let server = Server::start_with(&["--core-price", "30/month"]);
    let [from, to] = upload_services(&server);
    let reply = server.get("top", &[("service", "shop"), ("from", &from), ("to", &to), ("format", "csv")]);
    assert_eq!(reply.headers["content-type"], "text/csv; charset=utf-8");
    assert_eq!(printed(&server, &["top", "-s", "shop", "--from", &from, "--to", &to, "--csv"]), reply.text());
    let table = records(&reply.text());
    let cell = |heading: &str| &*table[1][table[0].iter().position(|it| it == heading).expect(heading)];
    assert_eq!(
        ["name", "self", "unit", "rate_unit", "self_cost_per_month", "currency"].map(cell),
        ["'=cmd|' /C calc'!A0, \"x\"", "24000000000", "nanoseconds", "cores", "12.0000", "$"]
    );

    let steps = [("service", "shop"), ("from", &*from), ("to", &*to), ("step", "60"), ("format", "csv")];
    let timeline = records(&server.get("timeline", &steps).text());
    assert_eq!(timeline[1][0], flamekeep::clock::rfc3339(from.parse().unwrap()));
    assert_eq!((timeline.len(), &*timeline[1][3]), (2, "60000000000"));

    Uploader::new(&server).canary("cart");
    for (command, first) in [
        ("services", "cart"),
        ("status", ""),
        ("deployments -s cart", "1.10"),
        ("compare -s cart", "fn3"),
        ("top --from now-1d", "fn1"),
        ("top -s cart --by version --from now-1d", "version"),
    ] {
        let table =
            records(&printed(&server, &[&Vec::from_iter(command.split(' '))[..], &["--csv"]].concat()));
        assert!(table[1][0].starts_with(first), "{command}: {table:?}");
    }
    assert_eq!(records(&printed(&server, &["token", "list", "--csv"]))[0][0], "grant_name");
    let refusal = server.get("status", &[("format", "csv"), ("table", "tiers")]).refusal(400);
    assert_eq!(refusal, "`table` is one of: services, retention");
    server.get("top", &[("format", "csv")]).refusal(400);
}

#[test]
fn a_sum_past_64_bits_is_exact_in_csv() {
    let server = Server::start();
    for _ in 0..3 {
        server
            .upload(
                &[("service", "shop"), ("type", "waste"), ("unit", "count")],
                format!("main {}", i64::MAX),
            )
            .json();
    }
    let table =
        records(&server.get("top", &[("service", "shop"), ("type", "waste"), ("format", "csv")]).text());
    assert_eq!(table[1][3], (3 * i64::MAX as u128).to_string());
}
