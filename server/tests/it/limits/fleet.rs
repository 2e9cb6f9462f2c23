//! The caps on services and on collectors.

use flamekeep::clock::{Clock, HOUR};
use flamekeep::store::{CollectorReport, StoreOptions};
use serde_json::{Value, json};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Server, flamekeep, now};
use crate::support::store::{Node, entry, stacks};

fn window(host: &str, services: &[&str]) -> String {
    let start = (now() - 60) * 1000;
    let profile = |service: &&str| {
        format!(
            "# profile {service}\n# type nanoseconds cpu\n# window {start} {}\nmain 1 7\n",
            start + 10_000
        )
    };
    format!(
        "# flamekeep 1\n# collector host={host}\n{}# end\n",
        services.iter().map(profile).collect::<String>()
    )
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_service_past_the_cap_is_refused_and_the_others_of_its_upload_are_stored() {
    let server = Server::start_with(&["--max-services", "2"]);
    let upload = |service| server.upload(&[("service", service), ("type", "cpu")], "main 1");
    upload("shop").json();
    upload("cart").json();
    let refusal = upload("mail").refusal(422);
    for words in ["\"mail\"", "limit of 2 services", "--max-services", "delete-service"] {
        assert!(refusal.contains(words), "{refusal}");
    }

    let reply = server.upload(&[], window("web", &["cart", "mail", "shop"])).json();
    assert_eq!((&reply["warnings"], &reply["profiles"][0]["weight"]), (&json!([refusal]), &json!(14)));
    assert_eq!(["cart", "shop"].map(|service| server.folded(&[("service", service)])), ["main 8"; 2]);
    let troubles = server.get("collectors", &[]).json()["collectors"][0]["troubles"].to_string();
    assert!(troubles.contains("--max-services"), "{troubles}");
    assert_eq!(column(&server.get("services", &[]).json()["services"], "name"), json!(["cart", "shop"]));
    assert_eq!(server.metric("flamekeep_refused_services_total"), 2.0);

    let deleted =
        flamekeep().args(["delete-service", "cart", "--yes", "--server", &server.url]).output().unwrap();
    assert!(deleted.status.success(), "{deleted:?}");
    upload("mail").json();
}

#[test]
fn one_upload_cannot_pass_the_cap_on_services() {
    let server = Server::start_with(&["--max-services", "5"]);
    let names = Vec::from_iter((0..40).map(|number| format!("job{number}")));
    let reply = server.upload(&[], window("web", &Vec::from_iter(names.iter().map(String::as_str)))).json();
    assert_eq!(reply["profiles"][0]["weight"], 5 * 7);
    assert_eq!(server.database.as_ref().unwrap().count("services"), 5);
}

#[test]
fn hosts_and_captures_are_no_part_of_the_cap_on_services() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions { max_services: 2, ..Default::default() });
    let is_taken = |service| {
        let entries = vec![entry(clock.now(), &[], &stacks(&[("main", 1)]))];
        RUNTIME.block_on(async { node.store.write(service, entries, None).await }).is_ok()
    };
    let services = ["a@capture-0123456789ab", "[host]", "a", "a@capture-b", "c", "a@capture-ba9876543210"];
    assert_eq!(services.map(is_taken), [true, true, true, true, false, true]);
}

#[test]
fn a_collector_past_the_cap_is_not_listed_and_its_profiles_are_stored() {
    let database = Database::for_store();
    let start = || Server::start_on(&database, &["--max-collectors", "2"]);
    let warnings =
        |server: &Server, host| server.upload(&[], window(host, &["shop"])).json()["warnings"].to_string();
    let server = start();
    assert_eq!(["a", "b"].map(|host| warnings(&server, host)), ["[]"; 2]);
    drop(server);
    let server = start();
    let refusal = warnings(&server, "c");
    assert!(refusal.contains("limit of 2 collectors") && refusal.contains("--max-collectors"), "{refusal}");
    assert_eq!(warnings(&server, "a"), "[]");
    assert_eq!(column(&server.get("collectors", &[]).json()["collectors"], "host"), json!(["a", "b"]));
    assert_eq!(server.folded(&[("service", "shop")]), "main 28");
    assert_eq!(server.metric("flamekeep_refused_collectors_total"), 1.0);
}

#[test]
fn a_collector_that_has_fallen_silent_makes_room() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions { max_collectors: 2, ..Default::default() });
    let is_listed = |host| node.store.heard_from(host, CollectorReport::default()).is_ok();
    assert_eq!(["a", "b", "c"].map(is_listed), [true, true, false]);
    clock.advance(HOUR / 2);
    assert!(is_listed("b"));
    clock.advance(HOUR / 2 + 1);
    RUNTIME.block_on(node.store.save_collectors()).unwrap();
    assert_eq!(["c", "d"].map(is_listed), [true, false]);
    RUNTIME.block_on(node.store.save_collectors()).unwrap();
    RUNTIME.block_on(node.store.keep_up()).unwrap();
    assert_eq!(database.sql("SELECT host FROM collectors ORDER BY host"), ["b", "c"]);
}
