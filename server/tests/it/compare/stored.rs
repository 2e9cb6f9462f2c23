//! Verdicts that are worked out in the background, and their notices.

use std::ops::Range;

use flamekeep::clock::{Clock, DAY, HOUR, MINUTE, TimeRange, floor_to};
use flamekeep::query::compare::{DeploymentOptions, FleetSelection};
use flamekeep::query::{Engine, Selection};
use flamekeep::store::{ReceiverKey, StoreOptions};
use flamekeep_profile::Amount;

use super::{SAMPLES, Uploader};
use crate::support::database::{Database, RUNTIME};
use crate::support::receiver::Receiver;
use crate::support::server::{Server, eventually};
use crate::support::store::{Folded, Node, entry};

/// A store with a receiver of notices. Times are minutes after `start`, at which its clock begins.
struct Scene {
    node: Node,
    start: i64,
    database: Database,
}

impl Scene {
    fn new() -> Self {
        let (database, clock) = (Database::for_store(), Clock::default());
        let start = floor_to(clock.now(), DAY) + DAY;
        clock.advance(start - clock.now());
        let node = Node::open(&database, &clock, StoreOptions::default());
        RUNTIME.block_on(node.store.register_receiver(&ReceiverKey::of("test"))).unwrap();
        Self { node, start, database }
    }

    /// A profile a minute from four hosts, whose `fn3` costs `factor` times as much.
    fn write(&self, service: &str, version: &str, minutes: Range<i64>, factor: u128) {
        let stack = |(rank, samples): (u32, u32)| {
            let samples = u128::from(samples / 6) * if rank == 3 { factor } else { 1 };
            (format!("main;fn{rank}"), Amount::new(samples, samples * 10_000_000))
        };
        let stacks: Folded = (1..).zip(SAMPLES).map(stack).collect();
        let profile = |minute: i64, host| {
            entry(self.start + minute * MINUTE, &[("version", version), ("host", host)], &stacks)
        };
        let profiles = minutes.flat_map(|minute| ["a", "b", "c", "d"].map(|host| profile(minute, host)));
        self.node.write(service, profiles.collect());
    }

    /// Moves the clock to that minute, and looks at what is due.
    fn judge_at(&self, minute: i64) {
        let clock = self.node.store.clock();
        clock.advance(self.start + minute * MINUTE - clock.now());
        loop {
            let pass = RUNTIME.block_on(self.node.engine.judge_deployments());
            pass.outcome.unwrap();
            if !pass.has_more {
                break;
            }
        }
    }

    fn revisions(&self) -> Vec<String> {
        self.database.sql("SELECT revision::text FROM pending_verdicts")
    }
}

/// By cost.
fn verdicts(engine: &Engine, matchers: &str, to: i64) -> Vec<Option<&'static str>> {
    let (type_name, range) = ("cpu".to_owned(), TimeRange { from: to - 7 * DAY, to });
    let fleet = FleetSelection {
        services: Default::default(),
        type_name,
        matchers: matchers.parse().unwrap(),
        range,
    };
    let services = RUNTIME.block_on(engine.fleet(&fleet, true)).unwrap().services;
    services.into_iter().map(|service| Some(service.comparison?.verdict.name())).collect()
}

#[test]
fn the_fleet_only_reads_what_one_server_has_stored_for_all_services() {
    let scene = Scene::new();
    for service in (0..40).map(|number| format!("s{number}")) {
        scene.write(&service, "1", -20..-10, 1);
        scene.write(&service, "2\0", -10..0, 3);
    }
    let other = Node::open(&scene.database, scene.node.store.clock(), StoreOptions::default());
    assert_eq!(verdicts(&other.engine, "", scene.start), [None; 40]);
    assert_eq!(verdicts(&other.engine, r#"{host=~"a|b|c"}"#, scene.start)[0], Some("regressed"));
    scene.judge_at(10);
    assert_eq!(verdicts(&other.engine, "", scene.start), [Some("regressed"); 40]);

    RUNTIME.block_on(other.store.delete_service("s7")).unwrap();
    assert_eq!(["verdicts", "pending_verdicts"].map(|table| scene.database.count(table)), [39, 39]);
}

#[test]
fn a_live_deployment_is_followed_without_the_writer_and_sends_one_notice() {
    let scene = Scene::new();
    scene.write("shop", "1", -20..0, 1);
    scene.judge_at(1);
    assert!(scene.revisions().is_empty(), "one version needs no looks");

    let mut notices = Vec::new();
    for minute in 0..30 {
        scene.write("shop", "2", minute..minute + 1, 3);
        scene.judge_at(minute + 2);
        notices.push(scene.database.count("notices"));
    }
    assert_eq!(scene.revisions(), ["0"]);
    assert_eq!((notices[1], notices[29]), (0, 1), "{notices:?}");

    scene.judge_at(DAY / MINUTE);
    assert_eq!(scene.revisions().len(), 1);
    scene.judge_at(3 * DAY / MINUTE);
    assert!(scene.revisions().is_empty(), "a silent service needs no looks");
    assert_eq!(verdicts(&scene.node.engine, "", scene.start + HOUR), [Some("regressed")]);
    assert_eq!(scene.database.count("notices"), 1);
}

#[test]
fn imported_history_is_judged_again_as_it_arrives_and_sends_no_notice() {
    let (scene, then) = (Scene::new(), -5 * DAY / MINUTE);
    for (number, factor) in (0..).zip([1, 3, 3, 3, 3, 3, 3]) {
        scene.write("shop", &number.to_string(), then + 10 * number..then + 10 * (number + 1), factor);
    }
    (1..4).for_each(|look| scene.judge_at(10 * look));
    let at = |minute| verdicts(&scene.node.engine, "", scene.start + (then + minute) * MINUTE);
    assert_eq!((at(20), scene.database.count("verdicts")), (vec![Some("regressed")], 6));
    assert_ne!(at(200), [Some("regressed")]);

    scene.judge_at(10 * HOUR / MINUTE);
    scene.write("shop", "6", then + 70..then + 200, 9);
    scene.judge_at(10 * HOUR / MINUTE + 10);
    assert_eq!(at(200), [Some("regressed")]);
    scene.judge_at(20 * HOUR / MINUTE);
    assert_eq!(scene.database.count("notices"), 0);
}

#[test]
fn deployments_use_a_stored_verdict_only_for_the_same_data() {
    let scene = Scene::new();
    scene.write("shop", "1", -20..-10, 1);
    scene.write("shop", "2", -10..-5, 3);
    scene.judge_at(10);
    scene.database.sql("UPDATE verdicts SET verdict = replace(verdict, 'fn3', 'stored')");
    let blamed = |matchers: &str| {
        let (service, type_name, matchers) = ("shop".into(), "cpu".into(), matchers.parse().unwrap());
        let all = Selection { service, type_name, matchers, range: TimeRange::EVER, spans: None };
        let listed = scene.node.engine.deployments(&all, DeploymentOptions { limit: 1, compared: 1 });
        RUNTIME.block_on(listed).unwrap().deployments.remove(0).comparison.unwrap().function.unwrap()
    };
    assert_eq!([blamed(""), blamed(r#"{host=~".+"}"#)], ["stored", "fn3"]);
    scene.write("shop", "2", -5..0, 3);
    assert_eq!(blamed(""), "fn3");
}

#[test]
fn a_regressed_deployment_is_posted_with_a_link_to_its_comparison() {
    let receiver = Receiver::start();
    let server = Server::start_with(&["--notify", &receiver.url]);
    Uploader::new(&server).canary("shop");
    let of_deployment = || receiver.posts().into_iter().find(|post| post.body["kind"] == "deployment");
    eventually("it is posted", || of_deployment().is_some());
    let notice = of_deployment().unwrap().body;
    assert_eq!(notice["title"], "shop: version 1.10 has regressed");
    assert_eq!(notice["labels"]["function"], "fn3");
    assert_eq!(notice["details"]["sentence"], notice["text"]);
    let query = "base_version=1.9&service=shop&target_version=1.10&type=cpu&view=compare";
    assert_eq!(notice["link"], format!("{}/?{query}", server.url));
}
