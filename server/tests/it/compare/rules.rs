use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use super::Uploader;
use crate::support::database::Database;
use crate::support::server::{Server, eventually, now};
use crate::support::skip;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/prometheus");

const RULES: &str = r#"
interval = "1s"
[[deployment]]
name = "all"
[[deployment]]
name = "some"
match = 'host=~"web-.*"'
[[function]]
name = "third"
match = 'version="1.10"'
function = "fn3|absent"
window = "2m"
"#;

/// A server whose rules have seen a regression that is still running.
fn regressed_server(service: &str) -> Server {
    let rules = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&rules, RULES).unwrap();
    let server = Server::start_with(&["--rules", rules.path().to_str().unwrap()]);
    Uploader { server: &server, start: now() - 8 * 60 }.canary(service);
    server
}

#[test]
fn rules_export_cores_and_verdicts_and_forget_what_is_gone() {
    let server = regressed_server("sh\"op");
    // It has no rules of its own.
    let other = Server::beside(server.database.as_ref().unwrap());
    let metrics = || other.request("GET", "/metrics", &[], &[], b"").text();
    let wanted = [
        r#"flamekeep_deployment_verdict{base_version="1.9",rule="all",service="sh\"op",verdict="regressed",version="1.10"} 1"#,
        r#"flamekeep_deployment_verdict{base_version="1.9",rule="all",service="sh\"op",verdict="unchanged",version="1.10"} 0"#,
        r#"flamekeep_deployment_verdict{base_version="1.9",rule="some",service="sh\"op",verdict="regressed",version="1.10"} 1"#,
        r#"flamekeep_function_cores{rule="third",service="sh\"op"} 0.6"#,
        r#"flamekeep_function_share_ratio{rule="third",service="sh\"op"} 0.25"#,
        r#"flamekeep_rule_healthy{rule="third"} 1"#,
    ];
    eventually("the rules are exported", || {
        wanted.iter().all(|line| metrics().lines().any(|found| found == *line))
    });
    server.request("DELETE", "/api/v1/services", &[("service", "sh\"op")], &[], b"");
    eventually("the service's series are gone", || !metrics().contains("service="));
}

#[test]
fn servers_with_other_rules_export_their_own_and_one_takes_over_from_another() {
    let database = Database::for_store();
    let start = |name: &str| {
        let rules = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&rules, format!("interval = '1s'\n[[deployment]]\nname = '{name}'")).unwrap();
        Server::start_on(&database, &["--rules", rules.path().to_str().unwrap()])
    };
    let exports = |server: &Server, name: &str| {
        server.request("GET", "/metrics", &[], &[], b"").text().contains(&format!("{{rule=\"{name}\"}} 1"))
    };
    let first = start("one");
    eventually("the first evaluates", || exports(&first, "one"));
    let (second, other) = (start("one"), start("two"));
    eventually("each has its own", || exports(&second, "one") && exports(&other, "two"));
    assert!(!exports(&second, "two") && !exports(&other, "one"));
    assert_eq!(database.count("turns WHERE task LIKE 'rules%'"), 2);

    drop(first);
    database.sql("DELETE FROM rule_results");
    eventually("the second evaluates", || exports(&second, "one"));
}

struct Prometheus(Child);

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_real_prometheus_raises_the_example_alert() {
    let Ok(checked) =
        Command::new("promtool").args(["test", "rules", "alerts.test.yml"]).current_dir(DEPLOY).output()
    else {
        return skip("Prometheus");
    };
    assert!(checked.status.success(), "{checked:?}");

    let server = regressed_server("shop");
    let folder = tempfile::tempdir().unwrap();
    let example = |name: &str| std::fs::read_to_string(format!("{DEPLOY}/{name}")).unwrap();
    let config = example("prometheus.yml")
        .replace("30s", "1s")
        .replace("127.0.0.1:4040", server.url.trim_start_matches("http://"));
    std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
    std::fs::write(folder.path().join("alerts.yml"), example("alerts.yml").replace("for: 10m", "for: 1s"))
        .unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ];
    let _running = Prometheus(
        Command::new("prometheus").args(flags).current_dir(&folder).stderr(Stdio::null()).spawn().unwrap(),
    );

    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    eventually("the alert fires", || {
        let alerts = agent
            .get(format!("http://{address}/api/v1/alerts"))
            .call()
            .and_then(|reply| reply.into_body().read_to_string());
        alerts.is_ok_and(|text| {
            text.contains(r#""state":"firing""#) && text.contains("more CPU than 1.9 for the same load")
        })
    });
}
