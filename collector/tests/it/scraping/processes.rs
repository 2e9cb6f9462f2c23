//! `scrape_port`: each process that a rule matches.

use std::collections::BTreeSet;
use std::fs;

use super::*;
use crate::support::{COLLECTOR, succeeds};

fn pids(programs: &[&Running]) -> String {
    Vec::from_iter(programs.iter().map(|it| it.0.id().to_string())).join(",")
}

#[test]
fn each_process_is_scraped_in_its_own_network_namespace() {
    require!(root);
    require!(succeeds(&["unshare", "--net", "true"]), "the right to make namespaces");
    let scratch = with_go();
    let start = |version: u32, more: &str| {
        let names = format!("FLAMEKEEP_SERVICE=shop FLAMEKEEP_VERSION={version}");
        Program::start(&scratch, &format!("{names} unshare --net ./scraped -alone {more}"))
    };
    let one = start(1, "-listen 127.0.0.1:6060 -blocks 1");
    let replica = start(1, "-listen :6060 -blocks 2");
    let newer = start(2, "-listen 127.0.0.9:6060 -blocks 4");
    fs::write(scratch.path("rules.toml"), "[[rule]]\nscrape_port = 6060\nlabels = { team = 'a' }").unwrap();
    let options =
        format!("--config rules.toml --pid {}", pids(&[&one.running, &replica.running, &newer.running]));
    let watch = Watch::start(&mut scratch.collector(&options));

    let labels = [1, 2, 4].map(|blocks| {
        watch.await_profile("shop", "inuse_space", |it| it.weight(";main.warmUp;") / BLOCK == blocks).labels
    });
    assert_eq!(
        labels.each_ref().map(|it| [&it["version"], &it["team"]]),
        [["1", "a"], ["1", "a"], ["2", "a"]]
    );
    assert_eq!(BTreeSet::from(labels).len(), 3, "replicas are told apart");

    // No trouble follows from an end, and the namespace is let go.
    let namespace = fs::read_link(format!("/proc/{}/ns/net", newer.running.0.id())).unwrap();
    let threads_in_it = || {
        let threads = fs::read_dir(format!("/proc/{}/task", watch.collector.0.id())).unwrap().flatten();
        threads.filter(|it| fs::read_link(it.path().join("ns/net")).is_ok_and(|it| it == namespace)).count()
    };
    assert_eq!(threads_in_it(), 1);
    drop(newer);
    wait_until("its thread has ended", || threads_in_it() == 0);
    wait_until("there is no trouble", || !watch.troubles().concat().contains("Cannot scrape"));

    let options = format!("--config rules.toml --pid {} --spool-dir other", pids(&[&one.running]));
    let report = doctor(&mut scratch.collector(&options));
    assert!(
        report.contains("ok    containers") && report.contains("gives heap, goroutine, mutex, block"),
        "{report}"
    );
    let without_right = || {
        let mut command = scratch.command("setpriv");
        command.args(["--bounding-set", "-sys_admin", COLLECTOR]).args(options.split(' '));
        command
    };
    assert!(doctor(&mut without_right()).contains("warn  containers"));
    Watch::start(&mut without_right()).await_trouble("shop", "grant CAP_SYS_ADMIN");
}

#[test]
fn a_port_is_asked_only_if_the_matched_process_has_it_and_never_by_way_of_a_proxy() {
    require!(perf events);
    let scratch = with_go();
    make_certificate(&scratch, "DNS:shop.invalid");
    let shop = Program::start(&scratch, "FLAMEKEEP_SERVICE=shop ./scraped -token sesame");
    let [helper, deaf] = ["shop", "deaf"].map(|service| {
        Running::ready(scratch.script("echo ready; read _").env("FLAMEKEEP_SERVICE", service))
    });
    let (stranger, proxy) = (MockTarget::always("200 OK", ""), MockTarget::always("200 OK", ""));
    let [port, port_of_stranger] = [&shop.address, &stranger.url].map(|it| it.rsplit(':').next().unwrap());
    let rules = format!(
        "[[rule]]\nmatch = {{ service = 'shop' }}\nscrape_port = {port}\nscrape_profiles = ['heap']\n\
         scrape_tls_name = 'shop.invalid'\nscrape_ca_file = 'cert.pem'\nscrape_token_file = 'token'\n\
         [[rule]]\nscrape_port = {port_of_stranger}"
    );
    fs::write(scratch.path("rules.toml"), rules).unwrap();
    fs::write(scratch.path("token"), "sesame").unwrap();
    let mut collector =
        scratch.collector(&format!("--config rules.toml --pid {}", pids(&[&shop.running, &helper, &deaf])));
    let watch =
        Watch::start(collector.env("ALL_PROXY", &proxy.url).env_remove("NO_PROXY").env_remove("no_proxy"));

    watch.await_trouble("deaf", "none of its processes listens");
    watch.await_profile("shop", "alloc_space", |_| true);
    wait_until("its helper is no trouble", || !watch.troubles().concat().contains("scrape shop"));
    let instances: BTreeSet<_> =
        watch.profiles("shop", "inuse_space").into_iter().map(|it| it.labels["instance"].clone()).collect();
    assert_eq!(instances, [format!("localhost:{port}")].into());
    assert!(watch.profiles("shop", "goroutine").is_empty());
    assert_eq!([stranger.heads(), proxy.heads()].concat(), [""; 0]);
}
