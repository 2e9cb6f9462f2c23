//! An `Idempotency-Key` goes with the services of its upload, whichever token sends it.

use serde_json::{Value, json};

use super::ADMIN;
use crate::support::server::{Reply, Server};

fn send(server: &Server, token: &str, service: &str, body: &str) -> Reply {
    let headers = [("authorization", &*format!("Bearer {token}")), ("idempotency-key", "build-7")];
    server.request(
        "POST",
        "/api/v1/profiles",
        &[("service", service), ("type", "cpu")],
        &headers,
        body.as_bytes(),
    )
}

fn total(server: &Server, service: &str) -> Value {
    server.ask(ADMIN, "GET", "/api/v1/top", &[("service", service)], "").json()["total"]["weight"].clone()
}

#[test]
fn a_repeat_counts_once_whatever_becomes_of_the_token() {
    let server = Server::guarded();
    let mut replies = Vec::new();
    for services in [json!(["shop"]), json!(["cart", "shop"]), json!(["bank", "shop"]), Value::Null] {
        let token = server.make_token("pipeline", "ingest", services);
        replies.push(send(&server, &token, "shop", "main 100").json());
        send(&server, &token, "shop", "main 7").refusal(409);
        assert_eq!(server.ask(ADMIN, "DELETE", "/api/v1/tokens", &[("name", "pipeline")], "").status, 204);
    }
    assert!(replies.iter().all(|reply| *reply == replies[0]), "{replies:?}");
    assert_eq!(total(&server, "shop"), 100);
}

#[test]
fn one_key_for_different_services_drops_no_upload() {
    let server = Server::guarded();
    // Their lists start with the same service.
    let [shop, bank] = ["shop", "bank"].map(|name| server.make_token(name, "ingest", json!(["auth", name])));
    send(&server, &shop, "bank", "main 1").refusal(403);
    let uploads = [(&*shop, "shop"), (&bank, "bank"), (ADMIN, "cart"), (ADMIN, "mail")];
    for (token, service) in [uploads, uploads].concat() {
        send(&server, token, service, "main 100").json();
    }
    assert_eq!(uploads.map(|(_, service)| total(&server, service)), [100; 4]);
}
