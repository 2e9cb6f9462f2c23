//! One hostile text as a service, a type, a label and a function, through every way out.

use serde_json::Value;

use crate::support::server::{Server, flamekeep, now};

const TEXT: &str =
    "x\r\nevil: 1\u{1b}[2J</text><script>evil()</script>'); DROP TABLE series; -- \"\\ [evil](link)|";

#[test]
fn a_users_text_stays_text() {
    let server = Server::start();
    let function = Value::from(TEXT);
    for (version, start) in [("1", now() - 120), (TEXT, now() - 60)] {
        let labels = [format!("{TEXT}={TEXT}"), format!("version={version}")];
        let query = [
            ("service", TEXT),
            ("type", TEXT),
            ("label", &labels[0]),
            ("label", &labels[1]),
            ("from", &start.to_string()),
        ];
        let profile = format!(
            r#"{{"shared":{{"frames":[{{"name":{function}}}]}},"profiles":[{{"unit":"bytes","samples":[[0]],"weights":[7]}}]}}"#
        );
        server.upload(&query, profile).json();
    }
    let selection = [("service", TEXT), ("type", TEXT)];
    assert_eq!(server.get("services", &[]).json()["services"][0]["name"], TEXT);
    assert_eq!(server.get("top", &selection).json()["functions"][0]["name"], TEXT);

    for (route, format) in
        [("flamegraph", "svg"), ("diff", "svg"), ("flamegraph", "folded"), ("flamegraph", "pprof")]
    {
        let reply = server.get(route, &[&selection[..], &[("format", format)]].concat());
        assert!(
            reply.status == 200 && !reply.headers.contains_key("evil"),
            "{route} {format}: {}",
            reply.text()
        );
        match format {
            "svg" => {
                assert!(reply.text().contains("&lt;script&gt;evil") && !reply.text().contains("<script>evil"))
            }
            "folded" => assert_eq!(reply.text().lines().count(), 1),
            _ => {}
        }
    }
    server.request("GET", "/evil", &[], &[], b"").refusal(404);
    assert!(!server.request("GET", "/metrics", &[], &[], b"").text().contains("evil"));

    for arguments in ["services", "status", "top", "deployments", "compare", "compare --format markdown"] {
        let variables =
            [("FLAMEKEEP_SERVER", &*server.url), ("FLAMEKEEP_SERVICE", TEXT), ("FLAMEKEEP_TYPE", TEXT)];
        let output = flamekeep().envs(variables).args(arguments.split(' ')).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && shown.contains("evil"), "{arguments}: {shown}");
        assert!(!shown.contains(['\u{1b}', '\r']) && !shown.contains("\nevil"), "{arguments}: {shown:?}");
        if arguments.ends_with("markdown") {
            assert!(!shown.contains("<script>") && !shown.contains("[evil](link)"), "{shown}");
        }
    }
}
