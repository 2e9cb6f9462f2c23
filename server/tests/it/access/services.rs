//! A token that is limited to some services.

use flamekeep_profile::export::{self, ExportInfo};
use flamekeep_profile::formats::pyroscope::push::{LabelPair, PushRequest, RawProfileSeries, RawSample};
use flamekeep_profile::formats::wire::Encoding;
use flamekeep_profile::{Amount, CallTree, Frame, ProfileType};
use serde_json::{Value, json};

use super::ADMIN;
use crate::support::server::{Query, Server, now};

/// In the name, the labels, the function and the host of the service that the token does not reach.
const SECRET: &str = "vault";
const PROFILES: &str = "/api/v1/profiles";

/// A collector's, with each service's name in all that it holds.
fn upload(host: &str, services: &[&str], start: i64) -> String {
    let section = |name: &&str| {
        let window = format!("{} {}", start * 1000, (start + 10) * 1000);
        format!(
            "# profile {name}\n# type nanoseconds cpu\n# window {window}\n# label version={name}_1\n\
             # label {name}_label=1\nmain;{name}_work 1 1000\n"
        )
    };
    format!(
        "# flamekeep 1\n# collector host={host}\n{}# end\n",
        String::from_iter(services.iter().map(section))
    )
}

fn service_names(server: &Server) -> Vec<Value> {
    let list = server.ask(ADMIN, "GET", "/api/v1/services", &[], "").json();
    list["services"].as_array().unwrap().iter().map(|service| service["name"].clone()).collect()
}

#[test]
fn no_route_shows_it_another_service() {
    let server = Server::guarded();
    let start = now() / 10 * 10 - 60;
    server.ask(ADMIN, "POST", PROFILES, &[], upload("vault_host", &[SECRET], start - 600)).json();
    server.ask(ADMIN, "POST", PROFILES, &[], upload("web", &["shop"], start)).json();
    // Even the widest scope.
    let limited = server.make_token("shop", "admin", json!(["shop"]));

    let question = |selector: &str| {
        let side = json!({"profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds", "labelSelector": selector,
                          "matchers": [selector], "start": (start - 900) * 1000, "end": (start + 60) * 1000,
                          "name": "version", "groupBy": ["version"], "step": 10});
        let mut question = side.clone();
        (question["left"], question["right"]) = (side.clone(), side);
        question.to_string()
    };
    // A pprof answer repeats its selector.
    let questions: [(Query, String); 5] = [
        (&[], question("{}")),
        (&[("service", SECRET), ("function", "vault_work")], question(r#"{service_name="vault"}"#)),
        (&[("service", "shop"), ("service", SECRET)], question(r#"{service_name=~"v.*"}"#)),
        (&[("service", SECRET), ("service", "shop")], question(r#"{__service_name__="\x76ault"}"#)),
        (&[("service", "shop")], question(r#"{service_name!="shop"}"#)),
    ];
    let mut telling = Vec::new();
    for (method, path, _) in server.routes().into_iter().filter(|(method, ..)| method != "DELETE") {
        for (query, body) in &questions {
            let reply = server.ask(&limited, &method, &path, query, body);
            let shows =
                |reply: &crate::support::server::Reply| reply.status == 200 && reply.text().contains(SECRET);
            assert!(!shows(&reply), "{method} {path} {query:?} {body}: {}", reply.text());
            if shows(&server.ask(ADMIN, &method, &path, query, body)) && !telling.contains(&path) {
                telling.push(path.clone());
            }
        }
    }
    // The same questions do show it to a token that may see it.
    assert!(telling.len() >= 18, "{telling:?}");

    let get = |route: &str| server.ask(&limited, "GET", route, &[], "");
    assert_eq!(get("/api/v1/fleet").json()["services"][0]["name"], "shop");
    assert!(get("/api/v1/fleet/top").text().contains("shop_work"));
    let top = server.ask(&limited, "GET", "/api/v1/top", &[("service", "shop")], "").json();
    assert_eq!(top["total"]["weight"], 1000);
    for (route, names) in
        [("/pyroscope/render", &["query"][..]), ("/pyroscope/render-diff", &["leftQuery", "rightQuery"])]
    {
        let query =
            Vec::from_iter(names.iter().map(|&name| (name, "process_cpu:cpu:nanoseconds:cpu:nanoseconds{}")));
        let shows = |token| server.ask(token, "GET", route, &query, "").json().to_string().contains(SECRET);
        assert_eq!([shows(ADMIN), shows(&limited)], [true, false], "{route}");
    }
    // Their answers hold figures and no names.
    for route in [
        "/api/v1/timeline",
        "/api/v1/spans",
        "/api/v1/counters",
        "/api/v1/annotate",
        "/api/v1/symbols/missing",
    ] {
        assert!(
            server
                .ask(&limited, "GET", route, &[("service", SECRET)], "")
                .refusal(403)
                .contains("not one of")
        );
    }
    for route in ["/metrics", "/api/v1/status", "/api/v1/collectors", "/api/v1/tokens"] {
        assert!(get(route).refusal(403).contains("concerns all"), "{route}");
    }
    let stats = server.ask(&limited, "POST", "/querier.v1.QuerierService/GetProfileStats", &[], "{}").json();
    assert_eq!(stats["oldestProfileTime"], (start * 1000).to_string());

    let delete = |name| server.ask(&limited, "DELETE", "/api/v1/services", &[("service", name)], "").status;
    assert_eq!([delete(SECRET), delete("absent"), delete("shop")], [403, 403, 204]);
    assert_eq!(service_names(&server), [SECRET]);
    let wider = json!({"name": "wider", "scopes": ["admin"]}).to_string();
    server.ask(&limited, "POST", "/api/v1/tokens", &[], wider).refusal(403);
}

#[test]
fn no_route_lets_it_write_another_service() {
    let server = Server::guarded();
    let limited = server.make_token("shop", "ingest", json!(["shop"]));
    let statuses = |services: &[&str]| {
        let (last, mut tree) = (services[services.len() - 1], CallTree::default());
        tree.add_frames([Frame::named("main")], Amount::new(1, 9));
        let info = ExportInfo { title: String::new(), profile_type: ProfileType::cpu(), window: None };
        let series = services.iter().map(|&service| RawProfileSeries {
            labels: Vec::from(
                [("__name__", "process_cpu"), ("service_name", service)]
                    .map(|(name, value)| LabelPair { name: name.into(), value: value.into() }),
            ),
            samples: vec![RawSample { raw_profile: export::pprof(&tree, &info).into(), id: String::new() }],
        });
        let push = Encoding::Json.encode(&PushRequest { series: series.collect() });
        let resources = services.iter().map(|service| {
            json!({"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]},
                   "scopeProfiles": [{"profiles": [{"sampleType": {"typeStrindex": 1, "unitStrindex": 2},
                                                    "samples": [{"values": [9]}]}]}]})
        });
        let otlp = json!({"resourceProfiles": Vec::from_iter(resources),
                          "dictionary": {"stringTable": ["", "cpu", "nanoseconds"]}});
        let post = |path, query: Query, body: &[u8]| server.ask(&limited, "POST", path, query, body).status;
        [
            post(PROFILES, &[], upload("web", services, now()).as_bytes()),
            post(PROFILES, &[("service", last)], upload("web", &["shop"], now()).as_bytes()),
            post(PROFILES, &[("service", last)], b"main 1"),
            post("/ingest", &[("name", &format!("{last}.cpu"))], b"main 1"),
            post("/pyroscope/ingest", &[("name", &format!("shop.cpu{{service_name={last}}}"))], b"main 1"),
            post("/push.v1.PusherService/Push", &[], &push),
            post("/v1development/profiles", &[], otlp.to_string().as_bytes()),
        ]
    };
    assert_eq!(statuses(&["shop", SECRET]), [403; 7]);
    assert_eq!(service_names(&server), [""; 0]);
    assert_eq!(statuses(&["shop"]), [200; 7]);
    assert_eq!(service_names(&server), ["shop"]);
}

#[test]
fn it_takes_neither_anothers_key_nor_their_place_among_the_collectors() {
    let server = Server::guarded();
    let limited = server.make_token("shop", "ingest", json!(["shop"]));
    for (token, service) in [(limited.as_str(), "shop"), (ADMIN, SECRET)] {
        let headers = [("authorization", &*format!("Bearer {token}")), ("idempotency-key", "build-7")];
        server.request("POST", PROFILES, &[], &headers, upload("web", &[service], now()).as_bytes()).json();
    }
    let list = server.ask(ADMIN, "GET", "/api/v1/collectors", &[], "").json();
    assert_eq!([&list["collectors"][0]["host"], &list["collectors"][1]["host"]], ["web", "web (shop)"]);
}

#[test]
fn captures_go_with_their_service() {
    let server = Server::guarded();
    let [admin, collector] =
        ["admin", "ingest"].map(|scope| server.make_token(scope, scope, json!(["shop"])));
    let start = |token: &str, service: &str| {
        server.ask(
            token,
            "POST",
            "/api/v1/captures",
            &[],
            json!({"service": service, "hosts": ["web"]}).to_string(),
        )
    };
    start(&admin, SECRET).refusal(403);
    let [other, own] = [start(ADMIN, SECRET).json(), start(&admin, "shop").json()];
    let given = server
        .ask(&collector, "GET", "/api/v1/captures/orders", &[("host", "web"), ("wait", "55")], "")
        .json();
    let listed = server.ask(&admin, "GET", "/api/v1/captures", &[], "").json();
    for list in [&given["orders"], &listed["captures"]] {
        assert_eq!(Vec::from_iter(list.as_array().unwrap().iter().map(|it| &it["id"])), [&own["id"]]);
    }
    let statuses = |capture: &Value| {
        let (id, result) =
            ([("id", capture["id"].as_str().unwrap())], capture["result"]["service"].as_str().unwrap());
        [
            server
                .ask(&collector, "POST", "/api/v1/captures/profiles", &id, upload("web", &["shop"], now()))
                .status,
            server.ask(&admin, "GET", "/api/v1/top", &[("service", result)], "").status,
            server.ask(&admin, "DELETE", "/api/v1/captures", &id, "").status,
        ]
    };
    assert_eq!([statuses(&own), statuses(&other)], [[204, 200, 204], [404, 403, 404]]);
}
