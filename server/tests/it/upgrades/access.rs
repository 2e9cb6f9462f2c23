//! What 0.1.0 stored, as tokens that are limited to some services meet it.

use serde_json::{Value, json};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use super::{AS_OF, Fixture, NOW};
use crate::access::ADMIN;
use crate::support::database::Database;
use crate::support::server::{Query, Server};

const BUILD: &str = "9e86f7392c303f130eab30024ec9ebee8b8d7fbe";

/// `changes` are made before the upgrade.
fn upgraded(changes: &str) -> (Server, Database) {
    let database = Fixture::released()[0].load();
    database.sql(changes);
    (Server::start_on(&database, &[&AS_OF[..], &["--admin-token", ADMIN]].concat()), database)
}

fn old_token(name: &str, services: &str) -> String {
    format!(
        "INSERT INTO tokens VALUES (sha256('{name}'), '{name}', '{{ingest,read}}', '{{{services}}}', {NOW}, NULL);"
    )
}

fn ask(server: &Server, token: &str, route: &str, query: Query) -> Value {
    server
        .ask(token, "GET", &format!("/api/v1/{route}"), &[query, &[("from", "now-300d")]].concat(), "")
        .json()
}

/// Whether the build names the service's frames, and whether it shows its code.
fn sees(server: &Server, token: &str, service: &str) -> [bool; 2] {
    let annotation = ask(server, token, "annotate", &[("service", service), ("function", "price_cart")]);
    [annotation["self"]["weight"] != 0, annotation["instructions"] != json!([])]
}

/// A profile that has the build's id.
fn claim(server: &Server, token: &str, service: &str) {
    let annotation = ask(server, ADMIN, "annotate", &[("service", "shop"), ("function", "price_cart")]);
    let address = annotation["instructions"][0]["address"].as_str().unwrap().trim_start_matches("0x");
    let text = format!(
        "# flamekeep 1\n# profile {service}\n# type nanoseconds cpu\n# window {0}000 {0}999\n\
         shop`shop+0x{address}`u`o{address}`b{BUILD} 1 10\n# code {BUILD} skid shop`worker\n# at {address} 1 10\n# end\n",
        NOW - 60
    );
    server.ask(token, "POST", "/api/v1/profiles", &[], text).json();
}

#[test]
fn a_build_for_all_goes_on_serving_the_services_that_ran_it_and_no_others() {
    let (server, _database) = &upgraded("UPDATE builds SET only_for = '{}'");
    let [shop, wide] = ["shop", "wide"].map(|name| server.make_token(name, "admin", json!([name])));
    assert_eq!(sees(server, &shop, "shop"), [true; 2]);
    claim(server, &shop, "shop");
    claim(server, &wide, "wide");
    assert_eq!([sees(server, &shop, "shop"), sees(server, &wide, "wide")], [[true; 2], [false; 2]]);
    assert_eq!(sees(server, ADMIN, "wide"), [true; 2]);
}

#[test]
fn an_id_that_a_limited_token_may_have_sent_keeps_its_names_and_earns_no_code() {
    let (server, _database) = &upgraded(&(old_token("team", "shop") + "UPDATE builds SET only_for = '{}'"));
    assert_eq!(sees(server, "team", "shop"), [true, false]);
    claim(server, "team", "shop");
    assert_eq!(sees(server, "team", "shop"), [true, false]);
    claim(server, ADMIN, "shop");
    assert_eq!(sees(server, "team", "shop"), [true; 2]);
}

#[test]
fn a_key_that_a_limited_token_stored_holds_for_every_token() {
    // The rows that 0.1.0 writes for the key `k` on this request, from a token whose first service is `Cart`.
    let key = xxh3_128(b"k\0Cart");
    let request = xxh3_128_with_seed(b"main 5", xxh3_64(br#"[["service","wide"],["type","cpu"]]"#));
    let stream = xxh3_128(&[&key.to_be_bytes()[..], &request.to_be_bytes(), &NOW.to_be_bytes()].concat());
    let (server, _database) = &upgraded(&format!(
        r"{} UPDATE tokens SET revoked_at = {NOW} WHERE name = 'old';
          INSERT INTO upload_keys VALUES ('\x{key:032x}', '\x{request:032x}', {NOW});
          INSERT INTO receipts SELECT service_id, '\x{stream:032x}', '{{[0,1)}}', 2 * {NOW}::bigint FROM services WHERE name = 'wide'",
        old_token("old", "bank,Cart,wide"),
    ));
    let send = |token: &str, service: &str, body: &str| {
        let headers = [("authorization", &*format!("Bearer {token}")), ("idempotency-key", "k")];
        let query = [("service", service), ("type", "cpu")];
        server.request("POST", "/api/v1/profiles", &query, &headers, body.as_bytes()).status
    };
    let profiles = |service| {
        let to = (NOW + 600).to_string();
        ask(server, ADMIN, "top", &[("service", service), ("to", &to)])["quality"]["profiles"].clone()
    };
    for token in [ADMIN, &server.make_token("new", "ingest", json!(["wide"]))] {
        assert_eq!([send(token, "wide", "main 5"), send(token, "wide", "main 6")], [200, 409]);
    }
    assert_eq!(send(ADMIN, "bank", "main 5"), 200);
    // The fixture's own one, and the new one.
    assert_eq!([profiles("wide"), profiles("bank")], [1, 1]);
}
