use std::process::{Command, Stdio};

use serde_json::Value;

use super::Uploader;
use crate::support::server::{Server, flamekeep};

#[derive(Debug)]
struct Run {
    status: i32,
    out: String,
    err: String,
}

/// The arguments are split at spaces.
fn run(url: &str, arguments: &str) -> Run {
    let output = flamekeep()
        .env("FLAMEKEEP_SERVER", url)
        .args(arguments.split(' '))
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Run { status: output.status.code().unwrap(), out, err }
}

impl Run {
    #[track_caller]
    fn says(&self, status: i32, text: &str) {
        assert!(
            self.status == status && (self.out.contains(text) || self.err.contains(text)),
            "{text:?} in {self:#?}"
        );
    }
}

#[test]
fn the_gate_exits_with_its_documented_codes() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.canary("shop");
    let gate = |more: &str| run(&server.url, &format!("compare -s shop {more}"));
    gate("--fail-above 5%").says(3, "Regressed: 1.10 costs 20% more than 1.9");
    gate("--fail-above 50").says(0, "Path: main > fn3");
    gate("--fail-above 5").says(3, "Gate failed: 20% is over the limit of 5%.");
    gate("--fail-above 50").says(0, "Gate passed: a rise of more than 50% is ruled out.");
    gate("--fail-above 21").says(4, "Gate undecided: a rise of more than 21% cannot be ruled out.");
    gate("-n 1").says(0, &format!("{}/?view=compare&service=shop", server.url));
    gate("--fail-above 0 --base-version 1.10 --target-version 1.9").says(0, "Improved");
    gate("--fail-above 5 --target-version 2").says(4, "no data for version 2");
    gate("--fail-above 5 --base zone").says(1, "bad label matchers");
    gate("--fail-above much").says(2, "give a percent");
    gate("--format markdown").says(0, "| regressed | 0.200 | 0.200 | 0.600 | +0.400 | +200% |");
    let json: Value = serde_json::from_str(&gate("--json").out).unwrap();
    assert!(
        json["link"].as_str().unwrap().starts_with(&server.url) && json["verdict"] == "regressed",
        "{json}"
    );
}

#[test]
fn the_gate_does_not_pass_an_improvement_that_costs_a_third_more() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    uploader.deploy("shop", "1", 0..3, 0..8, 1.0);
    uploader.deploy_with("shop", "2", 3..6, 0..8, |rank| if rank == 1 { 0.8 } else { 1.5 });
    run(&server.url, "compare -s shop --fail-above 5").says(4, "An instance still costs 3");
}

#[test]
fn a_file_goes_up_and_comes_back_through_each_command() {
    let server = Server::start();
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let run = |arguments: &str| run(&server.url, arguments);
    std::fs::write(path("a.folded"), "main;parse 300\nmain;\x1b[2Jdraw 100\n").unwrap();
    let upload = format!("upload -s app --rate 100 -l version=1 --idempotency-key k {}", path("a.folded"));
    run(&format!("{upload} {}", path("missing"))).says(1, "1 of 2 files were not stored");
    run(&upload).says(0, "stored as cpu, 4 s in 400 samples");

    run("services").says(0, "app ");
    run("deployments -s app").says(0, "1 *");
    run("top -s app").says(0, "3 s  75.0%");
    run("top").says(0, "\u{fffd}[2Jdraw");
    run("top -s ap").says(1, "there is no service");
    run("flamegraph -s app").says(0, "main;parse 3000000000\n");
    run("flamegraph -s app --to now-1d").says(1, "the nearest data is at");
    run(&format!("flamegraph -s app -o {}", path("app.svg"))).says(0, "");
    assert!(std::fs::read_to_string(path("app.svg")).unwrap().contains("<title>parse (3 s"));
    run("diff -s app").says(1, "no deployment before it");
    run("diff -s app --base-version 1 --target-version 1").says(0, "main;parse 3000000000 3000000000\n");
    run("status").says(0, "The database takes");
    run("completions bash").says(0, "--fail-above");
    let diff = "diff -s app --base-version 1 --target-version 1";
    for command in
        ["services", "status", "top", "top -s app", "deployments -s app", "flamegraph -s app", diff]
    {
        serde_json::from_str::<Value>(&run(&format!("{command} --json")).out).expect(command);
    }

    run("delete-service app").says(1, "add --yes");
    run("delete-service app --yes").says(0, "Deleted");
    run("delete-service app --yes").says(1, "there is no service");
}

#[test]
fn a_wrong_server_or_token_is_named() {
    let mut server = Server::start_with(&["--admin-token", "sesame"]);
    run(&server.url, "services").says(1, "FLAMEKEEP_TOKEN");
    run(&server.url, "services --token sesame").says(0, "no profiles yet");
    run(&server.url, "ready").says(0, "ready");
    let mut as_json = flamekeep();
    as_json.envs([
        ("FLAMEKEEP_SERVER", &*server.url),
        ("FLAMEKEEP_TOKEN", "sesame"),
        ("FLAMEKEEP_JSON", "1"),
    ]);
    assert!(as_json.arg("services").output().unwrap().stdout.starts_with(b"{"));
    run("ftp://127.0.0.1", "services").says(1, "--server takes an address");
    server.stop(nix::sys::signal::Signal::SIGTERM);
    run(&server.url, "compare -s shop --fail-above 5").says(1, "cannot reach");
    run(&server.url, "ready").says(1, "cannot reach");
}

#[test]
fn perf_data_is_uploaded_through_perf_script() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data");
    let busy = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"];
    let recorded = Command::new("perf")
        .args(["record", "-qgN", "-e", "cpu-clock:u", "-o"])
        .arg(&data)
        .args(busy)
        .status();
    if !recorded.is_ok_and(|status| status.success()) {
        return crate::support::skip("perf, and the right to record with it");
    }
    let server = Server::start();
    run(&server.url, &format!("upload -s sh {}", data.display())).says(0, "stored as cpu");
    assert!(server.folded(&[("service", "sh")]).starts_with("sh"));
}
