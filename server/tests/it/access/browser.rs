//! Cookies, and what a browser sends for other sites. `web/tests/access.spec.ts` has a real one.

use serde_json::{Value, json};

use super::ADMIN;
use crate::support::server::{Query, Reply, Server};

const SESSION: &str = "/api/v1/session";

fn sign_in(server: &Server, token: &str, headers: Query) -> Reply {
    server.request("POST", SESSION, &[], headers, json!({"token": token}).to_string().as_bytes())
}

fn cookie(reply: &Reply) -> (&str, &str) {
    reply.headers["set-cookie"].to_str().unwrap().split_once("; ").unwrap()
}

#[test]
fn a_session_holds_on_every_server_until_it_or_its_token_ends() {
    let one = Server::guarded();
    let database = one.database.as_ref().unwrap();
    let other = Server::start_on(database, &["--admin-token", ADMIN]);
    let [reader, collector] = ["read", "ingest"].map(|scope| one.make_token(scope, scope, Value::Null));
    assert!(sign_in(&one, &collector, &[]).refusal(403).contains("lacks the scope `read`"));
    sign_in(&one, "wrong", &[]).refusal(401);
    sign_in(&one, &reader, &[("origin", "https://example.com")]).refusal(403);

    let proxied = [("origin", "https://example.com"), ("sec-fetch-site", "same-origin")];
    let replies = [sign_in(&one, &reader, &[]), sign_in(&one, &reader, &proxied), sign_in(&one, ADMIN, &[])];
    let [(plain, attributes), (secure, secure_attributes), (admin, _)] = replies.each_ref().map(cookie);
    assert_eq!(attributes, "Max-Age=604800; HttpOnly; SameSite=Strict");
    assert_eq!(secure_attributes, format!("{attributes}; Secure"));
    let status = |server: &Server, method, path, cookie: &str| {
        server.request(method, path, &[], &[("cookie", &format!("theme=dark; {cookie}"))], b"").status
    };
    assert_eq!(
        [status(&other, "GET", SESSION, plain), status(&other, "POST", "/api/v1/profiles", plain)],
        [200, 403]
    );
    // The same token's hash, with other random bytes.
    assert_eq!(status(&one, "GET", SESSION, &format!("{}AAAAAAAAAA", &plain[..plain.len() - 10])), 401);
    let from_sibling = [("cookie", admin), ("sec-fetch-site", "same-site")];
    one.request("DELETE", "/api/v1/services", &[("service", "shop")], &from_sibling, b"").refusal(403);

    assert_eq!(status(&other, "DELETE", SESSION, plain), 204);
    assert_eq!([plain, secure].map(|cookie| status(&one, "GET", SESSION, cookie)), [401, 200]);
    one.ask(ADMIN, "DELETE", "/api/v1/tokens", &[("name", "read")], "");
    assert_eq!([secure, admin].map(|cookie| status(&one, "GET", SESSION, cookie)), [401, 200]);
    database.sql("UPDATE sessions SET expires_at = expires_at - 604800");
    assert_eq!(status(&one, "GET", SESSION, admin), 401);
}

#[test]
fn an_open_server_answers_no_other_page() {
    let server = Server::start();
    let (site, link) = ("sec-fetch-site", ("sec-fetch-dest", "document"));
    let cases: [(Query, [u16; 2]); 14] = [
        (&[], [200, 200]),
        (&[("host", "localhost:4040"), ("origin", "http://localhost:4040")], [200, 200]),
        (&[("host", "[::1]:4040"), (site, "same-origin")], [200, 200]),
        (&[("origin", "http://ops.example:81"), ("x-forwarded-host", "ops.example:81")], [200, 200]),
        (&[(site, "none"), link], [200, 200]),
        (&[(site, "cross-site"), link], [200, 403]),
        (&[(site, "cross-site"), ("sec-fetch-dest", "iframe")], [403, 403]),
        (&[(site, "same-site")], [403, 403]),
        (&[("origin", "http://127.0.0.1:1")], [403, 403]),
        (&[("origin", "null")], [403, 403]),
        (&[("origin", "https://example.com"), ("authorization", "Basic YTpi")], [403, 403]),
        (&[("host", "example.com:4040"), (site, "same-origin")], [403, 403]),
        (&[("host", "localhost.example.com"), ("authorization", "Bearer any")], [403, 403]),
        (&[("host", "127.0.0.1.example.com")], [403, 403]),
    ];
    for (headers, expected) in cases {
        let read = server.request("GET", "/api/v1/services", &[], headers, b"");
        let write = server.request("POST", "/ingest", &[("name", "shop")], headers, b"main 1");
        assert_eq!([read.status, write.status], expected, "{headers:?}");
    }
    let asking = [("origin", "https://example.com"), ("access-control-request-method", "DELETE")];
    let preflight = server.request("OPTIONS", "/api/v1/services", &[], &asking, b"");
    assert!(!preflight.headers.contains_key("access-control-allow-origin"));
}

#[test]
fn every_answer_has_a_policy() {
    let server = Server::start();
    server.upload(&[("service", "shop"), ("type", "cpu")], "main 1").json();
    let policy = |path: &str, query: Query| {
        let reply = server.request("GET", path, query, &[], b"");
        assert_eq!(reply.headers["x-content-type-options"], "nosniff");
        reply.headers["content-security-policy"].to_str().unwrap().to_owned()
    };
    let page = policy("/", &[]);
    assert!(page.starts_with("default-src 'none'; script-src 'self';") && !page.contains("unsafe"), "{page}");
    assert!(policy("/api/v1/flamegraph", &[("service", "shop"), ("format", "svg")]).contains("sandbox"));
    for path in ["/api/v1/services", "/api/v1/top", "/absent"] {
        assert_eq!(policy(path, &[]), "default-src 'none'; frame-ancestors 'none'");
    }
    assert_eq!(server.get("services", &[]).headers["cache-control"], "no-store");
}
