//! Making, keeping and revoking tokens.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{ADMIN, check_fails, command, printed};
use crate::support::database::Database;
use crate::support::server::Server;

/// What docs/security.md promises.
const REVOCATION: Duration = Duration::from_secs(1);

#[test]
fn the_first_token_closes_every_server_and_the_last_revocation_opens_none() {
    let database = Database::for_store();
    let [one, other] = [(); 2].map(|()| Server::start_on(&database, &[]));
    let run = |token: &str, arguments| {
        command(&[("FLAMEKEEP_SERVER", &one.url), ("FLAMEKEEP_TOKEN", token)], arguments)
    };
    assert_eq!([one.status_for("any"), other.status_for("any")], [200, 200]);
    check_fails(run("", "token create ci --scope ingest"), "must be able to make others");
    let admin = printed(run("", "token create admin --scope admin"));
    check_fails(run("", "token list"), "asks for a token");
    sleep(REVOCATION);
    assert_eq!(other.status_for("any"), 401);

    let team = printed(run(&admin, "token create team --scope read,ingest -s shop -s cart"));
    assert_eq!(other.ask(&team, "GET", "/api/v1/session", &[], "").json()["grant"]["name"], "team");
    check_fails(run(&admin, "token create team --scope read"), "already");
    check_fails(run(&admin, "token create a/b --scope read"), "a token's name is");
    check_fails(run(&team, "token list"), "lacks the scope `admin`");
    let list = printed(run(&admin, "token list"));
    assert!(list.contains("ingest, read") && list.ends_with("cart, shop") && !list.contains("fk_"), "{list}");

    printed(run(&admin, "token revoke team"));
    assert_eq!(one.status_for(&team), 401);
    sleep(REVOCATION);
    assert_eq!([other.status_for(&team), other.status_for(&admin)], [401, 200]);
    check_fails(run(&admin, "token revoke team"), "no token named");

    printed(run(&admin, "token revoke admin"));
    assert_eq!(Server::start_on(&database, &[]).get("services", &[]).status, 401);
    let rescue =
        printed(command(&[("FLAMEKEEP_DATABASE_URL", &database.url)], "token create admin --scope admin"));
    assert_eq!([one.status_for(&rescue), one.status_for(&admin)], [200, 401]);
}

#[test]
fn no_secret_is_stored_or_logged() {
    let (database, log) = (Database::for_store(), tempfile::NamedTempFile::new().unwrap());
    let mut serve = Server::command_on(&database, &["--admin-token", ADMIN]);
    let server = Server::launch(serve.env("FLAMEKEEP_LOG", "trace").stderr(log.reopen().unwrap()));
    let token = server.make_token("reader", "read", Value::Null);
    assert_eq!([server.status_for(&token), server.status_for("mistyped")], [200, 401]);
    let sign_in =
        server.request("POST", "/api/v1/session", &[], &[], json!({"token": token}).to_string().as_bytes());
    let cookie = sign_in.headers["set-cookie"].to_str().unwrap().split(['=', ';']).nth(1).unwrap();

    let stored =
        database.sql("SELECT tokens::text FROM tokens UNION ALL SELECT sessions::text FROM sessions");
    let (log, metrics) =
        (std::fs::read_to_string(log).unwrap(), server.ask(ADMIN, "GET", "/metrics", &[], "").text());
    assert!(stored.len() == 2 && log.contains("made the token reader"), "{stored:?} {log}");
    for secret in [ADMIN, &token[3..], cookie, "mistyped"] {
        assert!(![stored.concat(), log.clone(), metrics.clone()].concat().contains(secret), "{secret}");
    }
    assert_eq!(database.count(&format!("tokens WHERE secret_hash = sha256('{token}')")), 1);
}

#[test]
fn a_request_costs_no_look_at_the_tokens() {
    let server = Server::guarded();
    let (database, token) =
        (server.database.as_ref().unwrap(), server.make_token("ci", "ingest", Value::Null));
    database.sql(
        "CREATE SEQUENCE looks; ALTER TABLE tokens RENAME TO watched;
         CREATE VIEW tokens AS SELECT * FROM watched WHERE (SELECT nextval('looks')) > 0",
    );
    let started = Instant::now();
    for count in 0.. {
        server.ask(&token, "POST", "/api/v1/profiles", &[("service", "shop")], "main 1").json();
        if count >= 50 && started.elapsed() > 2 * REVOCATION {
            break;
        }
    }
    let seconds = started.elapsed().as_secs();
    let looks: u64 = database.sql("SELECT nextval('looks') - 1")[0].parse().unwrap();
    assert!((1..=seconds + 1).contains(&looks), "{looks} in {seconds} s");
}

#[test]
fn without_the_database_a_token_reaches_only_the_metrics() {
    let server = Server::guarded();
    let token = server.make_token("prometheus", "read", Value::Null);
    server.database.as_ref().unwrap().sql("DROP TABLE tokens");
    sleep(REVOCATION);
    assert_eq!(server.status_for(&token), 500);
    assert_eq!(
        [&token, "wrong"].map(|token| server.ask(token, "GET", "/metrics", &[], "").status),
        [200, 401]
    );
}

#[test]
fn a_grant_that_is_not_what_was_meant_makes_no_token() {
    let server = Server::guarded();
    for (grant, words) in [
        (json!({"name": "a", "scopes": ["read"], "service": ["shop"]}), "unknown field `service`"),
        (json!({"name": "a", "scopes": ["read"], "services": []}), "1 to 1000 services"),
        (json!({"name": "a", "scopes": ["read"], "services": ["\0"]}), "U+0000"),
        (json!({"name": "a", "scopes": []}), "needs a scope"),
        (json!({"name": "a", "scopes": ["write"]}), "unknown variant"),
        (json!({"name": "--admin-token", "scopes": ["read"]}), "name"),
    ] {
        let refusal = server.ask(ADMIN, "POST", "/api/v1/tokens", &[], grant.to_string()).refusal(400);
        assert!(refusal.contains(words), "{refusal}");
    }
    let serve =
        |flags: &str| command(&[], &format!("serve --listen 127.0.0.1:0 --database-url none {flags}"));
    check_fails(serve("--admin-token a --ingest-token a"), "must differ");
    check_fails(serve("--admin-token a --no-auth"), "one or the other");
    check_fails(serve("--public-url https://example.com/api"), "start of a route");
}
