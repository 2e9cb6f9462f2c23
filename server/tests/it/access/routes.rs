//! Every route with every scope. The lists here are a second opinion on the server's own table.

use serde_json::Value;

use super::{ADMIN, JSON};
use crate::support::server::Server;

const WITHOUT_A_TOKEN: [&str; 4] =
    ["GET /healthz", "GET /readyz", "POST /api/v1/session", "DELETE /api/v1/session"];

const WITH_INGEST: &[&str] = &[
    "POST /api/v1/profiles",
    "POST /api/v1/symbols",
    "POST /api/v1/symbols/build_id/offer",
    "POST /api/v1/symbols/build_id/sources",
    "GET /api/v1/captures/orders",
    "POST /api/v1/captures/reports",
    "POST /api/v1/captures/profiles",
    "POST /ingest",
    "POST /pyroscope/ingest",
    "POST /push.v1.PusherService/Push",
    "POST /v1development/profiles",
    "POST /opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
];

fn scope_of(route: &str) -> Option<&'static str> {
    match route {
        _ if WITHOUT_A_TOKEN.contains(&route) => None,
        _ if WITH_INGEST.contains(&route) => Some("ingest"),
        "GET /api/v1/tokens" => Some("admin"),
        _ if ["GET ", "POST /querier.v1.", "POST /settings.v1.", "POST /capabilities.v1."]
            .iter()
            .any(|start| route.starts_with(start)) =>
        {
            Some("read")
        }
        _ => Some("admin"),
    }
}

#[test]
fn each_route_takes_its_scope_and_no_other() {
    let server = Server::start_with(&["--admin-token", ADMIN, "--ingest-token", "in", "--read-token", "out"]);
    let mut tokens =
        vec![("admin", ADMIN.to_owned()), ("ingest", "in".to_owned()), ("read", "out".to_owned())];
    tokens.extend(
        ["admin", "ingest", "read"].map(|scope| (scope, server.make_token(scope, scope, Value::Null))),
    );
    let routes = server.routes();
    assert!(routes.len() > 35, "{routes:?}");
    for (method, path, documented) in routes {
        let route = format!("{method} {path}");
        let needed = scope_of(&route);
        assert_eq!(documented.as_deref(), needed, "{route}");
        let check = |status: u16, refusal: Option<u16>, who: &str| match refusal {
            Some(refusal) => assert_eq!(status, refusal, "{route}, {who}"),
            None => assert!(![401, 403, 405, 500].contains(&status), "{route}, {who}: {status}"),
        };
        check(server.request(&method, &path, &[], &[JSON], b"").status, needed.map(|_| 401), "no token");
        check(server.ask("fk_wrong", &method, &path, &[], "").status, needed.map(|_| 401), "a wrong token");
        for (scope, token) in &tokens {
            let refusal = needed.filter(|needed| needed != scope && *scope != "admin").map(|_| 403);
            check(server.ask(token, &method, &path, &[], "").status, refusal, scope);
        }
        // `any:in`
        let basic = server.request(&method, &path, &[], &[JSON, ("authorization", "Basic YW55Omlu")], b"");
        check(basic.status, needed.filter(|&needed| needed != "ingest").map(|_| 403), "a Basic password");
        assert_eq!(server.ask(ADMIN, "PATCH", &path, &[], "").status, 405, "{path}");
        if method == "GET" {
            check(server.request("HEAD", &path, &[], &[], b"").status, needed.map(|_| 401), "HEAD");
        }
    }
}
