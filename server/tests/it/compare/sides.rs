//! Which profiles a comparison reads: rolling deploys, warm-ups, runs and wall time.

use serde_json::{Value, json};

use super::routes::{compare, minutes};
use super::{Uploader, assert_near};
use crate::support::server::{Server, now};

/// Uploads a folded profile whose window is in seconds after the uploader's start.
fn upload(uploader: &Uploader, [from, to]: [i64; 2], more: &[(&str, &str)], labels: &[String], body: &str) {
    let [from, to] = [from, to].map(|seconds| (uploader.start + seconds).to_string());
    let mut query = [&[("service", "shop"), ("from", &from), ("to", &to)], more].concat();
    query.extend(labels.iter().map(|label| ("label", label.as_str())));
    uploader.server.upload(&query, body).json();
}

fn blamed(answer: &Value) -> (&str, Vec<&str>) {
    let found = answer["functions"].as_array().unwrap().iter().filter(|it| it["significant"] == true);
    (answer["verdict"].as_str().unwrap(), found.map(|it| it["name"].as_str().unwrap()).collect())
}

#[test]
fn a_rolling_deploy_is_judged_again_as_more_is_known() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    for host in 0..4 {
        let switch = 8 + i64::from(host);
        uploader.deploy("shop", "1", host..host + 1, 0..switch, 1.0);
        uploader.deploy("shop", "2", host..host + 1, switch..14, 1.0);
    }
    let listed =
        || server.get("deployments", &[("service", "shop")]).json()["deployments"][0]["comparison"].clone();
    assert_eq!(listed()["verdict"], "unchanged");

    uploader.deploy("shop", "2", 0..4, 14..30, 4.0);
    let answer = compare(&server, "shop", &[]);
    assert_eq!(
        (blamed(&answer), minutes(&uploader, &answer)),
        (("regressed", vec!["fn3"]), [[0, 11], [14, 30]])
    );
    assert_near(&answer["blamed_percent"], 30.0);
    let summary = listed();
    assert_eq!((&summary["sentence"], &summary["can_change"]), (&answer["sentence"], &json!(false)));
    assert_eq!(summary["target_range"], json!({"from": uploader.time(14), "to": uploader.time(30)}));

    let recent = Uploader { start: now() - 4 * 60, ..uploader };
    recent.deploy("shop", "3", 0..4, 0..4, 4.0);
    assert_eq!(listed()["can_change"], true);
}

#[test]
fn each_hosts_warm_up_is_left_out() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    for host in 0..4 {
        let (hosts, switch) = (host..host + 1, 8 + i64::from(host));
        uploader.deploy("shop", "1", hosts.clone(), 0..switch, 1.0);
        uploader.deploy("shop", "2", hosts.clone(), switch..switch + 2, 12.0);
        uploader.deploy("shop", "2", hosts, switch + 2..22, 1.0);
    }
    let answer = compare(&server, "shop", &[]);
    assert_eq!((blamed(&answer), minutes(&uploader, &answer)), (("unchanged", vec![]), [[0, 11], [13, 22]]));
    assert_eq!([&answer["base"]["warm_up_seconds"], &answer["target"]["warm_up_seconds"]], [0, 300]);
}

#[test]
fn new_pods_on_the_same_host_cancel_it() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    for (service_host, verdict) in [("a", "unchanged"), ("b", "inconclusive")] {
        for (version, host, first) in
            [("1".to_owned(), "a", 0), (format!("2{service_host}"), service_host, 20)]
        {
            let labels =
                [format!("version={version}"), format!("host={host}"), format!("pod=shop-{version}")];
            for minute in first..first + 10 {
                let body = "main;a 3000\nmain;b 2000\nmain;c 1000\n";
                upload(&uploader, [60 * minute, 60 * minute + 60], &[("rate", "100")], &labels, body);
            }
        }
        let target = format!("2{service_host}");
        let answer = compare(
            &server,
            "shop",
            &[("base_version", "1"), ("target_version", &target), ("load", "equal")],
        );
        assert_eq!(answer["verdict"], verdict, "{}", answer["sentence"]);
    }
}

#[test]
fn runs_that_keep_a_core_busy_are_compared_by_what_each_took() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    let mut clock = 0;
    for (run, (version, seconds)) in (0..6).flat_map(|run| [(run, ("1", 10)), (run, ("2", 13))]) {
        let labels = [format!("version={version}"), format!("run={run}")];
        // A collector cuts a run into windows.
        for length in [4, seconds - 4] {
            let body =
                format!("main;a {}\nmain;b {}\nmain;c {}\n", 50 * length + run, 30 * length, 20 * length);
            upload(&uploader, [clock, clock + length], &[("rate", "100")], &labels, &body);
            clock += length;
        }
    }
    let answer = compare(&server, "shop", &[("load", "runs")]);
    assert!(
        answer["sentence"].as_str().unwrap().starts_with("Regressed: 2 costs 30% more than 1 per run"),
        "{answer}"
    );
    assert_eq!((&answer["cost_unit"], &answer["target"]["slices"]), (&json!("seconds"), &json!(6)));
    assert_near(&answer["base"]["cost"], 10.05);

    uploader.canary("plain");
    let unlabelled = compare(&server, "plain", &[("load", "runs")]);
    assert!(unlabelled["caveats"][0].as_str().unwrap().contains("the label `run`"), "{unlabelled}");
}

#[test]
fn a_longer_wait_is_not_drowned_by_the_idle_threads_that_make_up_for_it() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    for (host, minute) in (0..2).flat_map(|host| (0..24).map(move |minute| (host, minute))) {
        // Of 200 threads, 2 wait for the database, and then 6. In every sixth minute, all are idle.
        let (version, waits) = if minute < 12 { (1, 120) } else { (2, 360) };
        let busy = [
            ("running", "worker;serve;parse 60\nworker;serve;render 90\n".to_owned()),
            ("lock", "worker;serve;log;pthread_mutex_lock 30\n".to_owned()),
            (
                "network",
                format!("worker;serve;query;syscall.Read {waits}\nworker;serve;fetch;syscall.Read 60\n"),
            ),
        ];
        let (busy, used) = if minute % 6 == 0 { (&busy[..0], 0) } else { (&busy[..], 240 + waits) };
        for (state, body) in busy.iter().chain([&("idle", format!("worker;serve {}\n", 12_000 - used))]) {
            let labels = [format!("version={version}"), format!("host=web-{host}"), format!("state={state}")];
            upload(
                &uploader,
                [60 * minute, 60 * minute + 60],
                &[("type", "wall"), ("rate", "1")],
                &labels,
                body,
            );
        }
    }
    let answer = compare(&server, "shop", &[("type", "wall")]);
    assert_eq!(blamed(&answer), ("regressed", vec!["query"]), "{answer}");
    assert_eq!(answer["target"]["match"], r#"{version="2",state!="idle"}"#);
    assert_near(&answer["blamed_percent"], 100.0 * 240.0 / 360.0);
    assert_near(&answer["target"]["instance_cost"], 10.0 * 5.0 / 6.0);
    let swapped =
        compare(&server, "shop", &[("type", "wall"), ("base_version", "2"), ("target_version", "1")]);
    assert_eq!(blamed(&swapped), ("improved", vec!["query"]));
}

#[test]
fn a_host_of_an_old_deployment_is_found_in_its_hour() {
    let server = Server::start();
    let uploader = Uploader::new(&server);
    let old = Uploader { start: uploader.start - 3 * 86_400, ..uploader };
    old.deploy("shop", "1", 0..2, 10..20, 1.0);
    old.deploy("shop", "2", 0..2, 20..30, 3.0);
    let (host, from) = (r#"{host="web-1"}"#, old.time(5).to_string());
    for query in [
        &[("match", host)][..],
        &[("match", host), ("from", &from)],
        &[("base", host), ("target", host), ("target_version", "2")],
    ] {
        let answer = compare(&server, "shop", query);
        assert_eq!(
            (answer["base"]["range"]["resolution_seconds"].as_i64(), blamed(&answer).1),
            (Some(3600), vec!["fn3"]),
            "{answer}"
        );
        assert_near(&answer["change_percent"]["value"], 20.0);
    }
}
